/* A shard's one hash table, in which every join, group and suppress time is found by its owner and key. Its *lines* are
 * cache lines of seven slots, each with a byte of its record's hash as a tag. So finding, adding and removing a record
 * read no other record, and take no branch that a collision could mispredict. The few records that find their line
 * full go in a list beside it, so adding cannot fail. It grows by a few lines at a time (linear hashing), and never
 * pauses to rehash. */
#pragma once

#include "base/error.h"
#include "base/hash.h"

#include <endian.h>

#define RECORDS_PER_LINE 2 /* on average; those that are yet to be split have up to twice as many */
#define LINE_SLOTS 7
#define TAG_MARK 0x80                          /* in every tag, so that a free slot's is unlike any */
#define TAG_MARKS UINT64_C(0x0080808080808080) /* of all the slots */
#define IN_OVERFLOW 1

struct record {
    uintptr_t place; /* the offset of its slot in the table; or IN_OVERFLOW plus the address of the next there */
    const void *owner;
    uint64_t key;
};

struct record_line {
    struct record *slots[LINE_SLOTS];
    uint8_t tags[LINE_SLOTS]; /* 0 for a free slot */
    bool has_overflow;
};

struct records {
    struct record_line *lines;
    size_t mask; /* one less than a power of two, of which `line_count` is at least half */
    size_t line_count;
    size_t count;
    size_t capacity;           /* reserved, in lines */
    struct record **overflows; /* a list for each line */
    void *memory;
};

bool records_init(struct records *records, size_t most, struct error *error);
void records_destroy(struct records *records);

/* Where an owner and key belong, until a record is next added. */
struct record_home {
    struct record_line *line;
    uint64_t tag;
};

static inline struct record_home records_home(const struct records *records, const void *owner, uint64_t key)
{
    /* Most keys are hashes already, so one folded product mixes enough. */
    unsigned __int128 product = (unsigned __int128)(key + (uintptr_t)owner) * 0x9e3779b97f4a7c15U;
    uint64_t hash = (uint64_t)(product >> 64) ^ (uint64_t)product, line = hash & records->mask;
    /* A line that is yet to be added is part of the one without its top bit. A branch here would be mispredicted. */
    line &= records->mask >> (line >= records->line_count);
    return (struct record_home){&records->lines[line], (uint64_t)product >> 57 | TAG_MARK};
}

static inline uint64_t line_tags(const struct record_line *line)
{
    uint64_t tags;
    memcpy(&tags, line->tags, sizeof tags);
    return le64toh(tags);
}

/* A set of slots is their part of TAG_MARKS. These are in use, and include all that have the tag. */
static inline uint64_t home_candidates(struct record_home home)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t differences = line_tags(home.line) ^ home.tag * ones;
    return (differences - ones) & ~differences & TAG_MARKS;
}

static inline size_t first_slot(uint64_t slots)
{
    return (unsigned)__builtin_ctzll(slots) / 8;
}

/* The same, with no branch for an empty set. */
static inline size_t first_or_last_slot(uint64_t slots)
{
    return first_slot(slots | UINT64_C(1) << 8 * (LINE_SLOTS - 1));
}

/* The first with this owner and key in the line's overflow. */
struct record *records_seek_overflow(const struct records *records, const struct record_line *line, const void *owner,
                                     uint64_t key);

static ALWAYS_INLINE struct record *records_seek(const struct records *records, const struct record_line *line,
                                                 uint64_t slots, const void *owner, uint64_t key)
{
    for (; slots; slots &= slots - 1) {
        struct record *record = line->slots[first_slot(slots)];
        if (LIKELY(record->key == key && record->owner == owner))
            return record;
    }
    return UNLIKELY(line->has_overflow) ? records_seek_overflow(records, line, owner, key) : NULL;
}

static inline struct record *records_find(const struct records *records, const void *owner, uint64_t key)
{
    struct record_home home = records_home(records, owner, key);
    return records_seek(records, home.line, home_candidates(home), owner, key);
}

/* Another with the same owner and key. Removing records does not change the order in which the rest are found. */
struct record *records_find_next(const struct records *records, const struct record *record);

/* The rare cases of the three below. */
void records_add_overflow(struct records *records, struct record_line *line, struct record *record);
void records_remove_overflow(struct records *records, const struct record *record);
void records_grow(struct records *records);

static inline void records_place(struct records *records, struct record_home home, struct record *record)
{
    uint64_t free_slots = ~line_tags(home.line) & TAG_MARKS;
    if (UNLIKELY(!free_slots)) {
        records_add_overflow(records, home.line, record);
        return;
    }
    size_t slot = first_slot(free_slots);
    record->place = (uintptr_t)&home.line->slots[slot] - (uintptr_t)records->lines;
    home.line->slots[slot] = record;
    home.line->tags[slot] = (uint8_t)home.tag;
}

/* `home` is that of the owner and key. */
static inline void records_add_at(struct records *records, struct record_home home, struct record *record,
                                  const void *owner, uint64_t key)
{
    record->owner = owner;
    record->key = key;
    records_place(records, home, record);
    if (UNLIKELY(++records->count > records->line_count * RECORDS_PER_LINE))
        records_grow(records);
}

static inline void records_add(struct records *records, struct record *record, const void *owner, uint64_t key)
{
    records_add_at(records, records_home(records, owner, key), record, owner, key);
}

static inline void records_remove(struct records *records, const struct record *record)
{
    uintptr_t place = record->place;
    records->count--;
    if (UNLIKELY(place & IN_OVERFLOW))
        records_remove_overflow(records, record);
    else
        records->lines[place / CACHE_LINE].tags[place % CACHE_LINE / sizeof(struct record *)] = 0;
}

static ALWAYS_INLINE void records_prefetch_removal(const struct records *records, const struct record *record)
{
    __builtin_prefetch((const void *)((uintptr_t)records->lines + record->place), 1);
}

/* Values spelt so that equal keys have equal bytes. */
struct key {
    uint64_t hash;
    struct text bytes;
};

/* A record that keeps its key's bytes, for where two keys must never be taken for one. */
struct keyed_record {
    struct record record;
    uint32_t length;
    uint32_t offset; /* of the bytes, from this struct */
};

static inline struct key keyed_key(const struct keyed_record *keyed)
{
    return (struct key){keyed->record.key, {(const char *)keyed + keyed->offset, keyed->length}};
}

static inline struct keyed_record *keyed_seek(const struct records *records, struct record *record, struct text bytes)
{
    while (record && UNLIKELY(!text_equal(keyed_key((struct keyed_record *)record).bytes, bytes)))
        record = records_find_next(records, record);
    return (struct keyed_record *)record;
}

static inline struct keyed_record *keyed_find(const struct records *records, const void *owner, struct key key)
{
    return keyed_seek(records, records_find(records, owner, key.hash), key.bytes);
}

/* Another with the same owner and key. */
static inline struct keyed_record *keyed_find_next(const struct records *records, const struct keyed_record *keyed)
{
    return keyed_seek(records, records_find_next(records, &keyed->record), keyed_key(keyed).bytes);
}

/* `room` is after `keyed` in the same block, and takes the key's bytes. */
void keyed_add(struct records *records, struct keyed_record *keyed, char *room, const void *owner, struct key key);
