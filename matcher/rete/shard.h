/* A shard: the state of every stateful rule for some partitions. One thread runs it, in order of time. It shares
 * nothing with other shards, and takes its memory from a bounded pool. */
#pragma once

#include "base/buffer.h"
#include "base/events/outage.h"
#include "matcher/rete/shard_input.h"

#define SHARD_LEAST_POOL_BYTES (2 * MIB)

struct ruleset;
struct shard;

struct shard *shard_create(const struct shard_options *options, struct error *error);
void shard_destroy(struct shard *shard);

/* Moves the clock, firing the deadlines before `now` of the rules that are live in `generation`. */
void shard_advance(struct shard *shard, nanos now, uint32_t generation);
/* `shard_advance` has nothing to do until the clock is past this. */
nanos shard_next_due(const struct shard *shard);

/* Puts off the deadlines that wait through the outage, or marks their matches. Those that have fired stay as they are.
 */
void shard_add_outage(struct shard *shard, const struct outage *outage);

/* Advances to the event's time, and matches it. Returns `shard_next_due`. */
nanos shard_match(struct shard *shard, const struct arrival *arrival);

/* Fewer events than this do not pay for setting up a run. */
#define LEAST_RUN 6

/* Whether all that the activation does is to store its event for a join, or to look for partners of it. */
bool activation_suits_run(const struct activation *activation, uint32_t generation);
/* As `shard_match` for each event, but quicker, and with its own prefetching. It stops before the first that does not
 * suit a run, and returns the position of that, or BURST_SET_SIZE. `shards` are by number. */
size_t shards_match_run(struct shard *const *shards, const struct run *run);

/* Whether prefetching is worth its cost. */
bool shard_is_large(const struct shard *shard);
/* Brings what some activations will soon need into the cache. `shards` are by number, and NULL unless this thread runs
 * them. */
void shards_prefetch(struct shard *const *shards, const struct activation *activations, size_t count);
/* The same for as many of them as the nearest cache holds well, and returns how many. Match those before going on. */
size_t shards_prefetch_some(struct shard *const *shards, const struct activation *activations, size_t count);

/* Frees a little of the state of a list of dead nodes. Call it with the same list until it returns true. */
bool shard_reclaim(struct shard *shard, struct node *dead_nodes);

size_t shard_bytes_used(const struct shard *shard);

/* The logical state of a partition (held events, groups, deadlines, suppress times and outages), in a versioned form
 * that does not depend on the process, the number of shards or the order in which rules were added. The ruleset must
 * not change during either call. State for a rule that is no longer installed is passed over. */
#define ALL_PARTITIONS (-1)
void shard_export(const struct shard *shard, const struct ruleset *ruleset, int partition, struct buffer *out);
/* The same for all partitions, but only of these rules. */
void shard_export_rules(const struct shard *shard, const struct ruleset *ruleset, const uint64_t *ids, size_t count,
                        struct buffer *out);
/* Takes only the partitions that the shard owns, which must be empty. */
bool shard_import(struct shard *shard, const struct ruleset *ruleset, struct text state, struct error *error);
