/* The event log as a whole: appending cuts, its epochs and publishers' marks, and letting old blocks go. */
#include "storage/event_log.h"
#include "storage/event_blocks.h"
#include "storage/event_writing.h"
#include "storage/internal.h"
#include "storage/store.h"

#include <stdio.h>

/* A block ends with the burst that takes it past this. */
#define BLOCK_BYTES (128 * KIB)
#define MAX_QUEUED_BYTES (64 * MIB)
#define ENTRIES_AT_ONCE 256
/* Retention shares the writer's thread, so it does a backlog over several rounds. */
#define MAX_EXPIRED_AT_ONCE 65536

#define STATE_KEY key_of(KEY_LOG, 1)
#define STATE_FIELDS(s) (s)->first, (s)->end, (s)->bytes, (s)->floor, (s)->committed, (s)->latest, (s)->expired_until

struct event_state events_state(struct store *store)
{
    HOLD_LOCK(&store->lock);
    return store->events;
}

struct event_log_extent event_log_extent(struct store *store)
{
    struct event_state state = events_state(store);
    return (struct event_log_extent){state.first, state.end, state.bytes, state.floor};
}

nanos event_log_expired_until(struct store *store)
{
    return events_state(store).expired_until;
}

void events_put_state(struct store_batch *batch, const struct event_state *state)
{
    PUT_RECORD(batch, STATE_KEY, STATE_FIELDS(state));
}

bool events_load_state(struct store *store, struct error *error)
{
    SCOPED(buffer) value = {0};
    if (!store_get(store, STATE_KEY, &value, error))
        return false;
    struct byte_reader fields = {buffer_text(&value)};
    struct event_state *state = &store->events;
    *state = (struct event_state){.floor = UINT64_MAX, .latest = NANOS_MIN, .expired_until = NANOS_MIN};
    if (value.length && (!GET_FIELDS(&fields, STATE_FIELDS(state)) || state->first > state->end))
        return store_damaged("the extent of its events is unreadable", error);
    struct block_entry last;
    return state->first == state->end || entries_get(store, state->end - 1, &last, &(size_t){1}, error);
}

/* ---- Filling a batch ---- */

void event_log_put_floor(struct store_batch *batch, uint64_t position)
{
    batch->events.has_floor = true;
    batch->events.floor = position;
}

static struct block_entry *open_block(struct batch_events *events)
{
    uint64_t position = 0;
    if (events->blocks.count) {
        struct block_entry *last = &events->blocks.items[events->blocks.count - 1];
        if (last->bytes < BLOCK_BYTES)
            return last;
        position = last->end;
    }
    events->previous_arrival = 0;
    struct block_entry block = {.first = position, .end = position, .earliest = NANOS_MAX, .latest = NANOS_MIN};
    return VECTOR_ADD(&events->blocks, block) ? &events->blocks.items[events->blocks.count - 1] : NULL;
}

void event_log_add(struct store_batch *batch, const struct logged_burst *burst, struct text packed, uint32_t events)
{
    struct block_entry *block = open_block(&batch->events);
    batch->events.events += events;
    batch->out_of_memory |= !block;
    if (!block)
        return;
    struct buffer *bursts = &batch->events.bursts;
    if (!bursts->data && !bursts->failed)
        store_take_spare(batch->store, &batch->store->spare_bursts, bursts);
    size_t before = bursts->length;
    burst_put(bursts, &(struct stored_burst){*burst, 0, packed}, &batch->events.previous_arrival);
    batch->out_of_memory |= bursts->failed;
    block->end += burst->count;
    block->bytes += bursts->length - before;
    block->earliest = LESSER(block->earliest, burst->earliest);
    block->latest = GREATER(block->latest, burst->latest);
}

void event_log_make_cut(struct store_batch *batch, const struct cut *cut)
{
    batch->events.is_cut = true;
    batch->events.cut = *cut;
    batch->uses_reserve |= cut->awaited;
}

/* ---- Publishers ---- */

void event_log_put_mark(struct store_batch *batch, const struct publisher_mark *mark)
{
    PUT_RECORD(batch, key_of(KEY_PUBLISHER, mark->slot), mark->id, mark->sequence, mark->rejected, mark->heard);
}

bool event_log_each_mark(struct store *store, publisher_mark_fn *visit, void *context, struct error *error)
{
    if (event_log_health(store, error) == LOG_BROKEN)
        return false;
    pthread_mutex_lock(&store->lock);
    bool is_behind = store->holds_ended_epoch;
    pthread_mutex_unlock(&store->lock);
    if (is_behind)
        return error_set_code(error, STORE_DISK_FULL, "the disk is full, and events that were taken wait for room");
    SCOPED(scan) scan = scan_from(store, key_of(KEY_PUBLISHER, 0));
    while (scan_next(&scan)) {
        struct publisher_mark mark = {.slot = (uint32_t)scan.id};
        if (!GET_FIELDS(&scan.fields, mark.id, mark.sequence, mark.rejected, mark.heard) || scan.id >= PUBLISHER_SLOTS)
            return store_damaged("a publisher's mark is unreadable", error);
        visit(context, &mark);
    }
    return scan_succeeded(&scan, error);
}

/* ---- Epochs ---- */

static void put_formats(struct buffer *out, const struct listener_formats *formats)
{
    bytes_put_varint(out, formats->count);
    for (unsigned i = 0; i < formats->count; i++) {
        struct buffer options = LOCAL_BUFFER(2 * sizeof *formats->of);
        message_format_write(&options, &formats->of[i]);
        bytes_put_text(out, buffer_text(&options));
    }
}

static bool take_formats(struct byte_reader *fields, struct listener_formats *formats, struct error *error)
{
    uint64_t count = fields->rest.length ? bytes_get_varint(fields) : 0;
    fields->failed |= count > MAX_LISTENERS;
    for (; !fields->failed && formats->count < count; formats->count++) {
        if (!message_format_parse(bytes_get_text(fields), &formats->of[formats->count], error))
            return error_wrap(error, "the event log has messages that this version cannot read");
    }
    return true;
}

static void put_epoch(struct store_batch *batch, const struct logged_epoch *epoch, const struct event_state *state)
{
    PUT_FIELDS(&batch->scratch, epoch->generation, epoch->event_clock, epoch->lateness, epoch->max_ahead,
               state->epoch_first, state->end, epoch->clock, epoch->unlogged, text_of(epoch->time_path));
    put_formats(&batch->scratch, &epoch->formats);
    watermark_settings_put(&batch->scratch, &epoch->watermarks);
    PUT_RECORD(batch, key_of(KEY_EPOCH, epoch->number), epoch->ends_in_gap);
}

static bool take_epoch(struct byte_reader *fields, struct logged_epoch *epoch, struct error *error)
{
    struct text path;
    GET_FIELDS(fields, epoch->generation, epoch->event_clock, epoch->lateness, epoch->max_ahead, epoch->first,
               epoch->end, epoch->clock, epoch->unlogged, path);
    snprintf(epoch->time_path, sizeof epoch->time_path, "%.*s", TEXT_ARGS(path));
    if (!take_formats(fields, &epoch->formats, error))
        return false;
    watermark_settings_get(fields, &epoch->watermarks);
    epoch->ends_in_gap = fields->rest.length && bytes_get_varint(fields);
    return !fields->failed || store_damaged("an epoch is unreadable", error);
}

bool event_log_epoch(struct store *store, uint32_t from, struct logged_epoch *epoch, struct error *error)
{
    SCOPED(scan) scan = scan_from(store, key_of(KEY_EPOCH, from));
    bool found = scan_next(&scan);
    *epoch = (struct logged_epoch){(uint32_t)scan.id};
    if (!(found ? take_epoch(&scan.fields, epoch, error) : scan_succeeded(&scan, error)))
        return false;
    /* RocksDB shows a write a moment before it has been synced. */
    uint64_t on_disk = events_state(store).end;
    if (epoch->end > on_disk)
        store_settle(store);
    return true;
}

bool event_log_require_epoch(struct store *store, uint32_t number, struct logged_epoch *epoch, struct error *error)
{
    return event_log_epoch(store, number, epoch, error) &&
           (epoch->number == number ||
            error_set(error, "the store is damaged: the event log has no record of epoch %u", number));
}

/* ---- The writer's side ---- */

static void enter_epoch(struct event_state *state, const struct cut *cut)
{
    if (state->epoch == cut->epoch.number)
        return;
    state->epoch = cut->epoch.number;
    state->epoch_first = state->end;
}

static void append_cut(struct store_batch *batch, struct event_state *state, nanos now)
{
    const struct batch_events *events = &batch->events;
    const char *bytes = events->bursts.data;
    enter_epoch(state, &events->cut);
    state->committed = GREATER(state->committed, now);
    for (size_t i = 0; i < events->blocks.count; i++) {
        struct block_entry entry = events->blocks.items[i];
        entry.end = state->end + (entry.end - entry.first);
        entry.first = state->end;
        entry.committed = state->committed;
        entry.latest_so_far = state->latest = GREATER(state->latest, entry.latest);
        entry.epoch = state->epoch;
        entry.node = events->cut.node;
        block_put(batch, &entry, bytes);
        bytes += entry.bytes;
        state->end = entry.end;
        state->bytes += entry.bytes;
    }
    put_epoch(batch, &events->cut.epoch, state);
}

bool events_append(struct store_batch *batch, struct event_state *state, nanos now)
{
    const struct batch_events *events = &batch->events;
    if (events->pruned && events->pruned_from < state->first)
        return error_set_code(&batch->error, STORE_EXPIRED, "retention has deleted the events already");
    state->bytes -= events->pruned_bytes;
    if (events->has_floor)
        state->floor = events->floor;
    if (events->is_cut && events->cut.epoch.number)
        append_cut(batch, state, now);
    if (events->blocks.count || events->has_floor || events->pruned)
        events_put_state(batch, state);
    return true;
}

enum log_health event_log_health(struct store *store, struct error *error)
{
    pthread_mutex_lock(&store->lock);
    enum log_health health = store->queued_event_bytes > MAX_QUEUED_BYTES ? LOG_BEHIND : LOG_HEALTHY;
    if (store->cut_failure.message[0]) {
        *error = store->cut_failure;
        health = error->code == STORE_DISK_FULL ? LOG_FULL : LOG_BROKEN;
    }
    pthread_mutex_unlock(&store->lock);
    /* With a margin, so that what is let in can also be written. */
    return health >= LOG_FULL || store_has_room(store, MIB, store->options.reserve, error) ? health : LOG_FULL;
}

static bool is_expired(const struct store_options *options, const struct event_state *state,
                       const struct block_entry *entry, nanos now)
{
    return entry->end <= state->floor && (nanos_add(entry->committed, options->event_age) < now ||
                                          state->bytes - entry->bytes >= options->event_bytes);
}

bool events_expire(struct store_batch *batch, struct event_state *state, nanos now, struct error *error)
{
    struct block_entry entries[ENTRIES_AT_ONCE];
    for (size_t done = 0, count = 1; state->first < state->end && done < MAX_EXPIRED_AT_ONCE; count = ENTRIES_AT_ONCE) {
        if (!entries_get(batch->store, state->first, entries, &count, error))
            return false;
        for (const struct block_entry *entry = entries; entry < entries + count; entry++, done++) {
            if (entry->end > state->end || !is_expired(&batch->store->options, state, entry, now))
                return true;
            store_delete_key(batch, key_of(KEY_BLOCK_ENTRY, entry->end));
            state->first = entry->end;
            state->bytes -= entry->bytes;
            state->expired_until = entry->latest_so_far;
        }
    }
    return true;
}
