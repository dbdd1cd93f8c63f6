#include "dataplane/pipeline/core.h"
#include "dataplane/pipeline/pipeline.h"

#define MESSAGES_PER_POLL 256
#define CREDIT_BYTES (INBOX_BYTES / 4)

/* Its rows, activations and values follow it. Lanes and shards are in one process, so its pointers hold. */
struct message {
    struct arrival arrival;
    unsigned shard;
    nanos received;
};

/* In place of a shard: the burst whose last datagram has the stamp's number has ended. */
#define END_OF_BURST PIPELINE_MAX_SHARDS
/* Likewise: an outage follows the message, for all of the core's shards. */
#define OUTAGE (PIPELINE_MAX_SHARDS + 1)
/* Likewise: they begin a snapshot. */
#define SNAPSHOT (PIPELINE_MAX_SHARDS + 2)

void core_advance_shards(struct pipeline_core *core, nanos time)
{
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

static size_t message_size(const struct arrival *arrival)
{
    size_t size = sizeof(struct message) + arrival->row_count * sizeof *arrival->rows +
                  arrival->activation_count * sizeof *arrival->activations;
    for (uint32_t i = 0; i < arrival->row_count; i++)
        size += row_copy_size(&arrival->rows[i]);
    return size;
}

static void write_message(struct message *message, unsigned shard, const struct arrival *arrival)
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

static void publish_rings(struct pipeline_core *lane)
{
    struct pipeline *pipeline = lane->pipeline;
    for (unsigned core = 0; core < pipeline->options.cores; core++)
        if (pipeline->cores[core].inboxes[lane->number])
            ring_publish(pipeline->cores[core].inboxes[lane->number]);
}

static bool drain_inboxes(struct pipeline_core *core);

static struct message *reserve_message(struct pipeline_core *lane, struct ring *ring, size_t size)
{
    /* Credit makes this wait rare: one burst has outgrown it. The lane with the lowest watermark can always go on. */
    struct message *message;
    while (UNLIKELY(!(message = ring_reserve(ring, size)))) {
        publish_rings(lane);
        if (lane->inboxes[0])
            drain_inboxes(lane);
    }
    return message;
}

static void send_message(struct pipeline_core *lane, struct ring *ring, unsigned shard, const struct arrival *arrival,
                         size_t size)
{
    struct message *message = reserve_message(lane, ring, size);
    write_message(message, shard, arrival);
    message->received = lane->received;
    ring_commit(ring, size);
}

void exchange_end_burst(struct pipeline_core *lane, nanos time, uint64_t datagrams)
{
    struct pipeline *pipeline = lane->pipeline;
    struct arrival end = {{.id.number = datagrams, .time = time, .generation = lane->lane->view->generation}};
    for (unsigned core = 1; core < pipeline->options.cores; core++)
        if (pipeline->cores[core].inboxes[0])
            send_message(lane, pipeline->cores[core].inboxes[0], END_OF_BURST, &end, sizeof(struct message));
}

static void take_notice(struct pipeline_core *core, unsigned kind, nanos time, const struct outage *outage)
{
    core_advance_shards(core, time);
    if (kind == SNAPSHOT)
        snapshot_begin_shards(core);
    for (unsigned i = 0; kind == OUTAGE && i < core->shard_count; i++)
        shard_add_outage(core->shards[i], outage);
}

static void tell_all_shards(struct pipeline_core *lane, unsigned kind, const struct outage *outage)
{
    struct pipeline *pipeline = lane->pipeline;
    struct stamp stamp = {.id.number = lane->lane->watermark.datagrams + 1,
                          .time = lane->lane->clock,
                          .generation = lane->lane->view->generation};
    if (core_calls_own_shards(lane))
        take_notice(lane, kind, stamp.time, outage);
    for (unsigned core = 0; core < pipeline->options.cores; core++) {
        struct ring *ring = pipeline->cores[core].inboxes[lane->number];
        if (!ring)
            continue;
        struct message *message = reserve_message(lane, ring, sizeof *message + sizeof *outage);
        *message = (struct message){{stamp}, kind, lane->received};
        memcpy(message + 1, outage, sizeof *outage);
        ring_commit(ring, sizeof *message + sizeof *outage);
    }
}

void pipeline_add_outage(struct pipeline_core *lane, const struct outage *outage)
{
    tell_all_shards(lane, OUTAGE, outage);
    if (lane->sink.outage)
        lane->sink.outage(lane->sink.context, outage, lane->lane->clock);
}

void exchange_mark_snapshot(struct pipeline_core *lane)
{
    tell_all_shards(lane, SNAPSHOT, &(struct outage){0});
    publish_rings(lane);
}

void exchange_deliver(void *context, unsigned shard, const struct arrival *arrival)
{
    struct pipeline_core *lane = context;
    struct ring *ring = lane->pipeline->shard_owners[shard]->inboxes[lane->number];
    if (!ring) {
        match_on_shard(lane, lane->pipeline->shards[shard], arrival);
        return;
    }
    size_t size = message_size(arrival);
    if (UNLIKELY(size > ring_max_record(ring))) {
        counter_add(&lane->counters->event_too_costly, 1);
        router_report_lost(arrival);
        struct arrival lost = *arrival;
        lost.row_count = 0;
        if (message_size(&lost) <= ring_max_record(ring))
            send_message(lane, ring, shard, &lost, message_size(&lost));
        return;
    }
    send_message(lane, ring, shard, arrival, size);
}

void exchange_publish(struct pipeline_core *lane, nanos time, uint64_t datagrams)
{
    uint32_t generation = lane->lane->view->generation;
    if (core_calls_own_shards(lane)) {
        if (time > lane->next_due)
            core_advance_shards(lane, time);
        lane->generation = generation;
        lane->progress = (struct pipeline_progress){time, datagrams};
    }
    if (lane->pipeline->options.cores == 1)
        return;
    publish_rings(lane);
    /* Release: a shard that reads the promise then finds in its ring everything that came before it. */
    struct watermark *watermark = &lane->lane->watermark;
    atomic_store_explicit(&watermark->time, time, memory_order_release);
    atomic_store_explicit(&watermark->generation, generation, memory_order_release);
    atomic_store_explicit(&watermark->datagrams, datagrams, memory_order_release);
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
    for (unsigned lane = 0; core->inboxes[0] && lane < core->pipeline->options.lanes; lane++) {
        size_t depth = ring_depth(core->inboxes[lane]);
        deepest = GREATER(deepest, depth);
    }
    return (struct inbox_depth){LESSER(deepest, INBOX_BYTES), core->inboxes[0] ? INBOX_BYTES : 0};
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

static void take_message(struct pipeline_core *core, const struct message *message)
{
    const struct stamp *stamp = &message->arrival.stamp;
    core->received = message->received;
    if (LIKELY(message->shard < END_OF_BURST)) {
        match_on_shard(core, core->pipeline->shards[message->shard], &message->arrival);
        return;
    }
    core->generation = GREATER(core->generation, stamp->generation);
    if (message->shard != END_OF_BURST) {
        take_notice(core, message->shard, stamp->time, (const struct outage *)(message + 1));
        return;
    }
    if (stamp->time > core->next_due)
        core_advance_shards(core, stamp->time);
    core->progress.datagrams = stamp->id.number;
}

static bool drain_inboxes(struct pipeline_core *core)
{
    unsigned lanes = core->pipeline->options.lanes, matched = 0, first = 0;
    struct front fronts[PIPELINE_MAX_CORES];
    fronts[0] = read_front(core, 0);
    for (unsigned lane = 1; lane < lanes; lane++)
        fronts[lane] = read_front(core, lane);
    for (;; matched++) {
        first = 0;
        for (unsigned lane = 1; lane < lanes; lane++)
            if (fronts[lane].time < fronts[first].time)
                first = lane;
        const struct message *message = fronts[first].message;
        if (!message || matched == MESSAGES_PER_POLL)
            break;
        take_message(core, message);
        ring_consume(core->inboxes[first]);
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
    bool busy = core->inboxes[0] && drain_inboxes(core);
    if (UNLIKELY(core->next_due != atomic_load_explicit(&core->shown_due, memory_order_relaxed)))
        atomic_store_explicit(&core->shown_due, core->next_due, memory_order_relaxed);
    return reclaim(core) || busy;
}
