/* A set of matches, each named by its rule's id and its events, so that any version of a rule makes the same match of
 * the same events. A zeroed set is empty. */
#pragma once

#include "base/events/event.h"
#include "base/table.h"
#include "rdl/program.h"
#include "storage/reader.h"

struct match_set {
    struct table keys;
    bool failed; /* for lack of memory */

    /* Of `match_set_read_store`. */
    uint64_t position;
    bool has_oldest;
    nanos oldest; /* the time of the match from which on the store still has those of every rule */
};

/* The order of the events counts only if two variables have one type, since an edit may put them in another order.
 * The time counts only for hopping windows, several of which may end with the same event. */
uint64_t match_key(const struct program *program, uint64_t rule, const struct event_id *events, size_t count,
                   nanos time);

void match_set_add(struct match_set *set, uint64_t key);
bool match_set_has(const struct match_set *set, uint64_t key);

/* Gives the present program of a rule whose matches are wanted, and NULL for any other. */
typedef const struct program *wanted_rule_fn(const void *context, uint64_t rule);
/* Adds the stored matches that have come since the last call. */
bool match_set_read_store(struct match_set *set, struct store *store, wanted_rule_fn *wanted, const void *context,
                          struct error *error);
