/* The byte form of a catalog: a format byte, then each version's source, oldest first. A source is its name, alias and
 * parent, a count, and a name and kind for each attribute. Numbers and the lengths before texts are 16-bit
 * little-endian. A layout has LAYOUT_MARK for its count, then a 32-bit length and its bytes. A table
 * has TABLE_MARK and its `enum table_key` before its count. */
#include "base/events/catalog.h"

#include "base/bounds.h"
#include "base/bytes.h"

#define FORMAT 1
#define LAYOUT_MARK 0xffff
#define TABLE_MARK 0xfffe

static void write_text(struct buffer *out, struct text text)
{
    bytes_put_uint(out, text.length, 2);
    buffer_add_text(out, text);
}

void catalog_write(struct buffer *out, const struct catalog *catalog)
{
    buffer_add_char(out, FORMAT);
    for (size_t i = 0; i < catalog_count(catalog); i++) {
        const struct declaration_source *source = &catalog_at(catalog, i)->source;
        write_text(out, source->name);
        write_text(out, source->alias);
        write_text(out, source->parent);
        if (source->table) {
            bytes_put_uint(out, TABLE_MARK, 2);
            bytes_put_uint(out, source->table, 2);
        }
        bytes_put_uint(out, source->layout.length ? LAYOUT_MARK : source->field_count, 2);
        if (source->layout.length) {
            bytes_put_uint(out, source->layout.length, 4);
            buffer_add_text(out, source->layout);
        }
        for (uint32_t field = 0; field < source->field_count; field++) {
            write_text(out, source->fields[field].name);
            bytes_put_uint(out, source->fields[field].kind, 2);
        }
    }
}

static struct text read_text(struct byte_reader *in)
{
    return bytes_require_utf8(in, bytes_get(in, bytes_get_uint(in, 2)));
}

static bool read_source(struct byte_reader *in, struct declaration_source *source, struct field *fields)
{
    source->name = read_text(in);
    source->alias = read_text(in);
    source->parent = read_text(in);
    source->field_count = (uint32_t)bytes_get_uint(in, 2);
    if (source->field_count == LAYOUT_MARK) {
        *source = (struct declaration_source){source->name, .layout = bytes_get(in, bytes_get_uint(in, 4))};
        return bytes_require(in, source->name.length && source->layout.length);
    }
    if (source->field_count == TABLE_MARK) {
        uint64_t key = bytes_get_uint(in, 2);
        if (bytes_require(in, key != TABLE_NONE && key <= TABLE_DROPPED))
            source->table = (enum table_key)key;
        source->field_count = (uint32_t)bytes_get_uint(in, 2);
    }
    source->fields = fields;
    bytes_require(in, source->name.length && source->field_count <= EVENT_MAX_ATTRIBUTES);
    for (uint32_t i = 0; !in->failed && i < source->field_count; i++) {
        fields[i].name = read_text(in);
        uint64_t kind = bytes_get_uint(in, 2);
        if (bytes_require(in, kind <= FIELD_BOOL))
            fields[i].kind = (enum field_kind)kind;
    }
    return !in->failed;
}

static bool read_versions(struct catalog *catalog, const void *context, struct error *error)
{
    struct text bytes = *(const struct text *)context;
    if (!bytes.length || bytes.data[0] != FORMAT)
        return error_set(error, "the declarations are not in format %d, the only one this release reads", FORMAT);
    struct field fields[EVENT_MAX_ATTRIBUTES];
    for (struct byte_reader in = {{bytes.data + 1, bytes.length - 1}}; in.rest.length;) {
        struct declaration_source source = {0};
        if (!read_source(&in, &source, fields))
            return error_set(error, "the declarations are damaged at byte %td", in.rest.data - bytes.data);
        if (!catalog_declare(catalog, &source, error))
            return false;
    }
    return true;
}

struct catalog *catalog_read(struct text bytes, struct error *error)
{
    return catalog_rebuild(read_versions, &bytes, error);
}
