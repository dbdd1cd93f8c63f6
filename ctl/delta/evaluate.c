#include "ctl/delta/evaluator.h"

/* One way through a list of steps after another. */
struct loop {
    struct visitor visitor;
    struct evaluator *evaluator;
    const struct form *generator, *item; /* with no item, the first way ends the loop */
    word_list *items;
    uint32_t previous;
};

static void add_item(struct evaluator *evaluator, const struct form *item, word_list *items)
{
    uint32_t label = item->label ? evaluate(evaluator, item->label) : LABEL_EMPTY;
    uint64_t member = MEMBER(label, evaluate(evaluator, item->left));
    PUSH(evaluator->budget, items, member);
}

static bool visit_member(struct visitor *visitor, uint64_t member);

/* False when there is no item and a way was found. */
static bool run_steps(struct evaluator *evaluator, const struct form *step, const struct form *item, word_list *items)
{
    for (; step && step->kind != FORM_GENERATOR; step = step->next)
        if (!evaluate(evaluator, step))
            return true;
    if (step)
        return scan_generator(evaluator, step,
                              &(struct loop){{visit_member}, evaluator, step, item, items, NO_ID}.visitor);
    if (item)
        add_item(evaluator, item, items);
    return item;
}

static bool visit_member(struct visitor *visitor, uint64_t member)
{
    struct loop *loop = CONTAINER_OF(visitor, struct loop, visitor);
    struct evaluator *evaluator = loop->evaluator;
    const struct form *generator = loop->generator;
    if ((generator->label && evaluate(evaluator, generator->label) != MEMBER_LABEL(member)) ||
        (!generator->label_used && MEMBER_NODE(member) == loop->previous))
        return true;
    loop->previous = MEMBER_NODE(member);
    if (generator->label_slot != NO_SLOT)
        evaluator_bind(evaluator, generator->label_slot, MEMBER_LABEL(member));
    evaluator_bind(evaluator, generator->slot, MEMBER_NODE(member));
    return run_steps(evaluator, generator->next, loop->item, loop->items);
}

void evaluate_member(struct evaluator *evaluator, const struct form *comprehension, uint64_t member, word_list *items)
{
    struct loop loop = {{visit_member}, evaluator, comprehension->left, comprehension->right, items, NO_ID};
    visit_member(&loop.visitor, member);
}

static uint32_t build(struct evaluator *evaluator, const struct form *form)
{
    word_list members = {0};
    if (form->kind == FORM_COMPREHENSION) {
        run_steps(evaluator, form->left, form->right, &members);
    } else if (form->kind == FORM_UNION) {
        struct members sets = graph_members(evaluator->graph, evaluate(evaluator, form->left));
        for (size_t i = 0; i < sets.count; i++) {
            if (i && MEMBER_NODE(sets.items[i]) == MEMBER_NODE(sets.items[i - 1]))
                continue;
            struct members inner = graph_members(evaluator->graph, MEMBER_NODE(sets.items[i]));
            for (size_t j = 0; j < inner.count; j++)
                PUSH(evaluator->budget, &members, inner.items[j]);
        }
        budget_spend(evaluator->budget, sets.count);
    } else {
        for (const struct form *part = form->left; part; part = part->next)
            (form->kind == FORM_SET ? add_item : scan_into)(evaluator, part, &members);
    }
    return graph_build(evaluator->graph, &members);
}

static bool match(struct evaluator *evaluator, bool by_name, uint32_t a, uint32_t b)
{
    if (by_name)
        return a == b && graph_is_vertex(evaluator->graph, a);
    return a == b || class_of(&evaluator->classes, a) == class_of(&evaluator->classes, b);
}

static bool occurs(struct evaluator *evaluator, bool by_name, uint32_t label, uint32_t within)
{
    const struct graph *graph = evaluator->graph;
    if (by_name && !graph_is_vertex(graph, within))
        return false;
    struct text part = graph_label_text(graph, label);
    struct text whole = by_name ? graph_name(graph, within) : graph_label_text(graph, within);
    budget_spend(evaluator->budget, whole.length / 8);
    return memmem(whole.data, whole.length, part.data, part.length);
}

static bool reaches(struct evaluator *evaluator, const struct form *form, uint32_t target, uint32_t start)
{
    if (form->by_name && !graph_is_vertex(evaluator->graph, target))
        return false;
    struct ancestry wanted = {form->by_name ? target : class_of(&evaluator->classes, target), !form->by_name};
    struct memo *memo = &evaluator->memos[form->number];
    if (!memo->ancestry) {
        memo->ancestry = budget_keep(evaluator->budget, sizeof wanted);
        *memo->ancestry = wanted;
    } else if (memo->ancestry->target != wanted.target) {
        budget_release(evaluator->budget, memo->ancestry->explored.slots);
        *memo->ancestry = wanted;
    }
    return ancestry_reaches(memo->ancestry, &evaluator->classes, start);
}

static uint32_t compute_binary(struct evaluator *evaluator, const struct form *form)
{
    uint32_t left = evaluate(evaluator, form->left), right = evaluate(evaluator, form->right);
    switch (form->kind) {
    case FORM_DECORATION:
        return decorate(&evaluator->decorations, &evaluator->classes, left, right);
    case FORM_EQUAL:
        return match(evaluator, form->by_name, left, right);
    case FORM_OCCUR:
        return occurs(evaluator, form->by_name, left, right);
    case FORM_LOCAL:
        return graph_local(evaluator->graph, left, right);
    case FORM_REACHES:
        return reaches(evaluator, form, left, right);
    default:
        return left == right;
    }
}

static uint32_t compute(struct evaluator *evaluator, const struct form *form)
{
    switch (form->kind) {
    case FORM_LET:
        evaluator_bind(evaluator, form->slot, evaluate(evaluator, form->left));
        return evaluate(evaluator, form->right);
    case FORM_ALL:
        if (evaluator->all == NO_ID)
            evaluator->all = closure_all(evaluator->graph);
        return evaluator->all;
    case FORM_SET:
    case FORM_PLUS:
    case FORM_UNION:
    case FORM_COMPREHENSION:
        return build(evaluator, form);
    case FORM_CLOSURE:
    case FORM_LOCAL_CLOSURE:
        return closure_of(evaluator->graph, evaluate(evaluator, form->left),
                          form->kind == FORM_CLOSURE ? REACH_ALL : REACH_SITE);
    case FORM_FIX:
        return evaluate_fix(evaluator, form);
    case FORM_EXISTS:
        return !run_steps(evaluator, form->left, NULL, NULL);
    case FORM_AND:
    case FORM_OR:
        for (const struct form *part = form->left; part; part = part->next)
            if (evaluate(evaluator, part) == (form->kind == FORM_OR))
                return form->kind == FORM_OR;
        return form->kind == FORM_AND;
    case FORM_NOT:
        return !evaluate(evaluator, form->left);
    default:
        return compute_binary(evaluator, form);
    }
}

static uint32_t read_whole(struct evaluator *evaluator, struct growth *growth)
{
    growth_watch_all(evaluator, growth);
    if (growth->whole == NO_ID) {
        word_list copy = {0};
        for (size_t i = 0; i < growth->members.count; i++)
            PUSH(evaluator->budget, &copy, growth->members.items[i]);
        growth->whole = graph_build(evaluator->graph, &copy);
    }
    return growth->whole;
}

uint32_t evaluate(struct evaluator *evaluator, const struct form *form)
{
    budget_spend(evaluator->budget, 1);
    if (form->kind == FORM_CONSTANT)
        return form->constant;
    if (form->kind == FORM_VARIABLE) {
        const struct binding *variable = &evaluator->variables[form->slot];
        return variable->growth ? read_whole(evaluator, variable->growth) : variable->value;
    }
    struct memo *memo = &evaluator->memos[form->number];
    if (memo->at <= (form->free ? evaluator->variables[63 - __builtin_clzll(form->free)].since : 0)) {
        memo->value = compute(evaluator, form);
        memo->at = ++evaluator->clock;
        return memo->value;
    }
    /* What another task looked for, to find this value, is not known here. */
    for (uint64_t rest = form->growing; rest; rest &= rest - 1) {
        struct growth *growth = evaluator->variables[__builtin_ctzll(rest)].growth;
        if (growth && memo->at < growth->task_began)
            growth_watch_all(evaluator, growth);
    }
    return memo->value;
}

uint32_t evaluate_query(const struct syntax *syntax)
{
    struct graph *graph = syntax->graph;
    struct evaluator evaluator = {graph, graph->budget, {graph}, .all = NO_ID};
    evaluator.memos = budget_zeroed(graph->budget, syntax->form_count * sizeof *evaluator.memos);
    return evaluate(&evaluator, syntax->root);
}
