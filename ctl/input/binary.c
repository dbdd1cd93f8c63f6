/* Trawl's binary events, end to end. Only decoding one shows where the next starts. */
#include "ctl/input/reader.h"

static enum input_result next(struct input *input, struct input_record *record, struct error *error)
{
    bool *lost = input->state;
    struct stream *stream = input->stream;
    if (!stream_need(stream, 1))
        return INPUT_END;
    if (*lost)
        return input_fail(error, "binary events have no separators, so those after the bad one cannot be found");
    for (;;) {
        struct text window = text_first(stream_window(stream), EVENT_MAX_BYTES);
        arena_rewind(&input->arena, input->arena_kept);
        decoder_start(&input->decoder, window);
        enum decode_result result = decoder_next(&input->decoder, &record->event, error);
        size_t length = decoder_consumed(&input->decoder);
        bool abandoned = result != DECODE_EVENT && length == window.length && error->code != REJECT_WRONG_KIND;
        if (abandoned && error->code == REJECT_BAD_BINARY && length < EVENT_MAX_BYTES && stream_fill(stream))
            continue;
        *lost = abandoned;
        stream_consume(stream, abandoned ? 1 : length);
        return result == DECODE_EVENT ? INPUT_EVENT : INPUT_REJECTED;
    }
}

const struct format_reader binary_reader = {sizeof(bool), NULL, next, NULL};
