#include "base/tables/table_row.h"

enum cell_tag {
    CELL_UNKNOWN,
    CELL_FALSE,
    CELL_TRUE,
    CELL_INT, /* a varint, with the sign in its lowest bit */
    CELL_DOUBLE,
    CELL_STRING,
};

bool table_columns_equal(const struct table_columns *a, const struct table_columns *b)
{
    return a->key == b->key && a->count == b->count && fields_equal(a->fields, b->fields, a->count);
}

int table_columns_find(const struct table_columns *columns, struct text name)
{
    int column = (int)columns->count - 1;
    while (column >= 0 && !text_equal(columns->fields[column].name, name))
        column--;
    return column;
}

static void put_cell(struct buffer *out, const struct value *value)
{
    uint64_t bits = (uint64_t)value->integer;
    switch (value->kind) {
    case VALUE_BOOL:
        buffer_add_char(out, bits ? CELL_TRUE : CELL_FALSE);
        break;
    case VALUE_INT:
        buffer_add_char(out, CELL_INT);
        bytes_put_varint(out, bits << 1 ^ -(bits >> 63));
        break;
    case VALUE_DOUBLE:
        buffer_add_char(out, CELL_DOUBLE);
        bytes_put_u64(out, bits);
        break;
    case VALUE_STRING:
        buffer_add_char(out, CELL_STRING);
        bytes_put_text(out, value_text(value));
        break;
    default:
        buffer_add_char(out, CELL_UNKNOWN);
    }
}

static struct value get_cell(struct byte_reader *in)
{
    uint64_t tag = bytes_get_uint(in, 1), bits;
    switch (tag) {
    case CELL_FALSE:
    case CELL_TRUE:
        return value_bool(tag == CELL_TRUE);
    case CELL_INT:
        bits = bytes_get_varint(in);
        return value_int((int64_t)(bits >> 1 ^ -(bits & 1)));
    case CELL_DOUBLE:
        return (struct value){.kind = VALUE_DOUBLE, .integer = (int64_t)bytes_get_u64(in)};
    case CELL_STRING:
        return value_string(bytes_get_text(in));
    default:
        bytes_require(in, tag == CELL_UNKNOWN);
        return value_unknown();
    }
}

/* A string is its own key. Any other value is a cell, with a whole number as an integer. */
bool table_key_of(const struct table_columns *columns, const struct value *value, struct key_room *room,
                  struct text *key)
{
    struct value plain = *value;
    int64_t whole;
    if (value->kind == VALUE_DOUBLE && double_to_int(value->real, &whole))
        plain = value_int(whole);
    if (!field_holds(columns->fields[0].kind, &plain))
        return false;
    if (columns->key == TABLE_NETWORK) {
        struct network network;
        if (!network_parse(value_text(value), &network))
            return false;
        *key = table_key_of_network(&network, network.prefix, room);
    } else if (plain.kind == VALUE_STRING) {
        *key = value_text(value);
    } else {
        struct buffer out = buffer_fixed(room->bytes, sizeof room->bytes);
        put_cell(&out, &plain);
        *key = buffer_text(&out);
    }
    return true;
}

struct network table_key_network(struct text key)
{
    struct network network = {.size = (uint8_t)key.data[0], .prefix = (uint8_t)key.data[1]};
    memcpy(network.bytes, key.data + 2, key.length - 2);
    return network;
}

void table_cells_write(struct buffer *out, const struct value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_cell(out, &values[i]);
}

static struct value key_value(const struct table_columns *columns, struct text key, char *room)
{
    if (columns->key == TABLE_NETWORK) {
        struct network network = table_key_network(key);
        return value_string(network_text(&network, room));
    }
    return columns->fields[0].kind == FIELD_STRING ? value_string(key) : get_cell(&(struct byte_reader){key});
}

struct value table_row_cell(const struct table_columns *columns, const struct table_row *row, unsigned column,
                            char room[static NETWORK_TEXT_BYTES])
{
    if (!column)
        return key_value(columns, row->key, room);
    struct byte_reader in = {row->cells};
    while (--column)
        get_cell(&in);
    return get_cell(&in);
}

void table_row_members(const struct table_columns *columns, const struct table_row *row, struct member *members,
                       char room[static NETWORK_TEXT_BYTES])
{
    struct byte_reader in = {row->cells};
    for (uint32_t i = 0; i < columns->count; i++)
        members[i] = member_of(columns->fields[i].name, i ? get_cell(&in) : key_value(columns, row->key, room));
}

void table_cells_convert(struct buffer *out, const struct table_columns *from, const struct table_row *row,
                         const struct table_columns *to)
{
    char room[NETWORK_TEXT_BYTES];
    for (uint32_t i = 1; i < to->count; i++) {
        int column = table_columns_find(from, to->fields[i].name);
        struct value value = column < 0 ? value_unknown() : table_row_cell(from, row, (unsigned)column, room);
        if (!field_holds(to->fields[i].kind, &value))
            value = value_unknown();
        put_cell(out, &value);
    }
}

void table_row_write(struct buffer *out, const struct table_row *row)
{
    buffer_add_char(out, (char)((row->removed ? TABLE_ROW_REMOVED : 0) | (row->expires ? TABLE_ROW_EXPIRES : 0)));
    bytes_put_text(out, row->key);
    if (row->expires)
        bytes_put_u64(out, (uint64_t)row->expires);
    bytes_put_text(out, row->cells);
}

static bool value_is_sound(const struct value *value, enum field_kind kind)
{
    struct byte_reader verdict = {0};
    if (value->kind == VALUE_STRING)
        bytes_require_utf8(&verdict, value_text(value));
    return !verdict.failed && field_holds(kind, value) &&
           (value->kind != VALUE_DOUBLE || __builtin_isfinite(value->real));
}

/* Whether it is the one key that its own value has. */
static bool key_is_sound(const struct table_columns *columns, struct text key)
{
    struct key_room room;
    if (columns->key == TABLE_NETWORK) {
        if (key.length < 2 || key.length > sizeof room)
            return false;
        struct network network = table_key_network(key);
        return (network.size == 4 || network.size == 16) && network.prefix <= network.size * 8 &&
               text_equal(key, table_key_of_network(&network, network.prefix, &room));
    }
    struct value value = key_value(columns, key, NULL);
    struct text again;
    return value_is_sound(&value, columns->fields[0].kind) && table_key_of(columns, &value, &room, &again) &&
           text_equal(key, again);
}

void table_row_check(struct byte_reader *in, const struct table_columns *columns)
{
    if (!bytes_require(in, in->rest.length && !(in->rest.data[0] & ~(TABLE_ROW_REMOVED | TABLE_ROW_EXPIRES))))
        return;
    struct table_row row = table_row_read(in);
    struct byte_reader cells = {row.cells};
    for (uint32_t i = 1; !row.removed && i < columns->count; i++) {
        struct value value = get_cell(&cells);
        bytes_require(&cells, value.kind == VALUE_UNKNOWN || value_is_sound(&value, columns->fields[i].kind));
    }
    /* A column that was added since the row was put has a tag in it. */
    bool fits_limit = row.key.length + row.cells.length <= TABLE_ROW_MAX_BYTES + TABLE_MAX_COLUMNS;
    bytes_require(in, !cells.failed && !cells.rest.length && row.expires >= 0 && fits_limit &&
                          key_is_sound(columns, row.key));
}
