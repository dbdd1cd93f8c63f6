/* Random rules of the five kinds. */
#include "tests/property/model.h"

static struct scope scope_of(struct world *world, const struct rule *rule, unsigned first, unsigned last)
{
    return (struct scope){world, rule, first, last};
}

/* The operands of an outermost `and` are conjuncts, parentheses aside. */
static void add_conjunct(struct rule *rule, const struct term *term)
{
    if (term->op == EXPR_AND) {
        add_conjunct(rule, term->operands[0]);
        add_conjunct(rule, term->operands[1]);
    } else if (rule->conjunct_count < MAX_CONJUNCTS) {
        rule->conjuncts[rule->conjunct_count++] = term;
    }
}

static const struct term *time_of(struct world *world, unsigned variable)
{
    struct term *time = term_new(world, EXPR_TIME, NULL, NULL);
    time->variable = variable;
    return time;
}

static const char *random_key(struct world *world)
{
    return one_in(world, 8) ? "x" : one_in(world, 3) ? "j" : "k";
}

static void add_equality(struct world *world, struct rule *rule, unsigned variable)
{
    const char *key = one_in(world, 10) ? "s" : random_key(world);
    const struct term *own = term_attribute(world, variable, key);
    unsigned earlier = below(world, variable);
    const struct term *other =
        term_attribute(world, earlier, *key != 's' && one_in(world, 5) ? random_key(world) : key);
    if (*key != 's' && one_in(world, 10))
        other = term_new(world, EXPR_ADD, other, term_literal(world, value_int(1)));
    add_conjunct(rule,
                 one_in(world, 2) ? term_compare(world, own, "==", other) : term_compare(world, other, "==", own));
}

/* Its other side may read several variables, or the sides may be times. */
static void add_computed_equality(struct world *world, struct rule *rule, unsigned variable)
{
    bool timed = one_in(world, 4);
    const struct term *own =
        timed ? time_of(world, variable) : random_numeric(scope_of(world, rule, variable, variable), 1);
    const struct term *other =
        timed ? time_of(world, below(world, variable)) : random_numeric(scope_of(world, rule, 0, variable - 1), 1);
    add_conjunct(rule, term_compare(world, own, timed ? NULL : "==", other));
}

static void add_variable(struct world *world, struct rule *rule, enum type type)
{
    unsigned variable = rule->variable_count++;
    struct scope own = scope_of(world, rule, variable, variable);
    rule->variables[variable].type = type;
    if (world->flavour == FLAVOUR_TEXT)
        add_conjunct(rule, random_text_test(own));
    else if (one_in(world, world->flavour == FLAVOUR_DENSE ? 6 : 2))
        add_conjunct(rule, random_condition(own, below(world, 3)));
    if (one_in(world, 40))
        add_conjunct(rule, term_literal(world, value_bool(!one_in(world, 3))));
    if (!variable)
        return;
    if (world->flavour == FLAVOUR_DENSE) {
        if (one_in(world, 3))
            add_equality(world, rule, variable);
        for (unsigned tests = one_in(world, 6) ? 0 : 1 + one_in(world, 3); tests; tests--)
            add_conjunct(rule, random_inequality(scope_of(world, rule, 0, variable), variable, 2));
        return;
    }
    if (one_in(world, 8))
        add_computed_equality(world, rule, variable);
    for (unsigned keys = one_in(world, 5) ? 2 * below(world, 2) : 1; keys; keys--)
        add_equality(world, rule, variable);
    if (one_in(world, 4))
        add_conjunct(rule, random_condition(scope_of(world, rule, 0, variable), 1));
    else if (one_in(world, 4))
        add_conjunct(rule, term_compare(world, term_attribute(world, variable, "x"), NULL,
                                        random_numeric(scope_of(world, rule, 0, variable - 1), 1)));
}

static enum type random_type(struct world *world)
{
    return world->first_type + below(world, world->type_count);
}

static nanos random_duration(struct world *world)
{
    return below(world, 7) * SECOND + (one_in(world, 6) ? SECOND / 2 : 0);
}

static nanos random_window(struct world *world, const struct rule *rule)
{
    if (world->flavour != FLAVOUR_DENSE)
        return random_duration(world);
    return (rule->variable_count > 2 ? 4 + below(world, 10) : 10 + below(world, 150)) * SECOND;
}

static void make_current(struct world *world, struct rule *rule, unsigned count)
{
    unsigned start = below(world, world->type_count);
    bool declared = false;
    for (unsigned i = 0; i < world->type_count && rule->variable_count < count; i++) {
        enum type type = world->first_type + (start + i) % world->type_count;
        if (type > TYPE_SUB || !declared)
            add_variable(world, rule, type);
        declared |= type <= TYPE_SUB;
    }
    unsigned firing = below(world, rule->variable_count);
    for (unsigned i = 0; i < rule->variable_count; i++) {
        rule->variables[i].latest = i != firing && one_in(world, 3);
        rule->variables[i].by = one_in(world, 5) ? random_key(world) : NULL;
        if (world->flavour == FLAVOUR_DENSE && !one_in(world, 4))
            rule->variables[i].by = rule->variable_count > 2 ? "x" : "ts";
    }
}

static const struct term *random_aggregate(struct scope scope, bool only_prev)
{
    struct world *world = scope.world;
    enum expr_op op = only_prev ? EXPR_PREV : EXPR_COUNT + below(world, EXPR_PREV - EXPR_COUNT + 1);
    if (world->extreme && (op == EXPR_SUM || op == EXPR_AVG))
        op = EXPR_MAX; /* the naive sum would round */
    if (op == EXPR_COUNT)
        return term_new(world, op, NULL, NULL);
    if (op >= EXPR_DISTINCT && one_in(world, 3))
        return term_new(world, op, random_textual(scope), NULL);
    /* No division, whose results would make a sum depend on its order. */
    const struct term *value = random_numeric(scope, 0);
    return term_new(world, op,
                    one_in(world, 4) ? term_new(world, EXPR_MULTIPLY, value, random_numeric(scope, 0)) : value, NULL);
}

static void add_aggregates(struct world *world, struct rule *rule)
{
    struct scope scope = scope_of(world, rule, 0, 0);
    bool only_prev = rule->within == PROGRAM_NO_DURATION;
    rule->having = NULL;
    if (!rule->item_count || !one_in(world, 3)) {
        const struct term *left = random_aggregate(scope, only_prev);
        const struct term *right =
            one_in(world, 3) ? random_numeric(scope, 0) : term_literal(world, random_number(world));
        rule->having = term_compare(world, left, NULL, right);
        if (one_in(world, 4)) {
            const struct term *also = random_condition(scope, 0);
            rule->having = term_new(world, one_in(world, 2) ? EXPR_AND : EXPR_OR, rule->having, also);
        }
    }
    for (unsigned i = 0; i < rule->item_count; i++)
        if (i == 0 || one_in(world, 2))
            rule->items[i] = random_aggregate(scope, only_prev);
}

static const struct term *random_item(struct scope scope)
{
    struct world *world = scope.world;
    unsigned variable = below(world, scope.last + 1);
    if (one_in(world, 8))
        return time_of(world, variable);
    if (one_in(world, 6) && scope.rule->variables[variable].type > TYPE_SUB)
        return term_attribute(world, variable, one_in(world, 2) ? "tags" : "geo");
    return one_in(world, 8)   ? random_condition(scope, 1)
           : one_in(world, 3) ? random_textual(scope)
                              : random_numeric(scope, 2);
}

static void choose_output(struct world *world, struct rule *rule)
{
    struct scope positive = scope_of(world, rule, 0, rule->variable_count - 1 - (rule->kind == RULE_ABSENCE));
    rule->item_count = one_in(world, 8) ? 0 : 1 + below(world, MAX_ITEMS);
    for (unsigned i = 0; i < rule->item_count; i++)
        rule->items[i] = random_item(positive);
    unsigned odds = world->flavour == FLAVOUR_WIDE ? 20 : world->flavour == FLAVOUR_DENSE ? 2 : 4;
    rule->suppress = one_in(world, odds) ? random_duration(world) : PROGRAM_NO_DURATION;
    bool grouped = rule->kind == RULE_AGGREGATE || rule->suppress != PROGRAM_NO_DURATION || one_in(world, 12);
    rule->group_count = grouped ? below(world, 3) : 0;
    for (unsigned i = 0; i < rule->group_count; i++)
        rule->groups[i] = one_in(world, 6) ? random_textual(positive) : random_numeric(positive, one_in(world, 4));
    if (rule->kind == RULE_AGGREGATE)
        add_aggregates(world, rule);
}

void random_rule(struct world *world, struct rule *rule)
{
    bool wide = world->flavour == FLAVOUR_WIDE && !one_in(world, 40);
    *rule = (struct rule){.kind = wide ? RULE_FILTER : below(world, RULE_AGGREGATE + 1), .within = PROGRAM_NO_DURATION};
    bool single = rule->kind == RULE_FILTER || rule->kind == RULE_AGGREGATE;
    unsigned count = single ? 1 : 2 + below(world, 1 + below(world, world->max_variables - 1));
    if (rule->kind == RULE_CURRENT)
        make_current(world, rule, count);
    while (rule->kind != RULE_CURRENT && rule->variable_count < count)
        add_variable(world, rule, random_type(world));
    for (unsigned tests = rule->kind == RULE_FILTER ? wide + below(world, wide ? 4 : 2) : 0; tests; tests--)
        add_conjunct(rule, random_simple_test(scope_of(world, rule, 0, 0)));
    rule->ordered = rule->kind == RULE_ABSENCE || (rule->kind == RULE_WINDOW && one_in(world, 2));
    if (rule->kind >= RULE_WINDOW && !(rule->kind == RULE_AGGREGATE && one_in(world, 5)))
        rule->within = random_window(world, rule);
    choose_output(world, rule);
}

void vary_rule(struct world *world, struct rule *rule)
{
    if (one_in(world, 4))
        return;
    if (rule->kind == RULE_WINDOW && rule->variable_count < world->max_variables && one_in(world, 2)) {
        add_variable(world, rule, random_type(world));
        rule->within = LESSER(rule->within, 13 * SECOND);
        rule->kind = rule->ordered && one_in(world, 2) ? RULE_ABSENCE : RULE_WINDOW;
    } else if (rule->within != PROGRAM_NO_DURATION && one_in(world, 4)) {
        rule->within = random_window(world, rule);
    } else if (one_in(world, 2)) {
        unsigned last = rule->variable_count - 1;
        add_conjunct(rule, random_condition(scope_of(world, rule, one_in(world, 2) ? last : 0, last), 0));
    }
    if (one_in(world, 2))
        choose_output(world, rule);
}
