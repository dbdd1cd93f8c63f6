/* The end of a stateful rule: `groupBy`, `suppress`, the budget for output, and the notification. */
#include "matcher/sequence/sequence.h"

#define WORK_PER_MATCH 8 /* a notification costs about as much as examining this many events */

/* The first match so far, by the order in which its events were matched, of a group whose silence has just ended. */
struct candidate {
    struct node *terminal;
    struct silence *silence;
    struct tuple tuple;
    struct marks marks;
};

static void send_match(struct shard *shard, struct node *terminal, const struct tuple *tuple, const struct scope *scope,
                       struct marks marks)
{
    struct event_id ids[RULE_MAX_VARIABLES];
    uint64_t identities[RULE_MAX_VARIABLES];
    bool is_chained = terminal->stage || terminal->terminal.closes_windows;
    for (unsigned i = 0; i < tuple->width; i++) {
        is_chained |= tuple->events[i]->emitted;
        ids[i] = tuple->events[i]->id;
        identities[i] = tuple->events[i]->identity;
    }
    struct notification match = {.time = shard->now,
                                 .events = ids,
                                 .identities = identities,
                                 .event_count = tuple->width,
                                 .overdue = marks.overdue,
                                 .gap = marks.gap};
    node_pays(shard, terminal);
    if (UNLIKELY(is_chained))
        send_chained_match(shard, terminal, tuple, scope, &match);
    else
        rule_notify(terminal->terminal.rule, scope, &match, shard->options.sink);
}

static bool may_send(struct shard *shard, struct node *terminal)
{
    struct node_state *state = state_of(shard, terminal);
    if (state->event != shard->turns)
        state->event = shard->turns, state->matches = 0;
    if (UNLIKELY(state->matches == shard->options.limits.rule_matches)) {
        note_limit(shard, terminal, RULE_LIMIT_MATCHES);
        return false;
    }
    state->matches++;
    return work_step(shard, terminal, WORK_PER_MATCH);
}

struct silence *silence_create(struct shard *shard, struct node *terminal, struct key key, nanos until)
{
    struct silence *silence = state_alloc(shard, terminal, sizeof *silence + key.bytes.length, 0);
    if (!silence)
        return NULL;
    silence->candidate = NULL;
    silence->entry.partition = shard->partition;
    keyed_add(&shard->records, &silence->keyed, silence->key, terminal, key);
    entry_append(shard, terminal, &silence->entry, until);
    return silence;
}

void silence_drop(struct shard *shard, struct node *terminal, struct entry *entry)
{
    records_remove(&shard->records, &((struct silence *)entry)->keyed.record);
    entry_unlink(shard, terminal, entry);
    state_free(shard, terminal, entry, 0);
}

/* The events must outlast the tokens that a deadline frees. The arriving one lasts until the flush anyway. */
void tuple_keep(struct tuple *kept, const struct tuple *tuple)
{
    *kept = *tuple;
    for (unsigned i = 0; i < tuple->width; i++)
        tuple->events[i]->references++;
}

void tuple_release(struct shard *shard, const struct tuple *tuple)
{
    for (unsigned i = 0; i < tuple->width; i++)
        if (!tuple->events[i]->arriving)
            held_release(shard, tuple->events[i]);
}

bool tuple_is_older(const struct tuple *tuple, const struct tuple *other)
{
    for (unsigned i = 0; i < tuple->width; i++)
        if (tuple->events[i]->sequence != other->events[i]->sequence)
            return tuple->events[i]->sequence < other->events[i]->sequence;
    return false;
}

static void challenge(struct shard *shard, struct candidate *candidate, const struct tuple *tuple)
{
    if (tuple_is_older(tuple, &candidate->tuple)) {
        struct tuple beaten = candidate->tuple;
        tuple_keep(&candidate->tuple, tuple);
        candidate->marks = shard->marks;
        tuple_release(shard, &beaten);
    }
}

bool terminal_is_silent(const struct shard *shard, const struct node *terminal, struct key key)
{
    struct keyed_record *found = keyed_find(&shard->records, terminal, key);
    const struct silence *silence = found ? CONTAINER_OF(found, struct silence, keyed) : NULL;
    return silence && shard->now < silence->entry.due && !silence->candidate;
}

/* The group's new silence when the match ends the old one; otherwise NULL. */
static struct silence *break_silence(struct shard *shard, struct node *terminal, const struct tuple *tuple,
                                     struct key key)
{
    nanos until = nanos_add(shard->now, terminal->within);
    struct keyed_record *found = keyed_find(&shard->records, terminal, key);
    if (!found)
        return silence_create(shard, terminal, key, until);
    struct silence *silence = CONTAINER_OF(found, struct silence, keyed);
    if (shard->now < silence->entry.due) {
        if (silence->candidate)
            challenge(shard, silence->candidate, tuple);
        tally(&state_of(shard, terminal)->suppressed, 1);
        return NULL;
    }
    entry_unlink(shard, terminal, &silence->entry);
    entry_append(shard, terminal, &silence->entry, until);
    return silence;
}

/* Likewise, for the match's own group. */
static struct silence *pass_suppress(struct shard *shard, struct node *terminal, const struct tuple *tuple,
                                     const struct scope *scope)
{
    struct rule *rule = terminal->terminal.rule;
    struct key key;
    bool known = key_of_list(shard, scope, rule->output->group_by, &key);
    if (note_fault(shard, terminal))
        return NULL;
    if (!known) {
        atomic_fetch_add_explicit(&rule->skipped, 1, memory_order_relaxed);
        return NULL;
    }
    return break_silence(shard, terminal, tuple, key);
}

static void send_unless_suppressed(struct shard *shard, struct node *terminal, const struct tuple *tuple,
                                   const struct scope *scope, bool alone)
{
    struct silence *silence = pass_suppress(shard, terminal, tuple, scope);
    if (!silence)
        return;
    if (alone) {
        send_match(shard, terminal, tuple, scope, shard->marks);
        return;
    }
    silence->candidate = arena_alloc(&shard->candidates, sizeof *silence->candidate);
    if (!silence->candidate) {
        note_limit(shard, terminal, RULE_LIMIT_MATCHES);
        return;
    }
    silence->candidate->terminal = terminal;
    silence->candidate->silence = silence;
    silence->candidate->marks = shard->marks;
    tuple_keep(&silence->candidate->tuple, tuple);
}

bool terminal_accepts(const struct node *terminal, const struct tuple *tuple)
{
    uint64_t sequences[RULE_MAX_VARIABLES] = {0};
    for (unsigned i = 0; terminal->terminal.checks_order && i < tuple->width; i++)
        sequences[terminal->terminal.variables[i]] = tuple->events[i]->sequence;
    for (unsigned i = 1; terminal->terminal.checks_order && i < tuple->width; i++)
        if (sequences[i - 1] > sequences[i])
            return false;
    return true;
}

bool terminal_conclude(struct shard *shard, struct node *terminal, const struct tuple *tuple, const struct scope *scope,
                       struct marks marks)
{
    node_pays(shard, terminal);
    bool passed = terminal->within ? pass_suppress(shard, terminal, tuple, scope) != NULL
                                   : rule_group_is_known(terminal->terminal.rule, scope);
    if (passed && (tuple->width == 1 || shard->in_deadlines || may_send(shard, terminal)))
        send_match(shard, terminal, tuple, scope, marks);
    note_fault(shard, terminal);
    return passed;
}

void terminal_take(struct shard *shard, struct node *terminal, const struct tuple *joined,
                   const struct value *aggregates)
{
    if (predates_rule(shard, terminal))
        return;
    struct tuple tuple;
    terminal_order_tuple(terminal, joined, &tuple);
    if (UNLIKELY(terminal->terminal.queues)) {
        queue_add(shard, terminal, &tuple);
        return;
    }
    struct scope scope;
    scope_of_tuple(&scope, shard, &tuple);
    scope.aggregates = aggregates;

    /* One event makes at most one match of a rule with one variable, and a deadline was paid for when it was set. */
    bool alone = terminal->width == 1, unbudgeted = alone || shard->in_deadlines;
    node_pays(shard, terminal);
    if (terminal->within)
        send_unless_suppressed(shard, terminal, &tuple, &scope, alone);
    else if (rule_group_is_known(terminal->terminal.rule, &scope) && (unbudgeted || may_send(shard, terminal)))
        send_match(shard, terminal, &tuple, &scope, shard->marks);
    note_fault(shard, terminal);
}

void terminal_flush(struct shard *shard)
{
    struct candidate *end = (struct candidate *)(shard->candidates.base + shard->candidates.used);
    for (struct candidate *candidate = (struct candidate *)shard->candidates.base; candidate < end; candidate++) {
        struct scope scope;
        scope_of_tuple(&scope, shard, &candidate->tuple);
        if (shard->in_deadlines || may_send(shard, candidate->terminal))
            send_match(shard, candidate->terminal, &candidate->tuple, &scope, candidate->marks);
        candidate->silence->candidate = NULL;
        tuple_release(shard, &candidate->tuple);
    }
    arena_rewind(&shard->candidates, 0);
    if (shard->queue)
        queue_flush(shard);
}
