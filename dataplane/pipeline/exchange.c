#include "dataplane/pipeline/exchange.h"

#include "dataplane/pipeline/pipeline.h"

#define CREDIT_BYTES (INBOX_BYTES / 4)
/* More than the lanes send in a turn, with what they have deferred. */
#define EVENTS_PER_POLL 1024
#define RUN_TRIES 3

void core_advance_shards(struct pipeline_core *core, nanos time)
{
    if (UNLIKELY(core->is_chained) && !core->pipeline->rounds)
        chain_fire_deadlines(core, time);
    core->next_due = NANOS_MAX;
    for (unsigned i = 0; i < core->shard_count; i++) {
        shard_advance(core->shards[i], time, core->generation);
        core->next_due = LESSER(core->next_due, shard_next_due(core->shards[i]));
    }
}

static void match_on_shard(struct pipeline_core *core, struct shard *shard, const struct arrival *arrival)
{
    counter_add(&core->counters->shard_messages, 1);
    shard_match(shard, arrival);
    core->next_due = LESSER(core->next_due, shard_next_due(shard));
}

size_t message_size(const struct arrival *arrival)
{
    size_t size = sizeof(struct message) + arrival->row_count * sizeof *arrival->rows +
                  arrival->activation_count * sizeof *arrival->activations;
    for (uint32_t i = 0; i < arrival->row_count; i++)
        size += row_copy_size(&arrival->rows[i]);
    return size;
}

void message_write(struct message *message, unsigned shard, const struct arrival *arrival)
{
    struct row *rows = (struct row *)(message + 1);
    struct activation *activations = (struct activation *)(rows + arrival->row_count);
    char *room = (char *)(activations + arrival->activation_count);
    for (uint32_t i = 0; i < arrival->row_count; i++)
        rows[i] = (struct row){row_copy(&arrival->rows[i], &room), NULL, arrival->rows[i].width};
    for (uint32_t i = 0; i < arrival->activation_count; i++)
        activations[i] = arrival->activations[i];
    *message =
        (struct message){{arrival->stamp, rows, activations, arrival->row_count, arrival->activation_count}, shard};
}

static void close_parcels(struct pipeline_core *lane)
{
    struct pipeline *pipeline = lane->pipeline;
    for (unsigned core = 0; core < pipeline->options.cores; core++)
        if (lane->lane->parcels[core].head)
            parcel_close(&lane->lane->parcels[core], pipeline->cores[core].inboxes[lane->number]);
}

void exchange_publish_deferred(struct pipeline_core *lane)
{
    struct pipeline *pipeline = lane->pipeline;
    close_parcels(lane);
    for (unsigned core = 0; core < pipeline->options.cores; core++)
        if (pipeline->cores[core].inboxes[lane->number])
            ring_publish(pipeline->cores[core].inboxes[lane->number]);
    if (!lane->lane->is_unpublished)
        return;
    /* Release: a shard that reads the promise then finds in its ring everything that came before it. */
    struct watermark *watermark = &lane->lane->watermark;
    const struct promise *promised = &lane->lane->promised;
    atomic_store_explicit(&watermark->time, promised->time, memory_order_release);
    atomic_store_explicit(&watermark->generation, promised->generation, memory_order_release);
    atomic_store_explicit(&watermark->datagrams, promised->datagrams, memory_order_release);
    lane->lane->is_unpublished = false;
}

static bool drain_inboxes(struct pipeline_core *core);

static struct message *reserve_message(struct pipeline_core *lane, unsigned core, size_t size)
{
    struct ring *ring = lane->pipeline->cores[core].inboxes[lane->number];
    parcel_close(&lane->lane->parcels[core], ring);
    /* Credit makes this wait rare: one burst has outgrown it. The lane with the lowest watermark can always go on. */
    struct message *message;
    while (UNLIKELY(!(message = ring_reserve(ring, size)))) {
        exchange_publish_deferred(lane);
        core_serve_sequencer(lane);
        if (lane->inboxes[0])
            drain_inboxes(lane);
    }
    return message;
}

static void send_message(struct pipeline_core *lane, unsigned core, unsigned shard, const struct arrival *arrival,
                         size_t size)
{
    struct message *message = reserve_message(lane, core, size);
    message_write(message, shard, arrival);
    message->received = lane->received;
    ring_commit(lane->pipeline->cores[core].inboxes[lane->number], size);
}

void exchange_end_burst(struct pipeline_core *lane, nanos time, uint64_t datagrams)
{
    struct pipeline *pipeline = lane->pipeline;
    struct arrival end = {{.id.number = datagrams, .time = time, .generation = lane->lane->view->generation}};
    for (unsigned core = 0; core < pipeline->options.cores && !lane->lane->marking.is_on; core++)
        if (pipeline->cores[core].inboxes[0])
            send_message(lane, core, END_OF_BURST, &end, sizeof(struct message));
}

static void take_notice(struct pipeline_core *core, enum notice_kind kind, nanos time, const union notice *notice)
{
    core_advance_shards(core, time);
    if (kind == SNAPSHOT)
        snapshot_begin_shards(core);
    else if (kind == CHANGE)
        chain_reshape(core, notice->shape);
    for (unsigned i = 0; kind == OUTAGE && i < core->shard_count; i++)
        shard_add_outage(core->shards[i], &notice->outage);
}

void exchange_take_notice(struct pipeline_core *core, const struct message *message)
{
    if (message->shard == CHANGE) /* the deadlines before it are the old rules' */
        core_advance_shards(core, message->arrival.stamp.time);
    core->generation = GREATER(core->generation, message->arrival.stamp.generation);
    take_notice(core, message->shard, message->arrival.stamp.time, (const union notice *)(message + 1));
}

void exchange_send_notice(struct pipeline_core *lane, enum notice_kind kind, const struct stamp *stamp,
                          const union notice *notice)
{
    struct pipeline *pipeline = lane->pipeline;
    for (unsigned core = 0; core < pipeline->options.cores; core++) {
        struct ring *ring = pipeline->cores[core].inboxes[lane->number];
        if (!ring)
            continue;
        struct message *message = reserve_message(lane, core, sizeof *message + sizeof *notice);
        *message = (struct message){{*stamp}, kind, lane->received};
        memcpy(message + 1, notice, sizeof *notice);
        ring_commit(ring, sizeof *message + sizeof *notice);
    }
}

void exchange_tell_shards(struct pipeline_core *lane, enum notice_kind kind, const union notice *notice)
{
    struct stamp stamp = {.id.number = lane->lane->promised.datagrams + 1,
                          .time = lane->lane->clock,
                          .generation = lane->lane->view->generation};
    if (core_calls_own_shards(lane) && (lane->shard_count || kind != CHANGE))
        take_notice(lane, kind, stamp.time, notice);
    exchange_send_notice(lane, kind, &stamp, notice);
    lane->lane->marking.has_unmarked = true;
}

void pipeline_add_outage(struct pipeline_core *lane, const struct outage *outage)
{
    exchange_tell_shards(lane, OUTAGE, &(union notice){*outage});
    if (lane->sink.outage)
        lane->sink.outage(lane->sink.context, outage, lane->lane->clock);
}

void exchange_mark_snapshot(struct pipeline_core *lane)
{
    exchange_tell_shards(lane, SNAPSHOT, &(union notice){0});
    exchange_publish_deferred(lane);
}

static bool may_send(struct pipeline_core *lane, const struct ring *ring, unsigned shard, size_t size, bool is_lost)
{
    struct marking *marking = &lane->lane->marking;
    return size <= ring_max_record(ring) &&
           (LIKELY(!marking->is_on) || rounds_admit(marking, lane->lane->core_of_shard[shard], size, is_lost));
}

static NO_INLINE void send_arrival(struct pipeline_core *lane, struct ring *ring, unsigned shard,
                                   const struct arrival *arrival)
{
    unsigned core = lane->lane->core_of_shard[shard];
    size_t size = message_size(arrival);
    if (UNLIKELY(!may_send(lane, ring, shard, size, false))) {
        counter_add(&lane->counters->event_too_costly, 1);
        router_report_lost(arrival);
        struct arrival lost = *arrival;
        lost.row_count = 0;
        if (may_send(lane, ring, shard, message_size(&lost), true))
            send_message(lane, core, shard, &lost, message_size(&lost));
        return;
    }
    send_message(lane, core, shard, arrival, size);
}

/* When the arrival does not go in a parcel that is open. */
static NO_INLINE void deliver_otherwise(struct pipeline_core *lane, unsigned shard, const struct arrival *arrival)
{
    unsigned core = lane->lane->core_of_shard[shard];
    struct ring *ring = lane->pipeline->cores[core].inboxes[lane->number];
    struct parcel_writer *parcel = &lane->lane->parcels[core];
    if (!ring) {
        match_on_shard(lane, lane->pipeline->shards[shard], arrival);
        return;
    }
    if (!lane->lane->marking.is_on && parcel_takes(arrival)) {
        parcel_open(parcel, reserve_message(lane, core, PARCEL_BYTES), &arrival->stamp, lane->received);
        if (parcel_add(parcel, arrival))
            return;
    }
    send_arrival(lane, ring, shard, arrival);
}

void exchange_deliver(void *context, unsigned shard, const struct arrival *arrival)
{
    struct pipeline_core *lane = context;
    struct parcel_writer *parcel = &lane->lane->parcels[lane->lane->core_of_shard[shard]];
    if (!parcel->head || !parcel_takes(arrival) || !parcel_add(parcel, arrival))
        deliver_otherwise(lane, shard, arrival);
}

void exchange_deliver_run(struct pipeline_core *lane, unsigned core, const struct run *run, burst_set events)
{
    struct parcel_writer *parcel = &lane->lane->parcels[core];
    /* The first opens a parcel. Where one event is not of the usual kind, most of the others are not either. */
    for (unsigned tries = 0; events; tries++) {
        const struct planned_event *planned = &run->events[burst_first(events)];
        struct arrival arrival = {run_stamp(run, &run->origins[planned->event]), .row_count = 1};
        exchange_deliver(lane, planned_arrival(planned, &arrival), &arrival);
        events &= events - 1;
        if (tries < RUN_TRIES && parcel->head)
            events = parcel_add_run(parcel, run, events);
    }
}

void exchange_publish(struct pipeline_core *lane, nanos time, uint64_t datagrams)
{
    uint32_t generation = lane->lane->view->generation;
    if (core_calls_own_shards(lane)) {
        if (UNLIKELY(lane->is_chained)) {
            chain_catch_up(lane);
            lane->chaining->in_burst = datagrams != lane->lane->next.number - 1;
        }
        if (time > lane->next_due)
            core_advance_shards(lane, time);
        lane->generation = generation;
        lane->progress = (struct pipeline_progress){time, datagrams};
    }
    if (lane->pipeline->options.cores == 1)
        return;
    if (UNLIKELY(lane->lane->marking.is_on))
        rounds_mark(lane, time, datagrams);
    struct promise *promised = &lane->lane->promised;
    lane->lane->is_unpublished |=
        time != promised->time || generation != promised->generation || datagrams != promised->datagrams;
    *promised = (struct promise){time, generation, datagrams};
    if (lane->lane->defers)
        close_parcels(lane); /* so that none spans two bursts */
    else
        exchange_publish_deferred(lane);
}

bool exchange_has_credit(struct pipeline_core *lane)
{
    struct pipeline *pipeline = lane->pipeline;
    for (unsigned core = 0; core < pipeline->options.cores; core++) {
        struct ring *ring = pipeline->cores[core].inboxes[lane->number];
        if (ring && !ring_has_room(ring, CREDIT_BYTES))
            return false;
    }
    return true;
}

struct inbox_depth pipeline_inbox_depth(const struct pipeline_core *core)
{
    size_t deepest = 0;
    const struct ring *first = __atomic_load_n(&core->inboxes[0], __ATOMIC_ACQUIRE); /* it may be `own_inbox` */
    for (unsigned lane = 0; first && lane < core->pipeline->options.lanes; lane++) {
        size_t depth = ring_depth(lane ? core->inboxes[lane] : first);
        deepest = GREATER(deepest, depth);
    }
    return (struct inbox_depth){LESSER(deepest, INBOX_BYTES), first ? INBOX_BYTES : 0};
}

nanos pipeline_received(const struct pipeline_core *core)
{
    return core->received;
}

/* The earliest that a lane can still send: its next message, or else its watermark. */
struct front {
    const struct message *message;
    nanos time;
    uint32_t generation;
    uint64_t datagrams;
};

static struct front read_front(struct pipeline_core *core, unsigned lane)
{
    struct ring *ring = core->inboxes[lane];
    struct front front = {0};
    size_t size;
    front.message = ring_peek(ring, &size);
    if (!front.message) {
        const struct watermark *watermark = &core->pipeline->cores[lane].lane->watermark;
        front.time = atomic_load_explicit(&watermark->time, memory_order_acquire);
        front.generation = atomic_load_explicit(&watermark->generation, memory_order_acquire);
        front.datagrams = atomic_load_explicit(&watermark->datagrams, memory_order_acquire);
        front.message = ring_peek(ring, &size);
    }
    if (front.message) {
        const struct stamp *stamp = &front.message->arrival.stamp;
        /* Under the event clock, only the end of a burst says which datagrams are done. */
        bool in_order = core->pipeline->options.clock == CLOCK_KIND_ARRIVAL;
        front = (struct front){front.message, stamp->time, stamp->generation, in_order ? stamp->id.number - 1 : 0};
    }
    return front;
}

const struct message *exchange_peek(struct pipeline_core *core, unsigned *lane)
{
    struct front first = read_front(core, *lane = 0);
    for (unsigned other = 1; other < core->pipeline->options.lanes; other++) {
        struct front front = read_front(core, other);
        if (front.time < first.time)
            first = front, *lane = other;
    }
    return first.message;
}

static void take_message(struct pipeline_core *core, const struct message *message)
{
    const struct stamp *stamp = &message->arrival.stamp;
    if (LIKELY(message->shard < END_OF_BURST)) {
        match_on_shard(core, core->pipeline->shards[message->shard], &message->arrival);
        return;
    }
    if (message->shard != END_OF_BURST) {
        exchange_take_notice(core, message);
        return;
    }
    core->generation = GREATER(core->generation, stamp->generation);
    if (stamp->time > core->next_due)
        core_advance_shards(core, stamp->time);
    core->progress.datagrams = stamp->id.number;
}

static bool merge_lanes(struct pipeline_core *core)
{
    unsigned lanes = core->pipeline->options.lanes, matched = 0, first = 0;
    struct front fronts[PIPELINE_MAX_CORES];
    fronts[0] = read_front(core, 0);
    for (unsigned lane = 1; lane < lanes; lane++)
        fronts[lane] = read_front(core, lane);
    for (;;) {
        first = 0;
        for (unsigned lane = 1; lane < lanes; lane++)
            if (fronts[lane].time < fronts[first].time)
                first = lane;
        const struct message *message = fronts[first].message;
        if (!message || matched >= EVENTS_PER_POLL)
            break;
        core->received = message->received;
        if (message->shard == PARCEL) {
            matched += (unsigned)parcel_match(core, message, ring_unconsumed(core->inboxes[first]));
        } else {
            take_message(core, message);
            matched++;
        }
        ring_consume(core->inboxes[first]);
        if (UNLIKELY(core->is_chained))
            return true;
        fronts[first] = read_front(core, first);
    }
    uint32_t generation = GENERATION_NEVER;
    for (unsigned lane = 0; lane < lanes; lane++) {
        ring_release(core->inboxes[lane]);
        generation = LESSER(generation, fronts[lane].generation);
    }
    if (fronts[first].time > core->next_due)
        core_advance_shards(core, fronts[first].time);
    core->generation = GREATER(core->generation, generation);
    core->progress.time = fronts[first].time;
    core->progress.datagrams = GREATER(core->progress.datagrams, fronts[0].datagrams);
    return matched;
}

/* Whether the only lane reaches its own shards through a ring, so that they may be behind its filters. */
static bool uses_own_inbox(const struct pipeline_core *core)
{
    return core->inboxes[0] && !core->number && core->pipeline->options.lanes == 1;
}

static bool drain_inboxes(struct pipeline_core *core)
{
    if (LIKELY(!uses_own_inbox(core)))
        return core->is_chained ? rounds_poll(core) : merge_lanes(core);
    core->chaining->is_draining = true;
    bool busy = core->is_chained ? rounds_poll(core) : merge_lanes(core);
    core->chaining->is_draining = false;
    return busy;
}

uint64_t pipeline_datagrams_before(const struct pipeline_core *core)
{
    if (UNLIKELY(uses_own_inbox(core)) && !core->chaining->is_draining)
        return core->lane->promised.datagrams;
    return pipeline_progress(core).datagrams;
}

static bool reclaim(struct pipeline_core *core)
{
    struct pipeline *pipeline = core->pipeline;
    uint32_t generation = atomic_load_explicit(&pipeline->dead_generation, memory_order_acquire);
    if (generation == atomic_load_explicit(&core->settled, memory_order_relaxed))
        return false;
    if (core->shard_count && core->generation < generation)
        return true;
    while (core->shards_reclaimed < core->shard_count &&
           shard_reclaim(core->shards[core->shards_reclaimed], pipeline->dead_nodes))
        core->shards_reclaimed++;
    if (core->shards_reclaimed == core->shard_count) {
        core->shards_reclaimed = 0;
        atomic_store_explicit(&core->settled, generation, memory_order_release);
    }
    return true;
}

nanos pipeline_earliest_due(const struct pipeline *pipeline)
{
    nanos earliest = NANOS_MAX;
    for (unsigned i = 0; i < pipeline->options.cores; i++) {
        nanos due = atomic_load_explicit(&pipeline->cores[i].shown_due, memory_order_relaxed);
        earliest = LESSER(earliest, due);
    }
    return earliest;
}

bool exchange_poll(struct pipeline_core *core)
{
    bool busy = core->lane && core->lane->defers;
    if (busy)
        core->lane->defers = false;
    else if (core->inboxes[0])
        busy = drain_inboxes(core);
    if (UNLIKELY(core->lane && core->inboxes[0]) && core->lane->has_left_rounds && !core->is_chained &&
        !ring_depth(core->inboxes[0]))
        __atomic_store_n(&core->inboxes[0], NULL, __ATOMIC_RELEASE);
    if (UNLIKELY(core->next_due != atomic_load_explicit(&core->shown_due, memory_order_relaxed)))
        atomic_store_explicit(&core->shown_due, core->next_due, memory_order_relaxed);
    return reclaim(core) || busy;
}
