/* A lane: numbers and stamps its input, has it prepared, and finishes it in order. */
#include "base/events/control_message.h"
#include "dataplane/pipeline/core.h"
#include "dataplane/pipeline/packed_hits.h"
#include "dataplane/pipeline/pipeline.h"
#include "matcher/sequence/warm_up.h"

/* A lane that has more input than it can take exchanges with the other cores once in so many bursts. */
#define BURSTS_PER_EXCHANGE 8

static const struct pipeline_options *options_of(const struct pipeline_core *core)
{
    return &core->pipeline->options;
}

bool lane_init(struct pipeline_core *core, struct error *error)
{
    const struct pipeline_options *options = options_of(core);
    struct lane *lane = core->lane;
    lane->view = ruleset_view(core->pipeline->ruleset);
    lane->view_serial = lane->view->serial;
    lane->next =
        (struct event_id){.number = 1, .epoch = options->epoch, .lane = (uint8_t)core->number, .node = options->node};
    lane->beginning_sent = NANOS_MIN;
    lane->watermark.time = lane->promised.time = lane->clock = options->start_time;
    lane->change_at = lane->last_burst = NANOS_MAX;
    lane->router = (struct router){core->evaluator, &core->match_sink, options->shards, exchange_deliver, core};
    if (options->partitions) {
        lane->router.shard_count = options->partitions;
        lane->router.deliver = partition_deliver;
    }

    for (unsigned shard = 0; shard < options->shards; shard++)
        if (core->pipeline->shard_owners[shard] == core && core_calls_own_shards(core) && !options->partitions)
            lane->called_directly[shard] = core->pipeline->shards[shard];

    for (unsigned shard = 0; shard < options->shards; shard++)
        lane->core_of_shard[shard] = (uint8_t)core->pipeline->shard_owners[shard]->number;
    lane->router.is_far_from_shards = core->shard_count * 2 < options->shards;

    unsigned helpers = (options->cores - 1 - core->number) / options->lanes;
    if ((helpers || (core->number && core->pipeline->feeds.sequencer)) &&
        !lending_init(&lane->lending, helpers, options, error))
        return false;
    return batch_init(&lane->own, options, error) &&
           arena_init(&lane->router.activations, options->is_stateless ? MIB : ROUTER_ARENA_BYTES, error) &&
           ordering_init(&lane->ordering, options, error);
}

void lane_destroy(struct lane *lane)
{
    lending_destroy(&lane->lending);
    batch_destroy(&lane->own);
    arena_destroy(&lane->router.activations);
    ordering_destroy(&lane->ordering);
}

void lane_reject(struct pipeline_core *core, const struct datagram *datagram, const struct event_id *id,
                 const struct error *error)
{
    counter_add(&core->counters->events_rejected, 1);
    counter_add(&core->counters->rejected[error->code], 1);
    if (core->sink.reject)
        core->sink.reject(core->sink.context, datagram, id, error);
}

void lane_begin_rules(struct pipeline_core *core, nanos time)
{
    struct lane *lane = core->lane;
    const struct pipeline_options *options = options_of(core);
    bool is_live = options->epoch && options->clock == CLOCK_KIND_ARRIVAL;
    if (time <= (is_live ? options->start_time : NANOS_MIN))
        return;
    warm_up_begin(core->pipeline->ruleset, lane->begun, lane->view->generation, time, lane->last_snapshot);
    lane->begun = lane->view->generation;
    lane->has_new_rules = false;
    lane->owes_tick = is_live && !options->partitions;
}

bool pipeline_owes_tick(const struct pipeline_core *core)
{
    return core->lane->owes_tick;
}

static void note_times(struct pipeline_core *core, const struct batch *batch)
{
    struct lane *lane = core->lane;
    struct watermarks *marks = &lane->ordering.marks;
    nanos earliest = lane->burst_earliest, latest = lane->burst_latest;
    for (size_t i = 0; i < batch->event_count; i++) {
        earliest = LESSER(earliest, batch->origins[i].time);
        latest = GREATER(latest, batch->origins[i].time);
    }
    lane->burst_earliest = earliest;
    lane->burst_latest = latest;
    if (UNLIKELY(lane->burst_earliest < lane->beginning_sent))
        partition_send_beginning(core, batch);
    struct outage loss;
    if (watermarks_find_loss(marks, batch->datagrams, batch->datagram_count, lane->clock, lane->burst_latest, &loss))
        pipeline_add_outage(core, &loss);
    if (!marks->settings->by_source && !options_reorder(options_of(core)))
        watermarks_note_time(marks, lane->burst_latest);
}

nanos pipeline_clock(const struct pipeline_core *core)
{
    return core->lane->clock;
}

void pipeline_burst_times(const struct pipeline_core *core, nanos *earliest, nanos *latest)
{
    *earliest = core->lane->burst_earliest;
    *latest = core->lane->burst_latest;
}

static void commit_prepared(struct pipeline_core *core, struct batch *batch)
{
    if (options_of(core)->clock == CLOCK_KIND_EVENT && batch->event_count && !batch->events_done)
        note_times(core, batch);
    for (size_t i = 0; i < batch->rejection_count; i++) {
        const struct rejection *rejection = &batch->rejections[i];
        lane_reject(core, batch_datagram(batch, &rejection->id), &rejection->id, &rejection->error);
    }
    batch->rejection_count = 0;
    if (batch->events_done == batch->event_count)
        return;
    if (options_reorder(options_of(core))) {
        ordering_take_unsearched(core, batch->events, batch->origins, batch->event_count);
        batch->events_done = batch->event_count;
    } else if (options_of(core)->watermarks.by_source) {
        batch->events_done += ordering_take_searched(core, batch);
    } else {
        batch->events_done +=
            lane_dispatch(core, batch->search, batch->origins + batch->events_done, batch->events_searched);
    }
}

static void move_arrival_clock(struct pipeline_core *core, nanos now, uint64_t datagrams_finished)
{
    struct lane *lane = core->lane;
    if (options_of(core)->clock == CLOCK_KIND_ARRIVAL) {
        lane->clock = GREATER(lane->clock, now);
        if (UNLIKELY(lane->has_new_rules) && now != NANOS_MIN)
            lane_begin_rules(core, lane->clock);
    }
    exchange_publish(core, lane->clock, datagrams_finished);
}

static bool is_control(const struct batch *batch)
{
    return batch->datagram_count && UNLIKELY(datagram_is_control(batch->datagrams));
}

/* Only the event clock's steps need control messages to use up a number. */
static size_t numbers_used(const struct pipeline_core *core, const struct batch *batch)
{
    return is_control(batch) && options_of(core)->clock == CLOCK_KIND_ARRIVAL ? 0 : batch->datagram_count;
}

static void take_control_messages(struct pipeline_core *core, const struct batch *batch)
{
    struct lane *lane = core->lane;
    for (size_t i = 0; i < batch->datagram_count; i++) {
        struct outage outage = control_message_read(&batch->datagrams[i]), by_wall = outage;
        bool is_announced = batch->datagrams[i].publisher == CONTROL_ANNOUNCED;
        if (options_of(core)->clock == CLOCK_KIND_ARRIVAL
                ? outage.kind != 0
                : (is_announced ? watermarks_take_announcement
                                : watermarks_take_outage)(&lane->ordering.marks, &by_wall, lane->clock, &outage))
            pipeline_add_outage(core, &outage);
    }
}

static NO_INLINE void send_encoded(struct pipeline_core *core, struct text encoded)
{
    for (const struct encoded_match *match; (match = matches_next(&encoded));) {
        counter_add(&core->counters->notifications, 1);
        core->sink.send(core->sink.context, atomic_load_explicit(&match->rule->tag, memory_order_acquire),
                        (struct text){(const char *)(match + 1), match->length});
    }
}

/* The lane's own batch is idle while it finishes a queued one. */
static NO_INLINE void dispatch_packed(struct pipeline_core *core, struct text packed, const struct event_id *first)
{
    struct lane *lane = core->lane;
    while (packed.length) {
        size_t events = hits_unpack(&packed, first, &lane->own);
        lane_dispatch(core, lane->own.search, lane->own.origins, events);
        lending_count(&lane->lending, lane->own.search->hit_count, lane->plan.activation_count);
    }
}

/* Takes a batch that has been prepared once, after what a helper has made of its first events, if any. */
static void finish_batch(struct pipeline_core *core, struct batch *batch, const struct lent_results *lent)
{
    struct lane *lane = core->lane;
    core->received = batch->now;
    lane->finishing = batch;
    move_arrival_clock(core, batch->now, batch->first.number - 1);
    lane->last_burst = lane->clock;
    lane->burst_earliest = NANOS_MAX;
    lane->burst_latest = NANOS_MIN;
    if (is_control(batch))
        take_control_messages(core, batch);
    if (options_of(core)->clock == CLOCK_KIND_EVENT)
        ordering_begin_burst(core, batch->now);
    if (is_control(batch)) /* so that a reader of a range of time meets it */
        lane->burst_earliest = lane->burst_latest = lane->clock;
    if (lent && lent->encoded.length)
        send_encoded(core, lent->encoded);
    if (lent && lent->packed.length)
        dispatch_packed(core, lent->packed, &batch->first);
    for (commit_prepared(core, batch); !batch_is_done(batch); commit_prepared(core, batch))
        batch_prepare(batch, core->evaluator, &core->prefilter_stats, SEARCH_MAX_EVENTS);
    uint64_t finished = batch->first.number - 1 + numbers_used(core, batch);
    if (options_of(core)->clock == CLOCK_KIND_EVENT)
        exchange_end_burst(core, lane->clock, finished);
    exchange_publish(core, lane->clock, finished);

    if (lane->lending.batches)
        lending_review(&lane->lending, batch, lane->plan.activation_count);
    counter_add(&core->counters->events_received, batch->received);
    counter_add(&core->counters->events_prefiltered, batch->prefiltered);
    counter_add(&core->counters->slow_xml_messages, batch->slow_xml);
    counter_add(&core->counters->messages_ignored, batch->ignored);
    counter_add(&core->counters->datagrams_received, is_control(batch) ? 0 : batch->datagram_count);
    if (core->sink.release)
        core->sink.release(core->sink.context, batch->datagrams, batch->datagram_count, &batch->first, lane->clock);
}

static size_t in_flight(const struct lane *lane)
{
    return lane->lending.count;
}

void lane_show_oldest_tables(struct lane *lane)
{
    const struct waiting_event *held = lane->ordering.reorder.oldest;
    uint32_t oldest = held ? LESSER(held->tables_at, lane->tables_at) : lane->tables_at;
    atomic_store_explicit(&lane->oldest_tables, oldest, memory_order_release);
}

void pipeline_read_tables_at(struct pipeline_core *core, uint32_t generation)
{
    core->lane->tables_at = generation;
    lane_show_oldest_tables(core->lane);
}

/* A change takes effect between two bursts, once the helpers have nothing from before it. */
static bool take_up_view(struct pipeline_core *core, nanos now, bool may_pause)
{
    struct lane *lane = core->lane;
    const struct view *view = ruleset_view(core->pipeline->ruleset);
    if (LIKELY(view == lane->view) || in_flight(lane))
        return view != lane->view;
    bool changed = view->generation != lane->view->generation;
    bool of_chains = changed && (view->shape.depth || lane->view->shape.depth);
    if (of_chains && options_of(core)->lanes > 1 && !chain_may_change(core, view->generation, now, may_pause))
        return true;
    lane->defers = false;
    lane->view = view;
    lane->generation = view->generation;
    lane->has_new_rules = view->generation > lane->begun && warm_up_is_due(core->pipeline->ruleset, lane->begun);
    if (lane->has_new_rules && changed && options_of(core)->partitions && options_of(core)->own_partition < 0)
        lane->beginning_sent = NANOS_MAX;
    /* Live, the arrival clock is running already, and no event that another lane has from now on may seem earlier. */
    if (lane->has_new_rules && options_of(core)->epoch && options_of(core)->clock == CLOCK_KIND_ARRIVAL)
        lane_begin_rules(core, lane->clock);
    if (changed)
        pipeline_read_tables_at(core, view->generation);
    lane->changed_chains = of_chains;
    if (of_chains)
        chain_announce(core);
    exchange_publish(core, lane->clock, lane->next.number - 1);
    if (changed && core->sink.changed)
        core->sink.changed(core->sink.context, view->generation, &lane->next, lane->clock);
    atomic_store_explicit(&lane->view_serial, view->serial, memory_order_release);
    return true;
}

/* What is fetched for later turns comes while this one's bursts are finished. */
static void finish_prepared(struct pipeline_core *core)
{
    struct lending *lending = &core->lane->lending;
    unsigned ready = lending->ready;
    lending_post(lending, core->lane->clock, core->lane->tables_at);
    lending_fetch(lending, core->evaluator, &core->prefilter_stats);
    for (; ready; ready--, lending_remove(lending)) {
        struct lent_results results;
        finish_batch(core, lending_oldest(lending, &results), &results);
    }
}

static void await_prepared(struct pipeline_core *core)
{
    core_serve_sequencer(core);
    finish_prepared(core);
    exchange_publish_deferred(core);
    exchange_poll(core);
}

bool pipeline_ready(struct pipeline_core *core)
{
    struct lane *lane = core->lane;
    if (in_flight(lane) && (lending_is_full(&lane->lending) || ruleset_view(core->pipeline->ruleset) != lane->view))
        return false;
    return !lane->is_paused && exchange_has_credit(core);
}

static void begin_batch(struct pipeline_core *core, struct batch *batch, const struct datagram *datagrams, size_t count,
                        nanos now)
{
    struct lane *lane = core->lane;
    batch_begin(batch, batch == &lane->own ? datagrams : memcpy(batch->kept, datagrams, count * sizeof *datagrams),
                count);
    batch->first = lane->next;
    batch->now = now;
    batch->view = lane->view;
    if (batch->search)
        batch->search->tables_at = lane->tables_at;
    batch->datagrams_decoded = is_control(batch) ? count : 0;
    lane->next.number += numbers_used(core, batch);
}

/* Rounds need each burst's mark at once, and a lane that has left them must see its own ring run empty. */
static bool may_defer(const struct pipeline_core *core)
{
    return options_of(core)->cores > 1 && !core->lane->marking.is_on && !core->is_chained &&
           (options_of(core)->lanes > 1 || core_calls_own_shards(core));
}

void pipeline_submit(struct pipeline_core *core, const struct datagram *datagrams, size_t count, nanos now)
{
    struct lane *lane = core->lane;
    struct shared_sequencer *feeds = &core->pipeline->feeds;
    while (UNLIKELY(lending_is_full(&lane->lending))) /* the caller did not ask for credit */
        await_prepared(core);
    lending_look_ahead(&lane->lending);
    do {
        core_serve_sequencer(core);
        take_up_view(core, now, false);
    } while (UNLIKELY(lane->is_paused));
    lane->owes_tick = false;
    lane->defers = count == PIPELINE_BURST && may_defer(core) && ++lane->full_bursts % BURSTS_PER_EXCHANGE;

    bool is_sequenced = feeds->sequencer && !lane->replays && count && !datagram_is_control(datagrams) &&
                        shared_sequencer_applies(lane->view, options_of(core), datagrams, count);
    if (is_sequenced && options_of(core)->clock == CLOCK_KIND_ARRIVAL)
        now = GREATER(now, lane->clock);
    bool asks = is_sequenced && core->number;
    struct batch *queued = lane->lending.batches ? lending_add(&lane->lending, datagrams, count, asks) : NULL;
    struct batch *batch = queued ? queued : &lane->own;
    begin_batch(core, batch, datagrams, count, now);
    if (asks) {
        shared_sequencer_ask(feeds, core->number, batch);
        return;
    }
    if (is_sequenced)
        shared_sequencer_check(feeds, batch, core->counters);
    if (queued && lending_is_lent(&lane->lending, batch)) {
        lending_post(&lane->lending, lane->clock, lane->tables_at);
        return;
    }
    if (queued) {
        lending_prepare_own(&lane->lending, batch, core->evaluator, &core->prefilter_stats);
        return;
    }
    batch_prepare(batch, core->evaluator, &core->prefilter_stats, SEARCH_MAX_EVENTS);
    finish_batch(core, batch, NULL);
}

bool lane_poll(struct pipeline_core *core, nanos now)
{
    struct lane *lane = core->lane;
    bool busy = core_serve_sequencer(core) || in_flight(lane);
    if (in_flight(lane))
        finish_prepared(core);
    if (!in_flight(lane) && !lane->is_paused && (now < lane->change_at || lane->change_at == NANOS_MAX))
        move_arrival_clock(core, now, lane->next.number - 1);
    if (lane->is_unpublished && !lane->defers) {
        exchange_publish_deferred(core);
        busy = true;
    }
    return take_up_view(core, now, true) || busy;
}

void lane_match_event(struct pipeline_core *core, const struct event *event, const struct event_origin *origin)
{
    struct lane *lane = core->lane;
    lane->own.search->tables_at = lane->tables_at;
    lane_dispatch(core, lane->own.search, origin, search_run(lane->own.search, lane->view, core->evaluator, event, 1));
}

void pipeline_submit_event(struct pipeline_core *core, const struct event *event, uint64_t number, nanos time)
{
    struct lane *lane = core->lane;
    struct event_origin origin = {lane->next, time};
    origin.id.number = number;
    counter_add(&core->counters->events_received, 1);
    move_arrival_clock(core, time, lane->next.number - 1);
    if (options_reorder(options_of(core)))
        ordering_take_unsearched(core, event, &origin, 1);
    else
        lane_match_event(core, event, &origin);
}

void pipeline_finish(struct pipeline_core *core, bool drain)
{
    struct lane *lane = core->lane;
    lane->defers = false;
    while (in_flight(lane))
        await_prepared(core);
    ordering_release(core, NANOS_MAX);
    if (drain)
        lane->clock = NANOS_MAX;
    exchange_publish(core, lane->clock, lane->next.number - 1);
}
