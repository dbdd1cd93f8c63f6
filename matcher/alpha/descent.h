/* One burst's way down the alpha index, for the files of the search. Work waits in a queue for each kind of node, so
 * that each loop does one thing, and what it will need is fetched while the others take their turn. */
#pragma once

#include "matcher/alpha/hits.h"

/* Address space only: a burst normally touches a few kilobytes. */
#define QUEUE_CAPACITY ((size_t)1 << 24)
/* Each queue's turn takes up to this many steps. The limit is checked between rounds, so it needs some slack. */
#define DESCENT_RUN 64
#define QUEUE_SLACK ((size_t)2 * DESCENT_RUN * BOX_FANOUT)

/* For what paths find in lists. A burst ends once its lists have taken BURST_LIST_BYTES. */
#define LIST_BYTES (4 * GIB)
#define BURST_LIST_BYTES (4 * MIB)
/* Children whose numbers differ by a multiple of this share a place in `followed`, and may be followed twice. */
#define FOLLOWED_BITS 20

struct step {
    index_ref ref;
    const struct binding *binding;
};

/* A hash node whose cell is being fetched. */
struct probe {
    const struct hash_node *node;
    const struct binding *binding;
    uint64_t hash;
};

/* The ends of the queues. */
struct tails {
    struct step *branches; /* hash and scan nodes */
    struct probe *probes;
    struct step *boxes;
    struct step *candidates;
};

struct descent {
    struct search *search;
    struct evaluator *evaluator;
    struct tails tails;
    size_t limit; /* for the queues together */
    size_t binding_count;
    const char *full; /* no event's bindings may start after this */
    bool may_repeat, overflowed;
};

/* Binds as many of the events as there is room for, takes them down their indexes, and returns how many that was. The
 * candidates then run from `search->candidates` to `tails.candidates`, unless it `overflowed`. */
size_t descend(struct descent *descent, const struct view *view, const struct event *events, size_t count);

/* False when the value is not cheap, or misuses a list. The caller then takes every branch, so that each rule is tested
 * at its own cost and has its own count. The value lasts until the next is computed. */
bool descent_compute(struct descent *descent, const struct expr *code, const struct binding *binding,
                     struct value *value);

/* A bit for each box that may hold the event, whatever the node's subjects and their values are. */
unsigned descent_boxes_holding(struct descent *descent, index_ref ref, const struct binding *binding);

/* Room for the widest rows of one event, and then as much again. */
#define BINDING_BYTES                                                                                                  \
    ((size_t)2 * ROUTES_MAX * (sizeof(struct binding) + (TYPE_MAX_USED_ATTRIBUTES + ROW_SLACK) * sizeof(struct value)))
