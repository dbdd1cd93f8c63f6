/* The names and values within a syslog message: structured data, `key=value` in free text, CEF and LEEF. */
#include "codec/syslog/parts.h"

bool syslog_unescape(struct reader *reader, struct text *text, const char *escaped)
{
    if (LIKELY(!memchr(text->data, '\\', text->length)))
        return true;
    char *copy = reader_alloc(reader, text->length), *out = copy;
    if (!copy)
        return false;
    for (const char *at = text->data, *end = at + text->length; at < end; at++) {
        bool escapes = *at == '\\' && end - at > 1 && at[1] && strchr(escaped, at[1]);
        at += escapes;
        *out++ = escapes && *at == 'n' ? '\n' : escapes && *at == 'r' ? '\r' : *at;
    }
    *text = text_between(copy, out);
    return true;
}

static bool add_pair(struct reader *reader, struct members *pairs, struct text key, struct text spelling)
{
    struct value *value = members_add(reader, pairs, key, key.data);
    if (value)
        *value = value_from_text(spelling);
    return value;
}

static struct value object_or_unknown(const struct members *members)
{
    return members->vector.count ? value_object(members->vector.items, members->vector.count) : value_unknown();
}

/* ---- Structured data ---- */

static ALWAYS_INLINE block name_stops(block bytes)
{
    return (bytes <= ' ') | (bytes == '=') | (bytes == ']') | (bytes == '"');
}

/* `at` is on the '[', and is returned when the element is not well formed. */
static const char *read_element(struct reader *reader, const char *start, struct members *elements)
{
    struct members parameters = {0};
    const char *at = reader_scan(reader, start + 1, name_stops);
    struct text id = text_between(start + 1, at);
    while (reader_sees(reader, at, ' ')) {
        const char *equals = reader_scan(reader, at + 1, name_stops);
        const char *close = equals > at + 1 && reader_sees_text(reader, equals, TEXT("=\""))
                                ? find_unescaped(equals + 2, reader->end, '"')
                                : NULL;
        if (!close)
            return start;
        struct text spelling = text_between(equals + 2, close);
        if (!syslog_unescape(reader, &spelling, "\"\\]") ||
            !add_pair(reader, &parameters, text_between(at + 1, equals), spelling))
            return NULL;
        at = close + 1;
    }
    if (!id.length || !reader_sees(reader, at, ']'))
        return start;
    struct value *element = members_add(reader, elements, id, start);
    if (!element || (parameters.seen_twice && !members_gather(reader, &parameters.vector)))
        return NULL;
    *element = value_object(parameters.vector.items, parameters.vector.count);
    return at + 1;
}

const char *syslog_read_structured_data(struct reader *reader, const char *at, struct value *result)
{
    struct members elements = {0};
    for (const char *before = NULL; at && at != before && reader_sees(reader, at, '[');)
        at = read_element(reader, before = at, &elements);
    if (!at || (elements.seen_twice && !members_gather(reader, &elements.vector)))
        return NULL;
    *result = object_or_unknown(&elements);
    return at;
}

/* ---- Free text ---- */

static bool is_key_char(char c)
{
    return ascii_is_letter(c) || ascii_is_digit(c) || c == '_' || c == '-' || c == '.';
}

static bool starts_key(char c)
{
    return ascii_is_letter(c) || c == '_';
}

/* Not '?', '&' or '/', so that the parts of a URL are no pairs. */
static bool may_precede_key(char c)
{
    return ascii_is_space(c) || c == ',' || c == ';' || c == '|' || c == ':' || c == '(' || c == '[' || c == '{' ||
           c == ']';
}

/* The next key from `from` on, which its '=' follows; empty when there is none. */
static struct text find_key(const char *from, const char *end, bool (*may_precede)(char c))
{
    for (const char *equals = from; (equals = memchr(equals, '=', (size_t)(end - equals))); equals++) {
        const char *key = equals;
        while (key > from && is_key_char(key[-1]))
            key--;
        if (starts_key(*key) && (key == from || may_precede(key[-1])))
            return text_between(key, equals);
    }
    return (struct text){end, 0};
}

static bool sees_key(const struct reader *reader, const char *at)
{
    if (at == reader->end || !starts_key(*at))
        return false;
    while (at < reader->end && is_key_char(*at))
        at++;
    return reader_sees(reader, at, '=');
}

/* Up to white space, a bracket that it did not open, or a separator that ends a word or comes before another key. */
static const char *skip_bare_value(const struct reader *reader, const char *at)
{
    for (unsigned depth = 0; at < reader->end; at++) {
        char c = *at;
        if (LIKELY((unsigned char)(c - '-') <= ':' - '-' || ascii_is_letter(c)))
            continue;
        depth += c == '(' || c == '[' || c == '{';
        if (ascii_is_space(c) || ((c == ')' || c == ']' || c == '}') && !depth--))
            break;
        if ((c == ',' || c == ';' || c == '|') && !depth &&
            (at + 1 == reader->end || ascii_is_space(at[1]) || sees_key(reader, at + 1)))
            break;
    }
    return at;
}

/* Text that an attacker chose tends to come after the fields that the sender wrote, so the first of a name counts. */
static bool finish_pairs(struct reader *reader, struct members *pairs, struct value *result)
{
    if (pairs->seen_twice && !members_keep_first(reader, &pairs->vector))
        return false;
    *result = object_or_unknown(pairs);
    return true;
}

bool syslog_read_pairs(struct reader *reader, const char *at, struct value *result)
{
    struct members pairs = {0};
    for (struct text key; (key = find_key(at, reader->end, may_precede_key)).length;) {
        const char *first = key.data + key.length + 1;
        bool quoted = reader_sees(reader, first, '"') || reader_sees(reader, first, '\'');
        const char *close = quoted ? find_unescaped(first + 1, reader->end, *first) : NULL;
        at = close ? close + 1 : skip_bare_value(reader, first);
        struct text spelling = close ? text_between(first + 1, close) : text_between(first, at);
        if ((close && !syslog_unescape(reader, &spelling, *first == '"' ? "\"\\" : "'\\")) ||
            !add_pair(reader, &pairs, key, spelling))
            return false;
    }
    return finish_pairs(reader, &pairs, result);
}

/* ---- CEF and LEEF, whose values run up to the next key ---- */

static bool read_extension(struct reader *reader, const char *at, const char *escaped, struct value *result)
{
    struct members pairs = {0};
    for (struct text key = find_key(at, reader->end, ascii_is_space), next; key.length; key = next) {
        const char *equals = key.data + key.length;
        next = find_key(equals, reader->end, ascii_is_space);
        struct text spelling = text_trim(text_between(equals + 1, next.data));
        if (!syslog_unescape(reader, &spelling, escaped) || !add_pair(reader, &pairs, key, spelling))
            return false;
    }
    return finish_pairs(reader, &pairs, result);
}

/* Fields that each end in a bar, but for one that ends the message. The first is the version. Returns the position
 * after them, or NULL; `header` stays unknown when there are too few. */
static const char *read_fields(struct reader *reader, const char *at, const char *const *names, size_t count,
                               struct value *header)
{
    struct member *fields = reader_alloc(reader, count * sizeof *fields);
    if (!fields)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const char *bar = find_unescaped(at, reader->end, '|');
        struct text field = text_between(at, bar ? bar : reader->end);
        if (!bar && (i + 1 < count || !field.length || memchr(at, '=', field.length)))
            return at;
        if (!syslog_unescape(reader, &field, "|\\"))
            return NULL;
        fields[i] = member_of(text_of(names[i]), i ? value_string(field) : value_from_text(field));
        at = bar ? bar + 1 : reader->end;
    }
    *header = value_object(fields, count);
    return at;
}

/* Each word stands for a range, and gives the top of it, so that no threshold within the range misses the event. */
static struct value cef_severity(struct text field)
{
    static const struct {
        const char *word;
        int number;
    } words[] = {{"Low", 3}, {"Medium", 6}, {"High", 8}, {"Very-High", 10}, {"Very High", 10}, {"VeryHigh", 10}};
    field = text_trim(field);
    for (size_t i = 0; field.length > 2 && i < COUNT_OF(words); i++)
        if (text_equal_caseless(field, text_of(words[i].word)))
            return value_int(words[i].number);
    if (field.length == 2 && field.data[0] == '0')
        field = (struct text){field.data + 1, 1};
    return !field.length || text_equal_caseless(field, TEXT("Unknown")) ? value_unknown() : value_from_text(field);
}

bool syslog_read_cef(struct reader *reader, const char *at, struct value *header, struct value *pairs)
{
    static const char *const names[CEF_HEADER_FIELDS] = {"version",  "vendor", "product", "product_version",
                                                         "class_id", "name",   "severity"};
    if (!(at = read_fields(reader, at, names, COUNT_OF(names), header)) || header->kind == VALUE_UNKNOWN)
        return at;
    struct value *severity = (struct value *)&header->members[CEF_HEADER_FIELDS - 1].value;
    *severity = cef_severity(value_text(severity));
    header->length -= severity->kind == VALUE_UNKNOWN;
    return read_extension(reader, at, "=\\nr", pairs);
}

/* LEEF 2.0 may state it in one more field: a character, or its code, as in x5E or 0x09. `room` has 4 bytes. */
static const char *read_leef_delimiter(const struct reader *reader, const char *at, char *room, struct text *delimiter)
{
    const char *bar = at < reader->end ? memchr(at + 1, '|', LESSER((size_t)(reader->end - at - 1), 6)) : NULL;
    if (!bar || (*at == '|' && bar > at + 1))
        return at + reader_sees(reader, at, '|');
    struct text field = text_between(at, bar);
    const char *digit = at + (field.length > 1 && *at == '0');
    if (bar - digit > 1 && ascii_lower(*digit++) == 'x') {
        uint32_t point = 0;
        for (; digit < bar && hex_digit_value(*digit) >= 0; digit++)
            point = point << 4 | (uint32_t)hex_digit_value(*digit);
        if (digit < bar || (point >= 0xd800 && point <= 0xdfff))
            return at;
        field = (struct text){room, utf8_encode(point, room)};
    } else if (memchr(at, '=', field.length)) {
        return at;
    }
    *delimiter = field;
    return bar + 1;
}

/* The next delimiter that comes before a key, or the end. */
static const char *find_delimiter(const struct reader *reader, const char *at, struct text delimiter)
{
    for (; (at = memmem(at, (size_t)(reader->end - at), delimiter.data, delimiter.length)); at += delimiter.length)
        if (at + delimiter.length == reader->end || sees_key(reader, at + delimiter.length))
            return at;
    return reader->end;
}

static bool read_delimited(struct reader *reader, const char *at, struct text delimiter, struct value *result)
{
    struct members pairs = {0};
    for (const char *end; at < reader->end; at = end + (end < reader->end ? delimiter.length : 0)) {
        end = find_delimiter(reader, at, delimiter);
        const char *equals = memchr(at, '=', (size_t)(end - at));
        if (equals &&
            !add_pair(reader, &pairs, text_trim(text_between(at, equals)), text_trim(text_between(equals + 1, end))))
            return false;
    }
    return finish_pairs(reader, &pairs, result);
}

bool syslog_read_leef(struct reader *reader, const char *at, struct value *header, struct value *pairs)
{
    static const char *const names[] = {"version", "vendor", "product", "product_version", "event_id"};
    bool may_state_delimiter = *at != '1';
    if (!(at = read_fields(reader, at, names, COUNT_OF(names), header)) || header->kind == VALUE_UNKNOWN)
        return at;
    char room[4];
    struct text stated = {0};
    if (may_state_delimiter)
        at = read_leef_delimiter(reader, at, room, &stated);
    if (stated.length && !text_equal(stated, TEXT("\t")))
        return read_delimited(reader, at, stated, pairs);
    /* rsyslog relays a tab as #011, and some senders use bars or spaces in its place. */
    const struct text usual[] = {TEXT("\t"), TEXT("#011"), TEXT("|")};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (find_delimiter(reader, at, usual[i]) < reader->end)
            return read_delimited(reader, at, usual[i], pairs);
    return read_extension(reader, at, "", pairs);
}
