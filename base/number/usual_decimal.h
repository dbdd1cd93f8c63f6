/* The usual cases of `number_from_decimal` and `timestamp_from_value`, for loops that cannot afford a call for each
 * event. Each function is false for any other case. */
#pragma once

#include "base/value.h"

#define EXACT_INTEGERS ((uint64_t)1 << 53)
#define MAX_EXACT_POWER 22
#define NANOSECOND_DECIMALS 9

/* Every power of ten that a double holds exactly. */
static const double exact_powers[MAX_EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                         1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                         1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
static const int64_t integer_powers[NANOSECOND_DECIMALS + 1] = {1,      10,      100,      1000,      10000,
                                                                100000, 1000000, 10000000, 100000000, 1000000000};

/* Both operands are exact, so there is one rounding. */
static ALWAYS_INLINE bool usual_decimal_to_number(uint64_t digits, int64_t exponent, struct value *number)
{
    if (UNLIKELY(digits > EXACT_INTEGERS || 0 - (uint64_t)exponent > MAX_EXACT_POWER))
        return false;
    *number = (struct value){VALUE_DOUBLE, true, (int16_t)exponent, (uint32_t)digits,
                             .real = (double)(int64_t)digits / exact_powers[-exponent]};
    return true;
}

/* For seconds with up to nine decimals, whose digits are found as `number_digits` does. */
static ALWAYS_INLINE bool usual_decimal_to_time(const struct value *value, int64_t *time)
{
    unsigned decimals = 0U - (unsigned)value->exponent;
    if (value->kind != VALUE_DOUBLE || !value->has_digits || decimals > NANOSECOND_DECIMALS ||
        !(value->real > 0 && value->real < 9e9))
        return false;
    int64_t near = (int64_t)(value->real * exact_powers[decimals]);
    *time = (near + (int32_t)(value->length - (uint32_t)near)) * integer_powers[NANOSECOND_DECIMALS - decimals];
    return true;
}

/* Both of those in one step, for seconds that are not needed as a number. */
static ALWAYS_INLINE bool usual_digits_to_time(uint64_t digits, int64_t exponent, int64_t *time)
{
    return digits <= EXACT_INTEGERS && 0 - (uint64_t)exponent <= NANOSECOND_DECIMALS &&
           !__builtin_mul_overflow((int64_t)digits, integer_powers[NANOSECOND_DECIMALS + exponent], time) &&
           *time < INT64_C(9000000000000000000);
}
