#include "base/number.h"
#include "base/utf8.h"
#include "codec/json/plain.h"
#include "codec/json/wide.h"

/* Returns the length of the character. */
static size_t write_character(struct buffer *out, struct text text)
{
    static const char meant[] = "\"\\\n\r\t", written[] = "\"\\nrt", hex[] = "0123456789abcdef";
    uint32_t point;
    size_t length = utf8_decode(text, &point);
    const char *simple = memchr(meant, text.data[0], sizeof meant - 1);
    if (!length)
        buffer_add_text(out, TEXT("\uFFFD"));
    else if (simple)
        buffer_add(out, (char[]){'\\', written[simple - meant]}, 2);
    else if (utf8_is_control(point) || point == 0xfffe || point == 0xffff) /* XML cannot hold the last two */
        buffer_add(
            out, (char[]){'\\', 'u', hex[point >> 12], hex[point >> 8 & 15], hex[point >> 4 & 15], hex[point & 15]}, 6);
    else
        buffer_add(out, text.data, length);
    return GREATER(length, 1);
}

/* The room that these need: a text may double, and the last block is written whole. */
static ALWAYS_INLINE size_t room_for(struct text text)
{
    return 2 * text.length + AVX512_BYTES + sizeof "\"\",";
}

/* Copies up to the first character that needs more than a backslash before it, and leaves that in `*rest`. */
static NO_INLINE char *put_backslashed(char *to, struct text *rest)
{
    const char *at = rest->data, *end = text_end(*rest);
    while (at < end) {
        if (end - at >= BLOCK) {
            block bytes;
            memcpy(&bytes, at, BLOCK);
            memcpy(to, &bytes, BLOCK);
            size_t plain = (size_t)__builtin_ctz(not_plain(bytes) | 1U << BLOCK);
            at += plain;
            to += plain;
            if (plain == BLOCK)
                continue;
        } else if (copy_plain(to, text_between(at, end))) {
            to += end - at;
            at = end;
            break;
        } else {
            while (is_plain(*at))
                *to++ = *at++;
        }
        if (*at != '\\' && *at != '"')
            break;
        *to++ = '\\';
        *to++ = *at++;
    }
    *rest = text_between(at, end);
    return to;
}

/* A piece at a time, so that a buffer that is nearly full takes all that fits. */
static NO_INLINE void write_escaped(struct buffer *out, struct text text)
{
    char spare[4 * BLOCK * BLOCK];
    buffer_add_char(out, '"');
    while (text.length) {
        struct text rest = text_first(text, BLOCK * BLOCK);
        char *start = buffer_begin(out, spare, sizeof spare);
        buffer_end(out, spare, start, put_backslashed(start, &rest));
        text = text_between(rest.data, text_end(text));
        if (rest.length)
            text = text_after(text, write_character(out, text));
    }
    buffer_add_char(out, '"');
}

/* With its quotes. NULL if it needs more than backslashes. */
static ALWAYS_INLINE char *put_string(char *to, struct text text)
{
    *to++ = '"';
    if (LIKELY(copy_plain(to, text))) {
        to += text.length;
    } else {
        struct text rest = text;
        to = put_backslashed(to, &rest);
        if (UNLIKELY(rest.length))
            return NULL;
    }
    *to = '"';
    return to + 1;
}

typedef char *string_put_fn(char *to, struct text text);

/* Returns the end. NULL unless the value is a string that `put` takes or a whole number that is not negative, and
 * surely fits before `limit`. */
static ALWAYS_INLINE char *put_simple(char *to, const char *limit, const struct value *value, string_put_fn *put)
{
    if (LIKELY(value->kind == VALUE_STRING))
        return LIKELY(room_for(value_text(value)) <= (size_t)(limit - to)) ? put(to, value_text(value)) : NULL;
    return value->kind == VALUE_INT && value->integer >= 0 && limit - to > NUMBER_SPELLING_BYTES
               ? number_spell_small(to, (uint64_t)value->integer)
               : NULL;
}

/* Likewise, for a list of such values. Each leaves room for a byte after it. */
static ALWAYS_INLINE char *put_simple_list(char *to, const char *limit, const struct value *list, string_put_fn *put)
{
    if (!list->length || to == limit)
        return NULL;
    for (uint32_t i = 0; to && i < list->length; i++) {
        *to = i ? ',' : '[';
        to = put_simple(to + 1, limit, &list->items[i], put);
    }
    if (!to || limit - to < 2)
        return NULL;
    *to = ']';
    return to + 1;
}

/* Writes members, each with a comma after it, for as long as they are simple. Returns the first that it left. */
static ALWAYS_INLINE const struct member *write_simple_members(struct buffer *out, const struct member *member,
                                                               const struct member *end, string_put_fn *put)
{
    char *at = out->data + out->length;
    for (const char *limit = out->data + out->capacity; member < end; member++) {
        struct text name = member_name(member);
        char *to = LIKELY(room_for(name) <= (size_t)(limit - at)) ? put(at, name) : NULL;
        if (UNLIKELY(!to))
            break;
        *to = ':';
        to = UNLIKELY(member->value.kind == VALUE_LIST) ? put_simple_list(to + 1, limit, &member->value, put)
                                                        : put_simple(to + 1, limit, &member->value, put);
        if (UNLIKELY(!to))
            break;
        *to = ',';
        at = to + 1;
    }
    out->length = (size_t)(at - out->data);
    return member;
}

AVX512_TARGET __attribute__((flatten)) static const struct member *
write_simple_members_wide(struct buffer *out, const struct member *member, const struct member *end)
{
    return write_simple_members(out, member, end, wide_escape);
}

void json_write_string(struct buffer *out, struct text text)
{
    char *end = NULL;
    if (room_for(text) <= out->capacity - out->length)
        end = cpu_has_avx512() ? wide_escape(out->data + out->length, text) : put_string(out->data + out->length, text);
    if (LIKELY(end))
        out->length = (size_t)(end - out->data);
    else
        write_escaped(out, text);
}

typedef void number_write_fn(struct buffer *out, const struct value *number);

static void write_value(struct buffer *out, const struct value *value, number_write_fn *write_number);

static void write_object(struct buffer *out, const struct value *object, number_write_fn *write_number)
{
    buffer_add_char(out, '{');
    for (uint32_t i = 0; i < object->length && !out->failed; i++) {
        const struct member *member = object->members + i, *end = object->members + object->length;
        member = cpu_has_avx512() ? write_simple_members_wide(out, member, end)
                                  : write_simple_members(out, member, end, put_string);
        if ((i = (uint32_t)(member - object->members)) == object->length)
            break;
        json_write_string(out, member_name(member));
        buffer_add_char(out, ':');
        write_value(out, &member->value, write_number);
        buffer_add_char(out, ',');
    }
    out->length -= object->length && !out->failed; /* the last comma */
    buffer_add_char(out, '}');
}

static void write_value(struct buffer *out, const struct value *value, number_write_fn *write_number)
{
    switch ((enum value_kind)value->kind) {
    case VALUE_UNKNOWN:
        buffer_add_text(out, TEXT("null"));
        break;
    case VALUE_BOOL:
        buffer_add_string(out, value->integer ? "true" : "false");
        break;
    case VALUE_INT:
    case VALUE_DOUBLE:
        write_number(out, value);
        break;
    case VALUE_STRING:
        json_write_string(out, value_text(value));
        break;
    case VALUE_LIST:
        buffer_add_char(out, '[');
        for (uint32_t i = 0; i < value->length; i++) {
            if (i)
                buffer_add_char(out, ',');
            write_value(out, &value->items[i], write_number);
        }
        buffer_add_char(out, ']');
        break;
    case VALUE_OBJECT:
        write_object(out, value, write_number);
        break;
    }
}

void json_write_value(struct buffer *out, const struct value *value)
{
    write_value(out, value, number_write);
}

void json_write_member(struct buffer *out, const struct member *member)
{
    json_write_string(out, member_name(member));
    buffer_add_char(out, ':');
    write_value(out, &member->value, number_write_exact);
}

void json_write_event_with(struct buffer *out, const struct event *event, const struct member *extra)
{
    struct value attributes = value_object(event->members, event->member_count);
    buffer_add_string(out, value_member(&attributes, TEXT("type")) ? "{\"" JSON_TYPE_ESCAPE "\":" : "{\"type\":");
    json_write_string(out, event->type);
    for (uint32_t i = 0; i < event->member_count + (extra != NULL); i++) {
        buffer_add_char(out, ',');
        json_write_member(out, i < event->member_count ? &event->members[i] : extra);
    }
    buffer_add_char(out, '}');
}

void json_write_event(struct buffer *out, const struct event *event)
{
    json_write_event_with(out, event, NULL);
}
