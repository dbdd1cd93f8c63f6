/* An exact sum of integers and doubles, for sum() and avg(). Zeroed, it is that of no numbers. */
#pragma once

#include "base/value.h"
#include "matcher/aggregate/exact_sum.h"

struct sum_of_doubles {
    struct exact_sum sum;
    uint64_t count;
};

struct running_sum {
    __int128 integers;
    struct sum_of_doubles *doubles; /* the caller supplies it, zeroed, before the first double */
    uint64_t count;
};

/* Adds for a `sign` of 1, and takes away for -1. Passes over what is no number. */
static inline void sum_change(struct running_sum *sum, const struct value *number, int sign)
{
    if (number->kind == VALUE_INT) {
        sum->integers += (__int128)number->integer * sign;
    } else if (number->kind == VALUE_DOUBLE) {
        exact_sum_add(&sum->doubles->sum, number->real * sign);
        sum->doubles->count += (uint64_t)sign;
    } else {
        return;
    }
    sum->count += (uint64_t)sign;
}

static inline void sum_merge(struct running_sum *sum, const struct running_sum *other, int sign)
{
    sum->integers += other->integers * sign;
    sum->count += other->count * (uint64_t)sign;
    if (other->doubles) {
        exact_sum_merge(&sum->doubles->sum, &other->doubles->sum, sign < 0);
        sum->doubles->count += other->doubles->count * (uint64_t)sign;
    }
}

static inline struct value sum_result(const struct running_sum *sum, bool average)
{
    if (!sum->count)
        return value_unknown();
    bool has_doubles = sum->doubles && sum->doubles->count;
    bool small = !has_doubles && sum->integers == (int64_t)sum->integers;
    if (small && !average)
        return value_int((int64_t)sum->integers);
    double total = small         ? (double)(int64_t)sum->integers
                   : has_doubles ? exact_sum_round(&sum->doubles->sum, sum->integers)
                                 : (double)sum->integers;
    return value_double(average ? total / (double)(int64_t)sum->count : total);
}
