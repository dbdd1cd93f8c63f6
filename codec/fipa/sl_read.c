#include "base/number.h"
#include "codec/fipa/sl.h"

static ALWAYS_INLINE block word_stops(block bytes)
{
    return (bytes <= ' ') | (bytes == '(') | (bytes == ')') | (bytes == '"');
}

static ALWAYS_INLINE block string_stops(block bytes)
{
    return (bytes == '"') | bytes;
}

/* The first stop that is ASCII, having checked all that is not. */
static ALWAYS_INLINE const char *scan_utf8(struct reader *reader, const char *at, stop_fn *stops)
{
    while ((at = reader_scan(reader, at, stops)) < reader->end && UNLIKELY(*at & 0x80))
        if (!(at = reader_skip_multibyte(reader, at)))
            return NULL;
    return at;
}

bool sl_unescape(struct reader *reader, struct text *text)
{
    char *first = reader_alloc(reader, text->length), *out = first;
    if (!first)
        return false;
    const char *at = text->data, *end = at + text->length;
    for (const char *quote; (quote = memchr(at, '"', (size_t)(end - at))); at = quote + 1) {
        out = mempcpy(out, at, (size_t)(quote - at) - (quote > at && quote[-1] == '\\'));
        *out++ = '"';
    }
    *text = text_between(first, mempcpy(out, at, (size_t)(end - at)));
    return true;
}

static const char *read_quoted(struct reader *reader, const char *open, struct text *text)
{
    bool escaped = false;
    const char *at = open;
    while ((at = scan_utf8(reader, at + 1, string_stops)) && at < reader->end && at[-1] == '\\')
        escaped = true;
    if (!at)
        return NULL;
    if (at == reader->end)
        return reader_fail(reader, at, "the string that starts at byte %td has no closing quote", open - reader->start);
    *text = text_between(open + 1, at);
    return !escaped || sl_unescape(reader, text) ? at + 1 : NULL;
}

const char *sl_counted_string(const char *at, const char *end, size_t *length)
{
    if (*at != '#')
        return NULL;
    const char *first = ++at;
    for (*length = 0; at < end && ascii_is_digit(*at); at++)
        *length = LESSER(*length * 10 + (size_t)(*at - '0'), GIB);
    return at > first && at < end && *at == '"' ? at + 1 : NULL;
}

static const char *read_string(struct reader *reader, const char *at, struct text *text)
{
    if (*at == '"')
        return read_quoted(reader, at, text);
    const char *bytes = text->data = sl_counted_string(at, reader->end, &text->length);
    if (text->length > (size_t)(reader->end - bytes))
        return reader_fail(reader, reader->end, "the string that starts at byte %td is shorter than its count",
                           at - reader->start);
    return reader_check_utf8(reader, *text) ? bytes + text->length : NULL;
}

static NO_INLINE const char *read_any_token(struct reader *reader, const char *at, struct sl_token *token,
                                            const char *expected)
{
    const char *after = scan_utf8(reader, at, word_stops);
    if (UNLIKELY(!after))
        return NULL;
    size_t length;
    token->quoted = reader_sees(reader, after, '"') && (after == at || sl_counted_string(at, reader->end, &length));
    if (token->quoted)
        return read_string(reader, at, &token->text);
    if (UNLIKELY(after == at || *at == ':'))
        return reader_expected(reader, at, expected);
    token->text = text_between(at, after);
    return after;
}

/* Most tokens are ASCII words. */
static ALWAYS_INLINE const char *read_token(struct reader *reader, const char *at, struct sl_token *token,
                                            const char *expected)
{
    const char *after = reader_scan(reader, at, word_stops);
    if (LIKELY(after > at && after < reader->end && (*after == ' ' || *after == ')') && *at != ':')) {
        *token = (struct sl_token){text_between(at, after)};
        return after;
    }
    struct sl_token other = {0}; /* apart from `token`, which can then stay in registers */
    after = read_any_token(reader, at, &other, expected);
    *token = other;
    return after;
}

const char *sl_read_token(struct reader *reader, const char *at, struct sl_token *token, const char *expected)
{
    return read_token(reader, at, token, expected);
}

static ALWAYS_INLINE const char *read_name(struct reader *reader, const char *at, struct text *name)
{
    struct sl_token token;
    if (!(at = read_token(reader, reader_skip_space(reader, at + 1), &token, "a name after ':'")))
        return NULL;
    *name = token.text;
    return reader_skip_gap(reader, at);
}

const char *sl_read_name(struct reader *reader, const char *at, struct text *name)
{
    return read_name(reader, at, name);
}

/* SL also has numbers such as "+5", "007", ".5" and "5.". Gives JSON's spelling, which takes up to two bytes more. */
static struct text respell_number(struct text word, char *room)
{
    const char *at = word.data, *end = at + word.length;
    char *out = room;
    if (*at == '-')
        *out++ = '-';
    at += *at == '-' || *at == '+';
    const char *point = skip_digits(at, end);
    const char *last = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
    if (point == at && last - point < 2)
        return TEXT("");
    while (at < point && *at == '0')
        at++;
    if (at == point)
        *out++ = '0';
    out = mempcpy(out, at, (size_t)(last - at));
    if (last - point == 1)
        *out++ = '0';
    return text_between(room, mempcpy(out, last, (size_t)(end - last)));
}

/* JADE writes a long as 5000000000L, and a float as 31.5F, always with a point. */
static struct text without_java_suffix(struct text word)
{
    const char *last = word.data + word.length - 1;
    if (*last <= '9' || last == word.data || !ascii_is_digit(last[-1]))
        return word;
    bool is_suffix = *last == 'L' ? skip_digits(word.data + (*word.data == '-'), last) == last
                                  : *last == 'F' && memchr(word.data, '.', word.length);
    return (struct text){word.data, word.length - is_suffix};
}

/* Leaves `value` alone when the word is no number. */
static bool read_number(struct reader *reader, struct text word, struct value *value)
{
    word = without_java_suffix(word);
    if (number_is_long_id(word))
        return true;
    struct value number;
    if (number_scan(word, &number) != word.length) {
        size_t mark = reader->arena->used;
        char *room = reader_alloc(reader, word.length + 2);
        if (!room)
            return false;
        struct text respelt = respell_number(word, room);
        bool is_number = respelt.length && number_scan(respelt, &number) == respelt.length;
        arena_rewind(reader->arena, mark);
        if (!is_number)
            return true;
    }
    *value = number;
    if (number.kind == VALUE_UNKNOWN)
        reader_report(reader, reader->syntax, word.data, NUMBER_TOO_LARGE);
    return number.kind != VALUE_UNKNOWN;
}

static ALWAYS_INLINE const char *read_atom(struct reader *reader, const char *at, struct value *value)
{
    const char *after = reader_plain_integer(reader, at, value);
    if (after && (*after == ' ' || *after == ')'))
        return after;
    struct sl_token token;
    if (!(after = read_token(reader, at, &token, "a value or ')'")))
        return NULL;
    *value = value_string(token.text);
    if (token.quoted)
        return after;
    if (ascii_is_digit(*at) || *at == '-' || *at == '+' || *at == '.')
        return read_number(reader, token.text, value) ? after : NULL;
    if (sl_is(token.text, TEXT("true")) || sl_is(token.text, TEXT("false")))
        *value = value_bool(token.text.length == 4);
    else if (text_equal(token.text, TEXT("null")))
        *value = value_unknown();
    return after;
}

/* How frames become values. */
struct frames {
    const struct catalog *catalog; /* names their arguments */
    bool whole;                    /* keep each frame's name and arguments, as acl_parse_content does */
};

static const char *read_compound(struct reader *reader, const char *at, struct frames frames, struct value *value);

static ALWAYS_INLINE const char *read_term(struct reader *reader, const char *at, struct frames frames,
                                           struct value *value)
{
    return reader_sees(reader, at, '(') ? read_compound(reader, at, frames, value) : read_atom(reader, at, value);
}

/* Reads terms up to and including a ')'. */
static const char *read_items(struct reader *reader, const char *at, struct frames frames, struct value *list)
{
    struct vector items = {0};
    while (!reader_sees(reader, at = reader_skip_space(reader, at), ')')) {
        struct value *item = vector_push(reader, &items, sizeof *item);
        if (!item || !(at = read_term(reader, at, frames, item)))
            return NULL;
    }
    *list = value_list(items.items, items.count);
    return at + 1;
}

static const char *name_argument(struct reader *reader, const char *at, const struct catalog *catalog, struct text type,
                                 uint32_t position, struct text *name)
{
    if (at == reader->end)
        return reader_expected(reader, at, "')'");
    const struct declaration *declaration = catalog_find(catalog, type);
    if (!declaration && position > 0)
        return reader_fail(reader, at, "'%.*s' has several arguments; declare the type, or name them, as in :value 27",
                           EXCERPT_ARGS(type));
    if (declaration && position >= declaration->field_count)
        return reader_fail(reader, at,
                           "'%.*s' has more arguments than the %u declared; name the others, as in :value 27",
                           EXCERPT_ARGS(type), declaration->field_count);
    *name = declaration ? declaration->fields[position].name : TEXT("value");
    return at;
}

/* A word such as 2L stays as it is written where a string is declared. */
static NO_INLINE void keep_declared_word(const struct catalog *catalog, struct text type, struct text name,
                                         struct text word, struct value *value)
{
    const struct declaration *declaration = catalog_find(catalog, type);
    int field = declaration ? declaration_find_field(declaration, name, 0) : -1;
    if (field >= 0 && declaration->fields[field].kind == FIELD_STRING)
        *value = value_string(word);
}

/* Reads what follows a frame's name, up to and including its ')'. Without `arguments`, they join the slots. */
static ALWAYS_INLINE const char *read_slots(struct reader *reader, const char *at, struct frames frames,
                                            struct text type, struct members *slots, struct vector *arguments)
{
    for (uint32_t position = 0; !reader_sees(reader, at = reader_skip_gap(reader, at), ')');) {
        struct text name = {0};
        struct value *value;
        if (LIKELY(reader_sees(reader, at, ':'))) {
            if ((at = read_name(reader, at, &name)) && UNLIKELY(reader_sees(reader, at, ')')))
                return reader_fail(reader, at, "':%.*s' has no value", EXCERPT_ARGS(name));
            value = at ? members_add(reader, slots, name, at) : NULL;
        } else if (arguments) {
            value = vector_push(reader, arguments, sizeof *value);
        } else {
            at = name_argument(reader, at, frames.catalog, type, position++, &name);
            value = at ? members_add(reader, slots, name, at) : NULL;
        }
        const char *start = at;
        if (!value || !(at = read_term(reader, at, frames, value)))
            return NULL;
        if (value_is_number(value) && UNLIKELY(at[-1] > '9'))
            keep_declared_word(frames.catalog, type, name, text_between(start, at), value);
    }
    return members_finish(reader, slots) ? at + 1 : NULL;
}

static const char *read_frame(struct reader *reader, const char *at, struct frames frames, struct text name,
                              struct value *value)
{
    struct members slots = {0};
    struct vector arguments = {0};
    at = read_slots(reader, at, frames, name, &slots, frames.whole ? &arguments : NULL);
    *value = value_object(slots.vector.items, slots.vector.count);
    if (!at || !frames.whole)
        return at;
    struct member *parts = reader_alloc(reader, 3 * sizeof *parts);
    if (!parts)
        return NULL;
    parts[0] = member_of(TEXT("name"), value_string(name));
    parts[1] = member_of(TEXT("arguments"), value_list(arguments.items, arguments.count));
    parts[2] = member_of(TEXT("slots"), *value);
    *value = value_object(parts, 3);
    return at;
}

static const char *read_compound(struct reader *reader, const char *at, struct frames frames, struct value *value)
{
    struct sl_token head;
    if (!reader_descend(reader, at) ||
        !(at = sl_read_token(reader, reader_skip_space(reader, at + 1), &head, "set, sequence or a frame's name")))
        return NULL;
    at = sl_is_list_word(&head) ? read_items(reader, at, frames, value)
                                : read_frame(reader, at, frames, head.text, value);
    reader_ascend(reader);
    return at;
}

const char *sl_read_event(struct reader *reader, const char *at, const struct catalog *catalog, struct text forced_type,
                          struct event *event)
{
    struct sl_token head;
    reader->levels_left--;
    const char *after = read_token(reader, reader_skip_space(reader, at + 1), &head, "the event's type");
    if (!after)
        return NULL;
    event->type = forced_type.length ? forced_type : head.text;
    if (UNLIKELY(!event->type.length))
        return reader_reject(reader, REJECT_NO_TYPE, at, "the event's type is empty");
    struct members slots = {0};
    after = read_slots(reader, after, (struct frames){catalog, false}, event->type, &slots, NULL);
    event->members = slots.vector.items;
    event->member_count = slots.vector.count;
    return after;
}

bool acl_parse_content(struct text content, struct arena *arena, struct value *expressions, struct error *error)
{
    if (content.length > EVENT_MAX_BYTES)
        return error_set_code(error, REJECT_OVER_LIMIT, "the content is longer than the limit of 1 MiB");
    struct reader reader;
    reader_init(&reader, content.length ? content : TEXT(""), REJECT_BAD_CONTENT, arena, error);
    reader.attributes_left = UINT32_MAX;
    reader.levels_left = reader.max_levels = 2 * EVENT_MAX_DEPTH; /* a match wraps whole events */
    const struct frames frames = {.whole = true};
    const char *at = reader_skip_space(&reader, reader.start);
    if (reader_sees(&reader, at, '(') && reader_sees(&reader, reader_skip_space(&reader, at + 1), '(')) {
        at = read_items(&reader, at + 1, frames, expressions);
    } else {
        struct value *only = reader_alloc(&reader, sizeof *only);
        at = only ? read_term(&reader, at, frames, only) : NULL;
        *expressions = value_list(only, 1);
    }
    return at && reader_expect_end(&reader, at);
}
