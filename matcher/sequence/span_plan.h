/* How a counted variable's events are found for a tuple of the plain variables. It points into the program. */
#pragma once

#include "matcher/plan.h"

struct span_plan {
    const struct plan *plan;
    unsigned variable;
    unsigned earlier;                             /* a bit for each plain variable before it */
    struct join_keys keys;                        /* exact, so their conjuncts need no further test */
    const struct expr *equalities[PLAN_MAX_KEYS]; /* those conjuncts */
    unsigned test_count;                          /* other conjuncts with plain variables, which make it a walk */

    /* Its upper bound, once passed, rules out the earlier variables' tuple for good. `earlier_keys` then give the key
     * from that tuple alone. */
    bool cuts_off;
    const struct expr *earlier_keys[PLAN_MAX_KEYS];
};

void span_plan_make(struct span_plan *span, const struct plan *plan, unsigned variable);

/* Whether the conjunct is one of those that `test_count` counts. */
bool span_plan_tests(const struct span_plan *span, const struct conjunct *conjunct);

/* Whether the aggregate is one of the variable's that can be kept running from one span to the next. */
bool span_plan_slides(const struct span_plan *span, const struct expr *aggregate);

/* The rule's different aggregates, by variable. `aggregates` has room for RULE_MAX_AGGREGATES. Returns how many. */
unsigned span_plan_aggregates(const struct program *program, const struct expr **aggregates);
