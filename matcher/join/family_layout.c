#include "matcher/join/family_layout.h"

#include "matcher/join/family.h"

void family_link_bounds(struct construction *construction, const struct lookup_plan *opened)
{
    node_end_content(construction);
    link_exprs(construction->linker, NULL, 0);
    link_exprs(construction->linker, NULL, 0);
    link_exprs(construction->linker, opened->known, opened->known_count);
    lookup_link_bounds(construction->linker, opened);
}

/* The chain from a WALK's step on, which `way` leads to. Variables have their places in the order in which they are
 * bound. */
static struct node *require_steps(struct construction *construction, const struct node *step, unsigned bound,
                                  XXH128_hash_t way, struct lookup_plan *opened)
{
    if (step->outlet.kind != OUTLET_WALK)
        return NULL;
    struct lookup_plan lookup;
    struct join_keys keys;
    lookup_plan_make(&lookup, construction->plan, bound, step->variable, 1U << step->variable);
    plan_join_keys(construction->plan, bound, step->variable, &keys);
    construction->linker->places[step->variable] = (uint8_t)__builtin_popcount(bound);
    struct node *next = NULL;
    if (lookup.test_count ? !lookup_plan_open(opened, &lookup)
                          : !(next = require_steps(construction, step->target, bound | 1U << step->variable,
                                                   lineage_of_pair(way, step->host->identity), opened)))
        return NULL;
    struct node draft = node_draft(construction, OUTLET_FAMILY);
    draft.host = step->host;
    draft.target = next;
    link_exprs(construction->linker, keys.known, keys.count);
    if (!next)
        family_link_bounds(construction, opened);
    return node_require(construction, &draft, next ? &next->identity : &way, NULL);
}

struct node *family_require_for_walks(struct construction *construction, unsigned start, struct node *source,
                                      const struct node *first_step, struct lookup_plan *opened)
{
    const expr_list *identity = &construction->plan->identity[start];
    construction->linker->places[start] = 0;
    struct node *steps = require_steps(construction, first_step, 1U << start, source->identity, opened);
    if (!steps)
        return NULL;
    struct node draft = node_draft(construction, OUTLET_FAMILY);
    draft.target = steps;
    link_exprs(construction->linker, identity->items, identity->count);
    return node_require(construction, &draft, &steps->identity, &source->outlets);
}

static void note_change(struct rete *network, struct node *family)
{
    if (family->family.has_changed || family->outlet.until != GENERATION_NEVER)
        return;
    family->family.has_changed = true;
    family->family.next_changed = network->changed_families;
    network->changed_families = family;
}

void family_add(struct rete *network, struct node *family, struct node *member, const struct lookup_plan *opened)
{
    if (!member || member->member.family)
        return;
    member->member.family = family;
    for (unsigned i = 0; i < opened->constant_count; i++)
        member->member.constants[i] = lookup_constant(opened->constants[i]);
    note_change(network, family);
}

void families_forget_dead(struct rete *network)
{
    for (const struct node *node = network->dead_nodes; node; node = node->next_dead)
        if ((node->outlet.kind == OUTLET_ARM || node->outlet.kind == OUTLET_WALK) && node->member.family)
            note_change(network, node->member.family);
}

static int by_constants(const void *first, const void *second)
{
    const double *a = (*(struct node *const *)first)->member.constants;
    const double *b = (*(struct node *const *)second)->member.constants;
    for (unsigned i = 0; i < LOOKUP_MAX_CONSTANTS; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

static void fill_part(struct family_table *table, size_t part, uint32_t from, uint32_t to)
{
    for (unsigned i = 0; i < LOOKUP_MAX_CONSTANTS; i++) {
        struct span span = SPAN_NONE;
        for (struct node **member = table->members + from; member < table->members + to; member++)
            span = (struct span){LESSER(span.low, (*member)->member.constants[i]),
                                 GREATER(span.high, (*member)->member.constants[i])};
        table->parts[part][i] = span;
    }
    if (to - from > FAMILY_FEW) {
        fill_part(table, 2 * part, from, from + (to - from) / 2);
        fill_part(table, 2 * part + 1, from + (to - from) / 2, to);
    }
}

/* NULL for a few members, or when out of memory: they are then all run. */
static struct family_table *make_table(struct node *family)
{
    uint32_t count = 0;
    CHAIN_EACH (outlet, &family->outlets)
        count++;
    size_t parts = 2;
    for (uint32_t largest = count; largest > FAMILY_FEW; largest -= largest / 2)
        parts *= 2;
    struct family_table *table =
        count > FAMILY_FEW ? malloc(sizeof *table + parts * sizeof *table->parts + count * sizeof *table->members)
                           : NULL;
    if (!table)
        return NULL;
    *table = (struct family_table){(struct node **)(table->parts + parts)};
    CHAIN_EACH (outlet, &family->outlets)
        table->members[table->count++] = node_of(outlet);
    qsort(table->members, count, sizeof *table->members, by_constants);
    fill_part(table, 1, 0, count);
    return table;
}

bool family_renew_next(struct rete *network, void **old)
{
    struct node *family = network->changed_families;
    if (!family)
        return false;
    network->changed_families = family->family.next_changed;
    family->family.has_changed = false;
    *old = atomic_exchange_explicit(&family->family.table, make_table(family), memory_order_release);
    return true;
}
