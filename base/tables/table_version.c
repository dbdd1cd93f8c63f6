/* Making versions: appending to a store, and moving to a new one. */
#include "base/tables/table_version.h"

#include "base/arena.h"
#include "base/scope.h"
#include "base/tables/row_store.h"

#include <stdlib.h>

#define LEAST_SPARE_ROWS 2048
#define LEAST_SPARE_BYTES MIB
#define FILTER_BITS_PER_KEY 32
#define HUGE_PAGES_FROM (8 * MIB)
#define PREFETCHED_ROWS 16

/* With these, the index starts half full and ends three quarters full. */
static size_t key_capacity_for(uint64_t rows)
{
    return rows + GREATER(rows / 2, LEAST_SPARE_ROWS);
}

static size_t index_bytes(size_t keys)
{
    return round_up((keys + keys / 3 + 1) * sizeof(uint64_t), CACHE_LINE);
}

static size_t filter_bytes(enum table_key key, size_t keys)
{
    return key == TABLE_NETWORK ? round_up(keys * FILTER_BITS_PER_KEY / 8, CACHE_LINE) : 0;
}

size_t table_memory(enum table_key key, uint64_t rows, uint64_t bytes)
{
    return rows ? index_bytes(key_capacity_for(rows)) + filter_bytes(key, key_capacity_for(rows)) + bytes : 0;
}

static struct text keep(struct buffer *room, struct text text)
{
    buffer_add_text(room, text);
    return (struct text){room->data + room->length - text.length, text.length};
}

static struct row_store *store_create(const struct table_edit *edit, uint64_t rows, uint64_t bytes)
{
    const struct table_columns *columns = &edit->columns;
    size_t names = edit->name.length, head = sizeof(struct row_store) + columns->count * sizeof(struct field);
    for (uint32_t i = 0; i < columns->count; i++)
        names += columns->fields[i].name.length;
    size_t keys = key_capacity_for(rows), index = index_bytes(keys), filter = filter_bytes(columns->key, keys);
    size_t marks = keys - rows, capacity = bytes + GREATER(bytes / 2, LEAST_SPARE_BYTES) + rows * (1 + POSITION_BYTES);
    size_t size = index + filter + marks * sizeof(struct edit_mark) + capacity;
    struct row_store *store = aligned_alloc(CACHE_LINE, round_up(head + names, CACHE_LINE));
    char *memory = store && !(capacity >> POSITION_BITS) ? memory_reserve(size, size >= HUGE_PAGES_FROM) : NULL;
    if (!memory) {
        free(store);
        return NULL;
    }
    *store = (struct row_store){.index = (_Atomic uint64_t *)memory,
                                .cell_count = index / sizeof(uint64_t),
                                .filter = (_Atomic uint8_t *)(memory + index),
                                .line_count = filter / CACHE_LINE,
                                .marks = (struct edit_mark *)(memory + index + filter),
                                .rows = memory + size - capacity,
                                .columns = {columns->key, columns->count, store->fields},
                                .size = size,
                                .end = FIRST_POSITION,
                                .capacity = capacity,
                                .key_capacity = keys,
                                .mark_capacity = (uint32_t)LESSER(marks, UINT32_MAX),
                                .references = 1};
    arc4random_buf(&store->seed, sizeof store->seed);
    struct buffer room = buffer_fixed((char *)store + head, names);
    store->name = keep(&room, edit->name);
    for (uint32_t i = 0; i < columns->count; i++)
        store->fields[i] = (struct field){keep(&room, columns->fields[i].name), columns->fields[i].kind};
    return store;
}

struct table_version table_retain(const struct table_version *version)
{
    if (version->store)
        version->store->references++;
    return *version;
}

void table_release(struct table_version *version)
{
    struct row_store *store = version->store;
    if (store && --store->references == 0) {
        memory_release((void *)store->index, store->size);
        free(store);
    }
    *version = (struct table_version){0};
}

struct text table_name(const struct table_version *version)
{
    return version->store->name;
}

const struct table_columns *table_columns(const struct table_version *version)
{
    return &version->store->columns;
}

bool table_has_past(const struct table_version *version)
{
    return version->store->has_past;
}

/* With one writer, a load and a store do. A reader that misses the bits has no use for the row either. */
#define SET_BITS(word, bits)                                                                                           \
    atomic_store_explicit(word, atomic_load_explicit(word, memory_order_relaxed) | (bits), memory_order_relaxed)

static void note_network(struct row_store *store, struct text key)
{
    struct network network = table_key_network(key);
    struct prefix_lengths *lengths = &store->lengths[network.size == 16];
    if (!network.prefix) {
        lengths->zero = true;
        return;
    }
    unsigned byte = (network.prefix - 1U) / 8, bits = network.prefix - byte * 8;
    struct filter_line line = store_filter_line(store, &network, byte);
    unsigned bit = filter_bit(line, network.bytes[byte], bits);
    SET_BITS(&line.bits[bit / 8], 1U << bit % 8);
    SET_BITS(&lengths->within[byte], 1U << (bits - 1));
    SET_BITS(&lengths->bytes, 1U << byte);
}

struct incoming {
    struct text bytes, key;
    bool removed;
    uint64_t hash;
};

static void append_row(struct table_version *version, const struct incoming *row)
{
    struct row_store *store = version->store;
    struct table_row old;
    uint64_t previous, position = store->end;
    _Atomic uint64_t *cell = store_find_cell(store, row->key, row->hash, &previous, &old);
    bool replaces = previous && !old.removed;
    if (row->removed && !replaces)
        return;
    char *at = store->rows + position;
    if (previous) {
        *at++ = (char)ROW_HAS_PREVIOUS;
        at = le_store(at, previous, POSITION_BYTES);
    } else {
        store->key_count++;
        if (store->columns.key == TABLE_NETWORK)
            note_network(store, row->key);
    }
    memcpy(at, row->bytes.data, row->bytes.length);
    store->end = (uint64_t)(at - store->rows) + row->bytes.length;
    /* Release: a reader that finds the cell can read the row, even if only to pass over it. */
    atomic_store_explicit(cell, row->hash << POSITION_BITS | position, memory_order_release);
    if (replaces) {
        const char *start = store->rows + previous;
        version->rows--;
        version->bytes -=
            (uint64_t)(text_end(old.cells) - start) - (*start & ROW_HAS_PREVIOUS ? 1 + POSITION_BYTES : 0);
    }
    version->rows += !row->removed;
    version->bytes += row->removed ? 0 : row->bytes.length;
}

static void append_rows(struct table_version *version, struct text rows)
{
    const struct row_store *store = version->store;
    for (struct byte_reader in = {rows}; in.rest.length;) {
        struct incoming run[PREFETCHED_ROWS];
        size_t count = 0;
        for (; count < COUNT_OF(run) && in.rest.length; count++) {
            const char *start = in.rest.data;
            struct table_row row = table_row_read(&in);
            run[count] =
                (struct incoming){text_between(start, in.rest.data), row.key, row.removed, store_hash(store, row.key)};
            __builtin_prefetch(&store->index[scale_hash(run[count].hash, store->cell_count)]);
        }
        for (size_t i = 0; i < count; i++)
            append_row(version, &run[i]);
    }
}

/* A store whose last edit came to nothing has rows past the version's end, and so takes no more. */
static bool can_append(const struct table_version *version, const struct table_edit *edit)
{
    const struct row_store *store = version->store;
    return store && !(edit->flags & TABLE_EDIT_REPLACES) && table_columns_equal(&store->columns, &edit->columns) &&
           store->mark_count == version->edits && store->mark_count < store->mark_capacity &&
           edit->row_count <= store->key_capacity - store->key_count &&
           edit->rows.length + edit->row_count * (1 + POSITION_BYTES) <= store->capacity - store->end;
}

/* Rows outlast a change of columns, unless their keys no longer mean the same. */
static uint64_t write_kept_rows(struct buffer *out, const struct table_version *old, const struct table_edit *edit)
{
    struct table_state table = table_latest(old);
    if (!old->store || edit->flags & TABLE_EDIT_REPLACES || table.columns->key != edit->columns.key ||
        table.columns->fields[0].kind != edit->columns.fields[0].kind)
        return 0;
    bool converts = !table_columns_equal(table.columns, &edit->columns);
    SCOPED(buffer) cells = {0};
    struct table_row row;
    for (uint64_t position = 0; table_next_row(&table, &position, &row);) {
        if (converts) {
            cells.length = 0;
            table_cells_convert(&cells, table.columns, &row, &edit->columns);
            row.cells = buffer_text(&cells);
        }
        table_row_write(out, &row);
    }
    out->failed |= cells.failed;
    return old->rows;
}

static bool move_to_new_store(const struct table_version *old, const struct table_edit *edit, uint32_t generation,
                              struct table_version *next)
{
    SCOPED(buffer) kept = {0};
    uint64_t count = write_kept_rows(&kept, old, edit);
    struct row_store *store =
        kept.failed ? NULL : store_create(edit, count + edit->row_count, kept.length + edit->rows.length);
    if (!store)
        return false;
    store->has_past = old->store || edit->flags & TABLE_EDIT_FOLLOWS;
    *next = (struct table_version){store, generation};
    append_rows(next, buffer_text(&kept));
    return true;
}

bool table_apply(const struct table_version *old, const struct table_edit *edit, uint32_t generation,
                 struct table_version *next, struct error *error)
{
    if (generation < old->last)
        return error_set(error, "the changes to the table '%.*s' are out of order", BRIEFLY(edit->name));
    if (!table_edit_check_rows(edit, error))
        return false;
    if (can_append(old, edit))
        *next = table_retain(old);
    else if (!move_to_new_store(old, edit, generation, next))
        return error_no_memory(error);
    append_rows(next, edit->rows);
    struct row_store *store = next->store;
    store->marks[store->mark_count++] = (struct edit_mark){generation, store->end};
    next->last = generation;
    next->edits = store->mark_count;
    next->end = store->end;
    return true;
}
