/* Numbers to and from decimal text, whatever the locale, without allocating. */
#pragma once

#include "base/buffer.h"
#include "base/value.h"

/* Reads the longest number in JSON's syntax at the start of `text`, and returns its length, or 0 when there is none.
 * Digits alone give an integer if they fit 64 bits; all else gives a double, or unknown when too large for one. */
size_t number_scan(struct text text, struct value *number);

/* Whether the whole of `text` is a finite number in JSON's syntax. */
bool number_parse(struct text text, struct value *number);

/* Whether `text` is digits, with or without a sign, that do not fit a signed 64-bit integer. In an event these are an
 * identifier and stay a string, since a double would round different ones to the same number. */
bool number_is_long_id(struct text text);

/* digits x 10^exponent. */
struct decimal {
    uint64_t digits;
    int exponent;
    bool negative;
};

/* The nearest double, remembering the digits; unknown when too large. */
struct value number_from_decimal(struct decimal decimal);

/* The digits that a number was read from (the first 19), or else the fewest that give the same double. Event times
 * come from these, since a double cannot hold nanoseconds since 1970. */
struct decimal number_digits(const struct value *number);

/* The fewest digits that read back as the same value. A double always has a '.' or an exponent. */
void number_write(struct buffer *out, const struct value *number);
/* The same, but keeps digits beyond a double's precision, so that a time survives being encoded again. */
void number_write_exact(struct buffer *out, const struct value *number);

/* Returns the end of the digits. It may change any of NUMBER_SPELLING_BYTES. */
#define NUMBER_SPELLING_BYTES 20
char *number_spell(char *at, uint64_t number);

/* For a number that is likely to have one digit. */
static inline char *number_spell_small(char *at, uint64_t number)
{
    if (number > 9)
        return number_spell(at, number);
    *at = (char)('0' + number);
    return at + 1;
}

void number_write_digits(struct buffer *out, uint64_t number);

static inline void number_write_unsigned(struct buffer *out, uint64_t number)
{
    if (number < 10)
        buffer_add_char(out, (char)('0' + number));
    else
        number_write_digits(out, number);
}

/* "64", "512K", "256MiB", "2G": powers of 1,024. */
bool number_parse_size(struct text text, size_t *bytes);
