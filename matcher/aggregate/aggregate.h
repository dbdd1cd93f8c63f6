/* What each aggregate function means, for values that are all at hand. Windows keep the same results running. */
#pragma once

#include "matcher/expr/eval.h"

/* An aggregate without its argument. */
struct aggregate_spec {
    uint8_t op;
    uint64_t parameter; /* the n of prev and top; for percentile, billionths of a percent; otherwise 0 */
};

struct aggregate_spec aggregate_spec_of(const struct expr *aggregate);

/* From 1, among `count` numbers in ascending order. */
static inline uint64_t percentile_rank(uint64_t parameter, uint64_t count)
{
    const uint64_t whole = 100000000000;
    if (LIKELY(count <= UINT64_MAX / whole - 1))
        return GREATER((parameter * count + whole - 1) / whole, 1);
    return GREATER((uint64_t)(((unsigned __int128)parameter * count + whole - 1) / whole), 1);
}

/* Any aggregate but prev and windowStart, of its argument's values on `count` events in order; count() reads none.
 * A list is in the evaluator's scratch and borrows the strings. When the scratch is full, the evaluator faults. */
struct value aggregate_of(struct evaluator *evaluator, struct aggregate_spec spec, const struct value *values,
                          size_t count);

/* Room in the scratch. NULL, and faulted, when it is full. */
void *aggregate_scratch(struct evaluator *evaluator, size_t size);
