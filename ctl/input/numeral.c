#include "ctl/input/numeral.h"

#include "base/number.h"

#define NUMERAL_MAX_BYTES 400 /* any double, written out in full */
#define PHONE_MIN_DIGITS 7

static struct text take_digits(struct text *rest)
{
    struct text digits = {rest->data, 0};
    while (digits.length < rest->length && ascii_is_digit(rest->data[digits.length]))
        digits.length++;
    text_take(rest, digits);
    return digits;
}

/* The thousands separator that starts `rest`, or nothing. */
static struct text find_separator(struct text rest, char decimal_mark)
{
    const struct text separators[] = {decimal_mark == '.' ? TEXT(",") : TEXT("."),
                                      TEXT(" "),
                                      TEXT("'"),
                                      TEXT("\u00a0"),
                                      TEXT("\u202f"),
                                      TEXT("\u2019")};
    for (size_t i = 0; rest.length && i < COUNT_OF(separators); i++)
        if (text_starts_with(rest, separators[i]))
            return separators[i];
    return TEXT("");
}

/* Copies the digits before the decimal mark. False when they are grouped wrongly. */
static bool take_whole_part(struct text *rest, char decimal_mark, struct buffer *plain, struct numeral *numeral)
{
    struct text digits = take_digits(rest), separator = find_separator(*rest, decimal_mark);
    numeral->grouped = separator.length;
    if (numeral->grouped && (!digits.length || digits.length > 3 || digits.data[0] == '0'))
        return false;
    for (; digits.length > 1 && digits.data[0] == '0'; digits.data++, digits.length--)
        numeral->looks_like_code = true;
    buffer_add_text(plain, digits.length ? digits : TEXT("0"));
    size_t groups = 0;
    for (; numeral->grouped && text_take(rest, separator); groups++) {
        struct text group = take_digits(rest);
        if (group.length != 3)
            return false;
        buffer_add_text(plain, group);
    }
    if (groups && !rest->length)
        numeral->looks_like_code |= separator.data[0] == ' ' || (separator.data[0] == '.' && groups == 3);
    return digits.length || (rest->length && rest->data[0] == decimal_mark);
}

struct numeral numeral_read(struct text text, char decimal_mark)
{
    char room[NUMERAL_MAX_BYTES];
    struct buffer plain = buffer_fixed(room, sizeof room); /* the same number in JSON's syntax */
    struct numeral numeral = {0};
    bool plus = text_take(&text, TEXT("+"));
    if (!plus && (text_take(&text, TEXT("-")) || text_take(&text, TEXT("\u2212"))))
        buffer_add_char(&plain, '-');
    if (!take_whole_part(&text, decimal_mark, &plain, &numeral))
        return (struct numeral){0};
    numeral.has_fraction = text_take(&text, (struct text){&decimal_mark, 1});
    numeral.looks_like_code |= plus && !numeral.has_fraction && plain.length >= PHONE_MIN_DIGITS;
    if (numeral.has_fraction) {
        buffer_add_char(&plain, '.');
        buffer_add_text(&plain, take_digits(&text));
    }
    if (text.length && ascii_lower(text.data[0]) != 'e')
        return (struct numeral){0};
    buffer_add_text(&plain, text);
    if (plain.failed || !number_parse(buffer_text(&plain), &numeral.value))
        return (struct numeral){0};
    numeral.looks_like_code |= number_is_long_id(buffer_text(&plain));
    return numeral;
}

bool numeral_is_number(struct text text)
{
    return numeral_read(text, '.').value.kind || numeral_read(text, ',').value.kind;
}

char numeral_evident_mark(struct text text)
{
    struct numeral point = numeral_read(text, '.'), comma = numeral_read(text, ',');
    if (point.has_fraction && !comma.value.kind && !point.looks_like_code)
        return '.';
    return comma.has_fraction && !point.value.kind && !comma.looks_like_code ? ',' : 0;
}
