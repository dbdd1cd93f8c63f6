/* The readers of formats that a message's first bytes do not tell; private to codec/. Each has the contract of
 * `decoder_next`: it moves `decoder->message.at`, and counts its results. */
#pragma once

#include "codec/reader.h"

decode_fn fixed_decode, text_decode, syslog_decode;

#define decode_reject(error, code, ...) (error_format(error, code, __VA_ARGS__), DECODE_REJECTED)

/* At the end of a message, which is rejected if it has given no result. */
enum decode_result decoder_end(struct decoder *decoder, struct error *error);
/* Rejects the rest of a message that has had too many results. */
enum decode_result decoder_give_up(struct decoder *decoder, struct error *error);

/* False when it has given up. */
static ALWAYS_INLINE bool decoder_count_result(struct decoder *decoder, struct error *error)
{
    if (LIKELY(decoder->result_count++ < MESSAGE_MAX_EVENTS))
        return true;
    decoder_give_up(decoder, error);
    return false;
}

/* Does event_conform's work for the usual event, which is undeclared, or has its declared attributes in their order and
 * of their very kinds. */
static ALWAYS_INLINE bool conform_quickly(struct event *event, const struct catalog *catalog)
{
    const struct declaration *declaration = event->declaration = catalog_find(catalog, event->type);
    if (!declaration)
        return true;
    if (event->member_count > declaration->field_count)
        return false;
    event->type = declaration->source.name;
    const struct field *field = declaration->fields;
    struct member *member = event->members;
    for (uint32_t i = 0, count = event->member_count; i < count; i++, field++, member++) {
        if (!field_holds(field->kind, &member->value) || !text_equal(member_name(member), field->name))
            return false;
        member->field = (int32_t)i;
    }
    return true;
}

/* Gives the event its declaration, or rejects it. */
enum decode_result decoder_conform(struct decoder *decoder, struct event *event, struct error *error);

/* The text itself when it is UTF-8; otherwise a copy with U+FFFD for each bad byte. False when the arena is full. */
bool reader_repair_utf8(struct reader *reader, struct text *text);

/* Without the line ends and NULs that senders put after a message. */
static inline struct text without_terminators(struct text text)
{
    for (char last; text.length && ((last = text.data[text.length - 1]) == '\n' || last == '\r' || !last);)
        text.length--;
    return text;
}

static inline struct text cursor_take_line(struct decode_cursor *cursor)
{
    const char *start = cursor->at, *newline = memchr(start, '\n', (size_t)(cursor->end - start));
    cursor->at = newline ? newline + 1 : cursor->end;
    return without_terminators(text_between(start, cursor->at));
}
