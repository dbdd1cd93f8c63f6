#include "matcher/lookup_plan.h"

#define ALL_ORDERS (ORDER_LESS | ORDER_EQUAL | ORDER_GREATER)

enum role {
    ROLE_KNOWN,
    ROLE_CONSTANT,
    ROLE_DIMENSION,
    ROLE_ARITHMETIC,
    ROLE_NONE,
};

static bool has_constant_operand(const struct expr *expr)
{
    OPERAND_EACH (operand, expr)
        if (!plan_variables_of(operand))
            return true;
    return false;
}

/* A double stands for it exactly. */
static bool is_plain_number(const struct expr *expr)
{
    return expr->op == EXPR_DOUBLE || (expr->op == EXPR_INT && __builtin_fabs(lookup_constant(expr)) < 0x1p53);
}

static bool is_arithmetic(const struct expr *expr)
{
    return (expr->op >= EXPR_ADD && expr->op <= EXPR_DIVIDE) || expr->op == EXPR_NEGATE || expr->op == EXPR_ABS;
}

static bool calculates_with_number(const struct expr *expr)
{
    if (is_arithmetic(expr))
        OPERAND_EACH (operand, expr)
            if (is_plain_number(operand) || calculates_with_number(operand))
                return true;
    return false;
}

/* Each is told by where it stands, so that two which happen to be equal in one rule need not be in the next. */
static unsigned place_of_constant(const struct lookup_plan *lookup, const struct expr *literal)
{
    unsigned place = 0;
    while (place < lookup->constant_count && lookup->constants[place] != literal)
        place++;
    return place;
}

static enum role role_when_known(const struct lookup_plan *lookup, const struct expr *expr)
{
    if (lookup->is_opened && is_plain_number(expr) && place_of_constant(lookup, expr) < LOOKUP_MAX_CONSTANTS)
        return ROLE_CONSTANT;
    return lookup->is_opened && calculates_with_number(expr) ? ROLE_ARITHMETIC : ROLE_KNOWN;
}

/* Constants are kept out of a dimension, so that a.p - 5 and a.p + 5 have the same one. */
static enum role role_of(const struct lookup_plan *lookup, const struct expr *expr)
{
    unsigned variables = plan_variables_of(expr);
    if (!(variables & lookup->held))
        return role_when_known(lookup, expr);
    if (variables & lookup->probing)
        return is_arithmetic(expr) ? ROLE_ARITHMETIC : ROLE_NONE;
    bool has_constant = expr->op == EXPR_DIVIDE ? !plan_variables_of(expr_next(expr + 1))
                                                : is_arithmetic(expr) && has_constant_operand(expr);
    return has_constant ? ROLE_ARITHMETIC : ROLE_DIMENSION;
}

static unsigned place_of(const struct expr *const *list, unsigned count, const struct expr *expr)
{
    unsigned place = 0;
    while (place < count && !expr_equal(list[place], expr))
        place++;
    return place;
}

static bool enlist(const struct expr **list, unsigned *count, unsigned most, const struct expr *expr)
{
    unsigned place = place_of(list, *count, expr);
    if (place == most)
        return false;
    list[place] = expr;
    *count = GREATER(*count, place + 1);
    return true;
}

static bool read_value(struct lookup_plan *lookup, const struct expr *expr, unsigned uses)
{
    switch (role_of(lookup, expr)) {
    case ROLE_KNOWN:
        return enlist(lookup->known, &lookup->known_count, LOOKUP_MAX_KNOWN, expr);
    case ROLE_CONSTANT:
        lookup->constants[lookup->constant_count++] = expr;
        return true;
    case ROLE_DIMENSION:
        if (!enlist(lookup->dimensions, &lookup->dimension_count, LOOKUP_MAX_DIMENSIONS - 1, expr))
            return false;
        lookup->uses[place_of(lookup->dimensions, lookup->dimension_count, expr)] += uses;
        return true;
    case ROLE_ARITHMETIC:
        OPERAND_EACH (operand, expr)
            if (!read_value(lookup, operand, expr->op == EXPR_ABS ? 2 : uses))
                return false;
        return true;
    default:
        return false;
    }
}

static bool read_test(struct lookup_plan *lookup, const struct expr *test)
{
    bool is_inequality = test->op == EXPR_COMPARE && !(test->detail & ORDER_LESS) != !(test->detail & ORDER_GREATER);
    if (!is_inequality && test->op != EXPR_AND && test->op != EXPR_OR && test->op != EXPR_NOT)
        return false;
    OPERAND_EACH (operand, test)
        if (!(is_inequality ? read_value(lookup, operand, 1) : read_test(lookup, operand)))
            return false;
    return true;
}

/* A bound on one side prunes in any order, but a band only in its own. */
static void put_band_first(struct lookup_plan *lookup)
{
    for (unsigned i = 1; i < lookup->dimension_count; i++) {
        if (lookup->uses[i] <= lookup->uses[0])
            continue;
        const struct expr *first = lookup->dimensions[0];
        unsigned uses = lookup->uses[0];
        lookup->dimensions[0] = lookup->dimensions[i], lookup->uses[0] = lookup->uses[i];
        lookup->dimensions[i] = first, lookup->uses[i] = uses;
    }
}

/* Groups that differ among the held events need the index in their order, which a band or a second bound would miss. */
static bool read_group(struct lookup_plan *lookup, const struct plan *plan)
{
    const struct expr *key = program_first(plan->program, plan->program->group_by);
    for (; lookup->group_count < plan->program->group_by.count; key = expr_next(key)) {
        const struct expr *equal = plan_equivalent(plan, key, lookup->probing);
        if (!equal) {
            equal = plan_equivalent(plan, key, lookup->held);
            if (!equal || lookup->dimension_count > 1 || lookup->uses[0] > 1)
                return false;
            lookup->held_group[lookup->held_group_count++] = equal;
        }
        lookup->group[lookup->group_count++] = equal;
    }
    return true;
}

void lookup_plan_make(struct lookup_plan *lookup, const struct plan *plan, unsigned bound, unsigned variable,
                      unsigned held)
{
    unsigned both = bound | 1U << variable;
    *lookup = (struct lookup_plan){held, both & ~held};
    for (size_t i = 0; i < plan->conjuncts.count && lookup->test_count < LOOKUP_MAX_TESTS; i++) {
        if (!plan_tests_on_join(&plan->conjuncts.items[i], bound, variable))
            continue;
        struct lookup_plan trial = *lookup;
        trial.tests[trial.test_count++] = plan->conjuncts.items[i].test;
        if (read_test(&trial, plan->conjuncts.items[i].test))
            *lookup = trial;
    }
    put_band_first(lookup);
    /* One match may use up another's events, and so let a younger one of that group through. */
    bool oldest_suffices = plan->program->consumed ? plan_consumes_newest(plan) : plan->suppress > 0;
    lookup->takes_oldest = both == plan->plain && !program_has_deadlines(plan->program) && oldest_suffices &&
                           (!plan->suppress || read_group(lookup, plan));
    if (!lookup->takes_oldest)
        lookup->group_count = lookup->held_group_count = 0;
}

bool lookup_plan_open(struct lookup_plan *opened, const struct lookup_plan *lookup)
{
    *opened = *lookup;
    opened->is_opened = true;
    opened->known_count = 0;
    for (unsigned i = 0; i < lookup->test_count; i++)
        if (!read_test(opened, lookup->tests[i]))
            return false;
    return opened->constant_count;
}

static unsigned place_in_bounds(const struct lookup_plan *lookup, const struct expr *expr, enum role role)
{
    if (role == ROLE_DIMENSION)
        return place_of(lookup->dimensions, lookup->dimension_count, expr);
    if (role == ROLE_CONSTANT)
        return place_of_constant(lookup, expr);
    return place_of(lookup->known, lookup->known_count, expr) + (lookup->is_opened ? LOOKUP_MAX_CONSTANTS : 0);
}

static void link_value(struct linker *linker, const struct lookup_plan *lookup, const struct expr *expr)
{
    enum role role = role_of(lookup, expr);
    size_t node = role == ROLE_ARITHMETIC ? linker_open(linker, expr->op, 0)
                                          : linker_open(linker, role == ROLE_DIMENSION ? CODE_DIMENSION : CODE_KNOWN,
                                                        (uint16_t)place_in_bounds(lookup, expr, role));
    if (role == ROLE_ARITHMETIC)
        OPERAND_EACH (operand, expr)
            link_value(linker, lookup, operand);
    linker_close(linker, node);
}

/* De Morgan's laws hold for three values too, so `not` goes into the comparisons. */
static void link_test(struct linker *linker, const struct lookup_plan *lookup, const struct expr *test, bool negated)
{
    for (; test->op == EXPR_NOT; test++)
        negated = !negated;
    bool compares = test->op == EXPR_COMPARE;
    size_t node = compares ? linker_open(linker, EXPR_COMPARE, test->detail ^ (negated ? ALL_ORDERS : 0))
                           : linker_open(linker, (test->op == EXPR_AND) != negated ? EXPR_AND : EXPR_OR, 0);
    OPERAND_EACH (operand, test) {
        if (compares)
            link_value(linker, lookup, operand);
        else
            link_test(linker, lookup, operand, negated);
    }
    linker_close(linker, node);
}

void lookup_link_bounds(struct linker *linker, const struct lookup_plan *lookup)
{
    size_t list = linker_open(linker, EXPR_AND, 0);
    for (unsigned i = 0; i < lookup->test_count; i++)
        link_test(linker, lookup, lookup->tests[i], false);
    linker_close(linker, list);
}
