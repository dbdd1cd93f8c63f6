/* An event of a run, for the files that match one. */
#pragma once

#include "matcher/rete/state.h"

struct run_event {
    struct shard *shard;
    struct node *node; /* its FEEDER or PROBER */
    const struct planned_event *planned;
    const struct event_origin *origin;
    nanos time;
    uint64_t sequence;
    uint64_t key;
    const struct node *host; /* of the node's store */
};

static ALWAYS_INLINE struct record_home run_event_home(const struct run_event *event)
{
    return records_home(&event->shard->records, event->host, event->key);
}

/* As `feeder_take`, while the shard's clock is still behind the event. False, and nothing has changed, unless the key
 * is new and nothing else is unusual. In store.c. */
bool token_hold_early(const struct run_event *event, uint32_t generation);

/* Of the probes in the set, those that `prober_take` would find no partner for, and do no more for than test one pair.
 * Gives each of these the join that must pay for its pair, or NULL. In screen.c. */
burst_set probes_screen(const struct run_event *events, burst_set set, uint32_t generation, struct node **joins);
