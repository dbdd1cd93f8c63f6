/* How one direction of a join narrows down the held events of one key: which comparisons bound them, and whether
 * `suppress` or `consume` needs only the oldest match of each group. rete/lookup.h carries it out. */
#pragma once

#include "matcher/expr/code.h"
#include "matcher/plan.h"

/* Comparisons beyond these are still tested, just not indexed. */
#define LOOKUP_MAX_TESTS 8
#define LOOKUP_MAX_DIMENSIONS 4 /* one of which is kept for the group */
#define LOOKUP_MAX_KNOWN 16
#define LOOKUP_MAX_CONSTANTS 4 /* in which the joins of one family may differ */

struct lookup_plan {
    unsigned held, probing; /* a bit for each variable */
    unsigned test_count, dimension_count, known_count;
    const struct expr *tests[LOOKUP_MAX_TESTS];
    const struct expr *dimensions[LOOKUP_MAX_DIMENSIONS], *known[LOOKUP_MAX_KNOWN];
    unsigned uses[LOOKUP_MAX_DIMENSIONS]; /* of each dimension as a bound; two make a band */

    /* Once opened, its first known values are these literals, and `known` follows at LOOKUP_MAX_CONSTANTS. */
    bool is_opened;
    unsigned constant_count;
    const struct expr *constants[LOOKUP_MAX_CONSTANTS];

    bool takes_oldest;
    unsigned group_count, held_group_count;
    const struct expr *group[RULE_MAX_GROUP_KEYS];      /* equal to `groupBy`, over the probing side where it can be */
    const struct expr *held_group[RULE_MAX_GROUP_KEYS]; /* the others */
};

/* For the join of `variable` to the variables in `bound`, in which the side `held` is one or the other. */
void lookup_plan_make(struct lookup_plan *lookup, const struct plan *plan, unsigned bound, unsigned variable,
                      unsigned held);

static inline bool lookup_needs_index(const struct lookup_plan *lookup)
{
    return lookup->test_count || lookup->takes_oldest;
}

/* The same search with the numbers in its comparisons left open, for join/family.h. False when it has none. */
bool lookup_plan_open(struct lookup_plan *opened, const struct lookup_plan *lookup);

static inline double lookup_constant(const struct expr *literal)
{
    struct value number = expr_literal(literal);
    return number.kind == VALUE_INT ? (double)number.integer : number.real;
}

/* Adds one list, as rete/spans.h describes it. */
void lookup_link_bounds(struct linker *linker, const struct lookup_plan *lookup);
