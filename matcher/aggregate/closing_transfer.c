/* Every entry starts with its group's key and its `enum part_kind`. Then come:
 *
 *   a group   its `incomplete_until`, and the deadline of a hopping window or else NO_DEADLINE
 *   a pane    its start, last event, count, first time and last time, and then each summary
 *   an item   its pane's start, its measure, sequence and times, and its value */
#include "matcher/aggregate/closing_transfer.h"

#include "base/events/value_bytes.h"
#include "matcher/aggregate/closing.h"

#define NO_DEADLINE NANOS_MAX

static void put_limbs(struct buffer *out, const uint64_t *limbs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes_put_varint(out, limbs[i]);
}

static void take_limbs(struct byte_reader *in, uint64_t *limbs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        limbs[i] = bytes_get_varint(in);
}

static void put_sum(struct buffer *out, const struct running_sum *sum)
{
    bytes_put_u64(out, (uint64_t)sum->integers);
    bytes_put_u64(out, (uint64_t)(sum->integers >> 64));
    bytes_put_varint(out, sum->count);
    bytes_put_varint(out, sum->doubles ? sum->doubles->count : 0);
    if (sum->doubles && sum->doubles->count)
        put_limbs(out, sum->doubles->sum.limbs, COUNT_OF(sum->doubles->sum.limbs));
}

static bool take_sum(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                     struct byte_reader *in)
{
    struct sum_of_doubles doubles;
    struct running_sum sum = {bytes_get_u64(in)};
    sum.integers |= (__int128)((unsigned __int128)bytes_get_u64(in) << 64);
    sum.count = bytes_get_varint(in);
    doubles.count = bytes_get_varint(in);
    if (doubles.count) {
        take_limbs(in, doubles.sum.limbs, COUNT_OF(doubles.sum.limbs));
        sum.doubles = &doubles;
    }
    return pane_add_sum(shard, node, pane, measure, &sum);
}

static void put_moments(struct buffer *out, const struct moments *moments)
{
    bytes_put_varint(out, moments ? (uint64_t)moments->range.width : 0);
    if (!moments)
        return;
    bytes_put_varint(out, (uint64_t)(moments->range.low - MOMENTS_LOWEST_LIMB));
    bytes_put_varint(out, moments->count);
    put_limbs(out, moments->limbs, 3 * (size_t)moments->range.width);
}

static bool take_moments(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                         struct byte_reader *in)
{
    uint64_t width = bytes_get_varint(in), low = width ? bytes_get_varint(in) : 0;
    if (!width || !bytes_require(in, width <= MOMENTS_MAX_WIDTH && low <= MOMENTS_MAX_WIDTH - width))
        return true;
    struct limb_range range = {(int32_t)low + MOMENTS_LOWEST_LIMB, (int32_t)width};
    struct moments *moments = bytes_allocate(in, moments_size(range));
    if (!moments)
        return true;
    *moments = (struct moments){range, bytes_get_varint(in)};
    take_limbs(in, moments->limbs, 3 * width);
    return pane_add_moments(shard, node, pane, measure, moments);
}

static void put_summary(struct buffer *out, const struct measure *measure, const void *summary)
{
    if (measure->kind == MEASURE_SUM)
        put_sum(out, summary);
    else if (measure->kind == MEASURE_MOMENTS)
        put_moments(out, *(struct moments *const *)summary);
    else
        bytes_put_value(out, summary);
    if (measure->kind == MEASURE_MIN || measure->kind == MEASURE_MAX)
        bytes_put_varint(out, (uint64_t)llabs(((const struct heap_node *)summary)->order));
}

/* A replay's shard counts its own events, so this one may not have got as far. */
static uint64_t take_sequence(struct shard *shard, struct byte_reader *in, uint64_t sequence)
{
    if (!bytes_require(in, sequence < (uint64_t)1 << 56))
        return 0;
    shard->sequence = GREATER(shard->sequence, sequence);
    return sequence;
}

static bool take_summary(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                         struct byte_reader *in)
{
    if (measure->kind == MEASURE_SUM)
        return take_sum(shard, node, pane, measure, in);
    if (measure->kind == MEASURE_MOMENTS)
        return take_moments(shard, node, pane, measure, in);
    struct value value = bytes_get_value(in);
    if (measure->kind == MEASURE_FIRST || measure->kind == MEASURE_LAST)
        return value_keep(shard, node, (struct value *)(pane->parts + measure->in_sample), &value);
    uint64_t sequence = take_sequence(shard, in, bytes_get_varint(in));
    if (value_is_number(&value))
        pane_add_extreme(node, pane, measure, &value, sequence);
    return true;
}

static void put_pane(struct buffer *out, const struct moment *moment, const struct node *node, const struct pane *pane)
{
    bytes_put_u64(out, (uint64_t)pane->start);
    export_event(out, moment, node->types[0], pane_last(pane));
    bytes_put_varint(out, pane->count);
    bytes_put_u64(out, (uint64_t)pane->first_time);
    bytes_put_u64(out, (uint64_t)pane->last_time);
    for (unsigned i = 0; i < node->aggregation->measure_count; i++) {
        const struct measure *measure = &node->aggregation->measures[i];
        if (measure_is_summary(measure))
            put_summary(out, measure, pane->parts + measure->in_sample);
    }
}

/* A rule that takes over with a shorter window has no use for the oldest panes. */
static bool is_in_next_window(const struct node *node, const struct closing_group *group, nanos start)
{
    return node->aggregation->window != WINDOW_HOPPING || last_deadline(node, start) >= group->turn.value.integer;
}

static bool take_pane(struct shard *shard, struct node *node, struct closing_group *group, nanos start,
                      struct byte_reader *in)
{
    struct arriving event;
    struct row row;
    import_event(in, node->types[0], &event, &row);
    take_sequence(shard, in, event.held.sequence);
    if (!bytes_require(in, !group->newest || (node->aggregation->has_many_panes && !pane_find(shard, group, start))))
        return true;
    struct pane *pane = pane_create(shard, node, group, start, &event.held);
    if (event.copy)
        held_release(shard, event.copy);
    if (!pane)
        return false;
    group->count += pane->count = bytes_get_varint(in);
    pane->first_time = (nanos)bytes_get_u64(in);
    pane->last_time = (nanos)bytes_get_u64(in);
    bool whole = true;
    for (unsigned i = 0; i < node->aggregation->measure_count; i++)
        if (measure_is_summary(&node->aggregation->measures[i]))
            whole &= take_summary(shard, node, pane, &node->aggregation->measures[i], in);
    return whole;
}

static void put_item(struct buffer *out, const struct node *node, const struct item *item)
{
    const struct measure *measure = &node->aggregation->measures[item->measure];
    struct value argument = measure_argument(measure, item->kept);
    bytes_put_u64(out, (uint64_t)item->pane->start);
    bytes_put_varint(out, item->measure);
    bytes_put_varint(out, item->sequence);
    bytes_put_varint(out, measure->kind == MEASURE_FREQUENCIES ? frequency_times(item->kept) : 1);
    bytes_put_value(out, &argument);
}

static bool take_item(struct shard *shard, struct node *node, struct pane *pane, struct byte_reader *in)
{
    uint64_t place = bytes_get_varint(in), sequence = take_sequence(shard, in, bytes_get_varint(in));
    uint64_t times = bytes_get_varint(in);
    struct value argument = bytes_get_value(in);
    if (!bytes_require(in, place < node->aggregation->measure_count))
        return true;
    const struct measure *measure = &node->aggregation->measures[place];
    bool is_sound =
        !measure_is_summary(measure) && times <= pane->count && (times == 1 || measure->kind == MEASURE_FREQUENCIES);
    return !bytes_require(in, is_sound) || pane_add_item(shard, node, pane, measure, &argument, sequence, times);
}

void closing_export(struct buffer *out, const struct moment *moment, const struct node *node, const struct entry *entry,
                    nanos lost_at)
{
    enum part_kind kind = ((const struct part *)entry)->kind;
    const struct pane *pane = kind == PART_ITEM ? ((const struct item *)entry)->pane : (const struct pane *)entry;
    const struct closing_group *group = kind == PART_GROUP ? (const struct closing_group *)entry : pane->group;
    export_key(out, &group->keyed);
    bytes_put_varint(out, kind);
    if (kind == PART_ITEM) {
        put_item(out, node, (const struct item *)entry);
    } else if (kind == PART_PANE) {
        put_pane(out, moment, node, pane);
    } else {
        bool has_deadline = node->aggregation->window == WINDOW_HOPPING && !group->is_idle;
        bytes_put_u64(out, (uint64_t)closing_incomplete_until(node, group, lost_at));
        bytes_put_u64(out, (uint64_t)(has_deadline ? group->turn.value.integer : NO_DEADLINE));
    }
}

/* One with no deadline is looked at as soon as it could be due, since the rule may have been edited. */
static void take_group(struct shard *shard, struct node *node, struct key key, struct byte_reader *in)
{
    nanos incomplete_until = (nanos)bytes_get_u64(in), deadline = (nanos)bytes_get_u64(in);
    if (deadline == NO_DEADLINE)
        deadline = node->aggregation->every ? step_deadline(shard->now, node->aggregation->every) : shard->now;
    struct closing_group *group = in->failed ? NULL : closing_group_create(shard, node, key, deadline);
    if (group)
        group->incomplete_until = incomplete_until;
    else
        closing_mark_incomplete(shard, node, NULL);
}

void closing_import(struct shard *shard, struct node *node, struct byte_reader *in)
{
    struct key key = import_key(in);
    uint64_t kind = bytes_get_varint(in);
    struct keyed_record *found = keyed_find(&shard->records, node, key);
    if (!bytes_require(in, kind <= PART_ITEM && !(kind == PART_GROUP && found)))
        return;
    if (kind == PART_GROUP) {
        take_group(shard, node, key, in);
        return;
    }
    struct closing_group *group = found ? CONTAINER_OF(found, struct closing_group, keyed) : NULL;
    nanos start = (nanos)bytes_get_u64(in);
    if (!group || !is_in_next_window(node, group, start))
        return;
    struct pane *pane = kind == PART_ITEM ? pane_find(shard, group, start) : NULL;
    if (kind == PART_PANE ? !take_pane(shard, node, group, start, in) : pane && !take_item(shard, node, pane, in))
        closing_mark_incomplete(shard, node, group);
}
