#include "base/number.h"
#include "base/utf8.h"
#include "codec/json/scan.h"
#include "codec/json/wide.h"

static bool read_code_unit(const char *at, const char *end, uint32_t *unit)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return false;
    *unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = hex_digit_value(at[i]);
        if (digit < 0)
            return false;
        *unit = *unit << 4 | (uint32_t)digit;
    }
    return true;
}

/* `at` is on a backslash that has a byte after it. */
static const char *read_escape(struct reader *reader, const char *at, const char *end, char **out)
{
    static const char written[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
    const char *simple = memchr(written, at[1], sizeof written - 1);
    if (simple) {
        *(*out)++ = meant[simple - written];
        return at + 2;
    }
    uint32_t point, low;
    if (!read_code_unit(at, end, &point))
        return reader_expected(reader, at, "an escape (a backslash is written \\\\)");
    if (point >= 0xd800 && point <= 0xdfff) {
        if (point > 0xdbff || !read_code_unit(at + 6, end, &low) || low < 0xdc00 || low > 0xdfff)
            return reader_reject(reader, REJECT_BAD_UTF8, at, "%.6s is half of a surrogate pair; send both halves", at);
        point = 0x10000 + ((point - 0xd800) << 10 | (low - 0xdc00));
        at += 6;
    }
    *out += utf8_encode(point, *out);
    return at + 6;
}

static bool unescape(struct reader *reader, struct text *string)
{
    const char *at = string->data, *end = at + string->length;
    char *first = reader_alloc(reader, string->length), *out = first;
    if (!first)
        return false;
    for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
        out = mempcpy(out, at, (size_t)(escape - at));
        if (!(at = read_escape(reader, escape, end, &out)))
            return false;
    }
    *string = text_between(first, mempcpy(out, at, (size_t)(end - at)));
    return true;
}

/* In one pass, for a string of ASCII and good escapes, such as a Windows path. NULL for any other. */
static const char *unescape_ascii(struct reader *reader, const char *at, struct text *string)
{
    struct arena *arena = reader->arena;
    const char *end = reader->end;
    if ((size_t)(end - at) + BLOCK + AVX512_BYTES > arena->capacity - arena->used)
        return NULL;
    char *first = arena->base + arena->used, *out = first, *last = first;
    const char *after = cpu_has_avx512() ? wide_unescape(at, end, &last) : NULL;
    if (after) {
        *string = (struct text){arena_alloc(arena, (size_t)(last - first)), (size_t)(last - first)};
        return after;
    }
    while (at < end) {
        block bytes = {*at};
        size_t width = end - at >= BLOCK ? BLOCK : 1;
        if (LIKELY(width == BLOCK))
            memcpy(&bytes, at, BLOCK);
        memcpy(out, &bytes, BLOCK);
        size_t plain = (size_t)__builtin_ctz(block_bits(json_string_stops(bytes)) | 1U << BLOCK);
        at += plain;
        out += plain;
        if (plain == width)
            continue;
        if (*at == '"') {
            *string = (struct text){arena_alloc(arena, (size_t)(out - first)), (size_t)(out - first)};
            return at + 1;
        }
        if (*at != '\\' || end - at < 2)
            return NULL;
        if (LIKELY(at[1] == '\\' || at[1] == '"')) {
            *out++ = at[1];
            at += 2;
            continue;
        }
        char *next = out; /* apart from `out`, which can then stay in a register */
        if (!(at = read_escape(reader, at, end, &next)))
            return NULL;
        out = next;
    }
    return NULL;
}

NO_INLINE const char *json_finish_string(struct reader *reader, const char *first, const char *at, struct text *string)
{
    const char *after = reader_sees(reader, at, '\\') ? unescape_ascii(reader, first, string) : NULL;
    if (after)
        return after;
    bool escaped = false;
    for (; !reader_sees(reader, at, '"'); at = reader_scan(reader, at, json_string_stops)) {
        if (at == reader->end)
            return reader_expected(reader, at, "a closing quote");
        if (*at == '\\') {
            escaped = true;
            at += 1 + (reader_sees(reader, at + 1, '"') || reader_sees(reader, at + 1, '\\'));
        } else if (!(*at & 0x80)) {
            return reader_fail(reader, at, "a string holds the control character 0x%02x; escape it or close the string",
                               *at);
        } else if (!(at = reader_skip_multibyte(reader, at))) {
            return NULL;
        }
    }
    *string = text_between(first, at);
    return !escaped || unescape(reader, string) ? at + 1 : NULL;
}

/* With `type`, takes the member that gives an event's type out of the rest. */
static ALWAYS_INLINE const char *read_members(struct reader *reader, const char *at, struct members *members,
                                              struct value *type)
{
    if (!reader_descend(reader, at))
        return NULL;
    const char *first = at = reader_skip_space(reader, at + 1);
    for (bool more = !reader_sees(reader, at, '}'); more; more = json_accept(reader, &at, ',')) {
        const char *place = at;
        struct text name;
        if (UNLIKELY(!reader_sees(reader, at, '"')))
            return reader_expected(reader, at, "a name in double quotes");
        if (!(at = json_read_string(reader, at, &name)))
            return NULL;
        if (UNLIKELY(!json_accept(reader, &at, ':')))
            return reader_expected(reader, at, "':'");

        struct value *value = type;
        if (type && UNLIKELY(text_equal(name, TEXT(JSON_TYPE_ESCAPE))) && place == first)
            type = NULL;
        else if (!(type && text_equal(name, TEXT("type"))) && !(value = members_add(reader, members, name, place)))
            return NULL;
        if (!(at = json_read_value(reader, at, value)))
            return NULL;
    }
    if (UNLIKELY(!reader_sees(reader, at, '}')))
        return reader_expected(reader, at, "',' or '}'");
    reader_ascend(reader);
    return members_finish(reader, members) ? at + 1 : NULL;
}

const char *json_read_members(struct reader *reader, const char *at, struct members *members)
{
    return read_members(reader, at, members, NULL);
}

static const char *read_list(struct reader *reader, const char *at, struct value *list)
{
    if (!reader_descend(reader, at))
        return NULL;
    struct vector items = {0};
    at = reader_skip_space(reader, at + 1);
    for (bool more = !reader_sees(reader, at, ']'); more; more = json_accept(reader, &at, ',')) {
        struct value *item = vector_push(reader, &items, sizeof *item);
        if (!item || !(at = json_read_value(reader, at, item)))
            return NULL;
    }
    if (!reader_sees(reader, at, ']'))
        return reader_expected(reader, at, "',' or ']'");
    reader_ascend(reader);
    *list = value_list(items.items, items.count);
    return at + 1;
}

static const char *read_word(struct reader *reader, const char *at, struct value *value)
{
    if (reader_sees_text(reader, at, TEXT("null"))) {
        *value = value_unknown();
        return at + 4;
    }
    bool truth = reader_sees_text(reader, at, TEXT("true"));
    if (!truth && !reader_sees_text(reader, at, TEXT("false")))
        return reader_expected(reader, at, "a JSON value");
    *value = value_bool(truth);
    return at + (truth ? 4 : 5);
}

const char *json_read_other(struct reader *reader, const char *at, struct value *value)
{
    if (reader_sees(reader, at, '['))
        return read_list(reader, at, value);
    if (reader_sees(reader, at, '{')) {
        struct members members = {0};
        at = json_read_members(reader, at, &members);
        *value = value_object(members.vector.items, members.vector.count);
        return at;
    }
    size_t length = number_scan(text_between(at, reader->end), value);
    if (!length)
        return read_word(reader, at, value);
    if (UNLIKELY(length > 18) && number_is_long_id((struct text){at, length}))
        *value = value_string((struct text){at, length});
    if (UNLIKELY(value->kind == VALUE_UNKNOWN))
        return reader_fail(reader, at, NUMBER_TOO_LARGE);
    return at + length;
}

const char *json_read_event(struct reader *reader, const char *at, struct text forced_type, struct event *event)
{
    struct members members = {0};
    struct value type = value_unknown();
    const char *after = read_members(reader, at, &members, forced_type.length ? NULL : &type);
    if (!after)
        return NULL;
    event->members = members.vector.items;
    event->member_count = members.vector.count;
    event->type = type.kind == VALUE_STRING ? value_text(&type) : forced_type;
    if (LIKELY(event->type.length))
        return after;
    if (type.kind == VALUE_UNKNOWN)
        return reader_reject(reader, REJECT_NO_TYPE, at, "the event has no \"type\"; add one");
    return reader_reject(reader, REJECT_NO_TYPE, at, "the event's \"type\" is %s; make it a name",
                         type.kind == VALUE_STRING ? "empty" : value_kind_phrase(type.kind));
}

bool json_parse(struct text text, struct arena *arena, struct value *value, struct error *error)
{
    if (text.length > UINT32_MAX)
        return error_set_code(error, REJECT_OVER_LIMIT, "the JSON is longer than the limit of 4 GiB");
    struct reader reader;
    reader_init(&reader, text.length ? text : TEXT(""), REJECT_BAD_JSON, arena, error);
    reader.attributes_left = UINT32_MAX;
    reader.levels_left = reader.max_levels = JSON_MAX_DEPTH;
    const char *at = json_read_value(&reader, reader_skip_space(&reader, reader.start), value);
    return at && reader_expect_end(&reader, at);
}
