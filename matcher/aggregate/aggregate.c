#include "matcher/aggregate/aggregate.h"

#include "matcher/aggregate/heap.h"
#include "matcher/aggregate/moments.h"
#include "matcher/aggregate/sum.h"

#include <math.h>

struct aggregate_spec aggregate_spec_of(const struct expr *aggregate)
{
    struct aggregate_spec spec = {aggregate->op};
    if (aggregate->op == EXPR_PREV || aggregate->op == EXPR_TOP)
        spec.parameter = aggregate->op == EXPR_PREV ? expr_events_back(aggregate) : aggregate->detail;
    if (aggregate->op == EXPR_PERCENTILE) {
        /* As a decimal, so that 99.9% of 1000 is 999 however the double was rounded. */
        struct value percent = expr_literal(expr_next(aggregate + 1));
        spec.parameter = (uint64_t)llround(value_as_double(&percent) * 1e9);
    }
    return spec;
}

void *aggregate_scratch(struct evaluator *evaluator, size_t size)
{
    void *room = arena_alloc(&evaluator->scratch, size);
    evaluator->faulted |= !room;
    return room;
}

static struct value sum_of(const struct value *values, size_t count, bool average)
{
    struct sum_of_doubles doubles = {0};
    struct running_sum sum = {.doubles = &doubles};
    for (size_t i = 0; i < count; i++)
        sum_change(&sum, &values[i], 1);
    return sum_result(&sum, average);
}

static struct value extreme_of(const struct value *values, size_t count, enum order beats)
{
    const struct value *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (value_is_number(&values[i]) && (!best || order_of_numbers(&values[i], best) == beats))
            best = &values[i];
    return best ? *best : value_unknown();
}

static struct value deviation_of(struct evaluator *evaluator, const struct value *values, size_t count)
{
    struct limb_range range = {0, 1};
    for (size_t i = 0; i < count; i++)
        if (value_is_number(&values[i]))
            range = limb_range_union(range, moments_range_of(&values[i]));
    struct moments *moments = aggregate_scratch(evaluator, moments_size(range));
    if (moments)
        moments_init(moments, range);
    for (size_t i = 0; moments && i < count; i++)
        if (value_is_number(&values[i]))
            moments_change(moments, &values[i], 1);
    return moments_deviation(moments);
}

static struct value percentile_of(struct evaluator *evaluator, const struct value *values, size_t count,
                                  uint64_t parameter)
{
    struct heap_node *nodes = aggregate_scratch(evaluator, count * sizeof *nodes), *heap = NULL;
    size_t numbers = 0;
    for (size_t i = 0; nodes && i < count; i++) {
        if (value_is_number(&values[i])) {
            nodes[numbers] = (struct heap_node){values[i], (int64_t)i};
            heap_add(&heap, &nodes[numbers++], ORDER_LESS);
        }
    }
    for (uint64_t rank = percentile_rank(parameter, numbers); heap && rank > 1; rank--)
        heap_pop(&heap, ORDER_LESS);
    return heap ? heap->value : value_unknown();
}

static struct value list_of(struct evaluator *evaluator, const struct value *values, size_t count)
{
    struct value *items = aggregate_scratch(evaluator, count * sizeof *items);
    size_t length = 0;
    for (size_t i = 0; items && i < count; i++)
        if (value_is_scalar(&values[i]))
            items[length++] = values[i];
    return items ? value_list(items, length) : value_unknown();
}

/* Makes a heap of the different scalars, the most frequent on top, and returns how many. Each has its frequency as its
 * value, and the place where it first stands, negated, as its order. */
static size_t rank_values(struct evaluator *evaluator, const struct value *values, size_t count,
                          struct heap_node **heap)
{
    size_t capacity = 2, different = 0;
    while (capacity < 2 * count)
        capacity *= 2;
    struct heap_node *slots = aggregate_scratch(evaluator, capacity * sizeof *slots);
    for (size_t i = 0; slots && i < capacity; i++)
        slots[i].value = value_int(0);
    for (size_t i = 0; slots && i < count; i++) {
        if (!value_is_scalar(&values[i]))
            continue;
        size_t at = value_hash(&values[i]) & (capacity - 1);
        while (slots[at].value.integer && value_compare(&values[-slots[at].order], &values[i]) != ORDER_EQUAL)
            at = (at + 1) & (capacity - 1);
        if (slots[at].value.integer++) {
            heap_promote(heap, &slots[at], ORDER_GREATER);
        } else {
            slots[at].order = -(int64_t)i;
            heap_add(heap, &slots[at], ORDER_GREATER);
            different++;
        }
    }
    return different;
}

static struct value top_of(struct evaluator *evaluator, const struct value *values, size_t count, size_t most)
{
    struct heap_node *heap = NULL;
    size_t different = rank_values(evaluator, values, count, &heap), length = 0;
    struct value *items = aggregate_scratch(evaluator, LESSER(different, most) * sizeof *items);
    while (items && heap && length < most)
        items[length++] = values[-heap_pop(&heap, ORDER_GREATER)->order];
    return items ? value_list(items, length) : value_unknown();
}

struct value aggregate_of(struct evaluator *evaluator, struct aggregate_spec spec, const struct value *values,
                          size_t count)
{
    switch (spec.op) {
    case EXPR_COUNT:
        return value_int((int64_t)count);
    case EXPR_SUM:
    case EXPR_AVG:
        return sum_of(values, count, spec.op == EXPR_AVG);
    case EXPR_MIN:
    case EXPR_MAX:
        return extreme_of(values, count, spec.op == EXPR_MIN ? ORDER_LESS : ORDER_GREATER);
    case EXPR_DISTINCT:
        return value_int((int64_t)rank_values(evaluator, values, count, &(struct heap_node *){NULL}));
    case EXPR_FIRST:
    case EXPR_LAST:
        return count ? values[spec.op == EXPR_FIRST ? 0 : count - 1] : value_unknown();
    case EXPR_STDDEV:
        return deviation_of(evaluator, values, count);
    case EXPR_PERCENTILE:
        return percentile_of(evaluator, values, count, spec.parameter);
    case EXPR_COLLECT:
        return list_of(evaluator, values, count);
    case EXPR_TOP:
        return top_of(evaluator, values, count, spec.parameter);
    default:
        return value_unknown();
    }
}
