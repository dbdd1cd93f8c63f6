/* A lane's last step for an event, once it has its time: filters notify at once, and what other rules need goes to the
 * shards that own its keys. */
#pragma once

#include "matcher/alpha/search.h"
#include "matcher/rete/shard.h"

typedef void arrival_fn(void *context, unsigned shard, const struct arrival *arrival);

/* Which rules an event goes to. Saved states keep these numbers. */
enum routing {
    ROUTE_ALL,
    ROUTE_FILTERS,
    ROUTE_STATE,
};

#define ROUTER_PLANNED_ACTIVATIONS 256

struct burst_plan {
    struct planned_event events[SEARCH_MAX_EVENTS + 1];
    /* Some may be of events that need `router_dispatch`, and serve only for prefetching. */
    struct activation activations[ROUTER_PLANNED_ACTIVATIONS];
    size_t activation_count;
};

struct router {
    struct evaluator *evaluator;
    const struct match_sink *sink;
    unsigned shard_count;
    arrival_fn *deliver;
    void *context;
    struct arena activations; /* ROUTER_ARENA_BYTES of it */
    enum routing routing;
    bool passed_over;        /* set when the routing has kept an event from a rule */
    bool is_far_from_shards; /* most are on other cores, so their nodes are not worth fetching here */
    uint32_t events;
    void (*after_delivery)(void *context); /* once an event has gone to all its shards; may be NULL */
};

#define ROUTER_ARENA_BYTES GIB

/* What can be known of a burst's way before its events have their times. */
void router_plan(const struct router *router, const struct search *search, uint32_t generation,
                 struct burst_plan *plan);

/* Completes an arrival that has its stamp, for an event that has activations. Returns its shard. */
static inline unsigned planned_arrival(const struct planned_event *planned, struct arrival *arrival)
{
    arrival->rows = &planned->row;
    arrival->activations = planned->activations;
    arrival->activation_count = planned->activation_count;
    return planned->activations->shard;
}

/* Takes the hits of one event, which start at `first`. Returns the position after them. */
size_t router_dispatch(struct router *router, const struct search *search, size_t first, const struct stamp *stamp);

/* An arrival could not be delivered: flags the rules that it was for. Deliver it without its rows, if that can be done,
 * so that they make no false match for want of it. */
void router_report_lost(const struct arrival *arrival);
