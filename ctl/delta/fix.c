/* `fix q. (q = q + PART + ...)`. Each round adds what the parts give for the q of the round before, exactly as if they
 * were evaluated whole, but skips the work whose result cannot have changed. That holds under negation too, since a
 * task runs again whenever anything that it read of q has changed. */
#include "ctl/delta/evaluator.h"

struct task {
    const struct form *comprehension;
    uint64_t member;
    bool united; /* the part is U(comprehension) */
    bool queued, finished;
};

struct fixing {
    struct evaluator *evaluator;
    struct budget *budget;
    uint8_t slot;
    bool first_round;
    struct growth growth;
    struct id_map held;     /* the members of q */
    struct id_map *visited; /* for each form: the members that it has dealt with */
    id_list visited_forms;
    VECTOR(struct task) tasks;
    id_list queue;
    word_list found, items;
};

void growth_watch_all(struct evaluator *evaluator, struct growth *growth)
{
    id_list *watchers = &growth->watchers_of_all;
    if (growth->task != NO_ID && (!watchers->count || watchers->items[watchers->count - 1] != growth->task))
        PUSH(evaluator->budget, watchers, growth->task);
}

static bool reads_q(const struct fixing *fixing, const struct form *form)
{
    return form->free & SLOT_BIT(fixing->slot);
}

/* Whether the term keeps its members as q grows, and gains only those that q's new members bring. */
static bool follows_q(const struct fixing *fixing, const struct form *term)
{
    if (!reads_q(fixing, term) || term->kind == FORM_VARIABLE)
        return true;
    bool follows = term->kind == FORM_PLUS || term->kind == FORM_UNION;
    for (const struct form *part = term->left; follows && part; part = part->next)
        follows = follows_q(fixing, part);
    return follows;
}

static bool is_first_visit(struct fixing *fixing, const struct form *form, uint64_t member)
{
    size_t number = 0;
    while (number < fixing->visited_forms.count && fixing->visited_forms.items[number] != form->number)
        number++;
    budget_spend(fixing->budget, 1 + number);
    if (number == fixing->visited_forms.count) {
        PUSH(fixing->budget, &fixing->visited_forms, form->number);
        fixing->visited = budget_resize(fixing->budget, fixing->visited, (number + 1) * sizeof *fixing->visited);
        fixing->visited[number] = (struct id_map){0};
    }
    return id_map_add(fixing->budget, &fixing->visited[number], member);
}

static void add_members(struct fixing *fixing, uint32_t node, word_list *list)
{
    struct members members = graph_members(fixing->evaluator->graph, node);
    for (size_t i = 0; i < members.count; i++)
        PUSH(fixing->budget, list, members.items[i]);
    budget_spend(fixing->budget, members.count);
}

/* For a term that follows q: the members that it has gained since the last round, and perhaps old ones. */
static void add_gains(struct fixing *fixing, const struct form *term, word_list *list)
{
    const struct growth *growth = &fixing->growth;
    if (!reads_q(fixing, term)) {
        if (fixing->first_round)
            scan_into(fixing->evaluator, term, list);
    } else if (term->kind == FORM_VARIABLE) {
        for (size_t i = growth->settled; i < growth->members.count; i++)
            PUSH(fixing->budget, list, growth->members.items[i]);
    } else if (term->kind == FORM_PLUS) {
        for (const struct form *part = term->left; part; part = part->next)
            add_gains(fixing, part, list);
    } else {
        word_list sets = {0};
        add_gains(fixing, term->left, &sets);
        for (size_t i = 0; i < sets.count; i++)
            if (is_first_visit(fixing, term, MEMBER_NODE(sets.items[i])))
                add_members(fixing, MEMBER_NODE(sets.items[i]), list);
        budget_release(fixing->budget, sets.items);
    }
}

static void enqueue(struct fixing *fixing, uint32_t number)
{
    struct task *task = &fixing->tasks.items[number];
    if (!task->queued && !task->finished)
        PUSH(fixing->budget, &fixing->queue, number);
    task->queued = true;
}

static void add_tasks(struct fixing *fixing, const struct form *comprehension, bool united)
{
    const struct form *generator = comprehension->left;
    bool label_matters = generator->label || generator->label_used;
    fixing->items.count = 0;
    add_gains(fixing, generator->left, &fixing->items);
    for (size_t i = 0; i < fixing->items.count; i++) {
        uint64_t member = fixing->items.items[i];
        if (!is_first_visit(fixing, generator, label_matters ? member : MEMBER_NODE(member)))
            continue;
        PUSH(fixing->budget, &fixing->tasks, (struct task){comprehension, member, united});
        enqueue(fixing, (uint32_t)fixing->tasks.count - 1);
    }
}

static void start_part(struct fixing *fixing, const struct form *part)
{
    const struct form *inner = part->kind == FORM_UNION ? part->left : part;
    if (follows_q(fixing, part))
        add_gains(fixing, part, &fixing->found);
    else if (inner->kind == FORM_COMPREHENSION && follows_q(fixing, inner->left->left))
        add_tasks(fixing, inner, inner != part);
    else
        scan_into(fixing->evaluator, part, &fixing->found);
}

/* Whether a task can give only one item, in whatever round. */
static bool gives_once(const struct fixing *fixing, const struct form *comprehension)
{
    for (const struct form *step = comprehension->left->next; step; step = step->next)
        if (step->kind == FORM_GENERATOR)
            return false;
    return !reads_q(fixing, comprehension->right);
}

static void run_task(struct fixing *fixing, uint32_t number)
{
    struct task *task = &fixing->tasks.items[number];
    fixing->growth.task = number;
    fixing->growth.task_began = ++fixing->evaluator->clock;
    fixing->items.count = 0;
    evaluate_member(fixing->evaluator, task->comprehension, task->member, &fixing->items);
    fixing->growth.task = NO_ID;
    task->queued = false;
    task->finished = fixing->items.count && gives_once(fixing, task->comprehension);
    for (size_t i = 0; i < fixing->items.count; i++) {
        if (task->united)
            add_members(fixing, MEMBER_NODE(fixing->items.items[i]), &fixing->found);
        else
            PUSH(fixing->budget, &fixing->found, fixing->items.items[i]);
    }
}

static void wake_watchers(struct fixing *fixing, unsigned kind, uint64_t member)
{
    struct id_chains *watchers = &fixing->growth.watchers[kind];
    struct members keyed = keyed_members(fixing->evaluator, kind, &member);
    for (size_t i = 0; i < keyed.count; i++) {
        uint32_t key = keyed_member_key(fixing->evaluator, kind, keyed.items[i]);
        for (uint32_t at = id_chains_take(fixing->budget, watchers, key); at != NO_ID;
             at = watchers->links.items[at].next)
            enqueue(fixing, watchers->links.items[at].id);
    }
}

/* Returns whether q grew. */
static bool end_round(struct fixing *fixing)
{
    struct growth *growth = &fixing->growth;
    growth->settled = growth->members.count;
    growth->whole = NO_ID;
    for (size_t i = 0; i < fixing->found.count; i++) {
        uint64_t member = fixing->found.items[i];
        budget_spend(fixing->budget, 4);
        if (!id_map_add(fixing->budget, &fixing->held, member))
            continue;
        PUSH(fixing->budget, &growth->members, member);
        for (unsigned kind = 0; kind < KEY_KINDS; kind++)
            if (growth->watchers[kind].links.count)
                wake_watchers(fixing, kind, member);
    }
    for (size_t i = 0; i < growth->watchers_of_all.count; i++)
        enqueue(fixing, growth->watchers_of_all.items[i]);
    growth->watchers_of_all.count = fixing->found.count = 0;
    fixing->first_round = false;
    return growth->members.count > growth->settled;
}

static void release(struct fixing *fixing)
{
    for (unsigned kind = 0; kind < KEY_KINDS; kind++) {
        id_chains_release(fixing->budget, &fixing->growth.watchers[kind]);
        id_chains_release(fixing->budget, &fixing->growth.indexes[kind].positions);
    }
    for (size_t i = 0; i < fixing->visited_forms.count; i++)
        budget_release(fixing->budget, fixing->visited[i].slots);
    budget_release(fixing->budget, fixing->held.slots, fixing->visited, fixing->visited_forms.items,
                   fixing->tasks.items, fixing->queue.items, fixing->found.items, fixing->items.items,
                   fixing->growth.watchers_of_all.items);
}

uint32_t evaluate_fix(struct evaluator *evaluator, const struct form *fix)
{
    struct fixing fixing = {evaluator, evaluator->budget, fix->slot, true, {.whole = NO_ID, .task = NO_ID}};
    do {
        evaluator_bind(evaluator, fix->slot, NO_ID);
        evaluator->variables[fix->slot].growth = &fixing.growth;
        for (const struct form *part = fix->left; part; part = part->next)
            start_part(&fixing, part);
        for (size_t i = 0; i < fixing.queue.count; i++)
            run_task(&fixing, fixing.queue.items[i]);
        fixing.queue.count = 0;
    } while (end_round(&fixing));
    evaluator->variables[fix->slot].growth = NULL;
    release(&fixing);
    return graph_build(evaluator->graph, &fixing.growth.members);
}
