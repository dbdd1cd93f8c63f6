/* Counting one variable's events for one tuple of the plain variables, and aggregating them. */
#pragma once

#include "matcher/sequence/series.h"

/* A span, as a range of a series. */
struct extent {
    struct series *series; /* NULL when the key has no events */
    uint32_t from, to;
    uint32_t count; /* of those that pass the span's tests; where only a lower bound asks, at most that */
};

/* Whether an upper bound or an aggregate may rest on the events that a COUNTER has. */
enum certainty {
    CERTAIN,
    CERTAIN_BUT_FOR_GAP, /* input may have been lost */
    UNCERTAIN_WARMING_UP,
    UNCERTAIN_LOST_EVENT,
};

/* In each, `scope` has the tuple's events, and the span's own variable is left bound to any event. */

/* Whether the count is within the bounds. False, and counted, at a limit. */
bool span_holds(struct shard *shard, struct node *span, const struct tuple *tuple, struct scope *scope,
                struct extent *extent);
/* Sets the span's places in `results`. Lists are left in the scratch. False, and counted, at a limit. */
bool span_aggregate(struct shard *shard, struct node *span, struct scope *scope, const struct extent *extent,
                    struct value *results);
/* `seeded` says that the tuple may have been taken over from an earlier version. */
enum certainty span_certainty(const struct shard *shard, const struct node *span, const struct tuple *tuple,
                              bool seeded);

/* Uses up the span's events. Any extent is stale afterwards. */
void span_consume(struct shard *shard, struct node *span, const struct tuple *tuple, struct scope *scope);
