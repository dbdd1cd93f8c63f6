#include "codec/binary.h"

#include "base/bytes.h"
#include "base/cpu.h"
#include "base/events/burst_set.h"
#include "base/events/row_plan.h"
#include "base/number.h"
#include "base/number/usual_decimal.h"
#include "base/utf8.h"
#include "codec/formats.h"
#include "codec/json/internal.h"

#define HEADER_BYTES 5 /* the version and the fingerprint */
#define MAX_EXPONENT 999

/* As in reader.h, a function returns the position after what it read; NULL means malformed or cut short. */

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

static ALWAYS_INLINE int64_t from_zigzag(uint64_t zigzag)
{
    return (int64_t)(zigzag >> 1 ^ (0 - (zigzag & 1)));
}

static ALWAYS_INLINE const char *read_integer(const char *at, const char *end, struct value *value)
{
    uint64_t zigzag = 0;
    at = read_varint(at, end, &zigzag);
    *value = value_int(from_zigzag(zigzag));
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
    return declaration && declaration->current == declaration ? declaration : NULL;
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

static const char *read_into_members(struct decoder *decoder, struct text rest, struct event *event)
{
    const struct declaration *declaration = usual_declaration(decoder, rest);
    size_t mark = decoder->arena->used;
    struct member *members =
        declaration ? arena_alloc(decoder->arena, declaration->field_count * sizeof *members) : NULL;
    const char *after = members ? read_usual(declaration, rest, members, event) : NULL;
    if (UNLIKELY(!after))
        arena_rewind(decoder->arena, mark);
    return after;
}

/* ---- By a plan. The lengths of varints cannot be predicted, so nothing here branches on them. A function returns the
 * offset after what it read. On failure that is past the end, where it stays, and so is checked once. ---- */

#define WORD_BYTES 8
#define TOP_BITS 0x8080808080808080U

static ALWAYS_INLINE size_t offset_in(struct text bytes, const char *after)
{
    return after ? (size_t)(after - bytes.data) : bytes.length + 1;
}

static NO_INLINE size_t take_long_varint(struct text bytes, size_t at, uint64_t *number)
{
    return offset_in(bytes, at < bytes.length ? read_varint(bytes.data + at, text_end(bytes), number) : NULL);
}

static ALWAYS_INLINE uint64_t join_septets(uint64_t word)
{
    word = (word & 0x007f007f007f007fU) | (word >> 1 & 0x3f803f803f803f80U);
    word = (word & 0x00003fff00003fffU) | (word >> 2 & 0x0fffc0000fffc000U);
    return (word & 0x000000000fffffffU) | (word >> 4 & 0x00fffffff0000000U);
}

static ALWAYS_INLINE size_t take_varint(struct text bytes, size_t at, uint64_t *number, bool has_pext)
{
    size_t from = LESSER(at, bytes.length - WORD_BYTES);
    uint64_t word = le_load(bytes.data + from, WORD_BYTES) >> (8 * (at - from) & 63), stops = ~word & TOP_BITS;
    if (UNLIKELY(!stops)) {
        uint64_t long_number = 0; /* apart from `number`, which can then stay in a register */
        at = take_long_varint(bytes, at, &long_number);
        *number = long_number;
        return at;
    }
    word &= stops ^ (stops - 1);
    *number = has_pext ? cpu_pext(word, ~TOP_BITS) : join_septets(word);
    return at + (size_t)(unsigned)__builtin_ctzll(stops) / 8 + 1;
}

static ALWAYS_INLINE size_t take_integer(struct text bytes, size_t at, int64_t *integer, bool has_pext)
{
    uint64_t zigzag;
    at = take_varint(bytes, at, &zigzag, has_pext);
    *integer = from_zigzag(zigzag);
    return at;
}

static ALWAYS_INLINE size_t take_string(struct text bytes, size_t at, struct value *value, bool has_pext)
{
    uint64_t length = at < bytes.length ? (unsigned char)bytes.data[at] : UINT64_MAX;
    if (LIKELY(length < 0x80))
        at++;
    else if ((at = take_varint(bytes, at, &length, has_pext)) > bytes.length)
        return at;
    struct text string = {bytes.data + at, length};
    if (UNLIKELY(length > bytes.length - at || (!is_short_ascii(string) && !utf8_valid(string))))
        return bytes.length + 1;
    *value = value_string(string);
    return at + length;
}

static NO_INLINE size_t take_any_number(struct text bytes, size_t at, struct value *value)
{
    return offset_in(bytes, at < bytes.length ? read_number(bytes.data + at, text_end(bytes), value) : NULL);
}

/* An exponent nearly always takes one byte. */
static ALWAYS_INLINE size_t take_number(struct text bytes, size_t at, struct value *value, bool is_time, bool has_pext)
{
    if (at + 2 >= bytes.length || bytes.data[at] != NUMBER_DECIMAL)
        return take_any_number(bytes, at, value);
    uint64_t digits;
    size_t after = take_varint(bytes, at + 2, &digits, has_pext);
    uint64_t zigzag = (unsigned char)bytes.data[at + 1];
    /* A byte that is not its varint's last gives an exponent that is not usual. */
    if (is_time) {
        value->kind = ROW_VALUE_TIME;
        if (LIKELY(usual_digits_to_time(digits, from_zigzag(zigzag), &value->integer)))
            return after;
    } else if (LIKELY(usual_decimal_to_number(digits, from_zigzag(zigzag), value))) {
        return after;
    }
    return take_any_number(bytes, at, value);
}

static ALWAYS_INLINE size_t take_field(struct text bytes, size_t at, const struct row_field *field, struct value *row,
                                       bool has_pext)
{
    struct value *value = &row[field->slot];
    if (LIKELY(field->kind == FIELD_INT)) {
        int64_t integer;
        at = take_integer(bytes, at, &integer, has_pext);
        *value = value_int(integer);
        return at;
    }
    if (field->kind == FIELD_STRING)
        return take_string(bytes, at, value, has_pext);
    if (field->kind == ROW_FIELD_TIME)
        return take_number(bytes, at, value, true, has_pext);
    if (field->kind == FIELD_NUMBER)
        return take_number(bytes, at, value, false, has_pext);
    if (at >= bytes.length || (unsigned char)bytes.data[at] > 1)
        return bytes.length + 1;
    *value = value_bool(bytes.data[at]);
    return at + 1;
}

/* For an event that lacks some attributes, or whose bitmap is longer than a byte. */
static ALWAYS_INLINE size_t take_marked_fields(struct text bytes, const struct row_plan *plan, struct value *row,
                                               bool has_pext)
{
    const unsigned char *bitmap = (const unsigned char *)bytes.data + HEADER_BYTES;
    size_t count = plan->field_count, at = HEADER_BYTES + count / 8 + 1;
    if (at > bytes.length || bitmap[count / 8] >> count % 8)
        return bytes.length + 1;
    row_plan_clear(plan, row);
    for (size_t first = 0; first < count; first += 8)
        for (unsigned bits = bitmap[first / 8]; bits; bits &= bits - 1)
            at = take_field(bytes, at, &plan->fields[first + (unsigned)__builtin_ctz(bits)], row, has_pext);
    return at;
}

/* Whether the event has a usual header, and is long enough to load words from. */
static ALWAYS_INLINE bool suits_plans(struct text rest)
{
    return rest.length - WORD_BYTES <= EVENT_MAX_BYTES - WORD_BYTES && (unsigned char)*rest.data == BINARY_VERSION_1;
}

/* It fails on an event that has extras. */
static ALWAYS_INLINE size_t take_row(const struct row_plan *plan, struct text rest, struct value *row, bool has_pext)
{
    if (UNLIKELY((unsigned char)rest.data[HEADER_BYTES] != plan->full_bitmap))
        return take_marked_fields(rest, plan, row, has_pext);
    size_t at = HEADER_BYTES + 1;
    const struct row_field *field = plan->fields, *end = field + plan->field_count;
    do
        at = take_field(rest, at, field, row, has_pext);
    while (++field < end);
    return at;
}

/* Returns the event's size, or 0. */
static size_t read_into_row(struct decoder *decoder, struct text rest, struct event *event)
{
    size_t mark = decoder->arena->used;
    event->plan = suits_plans(rest) ? *row_plans_cell(decoder->plans, read_fingerprint(rest.data)) : NULL;
    event->row = event->plan ? arena_alloc(decoder->arena, row_plan_bytes(event->plan)) : NULL;
    size_t size = event->row ? take_row(event->plan, rest, event->row, false) : SIZE_MAX;
    if (LIKELY(size <= rest.length))
        return size;
    arena_rewind(decoder->arena, mark);
    event->plan = NULL;
    return 0;
}

static const char *read_usual_event(struct decoder *decoder, struct text rest, struct event *event)
{
    size_t size = decoder->plans ? read_into_row(decoder, rest, event) : 0;
    return size ? rest.data + size : read_into_members(decoder, rest, event);
}

enum decode_result binary_decode(struct decoder *decoder, struct event *event, struct error *error)
{
    struct text rest = text_between(decoder->message.at, decoder->message.end);
    bool is_usual = has_usual_header(rest) && !decoder->forced_type.length;
    const char *after = LIKELY(is_usual) ? read_usual_event(decoder, rest, event) : NULL;
    if (UNLIKELY(!after))
        return decode_any(decoder, event, error);
    decoder->message.at = after;
    return DECODE_EVENT;
}

static ALWAYS_INLINE struct text message_of(const struct datagram *datagram)
{
    return (struct text){datagram->bytes, datagram->length};
}

/* Returns those of the set that are not sound events of the plan's type. The arena has room for all their rows. */
static ALWAYS_INLINE burst_set take_rows(const struct row_plan *plan, struct arena *arena,
                                         const struct datagram *datagrams, burst_set set, struct event *events,
                                         bool has_pext)
{
    struct value *row = (struct value *)(arena->base + arena->used);
    burst_set others = 0;
    BURST_EACH (i, set) {
        struct text message = message_of(&datagrams[i]);
        events[i].plan = plan;
        events[i].row = row;
        if (UNLIKELY(read_fingerprint(message.data) != plan->fingerprint ||
                     take_row(plan, message, row, has_pext) != message.length))
            others |= burst_only(i);
        row += plan->spare; /* the next row may take the spare slot */
    }
    arena->used = (size_t)((char *)(row + 1) - arena->base);
    return others;
}

AVX2_TARGET static burst_set take_rows_with_pext(const struct row_plan *plan, struct arena *arena,
                                                 const struct datagram *datagrams, burst_set set, struct event *events)
{
    return take_rows(plan, arena, datagrams, set, events, true);
}

/* Takes the datagrams a type at a time, as told by a byte of the fingerprint. Returns those that it has left. */
static burst_set take_rows_by_type(struct decoder *decoder, const struct datagram *datagrams, size_t count,
                                   struct event *events)
{
    uint8_t tags[BURST_SET_SIZE] = {0};
    size_t usual = 0;
    for (; usual < count && suits_plans(message_of(&datagrams[usual])); usual++)
        tags[usual] = (uint8_t)datagrams[usual].bytes[1];
    burst_set left = burst_before(count) & ~burst_before(usual);
    for (burst_set waiting = burst_before(usual), set; waiting; waiting &= ~set) {
        size_t first = burst_first(waiting);
        const struct row_plan *plan = *row_plans_cell(decoder->plans, read_fingerprint(datagrams[first].bytes));
        set = waiting & burst_tagged(tags, tags[first]);
        left |= !plan                  ? set
                : cpu_has_quick_pext() ? take_rows_with_pext(plan, decoder->arena, datagrams, set, events)
                                       : take_rows(plan, decoder->arena, datagrams, set, events, false);
    }
    return left;
}

size_t decode_binary_run(struct decoder *decoder, const struct datagram *datagrams, size_t count, struct event *events)
{
    count = LESSER(count, BURST_SET_SIZE);
    bool makes_rows = decoder->plans && count * ROW_PLAN_MAX_BYTES <= decoder->arena->capacity - decoder->arena->used;
    BURST_EACH (i, makes_rows ? take_rows_by_type(decoder, datagrams, count, events) : burst_before(count)) {
        struct text message = message_of(&datagrams[i]);
        if (!has_usual_header(message) || read_usual_event(decoder, message, &events[i]) != text_end(message))
            return i;
    }
    return count;
}
