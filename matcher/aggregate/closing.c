#include "matcher/aggregate/closing.h"

#include "matcher/aggregate/group.h"
#include "matcher/aggregate/offer.h"

static void set_timer(struct shard *shard, struct node *node)
{
    struct node_state *state = state_of(shard, node);
    wheel_cancel(&state->timer);
    state->timer.owner = node;
    if (state->deadlines)
        wheel_add(&shard->wheel, &state->timer, GREATER(state->deadlines->value.integer, shard->now));
}

static void schedule(struct node_state *state, struct closing_group *group, nanos deadline, uint64_t sequence)
{
    group->turn = (struct heap_node){value_int(deadline), (int64_t)sequence};
    heap_add(&state->deadlines, &group->turn, ORDER_LESS);
}

struct closing_group *closing_group_create(struct shard *shard, struct node *node, struct key key, nanos deadline)
{
    struct node_state *state = state_of(shard, node);
    size_t size = sizeof(struct closing_group) + node->aggregation->running_size;
    struct closing_group *group = state_alloc(shard, node, size + key.bytes.length, 0);
    if (!group)
        return NULL;
    memset(group, 0, size);
    group->part.entry.partition = shard->partition;
    group->incomplete_until = state->incomplete_until ? state->incomplete_until : NANOS_MIN;
    keyed_add(&shard->records, &group->keyed, (char *)group + size, node, key);
    entry_append(shard, node, &group->part.entry, NANOS_MAX);
    if (node->aggregation->window == WINDOW_BATCH)
        return group;
    schedule(state, group, deadline, 0);
    tally(&state->waiting, 1);
    if (state->deadlines == &group->turn)
        set_timer(shard, node);
    return group;
}

/* For one that is not in the heap. */
static NO_INLINE void free_group(struct shard *shard, struct node *node, struct closing_group *group)
{
    entry_unlink(shard, node, &group->part.entry);
    panes_free(shard, node, group);
    tally(&state_of(shard, node)->waiting, node->aggregation->window == WINDOW_BATCH ? 0 : -1);
    records_remove(&shard->records, &group->keyed.record);
    state_free(shard, node, group, 0);
}

void closing_drop(struct shard *shard, struct node *node, struct entry *entry)
{
    struct closing_group *group = (struct closing_group *)entry;
    if (node->aggregation->window != WINDOW_BATCH)
        heap_remove(&state_of(shard, node)->deadlines, &group->turn, ORDER_LESS);
    free_group(shard, node, group);
}

void closing_mark_incomplete(struct shard *shard, struct node *node, struct closing_group *group)
{
    note_incomplete(shard, node, nanos_add(shard->now, node->within));
    if (group)
        group->incomplete_until = state_of(shard, node)->incomplete_until;
}

/* ---- Firing ---- */

/* `start` is the earliest time at which an event could have changed the window. Returns whether a rule wanted it. */
static NO_INLINE bool fire(struct shard *shard, struct node *node, struct closing_group *group, nanos start,
                           bool overdue)
{
    nanos reach = nanos_add(start, node->within), lost_at = state_of(shard, node)->lost_at;
    if (UNLIKELY(reach <= closing_incomplete_until(node, group, lost_at))) {
        note_limit(shard, node, reach <= group->incomplete_until ? RULE_LIMIT_STATE : RULE_LIMIT_EVALUATION);
        return true;
    }
    struct tuple tuple = {{last_entered(group)}, 1, GENERATION_NEVER};
    struct value results[RULE_MAX_AGGREGATES];
    struct scope scope;
    scope_of_tuple(&scope, shard, &tuple);
    scope.aggregates = results;
    panes_results(node->aggregation, group, start, results);

    size_t mark = scope.evaluator->scratch.used;
    struct offer offer = {shard,   node,           &tuple,        &scope,
                          results, group->running, &group->keyed, GREATER(shard->generation, node->outlet.since)};
    shard->partition = group->part.entry.partition;
    shard->marks = (struct marks){node_lost_input(shard, node, start, shard->now), overdue};
    offer_to_rules(&offer);
    shard->marks = (struct marks){0};
    arena_rewind(&scope.evaluator->scratch, mark);
    return offer.is_wanted;
}

/* Only the gap is put off by outages, since only that draws a conclusion from silence. */
static nanos session_deadline(const struct shard *shard, const struct node *node, const struct pane *pane)
{
    return LESSER(outages_deadline(&shard->outages, pane->last_time, node->within),
                  nanos_add(pane->first_time, node->aggregation->longest));
}

static void end_session(struct shard *shard, struct node *node, struct closing_group *group)
{
    const struct pane *pane = group->newest;
    shard_take_turn(shard); /* each session earns its rules the work of an event */
    nanos unhindered =
        LESSER(nanos_add(pane->last_time, node->within), nanos_add(pane->first_time, node->aggregation->longest));
    fire(shard, node, group, nanos_add(pane->first_time, -node->within), outages_down_at(&shard->outages, unhindered));
    free_group(shard, node, group);
}

/* A pane's first window earns the node work, and the later ones that fire with no new event spend it. */
static bool may_hop(struct shard *shard, struct node *node, const struct closing_group *group, nanos deadline)
{
    if (nanos_add(group->newest->start, node->aggregation->every) <= deadline)
        return work_step(shard, node, 1);
    shard_take_turn(shard);
    work_spend(&state_of(shard, node)->budget, &shard->options.evaluator->turn, 0);
    return true;
}

static void hop(struct shard *shard, struct node *node, struct closing_group *group, nanos deadline)
{
    const struct aggregation *aggregation = node->aggregation;
    bool is_paid = may_hop(shard, node, group, deadline);
    bool is_wanted = is_paid && fire(shard, node, group, nanos_add(deadline, 1 - node->within),
                                     outages_down_at(&shard->outages, deadline));
    if (last_deadline(node, group->newest->start) <= deadline) {
        free_group(shard, node, group);
        return;
    }
    /* The windows up to the next change would fail `having` as this one did, and there may be thousands of them. */
    group->is_idle = !is_paid || (!is_wanted && !aggregation->tests_position);
    while (last_deadline(node, oldest_pane(group)->start) <= deadline) {
        pane_drop_oldest(shard, node, group);
        group->is_idle = false;
    }
    nanos next =
        group->is_idle ? last_deadline(node, oldest_pane(group)->start) : nanos_add(deadline, aggregation->every);
    schedule(state_of(shard, node), group, next, last_entered(group)->sequence);
}

/* The parts that events do not touch. Most groups are put in their places before the first of them fires. */
static ALWAYS_INLINE void prefetch_for_firing(const struct pane *pane)
{
    __builtin_prefetch(pane, 1);
    __builtin_prefetch(&pane->by_start, 1);
    __builtin_prefetch(pane->copy, 1);
    __builtin_prefetch(pane->last.values);
    __builtin_prefetch(pane->last.values + pane->last.width);
}

void closing_fire(struct shard *shard, struct node *node, nanos due)
{
    struct node_state *state = state_of(shard, node);
    bool is_session = node->aggregation->window == WINDOW_SESSION;
    while (state->deadlines && state->deadlines->value.integer <= due) {
        struct closing_group *group = CONTAINER_OF(heap_pop(&state->deadlines, ORDER_LESS), struct closing_group, turn);
        if (!group->newest) {
            free_group(shard, node, group);
            continue;
        }
        if (UNLIKELY(shard->snapshot))
            snapshot_keep_entry(shard, node, &group->part.entry);
        nanos deadline = is_session ? session_deadline(shard, node, group->newest) : group->turn.value.integer;
        uint64_t sequence = last_entered(group)->sequence;
        if (deadline > group->turn.value.integer || sequence > (uint64_t)group->turn.order) {
            schedule(state, group, deadline, sequence);
            prefetch_for_firing(group->newest);
            continue;
        }
        if (is_session)
            end_session(shard, node, group);
        else
            hop(shard, node, group, deadline);
    }
    set_timer(shard, node);
}

/* ---- Entering ---- */

static NO_INLINE void wake(struct shard *shard, struct node *node, struct closing_group *group)
{
    struct node_state *state = state_of(shard, node);
    group->is_idle = false;
    group->turn.value.integer = LESSER(group->turn.value.integer, step_deadline(shard->now, node->aggregation->every));
    heap_promote(&state->deadlines, &group->turn, ORDER_LESS);
    if (state->deadlines == &group->turn)
        set_timer(shard, node);
}

static struct pane *require_pane(struct shard *shard, struct node *node, struct closing_group *group,
                                 struct held *event, nanos time)
{
    const struct aggregation *aggregation = node->aggregation;
    struct pane *pane = group->newest;
    if (LIKELY(pane) &&
        (!aggregation->has_many_panes || (uint64_t)time - (uint64_t)pane->start < (uint64_t)aggregation->every))
        return pane;
    nanos start = aggregation->every ? step_start(time, aggregation->every) : 0;
    pane = pane && start < pane->start ? pane_find(shard, group, start) : NULL;
    return pane ? pane : pane_create(shard, node, group, start, event);
}

static void enter(struct shard *shard, struct node *node, struct closing_group *group, struct held *event)
{
    const struct aggregation *aggregation = node->aggregation;
    if (UNLIKELY(shard->snapshot))
        snapshot_keep_entry(shard, node, &group->part.entry);
    if (UNLIKELY(group->is_idle))
        wake(shard, node, group);
    nanos time = UNLIKELY(shard->lateness) && aggregation->every ? own_time(shard, event) : shard->now;
    struct pane *pane = require_pane(shard, node, group, event, time);
    if (!pane || !pane_enter(shard, node, pane, event, time))
        closing_mark_incomplete(shard, node, group);
    if (pane && ++group->count == aggregation->events) {
        fire(shard, node, group, pane->first_time, false);
        free_group(shard, node, group);
    }
}

static bool is_too_late(const struct shard *shard, const struct node *node, const struct held *event)
{
    if (node->aggregation->window == WINDOW_HOPPING)
        return last_deadline(node, step_start(own_time(shard, event), node->aggregation->every)) < shard->now;
    return node->aggregation->window == WINDOW_SESSION && shard->lateness > node->within;
}

static struct closing_group *open_group(struct shard *shard, struct node *node, const struct key *key)
{
    const struct aggregation *aggregation = node->aggregation;
    nanos deadline = aggregation->every ? step_deadline(shard->now, aggregation->every)
                                        : nanos_add(shard->now, LESSER(node->within, aggregation->longest));
    struct closing_group *group = closing_group_create(shard, node, *key, deadline);
    if (!group)
        closing_mark_incomplete(shard, node, NULL);
    return group;
}

static NO_INLINE struct closing_group *require_group(struct shard *shard, struct node *node, const struct scope *scope)
{
    struct key key;
    if (!group_key_of(shard, node, scope, &key))
        return NULL;
    struct keyed_record *found = keyed_find(&shard->records, node, key);
    return found ? CONTAINER_OF(found, struct closing_group, keyed) : open_group(shard, node, &key);
}

void closing_take(struct shard *shard, struct node *node, const struct tuple *tuple)
{
    if (UNLIKELY(shard->lateness) && is_too_late(shard, node, tuple->events[0])) {
        note_late(shard, node);
        return;
    }
    struct scope scope;
    scope_of_event(&scope, shard, tuple->events[0]);
    size_t mark = scope.evaluator->scratch.used;
    struct keyed_record *found = group_find_quickly(shard, node, tuple->events[0]);
    struct closing_group *group =
        LIKELY(found) ? CONTAINER_OF(found, struct closing_group, keyed) : require_group(shard, node, &scope);
    if (group) {
        if (!node->aggregation->takes_attributes)
            evaluate_arguments(shard, node, &scope);
        enter(shard, node, group, tuple->events[0]);
    }
    note_fault(shard, node);
    arena_rewind(&scope.evaluator->scratch, mark);
}
