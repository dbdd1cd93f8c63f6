/* Retention by type: a thread that deletes logged messages whose events are all of types that are kept for less time
 * than the rest. */
#pragma once

#include "base/bounds.h"
#include "rdl/program.h"
#include "storage/store.h"

#define TYPE_RETENTION_MAX 64

struct type_retention {
    unsigned count;
    struct {
        char type[NAME_MAX_BYTES + 1];
        nanos age;
    } of[TYPE_RETENTION_MAX];
};

/* --retain-type: "Quote=1h". */
bool type_retention_add(struct type_retention *retention, const char *text, struct error *error);

/* Whether these settings delete no event that the rule could match. With none, earlier settings may have. */
bool type_retention_spares(const struct type_retention *retention, const struct catalog *catalog,
                           const struct program *program);

struct type_expiry;

/* Borrows `retention`. */
struct type_expiry *type_expiry_start(struct store *store, const struct type_retention *retention, struct error *error);
void type_expiry_stop(struct type_expiry *expiry);
