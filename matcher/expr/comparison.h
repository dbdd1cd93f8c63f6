/* Lists of tests of the commonest shape, laid out flat so that they run without the evaluator's dispatch. A comparison
 * is `a < b` or `a < b + c`, for any order and for + - or *, over attributes, aggregates and one literal. They decide
 * only for numbers and for equal or different strings, and leave all else to the evaluator. */
#pragma once

#include "matcher/expr/eval.h"

#define COMPARISONS_MAX 8

struct comparison {
    uint16_t operands[3]; /* a, b and c: each a row and a slot in it */
    uint8_t orders;
    uint8_t op;           /* between b and c; 0 when there is no c */
    struct value literal; /* a string borrows from the code */
};

enum finding {
    DECIDED_FALSE,
    DECIDED_TRUE,
    UNDECIDED,
};

/* Returns how many there are, or 0 unless every test in the list has that shape. */
unsigned comparisons_make(const struct expr *tests, struct comparison comparisons[static COMPARISONS_MAX]);

/* Whether all are true, as `eval_all` would say. It charges and counts nothing. */
enum finding comparisons_decide(const struct comparison *comparisons, unsigned count, const struct scope *scope);
