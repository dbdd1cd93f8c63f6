/* Sends what this node's lanes have for the cluster to the partitions' input streams: the events that rules with state
 * need, the matches of filters, and every reliable or HTTP message. Each partition has a queue and a thread, with one
 * batch under way at a time, so batches grow with the load and stay in order.
 *
 * It also decides when a lane may acknowledge: once a cut is on this node's disk, and all that came before it is in the
 * streams. In the same way it finds the node's watermark (watermarks.h), and puts the node's outages in the streams
 * before that passes them.
 *
 * Any thread may call these. */
#pragma once

#include "ctl/cluster/env.h"
#include "dataplane/link/forwarding.h"

/* Past the first, reliable messages are refused. Past the second, what comes of plain ones is dropped and counted. */
#define FORWARDER_RELIABLE_BYTES (32 * MIB)
#define FORWARDER_MAX_BYTES (64 * MIB)

struct forwarder;

struct forwarder *forwarder_start(const struct cluster_env *env, struct error *error);
void forwarder_free(struct forwarder *forwarder);
/* Its `open_until` is the time from `forwarder_permit`, or 0 while too much is queued. */
struct forwarding *forwarder_input(struct forwarder *forwarder);

struct node_progress {
    nanos watermark;  /* the streams have all of the node's events up to this time */
    nanos away_since; /* its watermark when the last dataplane ended, or NANOS_MIN */
    nanos began;      /* when this one began to take input, or NANOS_MAX */
    nanos latest;     /* no event that it has taken is later */
    bool is_idle;     /* under the event clock, it has no source that should hold the clock */
    bool has_stopped; /* it has sent all that it has, and has had no dataplane for some time */
    bool awaits_resume;
    bool may_lose_live_events; /* it has lately forwarded plain events whose times were near the wall clock */
};

struct node_progress forwarder_progress(struct forwarder *forwarder);
/* Has the collector make a cut now. */
void forwarder_ask_for_cut(struct forwarder *forwarder);
/* Once, before any `forwarder_resume`: the node was in the cluster before this trawld, and had promised this much. */
void forwarder_recall(struct forwarder *forwarder, nanos watermark, bool may_lose_live_events);
/* A new dataplane's watermark stands still until this has told the partitions what was missed before it `began`. No
 * node took input from `down_since` on. */
void forwarder_resume(struct forwarder *forwarder, nanos began, nanos down_since);

/* Every so often: whether the partitions have rules that this node lacks. What it takes meanwhile counts as lost, from
 * when its permit ran out. */
void forwarder_note_behind(struct forwarder *forwarder, bool is_behind);
/* The dataplane has taken up a change to rules with state. Without the permit, that may have come too late. */
void forwarder_note_new_rules(struct forwarder *forwarder);
/* Has every partition take up this generation at this time. */
void forwarder_announce_change(struct forwarder *forwarder, uint32_t generation, nanos time);
/* Until this monotonic time, the node is known to be a member and to have the cluster's latest rules. */
void forwarder_permit(struct forwarder *forwarder, nanos until);
/* Waits until all that has been taken, and the clock, are in the streams. False once the monotonic time `deadline` has
 * passed. */
bool forwarder_flush(struct forwarder *forwarder, nanos deadline);

struct forwarder_stats {
    uint64_t events, matches, messages; /* queued */
    uint64_t batches, bytes;            /* stored */
    uint64_t dropped;                   /* events and matches */
    uint64_t queued_bytes;
};

struct forwarder_stats forwarder_stats(struct forwarder *forwarder);
