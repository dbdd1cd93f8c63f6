#include "base/events/value_bytes.h"

#include "base/bounds.h"

#define MAX_DEPTH (EVENT_MAX_DEPTH + 4)

void bytes_put_value(struct buffer *out, const struct value *value)
{
    buffer_add_char(out, (char)value->kind);
    if (value->kind == VALUE_STRING)
        bytes_put_text64(out, value_text(value));
    else if (value->kind != VALUE_UNKNOWN)
        bytes_put_u64(out, value_is_scalar(value) ? (uint64_t)value->integer : value->length);
    for (uint32_t i = 0; value->kind == VALUE_LIST && i < value->length; i++)
        bytes_put_value(out, &value->items[i]);
    for (uint32_t i = 0; value->kind == VALUE_OBJECT && i < value->length; i++) {
        bytes_put_text64(out, member_name(&value->members[i]));
        bytes_put_value(out, &value->members[i].value);
    }
}

void bytes_put_event_id(struct buffer *out, const struct event_id *id)
{
    bytes_put_u64(out, id->number);
    bytes_put_u64(out, (uint64_t)id->epoch << 32 | (uint64_t)id->index << 16 | (uint64_t)id->lane << 8 | id->node);
}

struct event_id bytes_get_event_id(struct byte_reader *in)
{
    uint64_t number = bytes_get_u64(in);
    uint64_t rest = bytes_get_u64(in);
    return (struct event_id){number, (uint32_t)(rest >> 32), (uint16_t)(rest >> 16), (uint8_t)(rest >> 8),
                             (uint8_t)rest};
}

void *bytes_allocate(struct byte_reader *in, size_t size)
{
    void *memory = arena_alloc(in->arena, size);
    return bytes_require(in, memory) ? memory : NULL;
}

static struct text get_string(struct byte_reader *in)
{
    return bytes_require_utf8(in, bytes_get_text64(in));
}

static struct value get_nested(struct byte_reader *in, unsigned depth)
{
    uint8_t kind = (uint8_t)bytes_get_uint(in, 1);
    if (!bytes_require(in, kind <= VALUE_OBJECT && depth < MAX_DEPTH) || kind == VALUE_UNKNOWN)
        return value_unknown();
    if (kind == VALUE_STRING)
        return value_string(get_string(in));
    uint64_t number = bytes_get_u64(in);
    struct value scalar = {.kind = kind, .integer = (int64_t)number};
    if (value_is_scalar(&scalar))
        return kind == VALUE_DOUBLE ? value_double(scalar.real) : scalar;
    if (!bytes_require(in, number <= in->rest.length))
        return value_unknown();
    if (kind == VALUE_LIST) {
        struct value *items = bytes_allocate(in, number * sizeof *items);
        for (size_t i = 0; items && i < number; i++)
            items[i] = get_nested(in, depth + 1);
        return items ? value_list(items, number) : value_unknown();
    }
    struct member *members = bytes_allocate(in, number * sizeof *members);
    for (size_t i = 0; members && i < number; i++) {
        struct text name = get_string(in);
        members[i] = member_of(name, get_nested(in, depth + 1));
    }
    return members ? value_object(members, number) : value_unknown();
}

struct value bytes_get_value(struct byte_reader *in)
{
    return get_nested(in, 0);
}
