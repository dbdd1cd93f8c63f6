/* Batches, and the one thread that writes them. */
#include "storage/event_blocks.h"
#include "storage/internal.h"
#include "storage/store.h"

#include <stdlib.h>
#include <sys/statvfs.h>

#define MAX_QUEUED_BYTES (64 * MIB)
#define JOINED_BYTES (16 * MIB)
#define MAX_SPARE_BYTES (8 * MIB)
#define TRIM_INTERVAL SECOND
/* What even a batch that may use the reserve leaves free. */
#define LAST_RESERVE (8 * MIB)

struct store_batch *store_batch_create(struct store *store)
{
    struct store_batch *batch = calloc(1, sizeof *batch);
    if (batch)
        batch->store = store;
    return batch;
}

void store_batch_free(struct store_batch *batch)
{
    if (!batch)
        return;
    buffer_free(&batch->writes);
    buffer_free(&batch->scratch);
    buffer_free(&batch->records);
    buffer_free(&batch->block_ends);
    buffer_free(&batch->events.bursts);
    free(batch->events.blocks.items);
    free(batch);
}

void store_take_spare(struct store *store, struct buffer *spare, struct buffer *buffer)
{
    HOLD_LOCK(&store->lock);
    *buffer = *spare;
    *spare = (struct buffer){0};
}

/* With the lock held. The next batch then neither grows its own by copying, nor waits for fresh pages. */
static void keep_spare(struct buffer *spare, struct buffer *buffer)
{
    if (spare->data || buffer->capacity > MAX_SPARE_BYTES)
        return;
    *spare = *buffer;
    *buffer = (struct buffer){0};
    buffer_clear(spare);
}

void store_batch_use_reserve(struct store_batch *batch)
{
    batch->uses_reserve = true;
}

size_t store_batch_bytes(const struct store_batch *batch)
{
    return batch->writes.length + batch->records.length + batch->events.bursts.length;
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

static bool has_room_for(const struct store_batch *batch, size_t besides, struct error *error)
{
    return store_has_room(batch->store, besides + store_batch_bytes(batch),
                          batch->uses_reserve ? LAST_RESERVE : batch->store->options.reserve, error);
}

void store_retry_held(struct store *store)
{
    if (!store_held_bytes(store) || !store_has_room(store, MIB, store->options.reserve, IGNORE_ERROR))
        return;
    HOLD_LOCK(&store->lock);
    uint64_t retry = ++store->retries_asked;
    pthread_cond_signal(&store->work);
    while (store->retries_made < retry)
        pthread_cond_wait(&store->progress, &store->lock);
}

bool store_batch_fits(const struct store_batch *batch, struct error *error)
{
    struct store *store = batch->store;
    store_retry_held(store);
    pthread_mutex_lock(&store->lock);
    /* What is held has the first claim on any room. */
    bool must_yield = store->stats.held_bytes && !batch->uses_reserve;
    if (must_yield)
        *error = store->cut_failure;
    pthread_mutex_unlock(&store->lock);
    return !must_yield && has_room_for(batch, 0, error);
}

/* Where the two logs stand, and how much of that RocksDB has yet to be given. */
struct extents {
    struct log_span log;
    struct sparse_span sparse;
    struct event_state events;
    size_t unwritten_bytes;
};

/* Completes the batch's writes, for the place that it takes after `next`, which it advances. */
static bool complete_writes(struct store_batch *batch, struct extents *next)
{
    nanos now = clock_wall();
    bool whole = !batch->records.failed && !batch->block_ends.failed && !batch->out_of_memory;
    if (batch->expiry.is_set) {
        if (batch->expiry.was_first != next->log.first.position)
            return error_set_code(&batch->error, STORE_EXPIRED, "the notifications have been skipped already");
        next->log.first = batch->expiry.first;
        next->sparse = batch->expiry.sparse;
    }
    if (batch->skip_to) {
        next->log.first = next->log.end = (struct log_point){batch->skip_to, next->log.end.offset};
        next->sparse.start = batch->skip_to;
    }
    if (batch->expiry.is_set || batch->skip_to) {
        log_put_state(batch, &next->log);
        sparse_put_span(batch, &next->sparse);
    }
    if (whole && batch->notification_count)
        log_append(batch, &next->log, now);
    if (whole && !events_append(batch, &next->events, now))
        return false;
    return (whole && !batch->out_of_memory) || error_no_memory(&batch->error);
}

/* Adds all of the batch to `store->writes`, or none of it. */
static bool place_batch(struct store_batch *batch, struct extents *extents)
{
    struct extents next = *extents;
    batch->error = (struct error){0};
    if (!has_room_for(batch, extents->unwritten_bytes, &batch->error))
        return false;
    next.unwritten_bytes += store_batch_bytes(batch);
    store_begin_placing(batch);
    bool is_placed = complete_writes(batch, &next);
    store_end_placing(batch, is_placed);
    if (is_placed)
        *extents = next;
    return is_placed;
}

static size_t placed_bytes(const struct store *store)
{
    size_t size;
    rocksdb_writebatch_data(store->writes, &size);
    return size;
}

/* Keeps the memory for the next, unless a rare large write has made it much. */
static void clear_writes(struct store *store)
{
    if (placed_bytes(store) <= 2 * JOINED_BYTES) {
        rocksdb_writebatch_clear(store->writes);
        return;
    }
    rocksdb_writebatch_destroy(store->writes);
    store->writes = rocksdb_writebatch_create();
}

/* Whether anyone is told that it is on disk. A checkpoint, which moves the floor, can be made again. */
static bool is_acknowledged(const struct store_batch *batch)
{
    return batch->notification_count || batch->events.cut.awaited || (batch->awaited && !batch->events.has_floor);
}

/* Writes the placed batches before `end`, and syncs. They are one record of the write-ahead log, so that a power cut
 * can harm only its last: RocksDB does not notice every gap between sound records. */
static bool write_and_sync(struct store *store, const struct store_batch *first, const struct store_batch *end,
                           struct error *error)
{
    bool any = false, acknowledges = false;
    for (const struct store_batch *batch = first; batch != end; batch = batch->next) {
        any |= batch->written;
        acknowledges |= batch->written && is_acknowledged(batch);
    }
    if (!any)
        return true;
    char *failure = NULL;
    rocksdb_write(store->db, store->writing, store->writes, &failure);
    if (!store_check(failure, "write to the store", error))
        return false;
    rocksdb_flush_wal(store->db, true, &failure);
    if (!failure && acknowledges)
        sync_mark_set(&store->sync_mark, rocksdb_get_latest_sequence_number(store->db));
    return store_check(failure, "sync the store", error);
}

static void trim_events(struct store *store, nanos now)
{
    struct extents kept = {store->log, store->sparse, store->events};
    struct store_batch *batch = store_batch_create(store);
    if (!batch)
        return;
    batch->uses_reserve = batch->awaited = true;
    bool found = events_expire(batch, &kept.events, now, IGNORE_ERROR) && kept.events.first != store->events.first;
    events_put_state(batch, &kept.events);
    batch->written = found && place_batch(batch, &kept);
    /* The new start must be on disk, and known to readers, before any file goes. */
    if (batch->written && write_and_sync(store, batch, NULL, IGNORE_ERROR)) {
        pthread_mutex_lock(&store->lock);
        store->stats.messages_expired += kept.events.first - store->events.first;
        store->events = kept.events;
        pthread_mutex_unlock(&store->lock);
        log_delete_before(store, store->event_family, kept.events.first);
    }
    clear_writes(store);
    store_batch_free(batch);
}

/* This and the next with the lock held. */
static void count_outcome(struct store *store, const struct store_batch *batch)
{
    struct store_stats *stats = &store->stats;
    *(batch->written ? &stats->events_logged : &stats->events_dropped) += batch->events.events;
    const struct batch_expiry *expiry = &batch->expiry;
    if (batch->written && expiry->is_set)
        stats->expired += expiry->first.position - expiry->was_first + expiry->was_sparse.count - expiry->sparse.count;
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
static void place_in_order(struct store_batch *batch, struct extents *extents, struct error *obstacle)
{
    if (is_ordered(batch) && obstacle->message[0])
        batch->error = *obstacle;
    else
        batch->written = place_batch(batch, extents);
    if (must_wait_for_room(batch) || (batch->events.is_cut && !batch->written && batch->error.code != STORE_DISK_FULL))
        *obstacle = batch->error;
}

/* With the lock held. Returns the batches that are the writer's to free. */
static struct store_batch *finish_group(struct store *store, struct store_batch *group, bool ends_epoch, bool give_up)
{
    struct store_batch *spent = NULL, **parked_end = &store->parked;
    struct store_stats *stats = &store->stats;
    stats->held = stats->held_bytes = 0;
    store->holds_ended_epoch = false;
    for (struct store_batch *batch = group, *next; batch; batch = next) {
        next = batch->next;
        batch->next = NULL;
        if (batch->written ? !batch->uses_reserve || batch->events.cut.awaited : batch->error.code != STORE_EXPIRED)
            stats->failure = batch->error;
        leave_queue(store, batch);
        if (must_wait_for_room(batch) && !give_up) {
            stats->held += batch->notification_count;
            stats->held_bytes += sizeof *batch + store_batch_bytes(batch);
            if (ends_epoch && batch->events.is_cut) {
                store->holds_ended_epoch = true;
                batch->events.cut.on_disk = NULL;
            }
            *parked_end = batch;
            parked_end = &batch->next;
            continue;
        }
        count_outcome(store, batch);
        if (batch->written && batch->events.cut.on_disk)
            batch->events.cut.on_disk(batch->events.cut.context, batch->events.cut.step);
        if (!batch->awaited) {
            keep_spare(&store->spare_records, &batch->records);
            keep_spare(&store->spare_bursts, &batch->events.bursts);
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
    /* The counts travel with other writes, and so cost no sync of their own. Nobody queued them. */
    struct store_batch *counts = rule_counts_to_save(store, closing);
    if (counts) {
        counts->uses_reserve = counts->done = true;
        counts->next = group;
        group = counts;
    }
    struct extents extents = {store->log, store->sparse, store->events};
    struct error sync_error = {0}, obstacle = {0};
    if (store->cut_failure.code != STORE_DISK_FULL)
        obstacle = store->cut_failure;
    bool any = false, synced = true, ends_epoch = false, awaited_waits = false;
    size_t synced_bytes = 0;
    for (struct store_batch *batch = group, *unwritten = group; batch; batch = batch->next) {
        place_in_order(batch, &extents, &obstacle);
        any |= batch->written;
        ends_epoch |= batch->events.cut.last;
        awaited_waits |= batch->events.cut.awaited && must_wait_for_room(batch);
        if (batch->next && extents.unwritten_bytes < JOINED_BYTES)
            continue;
        synced = synced && write_and_sync(store, unwritten, batch->next, &sync_error);
        synced_bytes += placed_bytes(store);
        clear_writes(store);
        unwritten = batch->next;
        extents.unwritten_bytes = 0;
    }
    for (struct store_batch *batch = group; !synced && batch; batch = batch->next) {
        if (batch->written) {
            batch->written = false;
            batch->error = obstacle = sync_error;
        }
    }

    if (counts && counts->written)
        rule_counts_note_saved(store);
    for (const struct store_batch *batch = group; batch; batch = batch->next)
        if (batch->written)
            rule_counts_add(batch);

    /* What came over TCP or from a broker is in an awaited cut, and nobody will send it again. */
    bool give_up = closing || (ends_epoch && !awaited_waits);
    pthread_mutex_lock(&store->lock);
    if (synced) {
        store->log = extents.log;
        store->sparse = extents.sparse;
        store->events = extents.events;
    }
    store->stats.syncs += synced && any;
    store->cut_failure = give_up && obstacle.code == STORE_DISK_FULL ? (struct error){0} : obstacle;
    struct store_batch *spent = finish_group(store, group, ends_epoch, give_up);
    pthread_mutex_unlock(&store->lock);
    pthread_cond_broadcast(&store->progress);
    free_batches(spent);
    wal_cache_release(&store->wal_cache, store->folder, synced_bytes);
}

static void run_writer(void *argument)
{
    struct store *store = argument;
    nanos next_trim = 0;
    for (bool closing = false; !closing;) {
        pthread_mutex_lock(&store->lock);
        while (!store->queue && !store->closing && !store->trim_time && store->retries_made == store->retries_asked &&
               condition_wait_until(&store->work, &store->lock, next_trim))
            continue;
        struct store_batch *group = store->queue;
        nanos trim_time = store->trim_time;
        uint64_t retries = store->retries_asked;
        store->queue = NULL;
        store->queue_end = &store->queue;
        closing = store->closing;
        pthread_mutex_unlock(&store->lock);

        if (group || store->parked || rule_counts_have_additions(store))
            write_group(store, behind_parked(store, group), closing);
        if (trim_time || clock_monotonic() >= next_trim) {
            trim_events(store, trim_time ? trim_time : clock_wall());
            sync_mark_flush(&store->sync_mark);
            next_trim = clock_monotonic() + TRIM_INTERVAL;
        }
        if (trim_time || retries != store->retries_made) {
            pthread_mutex_lock(&store->lock);
            store->trim_time = trim_time ? 0 : store->trim_time;
            store->retries_made = retries;
            pthread_mutex_unlock(&store->lock);
            pthread_cond_broadcast(&store->progress);
        }
    }
}

bool writer_start(struct store *store, struct error *error)
{
    store->writes = rocksdb_writebatch_create();
    return thread_start(&store->writer, "store-writer", run_writer, store, error);
}

void writer_stop(struct store *store)
{
    if (!store->writer.started)
        return;
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    pthread_cond_signal(&store->work);
    pthread_mutex_unlock(&store->lock);
    thread_stop(&store->writer);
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
    HOLD_LOCK(&store->lock);
    while (store->queued_bytes > MAX_QUEUED_BYTES)
        pthread_cond_wait(&store->progress, &store->lock);
    enqueue(store, batch);
}

void store_submit_with_reserve(struct store_batch *batch)
{
    if (!batch)
        return;
    batch->uses_reserve = true;
    store_submit(batch);
}

void store_settle(struct store *store)
{
    HOLD_LOCK(&store->lock);
    for (uint64_t submitted = store->submitted; store->finished < submitted;)
        pthread_cond_wait(&store->progress, &store->lock);
}

void store_trim(struct store *store, nanos now)
{
    retention_run(store->retention, now);
    HOLD_LOCK(&store->lock);
    store->trim_time = now;
    pthread_cond_signal(&store->work);
    while (store->trim_time)
        pthread_cond_wait(&store->progress, &store->lock);
}

struct store_stats store_stats(struct store *store)
{
    HOLD_LOCK(&store->lock);
    struct store_stats stats = store->stats;
    stats.first = store->log.first.position;
    stats.end = store->log.end.position;
    stats.start = store->sparse.start;
    stats.count = stats.end - stats.first + store->sparse.count;
    stats.bytes = store->log.end.offset - store->log.first.offset + store->sparse.bytes;
    return stats;
}

size_t store_held_bytes(struct store *store)
{
    HOLD_LOCK(&store->lock);
    return store->stats.held_bytes;
}
