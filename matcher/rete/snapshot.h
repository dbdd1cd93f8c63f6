/* A snapshot of running shards: their state at one moment, written a slice at a time while they go on matching.
 *
 * A cursor walks each node's entries. Whatever is about to change before the cursor has reached it is written first, so
 * the work that an event adds is in proportion to what it changes. Tokens and silences are only ever unlinked. A group
 * also changes in place: its head is written when it is first touched, and its samples follow one by one.
 *
 * The output is therefore in *fragments*, out of order. Sorted, they are what `shard_export` would have written. */
#pragma once

#include "matcher/rete/shard.h"

/* Its bytes follow it. Those with equal keys continue one another. It never leaves the machine. */
struct fragment {
    uint32_t section; /* a shard's number plus one; 0 is free for the caller */
    uint32_t place;   /* of the node; 0 before the first */
    uint64_t serial;  /* of the entry, or FRAGMENT_VERBATIM */
    uint64_t length;
};

/* It needs no framing, and comes last in its place. Other fragments of a node start with its content and a partition.
 */
#define FRAGMENT_VERBATIM UINT64_MAX

/* The bytes follow, and then `fragment_close`. */
size_t fragment_open(struct buffer *out, struct fragment key);
void fragment_close(struct buffer *out, size_t opened);

/* A slice ends at whichever of these comes first. */
#define SLICE_BYTES (16 * KIB)
#define SLICE_STEPS 256

/* ---- For the thread that changes the ruleset. There is one snapshot of it at a time. ---- */

struct snapshot;

/* Of the rules that are live now. `number` is more than that of the last. No shard's pool exceeds `pool_bytes`. */
struct snapshot *snapshot_create(struct ruleset *ruleset, uint32_t number, size_t pool_bytes, struct error *error);
/* Once every shard has reached SNAPSHOT_DONE, or none will run again. */
void snapshot_free(struct snapshot *snapshot);

enum snapshot_stage {
    SNAPSHOT_STARTING,
    SNAPSHOT_RUNNING, /* from here on the ruleset may change */
    SNAPSHOT_DONE,
};

/* The least of all shards'. */
enum snapshot_stage snapshot_stage(const struct snapshot *snapshot);

/* After a change, once the shards have reclaimed the state of these nodes and before they are unlinked. */
void snapshot_forget_nodes(struct snapshot *snapshot, const struct node *dead_nodes);

/* ---- For a shard's own thread, between events. ---- */

/* Shards of one thread may share `out`, which is fixed. */
void shard_begin_snapshot(struct shard *shard, struct snapshot *snapshot, struct buffer *out);
/* Writes a slice. False when it had no snapshot to go on with. */
bool shard_continue_snapshot(struct shard *shard);
