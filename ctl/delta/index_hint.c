/* An index hint only narrows the members that a generator tries. The steps that it came from are still tested, so a
 * hint can cost time, but cannot admit a wrong member. */
#include "ctl/delta/syntax.h"

struct search {
    struct form *generator;
    uint64_t unbound; /* the variables that have no value yet when the generator starts */
};

static bool is_variable(const struct form *form, uint8_t slot)
{
    return form->kind == FORM_VARIABLE && form->slot == slot;
}

static void offer(struct search *search, struct index_hint hint)
{
    struct index_hint *best = &search->generator->hint;
    if (!(hint.term->free & search->unbound) && (!best->term || hint.kind < best->kind))
        *best = hint;
}

/* A test says that the variable of `source` matches `other`. */
static void consider(struct search *search, const struct form *source, const struct form *other, bool by_name)
{
    uint8_t slot = search->generator->slot;
    const struct form *set = source->left;
    if (source == search->generator)
        offer(search, (struct index_hint){other, by_name, HINT_MATCHES});
    else if (is_variable(set, slot))
        offer(search, (struct index_hint){other, by_name, HINT_HOLDS});
    else if (is_variable(other, slot) && !set->growing && (set->kind == FORM_VARIABLE || set->kind == FORM_CONSTANT))
        offer(search, (struct index_hint){set, by_name, HINT_WITHIN});
}

static void find_matches(struct search *search, const struct form *source, const struct form *steps)
{
    for (const struct form *step = steps; step; step = step->next) {
        if (step->kind == FORM_EXISTS)
            find_matches(search, source, step->left);
        if (step->kind == FORM_EQUAL && is_variable(step->left, source->slot))
            consider(search, source, step->right, step->by_name);
        if (step->kind == FORM_EQUAL && is_variable(step->right, source->slot))
            consider(search, source, step->left, step->by_name);
    }
}

static void find_generators(struct search *search, const struct form *steps)
{
    for (const struct form *step = steps; step; step = step->next) {
        if (step->kind == FORM_EXISTS)
            find_generators(search, step->left);
        if (step->kind == FORM_GENERATOR)
            find_matches(search, step, step->next);
    }
}

void index_hint_choose(struct form *generator)
{
    uint64_t bound = SLOT_BIT(LESSER(generator->slot, generator->label_slot)) - 1;
    find_generators(&(struct search){generator, ~bound}, generator);
}
