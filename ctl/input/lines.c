/* Files with a record on each line that is not blank. In plain text it is an event with one attribute, `text`. */
#include "codec/formats.h"
#include "ctl/input/reader.h"

static bool start(struct input *input, struct error *error)
{
    return input->options.type.length ||
           error_set(error, "this reads as plain text, which needs --type T (each line becomes a T with the attribute "
                            "`text`); for anything else, name the format with --format");
}

/* Takes the next line without its end. One over the limit is passed over, and only its length is of use. */
static bool take_line(struct stream *stream, struct text *line)
{
    const char *end;
    size_t searched = 0;
    for (*line = stream_window(stream); !(end = memchr(line->data + searched, '\n', line->length - searched));) {
        if (line->length > EVENT_MAX_BYTES + 1) {
            stream_skip_line(stream);
            return true;
        }
        searched = line->length;
        bool more = stream_fill(stream);
        *line = stream_window(stream);
        if (!more) {
            stream_consume(stream, line->length);
            return line->length && !stream_failure(stream);
        }
    }
    line->length = (size_t)(end - line->data);
    stream_consume(stream, line->length + 1);
    line->length -= text_ends_with(*line, TEXT("\r"));
    return true;
}

enum input_result input_next_line(struct input *input, struct input_record *record, struct text *line,
                                  struct error *error)
{
    do {
        if (!take_line(input->stream, line))
            return INPUT_END;
        record->line = input->line++;
        if (line->length > EVENT_MAX_BYTES)
            return input_reject_long(error);
    } while (!text_trim(*line).length);
    return INPUT_EVENT;
}

static enum input_result next(struct input *input, struct input_record *record, struct error *error)
{
    struct text line;
    do {
        enum input_result result = input_next_line(input, record, &line, error);
        if (result != INPUT_EVENT)
            return result;
    } while (!text_trim(line = without_terminators(line)).length); /* as on a listener */
    struct member *text = input->state;
    if (UNLIKELY(!utf8_valid(line))) {
        input_warn_of_bad_text(input, record->line, line);
        struct buffer copy = buffer_fixed(arena_alloc(&input->arena, 3 * line.length), 3 * line.length);
        utf8_write_repaired(&copy, line); /* a record is a small part of the arena */
        line = buffer_text(&copy);
    }
    *text = member_of(TEXT("text"), value_string(line));
    record->event = (struct event){.type = input->options.type, .members = text, .member_count = 1};
    return decoder_conform(&input->decoder, &record->event, error) == DECODE_EVENT ? INPUT_EVENT : INPUT_REJECTED;
}

const struct format_reader line_reader = {sizeof(struct member), start, next, NULL};

static bool start_syslog(struct input *input, UNUSED struct error *error)
{
    input->options.datagrams.kind = FORMAT_SYSLOG;
    input_decode_as_datagrams(input);
    input->decoder.reads_file = true;
    return true;
}

static enum input_result next_syslog(struct input *input, struct input_record *record, struct error *error)
{
    struct text line;
    enum input_result result = input_next_line(input, record, &line, error);
    input->decoder.arrived = clock_wall();
    if (result == INPUT_EVENT)
        record->message = line;
    return result;
}

const struct format_reader syslog_reader = {0, start_syslog, next_syslog, NULL};
