/* A change to the live rules, and to the tables that they read. */
#pragma once

#include "base/events/catalog.h"
#include "rdl/program.h"

struct rule_install {
    uint64_t id;      /* installing an id that is live replaces that rule, and keeps its tag */
    uint32_t version; /* the generation that first added it; it sees no event from before that */
    struct text name;
    const struct program *program;
    bool seeded; /* it will import a past of its own, so it shares state only with such rules of its version */
    /* In a cluster, the rules of a chain have all their state in one of the 256 partitions: this less 1. Otherwise 0.
     */
    uint16_t home;
    /* Only for a replay. */
    bool only_emits, never_emits;
    uint32_t ended; /* the generation that ended it, or 0 */
};

/* Takes effect whole or not at all. Nothing in it is kept. */
struct ruleset_change {
    /* Greater than any before; the first is at least 1. A change that only removes may repeat the last, if no shard
     * holds anything for those rules. */
    uint32_t generation;
    const struct catalog *catalog; /* NULL keeps the present one */
    const struct rule_install *installs;
    size_t install_count;
    const uint64_t *removals;
    size_t removal_count;
    /* May be NULL. Gives each new rule its tag before it can match. */
    void *(*tag_of)(const void *tagger, uint64_t id);
    const void *tagger;
    struct text table_edits; /* see base/tables/table_edit.h */
};
