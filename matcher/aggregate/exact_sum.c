#include "matcher/aggregate/exact_sum.h"

#include "base/macros.h"

#include <math.h>
#include <string.h>

#define UNIT_BIT 1074 /* the place of 2^0 */
#define LIMBS COUNT_OF(((struct exact_sum *)0)->limbs)

static void add_at(struct exact_sum *sum, uint64_t magnitude, unsigned place, bool negative)
{
    unsigned __int128 carry = (unsigned __int128)magnitude << place % 64;
    for (size_t limb = place / 64; carry && limb < LIMBS; limb++) {
        uint64_t part = (uint64_t)carry, *target = &sum->limbs[limb];
        bool over =
            negative ? __builtin_sub_overflow(*target, part, target) : __builtin_add_overflow(*target, part, target);
        carry = (carry >> 64) + over;
    }
}

void exact_sum_add(struct exact_sum *sum, double finite)
{
    uint64_t bits;
    memcpy(&bits, &finite, sizeof bits);
    uint64_t fraction = bits & (((uint64_t)1 << 52) - 1);
    unsigned exponent = bits >> 52 & 0x7ff;
    add_at(sum, exponent ? fraction | (uint64_t)1 << 52 : fraction, exponent ? exponent - 1 : 0, bits >> 63);
}

void exact_sum_merge(struct exact_sum *sum, const struct exact_sum *other, bool subtracts)
{
    limbs_add(sum->limbs, LIMBS, other->limbs, LIMBS, 0, subtracts);
}

double exact_sum_round(const struct exact_sum *sum, __int128 integer)
{
    struct exact_sum total = *sum;
    unsigned __int128 magnitude = integer < 0 ? -(unsigned __int128)integer : (unsigned __int128)integer;
    add_at(&total, (uint64_t)magnitude, UNIT_BIT, integer < 0);
    add_at(&total, (uint64_t)(magnitude >> 64), UNIT_BIT + 64, integer < 0);

    bool negative = total.limbs[LIMBS - 1] >> 63;
    if (negative) {
        for (size_t limb = 0; limb < LIMBS; limb++)
            total.limbs[limb] = ~total.limbs[limb];
        add_at(&total, 1, 0, false);
    }
    size_t top = LIMBS - 1;
    while (top > 1 && !total.limbs[top])
        top--;
    /* The top two limbs hold more than 64 bits, so one sticky bit for the rest makes the conversion round rightly. */
    unsigned __int128 leading = (unsigned __int128)total.limbs[top] << 64 | total.limbs[top - 1];
    for (size_t limb = 0; limb + 1 < top; limb++)
        leading |= total.limbs[limb] != 0;
    double rounded = ldexp((double)leading, (int)(top - 1) * 64 - UNIT_BIT);
    return negative ? -rounded : rounded;
}
