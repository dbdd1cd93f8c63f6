/* Files of text messages: JSON objects, alone or in arrays, ACL strings, bare content and XML, in any mixture.
 *
 * A record may span lines, so one that was cut short would run on into its neighbours. The reader therefore remembers
 * the first line within a record that could start another: one that is indented no further. If the record turns out
 * not to be whole, it ends there. */
#include "ctl/input/reader.h"
#include "ctl/input/scan.h"

#include <inttypes.h>

#define MAX_RESTARTS 256 /* such lines in one record; bounds the work that a broken record can cause */
#define MAX_INDENT 256
#define RECORD_SEPARATOR '\x1e' /* of JSON text sequences, RFC 7464 */

struct messages {
    bool in_array, last_was_broken;
    bool line_has_record;
    size_t column, indent; /* of the window, until the line has a record; and of the latest record to start a line */
    struct records_finder finder;
};

/* The extent of the record at the start of the window. */
struct frame {
    scan_fn *scanner;
    struct scan scan;
    uint64_t lines;
    size_t restart, restart_count; /* where the first line that could start another record is, and how many there are */
    uint64_t restart_lines;
    bool broken, too_long;
};

static scan_fn *scanner_for(char first)
{
    return first == '{' ? scan_json : first == '(' ? scan_parentheses : first == '<' ? scan_xml : NULL;
}

/* The first byte from `*at` on that is not in `skipped`; NUL at the end of the input, or when that is far off. */
static char peek_past(struct stream *stream, size_t *at, const char *skipped)
{
    for (size_t limit = *at + MAX_INDENT; *at < limit && stream_need(stream, *at + 1); ++*at) {
        char c = stream_window(stream).data[*at];
        if (c == '\n' ? !strchr(skipped, '\n') : !c || !strchr(skipped, c))
            return c;
    }
    return '\0';
}

/* "[INFO] started" is a bad line, not an array. */
static bool opens_array(struct input *input)
{
    if (*input->options.datagrams.records)
        return false;
    size_t at = 1;
    char next = peek_past(input->stream, &at, " \t\r\n");
    return next == '{' || next == ']' || !next || !input->number;
}

static void start_line(struct input *input, struct messages *messages)
{
    input->line++;
    messages->line_has_record = false;
    messages->column = 0;
}

/* Passes over what may stand between records. False at the end of the input. */
static bool find_record(struct input *input, struct messages *messages)
{
    struct stream *stream = input->stream;
    while (stream_need(stream, 1)) {
        char c = stream_window(stream).data[0];
        size_t length = 1;
        if (LIKELY(c == '{'))
            return true;
        if (c == '\n') {
            stream_consume(stream, 1);
            start_line(input, messages);
            continue;
        }
        if (c == '[' ? !messages->in_array && opens_array(input) : c == ']' && messages->in_array) {
            messages->in_array = c == '[';
        } else if (!ascii_is_space(c) && c != ',' && c != RECORD_SEPARATOR && c != '\0') {
            if (scanner_for(c))
                return true;
            stream_need(stream, length = BYTE_ORDER_MARK.length);
            if (line_is_comment(stream_window(stream))) {
                stream_skip_line(stream);
                start_line(input, messages);
                continue;
            }
            if (!text_starts_with(stream_window(stream), BYTE_ORDER_MARK))
                return true;
        }
        stream_consume(stream, length);
        messages->column++;
    }
    return false;
}

/* Anything but a record, up to the end of its line or of its place in an array. */
static enum scan_step scan_stray(struct scan *scan, struct text window)
{
    for (; scan->at < window.length; scan->at++) {
        char c = window.data[scan->at];
        bool ends_element = scan->in_array && scan->at && !scan->in_string && !scan->depth && (c == ',' || c == ']');
        if (c == '\n' ? scan->in_string || !scan->in_array || !scan->depth : ends_element)
            return SCAN_CUT;
        if (c == '\n') {
            scan->at++;
            return SCAN_NEWLINE;
        }
        scan->in_string ^= c == '"' && !scan->escaped;
        scan->escaped = c == '\\' && !scan->escaped;
        if (!scan->in_string)
            scan->depth += (c == '[') - (c == ']' && scan->depth);
    }
    return SCAN_HUNGRY;
}

static enum scan_step scan_rest_of_line(struct scan *scan, struct text window)
{
    const char *end = memchr(window.data + scan->at, '\n', window.length - scan->at);
    scan->at = end ? (size_t)(end + 1 - window.data) : window.length;
    return end ? SCAN_NEWLINE : SCAN_HUNGRY;
}

/* `{"a":1},"b":2}` is one bad record, not a good one and a bad one. */
static bool ends_cleanly(struct stream *stream, size_t at)
{
    char next = peek_past(stream, &at, " \t\r,");
    return next == '\n' || scanner_for(next) || strchr("]#/\x1e", next);
}

static bool at_restart(struct stream *stream, const struct messages *messages, const struct frame *frame)
{
    size_t at = frame->scan.at;
    char first = peek_past(stream, &at, " \t\r");
    if (!first || first == '\n' || at - frame->scan.at > messages->indent)
        return false;
    if (first == '<' && !stream_stalls(stream, 0))
        stream_need(stream, at + SCAN_MAX_ROOT + 2);
    scan_fn *scanner = frame->scanner == scan_stray ? scan_json : frame->scanner;
    return scan_could_restart(&frame->scan, scanner, text_after(stream_window(stream), at));
}

static void pass_newline(struct stream *stream, const struct messages *messages, struct frame *frame)
{
    frame->lines++;
    if (!at_restart(stream, messages, frame) || frame->restart_count++)
        return;
    frame->restart = frame->scan.at;
    frame->restart_lines = frame->lines;
    frame->scan.suspect = true;
}

/* Lets the scan go on through a record too long to keep. */
static void discard_scanned(struct stream *stream, struct frame *frame)
{
    enum {
        LOOK_BACK = 64
    };
    stream_consume(stream, frame->scan.at - LOOK_BACK);
    frame->scan.at = LOOK_BACK;
    frame->too_long = true;
}

/* False when there is no more to wait for. */
static bool feed(struct stream *stream, struct frame *frame)
{
    if (frame->scan.last || (frame->restart_count && stream_stalls(stream, SECOND)))
        return false;
    frame->scan.last = !stream_fill(stream);
    return true;
}

/* Leaves the record's length in `scan.at`. */
static void measure(struct stream *stream, const struct messages *messages, struct frame *frame)
{
    struct scan *scan = &frame->scan;
    for (;;) {
        enum scan_step step = (frame->broken ? scan_rest_of_line : frame->scanner)(scan, stream_window(stream));
        if (LIKELY(step == SCAN_DONE && (messages->in_array || ends_cleanly(stream, scan->at))))
            return;
        frame->broken |= step == SCAN_DONE || step == SCAN_BROKEN || step == SCAN_CUT;
        if (step == SCAN_CUT)
            return;
        if (step == SCAN_NEWLINE)
            pass_newline(stream, messages, frame);
        bool hopeless = frame->broken || scan->at > EVENT_MAX_BYTES || frame->restart_count > MAX_RESTARTS;
        if (frame->restart_count && hopeless)
            break;
        if (scan->at > EVENT_MAX_BYTES)
            discard_scanned(stream, frame);
        if (step == SCAN_HUNGRY && !feed(stream, frame))
            break;
    }
    frame->broken = true;
    scan->at = frame->restart_count ? frame->restart : stream_window(stream).length;
    frame->lines = frame->restart_count ? frame->restart_lines : frame->lines;
}

/* The decoder has the last word, since it forgives some things that a scan cannot, such as JADE's "C:\tmp\". */
static enum input_result judge_broken(struct input *input, const struct frame *frame, struct text record,
                                      struct error *error)
{
    if (frame->scanner == scan_stray)
        return input_reject(error, REJECT_UNKNOWN_ENCODING,
                            "expected an event such as {\"type\":...} or (heat 27), not '%.*s%s'",
                            (int)LESSER(record.length, 40), record.data, record.length > 40 ? "..." : "");
    struct event event;
    enum decode_result result;
    decoder_start(&input->decoder, record);
    while ((result = decoder_next(&input->decoder, &event, error)) == DECODE_EVENT)
        continue;
    if (result == DECODE_END)
        return INPUT_EVENT;
    input_add_advice(input, error);
    if (memchr(record.data, '\n', record.length))
        error_format(error, error->code, "%s (lines up to %" PRIu64 " are passed over)", error->message,
                     input->line - !((struct messages *)input->state)->line_has_record);
    else if (frame->scan.in_array && record.length > KIB)
        error_format(error, error->code, "%s (%zu bytes of the array are passed over)", error->message, record.length);
    return INPUT_REJECTED;
}

static enum input_result end_of_input(struct input *input, struct input_record *record, struct error *error)
{
    struct messages *messages = input->state;
    if (!messages->in_array || messages->last_was_broken || stream_failure(input->stream))
        return INPUT_END;
    messages->in_array = false;
    record->line = input->line;
    return input_reject(error, REJECT_BAD_JSON, "the array has no closing ']', so the file may be cut short");
}

/* A list that was cut short is followed by the next wrapper, which is no event. */
static bool sees_wrapper(struct input *input)
{
    struct text window = text_first(stream_window(input->stream), SAMPLE_BYTES);
    return records_find(&(struct records_finder){0}, input->options.datagrams.records, &window, &(struct error){0}) ==
           RECORDS_LIST;
}

static enum records_step pass_wrapping(struct input *input, struct messages *messages, struct error *error)
{
    struct text window = stream_window(input->stream), rest = window;
    enum records_step step = records_find(&messages->finder, input->options.datagrams.records, &rest, error);
    for (const char *at = window.data; (at = memchr(at, '\n', (size_t)(rest.data - at))); at++)
        input->line++;
    stream_consume(input->stream, window.length - rest.length);
    messages->in_array = step == RECORDS_LIST;
    messages->line_has_record = true;
    return step;
}

/* For --records. INPUT_EVENT says that a member of a list is next. */
static enum input_result find_listed_record(struct input *input, struct input_record *record, struct error *error)
{
    struct messages *messages = input->state;
    while (messages->in_array || !messages->finder.depth ? find_record(input, messages)
                                                         : stream_need(input->stream, 1)) {
        if (messages->in_array && !(messages->last_was_broken && sees_wrapper(input)))
            return INPUT_EVENT;
        if (messages->in_array)
            messages->finder = (struct records_finder){0};
        messages->last_was_broken = false;
        record->line = input->line;
        if (pass_wrapping(input, messages, error) == RECORDS_REJECTED)
            return INPUT_REJECTED;
    }
    if (!messages->finder.depth || messages->last_was_broken || stream_failure(input->stream))
        return INPUT_END;
    messages->finder.depth = 0;
    record->line = input->line;
    return input_reject(error, REJECT_BAD_JSON, RECORDS_CUT_SHORT);
}

static enum input_result next(struct input *input, struct input_record *record, struct error *error)
{
    struct messages *messages = input->state;
    struct stream *stream = input->stream;
    if (UNLIKELY(*input->options.datagrams.records)) {
        enum input_result result = find_listed_record(input, record, error);
        if (result != INPUT_EVENT)
            return result;
    } else if (!find_record(input, messages)) {
        return end_of_input(input, record, error);
    }
    if (!messages->line_has_record)
        messages->indent = messages->column;

    scan_fn *scanner = scanner_for(stream_window(stream).data[0]);
    struct frame frame = {.scanner = scanner ? scanner : scan_stray, .scan.in_array = messages->in_array};
    measure(stream, messages, &frame);
    struct text text = {stream_window(stream).data, frame.scan.at};
    stream_consume(stream, text.length);
    record->line = input->line;
    input->line += frame.lines;
    messages->last_was_broken = frame.broken;
    messages->line_has_record = text.data[text.length - 1] != '\n';
    messages->column = 0;

    if (UNLIKELY(frame.too_long || text.length > EVENT_MAX_BYTES)) {
        bool may_wrap = scanner == scan_json && !*input->options.datagrams.records;
        return input_reject(error, REJECT_OVER_LIMIT, RECORD_TOO_LONG "%s",
                            may_wrap ? "; if it wraps a list of events, name the list with --records" : "");
    }
    record->message = text;
    return LIKELY(!frame.broken) ? INPUT_EVENT : judge_broken(input, &frame, text_trim(text), error);
}

const struct format_reader message_reader = {sizeof(struct messages), NULL, next, NULL};
