#include "matcher/rete/group.h"

#include "matcher/rete/exact_sum.h"

struct running_sum {
    __int128 integers;
    struct exact_sum *doubles; /* made when the first double comes */
    uint32_t count, double_count;
};

/* The samples that can still be the least (or greatest) form a queue, with the best at its front. */
struct extreme_candidate {
    struct value value;
    struct extreme_candidate *older, *newer;
};

struct running_extreme {
    struct extreme_candidate *oldest, *newest;
};

/* One for each different value in the window. Its owner is the group's count of them. */
struct distinct_value {
    struct keyed_record keyed;
    uint64_t samples;
    char key[];
};

void aggregation_lay_out(struct aggregation *aggregation)
{
    size_t in_sample = 0, in_group = 0;
    for (unsigned i = 0; i < aggregation->measure_count; i++) {
        struct measure *measure = &aggregation->measures[i];
        measure->in_sample = (uint16_t)in_sample;
        measure->in_group = (uint16_t)(measure->op == EXPR_PREV ? aggregation->previous_count++ : in_group);
        if (measure->op == EXPR_PREV)
            continue;
        in_sample += measure->op == EXPR_MIN || measure->op == EXPR_MAX ? sizeof(struct extreme_candidate)
                                                                        : sizeof(struct value);
        in_group += measure->op == EXPR_SUM ? sizeof(struct running_sum) : sizeof(struct running_extreme);
    }
    aggregation->sample_size = (uint32_t)(sizeof(struct sample) + in_sample);
    aggregation->group_size = (uint32_t)(sizeof(struct group) + in_group);
}

static void sum_change(struct running_sum *sum, const struct value *number, int sign)
{
    if (number->kind == VALUE_INT) {
        sum->integers += (__int128)number->integer * sign;
    } else if (number->kind == VALUE_DOUBLE) {
        exact_sum_add(sum->doubles, number->real * sign);
        sum->double_count += (uint32_t)sign;
    } else {
        return;
    }
    sum->count += (uint32_t)sign;
}

static bool sum_enter(struct shard *shard, struct node *node, struct running_sum *sum, struct value *kept,
                      const struct value *argument)
{
    *kept = value_unknown();
    if (argument->kind == VALUE_DOUBLE && !sum->doubles) {
        sum->doubles = state_alloc(shard, node, sizeof *sum->doubles, 0);
        if (!sum->doubles)
            return false;
        *sum->doubles = (struct exact_sum){0};
    }
    if (value_is_number(argument))
        *kept = *argument;
    sum_change(sum, kept, 1);
    return true;
}

static struct value sum_result(const struct running_sum *sum, bool average)
{
    if (!sum->count)
        return value_unknown();
    bool small = !sum->double_count && sum->integers == (int64_t)sum->integers;
    if (small && !average)
        return value_int((int64_t)sum->integers);
    double total = small               ? (double)(int64_t)sum->integers
                   : sum->double_count ? exact_sum_round(sum->doubles, sum->integers)
                                       : (double)sum->integers;
    return value_double(average ? total / sum->count : total);
}

static void extreme_enter(struct running_extreme *queue, struct extreme_candidate *entering,
                          const struct value *argument, enum order beats)
{
    entering->value = value_is_number(argument) ? *argument : value_unknown();
    if (!value_is_number(argument))
        return;
    while (queue->newest && value_compare(argument, &queue->newest->value) == beats)
        queue->newest = queue->newest->older;
    entering->older = queue->newest;
    entering->newer = NULL;
    *(queue->newest ? &queue->newest->newer : &queue->oldest) = entering;
    queue->newest = entering;
}

static void extreme_leave(struct running_extreme *queue, const struct extreme_candidate *leaving)
{
    if (queue->oldest != leaving)
        return;
    queue->oldest = leaving->newer;
    *(queue->oldest ? &queue->oldest->older : &queue->newest) = NULL;
}

static bool distinct_enter(struct shard *shard, struct node *node, uint64_t *count, struct distinct_value **kept,
                           const struct value *argument)
{
    struct key key;
    *kept = NULL;
    if (!key_of_value(shard, argument, &key))
        return true;
    struct distinct_value *value = (struct distinct_value *)keyed_find(&shard->records, count, key);
    if (!value) {
        value = state_alloc(shard, node, sizeof *value + key.bytes.length, 0);
        if (!value)
            return false;
        keyed_add(&shard->records, &value->keyed, value->key, count, key);
        value->samples = 0;
        ++*count;
    }
    value->samples++;
    *kept = value;
    return true;
}

static void distinct_leave(struct shard *shard, struct node *node, uint64_t *count, struct distinct_value *value)
{
    if (!value || --value->samples)
        return;
    --*count;
    records_remove(&shard->records, &value->keyed.record);
    state_free(shard, node, value, 0);
}

bool group_add_sample(struct shard *shard, struct node *node, struct group *group, nanos time,
                      const struct value *arguments)
{
    const struct aggregation *aggregation = node->aggregation;
    struct sample *sample = state_alloc(shard, node, aggregation->sample_size, 0);
    if (!sample)
        return false;
    *sample = (struct sample){NULL, time};
    *(group->newest ? &group->newest->newer : &group->oldest) = sample;
    group->newest = sample;
    group->count++;
    tally(&state_of(shard, node)->held, 1);

    bool whole = true;
    for (unsigned i = 0; i < aggregation->measure_count; i++) {
        const struct measure *measure = &aggregation->measures[i];
        void *running = group->measures + measure->in_group, *kept = sample->measures + measure->in_sample;
        if (measure->op == EXPR_SUM)
            whole &= sum_enter(shard, node, running, kept, &arguments[i]);
        else if (measure->op == EXPR_DISTINCT)
            whole &= distinct_enter(shard, node, running, kept, &arguments[i]);
        else if (measure->op != EXPR_PREV)
            extreme_enter(running, kept, &arguments[i], measure->op == EXPR_MIN ? ORDER_LESS : ORDER_GREATER);
    }
    return whole;
}

static void forget_oldest(struct shard *shard, struct node *node, struct group *group)
{
    const struct aggregation *aggregation = node->aggregation;
    struct sample *sample = group->oldest;
    if (UNLIKELY(group->unsaved))
        snapshot_keep_oldest_sample(shard, group);
    for (unsigned i = 0; i < aggregation->measure_count; i++) {
        const struct measure *measure = &aggregation->measures[i];
        void *running = group->measures + measure->in_group, *kept = sample->measures + measure->in_sample;
        if (measure->op == EXPR_SUM)
            sum_change(running, kept, -1);
        else if (measure->op == EXPR_DISTINCT)
            distinct_leave(shard, node, running, *(struct distinct_value **)kept);
        else if (measure->op != EXPR_PREV)
            extreme_leave(running, kept);
    }
    group->oldest = sample->newer;
    if (!group->oldest)
        group->newest = NULL;
    group->count--;
    tally(&state_of(shard, node)->held, -1);
    state_free(shard, node, sample, 0);
}

static void slide(struct shard *shard, struct node *node, struct group *group, nanos now)
{
    while (group->oldest && nanos_add(group->oldest->time, node->within) < now)
        forget_oldest(shard, node, group);
}

void sample_arguments(const struct node *node, const struct sample *sample, struct value *arguments)
{
    for (unsigned i = 0; i < node->aggregation->measure_count; i++) {
        const struct measure *measure = &node->aggregation->measures[i];
        const void *kept = sample->measures + measure->in_sample;
        arguments[i] = value_unknown();
        if (measure->op == EXPR_DISTINCT && *(struct distinct_value *const *)kept)
            arguments[i] = key_first_value(keyed_key(&(*(struct distinct_value *const *)kept)->keyed));
        else if (measure->op != EXPR_DISTINCT && measure->op != EXPR_PREV)
            arguments[i] = *(const struct value *)kept;
    }
}

bool group_set_previous(struct shard *shard, struct node *node, struct group *group, const struct value *arguments)
{
    const struct aggregation *aggregation = node->aggregation;
    size_t size = aggregation->previous_count * sizeof(struct value);
    for (unsigned i = 0; i < aggregation->measure_count; i++)
        if (aggregation->measures[i].op == EXPR_PREV)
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
        if (aggregation->measures[i].op == EXPR_PREV)
            group->previous[aggregation->measures[i].in_group] = value_copy(&arguments[i], &room);
    return true;
}

static bool is_windowed(const struct node *node)
{
    return node->within != NANOS_MAX;
}

struct group *group_create(struct shard *shard, struct node *node, struct key key)
{
    size_t size = node->aggregation->group_size;
    struct group *group = state_alloc(shard, node, size + key.bytes.length, 0);
    if (!group)
        return NULL;
    memset(group, 0, size);
    nanos missed_until = state_of(shard, node)->incomplete_until;
    group->incomplete_until = missed_until ? missed_until : NANOS_MIN;
    group->last_time = NANOS_MIN;
    group->entry.partition = shard->partition;
    keyed_add(&shard->records, &group->keyed, (char *)group + size, node, key);
    entry_append(shard, node, &group->entry, is_windowed(node) ? nanos_add(shard->now, node->within) : NANOS_MAX);
    tally(&state_of(shard, node)->held, !is_windowed(node));
    return group;
}

void group_drop(struct shard *shard, struct node *node, struct entry *entry)
{
    struct group *group = (struct group *)entry;
    if (UNLIKELY(shard->snapshot))
        snapshot_keep_entry(shard, node, entry);
    while (group->oldest)
        forget_oldest(shard, node, group);
    for (unsigned i = 0; i < node->aggregation->measure_count; i++) {
        const struct measure *measure = &node->aggregation->measures[i];
        struct running_sum *sum = measure->op == EXPR_SUM ? (void *)(group->measures + measure->in_group) : NULL;
        if (sum && sum->doubles)
            state_free(shard, node, sum->doubles, 0);
    }
    if (group->previous)
        state_free(shard, node, group->previous, 0);
    tally(&state_of(shard, node)->held, is_windowed(node) ? 0 : -1);
    records_remove(&shard->records, &group->keyed.record);
    entry_unlink(shard, node, entry);
    state_free(shard, node, group, 0);
}

void group_expire(struct shard *shard, struct node *node, struct entry *entry, nanos now)
{
    struct group *group = (struct group *)entry;
    if (UNLIKELY(shard->snapshot))
        snapshot_keep_entry(shard, node, entry);
    slide(shard, node, group, now);
    if (!group->oldest) {
        group_drop(shard, node, entry);
        return;
    }
    entry_unlink(shard, node, entry);
    entry_append(shard, node, entry, nanos_add(now - 1, node->within));
}

static struct value result_of(const struct group *group, unsigned op, const struct measure *measure, bool has_previous)
{
    if (op == EXPR_COUNT)
        return value_int((int64_t)group->count);
    if (op == EXPR_PREV)
        return has_previous ? group->previous[measure->in_group] : value_unknown();
    const void *running = group->measures + measure->in_group;
    if (op == EXPR_SUM || op == EXPR_AVG)
        return sum_result(running, op == EXPR_AVG);
    if (op == EXPR_DISTINCT)
        return value_int((int64_t) * (const uint64_t *)running);
    const struct running_extreme *queue = running;
    return queue->oldest ? queue->oldest->value : value_unknown();
}

void group_mark_incomplete(struct shard *shard, struct node *node, struct group *group)
{
    note_incomplete(shard, node, is_windowed(node) ? nanos_add(shard->now, node->within) : NANOS_MAX);
    if (group)
        group->incomplete_until = state_of(shard, node)->incomplete_until;
}

static void offer_to_rules(struct shard *shard, struct node *node, const struct tuple *tuple, const struct scope *scope)
{
    shard->marks.gap =
        is_windowed(node) && outages_lost_input(&shard->outages, nanos_add(shard->now, -node->within), shard->now);
    CHAIN_EACH (outlet, &node->outlets) {
        struct node *terminal = node_of(outlet);
        if (node_sees(shard, terminal, tuple->generation) && node_tests_pass(shard, terminal, scope))
            terminal_take(shard, terminal, tuple, scope->aggregates);
    }
    shard->marks.gap = false;
}

static void enter(struct shard *shard, struct node *node, struct group *group, const struct tuple *tuple,
                  struct scope *scope)
{
    const struct aggregation *aggregation = node->aggregation;
    struct value *arguments = shard->arguments, results[RULE_MAX_AGGREGATES];
    const struct expr *argument = node->others + 1;
    for (unsigned i = 0; i < aggregation->measure_count; i++, argument = expr_next(argument))
        arguments[i] = eval_value(scope, argument);
    bool faulted = note_fault(shard, node);
    if (faulted)
        note_loss(shard, node);
    bool lacks_event = faulted || group_lacks_lost_event(node, group, shard->now, state_of(shard, node)->lost_at);
    if (UNLIKELY(shard->snapshot))
        snapshot_keep_entry(shard, node, &group->entry);
    if (!is_windowed(node))
        group->last_time = own_time(shard, tuple->events[0]);
    slide(shard, node, group, shard->now);
    bool has_previous = group->previous && (group->count || !is_windowed(node));
    if (is_windowed(node) && !group_add_sample(shard, node, group, shard->now, arguments))
        group_mark_incomplete(shard, node, group);

    for (unsigned i = 0; i < aggregation->result_count; i++)
        results[i] = result_of(group, aggregation->results[i].op,
                               &aggregation->measures[aggregation->results[i].measure], has_previous);
    scope->aggregates = results;
    if (shard->now <= group->incomplete_until)
        note_limit(shard, node, RULE_LIMIT_STATE);
    else if (LIKELY(!lacks_event))
        offer_to_rules(shard, node, tuple, scope);
    else if (!faulted)
        note_limit(shard, node, RULE_LIMIT_EVALUATION);
    scope->aggregates = NULL;

    if (!is_windowed(node))
        group->incomplete_until = NANOS_MIN;
    if (aggregation->previous_count && !group_set_previous(shard, node, group, arguments))
        group_mark_incomplete(shard, node, group);
}

static void enter_by_key(struct shard *shard, struct node *node, struct key key, const struct tuple *tuple,
                         struct scope *scope)
{
    struct keyed_record *found = keyed_find(&shard->records, node, key);
    struct group *group = found ? CONTAINER_OF(found, struct group, keyed) : group_create(shard, node, key);
    if (!group)
        group_mark_incomplete(shard, node, NULL);
    else if (UNLIKELY(shard->lateness) && !is_windowed(node) && own_time(shard, tuple->events[0]) < group->last_time)
        note_late(shard, node);
    else
        enter(shard, node, group, tuple, scope);
}

void aggregate_take(struct shard *shard, struct node *node, const struct tuple *tuple)
{
    if (shard->lateness > node->within) {
        note_late(shard, node);
        return;
    }
    struct scope scope;
    struct key key;
    scope_of_tuple(&scope, shard, tuple);
    size_t mark = scope.evaluator->scratch.used;
    bool known = node_may_run(shard, node) && key_of_list(shard, &scope, node->keys, &key);
    if (note_fault(shard, node))
        note_loss(shard, node);
    else if (known)
        enter_by_key(shard, node, key, tuple, &scope);
    else
        tally(&state_of(shard, node)->skipped, 1);
    note_fault(shard, node);
    arena_rewind(&scope.evaluator->scratch, mark);
}
