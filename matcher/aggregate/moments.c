#include "matcher/aggregate/moments.h"

#include "matcher/aggregate/exact_sum.h"

#include <math.h>

/* A number's magnitude, from limb `low` up. */
struct parts {
    uint64_t limbs[2];
    int low, count;
    bool is_negative;
};

static struct parts parts_of(const struct value *number)
{
    uint64_t bits = (uint64_t)number->integer;
    struct parts parts = {.count = 1, .is_negative = bits >> 63};
    if (number->kind == VALUE_INT) {
        parts.limbs[0] = parts.is_negative ? -bits : bits;
        return parts;
    }
    int biased = (int)(bits >> 52 & 0x7ff);
    uint64_t digits = (bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)(biased > 0) << 52;
    if (!digits)
        return parts;
    int zeros = __builtin_ctzll(digits), place = GREATER(biased, 1) - 1075 + zeros - 64 * MOMENTS_LOWEST_LIMB;
    unsigned __int128 shifted = (unsigned __int128)(digits >> zeros) << place % 64;
    parts.limbs[0] = (uint64_t)shifted;
    parts.limbs[1] = (uint64_t)(shifted >> 64);
    parts.low = place / 64 + MOMENTS_LOWEST_LIMB;
    parts.count += parts.limbs[1] != 0;
    return parts;
}

/* One more limb holds the sign and the carries of 2^63 numbers. */
struct limb_range moments_range_of(const struct value *number)
{
    struct parts parts = parts_of(number);
    return (struct limb_range){parts.low, parts.count + 1};
}

struct limb_range limb_range_union(struct limb_range a, struct limb_range b)
{
    int low = LESSER(a.low, b.low);
    return (struct limb_range){low, GREATER(a.low + a.width, b.low + b.width) - low};
}

void moments_init(struct moments *moments, struct limb_range range)
{
    memset(moments, 0, moments_size(range));
    moments->range = range;
}

/* Writes `a_count + b_count` limbs. */
static void multiply(uint64_t *product, const uint64_t *a, int a_count, const uint64_t *b, int b_count)
{
    memset(product, 0, (size_t)(a_count + b_count) * sizeof *product);
    for (int i = 0; i < a_count; i++) {
        unsigned __int128 carry = 0;
        for (int j = 0; j < b_count; j++, carry >>= 64) {
            carry += (unsigned __int128)a[i] * b[j] + product[i + j];
            product[i + j] = (uint64_t)carry;
        }
        product[i + b_count] = (uint64_t)carry;
    }
}

void moments_change(struct moments *moments, const struct value *number, int sign)
{
    struct parts parts = parts_of(number);
    int width = moments->range.width, at = parts.low - moments->range.low, squares_at = width + 2 * at;
    uint64_t square[4];
    multiply(square, parts.limbs, 2, parts.limbs, 2);
    limbs_add(&moments->limbs[at], width - at, parts.limbs, 2, 0, parts.is_negative != (sign < 0));
    limbs_add(&moments->limbs[squares_at], 2 * (width - at), square, 4, 0, sign < 0);
    moments->count += (uint64_t)sign;
}

static bool has_negative_sum(const struct moments *moments)
{
    return moments->limbs[moments->range.width - 1] >> 63;
}

void moments_merge(struct moments *moments, const struct moments *other, int sign)
{
    int width = moments->range.width, at = other->range.low - moments->range.low, squares_at = width + 2 * at;
    int count = other->range.width;
    limbs_add(&moments->limbs[at], width - at, other->limbs, count, has_negative_sum(other) ? UINT64_MAX : 0, sign < 0);
    limbs_add(&moments->limbs[squares_at], 2 * (width - at), &other->limbs[count], 2 * count, 0, sign < 0);
    moments->count += other->count * (uint64_t)sign;
}

/* The variance is (count * squares - sum * sum) / (count * (count - 1)), and only that division is rounded. */
struct value moments_deviation(const struct moments *moments)
{
    if (!moments || moments->count < 2)
        return value_unknown();
    int width = moments->range.width, top = 2 * width - 1;
    uint64_t sum[MOMENTS_MAX_WIDTH], square[2 * MOMENTS_MAX_WIDTH], spread[2 * MOMENTS_MAX_WIDTH + 1];
    memset(sum, 0, (size_t)width * sizeof *sum);
    limbs_add(sum, width, moments->limbs, width, 0, has_negative_sum(moments));
    multiply(square, sum, width, sum, width);
    multiply(spread, &moments->count, 1, &moments->limbs[width], 2 * width);
    limbs_add(spread, 2 * width, square, 2 * width, 0, true);
    while (top > 0 && !spread[top])
        top--;
    long double leading = (long double)spread[top] + (top ? (long double)spread[top - 1] * 0x1p-64L : 0);
    long double pairs = (long double)moments->count * (long double)(moments->count - 1);
    return value_double((double)ldexpl(sqrtl(leading / pairs), 32 * (top + 2 * moments->range.low)));
}
