#include "matcher/rete/emission.h"

void emissions_add(struct emissions *emissions, struct emission *emission)
{
    unsigned depth = emission->stage->depths[emissions->side];
    *(emissions->depths >> depth & 1 ? &emissions->last[depth]->next : &emissions->first[depth]) = emission;
    emissions->last[depth] = emission;
    emissions->depths |= 1U << depth;
}

struct emission *emissions_take(struct emissions *emissions, unsigned depth, struct emission *rest)
{
    if (!(emissions->depths >> depth & 1))
        return rest;
    emissions->depths &= ~(1U << depth);
    emissions->last[depth]->next = rest;
    return emissions->first[depth];
}

/* Only agents' rules can have equal names. */
static int compare_rules(const struct rule *a, const struct rule *b)
{
    int order = memcmp(a->name, b->name, LESSER(a->name_length, b->name_length));
    if (!order)
        order = (int)a->name_length - (int)b->name_length;
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

static bool precedes(const struct emission *a, const struct emission *b)
{
    if (a->segment != b->segment)
        return a->segment < b->segment;
    if (!emissions_share_step(a, b))
        return position_compare(&a->trigger, &b->trigger) < 0;
    if (!a->emitter || !b->emitter)
        return b->emitter; /* a loss silences the whole of its step */
    if (a->emitter != b->emitter)
        return compare_rules(a->emitter->rule, b->emitter->rule) < 0;
    int order = position_compare(&a->trigger, &b->trigger);
    for (uint32_t i = 0; !order && i < a->width; i++)
        order = position_compare(&a->events[i], &b->events[i]);
    return order < 0;
}

static struct emission *merge(struct emission *early, struct emission *late)
{
    struct emission *merged, **end = &merged;
    while (early && late) {
        struct emission **least = precedes(late, early) ? &late : &early;
        *end = *least;
        end = &(*least)->next;
        *least = *end;
    }
    *end = early ? early : late;
    return merged;
}

/* A merge sort of the runs that are in order already, which each core's emissions mostly are. */
struct emission *emissions_sort(struct emission *list)
{
    struct emission *sorted[64]; /* each has twice the runs of the one before, or none */
    unsigned levels = 0;
    while (list) {
        struct emission *run = list, *end = list;
        while (end->next && !precedes(end->next, end))
            end = end->next;
        list = end->next;
        end->next = NULL;
        unsigned level = 0;
        for (; level < levels && sorted[level]; level++) {
            run = merge(sorted[level], run);
            sorted[level] = NULL;
        }
        sorted[level] = run;
        levels = GREATER(levels, level + 1);
    }
    for (unsigned level = 0; level < levels; level++)
        list = merge(sorted[level], list);
    return list;
}
