#include "codec/binary.h"

#include "base/bytes.h"
#include "base/number.h"
#include "codec/json/internal.h"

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
