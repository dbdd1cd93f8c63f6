#include "matcher/explain/graph.h"

#include "base/utf8.h"
#include "matcher/explain/counted.h"
#include "matcher/sequence/span_plan.h"

struct walk {
    struct explainer explainer; /* writes into `label` */
    struct buffer label;
    const struct rule_sharing *sharing;
    graph_node_fn *visit;
    void *context;
    struct graph_node next; /* gathers the inputs of the next join, aggregate or rule */
};

static void emit(struct walk *walk, struct graph_node node)
{
    node.label = buffer_text(&walk->label);
    walk->visit(walk->context, &node);
    walk->label.length = 0;
    if (node.input_count)
        walk->next.input_count = 0;
    walk->next.inputs[walk->next.input_count++] = node.place;
}

static struct graph_node node_below(const struct walk *walk, enum graph_node_kind kind, unsigned number)
{
    struct graph_node node = walk->next;
    node.place = (struct graph_place){kind, number};
    return node;
}

static struct graph_node holding_state_of(const struct walk *walk, unsigned variable, struct graph_node node)
{
    node.identity = walk->sharing->state_identity[variable];
    node.sharers = walk->sharing->state[variable];
    return node;
}

static void add_test(struct walk *walk, const struct conjunct *conjunct)
{
    buffer_add_char(&walk->label, '\n');
    say_expr(&walk->explainer, conjunct->test);
}

static void add_window(struct walk *walk, const char *word, nanos duration)
{
    if (duration == PROGRAM_NO_DURATION)
        return;
    buffer_printf(&walk->label, "\n%s ", word);
    duration_write(&walk->label, duration);
}

static void walk_variable(struct walk *walk, unsigned variable)
{
    const struct plan *plan = &walk->explainer.plan;
    struct text type = program_type(plan->program, variable);
    say_variable(&walk->explainer, variable);
    for (size_t i = 0; i < plan->conjuncts.count; i++)
        if (plan_tests_alone(plan, &plan->conjuncts.items[i], variable))
            add_test(walk, &plan->conjuncts.items[i]);
    emit(walk, (struct graph_node){{GRAPH_TEST, variable},
                                   .type = type,
                                   .identity = walk->sharing->test_identity[variable],
                                   .sharers = walk->sharing->test[variable]});
    if (plan->program->kind != RULE_CURRENT || !plan_holds(plan, variable))
        return;
    /* The latest event is held whether or not it passes the tests. */
    const expr_list *key = &plan->identity[variable];
    buffer_add_string(&walk->label, "latest ");
    say_variable(&walk->explainer, variable);
    buffer_add_string(&walk->label, key->count ? "\nby " : "");
    say_exprs(&walk->explainer, key->items, key->count);
    emit(walk, holding_state_of(walk, variable, (struct graph_node){{GRAPH_MEMORY, variable}, .type = type}));
}

static bool restates_key(const struct expr *test, const struct join_keys *keys)
{
    if (test->op != EXPR_COMPARE || test->detail != ORDER_EQUAL)
        return false;
    const struct expr *left = test + 1, *right = expr_next(left);
    for (unsigned i = 0; i < keys->count; i++)
        if ((expr_equal(left, keys->known[i]) && expr_equal(right, keys->sought[i])) ||
            (expr_equal(right, keys->known[i]) && expr_equal(left, keys->sought[i])))
            return true;
    return false;
}

static void walk_join(struct walk *walk, unsigned step, unsigned bound, unsigned variable)
{
    const struct plan *plan = &walk->explainer.plan;
    bool cancels = step == plan->positives, current = plan->program->kind == RULE_CURRENT;
    struct join_keys keys;
    plan_join_keys(plan, bound, variable, &keys);
    buffer_printf(&walk->label, "%s %s",
                  cancels   ? "cancel"
                  : current ? "join the latest"
                            : "join",
                  keys.count ? "by hash on\n" : "with no key");
    say_keys(&walk->explainer, &keys);
    for (size_t i = 0; i < plan->conjuncts.count; i++)
        if (plan_tests_on_join(&plan->conjuncts.items[i], bound, variable) &&
            !restates_key(plan->conjuncts.items[i].test, &keys))
            add_test(walk, &plan->conjuncts.items[i]);
    add_window(walk, "within", plan->program->within);
    /* Each rule has its own waiting matches, and its own walk through the latest events. */
    struct graph_node node = node_below(walk, cancels ? GRAPH_ABSENCE : GRAPH_JOIN, step);
    emit(walk, cancels || current ? node : holding_state_of(walk, variable, node));
}

static void walk_span(struct walk *walk, unsigned step, unsigned variable)
{
    const struct plan *plan = &walk->explainer.plan;
    struct span_plan span;
    span_plan_make(&span, plan, variable);
    buffer_add_string(&walk->label, "count ");
    say_bounds(&walk->explainer, variable);
    buffer_add_string(&walk->label, span.keys.count ? " by hash on\n" : " with no key");
    say_keys(&walk->explainer, &span.keys);
    for (size_t i = 0; i < plan->conjuncts.count; i++)
        if (span_plan_tests(&span, &plan->conjuncts.items[i]))
            add_test(walk, &plan->conjuncts.items[i]);
    add_window(walk, "within", plan->program->within);
    emit(walk, node_below(walk, plan->program->variables[variable].most ? GRAPH_AGGREGATE : GRAPH_ABSENCE, step));
}

static void walk_rule(struct walk *walk)
{
    const struct plan *plan = &walk->explainer.plan;
    for (unsigned step = 0, bound = 0; step < plan->program->variable_count; step++) {
        unsigned variable = plan->order[step];
        walk_variable(walk, variable);
        if (plan->program->kind == RULE_COUNTED && step >= plan->positives)
            walk_span(walk, step, variable);
        else if (step)
            walk_join(walk, step, bound, variable);
        bound |= 1U << variable;
    }
    if (plan->program->kind == RULE_AGGREGATE) {
        buffer_add_string(&walk->label, plan->partition_count ? "aggregate by\n" : "aggregate");
        say_group_by(&walk->explainer);
        if (plan->program->window != WINDOW_HOPPING || plan->program->within > plan->program->every)
            add_window(walk, "within", plan->program->within);
        add_window(walk, "every", plan->program->every);
        add_window(walk, "session", plan->program->session);
        if (plan->program->window_events)
            buffer_printf(&walk->label, "\n%s %u events", plan->program->window == WINDOW_BATCH ? "every" : "within",
                          plan->program->window_events);
        emit(walk, holding_state_of(walk, 0, node_below(walk, GRAPH_AGGREGATE, 0)));
    }
    utf8_write_printable(&walk->label, walk->explainer.request->name);
    add_window(walk, "suppress", plan->program->suppress);
    emit(walk, node_below(walk, GRAPH_RULE, 0));
}

bool explain_rule_graph(const struct explain_request *request, graph_node_fn *visit, void *context)
{
    static const struct rule_sharing unshared;
    struct walk walk = {.sharing = request->sharing ? request->sharing : &unshared, .visit = visit, .context = context};
    if (!explainer_start(&walk.explainer, &walk.label, request))
        return false;
    walk_rule(&walk);
    bool whole = !walk.label.failed;
    plan_free(&walk.explainer.plan);
    buffer_free(&walk.label);
    return whole;
}
