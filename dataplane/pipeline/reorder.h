/* Holds copies of events, and gives them back in order of time, then arrival. */
#pragma once

#include "dataplane/pipeline/batch.h"
#include "matcher/rete/pool.h"
#include "matcher/router.h"

struct waiting_event {
    struct event event; /* to be conformed again, since the catalog may have changed */
    struct event_origin origin;
    enum routing routing; /* the rules that have yet to see it */
    uint32_t unwanted_in; /* one more than a generation in which none of those wants it; or 0 */
    uint32_t arrived_in;  /* as in a stamp */
    uint32_t tables_at;   /* it reads tables as they stood when it arrived */

    /* The reorder sets these. */
    uint64_t arrival;
    struct waiting_event *older, *newer;
};

struct reorder {
    struct pool pool;
    struct reorder_place *heap;
    size_t count, capacity;
    uint64_t arrivals;
    struct waiting_event *oldest, *newest; /* by arrival */
};

bool reorder_init(struct reorder *reorder, size_t bytes, struct error *error);
void reorder_destroy(struct reorder *reorder);

/* False when there is no room. */
bool reorder_hold(struct reorder *reorder, const struct waiting_event *event);

/* The earliest event if its time is at most `until`; otherwise NULL. The caller frees it. */
struct waiting_event *reorder_take(struct reorder *reorder, nanos until);
void reorder_free(struct reorder *reorder, struct waiting_event *waiting);
