/* The inside of the pipeline, for its own files. */
#pragma once

#include "base/ring.h"
#include "dataplane/pipeline/chain.h"
#include "dataplane/pipeline/lending.h"
#include "dataplane/pipeline/parcel.h"
#include "dataplane/pipeline/reorder.h"
#include "dataplane/pipeline/shared_sequencer.h"
#include "dataplane/pipeline/watermarks.h"
#include "matcher/router.h"
#include "matcher/writer.h"

/* A lane's promise to the shards: whatever it sends from now on is no earlier than this. */
struct watermark {
    _Atomic nanos time;
    _Atomic uint32_t generation;
    _Atomic uint64_t datagrams; /* that it has finished */
} CACHE_ALIGNED;

struct promise {
    nanos time;
    uint32_t generation;
    uint64_t datagrams;
};

/* For the event clock. */
struct ordering {
    uint32_t arrived_in; /* of the released events that are being matched */
    struct watermarks marks;
    struct reorder reorder;
    struct search *search;                             /* for events that were held */
    struct waiting_event *released[SEARCH_MAX_EVENTS]; /* taken from the heap, and yet to be matched */
    size_t released_count;
    nanos released_until, limit;
    /* A snapshot still needs the held events from this one up to that arrival. NULL when it needs none. */
    const struct waiting_event *unsaved;
    uint64_t unsaved_end;
};

struct lane {
    const struct view *view;
    uint32_t generation; /* the view's, but for a replay */
    uint32_t tables_at;  /* the generation as of which tables are read; likewise */
    bool replays;        /* its datagrams have their repeats marked already */
    bool has_new_rules;  /* with counted variables, which have yet to be told when they began */
    bool owes_tick;
    uint32_t begun;         /* the rules up to this generation have been told */
    uint32_t last_snapshot; /* that it has marked */
    nanos beginning_sent;   /* on a cluster's node: an event before this is the first that its new rules have seen */
    struct event_id next;
    nanos clock;
    nanos burst_earliest, burst_latest;
    struct router router;
    struct burst_plan plan;
    struct shard *called_directly[PIPELINE_MAX_SHARDS]; /* by number; NULL for those behind a ring */
    struct ordering ordering;

    struct batch own;
    struct batch *finishing;
    struct lending lending;

    struct parcel_writer parcels[PIPELINE_MAX_CORES];
    uint8_t core_of_shard[PIPELINE_MAX_SHARDS];
    struct promise promised; /* the watermark, which may lag this */
    bool is_unpublished;
    /* While its bursts are full, the lane writes and reads what it shares with other cores only on some turns. */
    bool defers;
    unsigned full_bursts;

    struct marking marking;
    bool changed_chains;
    bool has_left_rounds; /* it may call its own shards again, once they have caught up */
    /* Where rules emit, all lanes take up a change at one time. Each takes no input until they have agreed on it. */
    nanos last_burst;
    bool is_paused;
    nanos ready_at;
    nanos change_at; /* once they have; otherwise NANOS_MAX */
    _Atomic uint32_t ready_for;

    struct watermark watermark;
    CACHE_ALIGNED _Atomic uint64_t view_serial; /* it uses no older view */
    _Atomic uint32_t oldest_tables;             /* nor tables as of an older generation, even for what it holds */
};

struct pipeline_core {
    struct pipeline *pipeline;
    unsigned number;
    struct pipeline_sink sink;
    struct match_sink match_sink;
    struct counters *counters;
    struct evaluator *evaluator;
    struct prefilter_stats prefilter_stats;

    struct helper helper; /* unless it is a lane */

    /* Other cores read these two, so nothing near them changes. */
    CACHE_ALIGNED struct lane *lane; /* NULL for a helper */
    /* From each lane. All NULL when the core has no shards, or is the only lane and calls them directly. */
    struct ring *inboxes[PIPELINE_MAX_CORES];
    struct shard *shards[PIPELINE_MAX_SHARDS];
    unsigned shard_count;
    nanos next_due;      /* no shard has anything to do until the clock is past this */
    uint32_t generation; /* that its shards have reached */
    struct pipeline_progress progress;
    nanos received; /* when the burst that it is matching was submitted */
    unsigned shards_reclaimed;
    bool in_snapshot, saves_lane;
    unsigned snapshot_turn;
    bool is_chained;           /* some rule of its shards' generation emits */
    struct chaining *chaining; /* NULL until one has */
    struct ring *own_inbox;    /* that the only lane uses in rounds, in place of calling its own shards */

    CACHE_ALIGNED _Atomic uint32_t settled; /* its shards hold nothing for rules that ended by this generation */
    _Atomic nanos shown_due;                /* `next_due`, for other threads */
    struct counters unattached;
};

struct pipeline {
    struct pipeline_options options;
    struct ruleset *ruleset;
    struct evaluator *evaluators;
    struct pipeline_core *cores;
    struct shard *shards[PIPELINE_MAX_SHARDS];
    struct pipeline_core *shard_owners[PIPELINE_MAX_SHARDS];

    struct shared_sequencer feeds;
    struct pipeline_snapshot *snapshot; /* NULL between two */
    uint32_t snapshots;
    struct rounds *rounds; /* NULL with one core, and until some rule has emitted */

    /* The nodes that ended with a generation, whose state the cores reclaim. */
    CACHE_ALIGNED struct node *dead_nodes;
    _Atomic uint32_t dead_generation;
};

/* Returns once every core has polled. In control.c. */
void pipeline_let_cores_run(struct pipeline *pipeline);

/* ---- resume.c ---- */

enum lane_part {
    PART_WATERMARKS = 1,
    PART_WAITING, /* those of one time in the order of their arrival */
};

/* The lane's saved text, up to the text of its first part; and one waiting event. */
void lane_save_clock(struct buffer *out, const struct lane *lane);
void lane_save_waiting(struct buffer *out, const struct waiting_event *waiting);

/* ---- snapshot.c ---- */

void snapshot_before_change(struct pipeline *pipeline);
void snapshot_before_unlinking(struct pipeline *pipeline);
void snapshot_begin_shards(struct pipeline_core *core);
/* For an event that has just been taken from the heap, while some are `unsaved`. */
void snapshot_keep_waiting(struct pipeline_core *lane, const struct waiting_event *waiting);
/* Writes a slice, while the core is `in_snapshot`. */
void snapshot_poll(struct pipeline_core *core);

/* ---- lane.c ---- */

bool lane_init(struct pipeline_core *core, struct error *error);
void lane_destroy(struct lane *lane);
bool lane_poll(struct pipeline_core *core, nanos now);
/* Searches for one event, which has been conformed, and finishes it. */
void lane_match_event(struct pipeline_core *core, const struct event *event, const struct event_origin *origin);

void lane_show_oldest_tables(struct lane *lane);
/* While it `has_new_rules`: they have seen every event since this time. */
void lane_begin_rules(struct pipeline_core *core, nanos time);
void lane_reject(struct pipeline_core *core, const struct datagram *datagram, const struct event_id *id,
                 const struct error *error);

/* ---- dispatch.c ---- */

/* Finishes the events that a search has covered, and returns how many. `searched` is 0 for one that was too costly. */
size_t lane_dispatch(struct pipeline_core *core, const struct search *search, const struct event_origin *origins,
                     size_t searched);
/* Returns how late an event of this time is, and counts it if it is. */
nanos lane_move_event_clock(struct pipeline_core *core, nanos time);

/* ---- ordering.c ---- */

bool ordering_init(struct ordering *ordering, const struct pipeline_options *options, struct error *error);
void ordering_destroy(struct ordering *ordering);
/* Releases what the time since the last burst has made due. */
void ordering_begin_burst(struct pipeline_core *core, nanos arrived);
/* With --lateness. */
void ordering_take_unsearched(struct pipeline_core *core, const struct event *events,
                              const struct event_origin *origins, size_t count);
/* With a watermark for each source: as `lane_dispatch`, for the batch's next events. */
size_t ordering_take_searched(struct pipeline_core *core, struct batch *batch);
/* Matches what is held up to a time. */
void ordering_release(struct pipeline_core *core, nanos until);

/* ---- exchange.c: from lanes to shards ---- */

#define INBOX_BYTES (8 * MIB)

/* An `arrival_fn`; the context is the lane's core. */
void exchange_deliver(void *context, unsigned shard, const struct arrival *arrival);
/* The same for these events of a run, whose shards are all on that other core. */
void exchange_deliver_run(struct pipeline_core *lane, unsigned core, const struct run *run, burst_set events);
/* Tells every partition the time of the batch's first event, which is when new rules began under the event clock. */
void partition_send_beginning(struct pipeline_core *core, const struct batch *batch);
/* In place of `exchange_deliver` in a cluster, where the router's shards are the partitions. In partition.c. */
void partition_deliver(void *context, unsigned partition, const struct arrival *arrival);
/* Sends what the lane has delivered, with its promise about what is to come; or leaves that for later, if it `defers`.
 */
void exchange_publish(struct pipeline_core *lane, nanos time, uint64_t datagrams);
void exchange_publish_deferred(struct pipeline_core *lane);
/* Under the event clock, has every shard's core note the end of a burst, which a watermark could skip. */
void exchange_end_burst(struct pipeline_core *lane, nanos time, uint64_t datagrams);
/* Has every shard begin the snapshot, after all that the lane has finished. */
void exchange_mark_snapshot(struct pipeline_core *lane);
bool exchange_has_credit(struct pipeline_core *lane);

/* Matches what the lanes have sent to this core's shards, and reclaims what rule changes have ended. */
bool exchange_poll(struct pipeline_core *core);

void core_advance_shards(struct pipeline_core *core, nanos time);

/* The first lane does this on each turn, and wherever it waits for another. */
static inline bool core_serve_sequencer(struct pipeline_core *core)
{
    struct shared_sequencer *feeds = &core->pipeline->feeds;
    return UNLIKELY(feeds->other_lanes) && !core->number && shared_sequencer_serve(feeds, core->counters);
}

static inline bool core_calls_own_shards(const struct pipeline_core *core)
{
    return core->lane && !core->inboxes[0];
}
