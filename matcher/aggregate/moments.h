/* The count, sum and sum of squares of some numbers, with no rounding at all. A standard deviation from them suffers no
 * cancellation, and does not depend on the order in which numbers came and went. The sums are fixed-point integers of
 * 64-bit limbs, only as many as the numbers so far have needed; the caller supplies the memory. */
#pragma once

#include "base/value.h"

#define MOMENTS_LOWEST_LIMB (-17)
#define MOMENTS_MAX_WIDTH 35

/* Limb 0 is that of 2^0. */
struct limb_range {
    int32_t low, width;
};

struct moments {
    struct limb_range range;
    uint64_t count;
    uint64_t limbs[]; /* the sum in two's complement, then twice as many for the squares; least first */
};

/* What the sums need in order to take this number. */
struct limb_range moments_range_of(const struct value *number);
struct limb_range limb_range_union(struct limb_range a, struct limb_range b);

static inline size_t moments_size(struct limb_range range)
{
    return sizeof(struct moments) + 3 * (size_t)range.width * sizeof(uint64_t);
}

/* `moments_size` bytes become the moments of no numbers. */
void moments_init(struct moments *moments, struct limb_range range);

/* Each adds for a `sign` of 1, and takes away for -1. The range must cover that of what is added. */
void moments_change(struct moments *moments, const struct value *number, int sign);
void moments_merge(struct moments *moments, const struct moments *other, int sign);

/* Of a sample, so unknown for fewer than two numbers. `moments` may be NULL. */
struct value moments_deviation(const struct moments *moments);
