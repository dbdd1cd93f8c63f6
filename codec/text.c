/* Plain text: each line that is not blank is an event with one attribute, `text`. */
#include "codec/formats.h"

bool reader_repair_utf8(struct reader *reader, struct text *text)
{
    if (LIKELY(utf8_valid(*text)))
        return true;
    struct buffer copy = buffer_fixed(reader_alloc(reader, 3 * text->length), 3 * text->length);
    if (!copy.data)
        return false;
    utf8_write_repaired(&copy, *text);
    *text = buffer_text(&copy);
    return true;
}

enum decode_result text_decode(struct decoder *decoder, struct event *event, struct error *error)
{
    struct text line = {0};
    while (!text_trim(line).length) {
        if (decoder->message.at == decoder->message.end)
            return decoder_end(decoder, error);
        line = cursor_take_line(&decoder->message);
    }
    if (!decoder_count_result(decoder, error))
        return DECODE_REJECTED;
    if (line.length > EVENT_MAX_BYTES)
        return decode_reject(error, REJECT_OVER_LIMIT, EVENT_TOO_LONG);
    struct reader reader = {.arena = decoder->arena, .error = error};
    struct member *text = reader_alloc(&reader, sizeof *text);
    if (!text || !reader_repair_utf8(&reader, &line))
        return DECODE_REJECTED;
    *text = member_of(TEXT("text"), value_string(line));
    *event = (struct event){.type = decoder->forced_type, .members = text, .member_count = 1};
    return decoder_conform(decoder, event, error);
}
