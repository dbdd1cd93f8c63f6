/* Compiles stored rules again, many to a call of the compiler, and when they are very many on several threads. The
 * programs last until it is freed. */
#pragma once

#include "base/vector.h"
#include "matcher/change.h"

#include "ctl/registry/rule_index.h"
#include "rdl/rdl.h"
#include "storage/store.h"

#define RECOMPILER_THREADS 4

static inline struct rule_install rule_install_of(const struct rule *rule, const struct program *program)
{
    return (struct rule_install){rule->id, rule->version, rule_name(rule), program, rule->seeded, rule->home};
}

typedef bool recompiled_fn(void *context, struct rule *rule, const struct program *program, struct error *error);

/* The caller sets the first three fields and zeroes the rest. Without `take`, the rules are listed in `installs`. */
struct recompiler {
    const struct catalog *catalog;
    recompiled_fn *take;
    void *context;

    VECTOR(struct rule_install) installs;
    const struct rule *broken; /* the rule that did not compile */
    struct chunk *filling;
    struct chunk *started[RECOMPILER_THREADS]; /* a ring, whose oldest is at `next_started` */
    size_t next_started;
    VECTOR(struct rdl_unit *) units;
};

/* `take` is called for the rule now or later, in order and on this thread. A rule that does not compile is a
 * FAILURE_CONFLICT that names it. */
bool recompiler_add(struct recompiler *recompiler, struct rule *rule, struct text source, struct error *error);
/* The same, with the source that the store has. */
bool recompiler_add_stored(struct recompiler *recompiler, struct store *store, struct rule *rule, struct error *error);
/* Compiles what is still pending. */
bool recompiler_flush(struct recompiler *recompiler, struct error *error);
/* Adds each of these rules that the store still has in that version, and flushes. */
bool recompiler_take_stored(struct recompiler *recompiler, struct store *store, const struct rule_index *rules,
                            struct error *error);
void recompiler_free(struct recompiler *recompiler);
