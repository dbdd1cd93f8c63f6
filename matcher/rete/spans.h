/* Interval arithmetic, by which a join learns that none of a set of held events can pass its inequalities.
 *
 * A join's *bounds* are its comparisons by < <= > and >=, with each part that reads only the held side replaced by a
 * CODE_DIMENSION, and each part that reads only the probing side by a CODE_KNOWN. They are tested on the least and
 * greatest values of the dimensions. The answer is only ever "cannot pass": the real tests decide the rest. */
#pragma once

#include "matcher/expr/code.h"

#include <float.h>

#define SPAN_SLOTS 15

/* Holds some values. Strings stand by their first bytes, on the same scale as numbers, since no comparison between the
 * two kinds is true. */
struct span {
    double low, high;
};

#define SPAN_NONE ((struct span){DBL_MAX, -DBL_MAX})
#define SPAN_ALL ((struct span){-DBL_MAX, DBL_MAX})

struct spans {
    double low[SPAN_SLOTS], high[SPAN_SLOTS];
};

/* SPAN_NONE for a value that has no order. */
struct span span_of_value(const struct value *value);

/* A bit for each of the first `count` slots whose values may pass. */
unsigned spans_may_pass(const struct expr *bounds, const struct spans *dimensions, const struct span *known,
                        unsigned count);
