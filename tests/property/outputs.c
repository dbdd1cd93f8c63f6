/* What a random rule does with its matches: items, groups, `having`, `suppress` and `emit`. */
#include "tests/property/model.h"

#define MAX_EMITTERS 8 /* of each rank, or the events would multiply */

static enum op random_aggregate_op(struct scope scope, bool numeric)
{
    struct world *world = scope.world;
    const struct rule *rule = scope.rule;
    if (rule->kind == KIND_AGGREGATE && rule->within == NO_DURATION)
        return OP_PREV;
    enum op last = !(world->layers & (LAYER_WINDOWS | LAYER_COUNTED)) ? OP_PREV : numeric ? OP_PERCENTILE : OP_TOP;
    enum op op = OP_COUNT + below(world, last - OP_COUNT + 1);
    if (world->extreme && (op == OP_SUM || op == OP_AVG || op == OP_STDDEV))
        return OP_MAX; /* the naive sum would round */
    return op == OP_PREV && rule->kind == KIND_COUNTED ? OP_COUNT : op;
}

static const struct term *second_argument(struct world *world, enum op op)
{
    static const double percents[] = {0, 10, 25, 37.5, 50, 90, 99, 100};
    if (op == OP_PERCENTILE)
        return term_literal(world, value_double(PICK(world, percents)));
    bool counts = op == OP_TOP || (op == OP_PREV && sometimes(world, LAYER_WINDOWS, 2));
    return counts ? term_literal(world, value_int(1 + below(world, 3))) : NULL;
}

/* Over the events of `variable`. Its argument may also read the variables in the scope. */
static const struct term *random_aggregate(struct scope scope, unsigned variable, bool numeric)
{
    struct world *world = scope.world;
    struct scope own = scope_with(scope, 1U << variable);
    enum op op = random_aggregate_op(scope, numeric);
    bool of_text = op == OP_DISTINCT || (!numeric && op >= OP_PREV && op != OP_STDDEV && op != OP_PERCENTILE);
    const struct term *argument = of_text && one_in(world, 3) ? random_textual(own) : random_numeric(own, 0);
    if (!of_text && one_in(world, 4))
        argument = term_new(world, one_in(world, 2) ? OP_MULTIPLY : OP_SUBTRACT, argument, random_numeric(scope, 0));
    if (op == OP_COUNT)
        argument = scope.rule->kind == KIND_COUNTED ? term_attribute(world, variable, "") : NULL;
    struct term *term = term_new(world, op, argument, second_argument(world, op));
    term->variable = variable;
    if (op == OP_STDDEV)
        return roughly(world, term_new(world, OP_MULTIPLY, term, term_literal(world, value_int(16))));
    /* Of 1 and 1.0, either may be chosen, and a rule that read the choice could tell. */
    if (scope.rule->emits && (op == OP_MIN || op == OP_MAX || op == OP_PERCENTILE))
        return term_new(world, OP_DIVIDE, term, term_literal(world, value_int(1)));
    return term;
}

/* The variables that an aggregate can range over. */
static unsigned aggregated_variables(const struct rule *rule)
{
    unsigned mask = kind_aggregates(rule->kind);
    for (unsigned i = 0; i < rule->variable_count; i++)
        mask |= rule->variables[i].most ? 1U << i : 0;
    return mask;
}

static const struct term *any_aggregate(struct scope plain, bool numeric)
{
    return random_aggregate(plain, random_variable(scope_with(plain, aggregated_variables(plain.rule))), numeric);
}

static void add_aggregates(struct scope plain, struct rule *rule)
{
    struct world *world = plain.world;
    if (kind_aggregates(rule->kind) ? !rule->item_count || !one_in(world, 3) : one_in(world, 3)) {
        const struct term *left = any_aggregate(plain, true);
        const struct term *right =
            one_in(world, 3) ? random_numeric(plain, 0) : term_literal(world, random_number(world));
        rule->having = term_compare(world, left, NULL, right);
        if (one_in(world, 4)) {
            const struct term *also = random_condition(plain, 0);
            rule->having = term_new(world, one_in(world, 2) ? OP_AND : OP_OR, rule->having, also);
        }
    }
    for (unsigned i = 0; i < rule->item_count; i++)
        if (i == 0 || one_in(world, 2))
            rule->items[i] = any_aggregate(plain, false);
    if (rule->kind == KIND_PERIODIC && rule->item_count > 1 && one_in(world, 2))
        rule->items[1] = term_new(world, OP_WINDOW_START, NULL, NULL);
}

static const struct term *random_item(struct scope scope)
{
    struct world *world = scope.world;
    unsigned variable = random_variable(scope);
    if (one_in(world, 8))
        return term_time(world, variable);
    if (one_in(world, 6) && scope.rule->variables[variable].type > TYPE_SUB)
        return term_attribute(world, variable, one_in(world, 2) ? "tags" : "geo");
    if (sometimes(world, LAYER_LISTS | LAYER_FUNCTIONS, 8))
        return random_list_term(scope);
    return one_in(world, 8)   ? random_condition(scope, 1)
           : one_in(world, 3) ? random_textual(scope)
                              : random_numeric(scope, 2);
}

void choose_output(struct world *world, struct rule *rule)
{
    struct scope plain = {world, rule, plain_variables(rule)};
    rule->item_count = one_in(world, 8) ? 0 : 1 + below(world, MAX_ITEMS - 1);
    for (unsigned i = 0; i < rule->item_count; i++)
        rule->items[i] = random_item(plain);
    unsigned odds = world->flavour == FLAVOUR_WIDE ? 20 : world->flavour == FLAVOUR_DENSE ? 2 : 4;
    rule->suppress = one_in(world, odds) ? random_duration(world) : NO_DURATION;
    bool grouped = kind_aggregates(rule->kind) || rule->suppress != NO_DURATION || one_in(world, 12);
    rule->group_count = grouped ? below(world, 3) : 0;
    for (unsigned i = 0; i < rule->group_count; i++)
        rule->groups[i] = one_in(world, 6) ? random_textual(plain) : random_numeric(plain, one_in(world, 4));
    rule->having = NULL;
    if (aggregated_variables(rule))
        add_aggregates(plain, rule);
}

/* The items get the names of attributes that other rules read. */
static void choose_emitted_items(struct world *world, struct rule *rule)
{
    struct scope plain = {world, rule, plain_variables(rule)};
    bool aggregates = aggregated_variables(rule);
    rule->items[0] = attribute_or(plain, "k", "k");
    rule->items[1] = one_in(world, 4) ? random_numeric(plain, 0) : attribute_or(plain, "j", "j");
    rule->items[2] = aggregates ? any_aggregate(plain, true) : random_numeric(plain, 0);
    rule->items[3] = random_textual(plain);
    rule->items[4] = random_list_term(plain);
    rule->item_count = rule->emitted > TYPE_SUB && one_in(world, 2) ? 5 : 4;
}

void consider_emitting(struct world *world, struct rule *rule)
{
    if (!(world->layers & LAYER_CHAINS))
        return;
    unsigned rank = rule_rank(world, rule), joined = (unsigned)__builtin_popcount(plain_variables(rule));
    bool sparse = joined == 1 || (joined == 2 && (rule->suppress > 0 || (!rank && rule->within <= 4 * SECOND)));
    /* Mostly the next rank, so that chains grow long. */
    enum type type = below(world, TYPE_COUNT);
    for (int tries = 0; tries < 8 && type_rank(world, type) != rank + 1; tries++)
        type = below(world, TYPE_COUNT);
    unsigned *emitters = &world->emitters[type_rank(world, type)];
    rule->emits = sparse && type_rank(world, type) > rank && *emitters < MAX_EMITTERS;
    rule->emits_only = rule->emits && one_in(world, 4);
    if (!rule->emits)
        return;
    ++*emitters;
    rule->emitted = type;
    choose_emitted_items(world, rule);
}
