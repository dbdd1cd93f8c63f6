/* What the files of the evaluator share. */
#pragma once

#include "matcher/expr/eval.h"

/* What a unit of work pays for. */
#define SEARCHED_BYTES 512
#define SCANNED_BYTES 128
#define STEPS_PER_UNIT 32 /* a step is about the cost of comparing one member of a list */
/* A longer text is charged as if it were this long: one pass over it costs less than decoding it did. */
#define LONGEST_CHARGED (64 * KIB)

enum truth {
    TRUTH_FALSE,
    TRUTH_TRUE,
    TRUTH_UNKNOWN,
};

static ALWAYS_INLINE struct value operand_value(const struct scope *scope, const struct expr *code)
{
    return expr_is_literal(code) ? expr_literal(code) : eval_value(scope, code);
}

/* A pass too short to cost a unit is part of the code's fixed cost. */
static ALWAYS_INLINE bool charge_pass(struct evaluator *evaluator, size_t length, size_t per_unit)
{
    return LIKELY(length < per_unit) || evaluator_charge(evaluator, LESSER(length, LONGEST_CHARGED) / per_unit);
}

/* Steps too few for a unit add up while an `any` or `all` runs, or many short lists would cost nothing. */
static inline void begin_steps(struct evaluator *evaluator)
{
    if (!evaluator->quantifiers)
        evaluator->steps = 0;
}

static inline bool charge_steps(struct evaluator *evaluator, uint64_t steps)
{
    steps += evaluator->steps;
    evaluator->steps = steps % STEPS_PER_UNIT;
    return steps < STEPS_PER_UNIT || evaluator_charge(evaluator, steps / STEPS_PER_UNIT);
}

/* NULL, and faulted, when the scratch memory is full. */
static inline void *scratch_alloc(struct evaluator *evaluator, size_t size)
{
    void *memory = arena_alloc(&evaluator->scratch, size);
    evaluator->faulted |= !memory;
    return memory;
}

/* The result of an operation that cannot use this argument. */
static inline struct value refuse(struct evaluator *evaluator, const struct value *argument)
{
    evaluator_want_one(evaluator, argument);
    return value_unknown();
}

enum truth eval_test(const struct scope *scope, const struct expr *code);

/* ---- lists.c ---- */

typedef enum truth member_test_fn(struct evaluator *evaluator, const struct value *member, const void *context);

/* Whether the test, which costs `steps`, is true of some member of the list or of a list inside it. */
enum truth test_members(struct evaluator *evaluator, const struct value *list, member_test_fn *test,
                        const void *context, unsigned steps);
/* EXPR_ANY and EXPR_ALL. */
enum truth test_quantifier(const struct scope *scope, const struct expr *code);
/* EXPR_MEMBER, EXPR_INDEX, EXPR_FIELD and CODE_EACH. */
struct value eval_part(const struct scope *scope, const struct expr *code);

/* ---- number_functions.c and text_functions.c ---- */

struct value eval_number_function(const struct scope *scope, const struct expr *code);
struct value eval_text_function(const struct scope *scope, const struct expr *code);
enum truth test_search(const struct scope *scope, const struct expr *code);
