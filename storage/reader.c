#include "storage/reader.h"

#include "base/alloc.h"
#include "storage/internal.h"

#include <inttypes.h>
#include <stdlib.h>

#define TOKEN_FORMAT 't'
#define IDENTITY_DIGITS 8
#define POSITION_DIGITS 16
#define PLAIN_TOKEN_BYTES (1 + IDENTITY_DIGITS + POSITION_DIGITS)
#define EACH_BYTE 0x0101010101010101ULL
#define SPARSE_AT_ONCE 64

struct store_reader {
    struct store *store;
    struct store_filter filter;
    struct store_place place;
    uint64_t missed_from, missed;

    struct buffer copy;         /* of a block, or of some of the sparse run with a position before each notification */
    struct byte_reader records; /* those of it from the reader's position on */
    uint64_t copy_end;          /* the position up to which it has all that is kept */
    bool is_sparse;
};

/* Each match that is read gets a token, and printf would take longer than all the rest. */
static ALWAYS_INLINE void write_hex(char *digits, size_t count, uint64_t number)
{
    for (; count; count -= 8, number >>= 32) {
        /* Eight digits at once: each four bits get a byte, and those past 9 move up to the letters. */
        uint64_t word = (uint32_t)number;
        word = (word | word << 16) & 0x0000ffff0000ffff;
        word = (word | word << 8) & 0x00ff00ff00ff00ff;
        word = (word | word << 4) & 15 * EACH_BYTE;
        word += '0' * EACH_BYTE + ((word + 6 * EACH_BYTE) >> 4 & EACH_BYTE) * ('a' - '0' - 10);
        le_store(digits + count - 8, __builtin_bswap64(word), 8);
    }
}

struct token store_write_token(char kind, uint32_t identity, uint64_t position)
{
    struct token token = {{kind}};
    write_hex(token.text + 1, IDENTITY_DIGITS, identity);
    write_hex(token.text + 1 + IDENTITY_DIGITS, POSITION_DIGITS, position);
    return token;
}

static bool parse_hex(const char *digits, size_t count, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < count; i++) {
        char digit = digits[i];
        if (!ascii_is_digit(digit) && (digit < 'a' || digit > 'f'))
            return false;
        *number = *number << 4 | (uint64_t)(ascii_is_digit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return true;
}

bool store_read_token(struct text token, char kind, uint32_t *identity, uint64_t *position)
{
    uint64_t number = 0;
    bool read = token.length == PLAIN_TOKEN_BYTES && token.data[0] == kind &&
                parse_hex(token.data + 1, IDENTITY_DIGITS, &number) &&
                parse_hex(token.data + 1 + IDENTITY_DIGITS, POSITION_DIGITS, position);
    *identity = (uint32_t)number;
    return read;
}

struct token store_token(const struct store *store, uint64_t position)
{
    return store_write_token(TOKEN_FORMAT, store_identity_at(store, false, position), position);
}

/* What has been accepted follows the position, where it matters. */
static bool read_place(struct text token, uint32_t *identity, struct store_place *place)
{
    *place = (struct store_place){0};
    if (token.length == PLAIN_TOKEN_BYTES + POSITION_DIGITS &&
        parse_hex(token.data + PLAIN_TOKEN_BYTES, POSITION_DIGITS, &place->accepted))
        token.length = PLAIN_TOKEN_BYTES;
    return store_read_token(token, TOKEN_FORMAT, identity, &place->position);
}

bool store_parse_place(struct store *store, struct text token, struct store_place *place, struct error *error)
{
    uint32_t identity;
    if (!read_place(token, &identity, place))
        return error_set_code(error, STORE_BAD_TOKEN,
                              "'%.*s' is not a token; use 'start', 'now' or the token of a notification",
                              (int)LESSER(token.length, 64), token.data);
    if (identity != store_identity_at(store, false, place->position) ||
        GREATER(place->position, place->accepted) > store_stats(store).end)
        return error_set_code(error, STORE_BAD_TOKEN,
                              "token %.*s was not given out by this store, or came after the backup that it was "
                              "restored from; resume from 'start' or 'now'",
                              TEXT_ARGS(token));
    return true;
}

bool store_token_is_ahead(struct store *store, struct text token)
{
    uint32_t identity;
    struct store_place place;
    return read_place(token, &identity, &place) && identity == store->identity &&
           GREATER(place.position, place.accepted) > store_stats(store).end;
}

static bool is_wanted(struct store_filter filter, const struct stored_notification *notification)
{
    return !filter.wants || filter.wants(filter.context, notification);
}

/* The position after which nothing that is wanted has been deleted. */
static bool find_last_loss(struct store *store, struct store_filter filter, uint64_t *until, struct error *error)
{
    uint64_t start = *until = 0;
    SCOPED(scan) scan = scan_from(store, key_of(KEY_LOSS, 0));
    for (struct sparse_record loss; scan_next(&scan);) {
        struct stored_notification name;
        if (!sparse_get(&scan.fields, &loss, &name, error))
            return false;
        if (loss.until > *until && is_wanted(filter, &name))
            *until = loss.until;
    }
    /* From RocksDB, and second: a record of loss goes in the same write that moves the start past it. */
    bool read = scan_succeeded(&scan, error) && store_get_counter(store, SPARSE_SPAN_KEY, &start, error);
    *until = GREATER(*until, start);
    return read;
}

bool store_check_kept(struct store *store, struct store_place place, struct store_filter filter, struct error *error)
{
    struct store_stats kept = store_stats(store);
    uint64_t from = GREATER(place.position, place.accepted), lost_until;
    if (from >= kept.first)
        return true;
    if (!find_last_loss(store, filter, &lost_until, error))
        return false;
    if (from >= GREATER(lost_until, kept.start))
        return true;
    uint64_t passed = kept.first - from, sparse = kept.count - (kept.end - kept.first);
    return error_set_code(error, STORE_EXPIRED,
                          "retention has deleted %s %" PRIu64 " notifications that came after token %s; resume from "
                          "'start' for the oldest that are kept, and raise --retain or --retain-size to keep more",
                          sparse ? "at least" : "the", passed > sparse ? passed - sparse : 1,
                          store_token(store, place.position).text);
}

void store_follow(struct store *store)
{
    store->followed_until = clock_monotonic() + SECOND;
}

bool store_is_followed(const struct store *store)
{
    return clock_monotonic() < store->followed_until;
}

bool store_wait(struct store *store, uint64_t position, nanos timeout)
{
    store_follow(store);
    nanos deadline = nanos_add(clock_monotonic(), timeout);
    HOLD_LOCK(&store->lock);
    while (store->log.end.position <= position && condition_wait_until(&store->progress, &store->lock, deadline))
        continue;
    return store->log.end.position > position;
}

bool store_reader_accept_loss(struct store_reader *reader, struct error *error)
{
    uint64_t until, start = store_stats(reader->store).start;
    bool read = find_last_loss(reader->store, reader->filter, &until, error);
    reader->place.accepted = GREATER(reader->place.accepted, GREATER(until, start));
    return read;
}

struct store_reader *store_reader_open(struct store *store, struct store_place place, struct store_filter filter,
                                       struct error *error)
{
    bool accepts_all = place.accepted == STORE_ACCEPT_ALL;
    struct store_reader *reader =
        NEW(struct store_reader, error, store, filter, {place.position, accepts_all ? 0 : place.accepted});
    if (!reader)
        return NULL;
    if (accepts_all && place.position < store_stats(store).first && !store_reader_accept_loss(reader, error)) {
        free(reader);
        return NULL;
    }
    reader->missed_from = reader->place.accepted;
    return reader;
}

void store_reader_free(struct store_reader *reader)
{
    if (!reader)
        return;
    buffer_free(&reader->copy);
    free(reader);
}

uint64_t store_reader_position(const struct store_reader *reader)
{
    return reader->place.position;
}

struct token store_reader_token(const struct store_reader *reader)
{
    struct token token = store_token(reader->store, reader->place.position);
    if (reader->place.accepted > reader->place.position)
        write_hex(token.text + PLAIN_TOKEN_BYTES, POSITION_DIGITS, reader->place.accepted);
    return token;
}

void store_reader_seek(struct store_reader *reader, uint64_t position)
{
    reader->place.position = position;
    reader->records = (struct byte_reader){0};
    reader->copy_end = 0;
}

uint64_t store_reader_take_missed(struct store_reader *reader)
{
    uint64_t missed = reader->missed;
    reader->missed = 0;
    return missed;
}

static bool load_sparse(struct store_reader *reader, const struct store_stats *kept, struct error *error)
{
    uint64_t end = kept->first; /* what lies past this was still in a block a moment ago */
    SCOPED(scan) scan = scan_from(reader->store, key_of(KEY_SPARSE, GREATER(reader->place.position, kept->start)));
    buffer_clear(&reader->copy);
    for (size_t count = 0; count < SPARSE_AT_ONCE && scan_next(&scan) && scan.id < end;) {
        struct sparse_record record;
        if (!sparse_get(&scan.fields, &record, &(struct stored_notification){0}, error))
            return false;
        bytes_put_varint(&reader->copy, scan.id);
        buffer_add_text(&reader->copy, record.notification);
        if (++count == SPARSE_AT_ONCE)
            end = scan.id + 1;
    }
    if (reader->copy.failed)
        return error_no_memory(error);
    /* The check is second, because retention may delete a notification at any moment before it has been read. */
    if (!scan_succeeded(&scan, error) || !store_check_kept(reader->store, reader->place, reader->filter, error))
        return false;
    reader->records = (struct byte_reader){buffer_text(&reader->copy)};
    reader->copy_end = end;
    return true;
}

static bool load(struct store_reader *reader, struct error *error)
{
    uint64_t wanted = reader->place.position;
    struct block block;
    bool found = wanted >= store_stats(reader->store).first &&
                 log_get_block(reader->store, wanted, &reader->copy, &block, error);
    struct store_stats kept = store_stats(reader->store);
    reader->is_sparse = wanted < kept.first;
    if (reader->is_sparse)
        return load_sparse(reader, &kept, error);
    if (!found)
        return false;
    reader->records = (struct byte_reader){block.records};
    reader->copy_end = block.span.end.position;
    for (uint64_t position = block.span.first.position; block.records.length && position < wanted; position++)
        notification_get(&reader->records);
    return true;
}

static void pass_over_deleted(struct store_reader *reader, uint64_t end)
{
    uint64_t from = GREATER(reader->place.position, reader->missed_from), to = LESSER(end, reader->place.accepted);
    reader->missed += to > from ? to - from : 0;
    reader->place.position = end;
}

enum store_read store_reader_next(struct store_reader *reader, struct stored_notification *notification,
                                  struct error *error)
{
    if (reader->place.position >= reader->copy_end && !load(reader, error))
        return STORE_READ_FAILED;
    if (!reader->records.rest.length) {
        pass_over_deleted(reader, reader->copy_end);
        return STORE_READ_PASSED;
    }
    if (reader->is_sparse)
        pass_over_deleted(reader, bytes_get_varint(&reader->records));
    *notification = notification_get(&reader->records);
    if (reader->records.failed) {
        store_damaged("a notification is unreadable", error);
        return STORE_READ_FAILED;
    }
    reader->place.position++;
    return is_wanted(reader->filter, notification) ? STORE_READ_FOUND : STORE_READ_PASSED;
}
