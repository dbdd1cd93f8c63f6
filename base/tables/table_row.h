/* The rows of a table that rules look up, as bytes. A row has the same form in an edit, in the store and in memory:
 *
 *     flags, key as a text, the time at which it expires if it does, cells as a text
 *
 * Equal keys have equal bytes. The cells are those after the key, each a tag and then its value. */
#pragma once

#include "base/address.h"
#include "base/bytes.h"
#include "base/events/declaration.h"
#include "base/timestamp.h"
#include "base/value.h"

#define TABLE_ROW_MAX_BYTES (64 * KIB)

/* The first column is the key. */
struct table_columns {
    enum table_key key;
    uint32_t count;
    const struct field *fields;
};

static inline struct table_columns table_columns_of(const struct declaration *table)
{
    return (struct table_columns){table->source.table, table->field_count, table->fields};
}

bool table_columns_equal(const struct table_columns *a, const struct table_columns *b);
/* The position of a column, or -1. */
int table_columns_find(const struct table_columns *columns, struct text name);

struct table_row {
    struct text key, cells;
    nanos expires; /* by the wall clock; 0 for never */
    bool removed;  /* it only says that its key has no row from here on */
};

/* ---- Keys. One that is not a string is written to room that the caller gives. ---- */

struct key_room {
    char bytes[18];
};

/* For a network, which is given as text, this is its own key and no lookup. False when no row can have the value. */
bool table_key_of(const struct table_columns *columns, const struct value *value, struct key_room *room,
                  struct text *key);

/* Of the first `prefix` bits: the size of an address, the prefix, and the bytes that have any of it. */
static inline struct text table_key_of_network(const struct network *address, unsigned prefix, struct key_room *room)
{
    size_t length = 2 + (prefix + 7) / 8;
    room->bytes[0] = (char)address->size;
    room->bytes[1] = (char)prefix;
    memcpy(room->bytes + 2, address->bytes, sizeof address->bytes);
    if (prefix % 8)
        room->bytes[length - 1] = (char)(room->bytes[length - 1] & 0xff00 >> prefix % 8);
    return (struct text){room->bytes, length};
}

struct network table_key_network(struct text key);

/* ---- Rows ---- */

/* `values` has one for each column after the key. Each is unknown or of its column's kind. */
void table_cells_write(struct buffer *out, const struct value *values, size_t count);

/* A network is written to `room`, which is otherwise left alone. A string borrows from that or from the row. */
struct value table_row_cell(const struct table_columns *columns, const struct table_row *row, unsigned column,
                            char room[static NETWORK_TEXT_BYTES]);
/* The same for all columns, each under its name. */
void table_row_members(const struct table_columns *columns, const struct table_row *row, struct member *members,
                       char room[static NETWORK_TEXT_BYTES]);

/* Writes the cells that a row of `from` has under the columns `to`. A column keeps its values by its name. */
void table_cells_convert(struct buffer *out, const struct table_columns *from, const struct table_row *row,
                         const struct table_columns *to);

void table_row_write(struct buffer *out, const struct table_row *row);

#define TABLE_ROW_REMOVED 1
#define TABLE_ROW_EXPIRES 2

static ALWAYS_INLINE struct table_row table_row_read(struct byte_reader *in)
{
    uint64_t flags = bytes_get_uint(in, 1);
    struct table_row row = {bytes_get_text(in), .removed = flags & TABLE_ROW_REMOVED};
    if (UNLIKELY(flags & TABLE_ROW_EXPIRES))
        row.expires = (nanos)bytes_get_u64(in);
    row.cells = bytes_get_text(in);
    return row;
}

/* Passes over a row from outside this process, and fails the reader unless it is sound. */
void table_row_check(struct byte_reader *in, const struct table_columns *columns);
