/* The cluster's clock. Each node tells all the others its watermark: the time up to which the input streams have all
 * of its events. The clock is the lowest watermark of the nodes that are live. These are plain NATS messages, and
 * nothing is stored until a partition's owner needs the clock and writes it into that partition's stream.
 *
 * A thread sends and receives; any may call these. */
#pragma once

#include "ctl/cluster/forwarder.h"
#include "ctl/cluster/membership.h"

/* How long a node that has gone silent holds the clock, while this one can reach NATS. It is longer than a node takes
 * to move to another server. */
#define WATERMARK_TIMEOUT (2 * NODE_LEASE)

struct watermark_message {
    bool is_hurry; /* it asks for watermarks more often, and holds nothing else */
    uint8_t node;
    struct node_progress progress; /* but for `awaits_resume` and `may_lose_live_events` */
    uint32_t generation;
};

void watermark_message_write(struct buffer *out, const struct watermark_message *message);
bool watermark_message_read(struct text bytes, struct watermark_message *message);

struct watermarks;

struct watermarks *watermarks_start(const struct cluster_env *env, struct forwarder *forwarder, struct error *error);
void watermarks_free(struct watermarks *watermarks);

/* The clock stands still until the first call. `connected` is the monotonic time since which this node's heartbeats
 * have been stored. */
void watermarks_set_members(struct watermarks *watermarks, const struct members *members, nanos connected);

struct cluster_clock {
    nanos time;        /* NANOS_MIN while some live node has promised nothing, and under a single event clock */
    bool lacks_a_node; /* input that is sent to it may be lost */
};

struct cluster_clock watermarks_clock(struct watermarks *watermarks);
/* A partition is waiting for the clock, so the nodes should tell their watermarks more often for a moment. */
void watermarks_hurry(struct watermarks *watermarks);

/* What a partition has got to: the latest time among its events, and its generation. */
void watermarks_note_partition(struct watermarks *watermarks, nanos latest, uint32_t generation);
/* No event of this node is later, and no result of `watermarks_clock` has been. */
nanos watermarks_latest(struct watermarks *watermarks);
/* Some partition has taken up this generation, so the clock has passed the time at which they all do. */
uint32_t watermarks_generation(struct watermarks *watermarks);
