#include "matcher/rete/records.h"

#include "base/arena.h"

#include <sys/mman.h>

#define FIRST_LINES 64
#define LINES_AT_ONCE 16
/* A small table costs little memory. Past this it moves, once, to huge pages, since its reads are all at random. */
#define SMALL_PAGED_LINES 8192
#define HUGE_PAGE_BYTES (2 * MIB)

_Static_assert(sizeof(struct record_line) == CACHE_LINE, "a line is fetched at once");

static size_t huge_paged_bytes(const struct records *records)
{
    return round_up(records->capacity * sizeof *records->lines, HUGE_PAGE_BYTES);
}

static size_t reserved_bytes(const struct records *records)
{
    return SMALL_PAGED_LINES * sizeof *records->lines + HUGE_PAGE_BYTES + huge_paged_bytes(records) +
           records->capacity * sizeof *records->overflows;
}

static struct record_line *huge_paged_lines(const struct records *records)
{
    char *after = (char *)((struct record_line *)records->memory + SMALL_PAGED_LINES);
    return (struct record_line *)(after + (round_up((uintptr_t)after, HUGE_PAGE_BYTES) - (uintptr_t)after));
}

bool records_init(struct records *records, size_t most, struct error *error)
{
    *records = (struct records){
        .mask = FIRST_LINES - 1, .line_count = FIRST_LINES, .capacity = most / RECORDS_PER_LINE + FIRST_LINES};
    records->lines = records->memory = memory_reserve(reserved_bytes(records), false);
    if (!records->memory)
        return error_no_memory(error);
    madvise(huge_paged_lines(records), huge_paged_bytes(records), MADV_HUGEPAGE);
    records->overflows = (struct record **)((char *)huge_paged_lines(records) + huge_paged_bytes(records));
    return true;
}

void records_destroy(struct records *records)
{
    memory_release(records->memory, reserved_bytes(records));
    *records = (struct records){0};
}

/* ---- Overflow ---- */

static struct record **overflow_of(const struct records *records, const struct record_line *line)
{
    return &records->overflows[line - records->lines];
}

static struct record *next_in_overflow(const struct record *record)
{
    return (struct record *)(record->place - IN_OVERFLOW);
}

static struct record *seek_in_overflow(struct record *record, const void *owner, uint64_t key)
{
    while (record && (record->key != key || record->owner != owner))
        record = next_in_overflow(record);
    return record;
}

struct record *records_seek_overflow(const struct records *records, const struct record_line *line, const void *owner,
                                     uint64_t key)
{
    return seek_in_overflow(*overflow_of(records, line), owner, key);
}

void records_add_overflow(struct records *records, struct record_line *line, struct record *record)
{
    struct record **first = overflow_of(records, line);
    record->place = (line->has_overflow ? (uintptr_t)*first : 0) + IN_OVERFLOW;
    *first = record;
    line->has_overflow = true;
}

void records_remove_overflow(struct records *records, const struct record *record)
{
    struct record_line *line = records_home(records, record->owner, record->key).line;
    struct record **first = overflow_of(records, line), *before = *first;
    if (before == record) {
        *first = next_in_overflow(record);
        line->has_overflow = *first;
        return;
    }
    while (next_in_overflow(before) != record)
        before = next_in_overflow(before);
    before->place = record->place;
}

struct record *records_find_next(const struct records *records, const struct record *record)
{
    if (record->place & IN_OVERFLOW)
        return seek_in_overflow(next_in_overflow(record), record->owner, record->key);
    struct record_home home = records_home(records, record->owner, record->key);
    size_t slot = record->place % CACHE_LINE / sizeof(struct record *);
    uint64_t later_slots = TAG_MARKS << 8 * (slot + 1);
    return records_seek(records, home.line, home_candidates(home) & later_slots, record->owner, record->key);
}

/* ---- Growing ---- */

static void rehash(struct records *records, struct record *record)
{
    records_place(records, records_home(records, record->owner, record->key), record);
}

/* The line that has had the records of this one so far. */
static struct record_line *parent_of(const struct records *records, size_t line)
{
    return &records->lines[line ^ (size_t)1 << (63 - __builtin_clzll(line))];
}

static void add_line(struct records *records)
{
    struct record_line *parent = parent_of(records, records->line_count), old = *parent;
    /* It is zero already, but a fresh page that is read before it is written faults twice. */
    records->lines[records->line_count] = (struct record_line){0};
    records->mask |= records->line_count++;
    struct record *overflow = old.has_overflow ? *overflow_of(records, parent) : NULL;
    if (overflow)
        *overflow_of(records, parent) = NULL;
    *parent = (struct record_line){0};
    for (uint64_t slots = line_tags(&old) & TAG_MARKS; slots; slots &= slots - 1)
        rehash(records, old.slots[first_slot(slots)]);
    for (struct record *next; overflow; overflow = next) {
        next = next_in_overflow(overflow);
        rehash(records, overflow);
    }
}

void records_grow(struct records *records)
{
    size_t wanted = LESSER(records->line_count + LINES_AT_ONCE, records->capacity);
    if (UNLIKELY(wanted > SMALL_PAGED_LINES && records->lines == records->memory))
        records->lines = memcpy(huge_paged_lines(records), records->lines, SMALL_PAGED_LINES * sizeof *records->lines);
    while (records->line_count < wanted) {
        /* The records that the next call will move, and the line of the call after that. */
        const struct record_line *ahead = parent_of(records, records->line_count + LINES_AT_ONCE);
        for (size_t slot = 0; slot < LINE_SLOTS; slot++)
            __builtin_prefetch(ahead->tags[slot] ? (const void *)ahead->slots[slot] : ahead, 1);
        __builtin_prefetch(ahead + LINES_AT_ONCE, 1);
        add_line(records);
    }
}

void keyed_add(struct records *records, struct keyed_record *keyed, char *room, const void *owner, struct key key)
{
    keyed->length = (uint32_t)key.bytes.length;
    keyed->offset = (uint32_t)(room - (char *)keyed);
    if (key.bytes.length)
        memcpy(room, key.bytes.data, key.bytes.length);
    records_add(records, &keyed->record, owner, key.hash);
}
