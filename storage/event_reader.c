/* Reading the event log, and finding places in it. */
#include "base/alloc.h"
#include "base/events/control_message.h"
#include "storage/event_blocks.h"
#include "storage/event_log.h"
#include "storage/internal.h"

#include <inttypes.h>

#define TOKEN_FORMAT 'e' /* for messages only */
#define ENTRIES_AT_ONCE 64

struct event_reader {
    struct store *store;
    uint64_t position, end;
    nanos since, until;
    bool with_control;

    struct block_entry entries[ENTRIES_AT_ONCE];
    size_t entry_count, next_entry;

    struct block_entry entry; /* of the open block */
    struct text block;
    struct byte_reader rest;
    nanos previous_arrival;

    struct stored_burst burst; /* the open one, which ends at `burst_end` */
    uint64_t burst_end;
    bool after_gap;
    nanos earliest_deleted, latest_deleted;
    struct datagram datagrams[BURST_MAX_DATAGRAMS];
};

static bool check_kept(struct store *store, uint64_t position, struct error *error)
{
    struct event_state state = events_state(store);
    if (position >= state.first)
        return true;
    struct token token = store_write_token(TOKEN_FORMAT, store_identity_at(store, true, position), position);
    struct buffer until = LOCAL_BUFFER(64);
    if (state.expired_until != NANOS_MIN) {
        buffer_add_string(&until, ", with events up to ");
        timestamp_write(&until, state.expired_until);
    }
    return error_set_code(error, STORE_EXPIRED,
                          "retention has deleted the %" PRIu64 " messages that came after token %s%s; start again "
                          "without the token, and raise --retain-events or --retain-events-size to keep more",
                          state.first - position, token.text, buffer_string(&until));
}

bool event_log_find_time(struct store *store, nanos time, uint64_t *position, struct error *error)
{
    struct event_state state = events_state(store);
    uint64_t low = state.first;
    for (uint64_t high = state.end; low < high;) {
        uint64_t probe = low + (high - low) / 2;
        struct block_entry entry;
        if (!entries_get(store, probe, &entry, &(size_t){1}, error)) {
            low = events_state(store).first;
            if (probe >= low)
                return false;
        } else if (entry.latest_so_far < time) {
            low = entry.end;
        } else {
            high = entry.first;
        }
    }
    *position = low;
    return true;
}

bool event_log_each_block(struct store *store, uint64_t position, uint64_t end, block_times_fn *visit, void *context,
                          struct error *error)
{
    struct block_entry entries[ENTRIES_AT_ONCE];
    for (end = LESSER(end, events_state(store).end); position < end;) {
        size_t count = COUNT_OF(entries);
        bool read = entries_get(store, position, entries, &count, error);
        if (!check_kept(store, position, error) || !read)
            return false;
        for (size_t i = 0; i < count && position < end; position = entries[i++].end)
            if (!visit(context, entries[i].end, entries[i].earliest, entries[i].latest, error))
                return false;
    }
    return true;
}

struct event_reader *event_reader_create(struct store *store, uint64_t position, uint64_t end, struct error *error)
{
    if (!check_kept(store, position, error))
        return NULL;
    return NEW(struct event_reader, error, store, position, end, NANOS_MIN, NANOS_MAX, .earliest_deleted = NANOS_MAX,
               .latest_deleted = NANOS_MIN);
}

void event_reader_free(struct event_reader *reader)
{
    if (reader)
        free((char *)reader->block.data);
    free(reader);
}

void event_reader_restrict(struct event_reader *reader, nanos since, nanos until)
{
    reader->since = since;
    reader->until = until;
}

bool event_reader_take_deleted(struct event_reader *reader, nanos *earliest, nanos *latest)
{
    *earliest = reader->earliest_deleted;
    *latest = reader->latest_deleted;
    reader->earliest_deleted = NANOS_MAX;
    reader->latest_deleted = NANOS_MIN;
    return *earliest <= *latest;
}

uint64_t event_reader_position(const struct event_reader *reader)
{
    return reader->position;
}

void event_reader_include_control(struct event_reader *reader)
{
    reader->with_control = true;
}

static bool is_wanted(const struct event_reader *reader, nanos earliest, nanos latest)
{
    return latest >= reader->since && earliest <= reader->until;
}

static void skip_to(struct event_reader *reader, uint64_t position)
{
    reader->position = GREATER(reader->position, LESSER(position, reader->end));
}

static bool open_next_block(struct event_reader *reader, struct error *error)
{
    if (reader->next_entry == reader->entry_count) {
        size_t count = ENTRIES_AT_ONCE;
        if (!entries_get(reader->store, reader->position, reader->entries, &count, error))
            return false;
        reader->next_entry = 0;
        reader->entry_count = count;
    }
    struct block_entry entry = reader->entries[reader->next_entry];
    bool wanted = is_wanted(reader, entry.earliest, entry.latest);
    struct text block = {0};
    if (wanted && !block_get(reader->store, &entry, &block, error))
        return false;
    free((char *)reader->block.data);
    reader->next_entry++;
    reader->entry = entry;
    reader->block = block;
    reader->rest = (struct byte_reader){block};
    reader->previous_arrival = 0;
    reader->burst_end = entry.first;
    reader->after_gap |= entry.after_gap && reader->position == entry.first;
    if (!wanted)
        skip_to(reader, entry.end);
    return true;
}

static bool open_next_burst(struct event_reader *reader, struct error *error)
{
    reader->burst = burst_get(&reader->rest, &reader->previous_arrival);
    struct logged_burst *head = &reader->burst.head;
    head->position = reader->burst_end;
    head->first.epoch = reader->entry.epoch;
    head->first.node = reader->entry.node;
    reader->burst_end += head->count;
    reader->after_gap |= head->after_gap && reader->position == head->position;
    bool whole = !reader->rest.failed && reader->burst_end <= reader->entry.end;
    if (whole && (reader->burst_end <= reader->position || !is_wanted(reader, head->earliest, head->latest)))
        skip_to(reader, reader->burst_end);
    else if (!whole || !datagrams_unpack(reader->burst.packed, reader->datagrams, head->count))
        return store_damaged("a burst of events is unreadable", error);
    return true;
}

/* The next datagrams of the open burst, up to one that has been deleted. There may be none. */
static void take_run(struct event_reader *reader, struct logged_burst *run)
{
    const struct stored_burst *burst = &reader->burst;
    if (burst->deleted) {
        reader->earliest_deleted = LESSER(reader->earliest_deleted, burst->head.earliest);
        reader->latest_deleted = GREATER(reader->latest_deleted, burst->head.latest);
    }
    size_t from = reader->position - burst->head.position;
    size_t limit = LESSER(reader->burst_end, reader->end) - burst->head.position;
    while (from < limit && burst->deleted >> from & 1)
        from++;
    size_t to = burst->deleted ? from : limit;
    while (to < limit && !(burst->deleted >> to & 1))
        to++;
    *run = burst->head;
    run->position += from;
    run->first.number += from;
    run->count = to - from;
    if (run->count && !reader->with_control && datagram_is_control(reader->datagrams + from))
        run->count = 0;
    run->replicated = run->count ? run->replicated >> from : 0;
    run->datagrams = reader->datagrams + from;
    run->after_gap = reader->after_gap;
    reader->after_gap &= !run->count;
    reader->position = burst->head.position + to;
}

bool event_reader_next(struct event_reader *reader, struct logged_burst *burst, struct error *error)
{
    for (burst->count = 0; !burst->count && reader->position < reader->end;) {
        if (reader->position < reader->burst_end) {
            take_run(reader, burst);
        } else if (reader->position < reader->entry.end) {
            if (!open_next_burst(reader, error))
                return false;
        } else if (reader->position >= events_state(reader->store).end) {
            break;
        } else {
            uint64_t position = reader->position;
            bool opened = open_next_block(reader, error);
            /* Second, because retention may delete the block at any moment before it has been read. */
            if (!check_kept(reader->store, position, error) || !opened)
                return false;
        }
    }
    return true;
}
