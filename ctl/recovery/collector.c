#include "ctl/recovery/collector_internal.h"

#include "ctl/registry/failure.h"

#include <stdlib.h>
#include <unistd.h>

#define PASS_MAX_RECORDS 8192
#define PASS_MAX_BYTES (2 * MIB)
/* Under steady traffic this makes blocks large and syncs few. */
#define GATHER_MICROSECONDS 4000
#define AWAITED_GATHER_MICROSECONDS 200
#define FULL_DISK_PERIOD (100 * MILLISECOND)
#define CATCH_UP_PATIENCE SECOND
#define LOG_ALL_PATIENCE (5 * SECOND)

struct owner {
    uint64_t rule;
    size_t length;
    char name[];
};

struct collector *collector_create(struct store *store, struct forwarding *forwarding, bool keep_clock,
                                   has_deadlines_fn *has_deadlines, void *context, struct error *error)
{
    uint64_t floor;
    if (!store_get_number(store, STORE_CLOCK_FLOOR, &floor, error))
        return NULL;
    struct collector *collector = calloc(1, sizeof *collector);
    if (!collector) {
        error_format(error, 0, "out of memory");
        return NULL;
    }
    collector->store = store;
    collector->forwarding = forwarding;
    collector->keep_clock = keep_clock;
    collector->hold = (struct hold_limit){has_deadlines, context};
    collector->clock = (nanos)floor;
    pthread_mutex_init(&collector->lock, NULL);
    pthread_mutex_init(&collector->busiest_lock, NULL);
    pthread_cond_init(&collector->progress, NULL);
    return collector;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    struct owner *owner;
    TABLE_EACH (owner, &collector->owners)
        free(owner);
    table_free(&collector->owners);
    store_batch_free(collector->batch);
    free(collector);
}

static bool owner_is_of(const void *owner, const void *rule)
{
    return ((const struct owner *)owner)->rule == *(const uint64_t *)rule;
}

static struct owner *find_owner(struct collector *collector, uint64_t rule)
{
    return table_find(&collector->owners, hash_word(rule), owner_is_of, &rule);
}

bool collector_set_owner(struct collector *collector, uint64_t rule, struct text name)
{
    struct owner *owner = malloc(sizeof *owner + name.length);
    if (!owner)
        return false;
    *owner = (struct owner){rule, name.length};
    memcpy(owner->name, name.data, name.length);
    pthread_mutex_lock(&collector->lock);
    bool added = table_add(&collector->owners, hash_word(rule), owner);
    pthread_mutex_unlock(&collector->lock);
    if (!added)
        free(owner);
    return added;
}

void collector_forget_owner(struct collector *collector, uint64_t rule)
{
    pthread_mutex_lock(&collector->lock);
    struct owner *owner = find_owner(collector, rule);
    if (owner)
        table_remove(&collector->owners, hash_word(rule), owner);
    pthread_mutex_unlock(&collector->lock);
    free(owner);
}

static struct injection *find_injection(struct collector *collector, uint64_t ticket)
{
    struct injection *injection = collector->injections;
    while (injection && (ticket <= injection->base || ticket > injection->last_ticket))
        injection = injection->next;
    return injection;
}

void collector_note_rejection(struct collector *collector, struct injection *injection,
                              const struct rejection *rejection)
{
    collector->rejections[collector->rejection_count++ % COLLECTOR_REJECTIONS] = *rejection;
    if (injection && injection->result->rejected_count++ < INJECTION_MAX_REJECTIONS)
        buffer_add(&injection->result->rejections, rejection, sizeof *rejection);
}

static void take_rejection(struct collector *collector, const struct link_record *record)
{
    struct injection *injection = find_injection(collector, record->rejected.ticket);
    struct rejection rejection = {
        .time = clock_wall(),
        .reason = record->rejected.reason,
        .injected = record->rejected.ticket != 0,
        .sender = endpoint_ipv4(record->rejected.origin.address, record->rejected.origin.port),
        .line = injection ? (uint32_t)(record->rejected.ticket - injection->base) : 0,
        .index = record->rejected.id.index,
        .length = record->rejected.length,
        .sample_length = (uint32_t)LESSER(record->rejected.sample.length, LINK_SAMPLE_BYTES),
    };
    error_format(&rejection.error, 0, "%.*s", TEXT_ARGS(record->rejected.message));
    if (rejection.sample_length)
        memcpy(rejection.sample, record->rejected.sample.data, rejection.sample_length);
    collector_note_rejection(collector, injection, &rejection);
}

static void advance_clock(struct collector *collector, nanos time)
{
    if (collector->keep_clock)
        collector->clock = GREATER(collector->clock, time);
}

static struct text owner_of(struct collector *collector, uint64_t rule)
{
    const struct owner *owner = find_owner(collector, rule);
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

/* Returns the bytes added to the batch. */
static size_t take_record(struct collector *collector, const struct link_record *record)
{
    if (record->kind == LINK_REJECTED) {
        take_rejection(collector, record);
        return 0;
    }
    if (record->kind == LINK_MATCHED) {
        struct injection *injection = find_injection(collector, record->matched.ticket);
        if (injection)
            injection->matched++;
        collector->last_match = clock_monotonic();
    }
    if (record->kind == LINK_FORWARD)
        return take_forward(collector, record->forward.head, record->forward.bytes);
    if (record->kind != LINK_NOTIFICATION)
        return 0;
    advance_clock(collector, record->time);
    collector_count_match(collector, record->notification.rule_id, collector->pass_began);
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
    pass->commit.next = collector->hold.held ? FULL_DISK_PERIOD : LINK_WATCH_PERIOD;
    bool gathers = collector->hold.held && !collector->injections && !collector->detaching &&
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

static void rest(struct collector *collector, const struct pass *pass, bool awaited)
{
    if (pass->more)
        usleep(1); /* a mutex is not fair, and others must get their turn */
    else if ((pass->commit.awaited || (collector->forwarding && pass->commit.stored)) && !awaited)
        usleep(AWAITED_GATHER_MICROSECONDS);
    else if (pass->blocked || pass->paused ||
             (!awaited && !collector->forwarding && (collector->committer ? pass->commit.stored : pass->records > 0)))
        usleep(GATHER_MICROSECONDS);
    else
        link_wait(collector->link, pass->commit.next);
}

static void *run_collector(void *argument)
{
    struct collector *collector = argument;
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
        bool detaching = collector->detaching, awaited = collector->injections || collector->waiters;
        pthread_cond_broadcast(&collector->progress);
        pthread_mutex_unlock(&collector->lock);
        if (detaching && !pass.records && !pass.commit.stored)
            return NULL;
        if (!detaching)
            rest(collector, &pass, awaited);
    }
}

bool collector_attach(struct collector *collector, struct link *link, struct error *error)
{
    bool logs = link_settings(link)->event_log;
    struct committer *committer = logs ? committer_create(collector->store, collector->forwarding, link, error) : NULL;
    if (logs && !committer)
        return false;
    pthread_mutex_lock(&collector->lock);
    int failure = pthread_create(&collector->thread, NULL, run_collector, collector);
    if (!failure) {
        pthread_setname_np(collector->thread, "collector");
        collector->link = link;
        collector->committer = committer;
    }
    pthread_mutex_unlock(&collector->lock);
    if (failure && committer)
        committer_close(committer);
    return !failure || error_set(error, "cannot start a thread: %s", strerror(failure));
}

void collector_hold(struct collector *collector, uint32_t generation)
{
    pthread_mutex_lock(&collector->lock);
    if (collector->committer)
        committer_hold(collector->committer, generation);
    if (collector->committer && !generation)
        link_interrupt(collector->link);
    pthread_mutex_unlock(&collector->lock);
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
    datagrams -= LESSER(datagrams, collector->injected);
    counts.udp_datagrams = collector->udp_datagrams = GREATER(collector->udp_datagrams, datagrams);
    counts.gathered =
        collector->committer ? committer_gathered(collector->committer) : store_batch_notifications(collector->batch);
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
    pthread_join(collector->thread, NULL);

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
    for (struct injection *injection = collector->injections; injection; injection = injection->next)
        injection->abandoned = true;
    struct store_batch *batch = store_batch_create(collector->store);
    if (batch) {
        store_batch_use_reserve(batch);
        store_put_number(batch, STORE_CLOCK_FLOOR, (uint64_t)collector->clock);
        store_submit(batch);
    }
    pthread_cond_broadcast(&collector->progress);
    pthread_mutex_unlock(&collector->lock);
    store_settle(collector->store);
}

struct collected collector_counts(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    struct collected counts = count_all(collector);
    pthread_mutex_unlock(&collector->lock);
    return counts;
}

bool collector_wait(struct collector *collector, nanos deadline)
{
    struct timespec time = {deadline / SECOND, deadline % SECOND};
    return pthread_cond_clockwait(&collector->progress, &collector->lock, CLOCK_MONOTONIC, &time) == 0;
}

bool collector_await_cut(struct collector *collector, nanos deadline)
{
    if (!collector->committer)
        return collector->link != NULL;
    uint64_t run = collector->runs;
    int64_t horizon = committer_horizon(collector->committer);
    if (!committer_has_passed(collector->committer, horizon))
        link_interrupt(collector->link);
    bool in_time = true;
    collector->waiters++;
    while (in_time && collector->runs == run && !committer_has_passed(collector->committer, horizon))
        in_time = collector_wait(collector, deadline);
    collector->waiters--;
    return in_time && collector->runs == run;
}

void collector_catch_up(struct collector *collector)
{
    nanos deadline = clock_monotonic() + CATCH_UP_PATIENCE;
    pthread_mutex_lock(&collector->lock);
    struct link *link = collector->link;
    struct totals run = link ? link_totals(link) : (struct totals){0};
    while (collector->link == link && collector->read < notifications_owed(&run) && collector_wait(collector, deadline))
        continue;
    collector_await_cut(collector, deadline);
    pthread_mutex_unlock(&collector->lock);
}

bool collector_log_all(struct collector *collector, struct error *error)
{
    nanos deadline = clock_monotonic() + LOG_ALL_PATIENCE;
    pthread_mutex_lock(&collector->lock);
    uint64_t run = collector->runs;
    bool going = collector->committer && collector_await_cut(collector, deadline);
    uint64_t demand = going ? committer_demand_cut(collector->committer) : 0;
    if (going)
        link_interrupt(collector->link);
    collector->waiters++;
    while (going && !committer_has_served(collector->committer, demand))
        going = collector_wait(collector, deadline) && collector->runs == run;
    collector->waiters--;
    pthread_mutex_unlock(&collector->lock);
    store_settle(collector->store);
    return going || error_set_code(error, FAILURE_UNAVAILABLE, "the event log is not keeping up; try again shortly");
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
    pthread_mutex_lock(&collector->busiest_lock);
    busiest_count(&collector->busiest, rule, now);
    pthread_mutex_unlock(&collector->busiest_lock);
}

size_t collector_busiest(struct collector *collector, nanos now, struct rule_tally *top, size_t most)
{
    pthread_mutex_lock(&collector->busiest_lock);
    size_t count = busiest_list(&collector->busiest, now, top, most);
    pthread_mutex_unlock(&collector->busiest_lock);
    return count;
}

size_t collector_rejections(struct collector *collector, struct rejection out[static COLLECTOR_REJECTIONS])
{
    pthread_mutex_lock(&collector->lock);
    size_t count = LESSER(collector->rejection_count, COLLECTOR_REJECTIONS);
    for (size_t i = 0; i < count; i++)
        out[i] = collector->rejections[(collector->rejection_count - count + i) % COLLECTOR_REJECTIONS];
    pthread_mutex_unlock(&collector->lock);
    return count;
}
