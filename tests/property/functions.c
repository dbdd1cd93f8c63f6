/* RDL's functions of text, numbers and times, on libc's. */
#include "tests/property/model.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#define UNKNOWN value_unknown()

static struct value kept_string(struct world *world, const char *start, size_t length)
{
    return value_string(text_of(world_keep(world, (struct text){start, length})));
}

static struct value change_case(struct world *world, struct value value, int (*change)(int))
{
    if (value.kind == VALUE_LIST) {
        struct value *items = world_alloc(world, value.length * sizeof *items);
        for (uint32_t i = 0; i < value.length; i++)
            items[i] = change_case(world, value.items[i], change);
        return value_list(items, value.length);
    }
    if (value.kind != VALUE_STRING)
        return UNKNOWN;
    char *copy = world_keep(world, value_text(&value));
    for (char *at = copy; *at; at++)
        *at = (char)change((unsigned char)*at);
    return value_string(text_of(copy));
}

static const char *skip_characters(const char *at, int64_t count)
{
    for (; *at && count > 0; count--)
        for (at++; (*at & 0xc0) == 0x80;)
            at++;
    return at;
}

static struct value split(struct world *world, struct value text, struct value separator)
{
    if (separator.kind != VALUE_STRING || !separator.length)
        return UNKNOWN;
    struct value *parts = world_alloc(world, (text.length + 1) * sizeof *parts);
    uint32_t count = 0;
    const char *at = text.string;
    for (const char *end; (end = strstr(at, separator.string)); at = end + separator.length)
        parts[count++] = kept_string(world, at, (size_t)(end - at));
    parts[count++] = value_string(text_of(at));
    return value_list(parts, count);
}

static struct value on_text(enum op op, struct world *world, const struct value *operands)
{
    const char *start = operands[0].string, *end = start + operands[0].length;
    int64_t count = 0;
    switch (op) {
    case OP_TRIM:
        start += strspn(start, " \t\r\n");
        while (end > start && strchr(" \t\r\n", end[-1]))
            end--;
        return kept_string(world, start, (size_t)(end - start));
    case OP_SUBSTR:
        if (operands[1].kind != VALUE_INT || operands[2].kind != VALUE_INT || operands[1].integer < 0 ||
            operands[2].integer < 0)
            return UNKNOWN;
        start = skip_characters(start, operands[1].integer);
        return kept_string(world, start, (size_t)(skip_characters(start, operands[2].integer) - start));
    case OP_SPLIT:
        return split(world, operands[0], operands[1]);
    default:
        for (; *start; count++)
            start = skip_characters(start, 1);
        return value_int(count);
    }
}

static struct value concatenate(struct world *world, const struct value *operands, unsigned count)
{
    char room[1024];
    struct buffer joined = buffer_fixed(room, sizeof room);
    for (unsigned i = 0; i < count; i++) {
        if (operands[i].kind == VALUE_INT)
            buffer_printf(&joined, "%lld", (long long)operands[i].integer);
        else if (operands[i].kind == VALUE_STRING)
            buffer_add_string(&joined, operands[i].string);
        else
            return UNKNOWN;
    }
    return kept_string(world, joined.data, joined.length);
}

static bool search(struct value value, const char *wanted)
{
    for (uint32_t i = 0; (value.kind == VALUE_LIST || value.kind == VALUE_OBJECT) && i < value.length; i++)
        if (search(value.kind == VALUE_LIST ? value.items[i] : value.members[i].value, wanted))
            return true;
    return value.kind == VALUE_STRING && strcasestr(value.string, wanted);
}

static struct value rounded(struct value number, double (*way)(double))
{
    if (number.kind == VALUE_INT)
        return number;
    double whole = way(number.real);
    return whole >= -0x1p63 && whole < 0x1p63 ? value_int((int64_t)whole) : value_double(whole);
}

/* By the angle between two vectors, which is not the matcher's way. */
static double distance(const struct value *degrees)
{
    double points[2][3], apart = 0, together = 0;
    for (size_t i = 0; i < 2; i++) {
        double latitude = value_as_double(&degrees[2 * i]) * M_PI / 180,
               longitude = value_as_double(&degrees[2 * i + 1]) * M_PI / 180;
        points[i][0] = cos(latitude) * cos(longitude);
        points[i][1] = cos(latitude) * sin(longitude);
        points[i][2] = sin(latitude);
    }
    for (size_t axis = 0; axis < 3; axis++) {
        apart = hypot(apart, points[0][axis] - points[1][axis]);
        together = hypot(together, points[0][axis] + points[1][axis]);
    }
    return 2 * atan2(apart, together) * 6371008.8;
}

static struct value calendar(enum op op, double seconds, const char *zone)
{
    struct tm local;
    setenv("TZ", zone, 1);
    tzset();
    localtime_r(&(time_t){(time_t)floor(seconds)}, &local);
    return value_int(op == OP_HOUR ? local.tm_hour : (local.tm_wday + 6) % 7 + 1);
}

static struct value on_numbers(const struct term *term, const struct value *operands)
{
    bool timed = term->op >= OP_HOUR;
    for (unsigned i = 0; i < (timed ? 1 : term->count); i++)
        if (!value_is_number(&operands[i]))
            return UNKNOWN;
    double x = value_as_double(&operands[0]);
    switch (term->op) {
    case OP_FLOOR ... OP_ROUND:
        return rounded(operands[0], term->op == OP_FLOOR ? floor : term->op == OP_CEIL ? ceil : round);
    case OP_SQRT:
        return value_double(sqrt(x));
    case OP_LOG:
        return value_double(log(x));
    case OP_POW:
        return value_double(pow(x, value_as_double(&operands[1])));
    case OP_DISTANCE:
        return value_double(distance(operands));
    default:
        return calendar(term->op, x, term->count > 1 ? operands[1].string : "UTC");
    }
}

struct value evaluate_function(const struct term *term, struct world *world, const struct value *operands)
{
    switch (term->op) {
    case OP_LOWER:
    case OP_UPPER:
        return change_case(world, operands[0], term->op == OP_LOWER ? tolower : toupper);
    case OP_CONCAT:
        return concatenate(world, operands, term->count);
    case OP_COALESCE:
        for (unsigned i = 0; i < term->count; i++)
            if (operands[i].kind != VALUE_UNKNOWN)
                return operands[i];
        return UNKNOWN;
    case OP_SEARCH:
        return value_bool(search(operands[0], operands[1].string));
    case OP_FLOOR ... OP_WEEKDAY:
        return on_numbers(term, operands);
    default:
        if (term->op == OP_LEN && operands[0].kind == VALUE_LIST)
            return value_int(operands[0].length);
        return operands[0].kind == VALUE_STRING ? on_text(term->op, world, operands) : UNKNOWN;
    }
}
