#include "codec/binary.h"

#include "base/bytes.h"
#include "base/number.h"
#include "base/utf8.h"
#include "codec/formats.h"
#include "codec/json_internal.h"

#define HEADER_BYTES 5 /* the version and the fingerprint */
#define MAX_EXPONENT 999

enum number_form {
    NUMBER_INTEGER,
    NUMBER_DOUBLE,
    NUMBER_DECIMAL,
    NUMBER_NEGATIVE_DECIMAL,
};

/* A bit for each field, and one more for the extras. */
static size_t bitmap_size(const struct declaration *declaration)
{
    return declaration->field_count / 8 + 1;
}

/* Reading. As in reader.h, a function returns the position after what it read; NULL means malformed or cut short. */

static ALWAYS_INLINE uint32_t read_fingerprint(const char *header)
{
    return (uint32_t)le_load(header + 1, 4);
}

static ALWAYS_INLINE const char *read_varint(const char *at, const char *end, uint64_t *number)
{
    uint64_t sum = 0;
#pragma GCC unroll 10
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (UNLIKELY(at == end))
            return NULL;
        uint64_t byte = (unsigned char)*at++;
        sum += (byte - (shift > 0)) << shift; /* the 1 cancels the last byte's top bit */
        if (byte < (shift == 63 ? 2 : 0x80)) {
            *number = sum;
            return at;
        }
    }
    return NULL;
}

static ALWAYS_INLINE const char *read_integer(const char *at, const char *end, struct value *value)
{
    uint64_t zigzag = 0;
    at = read_varint(at, end, &zigzag);
    *value = value_int((int64_t)(zigzag >> 1 ^ (0 - (zigzag & 1))));
    return at;
}

static ALWAYS_INLINE const char *read_counted(const char *at, const char *end, struct text *bytes)
{
    uint64_t length;
    if (UNLIKELY(!(at = read_varint(at, end, &length)) || length > (size_t)(end - at)))
        return NULL;
    *bytes = (struct text){at, length};
    return at + length;
}

static const char *read_number(const char *at, const char *end, struct value *value)
{
    if (at == end)
        return NULL;
    char form = *at++;
    uint64_t bits;
    if (form == NUMBER_INTEGER)
        return read_integer(at, end, value);
    if (form == NUMBER_DOUBLE && end - at >= 8) {
        double real;
        bits = le_load(at, 8);
        memcpy(&real, &bits, 8);
        *value = value_double(real); /* NaN and the infinities are null */
        return at + 8;
    }
    struct value exponent;
    if ((form != NUMBER_DECIMAL && form != NUMBER_NEGATIVE_DECIMAL) || !(at = read_integer(at, end, &exponent)) ||
        exponent.integer < -MAX_EXPONENT || exponent.integer > MAX_EXPONENT || !(at = read_varint(at, end, &bits)))
        return NULL;
    *value = number_from_decimal((struct decimal){bits, (int)exponent.integer, form == NUMBER_NEGATIVE_DECIMAL});
    return value->kind == VALUE_DOUBLE ? at : NULL;
}

/* False only says that the string needs a closer look. At least seven bytes of its event come before a string, so
 * the eight that end with it can be loaded. */
static ALWAYS_INLINE bool is_short_ascii(struct text string)
{
    if (string.length - 1 >= 8)
        return false;
    return !(le_load(text_end(string) - 8, 8) >> (64 - 8 * string.length) & 0x8080808080808080U);
}

static ALWAYS_INLINE const char *read_member(const char *at, const char *end, const struct field *field,
                                             uint32_t position, struct member *member, bool *bad_text)
{
    member->name = field->name.data;
    member->name_length = (uint32_t)field->name.length;
    member->field = (int32_t)position;
    struct value *value = &member->value;
    enum field_kind kind = field->kind;
    if (kind == FIELD_INT)
        return read_integer(at, end, value);
    if (kind == FIELD_STRING) {
        struct text string;
        if (!(at = read_counted(at, end, &string)))
            return NULL;
        *value = value_string(string);
        if (UNLIKELY(!is_short_ascii(string)) && !utf8_valid(string))
            *bad_text = true;
        return at;
    }
    if (kind == FIELD_NUMBER)
        return read_number(at, end, value);
    if (at == end || (unsigned char)*at > 1)
        return NULL;
    *value = value_bool(*at);
    return at + 1;
}

/* For an event whose end is unknown, which takes the rest of the message with it. */
#define abandon(decoder, error, code, ...) (error_format(error, code, __VA_ARGS__), abandon_message(decoder, error))

static NO_INLINE enum decode_result abandon_message(struct decoder *decoder, struct error *error)
{
    error_prefix(error, "binary event at byte %td", decoder->message.at - decoder->message.start);
    decoder->message.at = decoder->message.end;
    return DECODE_REJECTED;
}

static bool check_strings(const struct event *event, struct error *error)
{
    for (uint32_t i = 0; i < event->member_count; i++) {
        const struct member *member = &event->members[i];
        if (member->value.kind == VALUE_STRING && !utf8_valid(value_text(&member->value)))
            return error_set_code(error, REJECT_BAD_UTF8, "%.*s.%.*s is not UTF-8; send text as UTF-8",
                                  TEXT_ARGS(event->type), TEXT_ARGS(member_name(member)));
    }
    return true;
}

static bool add_extras(struct decoder *decoder, struct text json, struct event *event, struct error *error)
{
    struct reader reader;
    reader_init(&reader, json, REJECT_BAD_JSON, decoder->arena, error);
    reader.start = decoder->message.start;
    reader.attributes_left -= event->member_count;
    struct members members = {{event->members, event->member_count, event->member_count}, .seen = UINT64_MAX};
    const char *at = reader_sees(&reader, json.data, '{') ? json_read_members(&reader, json.data, &members)
                                                          : reader_expected(&reader, json.data, "an object");
    if (!at || !reader_expect_end(&reader, at))
        return error_wrap(error, "in the extras of a binary %.*s", TEXT_ARGS(event->type));
    event->members = members.vector.items;
    event->member_count = members.vector.count;
    return true;
}

/* All that is rare once the fields have been read: extras, bad text, a forced type, an old version. */
static NO_INLINE enum decode_result finish_slowly(struct decoder *decoder, const char *at, unsigned last_bits,
                                                  struct event *event, struct error *error)
{
    struct text extras = {0};
    if (last_bits > 1)
        return abandon(decoder, error, REJECT_BAD_BINARY, "the bitmap has bits set beyond the attributes of %.*s",
                       TEXT_ARGS(event->type));
    if (last_bits && !(at = read_counted(at, decoder->message.end, &extras)))
        return abandon(decoder, error, REJECT_BAD_BINARY, "the extras of %.*s are cut short", TEXT_ARGS(event->type));
    size_t size = (size_t)(at - decoder->message.at);
    decoder->message.at = at;
    if (size > EVENT_MAX_BYTES)
        return decode_reject(error, REJECT_OVER_LIMIT, EVENT_TOO_LONG);
    if (!check_strings(event, error) || (last_bits && !add_extras(decoder, extras, event, error)))
        return DECODE_REJECTED;
    if (decoder->forced_type.length)
        event->type = decoder->forced_type;
    return decoder_conform(decoder, event, error);
}

static NO_INLINE enum decode_result decode_any(struct decoder *decoder, struct event *event, struct error *error)
{
    const char *at = decoder->message.at, *end = decoder->message.end;
    if (UNLIKELY(end - at <= HEADER_BYTES))
        return abandon(decoder, error, REJECT_BAD_BINARY, "the header is cut short");
    if (UNLIKELY((unsigned char)*at != BINARY_VERSION_1))
        return abandon(decoder, error, REJECT_BAD_BINARY, "it starts with 0x%02x, but version 1 starts with 0x%02x",
                       (unsigned char)*at, BINARY_VERSION_1);
    const struct declaration *declaration = catalog_find_fingerprint(decoder->catalog, read_fingerprint(at));
    if (UNLIKELY(!declaration))
        return abandon(decoder, error, REJECT_UNKNOWN_DECLARATION,
                       "no declaration has the fingerprint %08x; declare the type as the publisher does",
                       read_fingerprint(at));
    const unsigned char *bitmap = (const unsigned char *)at + HEADER_BYTES;
    if (UNLIKELY((size_t)(end - at) < HEADER_BYTES + bitmap_size(declaration)))
        return abandon(decoder, error, REJECT_BAD_BINARY, "the bitmap is cut short");
    at += HEADER_BYTES + bitmap_size(declaration);

    uint32_t field_count = declaration->field_count;
    struct member *member = event->members = arena_alloc(decoder->arena, field_count * sizeof *member);
    if (UNLIKELY(!member))
        return abandon(decoder, error, REJECT_OVER_LIMIT, ARENA_FULL, decoder->arena->capacity / KIB);
    bool bad_text = false;
    const struct field *field = declaration->fields;
    unsigned bits = *bitmap;
    for (uint32_t i = 0; i < field_count; field++, bits = ++i % 8 ? bits >> 1 : *++bitmap) {
        if (UNLIKELY(!(bits & 1))) {
            decoder->arena->used -= sizeof *member;
            continue;
        }
        if (UNLIKELY(!(at = read_member(at, end, field, i, member++, &bad_text))))
            return abandon(decoder, error, REJECT_BAD_BINARY, "%.*s.%.*s is cut short, or is not a valid %s",
                           TEXT_ARGS(declaration->source.name), TEXT_ARGS(field->name), field_kind_name(field->kind));
    }
    event->type = declaration->source.name;
    event->declaration = declaration;
    event->member_count = (uint32_t)(member - event->members);
    event->acl = NULL;
    if (UNLIKELY(bits || bad_text || decoder->forced_type.length || declaration->current != declaration ||
                 (size_t)(at - decoder->message.at) > EVENT_MAX_BYTES))
        return finish_slowly(decoder, at, bits, event, error);
    decoder->message.at = at;
    return DECODE_EVENT;
}

/* The usual event is small, of a current declaration, and has every attribute and no extras. These three leave anything
 * else about it, or wrong with it, to decode_any. */
static ALWAYS_INLINE bool has_usual_header(struct text rest)
{
    return rest.length - (HEADER_BYTES + 1) <= EVENT_MAX_BYTES - (HEADER_BYTES + 1) &&
           (unsigned char)*rest.data == BINARY_VERSION_1;
}

static ALWAYS_INLINE const struct declaration *usual_declaration(const struct decoder *decoder, struct text rest)
{
    const struct declaration *declaration = catalog_find_fingerprint(decoder->catalog, read_fingerprint(rest.data));
    return declaration && declaration->current == declaration && !decoder->forced_type.length ? declaration : NULL;
}

/* `members` has room for every field. */
static ALWAYS_INLINE const char *read_usual(const struct declaration *declaration, struct text rest,
                                            struct member *members, struct event *event)
{
    const char *at = rest.data + HEADER_BYTES, *end = rest.data + rest.length;
    uint32_t count = declaration->field_count, unmarked = count;
    for (; UNLIKELY(unmarked >= 8); unmarked -= 8)
        if ((unsigned char)*at++ != 0xff || at == end)
            return NULL;
    if (UNLIKELY((unsigned char)*at++ + 1U != 1U << unmarked))
        return NULL;
    *event = (struct event){declaration->source.name, declaration, members, count};
    const struct field *field = declaration->fields;
    for (uint32_t i = 0; i < count; i++) {
        bool bad_text = false;
        if (UNLIKELY(!(at = read_member(at, end, field++, i, members++, &bad_text)) || bad_text))
            return NULL;
    }
    return at;
}

static struct member *free_members(const struct arena *arena, const struct member **end)
{
    struct member *first = (struct member *)(arena->base + arena->used);
    *end = first + (arena->capacity - arena->used) / sizeof *first;
    return first;
}

enum decode_result binary_decode(struct decoder *decoder, struct event *event, struct error *error)
{
    struct text rest = text_between(decoder->message.at, decoder->message.end);
    const struct declaration *declaration = has_usual_header(rest) ? usual_declaration(decoder, rest) : NULL;
    const struct member *end;
    struct member *members = free_members(decoder->arena, &end);
    const char *after =
        declaration && declaration->field_count <= end - members ? read_usual(declaration, rest, members, event) : NULL;
    if (UNLIKELY(!after))
        return decode_any(decoder, event, error);
    decoder->arena->used += declaration->field_count * sizeof *members;
    decoder->message.at = after;
    return DECODE_EVENT;
}

size_t decode_simple_messages(struct decoder *decoder, const struct text *messages, size_t count, struct event *events)
{
    const struct member *end;
    struct member *members = free_members(decoder->arena, &end);
    const struct declaration *declaration = NULL;
    size_t done = 0;
    for (; done < count && has_usual_header(messages[done]); done++) {
        struct text message = messages[done];
        if (!declaration || declaration->fingerprint != read_fingerprint(message.data))
            declaration = usual_declaration(decoder, message);
        if (UNLIKELY(!declaration || declaration->field_count > end - members ||
                     read_usual(declaration, message, members, &events[done]) != message.data + message.length))
            break;
        members += declaration->field_count;
    }
    decoder->arena->used = (size_t)((char *)members - decoder->arena->base);
    return done;
}

/* Writing. */

static void write_integer(struct buffer *out, int64_t integer)
{
    bytes_put_varint(out, (uint64_t)integer << 1 ^ (integer < 0 ? UINT64_MAX : 0));
}

static void write_number(struct buffer *out, const struct value *number)
{
    if (number->kind == VALUE_INT) {
        buffer_add_char(out, NUMBER_INTEGER);
        write_integer(out, number->integer);
        return;
    }
    struct decimal decimal = number->has_digits ? number_digits(number) : (struct decimal){0};
    /* Digits past the 19th may have decided the rounding, and then the double matters more. */
    if (number->has_digits && number_from_decimal(decimal).real == number->real) {
        buffer_add_char(out, decimal.negative ? NUMBER_NEGATIVE_DECIMAL : NUMBER_DECIMAL);
        write_integer(out, decimal.exponent);
        bytes_put_varint(out, decimal.digits);
        return;
    }
    buffer_add_char(out, NUMBER_DOUBLE);
    bytes_put_u64(out, (uint64_t)number->integer);
}

static void write_field(struct buffer *out, enum field_kind kind, const struct value *value)
{
    if (kind == FIELD_INT)
        write_integer(out, value->integer);
    else if (kind == FIELD_NUMBER)
        write_number(out, value);
    else if (kind == FIELD_BOOL)
        buffer_add_char(out, (char)value->integer);
    else
        bytes_put_text(out, value_text(value));
}

/* The field that holds a member, or -1 when it goes among the extras. */
static int field_of(const struct declaration *declaration, const struct member *member)
{
    int field = declaration_find_field(declaration, member_name(member), (uint32_t)member->field);
    return field >= 0 && field_holds(declaration->fields[field].kind, &member->value) ? field : -1;
}

static void write_extras(struct buffer *out, const struct event *event, const struct member *extra)
{
    size_t start = out->length;
    for (uint32_t i = 0; i < event->member_count + (extra != NULL); i++) {
        const struct member *member = i < event->member_count ? &event->members[i] : extra;
        if (member != extra && field_of(event->declaration, member) >= 0)
            continue;
        buffer_add_char(out, out->length == start ? '{' : ',');
        json_write_member(out, member);
    }
    buffer_add_char(out, '}');
    bytes_close_text(out, start);
}

bool binary_encode(struct buffer *out, const struct event *event, const struct member *extra, struct error *error)
{
    const struct declaration *declaration = event->declaration;
    if (!declaration)
        return error_set(error, "binary carries only declared types; declare '%.*s', or use another encoding",
                         EXCERPT_ARGS(event->type));
    const struct value *values[EVENT_MAX_ATTRIBUTES];
    unsigned char bitmap[EVENT_MAX_ATTRIBUTES / 8 + 1] = {0};
    memset(values, 0, declaration->field_count * sizeof *values);
    bool has_extras = extra != NULL;
    for (uint32_t i = 0; i < event->member_count; i++) {
        int field = field_of(declaration, &event->members[i]);
        has_extras |= field < 0;
        if (field >= 0) {
            values[field] = &event->members[i].value;
            bitmap[field / 8] |= 1U << field % 8;
        }
    }
    bitmap[declaration->field_count / 8] |= (unsigned)has_extras << declaration->field_count % 8;

    buffer_add_char(out, (char)BINARY_VERSION_1);
    bytes_put_uint(out, declaration->fingerprint, 4);
    buffer_add(out, bitmap, bitmap_size(declaration));
    for (uint32_t i = 0; i < declaration->field_count; i++)
        if (values[i])
            write_field(out, declaration->fields[i].kind, values[i]);
    if (has_extras)
        write_extras(out, event, extra);
    return true;
}
