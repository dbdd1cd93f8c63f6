/* Each piece whose length has a bound is written through a bare pointer, with one check of the room. */
#include "codec/json/match.h"

#include "base/cpu.h"
#include "base/number.h"
#include "codec/json/plain.h"

#define SHORT_TEXT 64
#define LABEL_BYTES (4 * CACHE_LINE) /* as many as most labels take, which lie together */
#define PIECE_BYTES 192              /* holds two short texts, or an event's id, with all that goes around them */

#define PUT(at, literal) ((char *)memcpy(at, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

/* NULL unless the text is short and needs no escape. */
static ALWAYS_INLINE char *put_short_string(char *at, struct text text)
{
    if (UNLIKELY(text.length > SHORT_TEXT || !copy_plain(at + 1, text)))
        return NULL;
    at[0] = at[text.length + 1] = '"';
    return at + text.length + 2;
}

/* NULL unless the value is a short string or a number that is whole and not negative. */
static ALWAYS_INLINE char *put_plain_member(char *at, const struct member *member)
{
    if (!(at = put_short_string(at, member_name(member))))
        return NULL;
    *at++ = ':';
    if (member->value.kind == VALUE_STRING)
        return put_short_string(at, value_text(&member->value));
    return member->value.kind == VALUE_INT && member->value.integer >= 0
               ? number_spell(at, (uint64_t)member->value.integer)
               : NULL;
}

static NO_INLINE void write_event(struct buffer *out, const struct event_id *id, const struct value *event,
                                  struct json_last_event *last)
{
    if (last->members == event->members && event_id_equal(&last->id, id)) {
        buffer_add(out, last->json, last->length);
        return;
    }
    size_t start = out->length;
    json_write_value(out, event);
    if (out->failed || out->length - start > sizeof last->json)
        return;
    last->id = *id;
    last->members = event->members;
    last->length = out->length - start;
    memcpy(last->json, out->data + start, last->length);
}

/* An emitted event goes by the ids of those that led to it, so it has none of its own. */
static bool is_one_live_event(const struct notification *match)
{
    return match->is_one_event && !match->known_id && match->events[0].epoch && match->data.length == 1;
}

static void write_data(struct buffer *out, const struct notification *match, struct json_last_event *last)
{
    const struct value *data = &match->data;
    char spare[PIECE_BYTES];
    for (uint32_t i = 0; i < data->length; i++) {
        char *start = buffer_begin(out, spare, sizeof spare);
        *start = ',';
        char *end = put_plain_member(start + (i > 0), &data->members[i]);
        buffer_end(out, spare, start, end ? end : start + (i > 0));
        if (end)
            continue;
        json_write_string(out, member_name(&data->members[i]));
        buffer_add_char(out, ':');
        if (last && is_one_live_event(match))
            write_event(out, match->events, &data->members[i].value, last);
        else
            json_write_value(out, &data->members[i].value);
    }
}

static void write_events(struct buffer *out, const struct notification *match, bool is_live)
{
    char spare[PIECE_BYTES];
    for (uint32_t i = 0; i < match->event_count; i++) {
        char *start = buffer_begin(out, spare, sizeof spare), *at = start;
        *at = ',';
        at += i > 0;
        *at = '"';
        at = event_id_spell(at + is_live, &match->events[i]);
        *at = '"';
        buffer_end(out, spare, start, at + is_live);
    }
}

void json_begin_match(struct buffer *out, const struct notification *match, struct json_last_event *last)
{
    bool is_live = match->event_count && match->events[0].epoch;
    if (UNLIKELY(match->labels))
        prefetch_range(match->labels, LABEL_BYTES);
    buffer_add_text(out, TEXT("{\"rule\":"));
    json_write_string(out, match->rule);
    buffer_add_text(out, TEXT(",\"time\":\""));
    timestamp_write(out, match->time);
    buffer_add_text(out, TEXT("\",\"events\":["));
    write_events(out, match, is_live);
    buffer_add_text(out, TEXT("],\"data\":{"));
    write_data(out, match, last);
    buffer_add_char(out, '}');
    if (UNLIKELY(match->labels)) {
        buffer_add_text(out, TEXT(",\"labels\":"));
        json_write_value(out, match->labels);
    }
    if (is_live) {
        buffer_add_text(out, TEXT(",\"id\":\""));
        encode_match_id(out, notification_id(match));
        buffer_add_char(out, '"');
    }
    if (UNLIKELY(match->overdue))
        buffer_add_text(out, TEXT(",\"overdue\":true"));
    if (UNLIKELY(match->gap))
        buffer_add_text(out, TEXT(",\"gap\":true"));
}

void json_end_match(struct buffer *out, const struct notification_extras *extras)
{
    if (extras && extras->subscription) {
        char spare[PIECE_BYTES], *start = buffer_begin(out, spare, sizeof spare);
        char *at = number_spell_small(PUT(start, ",\"subscription\":"), extras->subscription);
        buffer_end(out, spare, start, number_spell(PUT(at, ",\"sequence\":"), extras->sequence));
    }
    if (extras && extras->owner.length) {
        buffer_add_text(out, TEXT(",\"owner\":"));
        json_write_string(out, extras->owner);
    }
    if (extras && extras->token.length) {
        buffer_add_text(out, TEXT(",\"token\":"));
        json_write_string(out, extras->token);
    }
    buffer_add_char(out, '}');
}
