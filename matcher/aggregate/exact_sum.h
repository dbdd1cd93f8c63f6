/* A sum of doubles with no rounding at all: one fixed-point integer that spans every double. Subtracting what was added
 * restores it exactly, so a sliding sum cannot drift. Zeroed, it is 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct exact_sum {
    uint64_t limbs[34]; /* two's complement, least first; the lowest bit is 2^-1074 */
};

void exact_sum_add(struct exact_sum *sum, double finite);
void exact_sum_merge(struct exact_sum *sum, const struct exact_sum *other, bool subtracts);

/* The double nearest to `sum` + `integer`; infinite when there is none. */
double exact_sum_round(const struct exact_sum *sum, __int128 integer);

/* Adds `count` limbs, and `fill` for each that the target has beyond them; or subtracts. */
static inline void limbs_add(uint64_t *target, int width, const uint64_t *limbs, int count, uint64_t fill,
                             bool subtracts)
{
    uint64_t flip = subtracts ? UINT64_MAX : 0;
    unsigned __int128 carry = subtracts;
    for (int i = 0; i < width; i++, carry >>= 64) {
        carry += (unsigned __int128)target[i] + ((i < count ? limbs[i] : fill) ^ flip);
        target[i] = (uint64_t)carry;
    }
}
