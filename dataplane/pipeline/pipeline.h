/* The one matching path, from the bytes of a datagram to notifications. The appliance, `trawlctl run` and the
 * benchmarks all use it. It has no threads, clock, I/O or DPDK: the caller runs each core on a thread and passes the
 * time in.
 *
 * The first `lanes` cores are lanes, which number and stamp input. Any other core helps a lane: it decodes and
 * searches some of its bursts, which the lane then finishes in order. Shards are dealt to the cores from the last one
 * backwards, in the shares of `pipeline_default_shards`. With one lane, a core calls its own shards directly; all else
 * goes through rings, merged by time. */
#pragma once

#include "dataplane/pipeline/counters.h"
#include "dataplane/pipeline/options.h"
#include "dataplane/pipeline/source_table.h"
#include "matcher/ruleset.h"
#include "matcher/ruleset_tables.h"

/* One core, lane and shard; the arrival clock; the pre-filter on; default limits; offline ids. */
struct pipeline_options pipeline_default_options(void);

/* One for each core. A lane has the input to see to as well, so one or two helpers get three or four between them. */
unsigned pipeline_default_shards(unsigned cores, unsigned lanes);

struct pipeline *pipeline_create(const struct pipeline_options *options, struct error *error);
void pipeline_destroy(struct pipeline *pipeline);

/* Call once for each core, before any runs. `counters` must outlast the pipeline. */
struct pipeline_core *pipeline_attach(struct pipeline *pipeline, unsigned number, const struct pipeline_sink *sink,
                                      struct counters *counters);

/* ---- For a core's own thread. `now` is the arrival clock: wall time that never goes back. ---- */

/* Whether the lane has the credit to take a burst. When it has not, leave the input in the port and poll. */
bool pipeline_ready(struct pipeline_core *lane);

/* A lane takes up to PIPELINE_BURST datagrams that were received at `now`, or control messages. Their bytes must last
 * until they are released. With one core, that is before this returns. */
void pipeline_submit(struct pipeline_core *core, const struct datagram *datagrams, size_t count, nanos now);

/* Does whatever else is due: helping, finishing bursts, running shards, firing deadlines and taking up rule changes.
 * Every core calls it on each turn of its loop, and at least every millisecond or so. A lane's `now` must not be past
 * any input that is still waiting. False when it was idle. */
bool pipeline_poll(struct pipeline_core *core, nanos now);

/* Tells every shard of an outage, after all that the lane has finished. Its times are by the pipeline's clock, and it
 * may reach into the future. Adding one twice changes nothing. */
void pipeline_add_outage(struct pipeline_core *lane, const struct outage *outage);

/* Under the event clock, silence releases events and moves the clock only at a burst, so that the log has its place.
 * This says that a burst with one empty control message would do so. */
bool pipeline_wants_tick(const struct pipeline_core *lane, nanos now);
/* A rule has begun to warm up under the arrival clock. A replay learns when from the next burst, so send one. */
bool pipeline_owes_tick(const struct pipeline_core *lane);
/* As of the lane's last burst or poll. */
nanos pipeline_clock(const struct pipeline_core *core);
bool pipeline_sources_are_silent(const struct pipeline_core *lane);

/* Whether some rule of the lane's emits. */
bool pipeline_has_chains(const struct pipeline_core *lane);
/* Within `changed`: whether one does, or did before. The time of the change then decides who gets what a deadline
 * emits. */
bool pipeline_changed_chains(const struct pipeline_core *lane);

struct pipeline_progress pipeline_progress(const struct pipeline_core *core);

/* Within `notify`, under the event clock: how many datagrams came before the burst that made the match. */
uint64_t pipeline_datagrams_before(const struct pipeline_core *core);

/* Within `notify`: the `now` at which the burst that this core is matching was submitted; 0 before the first. */
nanos pipeline_received(const struct pipeline_core *core);

/* Within `release`, under the event clock: the range of the times that the burst's events state. */
void pipeline_burst_times(const struct pipeline_core *core, nanos *earliest, nanos *latest);

/* Within `notify` for a filter, or within `forward`, unless --lateness is set: the datagram that an event came in. */
const struct datagram *pipeline_datagram(const struct pipeline_core *core, const struct event_id *id);

/* Matches an event that is already decoded and conformed to the ruleset's catalog or an equal one, at once unless
 * --lateness holds it. `time` is the event's, by whichever clock. For one core only. */
void pipeline_submit_event(struct pipeline_core *core, const struct event *event, uint64_t number, nanos time);

/* The input has ended: matches what is held, and with `drain` fires every deadline left. */
void pipeline_finish(struct pipeline_core *core, bool drain);

/* The state that this core's shards have for a partition, or for all with -1, in the form that matcher/rete/shard.h
 * describes; and its import into whichever of this core's shards own it. The rules must not change meanwhile. */
void pipeline_export(struct pipeline_core *core, int partition, struct buffer *out);
bool pipeline_import(struct pipeline_core *core, struct text state, struct error *error);

/* ---- For the one control thread, while the cores run. ---- */

/* When it returns true, every core is matching the new rules, and what the old ones alone used is free. */
bool pipeline_change(struct pipeline *pipeline, const struct ruleset_change *change, struct error *error);

/* Frees the tables' old rows that no event needs any more, nor any of this generation or later. A change to a table
 * does that too, but cannot yet for the events that the event clock holds. */
void pipeline_trim_tables(struct pipeline *pipeline, uint32_t generation);

/* For a pipeline of one core that follows the past, in place of edits: gives a table a version that was made elsewhere,
 * and says as of which generation the next events read all tables. A change of rules sets that to its own. */
bool pipeline_share_table(struct pipeline *pipeline, const struct table_version *version, struct error *error);
void pipeline_read_tables_at(struct pipeline_core *core, uint32_t generation);
/* The earliest generation as of which the lane has yet to read tables, for the events that it holds. */
uint32_t pipeline_oldest_tables(const struct pipeline_core *core);

/* Before any input: goes on from the sequence numbers that `sequencer_save` wrote, if a listener has a layout. */
bool pipeline_resume_feeds(struct pipeline *pipeline, struct text saved, struct error *error);

struct ruleset *pipeline_ruleset(struct pipeline *pipeline);

/* No deadline is before this, as of each core's last poll. */
nanos pipeline_earliest_due(const struct pipeline *pipeline);

/* One of SOURCE_TABLE_SIZE places; false for one that is free. */
bool pipeline_read_source(const struct pipeline *pipeline, size_t place, struct source_facts *facts);

/* Of the fullest ring from a lane to the core's shards. Both are 0 when it has no such ring. */
struct inbox_depth {
    size_t bytes, capacity;
};

struct inbox_depth pipeline_inbox_depth(const struct pipeline_core *core);

/* Changes leave small indexes beside the large ones, and may leave the pre-filter off. Compaction merges and rebuilds
 * them. `begin` returns NULL when there is nothing to do. `build` is slow, and may run on another thread while changes
 * go on. `finish` installs the result. One runs at a time. */
struct compaction;
struct compaction *pipeline_compaction_begin(struct pipeline *pipeline);
void pipeline_compaction_build(struct compaction *compaction);
void pipeline_compaction_finish(struct pipeline *pipeline, struct compaction *compaction);

/* All three, until nothing is left to do. */
void pipeline_compact(struct pipeline *pipeline);
