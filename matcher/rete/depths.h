/* Running a shard's rules one depth at a time, which the pipeline does while some rule emits. The rules that do not
 * emit go last, whatever they read, as if they had one depth. */
#pragma once

#include "matcher/rete/emission.h"
#include "matcher/rete/shard.h"

#define DEPTH_LAST 0

static inline unsigned depth_of(const struct node *node, unsigned side)
{
    return node && node->stage ? node->stage->depths[side] : DEPTH_LAST;
}

/* Where the shard puts what its rules emit; NULL while it is to emit nothing. */
void shard_set_emissions(struct shard *shard, struct emissions *emissions);

nanos shard_clock(const struct shard *shard);
/* Takes the clock back, for the next depth. No rule may see it go back. */
void shard_rewind(struct shard *shard, nanos time);

/* Fires the deadlines of one depth that are before `end`, and leaves the clock at the last of them. Every depth must be
 * taken as far before `shard_next_due` or a plain `shard_advance` means anything again. `shard_match` may be called
 * meanwhile for a time up to `end`. */
void shard_fire_depth(struct shard *shard, unsigned depth, nanos end, uint32_t generation);
