/* Syslog: RFC 5424, and RFC 3164 as senders really write it. A message is one event. Of an RFC 3164 header, whatever is
 * not recognised stays in `text`, so nothing is lost. */
#include "base/address.h"
#include "base/number.h"
#include "codec/formats.h"
#include "codec/json/internal.h"
#include "codec/syslog/parts.h"

#define MAX_MEMBERS 13
#define MAX_WORDS_BEFORE_RECORD 6

static ALWAYS_INLINE block multibyte_stops(block bytes)
{
    return bytes;
}

static ALWAYS_INLINE block tag_stops(block bytes)
{
    return ((bytes <= ' ') & (bytes >= 0)) | (bytes == '[') | (bytes == '=') | (bytes == '|') | (bytes == '{') |
           (bytes == ':') | (bytes == '"');
}

static ALWAYS_INLINE block pid_stops(block bytes)
{
    return (bytes == ']') | (bytes == ' ');
}

static struct text nil_as_empty(struct text field)
{
    return text_equal(field, TEXT("-")) ? (struct text){0} : field;
}

/* The version of the CEF or LEEF record that starts here, or NULL. */
static ALWAYS_INLINE const char *record_version(const struct reader *reader, const char *at)
{
    size_t name = reader_sees_text(reader, at, TEXT("CEF:")) ? 4 : reader_sees_text(reader, at, TEXT("LEEF:")) ? 5 : 0;
    return name && sees_shape(reader, at = skip_blanks(reader, at + name), TEXT("0")) ? at : NULL;
}

/* ---- RFC 5424 ---- */

static bool starts_version_1(const struct reader *reader, const char *at)
{
    return reader_sees_text(reader, at, TEXT("1 - ")) ||
           (reader->end - at > 6 && at[0] == '1' && at[1] == ' ' && ascii_is_digit(at[2]) && at[6] == '-');
}

static const char *read_version_1(struct reader *reader, const char *at, struct syslog *syslog)
{
    static const char *const wanted[] = {"a space and the host", "a space and the application",
                                         "a space and the process id", "a space and the message id"};
    struct text *fields[] = {&syslog->host, &syslog->app, &syslog->pid, &syslog->message_id};
    const char *time = at + 2;
    if (!(at = *time == '-' ? time + 1 : syslog_scan_time(reader, time, &syslog->time)))
        return reader_expected(reader, time, "a time such as 2026-01-05T09:30:00Z, or '-'");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!reader_sees(reader, at, ' '))
            return reader_expected(reader, at, wanted[i]);
        struct text field = word_at(reader, at + 1);
        if (UNLIKELY(record_version(reader, field.data)) && memchr(field.data, '|', field.length))
            return at; /* LEEF's own guide ends the header after the host */
        *fields[i] = nil_as_empty(field);
        at = text_end(field);
    }
    at = skip_blanks(reader, at);
    if (reader_sees(reader, at, '-') && (at + 1 == reader->end || at[1] == ' '))
        return at + 1;
    return syslog_read_structured_data(reader, at, &syslog->structured_data);
}

/* ---- RFC 3164 ---- */

bool syslog_may_be_host(struct text word)
{
    bool has_colon = false;
    for (size_t i = 0; i < word.length; i++) {
        char c = word.data[i];
        if (LIKELY(ascii_is_letter(c) || ascii_is_digit(c) || c == '.' || c == '-' || c == '_' || c & 0x80))
            continue;
        if (c != ':' && !(i && (c == '/' || c == '@' || c == '+' || c == '\'')))
            return text_equal(word, TEXT("(none)"));
        has_colon |= c == ':';
    }
    return word.length && (!has_colon || address_parse(word, &(struct network){0}));
}

/* A program's own log file has one of these after the time. */
static bool is_level(struct text word)
{
    static const char *const levels[] = {"trace",  "trivia", "debug",   "verbose", "info",
                                         "notice", "warn",   "warning", "error",   "fatal"};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (text_equal_caseless(word, text_of(levels[i])))
            return true;
    return false;
}

static const char *read_host(const struct reader *reader, const char *at, struct syslog *syslog)
{
    struct text word = word_at(reader, at);
    const char *after = text_end(word);
    if (after == reader->end || !syslog_may_be_host(word) || (syslog->priority < 0 && is_level(word)) ||
        reader_sees_text(reader, at, TEXT("last message repeated ")))
        return at;
    syslog->host = nil_as_empty(word);
    return skip_blanks(reader, after);
}

const char *syslog_read_tag(const struct reader *reader, const char *start, struct syslog *syslog)
{
    const char *at = reader_scan(reader, start, tag_stops);
    struct text app = text_between(start, at), pid = {0};
    if (reader_sees(reader, at, '[')) {
        const char *close = reader_scan(reader, at + 1, pid_stops);
        if (!reader_sees(reader, close, ']'))
            return NULL;
        pid = text_between(at + 1, close);
        at = close + 1;
    }
    bool has_colon = reader_sees(reader, at, ':');
    at += has_colon;
    bool ends_word = at == reader->end || *at == ' ';
    if (skip_digits(start, text_end(app)) == text_end(app) || text_equal(app, TEXT("@cee")) ||
        !(pid.data ? has_colon || ends_word : has_colon && ends_word))
        return NULL;
    if (syslog) {
        syslog->app = nil_as_empty(app);
        syslog->pid = nil_as_empty(pid);
    }
    return at;
}

/* A relay's time may come before the sender's. */
static const char *read_times(const struct reader *reader, const char *start, struct stated_time *time)
{
    const char *at = syslog_read_time_field(reader, start, false, time), *after;
    struct stated_time second;
    if (!at || !sees_shape(reader, at, TEXT("0000-")) || !(after = syslog_read_time_field(reader, at, false, &second)))
        return at;
    if (second.zone.length)
        *time = second;
    return after;
}

/* Only a tag after it tells a host from the first word of the text, when the time ended in a colon. */
static bool host_may_follow(const struct reader *reader, const char *start, const char *at)
{
    return !text_ends_with(text_trim(text_between(start, at)), TEXT(":")) ||
           syslog_read_tag(reader, skip_blanks(reader, text_end(word_at(reader, at))), NULL);
}

static ALWAYS_INLINE block name_stops(block bytes)
{
    block lower = bytes | 0x20;
    return ~(((lower >= 'a') & (lower <= 'z')) | ((bytes >= '-') & (bytes <= '9')) | (bytes == '_'));
}

/* The commonest header, read without trying each device's: a host, and a tag that has a process id or that is before
 * text which cannot be more of Cisco's fields. */
static const char *read_usual_header(const struct reader *reader, const char *host, struct syslog *syslog)
{
    const char *space = reader_scan(reader, host, name_stops);
    if (space - host < 2 || (syslog->priority < 0 && is_level(text_between(host, space))) ||
        !reader_sees(reader, space, ' '))
        return NULL;
    const char *stop = reader_scan(reader, space + 1, name_stops);
    bool is_before_text = reader->end - stop > 5 && stop[0] == ':' && stop[1] == ' ' &&
                          (stop[2] == '[' || (ascii_is_letter(stop[2]) && stop[3] >= 'a' && stop[5] != ' '));
    const char *after =
        is_before_text || reader_sees(reader, stop, '[') ? syslog_read_tag(reader, space + 1, syslog) : NULL;
    if (after)
        syslog->host = text_between(host, space);
    return after;
}

static const char *read_bsd_header(struct reader *reader, const char *start, struct syslog *syslog)
{
    start = skip_blanks(reader, start);
    const char *timed = read_times(reader, start, &syslog->time), *at = timed ? timed : start;
    const char *after = timed ? read_usual_header(reader, at, syslog) : NULL;
    if (LIKELY(after))
        return after;
    after = syslog_read_device_header(reader, at, syslog);
    if (!after && !timed && syslog->priority < 0 && !record_version(reader, at))
        return reader_expected(reader, at, "a priority such as <13>, or a time such as Jan  5 09:30:00");
    if (!after && timed && host_may_follow(reader, start, at) && (at = read_host(reader, at, syslog)) > timed) {
        after = syslog_read_device_header(reader, at, syslog);
        if (reader_sees_text(reader, at, TEXT(": ")))
            at += 2;
    }
    at = after ? after : at;
    return !syslog->app.length && (after = syslog_read_tag(reader, at, syslog)) ? after : at;
}

/* ---- Both ---- */

/* RFC 6587 has a length before each message of a stream, and some senders write it over UDP too. */
static const char *skip_length(const struct reader *reader, const char *at)
{
    int length;
    const char *after = read_digits(reader, at, 7, &length);
    return after > at && reader_sees_text(reader, after, TEXT(" <")) ? after + 1 : at;
}

static const char *read_header(struct reader *reader, struct syslog *syslog)
{
    const char *at = skip_length(reader, reader->start);
    if (!reader_sees(reader, at, '<'))
        return read_bsd_header(reader, at, syslog);
    const char *close = read_digits(reader, at + 1, 3, &syslog->priority);
    if (close == at + 1 || !reader_sees(reader, close, '>') || syslog->priority > MAX_PRIORITY)
        return reader_expected(reader, at, "a priority from <0> to <191>");
    return starts_version_1(reader, close + 1) ? read_version_1(reader, close + 1, syslog)
                                               : read_bsd_header(reader, close + 1, syslog);
}

/* With no tag, a few words may come before a record. After a tag they are text, which anyone may have chosen. */
static const char *find_record(const struct reader *reader, const char *at, const struct syslog *syslog)
{
    for (unsigned words = 0; !record_version(reader, at); words++) {
        struct text word;
        if (syslog->app.length || words == MAX_WORDS_BEFORE_RECORD || !syslog_may_be_host(word = word_at(reader, at)))
            return NULL;
        at = skip_blanks(reader, text_end(word));
    }
    return at;
}

/* Several words between the time and a record are a name with spaces, as UniFi writes, or a host and a program. */
static void settle_host(const struct reader *reader, const char *record, struct syslog *syslog)
{
    struct text host = syslog->host;
    if (record == syslog->text || !host.length || skip_blanks(reader, text_end(host)) != syslog->text)
        return;
    if (reader_sees_text(reader, record, TEXT("CEF:0|Ubiquiti|"))) {
        syslog->host = text_trim(text_between(host.data, record));
        syslog->text = record;
    } else if (!memchr(host.data, '.', host.length) && !memchr(host.data, ':', host.length)) {
        syslog->host = (struct text){0};
        syslog->text = host.data;
    }
}

/* A relay takes "CEF:" for a tag, and sends it on as one. */
static bool read_record(struct reader *reader, const char *at, struct syslog *syslog)
{
    const char *record = find_record(reader, at, syslog), *version = record ? record_version(reader, record) : at;
    bool is_cef = record ? *record == 'C' : text_equal(syslog->app, TEXT("CEF"));
    if ((!record && !is_cef && !text_equal(syslog->app, TEXT("LEEF"))) || !sees_shape(reader, version, TEXT("0")))
        return true;
    if (record && at == syslog->text)
        settle_host(reader, record, syslog);
    return is_cef ? syslog_read_cef(reader, version, &syslog->cef, &syslog->pairs)
                  : syslog_read_leef(reader, version, &syslog->leef, &syslog->pairs);
}

/* Text that only starts like an object, or is past the limits of an event, is still good text. */
static void read_json(struct reader *reader, const char *at, struct value *json)
{
    if (reader_sees_text(reader, at, TEXT("@cee:")))
        at = skip_blanks(reader, at + 5);
    if (!reader_sees(reader, at, '{'))
        return;
    struct members members = {0};
    reader->levels_left--;
    if ((at = json_read_members(reader, at, &members)) && reader_skip_space(reader, at) == reader->end)
        *json = value_object(members.vector.items, members.vector.count);
}

static bool read_body(struct reader *reader, const char *at, struct syslog *syslog)
{
    if (!read_record(reader, at, syslog))
        return false;
    if (syslog->cef.kind != VALUE_UNKNOWN || syslog->leef.kind != VALUE_UNKNOWN)
        return true;
    if (!syslog_read_pairs(reader, at, &syslog->pairs))
        return false;
    read_json(reader, at, &syslog->json);
    return true;
}

/* rsyslog's "message repeated 5 times: [ text]". Returns the text within, or an empty one. */
static struct text read_repeat(const struct reader *reader, const char *at, struct value *repeated)
{
    const struct text opening = TEXT("message repeated "), middle = TEXT(" times: [");
    int count;
    if (LIKELY(!reader_sees_text(reader, at, opening)) || !sees_shape(reader, at += opening.length, TEXT("0")) ||
        !reader_sees_text(reader, at = read_digits(reader, at, 9, &count), middle))
        return (struct text){0};
    *repeated = value_int(count);
    return text_trim(text_between(at + middle.length, reader->end - (reader->end[-1] == ']')));
}

static bool read_text(struct reader *reader, const char *at, struct syslog *syslog)
{
    at = skip_blanks(reader, at);
    syslog->text = at += reader_sees_text(reader, at, BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.length : 0;
    struct text within = read_repeat(reader, at, &syslog->repeated);
    if (LIKELY(!within.length))
        return read_body(reader, at, syslog);
    struct reader inner;
    reader_init(&inner, text_between(reader->start, text_end(within)), reader->syntax, reader->arena, reader->error);
    inner.attributes_left = reader->attributes_left;
    return read_body(&inner, within.data, syslog);
}

/* A type that declares `ts` as a number gets seconds since 1970. */
static struct value time_value(struct text time, const struct declaration *declaration)
{
    int field = declaration ? declaration_find_field(declaration, TEXT("ts"), 0) : -1;
    nanos parsed;
    if (field < 0 || declaration->fields[field].kind > FIELD_NUMBER || !timestamp_parse(time, &parsed))
        return value_string(time);
    if (declaration->fields[field].kind == FIELD_INT || parsed % SECOND == 0)
        return value_int(parsed / SECOND);
    return number_from_decimal((struct decimal){(uint64_t)(parsed < 0 ? -parsed : parsed), -9, parsed < 0});
}

static ALWAYS_INLINE void add_member(struct event *event, struct text name, struct value value)
{
    if (value.kind != VALUE_UNKNOWN)
        event->members[event->member_count++] = member_of(name, value);
}

static ALWAYS_INLINE void add_field(struct event *event, struct text name, struct text field)
{
    if (field.length)
        add_member(event, name, value_string(field));
}

static void make_members(const struct syslog *syslog, struct text time, const char *end, struct event *event)
{
    if (time.length)
        add_member(event, TEXT("ts"), time_value(time, event->declaration));
    if (syslog->priority >= 0) {
        add_member(event, TEXT("facility"), value_int(syslog->priority / 8));
        add_member(event, TEXT("severity"), value_int(syslog->priority % 8));
    }
    add_field(event, TEXT("host"), syslog->host);
    add_field(event, TEXT("app"), syslog->app);
    if (syslog->pid.length)
        add_member(event, TEXT("pid"), value_from_declared_text(syslog->pid, event->declaration, TEXT("pid")));
    add_field(event, TEXT("msgid"), syslog->message_id);
    add_member(event, TEXT("sd"), syslog->structured_data);
    add_member(event, TEXT("text"), value_string(text_between(syslog->text, end)));
    add_member(event, TEXT("repeated"), syslog->repeated);
    add_member(event, TEXT("cef"), syslog->cef);
    add_member(event, TEXT("leef"), syslog->leef);
    add_member(event, TEXT("json"), syslog->json);
    add_member(event, TEXT("kv"), syslog->pairs);
}

enum decode_result syslog_decode(struct decoder *decoder, struct event *event, struct error *error)
{
    struct text message = without_terminators(text_between(decoder->message.at, decoder->message.end));
    decoder->message.at = decoder->message.end;
    decoder->result_count++;
    if (message.length > EVENT_MAX_BYTES)
        return decode_reject(error, REJECT_OVER_LIMIT, EVENT_TOO_LONG);
    struct reader reader;
    reader_init(&reader, message, REJECT_BAD_SYSLOG, decoder->arena, error);
    if (UNLIKELY(reader_scan(&reader, message.data, multibyte_stops) < reader.end)) {
        if (!reader_repair_utf8(&reader, &message))
            return DECODE_REJECTED;
        reader_init(&reader, message, REJECT_BAD_SYSLOG, decoder->arena, error);
    }
    reader.attributes_left -= MAX_MEMBERS + CEF_HEADER_FIELDS;

    struct syslog syslog = {.priority = -1};
    const char *at = read_header(&reader, &syslog);
    *event = (struct event){.type = decoder->forced_type};
    if (!at || !read_text(&reader, at, &syslog))
        return DECODE_REJECTED;
    syslog_take_time_from_pairs(&reader, &syslog);
    struct text time;
    if (!syslog_resolve_time(&reader, decoder, &syslog.time, &time) ||
        !(event->members = reader_alloc(&reader, MAX_MEMBERS * sizeof *event->members)))
        return DECODE_REJECTED;
    event->declaration = catalog_find(decoder->catalog, event->type);
    make_members(&syslog, time, reader.end, event);
    return !event->declaration ? DECODE_EVENT : decoder_conform(decoder, event, error);
}
