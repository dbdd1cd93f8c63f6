#include "ctl/cluster/draining.h"

#include "ctl/registry/change.h"

struct copies {
    struct draining *draining;
    struct timeline *timeline;
    struct change *change;
    struct rule_index replaced; /* borrows live rules */
    struct recompiler filters;
    struct buffer installs;
};

static bool add_copy(struct copies *copies, struct rule_install copy)
{
    struct draining *draining = copies->draining;
    copy.id |= DRAINING_ID_FLAG | (draining->copies++ << DRAINING_ID_SHIFT) % DRAINING_ID_FLAG;
    copy.seeded = false;
    buffer_add(&copies->installs, &copy, sizeof copy);
    return VECTOR_ADD(&draining->rules, (struct draining_rule){copy.id, copies->change->generation});
}

static bool copy_if_ended(void *context, const struct rule_install *old)
{
    struct copies *copies = context;
    bool ends = rule_index_find_id(&copies->replaced, old->id) || rule_index_find_id(&copies->change->doomed, old->id);
    return !ends || add_copy(copies, *old);
}

static bool copy_filter(void *copies, struct rule *rule, const struct program *program, struct error *error)
{
    return add_copy(copies, rule_install_of(rule, program)) || error_no_memory(error);
}

static bool make_copies(struct copies *copies, struct error *error)
{
    struct change *change = copies->change;
    const struct rule_update *updates = change->updates.items;
    bool going = true;
    for (size_t i = 0; going && i < change->updates.count; i++) {
        struct rule *rule = updates[i].rule;
        if (rule->digest.has_state)
            going = rule_index_add(&copies->replaced, rule) || error_no_memory(error);
        else if (rule->version && updates[i].digest.has_state)
            going = recompiler_add_stored(&copies->filters, change->registry->store, rule, error);
    }
    bool ends_any = copies->replaced.by_id.count || change->doomed.by_id.count;
    return going && recompiler_flush(&copies->filters, error) &&
           (!ends_any || timeline_each_live(copies->timeline, change->generation - 1, copy_if_ended, copies) ||
            error_no_memory(error));
}

bool draining_send(struct draining *draining, struct timeline *timeline, struct change *change,
                   struct ruleset_change rules, struct error *error)
{
    struct copies copies = {draining, timeline, change, .filters = {change->registry->catalog, copy_filter, &copies}};
    buffer_add(&copies.installs, rules.installs, rules.install_count * sizeof *rules.installs);
    bool made = make_copies(&copies, error) && (!copies.installs.failed || error_no_memory(error));
    rules.installs = (const struct rule_install *)copies.installs.data;
    rules.install_count = copies.installs.length / sizeof *rules.installs;
    bool sent = made && link_change(change->registry->link, &rules, error);
    rule_index_forget(&copies.replaced);
    recompiler_free(&copies.filters);
    buffer_free(&copies.installs);
    return sent;
}

void draining_tend(struct draining *draining, struct registry *registry, uint32_t in_effect)
{
    if (pthread_mutex_trylock(&registry->changing))
        return;
    struct draining_rule *rules = draining->rules.items;
    struct buffer ids = {0};
    size_t count = 0;
    for (; count < draining->rules.count && rules[count].ended <= in_effect; count++)
        buffer_add(&ids, &rules[count].id, sizeof rules->id);
    struct ruleset_change removal = {(uint32_t)registry->generation, .removals = (const uint64_t *)ids.data, count};
    if (count && !ids.failed && registry->link && link_change(registry->link, &removal, IGNORE_ERROR)) {
        draining->rules.count -= count;
        memmove(rules, rules + count, draining->rules.count * sizeof *rules);
    }
    buffer_free(&ids);
    pthread_mutex_unlock(&registry->changing);
}
