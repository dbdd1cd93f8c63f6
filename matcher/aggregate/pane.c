/* With many panes, a group's running sums are the totals of theirs, and its running extreme is a heap of theirs, since
 * a late event may change any of them. With one, the pane's summaries are the group's. */
#include "matcher/aggregate/pane.h"

size_t pane_part_size(const struct aggregation *aggregation, const struct measure *measure)
{
    if (measure->kind == MEASURE_MIN || measure->kind == MEASURE_MAX)
        return aggregation->has_many_panes ? sizeof(struct heap_node) : offsetof(struct heap_node, child);
    if (measure->kind == MEASURE_FIRST || measure->kind == MEASURE_LAST)
        return sizeof(struct value);
    return measure_is_summary(measure) ? measure_running_size(measure) : sizeof(struct items);
}

static void *part_of(const struct pane *pane, const struct measure *measure)
{
    return (char *)pane->parts + measure->in_sample;
}

static void *running_of(const struct pane *pane, const struct measure *measure)
{
    return pane->group->running + measure->in_group;
}

static enum order top_of(const struct measure *extreme)
{
    return extreme->kind == MEASURE_MIN ? ORDER_LESS : ORDER_GREATER;
}

/* Equal keys may be spelt differently only if one has a double, as 30.0 is for 30. */
static ALWAYS_INLINE bool stands_for_its_group(const struct node *node, const struct held *event)
{
    bool stands = node->aggregation->reads_only_keys && !event->emitted;
    if (LIKELY(node->key_slot != NO_KEY_SLOT))
        return stands && event->values[node->key_slot].kind != VALUE_DOUBLE;
    for (const struct expr *key = node->keys + 1; stands && key < expr_next(node->keys); key++)
        stands = event->values[key->detail].kind != VALUE_DOUBLE;
    return stands;
}

/* Of an arriving event. A copy that may outlast its turn as the last must have nothing but the key. */
static struct held *retain_copy(struct shard *shard, const struct node *node, struct held *event)
{
    if (!stands_for_its_group(node, event))
        return held_retain(shard, event);
    bool is_key[TYPE_MAX_USED_ATTRIBUTES];
    memset(is_key, 0, event->width);
    OPERAND_EACH (key, node->keys)
        is_key[key->detail] = true;
    struct arriving keys = {*event, &(struct row){event->values, is_key, event->width}};
    struct held *copy = held_retain(shard, &keys.held);
    if (copy)
        held_release(shard, copy); /* the reference of the arrival, which has none to this copy */
    return copy;
}

/* The node is charged in full for the event, whoever else holds it. */
struct pane *pane_create(struct shard *shard, struct node *node, struct closing_group *group, nanos start,
                         struct held *event)
{
    struct held *last = retain_copy(shard, node, event);
    if (!last) {
        note_limit(shard, node, RULE_LIMIT_STATE);
        return NULL;
    }
    struct pane *pane = state_alloc(shard, node, sizeof *pane + node->aggregation->sample_size, last->size);
    if (!pane) {
        held_release(shard, last);
        return NULL;
    }
    *pane = (struct pane){.part = {.entry.partition = group->part.entry.partition, .kind = PART_PANE},
                          .group = group,
                          .by_start.value = value_int(start),
                          .by_recency.value = value_int((int64_t)last->sequence),
                          .start = start,
                          .copy = last,
                          .last = *last,
                          .may_keep_copy = stands_for_its_group(node, last),
                          .first_time = NANOS_MAX,
                          .last_time = NANOS_MIN};
    memset(pane->parts, 0, node->aggregation->sample_size);
    if (group->newest && start > group->newest->start)
        heap_add_below(&group->newest->by_start, &pane->by_start, ORDER_LESS);
    else
        heap_add(&group->by_start, &pane->by_start, ORDER_LESS);
    heap_add(&group->by_recency, &pane->by_recency, ORDER_GREATER);
    if (!group->newest || start > group->newest->start)
        group->newest = pane;
    if (node->aggregation->has_many_panes)
        records_add(&shard->records, &pane->record, group, (uint64_t)start);
    entry_append(shard, node, &pane->part.entry, NANOS_MAX);
    tally(&state_of(shard, node)->held, 1);
    return pane;
}

struct pane *pane_find(const struct shard *shard, const struct closing_group *group, nanos start)
{
    if (group->newest && group->newest->start == start)
        return group->newest;
    struct record *record = records_find(&shard->records, group, (uint64_t)start);
    return record ? CONTAINER_OF(record, struct pane, record) : NULL;
}

/* ---- Entering ---- */

bool pane_add_sum(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                  const struct running_sum *sum)
{
    struct running_sum *own = part_of(pane, measure);
    struct running_sum *total = node->aggregation->has_many_panes ? running_of(pane, measure) : NULL;
    if (sum->doubles && !((!total || sum_allow_doubles(shard, node, total)) && sum_allow_doubles(shard, node, own)))
        return false;
    sum_merge(own, sum, 1);
    if (total)
        sum_merge(total, sum, 1);
    return true;
}

static bool add_to_sum(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                       const struct value *number)
{
    struct running_sum *own = part_of(pane, measure);
    struct running_sum *total = node->aggregation->has_many_panes ? running_of(pane, measure) : NULL;
    if (number->kind == VALUE_DOUBLE && !own->doubles &&
        !((!total || sum_allow_doubles(shard, node, total)) && sum_allow_doubles(shard, node, own)))
        return false;
    sum_change(own, number, 1);
    if (total)
        sum_change(total, number, 1);
    return true;
}

/* The total is widened first, so that it always covers each pane's range. */
static bool allow_moments(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                          struct limb_range range)
{
    return (!node->aggregation->has_many_panes || moments_allow(shard, node, running_of(pane, measure), range)) &&
           moments_allow(shard, node, part_of(pane, measure), range);
}

bool pane_add_moments(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                      const struct moments *moments)
{
    if (!allow_moments(shard, node, pane, measure, moments->range))
        return false;
    moments_merge(*(struct moments **)part_of(pane, measure), moments, 1);
    if (node->aggregation->has_many_panes)
        moments_merge(*(struct moments **)running_of(pane, measure), moments, 1);
    return true;
}

static bool add_to_moments(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                           const struct value *number)
{
    if (!allow_moments(shard, node, pane, measure, moments_range_of(number)))
        return false;
    moments_change(*(struct moments **)part_of(pane, measure), number, 1);
    if (node->aggregation->has_many_panes)
        moments_change(*(struct moments **)running_of(pane, measure), number, 1);
    return true;
}

/* Of two equal numbers, such as 1 and 1.0, the one that entered first stands. */
void pane_add_extreme(const struct node *node, struct pane *pane, const struct measure *measure,
                      const struct value *number, uint64_t sequence)
{
    struct heap_node *best = part_of(pane, measure);
    bool is_first = best->value.kind == VALUE_UNKNOWN;
    best->value = *number;
    best->order = measure->kind == MEASURE_MIN ? (int64_t)sequence : -(int64_t)sequence;
    if (node->aggregation->has_many_panes)
        (is_first ? heap_add : heap_promote)(running_of(pane, measure), best, top_of(measure));
}

static ALWAYS_INLINE bool beats_extreme(const struct value *number, const struct value *best, enum order top)
{
    return value_is_number(number) && (best->kind == VALUE_UNKNOWN || order_of_numbers(number, best) == top);
}

static void drop_oldest_item(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                             bool discards)
{
    struct items *items = part_of(pane, measure);
    struct item *item = items->oldest;
    items->oldest = item->newer;
    items->count--;
    __builtin_prefetch(item->newer, 1);
    entry_unlink(shard, node, &item->part.entry);
    (discards ? measure_discard : measure_leave)(shard, node, measure, running_of(pane, measure), item->kept);
    tally(&state_of(shard, node)->held, -1);
    state_free(shard, node, item, 0);
}

bool pane_add_item(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                   const struct value *argument, uint64_t sequence, uint64_t times)
{
    struct items *items = part_of(pane, measure);
    struct item *item = state_alloc(shard, node, sizeof *item + measure_kept_size(measure), 0);
    if (!item)
        return false;
    *item = (struct item){.part = {.entry.partition = pane->part.entry.partition, .kind = PART_ITEM},
                          .pane = pane,
                          .sequence = sequence,
                          .measure = (uint8_t)(measure - node->aggregation->measures)};
    *(items->count++ ? &items->newest->newer : &items->oldest) = item;
    items->newest = item;
    entry_append(shard, node, &item->part.entry, NANOS_MAX);
    tally(&state_of(shard, node)->held, 1);
    bool whole = measure_enter(shard, node, measure, running_of(pane, measure), item->kept, argument, sequence);
    if (times > 1)
        frequency_repeat(running_of(pane, measure), item->kept, times - 1);
    /* Whichever other panes go, prev() looks no further back in this one. */
    if (measure->kind == MEASURE_VALUES && items->count > measure->parameter + 1)
        drop_oldest_item(shard, node, pane, measure, false);
    return whole;
}

static NO_INLINE bool add_value(struct shard *shard, struct node *node, struct pane *pane,
                                const struct measure *measure, const struct value *argument, uint64_t sequence)
{
    if (measure->kind == MEASURE_PERCENTILE ? !value_is_number(argument)
                                            : measure->kind != MEASURE_VALUES && !value_is_scalar(argument))
        return true;
    char *kept =
        measure->kind == MEASURE_FREQUENCIES ? frequency_find(shard, running_of(pane, measure), argument) : NULL;
    struct item *item = kept ? (struct item *)(kept - offsetof(struct item, kept)) : NULL;
    if (!item || item->pane != pane)
        return pane_add_item(shard, node, pane, measure, argument, sequence, 1);
    if (UNLIKELY(shard->snapshot))
        snapshot_keep_entry(shard, node, &item->part.entry);
    frequency_repeat(running_of(pane, measure), kept, 1);
    return true;
}

static NO_INLINE bool replace_copy(struct shard *shard, struct node *node, struct pane *pane, struct held *event)
{
    struct node_state *state = state_of(shard, node);
    struct held *last = retain_copy(shard, node, event), *old = pane->copy;
    int64_t growth = last ? (int64_t)last->size - (int64_t)old->size : 0;
    bool fits = last && (LIKELY(growth <= 0) || state->bytes + (uint64_t)growth <= shard->options.limits.rule_state);
    if (last)
        held_release(shard, fits ? old : last);
    if (!fits) {
        note_limit(shard, node, RULE_LIMIT_STATE);
        return false;
    }
    if (growth)
        tally(&state->bytes, growth);
    pane->copy = last;
    pane->may_keep_copy = stands_for_its_group(node, last);
    return true;
}

static bool replace_last(struct shard *shard, struct node *node, struct pane *pane, struct held *event)
{
    if (LIKELY(pane->may_keep_copy && stands_for_its_group(node, event))) {
        pane->last.time = event->time;
        pane->last.id = event->id;
        pane->last.sequence = event->sequence;
        pane->last.generation = event->generation;
        pane->last.identity = event->identity;
    } else if (replace_copy(shard, node, pane, event)) {
        pane->last = *pane->copy;
    } else {
        return false;
    }
    if (node->aggregation->has_many_panes) {
        pane->by_recency.value.integer = (int64_t)event->sequence;
        heap_promote(&pane->group->by_recency, &pane->by_recency, ORDER_GREATER);
    }
    return true;
}

/* For the measures from the `first`. */
static NO_INLINE bool enter_measures(struct shard *shard, struct node *node, struct pane *pane,
                                     const struct held *event, size_t first, bool is_first, bool is_last)
{
    const struct aggregation *aggregation = node->aggregation;
    bool whole = true;
    for (size_t i = first; i < aggregation->measure_count; i++) {
        const struct measure *measure = &aggregation->measures[i];
        const struct value *argument =
            aggregation->takes_attributes ? &event->values[measure->slot] : &shard->arguments[i];
        if (UNLIKELY(argument->kind == VALUE_LIST) && aggregation->takes_attributes && !measure_takes_lists(measure))
            evaluator_want_one(shard->options.evaluator, argument);
        switch (measure->kind) {
        case MEASURE_SUM:
            whole &= add_to_sum(shard, node, pane, measure, argument);
            break;
        case MEASURE_MIN:
        case MEASURE_MAX:
            if (beats_extreme(argument, part_of(pane, measure), top_of(measure)))
                pane_add_extreme(node, pane, measure, argument, event->sequence);
            break;
        case MEASURE_MOMENTS:
            whole &= !value_is_number(argument) || add_to_moments(shard, node, pane, measure, argument);
            break;
        case MEASURE_FIRST:
            whole &= !is_first || value_keep(shard, node, part_of(pane, measure), argument);
            break;
        case MEASURE_LAST:
            whole &= !is_last || value_keep(shard, node, part_of(pane, measure), argument);
            break;
        default:
            whole &= add_value(shard, node, pane, measure, argument, event->sequence);
        }
    }
    return whole;
}

/* A number that goes into a summary of its own kind in a lone pane needs no memory and no heap. False, with nothing
 * changed, for anything else. */
static ALWAYS_INLINE bool enter_number(struct pane *pane, const struct measure *measure, const struct value *number,
                                       uint64_t sequence, bool is_first, bool is_last)
{
    struct value *kept = part_of(pane, measure);
    if (measure->kind == MEASURE_SUM) {
        if (number->kind != VALUE_INT)
            return false;
        sum_change(part_of(pane, measure), number, 1);
    } else if (measure->kind == MEASURE_MIN || measure->kind == MEASURE_MAX) {
        bool is_least = measure->kind == MEASURE_MIN;
        const struct value *low = is_least ? number : kept, *high = is_least ? kept : number;
        if (number->kind != kept->kind || !value_is_number(number))
            return false;
        if (UNLIKELY(number->kind == VALUE_INT ? low->integer < high->integer : low->real < high->real)) {
            *kept = *number;
            CONTAINER_OF(kept, struct heap_node, value)->order = is_least ? (int64_t)sequence : -(int64_t)sequence;
        }
    } else if (measure->kind == MEASURE_FIRST) {
        return !is_first;
    } else {
        if (measure->kind != MEASURE_LAST || number->kind >= VALUE_STRING || kept->kind >= VALUE_STRING || !is_last)
            return false;
        memcpy(kept, number, sizeof *kept);
    }
    return true;
}

bool pane_enter(struct shard *shard, struct node *node, struct pane *pane, struct held *event, nanos time)
{
    if (UNLIKELY(shard->snapshot))
        snapshot_keep_entry(shard, node, &pane->part.entry);
    bool whole = replace_last(shard, node, pane, event);
    bool is_first = time < pane->first_time, is_last = time >= pane->last_time;
    pane->first_time = LESSER(pane->first_time, time);
    pane->last_time = GREATER(pane->last_time, time);
    pane->count++;

    const struct aggregation *aggregation = node->aggregation;
    const struct measure *measure = aggregation->measures, *end = measure + aggregation->measure_count;
    const struct value *row = event->values;
    if (aggregation->takes_attributes && !aggregation->has_many_panes)
        while (measure < end && enter_number(pane, measure, &row[measure->slot], event->sequence, is_first, is_last))
            measure++;
    size_t done = (size_t)(measure - aggregation->measures);
    return (measure == end || enter_measures(shard, node, pane, event, done, is_first, is_last)) && whole;
}

/* ---- Leaving ---- */

static void withdraw_summary(struct pane *pane, const struct measure *measure)
{
    void *own = part_of(pane, measure), *running = running_of(pane, measure);
    if (measure->kind == MEASURE_SUM)
        sum_merge(running, own, -1);
    else if (measure->kind == MEASURE_MOMENTS && *(struct moments **)own)
        moments_merge(*(struct moments **)running, *(struct moments **)own, -1);
    else if ((measure->kind == MEASURE_MIN || measure->kind == MEASURE_MAX) && value_is_number(own))
        heap_remove(running, own, top_of(measure));
}

/* With `discards`, the whole group is going, so its results need not stay right. */
static void drop_oldest(struct shard *shard, struct node *node, struct closing_group *group, bool discards)
{
    const struct aggregation *aggregation = node->aggregation;
    struct pane *pane = oldest_pane(group);
    entry_unlink(shard, node, &pane->part.entry);
    for (unsigned i = 0; i < aggregation->measure_count; i++) {
        const struct measure *measure = &aggregation->measures[i];
        void *own = part_of(pane, measure);
        if (!discards)
            withdraw_summary(pane, measure);
        if (measure->kind == MEASURE_FIRST || measure->kind == MEASURE_LAST)
            value_keep(shard, node, own, &(struct value){0});
        measure_release(shard, node, measure, own);
        while (!measure_is_summary(measure) && ((struct items *)own)->count)
            drop_oldest_item(shard, node, pane, measure, discards);
    }
    heap_pop(&group->by_start, ORDER_LESS);
    if (!discards)
        heap_remove(&group->by_recency, &pane->by_recency, ORDER_GREATER);
    if (aggregation->has_many_panes)
        records_remove(&shard->records, &pane->record);
    group->count -= pane->count;
    size_t event_bytes = pane->copy->size;
    held_release(shard, pane->copy);
    tally(&state_of(shard, node)->held, -1);
    state_free(shard, node, pane, event_bytes);
}

void pane_drop_oldest(struct shard *shard, struct node *node, struct closing_group *group)
{
    drop_oldest(shard, node, group, false);
}

void panes_free(struct shard *shard, struct node *node, struct closing_group *group)
{
    const struct aggregation *aggregation = node->aggregation;
    while (group->by_start)
        drop_oldest(shard, node, group, true);
    for (unsigned i = 0; aggregation->has_many_panes && i < aggregation->measure_count; i++)
        measure_release(shard, node, &aggregation->measures[i], group->running + aggregation->measures[i].in_group);
}

/* ---- Results ---- */

static struct value result_of(const struct aggregation *aggregation, const struct closing_group *group,
                              const struct aggregate_result *result)
{
    const struct measure *measure = &aggregation->measures[result->measure];
    bool is_in_pane = measure_is_summary(measure) && !aggregation->has_many_panes;
    const void *running = is_in_pane ? part_of(group->newest, measure) : group->running + measure->in_group;
    switch (measure->kind) {
    case MEASURE_MIN:
    case MEASURE_MAX: {
        const struct heap_node *best = is_in_pane ? running : *(struct heap_node *const *)running;
        return best ? best->value : value_unknown();
    }
    case MEASURE_FIRST:
    case MEASURE_LAST:
        return *(const struct value *)part_of(measure->kind == MEASURE_FIRST ? oldest_pane(group) : group->newest,
                                              measure);
    default:
        return measure_result(result, running);
    }
}

void panes_results(const struct aggregation *aggregation, const struct closing_group *group, nanos window_start,
                   struct value *results)
{
    for (unsigned i = 0; i < aggregation->result_count; i++) {
        const struct aggregate_result *result = &aggregation->results[i];
        if (result->op == EXPR_COUNT)
            results[i] = value_int((int64_t)group->count);
        else if (result->op == EXPR_WINDOW_START)
            results[i] = value_double(nanos_to_seconds(window_start));
        else
            results[i] = result_of(aggregation, group, result);
    }
}
