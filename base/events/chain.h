/* The graph of rules that feed rules. The compiler, the registry and the matcher all work out depths here, so that
 * they agree. Only the rules that emit take part: any other comes after all that it reads. */
#pragma once

#include "base/events/catalog.h"
#include "base/events/chain_link.h"
#include "base/table.h"

/* What the rules emit of one type and its subtypes. Each figure is the greatest among them. */
struct chain_feed {
    struct text type;
    unsigned depth;
    uint32_t events; /* the input events that one of them stands for */
    nanos reach;     /* how long an input event can go on affecting them */
    const struct chain_link *deepest;
};

#define CHAIN_MAX_CULPRITS (4 * CHAIN_MAX_DEPTH)

/* The caller sets `catalog` and zeroes the rest. */
struct chain_graph {
    const struct catalog *catalog;
    struct table feeds;
    unsigned depth;
    /* After a failure other than lack of memory: the links at fault, each fed by the next. */
    const struct chain_link *culprits[CHAIN_MAX_CULPRITS];
    size_t culprit_count;
};

/* Fails on a cycle, on a depth over CHAIN_MAX_DEPTH, and on an event that could stand for over CHAIN_MAX_EVENTS. */
bool chain_solve(struct chain_graph *chain, struct chain_link *const *links, size_t count, struct error *error);
void chain_free(struct chain_graph *chain);

/* NULL when no rule emits the type or a subtype. */
const struct chain_feed *chain_feed_of(const struct chain_graph *chain, struct text type);

/* Whether a variable of the type `read` takes events of the type `sent`. */
bool type_takes(const struct catalog *catalog, struct text read, struct text sent);

/* A copy that owns its texts, and is freed with `free`. NULL when out of memory. */
struct chain_link *chain_link_copy(const struct chain_link *link);
