#include "ctl/recovery/collector.h"

#include "base/alloc.h"
#include "base/id_table.h"
#include "base/scope.h"
#include "base/table.h"
#include "base/thread.h"
#include "ctl/recovery/committer.h"
#include "ctl/registry/failure.h"
#include "storage/reader.h"

#include <stdlib.h>
#include <unistd.h>

#define PASS_MAX_RECORDS 8192
#define PASS_MAX_BYTES (2 * MIB)
/* Under steady traffic this makes blocks large and syncs few. */
#define GATHER_MICROSECONDS 4000
#define AWAITED_GATHER_MICROSECONDS 200
/* A sync disturbs every CPU, the polling cores' too, so one that nobody is waiting for is put off this long. */
#define IDLE_GATHER (40 * MILLISECOND)
/* The cut that someone waits for may take several passes, and more tend to follow. */
#define HASTE (100 * MILLISECOND)
#define CATCH_UP_PATIENCE SECOND
#define LOG_ALL_PATIENCE (5 * SECOND)

struct collector {
    struct store *store;
    struct forwarding *forwarding;
    struct injection_log injection;
    bool keep_clock;
    struct thread thread;
    nanos hasty_until; /* the thread's own */

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t progress;
    struct link *link;           /* NULL between runs */
    struct committer *committer; /* NULL then too, and when there is no journal */
    bool logs, detaching;
    unsigned waiters; /* for a cut, which is therefore not delayed to gather more */
    struct table owners;
    struct hold_limit hold;
    struct store_batch *batch; /* with the event log off: notifications that the store has yet to be handed */
    struct snapshot_place snapshot;

    struct totals earlier; /* of ended runs, and what was refused before it reached a dataplane */
    uint64_t runs;         /* that have ended */
    uint64_t lost, not_held, udp_datagrams;
    uint64_t read;     /* notifications, in this run */
    uint64_t injected; /* messages, in ended runs */
    nanos clock;

    struct rejection rejections[COLLECTOR_REJECTIONS];
    uint64_t rejection_count;

    nanos pass_began;        /* monotonic */
    uint64_t uncounted[256]; /* the rules of matches that `busiest` has yet to hear of */
    size_t uncounted_count;

    pthread_mutex_t busiest_lock; /* guards only this, so that counting never waits for a pass */
    struct busiest busiest;
};

struct owner {
    uint64_t rule;
    size_t length;
    char name[];
};

bool collector_set_owner(struct collector *collector, uint64_t rule, struct text name)
{
    struct owner *owner = malloc(sizeof *owner + name.length);
    if (!owner)
        return false;
    *owner = (struct owner){rule, name.length};
    memcpy(owner->name, name.data, name.length);
    HOLD_LOCK(&collector->lock);
    bool added = id_table_add(&collector->owners, owner);
    if (!added)
        free(owner);
    return added;
}

void collector_forget_owner(struct collector *collector, uint64_t rule)
{
    HOLD_LOCK(&collector->lock);
    struct owner *owner = id_table_find(&collector->owners, rule);
    if (owner)
        id_table_remove(&collector->owners, owner);
    free(owner);
}

static void remember_rejection(struct collector *collector, const struct rejection *rejection)
{
    collector->rejections[collector->rejection_count++ % COLLECTOR_REJECTIONS] = *rejection;
}

/* The codec does not know how a message came. */
static const char *advice_for(const struct link_record *record)
{
    if (record->rejected.reason != REJECT_NO_TYPE)
        return "";
    unsigned listener = record->rejected.origin.listener;
    bool is_request = record->rejected.ticket && (!listener || listener_is_http(listener));
    return is_request ? ", or give the request type=NAME" : ", or give its listener type=NAME";
}

static void take_rejection(struct collector *collector, const struct link_record *record)
{
    struct injector *injector = collector->injection.injector;
    struct rejection rejection = {
        .time = clock_wall(),
        .reason = record->rejected.reason,
        .origin = record->rejected.origin,
        .index = record->rejected.id.index,
        .length = record->rejected.length,
        .sample_length = (uint32_t)LESSER(record->rejected.sample.length, LINK_SAMPLE_BYTES),
    };
    error_format(&rejection.error, 0, "%.*s%s", TEXT_ARGS(record->rejected.message), advice_for(record));
    if (rejection.sample_length)
        memcpy(rejection.sample, record->rejected.sample.data, rejection.sample_length);
    if (record->rejected.ticket)
        injector->note_rejection(injector, record->rejected.ticket, &rejection);
    remember_rejection(collector, &rejection);
}

static struct text owner_of(struct collector *collector, uint64_t rule)
{
    const struct owner *owner = id_table_find(&collector->owners, rule);
    return owner ? (struct text){owner->name, owner->length} : TEXT("");
}

static size_t take_forward(struct collector *collector, const struct forward_record *head, struct text bytes)
{
    bool is_match = head->kind == FORWARD_MATCH;
    collector->forwarding->take(collector->forwarding, head, bytes,
                                is_match ? owner_of(collector, head->match.rule_id) : TEXT(""));
    collector->read += is_match;
    return bytes.length;
}

static void count_matches(struct collector *collector)
{
    HOLD_LOCK(&collector->busiest_lock);
    for (size_t i = 0; i < collector->uncounted_count; i++)
        busiest_count(&collector->busiest, collector->uncounted[i], collector->pass_began);
    collector->uncounted_count = 0;
}

/* Returns the bytes added to the batch. */
static size_t take_record(struct collector *collector, const struct link_record *record)
{
    if (record->kind == LINK_REJECTED) {
        take_rejection(collector, record);
        return 0;
    }
    if (record->kind == LINK_MATCHED)
        collector->injection.injector->note_matched(collector->injection.injector, record->matched.ticket);
    if (record->kind == LINK_FORWARD)
        return take_forward(collector, record->forward.head, record->forward.bytes);
    if (record->kind != LINK_NOTIFICATION)
        return 0;
    if (collector->keep_clock)
        collector->clock = GREATER(collector->clock, record->time);
    collector->uncounted[collector->uncounted_count++] = record->notification.rule_id;
    if (collector->uncounted_count == COUNT_OF(collector->uncounted))
        count_matches(collector);
    struct stored_notification notification = {record->notification.rule_id, record->notification.rule_version,
                                               owner_of(collector, record->notification.rule_id),
                                               record->notification.record};
    if (!hold_limit_admits(&collector->hold, &notification))
        collector->not_held++;
    else if (collector->committer)
        committer_take(collector->committer, record->notification.step, &notification);
    else
        store_add_notification(collector->batch, &notification);
    collector->read++;
    return notification.record.length;
}

struct pass {
    size_t records, bytes;
    bool more, blocked;
    bool paused; /* too much waits for room on the disk */
    struct commit_pass commit;
};

static void read_records(struct collector *collector, struct pass *pass)
{
    for (struct link_record record; !pass->paused && !pass->more && link_next(collector->link, &record);) {
        pass->bytes += take_record(collector, &record);
        pass->more = ++pass->records == PASS_MAX_RECORDS || pass->bytes >= PASS_MAX_BYTES;
    }
    count_matches(collector);
}

static void submit_batch(struct collector *collector)
{
    store_put_number(collector->batch, STORE_CLOCK_FLOOR, (uint64_t)collector->clock);
    store_submit(collector->batch);
    collector->batch = NULL;
}

/* With the event log off, notifications are stored as they come, but gathered while the store could only hold them. */
static void pass_without_log(struct collector *collector, struct pass *pass)
{
    if (!collector->batch && !(collector->batch = store_batch_create(collector->store)))
        return;
    read_records(collector, pass);
    link_release(collector->link);
    pass->commit.next = LINK_WATCH_PERIOD;
    bool gathers = collector->hold.held && !collector->injection.injector->requests && !collector->detaching &&
                   store_batch_bytes(collector->batch) < PASS_MAX_BYTES;
    if (store_batch_notifications(collector->batch) && !gathers)
        submit_batch(collector);
}

static void pass_with_log(struct collector *collector, struct pass *pass)
{
    pass->blocked = !committer_begin_pass(collector->committer);
    if (!pass->blocked)
        read_records(collector, pass);
    pass->commit = committer_end_pass(collector->committer);
    link_release(collector->link);
}

static void gather(struct collector *collector)
{
    if (collector->pass_began < collector->hasty_until || store_is_followed(collector->store))
        usleep(GATHER_MICROSECONDS);
    else
        link_gather(collector->link, IDLE_GATHER);
}

static void rest(struct collector *collector, const struct pass *pass, bool awaited)
{
    if (link_take_hurry(collector->link) || awaited)
        collector->hasty_until = collector->pass_began + HASTE;
    if (pass->more)
        usleep(1); /* a mutex is not fair, and others must get their turn */
    else if ((pass->commit.awaited || (collector->forwarding && pass->commit.stored)) && !awaited)
        usleep(AWAITED_GATHER_MICROSECONDS);
    else if (pass->blocked || pass->paused)
        usleep(GATHER_MICROSECONDS);
    else if (!awaited && !collector->forwarding && (collector->committer ? pass->commit.stored : pass->records > 0))
        gather(collector);
    else
        link_wait(collector->link, pass->commit.next);
}

static void run_collector(void *context)
{
    struct collector *collector = context;
    struct injector *injector = collector->injection.injector;
    for (;;) {
        struct pass pass = {0};
        /* With the lock held, so that whoever sees the counts move knows that the store has the notifications. */
        pthread_mutex_lock(&collector->lock);
        collector->pass_began = clock_monotonic();
        hold_limit_update(&collector->hold, store_held_bytes(collector->store));
        pass.paused = collector->hold.held >= HOLD_PAUSE_BYTES && !collector->detaching;
        if (collector->committer)
            pass_with_log(collector, &pass);
        else
            pass_without_log(collector, &pass);
        /* A core that waits to be read has not hung. */
        if (!pass.paused)
            link_watch(collector->link, clock_monotonic());
        bool detaching = collector->detaching, awaited = injector->requests || collector->waiters;
        pthread_cond_broadcast(&collector->progress);
        pthread_mutex_unlock(&collector->lock);
        injector->tend(injector);
        if (detaching && !pass.records && !pass.commit.stored)
            return;
        if (!detaching)
            rest(collector, &pass, awaited);
    }
}

bool collector_attach(struct collector *collector, struct link *link, struct error *error)
{
    bool logs = settings_have_journal(link_settings(link));
    struct committer *committer = logs ? committer_create(collector->store, collector->forwarding, link,
                                                          collector->injection.injector, &collector->snapshot, error)
                                       : NULL;
    if (logs && !committer)
        return false;
    pthread_mutex_lock(&collector->lock);
    bool started = thread_start(&collector->thread, "collector", run_collector, collector, error);
    if (started) {
        collector->link = link;
        collector->committer = committer;
        collector->logs = logs;
    }
    pthread_mutex_unlock(&collector->lock);
    if (started)
        collector->injection.injector->set_link(collector->injection.injector, link);
    else if (committer)
        committer_close(committer);
    return started;
}

void collector_hold(struct collector *collector, uint32_t generation)
{
    HOLD_LOCK(&collector->lock);
    if (collector->committer)
        committer_hold(collector->committer, generation);
    if (collector->committer && !generation)
        link_interrupt(collector->link);
}

/* How many notifications of this run have been, or will be, put in the rings. */
static uint64_t notifications_owed(const struct totals *run)
{
    return run->of[TOTAL_notifications] - LESSER(run->of[TOTAL_notifications], run->of[TOTAL_notification_too_large]);
}

/* With the lock held. */
static struct collected count_all(struct collector *collector)
{
    struct collected counts = {.totals = collector->earlier, .lost = collector->lost, .not_held = collector->not_held};
    struct totals run = collector->link ? link_totals(collector->link) : (struct totals){0};
    run.of[TOTAL_notifications] = collector->read + run.of[TOTAL_notification_too_large];
    for (int total = 0; total < TOTAL_COUNT; total++)
        counts.totals.of[total] += run.of[total];
    uint64_t datagrams = counts.totals.of[TOTAL_datagrams_received];
    uint64_t injected = collector->injected + (collector->link ? link_injected(collector->link) : 0);
    datagrams -= LESSER(datagrams, injected);
    counts.udp_datagrams = collector->udp_datagrams = GREATER(collector->udp_datagrams, datagrams);
    counts.gathered = collector->committer ? committer_progress(collector->committer).gathered
                                           : store_batch_notifications(collector->batch);
    return counts;
}

void collector_detach(struct collector *collector)
{
    if (!collector->link)
        return;
    pthread_mutex_lock(&collector->lock);
    collector->detaching = true;
    pthread_mutex_unlock(&collector->lock);
    link_interrupt(collector->link);
    thread_stop(&collector->thread);
    collector->injection.injector->set_link(collector->injection.injector, NULL);

    pthread_mutex_lock(&collector->lock);
    struct totals run = link_totals(collector->link);
    collector->lost += notifications_owed(&run) - LESSER(notifications_owed(&run), collector->read);
    if (collector->committer)
        collector->lost += committer_close(collector->committer);
    collector->committer = NULL;
    collector->earlier = count_all(collector).totals;
    /* Messages that were never taken must not be held against the next run. */
    collector->injected = collector->earlier.of[TOTAL_datagrams_received] - collector->udp_datagrams;
    collector->clock = GREATER(collector->clock, clock_wall());
    collector->read = 0;
    collector->link = NULL;
    collector->runs++;
    collector->detaching = false;
    struct store_batch *batch = store_batch_create(collector->store);
    if (batch)
        store_put_number(batch, STORE_CLOCK_FLOOR, (uint64_t)collector->clock);
    store_submit_with_reserve(batch);
    pthread_cond_broadcast(&collector->progress);
    pthread_mutex_unlock(&collector->lock);
    store_settle(collector->store);
}

struct collected collector_counts(struct collector *collector)
{
    HOLD_LOCK(&collector->lock);
    return count_all(collector);
}

/* These two with the lock held. They are false once the monotonic time `deadline` has passed. */
static bool await_pass(struct collector *collector, nanos deadline)
{
    return condition_wait_until(&collector->progress, &collector->lock, deadline);
}

/* Until the store has been handed all that has been read or logged. False also if the run ends. */
static bool await_cut(struct collector *collector, nanos deadline)
{
    if (!collector->committer)
        return collector->link != NULL;
    uint64_t run = collector->runs;
    int64_t horizon = committer_horizon(collector->committer);
    if (committer_progress(collector->committer).step < horizon)
        link_interrupt(collector->link);
    bool in_time = true;
    collector->waiters++;
    while (in_time && collector->runs == run && committer_progress(collector->committer).step < horizon)
        in_time = await_pass(collector, deadline);
    collector->waiters--;
    return in_time && collector->runs == run;
}

void collector_catch_up(struct collector *collector)
{
    nanos deadline = clock_monotonic() + CATCH_UP_PATIENCE;
    HOLD_LOCK(&collector->lock);
    struct link *link = collector->link;
    struct totals run = link ? link_totals(link) : (struct totals){0};
    while (collector->link == link && collector->read < notifications_owed(&run) && await_pass(collector, deadline))
        continue;
    await_cut(collector, deadline);
}

bool collector_log_all(struct collector *collector, struct error *error)
{
    nanos deadline = clock_monotonic() + LOG_ALL_PATIENCE;
    pthread_mutex_lock(&collector->lock);
    uint64_t run = collector->runs;
    bool going = collector->committer && await_cut(collector, deadline);
    uint64_t demand = going ? committer_demand_cut(collector->committer) : 0;
    if (going)
        link_interrupt(collector->link);
    collector->waiters++;
    while (going && committer_progress(collector->committer).served < demand)
        going = await_pass(collector, deadline) && collector->runs == run;
    collector->waiters--;
    pthread_mutex_unlock(&collector->lock);
    store_settle(collector->store);
    return going || error_set_code(error, FAILURE_UNAVAILABLE, "the event log is not keeping up; try again shortly");
}

bool collector_snapshot_place(struct collector *collector, uint64_t number, struct log_cut *cut)
{
    HOLD_LOCK(&collector->lock);
    bool is_known = collector->snapshot.number == number;
    if (is_known)
        *cut = collector->snapshot.cut;
    return is_known;
}

struct collected collector_caught_up_counts(struct collector *collector)
{
    struct collected counts = collector_counts(collector);
    collector_catch_up(collector);
    counts.totals.of[TOTAL_notifications] = collector_counts(collector).totals.of[TOTAL_notifications];
    return counts;
}

void collector_count_match(struct collector *collector, uint64_t rule, nanos now)
{
    HOLD_LOCK(&collector->busiest_lock);
    busiest_count(&collector->busiest, rule, now);
}

size_t collector_busiest(struct collector *collector, nanos now, struct rule_tally *top, size_t most)
{
    HOLD_LOCK(&collector->busiest_lock);
    return busiest_list(&collector->busiest, now, top, most);
}

size_t collector_rejections(struct collector *collector, struct rejection out[static COLLECTOR_REJECTIONS])
{
    HOLD_LOCK(&collector->lock);
    size_t count = LESSER(collector->rejection_count, COLLECTOR_REJECTIONS);
    for (size_t i = 0; i < count; i++)
        out[i] = collector->rejections[(collector->rejection_count - count + i) % COLLECTOR_REJECTIONS];
    return count;
}

/* ---- For the injector ---- */

static struct collector *collector_of(struct injection_log *log)
{
    return CONTAINER_OF(log, struct collector, injection);
}

/* So that events which could not be stored are not matched either, and may simply be sent again. */
static bool admits(struct injection_log *log, uint64_t *mark, struct error *error)
{
    struct collector *collector = collector_of(log);
    struct store *store = collector->store;
    store_retry_held(store);
    *mark = store_stats(store).dropped_failed;
    if (event_log_health(store, error) < LOG_FULL)
        return true;
    HOLD_LOCK(&collector->lock);
    if (collector->link)
        link_note_refusal(collector->link);
    return error_wrap(error, "the events were not taken");
}

static void count_rejection(struct injection_log *log, const struct rejection *rejection)
{
    struct collector *collector = collector_of(log);
    HOLD_LOCK(&collector->lock);
    remember_rejection(collector, rejection);
    collector->earlier.of[TOTAL_events_received]++;
    collector->earlier.of[TOTAL_events_rejected]++;
    collector->earlier.of[TOTAL_unknown_encoding + rejection->reason]++;
}

static bool is_running(const struct collector *collector, uint32_t epoch)
{
    return collector->link && link_settings(collector->link)->epoch == epoch;
}

/* With the lock held. Sets the step that it waited for. */
static bool await_disk(struct collector *collector, uint32_t epoch, int64_t *step)
{
    *step = committer_progress(collector->committer).awaited;
    if (committer_progress(collector->committer).on_disk >= *step)
        return true;
    pthread_mutex_unlock(&collector->lock);
    store_settle(collector->store);
    pthread_mutex_lock(&collector->lock);
    return is_running(collector, epoch) && committer_progress(collector->committer).on_disk >= *step;
}

static bool await_replicas(struct collector *collector, uint32_t epoch, int64_t step, nanos deadline,
                           struct error *error)
{
    bool replicated = collector->forwarding->await_cut(collector->forwarding, step, deadline);
    HOLD_LOCK(&collector->lock);
    return (replicated && is_running(collector, epoch)) ||
           error_set_code(
               error, FAILURE_UNAVAILABLE,
               "this node took the events, but has been cut off from the cluster; they go there if it returns");
}

/* With the event log off. */
static bool await_notifications(struct store *store, uint64_t dropped_before, struct error *error)
{
    store_settle(store);
    struct store_stats after = store_stats(store);
    if (after.held)
        return error_set_code(error, FAILURE_DISK_FULL,
                              "the events were matched, but their notifications wait in memory: %.400s",
                              after.failure.message);
    return after.dropped_failed == dropped_before ||
           error_set_code(error, FAILURE_INTERNAL, "the events were matched, but notifications were not stored: %.400s",
                          after.failure.message);
}

static bool await_stored(struct injection_log *log, uint32_t epoch, uint64_t mark, nanos deadline, struct error *error)
{
    struct collector *collector = collector_of(log);
    pthread_mutex_lock(&collector->lock);
    int64_t step = 0;
    bool logs = collector->logs;
    bool stored = is_running(collector, epoch) && (!logs || await_disk(collector, epoch, &step));
    bool has_ended = !is_running(collector, epoch);
    pthread_mutex_unlock(&collector->lock);
    if (stored && !logs)
        return await_notifications(collector->store, mark, error);
    if (stored)
        return !collector->forwarding || await_replicas(collector, epoch, step, deadline, error);
    bool is_healthy = event_log_health(collector->store, error) < LOG_FULL;
    /* A run ends only once the store has written all its cuts, or has failed to. */
    if (is_healthy && has_ended && logs && !collector->forwarding)
        return true;
    if (is_healthy)
        error_format(error, FAILURE_UNAVAILABLE, "the dataplane stopped");
    return error_wrap(error, "the events were matched, but may not have been stored");
}

struct injection_log *collector_injection_log(struct collector *collector)
{
    return &collector->injection;
}

/* ---- Making and freeing ---- */

struct collector *collector_create(struct store *store, struct forwarding *forwarding, bool keep_clock,
                                   has_deadlines_fn *has_deadlines, void *context, struct error *error)
{
    uint64_t floor;
    if (!store_get_number(store, STORE_CLOCK_FLOOR, &floor, error))
        return NULL;
    return NEW(struct collector, error, store, forwarding, {NULL, admits, count_rejection, await_stored}, keep_clock,
               .lock = PTHREAD_MUTEX_INITIALIZER, .progress = PTHREAD_COND_INITIALIZER,
               .hold = {has_deadlines, context}, .clock = (nanos)floor, .busiest_lock = PTHREAD_MUTEX_INITIALIZER);
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    id_table_free_all(&collector->owners);
    store_batch_free(collector->batch);
    free(collector);
}
