#include "base/number.h"
#include "base/utf8.h"
#include "codec/json/plain.h"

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

static NO_INLINE void write_escaped(struct buffer *out, struct text text)
{
    buffer_add_char(out, '"');
    for (const char *at = text.data, *end = at + text.length; at < end;) {
        const char *run = at;
        while (at < end && is_plain(*at))
            at++;
        buffer_add_text(out, text_between(run, at));
        if (at < end)
            at += write_character(out, text_between(at, end));
    }
    buffer_add_char(out, '"');
}

void json_write_string(struct buffer *out, struct text text)
{
    char *room = buffer_reserve(out, text.length + 2);
    if (UNLIKELY(!room))
        return;
    if (UNLIKELY(!copy_plain(room + 1, text))) {
        write_escaped(out, text);
        return;
    }
    room[0] = room[text.length + 1] = '"';
    out->length += text.length + 2;
}

typedef void number_write_fn(struct buffer *out, const struct value *number);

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
        buffer_add_char(out, '{');
        for (uint32_t i = 0; i < value->length; i++) {
            if (i)
                buffer_add_char(out, ',');
            json_write_string(out, member_name(&value->members[i]));
            buffer_add_char(out, ':');
            write_value(out, &value->members[i].value, write_number);
        }
        buffer_add_char(out, '}');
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
