/* Deciding the tuples that one event, or one instant's deadlines, have completed: rule by rule, and oldest first. */
#include "matcher/sequence/span.h"

struct queued_tuple {
    struct queued_tuple *next;
    struct node *terminal;
    uint8_t partition;
    bool overdue;
    struct tuple tuple;
};

void queue_add(struct shard *shard, struct node *terminal, const struct tuple *tuple)
{
    /* A single plain variable has no join to pass over an event that is too late. */
    if (tuple->width == 1 && !shard->in_deadlines && shard->lateness > terminal->terminal.spans->within)
        return;
    struct queued_tuple *queued = state_alloc(shard, terminal, sizeof *queued, 0);
    if (!queued)
        return;
    *queued = (struct queued_tuple){shard->queue, terminal, shard->partition, shard->marks.overdue};
    tuple_keep(&queued->tuple, tuple);
    shard->queue = queued;
}

static bool goes_before(const struct queued_tuple *a, const struct queued_tuple *b)
{
    if (a->terminal == b->terminal)
        return tuple_is_older(&a->tuple, &b->tuple);
    const struct rule *first = a->terminal->terminal.rule, *second = b->terminal->terminal.rule;
    return first->id != second->id ? first->id < second->id : first->version < second->version;
}

static struct queued_tuple *merge(struct queued_tuple *a, struct queued_tuple *b)
{
    struct queued_tuple *first, **end = &first;
    while (a && b) {
        struct queued_tuple **taken = goes_before(b, a) ? &b : &a;
        *end = *taken;
        end = &(*taken)->next;
        *taken = *end;
    }
    *end = a ? a : b;
    return first;
}

/* qsort may allocate. */
static struct queued_tuple *sort(struct queued_tuple *list)
{
    if (!list->next)
        return list;
    struct queued_tuple *middle = list;
    for (const struct queued_tuple *ahead = list->next; ahead && ahead->next; ahead = ahead->next->next)
        middle = middle->next;
    struct queued_tuple *second = middle->next;
    middle->next = NULL;
    return merge(sort(list), sort(second));
}

/* A tuple while it is being decided. */
struct decision {
    struct scope scope;
    enum certainty certainty;
    struct value results[RULE_MAX_AGGREGATES];
};

/* Tests the bounds and `having`. The caller rewinds the scratch. */
static bool passes(struct shard *shard, struct node *terminal, const struct tuple *tuple, struct decision *decision)
{
    struct extent extents[RULE_MAX_VARIABLES], *extent = extents;
    struct scope *scope = &decision->scope;
    scope_of_tuple(scope, shard, tuple);
    for (struct node *span = terminal->terminal.spans; span; span = span->target)
        if (!span_holds(shard, span, tuple, scope, extent++))
            return false;
    decision->certainty = CERTAIN;
    extent = extents;
    for (struct node *span = terminal->terminal.spans; span; span = span->target) {
        enum certainty certainty = span_certainty(shard, span, tuple, terminal->terminal.seeded);
        decision->certainty = GREATER(decision->certainty, certainty);
        if (!span_aggregate(shard, span, scope, extent++, decision->results))
            return false;
    }
    scope->aggregates = decision->results;
    return node_tests_pass(shard, terminal, scope);
}

bool queue_would_match(struct shard *shard, struct node *terminal, const struct tuple *joined)
{
    struct arena *scratch = &shard->options.evaluator->scratch;
    size_t mark = scratch->used;
    struct tuple tuple;
    struct decision decision;
    uint64_t hash;
    terminal_order_tuple(terminal, joined, &tuple);
    bool matches = passes(shard, terminal, &tuple, &decision) && decision.certainty <= CERTAIN_BUT_FOR_GAP;
    node_pays(shard, terminal);
    matches = matches && eval_key_hash(&decision.scope, terminal->terminal.rule->output->group_by, &hash);
    arena_rewind(scratch, mark);
    return !note_fault(shard, terminal) && matches;
}

/* What one rule's matches so far have used up. */
struct usage {
    const struct node *terminal;
    bool any, arriving;
};

/* A tuple that had a used event has lost its tokens. The arriving event may never have had one. */
static bool has_used_event(const struct shard *shard, const struct usage *usage, const struct tuple *tuple)
{
    for (unsigned place = 0; usage->any && place < tuple->width; place++) {
        uint64_t sequence = tuple->events[place]->sequence;
        if (sequence == shard->sequence ? usage->arriving : !event_is_held_for(shard, usage->terminal, sequence))
            return true;
    }
    return false;
}

static void consume(struct shard *shard, struct usage *usage, const struct tuple *tuple, struct scope *scope)
{
    const struct node *terminal = usage->terminal;
    for (struct node *span = terminal->terminal.spans; span; span = span->target) {
        if (span->span.is_consumed)
            span_consume(shard, span, tuple, scope);
        usage->any |= span->span.is_consumed;
    }
    for (unsigned place = 0; place < tuple->width; place++) {
        if (!(terminal->terminal.consumed >> place & 1))
            continue;
        event_consume(shard, terminal, tuple->events[place]->sequence);
        usage->any = true;
        usage->arriving |= tuple->events[place]->sequence == shard->sequence;
    }
}

static void decide(struct shard *shard, const struct queued_tuple *queued, struct usage *usage)
{
    struct node *terminal = queued->terminal;
    const struct tuple *tuple = &queued->tuple;
    struct decision decision;
    shard->partition = queued->partition;
    if (has_used_event(shard, usage, tuple) || !passes(shard, terminal, tuple, &decision))
        return;
    if (decision.certainty == UNCERTAIN_LOST_EVENT) {
        note_limit(shard, terminal, RULE_LIMIT_EVALUATION);
    } else if (decision.certainty == UNCERTAIN_WARMING_UP) {
        tally(&state_of(shard, terminal)->withheld, 1);
    } else {
        struct marks marks = {.gap = decision.certainty == CERTAIN_BUT_FOR_GAP, .overdue = queued->overdue};
        if (terminal_conclude(shard, terminal, tuple, &decision.scope, marks))
            consume(shard, usage, tuple, &decision.scope);
    }
}

void queue_flush(struct shard *shard)
{
    struct arena *scratch = &shard->options.evaluator->scratch;
    size_t mark = scratch->used;
    struct queued_tuple *queued = sort(shard->queue);
    struct usage usage = {queued->terminal};
    shard->queue = NULL;
    for (struct queued_tuple *next; queued; queued = next) {
        next = queued->next;
        if (usage.terminal != queued->terminal)
            usage = (struct usage){queued->terminal};
        if (shard->in_deadlines)
            shard_take_turn(shard);
        decide(shard, queued, &usage);
        arena_rewind(scratch, mark);
        tuple_release(shard, &queued->tuple);
        state_free(shard, queued->terminal, queued, 0);
    }
}
