/* An edit is a format byte, a byte of flags, the generation in 32 bits, the table's name, its `enum table_key`, the
 * count of columns and each one's name and kind, the count of rows in 64 bits, and the rows as a text of 64 bits. */
#include "base/tables/table_edit.h"

#include "base/bounds.h"

#define FORMAT 1

struct table_editor table_edit_begin(struct buffer *out, struct text name, struct table_columns columns, unsigned flags)
{
    struct table_editor editor = {out, name, columns, out->length};
    bytes_put_uint(out, FORMAT, 1);
    bytes_put_uint(out, flags, 1);
    bytes_put_uint(out, 0, 4);
    bytes_put_text(out, name);
    bytes_put_varint(out, columns.key);
    bytes_put_varint(out, columns.count);
    for (uint32_t i = 0; i < columns.count; i++) {
        bytes_put_text(out, columns.fields[i].name);
        bytes_put_varint(out, columns.fields[i].kind);
    }
    bytes_put_u64(out, 0);
    bytes_put_u64(out, 0);
    editor.rows_start = out->length;
    return editor;
}

void table_edit_add_row(struct table_editor *editor, const struct table_row *row)
{
    table_row_write(editor->out, row);
    editor->row_count++;
}

bool table_refuse_key(const struct table_columns *columns, const struct value *key, struct error *error)
{
    struct text column = columns->fields[0].name;
    if (key->kind == VALUE_UNKNOWN)
        return error_set(error, "the row has no '%.*s', which is the table's key", BRIEFLY(column));
    if (columns->key == TABLE_NETWORK && key->kind == VALUE_STRING)
        return error_set(error,
                         "'%.*s' is not an address or a network; write one such as 192.0.2.7, 192.0.2.0/24 or "
                         "2001:db8::/32",
                         BRIEFLY(value_text(key)));
    return error_set(error, "the key '%.*s' is declared %s, and this one is %s", BRIEFLY(column),
                     columns->key == TABLE_NETWORK ? "network" : field_kind_name(columns->fields[0].kind),
                     value_kind_phrase(key->kind));
}

static bool add_keyed(struct table_editor *editor, const struct value *key, struct table_row row, struct error *error)
{
    struct key_room room;
    if (!table_key_of(&editor->columns, key, &room, &row.key))
        return table_refuse_key(&editor->columns, key, error);
    if (row.key.length + row.cells.length > TABLE_ROW_MAX_BYTES)
        return error_set(error, "the row is over the limit of %zu KiB", TABLE_ROW_MAX_BYTES / KIB);
    table_edit_add_row(editor, &row);
    return true;
}

bool table_edit_put(struct table_editor *editor, const struct value *values, nanos expires, struct error *error)
{
    buffer_clear(&editor->cells);
    table_cells_write(&editor->cells, values + 1, editor->columns.count - 1);
    if (editor->cells.failed)
        return error_no_memory(error);
    return add_keyed(editor, values, (struct table_row){.cells = buffer_text(&editor->cells), expires}, error);
}

bool table_edit_remove(struct table_editor *editor, const struct value *key, struct error *error)
{
    return add_keyed(editor, key, (struct table_row){.removed = true}, error);
}

bool table_edit_end(struct table_editor *editor, struct error *error)
{
    struct buffer *out = editor->out;
    buffer_free(&editor->cells);
    if (out->failed)
        return error_no_memory(error);
    char *counts = out->data + editor->rows_start - 2 * sizeof(uint64_t);
    le_store(le_store(counts, editor->row_count, 8), out->length - editor->rows_start, 8);
    return true;
}

void table_edit_stamp(char *edit, uint32_t generation, unsigned flags)
{
    edit[1] = (char)((edit[1] & TABLE_EDIT_REPLACES) | flags);
    le_store(edit + 2, generation, 4);
}

static bool damaged(struct error *error)
{
    return error_set(error, "a change to a table is damaged");
}

static struct text read_name(struct byte_reader *in)
{
    struct text name = bytes_require_utf8(in, bytes_get_text(in));
    bytes_require(in, name.length && name.length <= NAME_MAX_BYTES);
    return name;
}

bool table_edit_read(struct text *rest, struct table_edit *edit, struct error *error)
{
    struct byte_reader in = {*rest};
    uint64_t format = bytes_get_uint(&in, 1);
    if (format > FORMAT)
        return error_set(error, "a change to a table is in format %u, and this release reads only up to %d",
                         (unsigned)format, FORMAT);
    edit->flags = (unsigned)bytes_get_uint(&in, 1);
    edit->generation = (uint32_t)bytes_get_uint(&in, 4);
    edit->name = read_name(&in);
    uint64_t key = bytes_get_varint(&in), count = bytes_get_varint(&in);
    if (!bytes_require(&in, format && edit->flags <= (TABLE_EDIT_REPLACES | TABLE_EDIT_FOLLOWS) &&
                                (key == TABLE_EXACT || key == TABLE_NETWORK) && count && count <= TABLE_MAX_COLUMNS))
        return damaged(error);
    edit->columns = (struct table_columns){(enum table_key)key, (uint32_t)count, edit->fields};
    for (size_t i = 0; i < count; i++) {
        struct text name = read_name(&in);
        uint64_t kind = bytes_get_varint(&in);
        if (!bytes_require(&in, !i && key == TABLE_NETWORK ? kind == FIELD_STRING : kind <= FIELD_BOOL))
            return damaged(error);
        edit->fields[i] = (struct field){name, (enum field_kind)kind};
    }
    edit->row_count = bytes_get_u64(&in);
    edit->rows = bytes_get_text64(&in);
    if (in.failed)
        return damaged(error);
    edit->bytes = text_between(rest->data, in.rest.data);
    *rest = in.rest;
    return true;
}

bool table_edit_check_rows(const struct table_edit *edit, struct error *error)
{
    struct byte_reader in = {edit->rows};
    uint64_t count = 0;
    for (; in.rest.length; count++)
        table_row_check(&in, &edit->columns);
    return (!in.failed && count == edit->row_count) || damaged(error);
}
