/* Reading a table as it stood at one moment. */
#include "base/tables/row_store.h"
#include "base/tables/table_version.h"

struct table_state table_as_of(const struct table_version *version, uint32_t generation)
{
    const struct row_store *store = version->store;
    if (!store)
        return (struct table_state){0};
    if (LIKELY(generation >= version->last))
        return (struct table_state){store, &store->columns, version->end};
    uint32_t low = 0, high = version->edits - 1;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(store->marks[middle].generation <= generation ? &low : &high) = middle;
    }
    return (struct table_state){store, &store->columns, store->marks[low].end};
}

static inline size_t next_cell(const struct row_store *store, size_t at)
{
    return at + 1 < store->cell_count ? at + 1 : 0;
}

/* Moves on to the first cell that is free or may have this hash, and returns the position in it. */
static ALWAYS_INLINE uint64_t seek(const struct row_store *store, uint64_t hash, size_t *at)
{
    for (;; *at = next_cell(store, *at)) {
        uint64_t cell = atomic_load_explicit(&store->index[*at], memory_order_acquire);
        if (!cell || cell_may_be(cell, hash))
            return cell_position(cell);
    }
}

static ALWAYS_INLINE _Atomic uint64_t *find_cell(const struct row_store *store, struct text key, uint64_t hash,
                                                 uint64_t *position, struct table_row *row)
{
    size_t at = scale_hash(hash, store->cell_count);
    for (; (*position = seek(store, hash, &at)); at = next_cell(store, at)) {
        store_read_row(store, *position, row);
        if (text_equal(row->key, key))
            break;
    }
    return &store->index[at];
}

_Atomic uint64_t *store_find_cell(const struct row_store *store, struct text key, uint64_t hash, uint64_t *position,
                                  struct table_row *row)
{
    return find_cell(store, key, hash, position, row);
}

/* The position of the key's row, or 0. */
static ALWAYS_INLINE uint64_t find(const struct table_state *table, struct text key, uint64_t hash,
                                   struct table_row *row)
{
    const struct row_store *store = table->store;
    uint64_t position;
    find_cell(store, key, hash, &position, row);
    while (UNLIKELY(position >= table->end)) {
        const char *newer = store->rows + position;
        if (!(*newer & ROW_HAS_PREVIOUS))
            return 0;
        position = le_load(newer + 1, POSITION_BYTES);
        store_read_row(store, position, row);
    }
    return position && !row->removed ? position : 0;
}

bool table_get(const struct table_state *table, struct text key, struct table_row *row)
{
    return table->store && find(table, key, store_hash(table->store, key), row);
}

static bool is_in_effect(const struct table_state *table, uint64_t position, const struct table_row *row)
{
    return !row->removed &&
           find(table, row->key, store_hash(table->store, row->key), &(struct table_row){0}) == position;
}

static bool walk(const struct table_state *table, bool only_expiring, uint64_t *position, uint64_t *start,
                 struct table_row *row)
{
    while ((*start = GREATER(*position, FIRST_POSITION)) < table->end) {
        *position = store_read_row(table->store, *start, row);
        if ((row->expires || !only_expiring) && is_in_effect(table, *start, row))
            return true;
    }
    return false;
}

bool table_next_row(const struct table_state *table, uint64_t *position, struct table_row *row)
{
    return walk(table, false, position, &(uint64_t){0}, row);
}

bool table_next_expiring(const struct table_state *table, uint64_t *position, uint64_t *start, struct table_row *row)
{
    return walk(table, true, position, start, row);
}

bool table_row_at(const struct table_state *table, uint64_t start, struct table_row *row)
{
    store_read_row(table->store, start, row);
    return is_in_effect(table, start, row);
}

/* ---- Many keys at once. Each stage asks for the memory that the next will read. ---- */

static ALWAYS_INLINE void aim(struct table_probe *probe)
{
    const struct row_store *store = probe->table.store;
    probe->hash = store_hash(store, probe->sought);
    __builtin_prefetch(&store->index[scale_hash(probe->hash, store->cell_count)]);
}

static inline unsigned highest_bit(unsigned bits)
{
    return 31 - (unsigned)__builtin_clz(bits);
}

/* The greatest length up to `most` that a row which holds the address may have, or -1. */
static int longest_candidate(const struct row_store *store, const struct network *address, unsigned most)
{
    const struct prefix_lengths *lengths = &store->lengths[address->size == 16];
    unsigned bytes = atomic_load_explicit(&lengths->bytes, memory_order_relaxed) & ((1U << (most + 7) / 8) - 1);
    while (bytes) {
        unsigned byte = highest_bit(bytes), value = address->bytes[byte];
        struct filter_line line = store_filter_line(store, address, byte);
        unsigned within = atomic_load_explicit(&lengths->within[byte], memory_order_relaxed) &
                          ((1U << LESSER(most - byte * 8, 8)) - 1);
        while (within) {
            unsigned last = highest_bit(within), bit = filter_bit(line, value, last + 1);
            if (atomic_load_explicit(&line.bits[bit / 8], memory_order_relaxed) >> bit % 8 & 1)
                return (int)(byte * 8 + last + 1);
            within ^= 1U << last;
        }
        bytes ^= 1U << byte;
    }
    return atomic_load_explicit(&lengths->zero, memory_order_relaxed) ? 0 : -1;
}

static bool aim_at_prefix(struct table_probe *probe, unsigned most)
{
    int prefix = longest_candidate(probe->table.store, &probe->address, most);
    if (prefix < 0)
        return false;
    probe->address.prefix = (uint8_t)prefix;
    probe->sought = table_key_of_network(&probe->address, (unsigned)prefix, &probe->room);
    aim(probe);
    return true;
}

static bool begin(struct table_probe *probe)
{
    const struct row_store *store = probe->table.store;
    probe->found = false;
    if (!store)
        return false;
    if (store->columns.key != TABLE_NETWORK) {
        probe->address.prefix = 0;
        if (!table_key_of(&store->columns, &probe->key, &probe->room, &probe->sought))
            return false;
        aim(probe);
        return true;
    }
    if (probe->key.kind != VALUE_STRING || !address_parse(value_text(&probe->key), &probe->address))
        return false;
    const struct prefix_lengths *lengths = &store->lengths[probe->address.size == 16];
    unsigned bytes = atomic_load_explicit(&lengths->bytes, memory_order_relaxed), last = probe->address.size - 1U;
    /* Where every row is a whole address, the filter would only cost another cache miss. */
    if (bytes == 1U << last && atomic_load_explicit(&lengths->within[last], memory_order_relaxed) == 0x80 &&
        !atomic_load_explicit(&lengths->zero, memory_order_relaxed)) {
        probe->sought = table_key_of_network(&probe->address, probe->address.size * 8U, &probe->room);
        probe->address.prefix = 0;
        aim(probe);
        return true;
    }
    /* The lines of the first two bytes are few, and stay in the cache. */
    for (bytes &= ~3U; bytes; bytes &= bytes - 1)
        __builtin_prefetch(store_filter_line(store, &probe->address, (unsigned)__builtin_ctz(bytes)).bits);
    return true;
}

void table_look_up(struct table_probe *probes, size_t count)
{
    struct table_probe *open[TABLE_MAX_PROBES];
    size_t begun = 0;
    for (size_t i = 0; i < count; i++)
        if (begin(&probes[i]))
            open[begun++] = &probes[i];
    count = 0;
    for (size_t i = 0; i < begun; i++)
        if (!open[i]->address.prefix || aim_at_prefix(open[i], open[i]->address.prefix))
            open[count++] = open[i];
    while (count) {
        for (size_t i = 0; i < count; i++) {
            const struct row_store *store = open[i]->table.store;
            size_t at = scale_hash(open[i]->hash, store->cell_count);
            __builtin_prefetch(store->rows + seek(store, open[i]->hash, &at));
        }
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            struct table_probe *probe = open[i];
            probe->found = find(&probe->table, probe->sought, probe->hash, &probe->row);
            if (!probe->found && probe->address.prefix && aim_at_prefix(probe, probe->address.prefix - 1U))
                open[left++] = probe;
        }
        count = left;
    }
}
