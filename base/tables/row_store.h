/* The inside of a table's store, for this folder. table_version.h says how it works. */
#pragma once

#include "base/tables/table_row.h"

#include <stdatomic.h>

/* A cell of the index has the position of the newest row with some key, under the low bits of that key's hash. */
#define POSITION_BITS 40
#define POSITION_BYTES (POSITION_BITS / 8)
/* Positions start after this, so that 0 can mean none. */
#define FIRST_POSITION 1
/* In place of a row's flags: the position of the key's previous row follows, and then the row. */
#define ROW_HAS_PREVIOUS 0x80

#define FILTER_LINE_BITS (CACHE_LINE * 8)

struct edit_mark {
    uint32_t generation;
    uint64_t end;
};

struct row_store {
    /* Fixed when it is made. */
    uint64_t seed; /* so that nobody who supplies keys can choose ones that collide */
    _Atomic uint64_t *index;
    size_t cell_count;
    _Atomic uint8_t *filter;
    size_t line_count;
    char *rows;
    struct edit_mark *marks;
    struct table_columns columns;
    struct text name;
    bool has_past;
    size_t size; /* of the mapping that starts with `index` */

    /* For IPv4 and IPv6, the lengths of prefix that any row has had: a bit for each byte in which some end, and for
     * each byte a bit for each length, the shortest lowest. The length 0 is apart. */
    struct prefix_lengths {
        _Atomic uint16_t bytes;
        _Atomic uint8_t within[16];
        atomic_bool zero;
    } lengths[2];

    /* The writer's. */
    CACHE_ALIGNED uint64_t end, capacity;
    size_t key_count, key_capacity;
    uint32_t mark_count, mark_capacity;

    _Atomic uint32_t references;
    struct field fields[]; /* and then their names and the table's */
};

static inline size_t scale_hash(uint64_t hash, size_t count)
{
    return (size_t)((unsigned __int128)hash * count >> 64);
}

static ALWAYS_INLINE uint64_t store_hash(const struct row_store *store, struct text key)
{
    return key.length > 8 ? XXH3_64bits_withSeed(key.data, key.length, store->seed)
                          : hash_word(hash_text(key) ^ store->seed);
}

static inline uint64_t cell_position(uint64_t cell)
{
    return cell & (((uint64_t)1 << POSITION_BITS) - 1);
}

static inline bool cell_may_be(uint64_t cell, uint64_t hash)
{
    return (cell ^ hash << POSITION_BITS) >> POSITION_BITS == 0;
}

/* Reads the row at a position, and returns the position after it. */
static ALWAYS_INLINE uint64_t store_read_row(const struct row_store *store, uint64_t position, struct table_row *row)
{
    if (UNLIKELY(store->rows[position] & ROW_HAS_PREVIOUS))
        position += 1 + POSITION_BYTES;
    struct byte_reader in = {{store->rows + position, store->capacity - position}};
    *row = table_row_read(&in);
    return store->capacity - in.rest.length;
}

/* The key's cell, or the free one where it belongs. `*position` is that of its newest row, which is read, or 0. */
_Atomic uint64_t *store_find_cell(const struct row_store *store, struct text key, uint64_t hash, uint64_t *position,
                                  struct table_row *row);

/* Where the filter has the prefixes that end within one byte of an address. Many such sets overlap in a line, each
 * turned by its own amount. */
struct filter_line {
    _Atomic uint8_t *bits;
    unsigned turn;
};

static ALWAYS_INLINE struct filter_line store_filter_line(const struct row_store *store, const struct network *address,
                                                          unsigned byte)
{
    uint64_t before = le_load((const char *)address->bytes, 8), seed = store->seed;
    if (byte >= 8) {
        seed = hash_word(seed ^ before);
        before = le_load((const char *)address->bytes + 8, 8);
    }
    before = (before & (((uint64_t)1 << byte % 8 * 8) - 1)) << 8 | byte << 1 | (address->size == 16);
    uint64_t hash = hash_word(before ^ seed);
    return (struct filter_line){store->filter + scale_hash(hash, store->line_count) * CACHE_LINE, (unsigned)hash};
}

/* For a prefix that has the first `bits`, from 1 to 8, of the byte `value`. */
static inline unsigned filter_bit(struct filter_line line, unsigned value, unsigned bits)
{
    return (((0x100 | value) >> (8 - bits)) + line.turn) % FILTER_LINE_BITS;
}
