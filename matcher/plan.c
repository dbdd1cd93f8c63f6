#include "matcher/plan.h"

#include "matcher/expr/code.h"

unsigned plan_variables_of(const struct expr *expr)
{
    unsigned variables = 0;
    for (const struct expr *node = expr; node < expr_next(expr); node = code_step(node))
        if (node->op == EXPR_ATTRIBUTE || node->op == EXPR_TIME)
            variables |= 1U << node->variable;
        else if (node->op == EXPR_LOOKUP)
            variables |= node->variable;
    return variables;
}

static bool is_single(unsigned variables)
{
    return variables && !(variables & (variables - 1));
}

static bool is_equality(const struct expr *test)
{
    return test->op == EXPR_COMPARE && test->detail == ORDER_EQUAL;
}

static bool list_has(const struct expr *const *list, size_t count, const struct expr *expr)
{
    for (size_t i = 0; i < count; i++)
        if (expr_equal(list[i], expr))
            return true;
    return false;
}

static bool split_conjuncts(struct plan *plan, const struct expr *test)
{
    if (test->op != EXPR_AND)
        return VECTOR_ADD(&plan->conjuncts, (struct conjunct){test, plan_variables_of(test)});
    OPERAND_EACH (operand, test)
        if (!split_conjuncts(plan, operand))
            return false;
    return true;
}

/* The variables that a match may have no event for. */
static unsigned optional_variables(const struct program *program)
{
    unsigned optional = 0;
    for (unsigned variable = 0; variable < program->variable_count; variable++)
        optional |= (unsigned)(program_is_counted(program, variable) && !program->variables[variable].least)
                    << variable;
    return optional;
}

static struct side *side_for(struct plan *plan, const struct expr *expr, unsigned variable)
{
    bool is_optional = optional_variables(plan->program) >> variable & 1;
    for (unsigned i = 0; !is_optional && i < plan->side_count; i++)
        if (expr_equal(plan->sides[i].expr, expr))
            return &plan->sides[i];
    plan->sides[plan->side_count] = (struct side){expr, (uint8_t)variable, (uint8_t)plan->side_count};
    return &plan->sides[plan->side_count++];
}

/* A match holds whether or not an optional variable's equalities can, so those join a class but never merge two. */
static void note_equalities(struct plan *plan, bool of_optional)
{
    unsigned optional = optional_variables(plan->program);
    for (size_t i = 0; i < plan->conjuncts.count && plan->side_count + 2 <= PLAN_MAX_SIDES; i++) {
        const struct conjunct *conjunct = &plan->conjuncts.items[i];
        if (!is_equality(conjunct->test) || ((conjunct->variables & optional) != 0) != of_optional)
            continue;
        const struct expr *left = conjunct->test + 1, *right = expr_next(left);
        unsigned on_left = plan_variables_of(left), on_right = plan_variables_of(right);
        if (!is_single(on_left) || !is_single(on_right) || on_left == on_right)
            continue;
        struct side *first = side_for(plan, left, (unsigned)__builtin_ctz(on_left));
        struct side *second = side_for(plan, right, (unsigned)__builtin_ctz(on_right));
        uint8_t kept = LESSER(first->class, second->class), merged = GREATER(first->class, second->class);
        for (unsigned side = 0; side < plan->side_count; side++)
            if (plan->sides[side].class == merged)
                plan->sides[side].class = kept;
    }
}

static const struct expr *class_member(const struct plan *plan, unsigned class, unsigned variables)
{
    for (unsigned i = 0; i < plan->side_count; i++)
        if (plan->sides[i].class == class && variables >> plan->sides[i].variable & 1)
            return plan->sides[i].expr;
    return NULL;
}

const struct expr *plan_equivalent(const struct plan *plan, const struct expr *expr, unsigned variables)
{
    if (!(plan_variables_of(expr) & ~variables))
        return expr;
    for (unsigned i = 0; i < plan->side_count; i++)
        if (expr_equal(plan->sides[i].expr, expr))
            return class_member(plan, plan->sides[i].class, variables);
    return NULL;
}

static void add_key(struct join_keys *keys, const struct expr *known, const struct expr *sought)
{
    if (known && sought && keys->count < PLAN_MAX_KEYS) {
        keys->known[keys->count] = known;
        keys->sought[keys->count++] = sought;
    }
}

void plan_join_keys(const struct plan *plan, unsigned bound, unsigned variable, struct join_keys *keys)
{
    keys->count = 0;
    for (unsigned i = 0; i < plan->side_count; i++)
        if (plan->sides[i].variable == variable)
            add_key(keys, class_member(plan, plan->sides[i].class, bound), plan->sides[i].expr);
    /* An expression over several bound variables is a key too. */
    for (size_t i = 0; i < plan->conjuncts.count; i++) {
        const struct expr *test = plan->conjuncts.items[i].test;
        if (!is_equality(test) || !plan_tests_on_join(&plan->conjuncts.items[i], bound, variable))
            continue;
        const struct expr *both[] = {test + 1, expr_next(test + 1)};
        for (int sought = 0; sought < 2; sought++) {
            unsigned others = plan_variables_of(both[!sought]);
            if (plan_variables_of(both[sought]) == 1U << variable && others && !is_single(others) && !(others & ~bound))
                add_key(keys, both[!sought], both[sought]);
        }
    }
}

unsigned plan_order_from(const struct plan *plan, unsigned start, uint8_t *order)
{
    unsigned bound = 1U << start, keyless = 0;
    order[0] = (uint8_t)start;
    for (unsigned step = 1; step < plan->positives; step++) {
        struct join_keys keys = {0};
        unsigned next = 0, left = plan->plain & ~bound;
        for (; left >> next && !keys.count; next++)
            if (left >> next & 1)
                plan_join_keys(plan, bound, next, &keys);
        order[step] = (uint8_t)(keys.count ? next - 1 : (unsigned)__builtin_ctz(left));
        keyless += !keys.count;
        bound |= 1U << order[step];
    }
    return keyless;
}

static void choose_order(struct plan *plan)
{
    unsigned fewest = UINT32_MAX;
    for (unsigned starts = plan->plain; fewest && starts; starts &= starts - 1) {
        uint8_t order[RULE_MAX_VARIABLES] = {0};
        unsigned keyless = plan_order_from(plan, (unsigned)__builtin_ctz(starts), order);
        if (keyless < fewest) {
            fewest = keyless;
            memcpy(plan->order, order, sizeof order);
        }
    }
    plan->one_way = plan->program->ordered;
    for (unsigned step = 0; step < plan->positives; step++)
        plan->one_way &= plan->places[plan->order[step]] == step;
    for (uint8_t variable = 0; variable < plan->program->variable_count; variable++)
        if (program_is_counted(plan->program, variable))
            plan->order[plan->places[variable]] = variable;
}

static bool add_identity(expr_list *identity, const struct expr *attribute)
{
    return list_has(identity->items, identity->count, attribute) || VECTOR_ADD(identity, attribute);
}

static bool find_identities(struct plan *plan)
{
    const struct program *program = plan->program;
    for (unsigned variable = 0; variable < program->variable_count; variable++) {
        const struct expr *by = program_first(program, program->variables[variable].by);
        for (uint32_t i = 0; i < program->variables[variable].by.count; i++, by = expr_next(by))
            if (!add_identity(&plan->identity[variable], by))
                return false;
    }
    for (size_t i = 0; i < plan->conjuncts.count; i++) {
        const struct expr *test = plan->conjuncts.items[i].test, *left = test + 1;
        if (!is_equality(test) || left->op != EXPR_ATTRIBUTE || expr_next(left)->op != EXPR_ATTRIBUTE ||
            left->variable == expr_next(left)->variable)
            continue;
        OPERAND_EACH (attribute, test)
            if (!program->variables[attribute->variable].by.count &&
                !add_identity(&plan->identity[attribute->variable], attribute))
                return false;
    }
    return true;
}

static bool groups_by_class(const struct plan *plan, unsigned class)
{
    const struct expr *key = program_first(plan->program, plan->program->group_by);
    for (uint32_t i = 0; i < plan->program->group_by.count; i++, key = expr_next(key))
        for (unsigned side = 0; side < plan->side_count; side++)
            if (plan->sides[side].class == class && expr_equal(plan->sides[side].expr, key))
                return true;
    return false;
}

/* An event must meet the one that it replaces, so a held variable is partitioned only by part of its key. */
static const struct expr *partition_member(const struct plan *plan, unsigned class, unsigned variable)
{
    bool replaces = plan->program->kind == RULE_CURRENT && plan_holds(plan, variable);
    const expr_list *identity = &plan->identity[variable];
    for (const struct side *side = plan->sides; side < plan->sides + plan->side_count; side++)
        if (side->class == class && side->variable == variable &&
            (!replaces || list_has(identity->items, identity->count, side->expr)))
            return side->expr;
    return NULL;
}

static bool same_but_for_variable(const struct expr *a, const struct expr *b)
{
    if (a->words != b->words)
        return false;
    for (const struct expr *node = a; node < expr_next(a); node = code_step(node)) {
        const struct expr *other = b + (node - a);
        struct expr head = *other;
        if (head.op == EXPR_ATTRIBUTE || head.op == EXPR_TIME)
            head.variable = node->variable;
        size_t payload = expr_has_operands(node) ? 0 : expr_size(node) - sizeof *node;
        if (memcmp(node, &head, sizeof head) != 0 || memcmp(node + 1, other + 1, payload) != 0)
            return false;
    }
    return true;
}

/* An event that is used up as one variable must be in that partition as any other too. */
static bool keeps_used_events_together(const struct plan *plan, unsigned key)
{
    const struct program *program = plan->program;
    for (unsigned used = 0; used < program->variable_count; used++) {
        unsigned related = program->consumed >> used & 1 ? program->variables[used].related : 0;
        for (unsigned other = 0; related >> other; other++)
            if (related >> other & 1 && !(program_is_counted(program, other) && !program->variables[other].most) &&
                !same_but_for_variable(plan->partition[used][key], plan->partition[other][key]))
                return false;
    }
    return true;
}

static void choose_partition(struct plan *plan)
{
    const struct program *program = plan->program;
    if (program->variable_count == 1) {
        const struct expr *key = program_first(program, program->group_by);
        for (; plan->partition_count < program->group_by.count; key = expr_next(key))
            plan->partition[0][plan->partition_count++] = key;
        return;
    }
    for (unsigned class = 0; class < plan->side_count && plan->partition_count < RULE_MAX_GROUP_KEYS; class ++) {
        bool common = !plan->suppress || groups_by_class(plan, class);
        for (unsigned variable = 0; common && variable < program->variable_count; variable++) {
            plan->partition[variable][plan->partition_count] = partition_member(plan, class, variable);
            common = plan->partition[variable][plan->partition_count];
        }
        plan->partition_count += common && keeps_used_events_together(plan, plan->partition_count);
    }
}

bool plan_make(struct plan *plan, const struct program *program)
{
    plan->program = program;
    plan->plain = ((1U << program->variable_count) - 1) & ~(unsigned)program->counted;
    plan->positives = (unsigned)__builtin_popcount(plan->plain);
    for (unsigned variable = 0, plain = 0, others = plan->positives; variable < program->variable_count; variable++)
        plan->places[variable] = (uint8_t)(program_is_counted(program, variable) ? others++ : plain++);
    plan->suppress = GREATER(program->suppress, 0);
    plan->conjuncts.count = plan->side_count = plan->partition_count = 0;
    for (unsigned variable = 0; variable < RULE_MAX_VARIABLES; variable++)
        plan->identity[variable].count = 0;
    if (program->where.count && !split_conjuncts(plan, program_first(program, program->where)))
        return false;
    if (program->variable_count > 1) {
        note_equalities(plan, false);
        note_equalities(plan, true);
    }
    if (program->kind == RULE_CURRENT && !find_identities(plan))
        return false;
    choose_order(plan);
    choose_partition(plan);
    return true;
}

void plan_free(struct plan *plan)
{
    free(plan->conjuncts.items);
    for (unsigned variable = 0; variable < RULE_MAX_VARIABLES; variable++)
        free(plan->identity[variable].items);
}

bool plan_has_state(const struct plan *plan)
{
    return program_has_state(plan->program);
}

bool plan_tests_alone(const struct plan *plan, const struct conjunct *conjunct, unsigned variable)
{
    return conjunct->variables ? conjunct->variables == 1U << variable : plan->plain >> variable & 1;
}

bool plan_tests_on_join(const struct conjunct *conjunct, unsigned bound, unsigned variable)
{
    unsigned own = 1U << variable;
    return conjunct->variables & own && conjunct->variables != own && !(conjunct->variables & ~(bound | own));
}

bool plan_consumes_newest(const struct plan *plan)
{
    unsigned may_be_newest = plan->program->ordered ? 1U << (31 - __builtin_clz(plan->plain)) : plan->plain;
    return !(may_be_newest & ~(unsigned)plan->program->consumed);
}

bool plan_holds(const struct plan *plan, unsigned variable)
{
    for (unsigned other = 0; other < plan->program->variable_count; other++)
        if (other != variable && !plan->program->variables[other].latest)
            return true;
    return false;
}

const struct expr *plan_implied_literal(const struct plan *plan, const struct side *side)
{
    for (size_t i = 0; i < plan->conjuncts.count; i++) {
        const struct expr *test = plan->conjuncts.items[i].test;
        if (!is_equality(test))
            continue;
        bool literal_first = expr_is_literal(test + 1);
        const struct expr *literal = literal_first ? test + 1 : expr_next(test + 1);
        const struct expr *subject = literal_first ? expr_next(test + 1) : test + 1;
        for (const struct side *other = plan->sides; other < plan->sides + plan->side_count; other++)
            if (expr_is_literal(literal) && other->class == side->class && other->variable != side->variable &&
                expr_equal(other->expr, subject))
                return literal;
    }
    return NULL;
}
