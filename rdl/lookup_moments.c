#include "rdl/lookup_moments.h"

/* Each is a bit for each variable. */
struct surroundings {
    unsigned plain;                         /* an aggregate is as new as the match */
    unsigned fallback;                      /* for a key that mentions no event */
    unsigned members[RULE_MAX_QUANTIFIERS]; /* those of the list, for each `any` or `all` that is open */
};

static unsigned mentioned(const struct expr *expr, const struct surroundings *around)
{
    if (expr->op == EXPR_ATTRIBUTE || expr->op == EXPR_TIME)
        return 1U << expr->variable;
    if (expr->op == EXPR_MEMBER)
        return around->members[expr->variable];
    if (expr_is_aggregate(expr))
        return around->plain;
    unsigned variables = 0;
    if (expr_has_operands(expr))
        OPERAND_EACH (operand, expr)
            variables |= mentioned(operand, around);
    return variables;
}

static void mark(const struct expr *expr, struct surroundings around)
{
    if (!expr_has_operands(expr))
        return;
    unsigned own = expr->op == EXPR_LOOKUP || expr_is_aggregate(expr) ? 0 : around.fallback;
    if (!own)
        OPERAND_EACH (operand, expr)
            own |= mentioned(operand, &around);
    if (own)
        around.fallback = own;
    else if (expr_is_aggregate(expr))
        around.fallback = 1U << expr->variable;
    if (expr->op == EXPR_LOOKUP)
        ((struct expr *)expr)->variable = (uint8_t)around.fallback;
    OPERAND_EACH (operand, expr) {
        mark(operand, around);
        if ((expr->op == EXPR_ANY || expr->op == EXPR_ALL) && operand == expr + 1)
            around.members[expr->variable] = mentioned(operand, &around);
    }
}

static void mark_conjuncts(const struct expr *test, struct surroundings around)
{
    if (test->op == EXPR_AND) {
        OPERAND_EACH (operand, test)
            mark_conjuncts(operand, around);
        return;
    }
    unsigned own = mentioned(test, &around);
    around.fallback = own ? own : around.plain;
    mark(test, around);
}

void program_set_lookup_moments(struct program *program)
{
    unsigned plain = ((1U << program->variable_count) - 1) & ~program->counted;
    struct surroundings around = {plain, plain};
    if (program->where.count)
        mark_conjuncts(program_first(program, program->where), around);
    const struct program_list lists[] = {program->having, program->group_by, program->items};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        const struct expr *expr = program_first(program, lists[list]);
        for (uint32_t i = 0; i < lists[list].count; i++, expr = expr_next(expr))
            mark(expr, around);
    }
}
