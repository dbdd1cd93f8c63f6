/* On a cluster's node, a lane keeps no state and stores no match. It hands trawld the events that rules with state
 * need, its filters' matches, and the messages that it will acknowledge (dataplane/link/forward.h). */
#pragma once

#include "dataplane/link/journal.h"
#include "matcher/rete/shard.h"

struct core;

/* A `forward` for `struct pipeline_sink`; the context is the lane. */
void forward_event(void *context, unsigned partition, const struct event *event, const struct stamp *stamp);
void forward_match(struct core *lane, const struct notification *notification, struct text match);
/* An `outage` for `struct pipeline_sink`. */
void forward_outage(void *context, const struct outage *outage, nanos time);
/* When a burst has been matched, and before the receiver has finished with it. Returns a bit for each message that goes
 * to the cluster. */
uint64_t forward_burst(struct core *lane, const struct journal_record *burst, const struct event_id *first,
                       const struct datagram *datagrams, size_t count);
