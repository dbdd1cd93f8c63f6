/* Aggregates, each worked out afresh from all the events of its window. */
#include "tests/property/model.h"

#include <math.h>
#include <stdlib.h>

#define UNKNOWN value_unknown()

static struct value argument_at(const struct term *term, const struct binding *binding, size_t position)
{
    struct binding at = *binding;
    at.events[term->variable] = binding->spans[term->variable].events[position];
    return evaluate(term->operands[0], &at);
}

/* The argument's values that pass, in order of entry. */
static struct value *gather(const struct term *term, const struct binding *binding,
                            bool (*passes)(const struct value *), uint32_t *count)
{
    size_t events = binding->spans[term->variable].count;
    struct value *values = world_alloc(binding->world, (events + 1) * sizeof *values);
    *count = 0;
    for (size_t i = 0; i < events; i++) {
        values[*count] = argument_at(term, binding, i);
        *count += passes(&values[*count]);
    }
    return values;
}

/* In `every D` windows the events' own times decide, and then entry. */
static struct value at_either_end(const struct term *term, const struct binding *binding)
{
    struct span span = binding->spans[term->variable];
    size_t chosen = 0;
    for (size_t i = 1; i < span.count; i++) {
        bool earlier = binding->periodic && span.events[i]->stamp < span.events[chosen]->stamp;
        if (earlier == (term->op == OP_FIRST))
            chosen = i;
    }
    return span.count ? argument_at(term, binding, chosen) : UNKNOWN;
}

static struct value by_frequency(const struct term *term, const struct binding *binding)
{
    uint32_t count, different = 0;
    struct value *values = gather(term, binding, value_is_scalar, &count);
    size_t *tallies = world_alloc(binding->world, count * sizeof *tallies);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t first = 0;
        while (first < different && !values_match(values[first], values[i]))
            first++;
        if (first == different)
            values[different++] = values[i];
        tallies[first]++;
    }
    if (term->op == OP_DISTINCT)
        return value_int(different);
    uint32_t length = LESSER(different, (uint32_t)term->operands[1]->literal.integer);
    struct value *top = world_alloc(binding->world, length * sizeof *top);
    for (uint32_t place = 0; place < length; place++) {
        uint32_t best = 0;
        for (uint32_t i = 1; i < different; i++)
            best = tallies[i] > tallies[best] ? i : best;
        top[place] = values[best];
        tallies[best] = 0;
    }
    return value_list(top, length);
}

static int ascending(const void *a, const void *b)
{
    return number_order(*(const struct value *)a, *(const struct value *)b);
}

/* Wide enough for exact sums of the numbers that the generator sums. */
static __float128 wide(struct value number)
{
    return number.kind == VALUE_INT ? (__float128)number.integer : number.real;
}

static struct value of_numbers(const struct term *term, const struct binding *binding)
{
    uint32_t count;
    struct value *numbers = gather(term, binding, value_is_number, &count);
    if (count < (term->op == OP_STDDEV ? 2 : 1))
        return UNKNOWN;
    qsort(numbers, count, sizeof *numbers, ascending);
    __float128 sum = 0, squares = 0;
    bool whole = true;
    for (uint32_t i = 0; i < count; i++) {
        sum += wide(numbers[i]);
        whole &= numbers[i].kind == VALUE_INT;
    }
    switch (term->op) {
    case OP_SUM:
        return whole ? value_int((int64_t)sum) : value_double((double)sum);
    case OP_AVG:
        return value_double((double)sum / count);
    case OP_STDDEV:
        for (uint32_t i = 0; i < count; i++)
            squares += (wide(numbers[i]) - sum / count) * (wide(numbers[i]) - sum / count);
        return value_double(sqrt((double)(squares / (count - 1))));
    case OP_PERCENTILE:
        return numbers[(size_t)fmax(1, ceil(value_as_double(&term->operands[1]->literal) * count / 100)) - 1];
    default:
        return numbers[term->op == OP_MIN ? 0 : count - 1];
    }
}

struct value evaluate_aggregate(const struct term *term, const struct binding *binding)
{
    size_t events = binding->spans[term->variable].count, back;
    uint32_t count;
    const struct value *values;
    switch (term->op) {
    case OP_COUNT:
        return value_int((int64_t)events);
    case OP_WINDOW_START:
        return value_double((double)binding->window_start / 1e9);
    case OP_PREV:
        back = term->count > 1 ? (size_t)term->operands[1]->literal.integer : 1;
        return events > back ? argument_at(term, binding, events - 1 - back) : UNKNOWN;
    case OP_FIRST:
    case OP_LAST:
        return at_either_end(term, binding);
    case OP_DISTINCT:
    case OP_TOP:
        return by_frequency(term, binding);
    case OP_COLLECT:
        values = gather(term, binding, value_is_scalar, &count);
        return value_list(values, count);
    default:
        return of_numbers(term, binding);
    }
}
