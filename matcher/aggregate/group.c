#include "matcher/aggregate/group.h"

#include "matcher/aggregate/offer.h"

static bool is_windowed(const struct node *node)
{
    return node->within != NANOS_MAX;
}

static bool is_timed(const struct node *node)
{
    return is_windowed(node) && !node->aggregation->events;
}

static NO_INLINE void forget_oldest(struct shard *shard, struct node *node, struct group *group)
{
    if (UNLIKELY(group->samples.unsaved))
        snapshot_keep_oldest_sample(shard, group);
    samples_forget_oldest(shard, node, node->aggregation, &group->samples, group->running);
}

static void slide(struct shard *shard, struct node *node, struct group *group, nanos now)
{
    while (group->samples.oldest && nanos_add(group->samples.oldest->time, node->within) < now)
        forget_oldest(shard, node, group);
}

NO_INLINE bool group_set_previous(struct shard *shard, struct node *node, struct group *group,
                                  const struct value *arguments)
{
    const struct aggregation *aggregation = node->aggregation;
    size_t size = aggregation->previous_count * sizeof(struct value);
    for (unsigned i = 0; i < aggregation->measure_count; i++)
        if (aggregation->measures[i].kind == MEASURE_PREVIOUS)
            size += value_borrowed_size(&arguments[i]);
    if (!group->previous || size > pool_block_size(&shard->pool, group->previous)) {
        if (group->previous)
            state_free(shard, node, group->previous, 0);
        group->previous = state_alloc(shard, node, size, 0);
    }
    if (!group->previous)
        return false;
    char *room = (char *)(group->previous + aggregation->previous_count);
    for (unsigned i = 0; i < aggregation->measure_count; i++)
        if (aggregation->measures[i].kind == MEASURE_PREVIOUS)
            group->previous[aggregation->measures[i].in_group] = value_copy(&arguments[i], &room);
    return true;
}

struct group *group_create(struct shard *shard, struct node *node, struct key key)
{
    size_t size = sizeof(struct group) + node->aggregation->running_size;
    struct group *group = state_alloc(shard, node, size + key.bytes.length, 0);
    if (!group)
        return NULL;
    memset(group, 0, size);
    nanos missed_until = state_of(shard, node)->incomplete_until;
    group->incomplete_until = missed_until ? missed_until : NANOS_MIN;
    group->last_time = NANOS_MIN;
    group->entry.partition = shard->partition;
    keyed_add(&shard->records, &group->keyed, (char *)group + size, node, key);
    entry_append(shard, node, &group->entry, is_timed(node) ? nanos_add(shard->now, node->within) : NANOS_MAX);
    tally(&state_of(shard, node)->held, !is_windowed(node));
    return group;
}

void group_drop(struct shard *shard, struct node *node, struct entry *entry)
{
    struct group *group = (struct group *)entry;
    entry_unlink(shard, node, entry);
    while (UNLIKELY(group->samples.unsaved))
        forget_oldest(shard, node, group);
    samples_free(shard, node, node->aggregation, &group->samples, group->running);
    if (group->previous)
        state_free(shard, node, group->previous, 0);
    tally(&state_of(shard, node)->held, is_windowed(node) ? 0 : -1);
    records_remove(&shard->records, &group->keyed.record);
    state_free(shard, node, group, 0);
}

void group_expire(struct shard *shard, struct node *node, struct entry *entry, nanos now)
{
    struct group *group = (struct group *)entry;
    if (UNLIKELY(shard->snapshot))
        snapshot_keep_entry(shard, node, entry);
    slide(shard, node, group, now);
    if (!group->samples.oldest) {
        group_drop(shard, node, entry);
        return;
    }
    entry_unlink(shard, node, entry);
    entry_append(shard, node, entry, nanos_add(now - 1, node->within));
}

NO_INLINE void group_mark_incomplete(struct shard *shard, struct node *node, struct group *group)
{
    note_incomplete(shard, node, is_windowed(node) ? nanos_add(shard->now, node->within) : NANOS_MAX);
    if (group)
        group->incomplete_until = state_of(shard, node)->incomplete_until;
}

/* No time ends a window by count, so there `incomplete_until` is the time of the event that it lacks. */
static bool is_incomplete(const struct node *node, const struct group *group, nanos now)
{
    return UNLIKELY(group->incomplete_until != NANOS_MIN) &&
           (node->aggregation->events ? group_start(node, group, now) : now) <= group->incomplete_until;
}

static void report(struct shard *shard, struct node *node, struct group *group, const struct tuple *tuple,
                   struct scope *scope, bool has_previous)
{
    const struct aggregation *aggregation = node->aggregation;
    struct value results[RULE_MAX_AGGREGATES];
    samples_results(aggregation, &group->samples, group->running, has_previous ? group->previous : NULL, results);
    if (UNLIKELY(shard->outages.losses.count) && !aggregation->has_only_prev) {
        nanos start = aggregation->events ? group->samples.oldest->time : nanos_add(shard->now, -node->within);
        shard->marks.gap = node_lost_input(shard, node, start, shard->now);
    }
    scope->aggregates = results;
    offer_to_rules(
        &(struct offer){shard, node, tuple, scope, results, group->running, &group->keyed, shard->generation});
    scope->aggregates = NULL;
    shard->marks.gap = false;
}

NO_INLINE bool evaluate_arguments(struct shard *shard, struct node *node, const struct scope *scope)
{
    const struct measure *measure = node->aggregation->measures;
    struct value *value = shard->arguments;
    OPERAND_EACH (argument, node->others) {
        *value = eval_value(scope, argument);
        if (!measure_takes_lists(measure++))
            evaluator_want_one(scope->evaluator, value);
        value++;
    }
    if (!note_fault(shard, node))
        return true;
    note_loss(shard, node);
    return false;
}

/* The same for attributes that are not lists, which leave nothing to count. False for any others. */
static bool copy_arguments(struct shard *shard, const struct aggregation *aggregation, const struct value *row)
{
    if (!aggregation->takes_attributes)
        return false;
    for (size_t i = 0, count = aggregation->measure_count; i < count; i++) {
        const struct value *value = &row[aggregation->measures[i].slot];
        if (UNLIKELY(value->kind == VALUE_LIST))
            return false;
        memcpy(&shard->arguments[i], value, sizeof *value);
    }
    return true;
}

static void enter(struct shard *shard, struct node *node, struct group *group, const struct tuple *tuple,
                  struct scope *scope)
{
    const struct aggregation *aggregation = node->aggregation;
    bool faulted = !copy_arguments(shard, aggregation, scope->rows[0]) && !evaluate_arguments(shard, node, scope);
    if (UNLIKELY(shard->snapshot))
        snapshot_keep_entry(shard, node, &group->entry);
    if (!aggregation->events)
        slide(shard, node, group, shard->now);
    while (aggregation->events && group->samples.count >= aggregation->events)
        forget_oldest(shard, node, group);
    bool has_previous = group->samples.count || !is_windowed(node);
    if (is_windowed(node) &&
        !samples_add(shard, node, aggregation, &group->samples, group->running, shard->now, shard->arguments))
        group_mark_incomplete(shard, node, group);

    if (is_incomplete(node, group, shard->now))
        note_limit(shard, node, RULE_LIMIT_STATE);
    else if (LIKELY(!faulted && !group_lacks_lost_event(node, group, shard->now, state_of(shard, node)->lost_at)))
        report(shard, node, group, tuple, scope, has_previous);
    else if (!faulted)
        note_limit(shard, node, RULE_LIMIT_EVALUATION);

    if (aggregation->has_only_prev)
        group->last_time = own_time(shard, tuple->events[0]);
    if (!is_windowed(node))
        group->incomplete_until = NANOS_MIN;
    if (aggregation->previous_count && !group_set_previous(shard, node, group, shard->arguments))
        group_mark_incomplete(shard, node, group);
}

/* NULL, and counted, when the event has no key or a limit refused its group. */
static NO_INLINE struct group *require_group(struct shard *shard, struct node *node, const struct scope *scope)
{
    struct key key;
    if (!group_key_of(shard, node, scope, &key))
        return NULL;
    struct keyed_record *found = keyed_find(&shard->records, node, key);
    struct group *group = found ? CONTAINER_OF(found, struct group, keyed) : group_create(shard, node, key);
    if (!group)
        group_mark_incomplete(shard, node, NULL);
    return group;
}

FLATTEN void aggregate_take(struct shard *shard, struct node *node, const struct tuple *tuple)
{
    if (shard->lateness > node->within && !node->aggregation->events) {
        note_late(shard, node);
        return;
    }
    struct scope scope;
    scope_of_event(&scope, shard, tuple->events[0]);
    size_t mark = scope.evaluator->scratch.used;
    struct keyed_record *found = group_find_quickly(shard, node, tuple->events[0]);
    struct group *group = LIKELY(found) ? CONTAINER_OF(found, struct group, keyed) : require_group(shard, node, &scope);
    if (group && UNLIKELY(shard->lateness) && own_time(shard, tuple->events[0]) < group->last_time)
        note_late(shard, node);
    else if (group)
        enter(shard, node, group, tuple, &scope);
    note_fault(shard, node);
    arena_rewind(&scope.evaluator->scratch, mark);
}
