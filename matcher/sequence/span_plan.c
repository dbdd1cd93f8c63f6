#include "matcher/sequence/span_plan.h"

#include "matcher/expr/code.h"

static void read_key(struct span_plan *span, const struct expr *test)
{
    if (test->op != EXPR_COMPARE || test->detail != ORDER_EQUAL || span->keys.count == PLAN_MAX_KEYS)
        return;
    const struct expr *both[] = {test + 1, expr_next(test + 1)};
    unsigned own = 1U << span->variable;
    for (int sought = 0; sought < 2; sought++) {
        if (plan_variables_of(both[sought]) != own || plan_variables_of(both[!sought]) & own)
            continue;
        span->equalities[span->keys.count] = test;
        span->keys.known[span->keys.count] = both[!sought];
        span->keys.sought[span->keys.count++] = both[sought];
    }
}

bool span_plan_tests(const struct span_plan *span, const struct conjunct *conjunct)
{
    for (unsigned i = 0; i < span->keys.count; i++)
        if (span->equalities[i] == conjunct->test)
            return false;
    return plan_tests_on_join(conjunct, span->plan->plain, span->variable);
}

void span_plan_make(struct span_plan *span, const struct plan *plan, unsigned variable)
{
    *span = (struct span_plan){plan, variable, plan->plain & ((1U << variable) - 1)};
    uint32_t most = plan->program->variables[variable].most;
    /* `consume` can bring any count down again but that of a `not`. */
    span->cuts_off = plan->one_way && span->earlier && span->earlier != plan->plain && most != PROGRAM_UNBOUNDED &&
                     (!most || !plan->program->consumed);
    for (const struct conjunct *conjunct = plan->conjuncts.items;
         conjunct < plan->conjuncts.items + plan->conjuncts.count; conjunct++) {
        if (plan_tests_on_join(conjunct, plan->plain, variable))
            read_key(span, conjunct->test);
        if (!span_plan_tests(span, conjunct))
            continue;
        span->test_count++;
        span->cuts_off &= !(conjunct->variables & plan->plain & ~span->earlier);
    }
    for (unsigned i = 0; span->cuts_off && i < span->keys.count; i++) {
        span->earlier_keys[i] = plan_equivalent(plan, span->keys.known[i], span->earlier);
        span->cuts_off = span->earlier_keys[i];
    }
}

bool span_plan_slides(const struct span_plan *span, const struct expr *aggregate)
{
    bool gains = aggregate->op != EXPR_COUNT && aggregate->op != EXPR_FIRST && aggregate->op != EXPR_LAST &&
                 aggregate->op != EXPR_COLLECT;
    return gains && !span->test_count && plan_variables_of(aggregate) == 1U << span->variable;
}

static void list_aggregates(const struct program *program, struct program_list list, unsigned variable,
                            const struct expr **aggregates, unsigned *count)
{
    const struct expr *expr = program_first(program, list);
    for (uint32_t i = 0; i < list.count; i++, expr = expr_next(expr)) {
        for (const struct expr *node = expr; node < expr_next(expr); node = code_step(node)) {
            if (!expr_is_aggregate(node) || node->variable != variable)
                continue;
            unsigned place = 0;
            while (place < *count && !expr_equal(aggregates[place], node))
                place++;
            if (place == *count)
                aggregates[(*count)++] = node;
        }
    }
}

unsigned span_plan_aggregates(const struct program *program, const struct expr **aggregates)
{
    unsigned count = 0;
    for (unsigned variable = 0; variable < program->variable_count; variable++) {
        list_aggregates(program, program->having, variable, aggregates, &count);
        list_aggregates(program, program->items, variable, aggregates, &count);
    }
    return count;
}
