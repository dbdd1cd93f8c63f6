#include "ctl/cluster/forwarder.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "ctl/cluster/input.h"
#include "ctl/cluster/log_run.h"

#include <stdlib.h>

#define BATCH_BYTES (256 * KIB)
/* How often a partition hears of a single event clock that only plain datagrams have moved. */
#define WATERMARK_PERIOD (100 * MILLISECOND)
#define KEPT_QUEUE_BYTES MIB
/* A publisher that has waited this long for the cluster is holding its events back. */
#define STALL_TIME SECOND
/* How long the cluster's clock waits for a dataplane to start again. */
#define RESTART_TIMEOUT (3 * SECOND)
#define LIVE_SKEW (60 * SECOND)
#define LIVE_MEMORY (3600 * SECOND)

/* Bytes are counted from the forwarder's start. */
struct queue {
    struct forwarder *forwarder;
    unsigned partition;
    struct thread thread;
    pthread_cond_t work;
    struct buffer groups;
    size_t head; /* where those that are not yet stored begin */
    uint64_t added, stored;
    nanos clock; /* of the last group */
};

/* What a lane's burst has for one partition so far. */
struct stage {
    struct buffer entries;
    uint64_t counts[FORWARD_BURST_END];
    bool durable, has_plain_event;
};

/* A cut is in the streams once each queue has stored this much. */
struct barrier {
    bool is_set;
    int64_t step;
    nanos set_at; /* monotonic */
    uint64_t ends[MATCHER_PARTITIONS];
};

struct forwarder {
    struct forwarding methods;
    const struct cluster_env *env;
    uint64_t writer;
    unsigned count;
    struct queue *queues;
    _Atomic nanos permit;
    atomic_uint awaiting; /* requests that wait for the permit */

    /* The collector's. */
    struct stage *stages[DATAPLANE_MAX_CORES];
    struct buffer scratch;

    pthread_mutex_t lock; /* guards the queues and all below */
    pthread_cond_t progress;
    struct link *link;
    struct input_group watermark; /* under a single event clock */
    struct node_progress own;
    nanos clock;             /* all events up to this time are queued */
    struct barrier promise;  /* its step is the next watermark */
    struct outage unsent[2]; /* a delay and a loss that wait for the next promise; their kind is 0 for none */
    nanos detached;          /* monotonic */
    nanos disturbed;         /* monotonic: when publishers last had to wait, or the dataplane started */
    nanos live_until;        /* monotonic: for `may_lose_live_events` */
    bool has_sources;        /* that hold the event clock */
    bool is_known;           /* to the cluster, from an earlier dataplane */
    uint64_t checked_events; /* that the dataplane had taken when it was last known what rules it had, */
    nanos checked_clock;     /* and the clock then */
    struct barrier oldest, newest;
    int64_t on_disk, replicated;
    struct forwarder_stats stats;
};

static struct forwarder *forwarder_of(struct forwarding *methods)
{
    return CONTAINER_OF(methods, struct forwarder, methods);
}

/* A reliable message with a part missing would be acknowledged. */
#define KEPT "all that was acknowledged is in the cluster"

/* ---- Queues. All with the lock held. ---- */

static void enqueue(struct queue *queue, const struct input_group *group, struct text entries)
{
    size_t before = queue->groups.length;
    input_put_group(&queue->groups, group, entries);
    require_memory(!queue->groups.failed, KEPT);
    queue->added += queue->groups.length - before;
    queue->forwarder->stats.queued_bytes += queue->groups.length - before;
    queue->clock = GREATER(queue->clock, group->clock);
    pthread_cond_signal(&queue->work);
}

static void enqueue_watermark(struct queue *queue)
{
    if (queue->clock < queue->forwarder->watermark.clock)
        enqueue(queue, &queue->forwarder->watermark, TEXT(""));
}

static void set_barrier(struct forwarder *forwarder, struct barrier *barrier, int64_t step)
{
    barrier->is_set = true;
    barrier->step = step;
    barrier->set_at = clock_monotonic();
    for (unsigned i = 0; i < forwarder->count; i++) {
        enqueue_watermark(&forwarder->queues[i]);
        barrier->ends[i] = forwarder->queues[i].added;
    }
}

static bool is_passed(const struct forwarder *forwarder, const struct barrier *barrier)
{
    for (unsigned i = 0; i < forwarder->count; i++)
        if (forwarder->queues[i].stored < barrier->ends[i])
            return false;
    return true;
}

static void enqueue_everywhere(struct forwarder *forwarder, const struct input_group *group)
{
    for (unsigned i = 0; i < forwarder->count; i++)
        enqueue(&forwarder->queues[i], group, TEXT(""));
}

/* A delay or a loss. They are merged while NATS is slow, so that they cannot fill the queues. */
static void note_outage(struct forwarder *forwarder, enum outage_kind kind, nanos start, nanos end)
{
    struct outage *unsent = &forwarder->unsent[kind == OUTAGE_LOSS];
    *unsent = unsent->kind ? (struct outage){LESSER(unsent->start, start), GREATER(unsent->end, end), kind}
                           : (struct outage){start, end, kind};
}

static void enqueue_outages(struct forwarder *forwarder)
{
    for (struct outage *outage = forwarder->unsent; outage < forwarder->unsent + COUNT_OF(forwarder->unsent);
         outage++) {
        if (outage->kind)
            enqueue_everywhere(forwarder, &(struct input_group){GROUP_OUTAGE, .outage = *outage});
        *outage = (struct outage){0};
    }
}

static bool has_unsent_outage(const struct forwarder *forwarder)
{
    return forwarder->unsent[0].kind || forwarder->unsent[1].kind;
}

static void move_watermark(struct forwarder *forwarder)
{
    for (struct barrier *promise = &forwarder->promise; !promise->is_set || is_passed(forwarder, promise);) {
        if (promise->is_set)
            forwarder->own.watermark = GREATER(forwarder->own.watermark, promise->step);
        promise->is_set = false;
        if (forwarder->own.awaits_resume ||
            (forwarder->clock <= forwarder->own.watermark && !has_unsent_outage(forwarder)))
            return;
        enqueue_outages(forwarder);
        set_barrier(forwarder, promise, forwarder->clock);
    }
}

static void acknowledge(struct forwarder *forwarder)
{
    while (forwarder->oldest.is_set && is_passed(forwarder, &forwarder->oldest)) {
        forwarder->replicated = forwarder->oldest.step;
        forwarder->oldest = forwarder->newest;
        forwarder->newest.is_set = false;
    }
    if (forwarder->link)
        link_set_committed(forwarder->link, LESSER(forwarder->on_disk, forwarder->replicated));
    pthread_cond_broadcast(&forwarder->progress);
}

/* Appends whole groups to the batch, and returns how much of the queue they take. */
static size_t fill_batch(const struct queue *queue, struct buffer *batch)
{
    struct text waiting = {queue->groups.data + queue->head, queue->groups.length - queue->head};
    struct byte_reader rest = {waiting};
    while (rest.rest.length && waiting.length - rest.rest.length < BATCH_BYTES)
        input_get_group(&rest, CLUSTER_FORMAT, &(struct input_group){0});
    buffer_add(batch, waiting.data, waiting.length - rest.rest.length);
    require_memory(!batch->failed, KEPT);
    return waiting.length - rest.rest.length;
}

static void dequeue(struct queue *queue, size_t bytes)
{
    struct buffer *groups = &queue->groups;
    queue->stored += bytes;
    queue->forwarder->stats.queued_bytes -= bytes;
    queue->head += bytes;
    if (queue->head < groups->length / 2)
        return;
    groups->length -= queue->head;
    memmove(groups->data, groups->data + queue->head, groups->length);
    queue->head = 0;
    if (!groups->length && groups->capacity > KEPT_QUEUE_BYTES)
        buffer_free(groups);
}

/* ---- Sending ---- */

/* The same batch until it is stored. One that was stored unheard is stored twice, and read once. */
static bool send_batch(struct queue *queue, struct text batch)
{
    const struct cluster_env *env = queue->forwarder->env;
    struct bus_stream stream = env_input(env, queue->partition);
    struct failure_log failures = {0};
    struct error error;
    while (bus_append(env->bus, &stream, INPUT_KEY, batch, UNGUARDED, &(struct bus_receipt){0}, &error) != BUS_OK) {
        if (queue->thread.stopping)
            return false;
        log_lasting_failure(env, &failures, "cannot forward to a partition", &error);
        pause_for(BUS_RETRY_PERIOD);
    }
    return true;
}

static void run_queue(void *argument)
{
    struct queue *queue = argument;
    struct forwarder *forwarder = queue->forwarder;
    nanos rest = env_has_single_clock(forwarder->env) ? WATERMARK_PERIOD : 60 * SECOND;
    SCOPED(buffer) batch = {0};
    pthread_mutex_lock(&forwarder->lock);
    for (uint64_t number = 1; !queue->thread.stopping;) {
        if (queue->stored == queue->added) {
            if (!condition_wait_until(&queue->work, &forwarder->lock, clock_monotonic() + rest))
                enqueue_watermark(queue);
            continue;
        }
        buffer_clear(&batch);
        input_put_header(&batch, forwarder->writer, number++);
        size_t taken = fill_batch(queue, &batch);
        pthread_mutex_unlock(&forwarder->lock);
        bool sent = send_batch(queue, buffer_text(&batch));
        pthread_mutex_lock(&forwarder->lock);
        if (!sent)
            break;
        forwarder->stats.batches++;
        forwarder->stats.bytes += batch.length;
        dequeue(queue, taken);
        move_watermark(forwarder);
        acknowledge(forwarder);
    }
    pthread_mutex_unlock(&forwarder->lock);
}

/* ---- From the dataplane ---- */

static void attach(struct forwarding *self, struct link *link)
{
    struct forwarder *forwarder = forwarder_of(self);
    HOLD_LOCK(&forwarder->lock);
    forwarder->link = link;
    forwarder->on_disk = forwarder->replicated = INT64_MIN;
    forwarder->has_sources = false;
    forwarder->disturbed = clock_monotonic();
}

static void detach(struct forwarding *self)
{
    struct forwarder *forwarder = forwarder_of(self);
    for (size_t lane = 0; lane < COUNT_OF(forwarder->stages); lane++) {
        for (unsigned i = 0; forwarder->stages[lane] && i < forwarder->count; i++)
            buffer_free(&forwarder->stages[lane][i].entries);
        free(forwarder->stages[lane]);
        forwarder->stages[lane] = NULL;
    }
    HOLD_LOCK(&forwarder->lock);
    forwarder->link = NULL;
    if (forwarder->own.began != NANOS_MAX) {
        forwarder->detached = clock_monotonic();
        forwarder->own.began = NANOS_MAX;
        if (!forwarder->own.awaits_resume)
            forwarder->own.away_since = forwarder->clock;
    }
    forwarder->oldest.is_set = forwarder->newest.is_set = false;
    pthread_cond_broadcast(&forwarder->progress);
}

static struct text log_run_of(struct forwarder *forwarder, const struct forward_record *record, struct text bytes)
{
    struct datagram datagram = {bytes.data,
                                record->message.length,
                                record->message.origin,
                                .repeats = record->message.repeats,
                                .publisher = record->message.sender,
                                .identity = record->message.identity};
    struct logged_burst burst = {.first = record->id,
                                 .generation = record->generation,
                                 .arrived = record->message.arrived,
                                 .earliest = record->message.earliest,
                                 .latest = record->message.latest,
                                 .count = 1,
                                 .datagrams = &datagram};
    buffer_clear(&forwarder->scratch);
    log_run_put(&forwarder->scratch, &burst,
                listener_format(&link_settings(forwarder->link)->formats, record->message.origin));
    require_memory(!forwarder->scratch.failed, KEPT);
    return buffer_text(&forwarder->scratch);
}

/* A publisher's messages and their filters' matches go to one partition, whichever node takes them. */
static unsigned partition_of(const struct forwarder *forwarder, const struct forward_record *record)
{
    if (record->kind == FORWARD_EVENT)
        return record->event.partition;
    return (unsigned)((record->publisher ? hash_word(record->publisher) : record->id.node) % forwarder->count);
}

static void stage_entry(struct forwarder *forwarder, struct stage *stages, const struct forward_record *record,
                        struct text bytes, struct text owner)
{
    struct input_entry entry = {record->kind, record->publisher, record->sequence, .time = record->time};
    if (record->kind == FORWARD_MATCH) {
        entry.match = (struct stored_notification){record->match.rule_id, record->match.rule_version, owner, bytes};
        entry.is_draining = record->match.is_draining;
    } else if (record->kind == FORWARD_MESSAGE) {
        entry.message = log_run_of(forwarder, record, bytes);
    } else {
        entry.event.id = record->id;
        entry.event.lateness = record->event.lateness;
        entry.event.identity = record->event.identity;
        entry.event.bytes = bytes;
    }
    struct stage *stage = &stages[partition_of(forwarder, record)];
    input_put_entry(&stage->entries, &entry);
    require_memory(!stage->entries.failed, KEPT);
    stage->counts[record->kind]++;
    stage->durable |= record->durable;
    stage->has_plain_event |= record->kind == FORWARD_EVENT && !record->durable;
}

static void end_burst(struct forwarder *forwarder, struct stage *stages, const struct forward_record *record)
{
    bool is_single = env_has_single_clock(forwarder->env);
    struct input_group group = {is_single ? GROUP_AT_ONCE : GROUP_BURST, record->generation, record->time, record->id};
    struct forwarder_stats *stats = &forwarder->stats;
    bool is_live = forwarder->env->settings.event_clock && record->burst.latest > clock_wall() - LIVE_SKEW;
    HOLD_LOCK(&forwarder->lock);
    for (unsigned i = 0; i < forwarder->count; i++) {
        struct stage *stage = &stages[i];
        if (!stage->entries.length)
            continue;
        if (stage->durable || stats->queued_bytes < FORWARDER_MAX_BYTES) {
            enqueue(&forwarder->queues[i], &group, buffer_text(&stage->entries));
            stats->events += stage->counts[FORWARD_EVENT];
            stats->matches += stage->counts[FORWARD_MATCH];
            stats->messages += stage->counts[FORWARD_MESSAGE];
        } else {
            stats->dropped += stage->counts[FORWARD_EVENT] + stage->counts[FORWARD_MATCH];
            note_outage(forwarder, OUTAGE_LOSS, record->time, GREATER(record->time, record->burst.latest));
        }
        if (is_live && stage->has_plain_event)
            forwarder->live_until = clock_monotonic() + LIVE_MEMORY;
        buffer_clear(&stage->entries);
        *stage = (struct stage){stage->entries};
    }
    if (is_single && group.clock > forwarder->watermark.clock)
        forwarder->watermark = group;
    if (forwarder->env->settings.event_clock)
        forwarder->clock = GREATER(forwarder->clock, group.clock);
    forwarder->has_sources = !record->burst.is_silent;
    forwarder->own.latest = GREATER(forwarder->own.latest, record->burst.latest);
}

/* While this node was down the others may have been up, so `forwarder_resume` decides whether that time counts. */
static void take_outage(struct forwarder *forwarder, const struct outage *outage)
{
    HOLD_LOCK(&forwarder->lock);
    if (outage->kind != OUTAGE_DOWN)
        note_outage(forwarder, outage->kind, outage->start, outage->end);
}

static void take(struct forwarding *self, const struct forward_record *record, struct text bytes, struct text owner)
{
    struct forwarder *forwarder = forwarder_of(self);
    struct stage **stages = &forwarder->stages[record->id.lane];
    if (!*stages)
        *stages = calloc(forwarder->count, sizeof **stages);
    require_memory(*stages, KEPT);
    if (record->kind == FORWARD_BURST_END)
        end_burst(forwarder, *stages, record);
    else if (record->kind == FORWARD_OUTAGE)
        take_outage(forwarder, &record->outage);
    else
        stage_entry(forwarder, *stages, record, bytes, owner);
}

static void cut(struct forwarding *self, int64_t step)
{
    struct forwarder *forwarder = forwarder_of(self);
    HOLD_LOCK(&forwarder->lock);
    set_barrier(forwarder, forwarder->oldest.is_set ? &forwarder->newest : &forwarder->oldest, step);
    acknowledge(forwarder);
}

static bool keeps_publishers_waiting(const struct forwarder *forwarder)
{
    return forwarder->awaiting ||
           (forwarder->oldest.is_set && clock_monotonic() - forwarder->oldest.set_at > STALL_TIME);
}

static void advance(struct forwarding *self, int64_t step)
{
    struct forwarder *forwarder = forwarder_of(self);
    if (step == INT64_MIN)
        return;
    bool event_clock = forwarder->env->settings.event_clock;
    struct node_progress *own = &forwarder->own;
    HOLD_LOCK(&forwarder->lock);
    if (own->began == NANOS_MAX) {
        own->began = event_clock ? clock_wall() : step;
        own->awaits_resume = true;
    } else if (!own->awaits_resume && keeps_publishers_waiting(forwarder)) {
        forwarder->disturbed = clock_monotonic();
        if (!event_clock)
            note_outage(forwarder, OUTAGE_DELAY, forwarder->clock - (forwarder->awaiting ? 0 : STALL_TIME), step);
    }
    if (!event_clock)
        own->latest = forwarder->clock = GREATER(forwarder->clock, step - 1);
    move_watermark(forwarder);
}

static void note_on_disk(struct forwarding *self, int64_t step)
{
    struct forwarder *forwarder = forwarder_of(self);
    HOLD_LOCK(&forwarder->lock);
    forwarder->on_disk = step;
    acknowledge(forwarder);
}

/* ---- For any thread ---- */

struct node_progress forwarder_progress(struct forwarder *forwarder)
{
    const struct cluster_env *env = forwarder->env;
    HOLD_LOCK(&forwarder->lock);
    struct node_progress own = forwarder->own;
    nanos now = clock_monotonic();
    bool has_sent_all = !forwarder->stats.queued_bytes, runs = own.began != NANOS_MAX;
    own.is_idle = env->settings.event_clock && runs && !own.awaits_resume && has_sent_all && !forwarder->has_sources &&
                  now - forwarder->disturbed >= env->idle;
    own.has_stopped = !runs && has_sent_all && now - forwarder->detached >= RESTART_TIMEOUT;
    own.awaits_resume &= runs;
    own.may_lose_live_events = now < forwarder->live_until;
    return own;
}

void forwarder_ask_for_cut(struct forwarder *forwarder)
{
    HOLD_LOCK(&forwarder->lock);
    if (forwarder->link)
        link_interrupt(forwarder->link);
}

void forwarder_recall(struct forwarder *forwarder, nanos watermark, bool may_lose_live_events)
{
    HOLD_LOCK(&forwarder->lock);
    forwarder->is_known = true;
    forwarder->own.watermark = forwarder->own.away_since = watermark;
    if (may_lose_live_events)
        forwarder->live_until = clock_monotonic() + LIVE_MEMORY;
}

void forwarder_resume(struct forwarder *forwarder, nanos began, nanos down_since)
{
    bool event_clock = forwarder->env->settings.event_clock;
    struct node_progress *own = &forwarder->own;
    HOLD_LOCK(&forwarder->lock);
    if (own->began == began) {
        if (forwarder->is_known)
            note_outage(forwarder, OUTAGE_LOSS, own->away_since, event_clock ? own->away_since : began);
        nanos down_until = event_clock ? began + SOURCE_SPREAD : began; /* a source's clock may be ahead */
        if (down_since < down_until && (forwarder->is_known || down_since != NANOS_MIN))
            enqueue_everywhere(forwarder,
                               &(struct input_group){GROUP_OUTAGE, .outage = {down_since, down_until, OUTAGE_DOWN}});
        forwarder->is_known = true;
        own->awaits_resume = false;
        move_watermark(forwarder);
    }
}

void forwarder_note_behind(struct forwarder *forwarder, bool is_behind)
{
    HOLD_LOCK(&forwarder->lock);
    uint64_t events = forwarder->link ? link_totals(forwarder->link).of[TOTAL_events_received] : 0;
    /* Under the arrival clock, the last of those events may be later than the last cut. */
    nanos end = GREATER(forwarder->own.latest, forwarder->env->settings.event_clock ? NANOS_MIN : clock_wall());
    if (is_behind && events > forwarder->checked_events && forwarder->checked_clock)
        note_outage(forwarder, OUTAGE_LOSS, forwarder->checked_clock, end);
    /* Without the permit, a change may have taken effect that this node has yet to hear of. */
    if (is_behind || clock_monotonic() < forwarder->permit || !forwarder->checked_clock) {
        forwarder->checked_events = events;
        forwarder->checked_clock = forwarder->clock;
    }
}

void forwarder_note_new_rules(struct forwarder *forwarder)
{
    if (clock_monotonic() >= forwarder->permit)
        forwarder_note_behind(forwarder, true);
}

void forwarder_announce_change(struct forwarder *forwarder, uint32_t generation, nanos time)
{
    HOLD_LOCK(&forwarder->lock);
    enqueue_everywhere(forwarder, &(struct input_group){GROUP_CHANGE, generation, time});
}

void forwarder_permit(struct forwarder *forwarder, nanos until)
{
    forwarder->permit = until;
}

struct forwarder_stats forwarder_stats(struct forwarder *forwarder)
{
    HOLD_LOCK(&forwarder->lock);
    return forwarder->stats;
}

static nanos open_until(struct forwarding *self)
{
    struct forwarder *forwarder = forwarder_of(self);
    return forwarder_stats(forwarder).queued_bytes < FORWARDER_RELIABLE_BYTES ? forwarder->permit : 0;
}

static bool await_open(struct forwarding *self, nanos deadline)
{
    struct forwarder *forwarder = forwarder_of(self);
    while (clock_monotonic() >= open_until(self)) {
        if (clock_monotonic() >= deadline)
            return false;
        forwarder->awaiting++;
        pause_for(10 * MILLISECOND);
        forwarder->awaiting--;
    }
    return true;
}

static bool await_cut(struct forwarding *self, int64_t step, nanos deadline)
{
    struct forwarder *forwarder = forwarder_of(self);
    HOLD_LOCK(&forwarder->lock);
    while (forwarder->link && forwarder->replicated < step &&
           condition_wait_until(&forwarder->progress, &forwarder->lock, deadline))
        continue;
    return forwarder->replicated >= step;
}

bool forwarder_flush(struct forwarder *forwarder, nanos deadline)
{
    struct barrier barrier = {0};
    HOLD_LOCK(&forwarder->lock);
    set_barrier(forwarder, &barrier, 0);
    while (!is_passed(forwarder, &barrier) && condition_wait_until(&forwarder->progress, &forwarder->lock, deadline))
        continue;
    return is_passed(forwarder, &barrier);
}

/* ---- Starting and stopping ---- */

struct forwarder *forwarder_start(const struct cluster_env *env, struct error *error)
{
    struct queue *queues = calloc(env->settings.partitions, sizeof *queues);
    struct forwarding methods = {attach, take, advance, cut, detach, note_on_disk, open_until, await_open, await_cut};
    struct forwarder *forwarder =
        NEW(struct forwarder, error, methods, env, random_id(), env->settings.partitions, queues,
            .lock = PTHREAD_MUTEX_INITIALIZER, .progress = PTHREAD_COND_INITIALIZER, .watermark.clock = NANOS_MIN,
            .own = {NANOS_MIN, NANOS_MIN, NANOS_MAX, NANOS_MIN}, .clock = NANOS_MIN, .detached = clock_monotonic());
    if (!forwarder || !queues) {
        free(forwarder);
        free(queues);
        error_no_memory(error);
        return NULL;
    }
    for (unsigned i = 0; i < forwarder->count; i++)
        queues[i] = (struct queue){forwarder, i, .work = PTHREAD_COND_INITIALIZER, .clock = NANOS_MIN};
    for (unsigned i = 0; i < forwarder->count; i++) {
        if (!thread_start(&queues[i].thread, "forwarder", run_queue, &queues[i], error)) {
            forwarder_free(forwarder);
            return NULL;
        }
    }
    return forwarder;
}

void forwarder_free(struct forwarder *forwarder)
{
    if (!forwarder)
        return;
    pthread_mutex_lock(&forwarder->lock);
    for (unsigned i = 0; i < forwarder->count; i++) {
        thread_request_stop(&forwarder->queues[i].thread);
        pthread_cond_signal(&forwarder->queues[i].work);
    }
    pthread_mutex_unlock(&forwarder->lock);
    for (unsigned i = 0; i < forwarder->count; i++) {
        thread_stop(&forwarder->queues[i].thread);
        buffer_free(&forwarder->queues[i].groups);
    }
    buffer_free(&forwarder->scratch);
    free(forwarder->queues);
    free(forwarder);
}

struct forwarding *forwarder_input(struct forwarder *forwarder)
{
    return &forwarder->methods;
}
