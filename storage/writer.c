/* Batches, and the one thread that writes them. */
#include "storage/internal.h"

#include <stdlib.h>
#include <sys/statvfs.h>

#define MAX_QUEUED_BYTES (64 * MIB)
#define TRIM_INTERVAL SECOND
/* What even a batch that may use the reserve leaves free. */
#define LAST_RESERVE (8 * MIB)

struct store_batch *store_batch_create(struct store *store)
{
    struct store_batch *batch = calloc(1, sizeof *batch);
    if (batch) {
        batch->store = store;
        batch->writes = rocksdb_writebatch_create();
    }
    return batch;
}

void store_batch_free(struct store_batch *batch)
{
    if (!batch)
        return;
    rocksdb_writebatch_destroy(batch->writes);
    buffer_free(&batch->scratch);
    buffer_free(&batch->records);
    buffer_free(&batch->block_ends);
    buffer_free(&batch->events.bursts);
    free(batch->events.blocks.items);
    free(batch);
}

void store_batch_use_reserve(struct store_batch *batch)
{
    batch->uses_reserve = true;
}

size_t store_batch_bytes(const struct store_batch *batch)
{
    size_t size;
    rocksdb_writebatch_data(batch->writes, &size);
    return size + batch->records.length + batch->events.bursts.length;
}

uint64_t store_batch_notifications(const struct store_batch *batch)
{
    return batch ? batch->notification_count : 0;
}

bool store_has_room(const struct store *store, size_t bytes, size_t reserve, struct error *error)
{
    struct statvfs disk;
    if (fstatvfs(store->folder, &disk) != 0)
        return error_set(error, "cannot tell how much space the data folder has");
    size_t available = disk.f_bavail * disk.f_frsize;
    /* Everything is written twice: to the write-ahead log, and later to a table. */
    if (available >= reserve && available - reserve >= 2 * bytes)
        return true;
    return error_set_code(error, STORE_DISK_FULL,
                          "the disk is full: %zu MiB are free and %zu MiB are kept in reserve; free some space, or "
                          "lower --retain-size, --retain-events-size or --disk-reserve",
                          available / MIB, reserve / MIB);
}

static bool has_room_for(const struct store_batch *batch, struct error *error)
{
    return store_has_room(batch->store, store_batch_bytes(batch),
                          batch->uses_reserve ? LAST_RESERVE : batch->store->options.reserve, error);
}

bool store_batch_fits(const struct store_batch *batch, struct error *error)
{
    struct store *store = batch->store;
    pthread_mutex_lock(&store->lock);
    /* What is held has the first claim on any room. */
    bool must_yield = store->stats.held_bytes && !batch->uses_reserve;
    if (must_yield)
        *error = store->cut_failure;
    pthread_mutex_unlock(&store->lock);
    return !must_yield && has_room_for(batch, error);
}

/* Where the two logs stand. */
struct extents {
    struct log_span log;
    struct event_state events;
};

static bool write_batch(struct store_batch *batch, struct extents *extents)
{
    struct store *store = batch->store;
    struct extents next = *extents;
    nanos now = clock_wall();
    batch->error = (struct error){0};
    if (!has_room_for(batch, &batch->error))
        return false;
    bool whole = !batch->records.failed && !batch->block_ends.failed && !batch->out_of_memory;
    if (batch->skip_to) {
        next.log.first = next.log.end = (struct log_point){batch->skip_to, next.log.end.offset};
        log_put_state(batch, &next.log);
    }
    if (whole && batch->notification_count)
        log_append(batch, &next.log, now);
    if (whole && !events_append(batch, &next.events, now))
        return false;
    if (!whole || batch->out_of_memory)
        return error_no_memory(&batch->error);
    char *failure = NULL;
    rocksdb_write(store->db, store->writing, batch->writes, &failure);
    if (!store_check(failure, "write to the store", &batch->error))
        return false;
    *extents = next;
    return true;
}

static bool sync_writes(struct store *store, struct error *error)
{
    char *failure = NULL;
    rocksdb_flush_wal(store->db, true, &failure);
    return store_check(failure, "sync the store", error);
}

static void trim(struct store *store, nanos now)
{
    const struct extents old = {store->log, store->events};
    struct extents kept = old;
    struct error error;
    struct store_batch *batch = store_batch_create(store);
    if (!batch)
        return;
    store_batch_use_reserve(batch);
    bool found = log_expire(store, &kept.log, now, &error) && events_expire(batch, &kept.events, now, &error);
    log_put_state(batch, &kept.log);
    events_put_state(batch, &kept.events);
    /* The new start must be on disk, and known to readers, before any file goes. */
    if (found && (kept.log.first.position != old.log.first.position || kept.events.first != old.events.first) &&
        write_batch(batch, &kept) && sync_writes(store, &error)) {
        pthread_mutex_lock(&store->lock);
        store->stats.expired += kept.log.first.position - old.log.first.position;
        store->stats.messages_expired += kept.events.first - old.events.first;
        store->log = kept.log;
        store->events = kept.events;
        pthread_mutex_unlock(&store->lock);
        log_delete_before(store, store->log_family, kept.log.first.position);
        log_delete_before(store, store->event_family, kept.events.first);
    }
    store_batch_free(batch);
}

/* This and the next with the lock held. */
static void count_outcome(struct store *store, const struct store_batch *batch)
{
    struct store_stats *stats = &store->stats;
    *(batch->written ? &stats->events_logged : &stats->events_dropped) += batch->events.events;
    if (batch->written)
        stats->stored += batch->notification_count;
    else if (batch->error.code == STORE_DISK_FULL)
        stats->dropped_disk_full += batch->notification_count;
    else
        stats->dropped_failed += batch->notification_count;
}

static void leave_queue(struct store *store, struct store_batch *batch)
{
    if (batch->done)
        return;
    store->queued_bytes -= batch->queued_bytes;
    store->queued_event_bytes -= batch->events.bursts.length;
    store->finished++;
    batch->done = true;
}

/* These reach the disk in the order they were submitted. */
static bool is_ordered(const struct store_batch *batch)
{
    return batch->events.is_cut || (batch->notification_count && !batch->awaited);
}

static bool must_wait_for_room(const struct store_batch *batch)
{
    return !batch->written && !batch->awaited && is_ordered(batch) && batch->error.code == STORE_DISK_FULL;
}

/* `obstacle` is why no ordered batch may be written, if its message is not empty. */
static void write_in_order(struct store_batch *batch, struct extents *extents, struct error *obstacle)
{
    if (is_ordered(batch) && obstacle->message[0])
        batch->error = *obstacle;
    else
        batch->written = write_batch(batch, extents);
    if (must_wait_for_room(batch) || (batch->events.is_cut && !batch->written && batch->error.code != STORE_DISK_FULL))
        *obstacle = batch->error;
}

/* With the lock held. Returns the batches that are the writer's to free. */
static struct store_batch *finish_group(struct store *store, struct store_batch *group, bool give_up)
{
    struct store_batch *spent = NULL, **parked_end = &store->parked;
    struct store_stats *stats = &store->stats;
    stats->held = stats->held_bytes = 0;
    for (struct store_batch *batch = group, *next; batch; batch = next) {
        next = batch->next;
        batch->next = NULL;
        if (batch->written ? !batch->uses_reserve || batch->events.cut.awaited : batch->error.code != STORE_EXPIRED)
            stats->failure = batch->error;
        leave_queue(store, batch);
        if (must_wait_for_room(batch) && !give_up) {
            stats->held += batch->notification_count;
            stats->held_bytes += sizeof *batch + store_batch_bytes(batch);
            *parked_end = batch;
            parked_end = &batch->next;
            continue;
        }
        count_outcome(store, batch);
        if (batch->written && batch->events.cut.on_disk)
            batch->events.cut.on_disk(batch->events.cut.context, batch->events.cut.step);
        if (!batch->awaited) {
            batch->next = spent;
            spent = batch;
        }
    }
    return spent;
}

static void free_batches(struct store_batch *list)
{
    for (struct store_batch *next; list; list = next) {
        next = list->next;
        store_batch_free(list);
    }
}

static struct store_batch *behind_parked(struct store *store, struct store_batch *queued)
{
    struct store_batch *group = store->parked, **end = &group;
    while (*end)
        end = &(*end)->next;
    *end = queued;
    store->parked = NULL;
    return group;
}

/* A batch that may use the reserve must not wait for the ones that it cannot overtake. */
static void share_reserve(struct store_batch *group, bool with_all)
{
    const struct store_batch *last = NULL;
    for (const struct store_batch *batch = group; batch; batch = batch->next)
        if (is_ordered(batch) && (batch->uses_reserve || with_all))
            last = batch;
    for (struct store_batch *batch = group; last && batch != last->next; batch = batch->next)
        batch->uses_reserve |= is_ordered(batch);
}

static void write_group(struct store *store, struct store_batch *group, bool closing)
{
    share_reserve(group, closing);
    struct extents extents = {store->log, store->events};
    struct error sync_error = {0}, obstacle = {0};
    if (store->cut_failure.code != STORE_DISK_FULL)
        obstacle = store->cut_failure;
    bool any = false, give_up = closing;
    for (struct store_batch *batch = group; batch; batch = batch->next) {
        write_in_order(batch, &extents, &obstacle);
        any |= batch->written;
        give_up |= batch->events.cut.last;
    }
    bool synced = any && sync_writes(store, &sync_error);
    for (struct store_batch *batch = group; !synced && batch; batch = batch->next) {
        if (batch->written) {
            batch->written = false;
            batch->error = obstacle = sync_error;
        }
    }

    pthread_mutex_lock(&store->lock);
    if (synced || !any) {
        store->log = extents.log;
        store->events = extents.events;
    }
    store->stats.syncs += synced;
    store->cut_failure = give_up && obstacle.code == STORE_DISK_FULL ? (struct error){0} : obstacle;
    struct store_batch *spent = finish_group(store, group, give_up);
    pthread_mutex_unlock(&store->lock);
    pthread_cond_broadcast(&store->progress);
    free_batches(spent);
}

bool store_wait_until(struct store *store, pthread_cond_t *condition, nanos deadline)
{
    struct timespec time = {deadline / SECOND, deadline % SECOND};
    return pthread_cond_clockwait(condition, &store->lock, CLOCK_MONOTONIC, &time) == 0;
}

static void *run_writer(void *argument)
{
    struct store *store = argument;
    nanos next_trim = 0;
    for (bool closing = false; !closing;) {
        pthread_mutex_lock(&store->lock);
        while (!store->queue && !store->closing && !store->trim_time &&
               store_wait_until(store, &store->work, next_trim))
            continue;
        struct store_batch *group = store->queue;
        nanos trim_time = store->trim_time;
        store->queue = NULL;
        store->queue_end = &store->queue;
        closing = store->closing;
        pthread_mutex_unlock(&store->lock);

        if (group || store->parked)
            write_group(store, behind_parked(store, group), closing);
        if (trim_time || clock_monotonic() >= next_trim) {
            trim(store, trim_time ? trim_time : clock_wall());
            next_trim = clock_monotonic() + TRIM_INTERVAL;
        }
        if (trim_time) {
            pthread_mutex_lock(&store->lock);
            store->trim_time = 0;
            pthread_mutex_unlock(&store->lock);
            pthread_cond_broadcast(&store->progress);
        }
    }
    return NULL;
}

bool writer_start(struct store *store, struct error *error)
{
    int failure = pthread_create(&store->writer, NULL, run_writer, store);
    if (failure)
        return error_set(error, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(store->writer, "store-writer");
    store->has_writer = true;
    return true;
}

void writer_stop(struct store *store)
{
    if (!store->has_writer)
        return;
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    pthread_cond_signal(&store->work);
    pthread_mutex_unlock(&store->lock);
    pthread_join(store->writer, NULL);
}

/* With the lock held. */
static void enqueue(struct store *store, struct store_batch *batch)
{
    batch->queued_bytes = store_batch_bytes(batch) - batch->events.bursts.length;
    store->queued_event_bytes += batch->events.bursts.length;
    *store->queue_end = batch;
    store->queue_end = &batch->next;
    store->queued_bytes += batch->queued_bytes;
    store->submitted++;
    pthread_cond_signal(&store->work);
}

bool store_commit(struct store_batch *batch, struct error *error)
{
    struct store *store = batch->store;
    batch->awaited = true;
    pthread_mutex_lock(&store->lock);
    enqueue(store, batch);
    while (!batch->done)
        pthread_cond_wait(&store->progress, &store->lock);
    pthread_mutex_unlock(&store->lock);
    bool written = batch->written;
    if (!written)
        *error = batch->error;
    store_batch_free(batch);
    return written;
}

void store_submit(struct store_batch *batch)
{
    struct store *store = batch->store;
    pthread_mutex_lock(&store->lock);
    while (store->queued_bytes > MAX_QUEUED_BYTES)
        pthread_cond_wait(&store->progress, &store->lock);
    enqueue(store, batch);
    pthread_mutex_unlock(&store->lock);
}

void store_settle(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    for (uint64_t submitted = store->submitted; store->finished < submitted;)
        pthread_cond_wait(&store->progress, &store->lock);
    pthread_mutex_unlock(&store->lock);
}

void store_trim(struct store *store, nanos now)
{
    pthread_mutex_lock(&store->lock);
    store->trim_time = now;
    pthread_cond_signal(&store->work);
    while (store->trim_time)
        pthread_cond_wait(&store->progress, &store->lock);
    pthread_mutex_unlock(&store->lock);
}

struct store_stats store_stats(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct store_stats stats = store->stats;
    stats.first = store->log.first.position;
    stats.end = store->log.end.position;
    stats.bytes = store->log.end.offset - store->log.first.offset;
    pthread_mutex_unlock(&store->lock);
    return stats;
}

size_t store_held_bytes(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    size_t bytes = store->stats.held_bytes;
    pthread_mutex_unlock(&store->lock);
    return bytes;
}
