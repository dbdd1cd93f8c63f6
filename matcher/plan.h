/* What follows from a rule's text alone: the tests that each variable makes by itself, the keys that join variables,
 * the order of the joins, and the key that partitions the rule's state. A plan points into its program. */
#pragma once

#include "base/vector.h"
#include "rdl/program.h"

#define PLAN_MAX_KEYS 8
#define PLAN_MAX_SIDES 64 /* equalities beyond these are still tested, just not hashed */

struct conjunct {
    const struct expr *test;
    unsigned variables; /* a bit for each that it mentions */
};

/* One side of an equality between variables. Sides that must all be equal in a match share a class. */
struct side {
    const struct expr *expr;
    uint8_t variable, class;
};

struct join_keys {
    unsigned count;
    const struct expr *known[PLAN_MAX_KEYS];  /* over the variables bound so far */
    const struct expr *sought[PLAN_MAX_KEYS]; /* over the next variable alone */
};

typedef VECTOR(const struct expr *) expr_list;

struct plan {
    const struct program *program;
    VECTOR(struct conjunct) conjuncts;
    unsigned plain;     /* a bit for each variable that is neither counted nor negated */
    unsigned positives; /* how many those are */
    nanos suppress;     /* 0 for none */
    struct side sides[PLAN_MAX_SIDES];
    unsigned side_count;

    uint8_t places[RULE_MAX_VARIABLES]; /* of each variable in a match: the plain ones, and then the others */
    uint8_t order[RULE_MAX_VARIABLES];  /* of the joins, and then the variables that are not plain */
    bool one_way;                       /* a sequence joined as written: only its last event can complete it */

    /* For each variable, what picks its events' partition. With none, all the rule's state is in one. */
    const struct expr *partition[RULE_MAX_VARIABLES][RULE_MAX_GROUP_KEYS];
    unsigned partition_count;

    expr_list identity[RULE_MAX_VARIABLES]; /* for current values: each variable's key */
};

/* Reuses the memory of an earlier plan; start with a zeroed one. False when out of memory. */
bool plan_make(struct plan *plan, const struct program *program);
void plan_free(struct plan *plan);

/* A bit for each variable that the expression mentions. */
unsigned plan_variables_of(const struct expr *expr);

/* An expression over `variables` alone that every match makes equal to `expr`, perhaps itself; or NULL. */
const struct expr *plan_equivalent(const struct plan *plan, const struct expr *expr, unsigned variables);

/* Whether the rule needs a shard. */
bool plan_has_state(const struct plan *plan);

/* Whether a conjunct belongs to `variable`'s own tests. */
bool plan_tests_alone(const struct plan *plan, const struct conjunct *conjunct, unsigned variable);

/* Whether a conjunct can first be tested when `variable` joins the variables in `bound`, and is not one of its own. */
bool plan_tests_on_join(const struct conjunct *conjunct, unsigned bound, unsigned variable);

void plan_join_keys(const struct plan *plan, unsigned bound, unsigned variable, struct join_keys *keys);

/* An order of joins from `start` in which each has a key wherever it can. Returns how many have none. */
unsigned plan_order_from(const struct plan *plan, unsigned start, uint8_t *order);

/* Whether `consume` uses up the event that completes a match, so that no event completes more than one. */
bool plan_consumes_newest(const struct plan *plan);

/* For current values: whether another variable can fire the rule, and so needs this one's events held. */
bool plan_holds(const struct plan *plan, unsigned variable);

/* A literal that `where` makes this side equal to by way of another variable, or NULL. */
const struct expr *plan_implied_literal(const struct plan *plan, const struct side *side);
