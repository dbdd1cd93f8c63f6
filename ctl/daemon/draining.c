#include "ctl/daemon/draining.h"

#include "ctl/cluster/cluster.h"
#include "ctl/daemon/change.h"

/* Beyond any id that a rule is given. */
#define FIRST_COPY_ID ((uint64_t)1 << 62)

struct search {
    struct change *change;
    struct rulebook replaced; /* borrows live rules */
};

static bool copy_if_ended(void *context, const struct rule_install *old)
{
    struct search *search = context;
    struct change *change = search->change;
    struct draining *draining = &change->daemon->draining;
    if (!rulebook_find_id(&search->replaced, old->id) && !rulebook_find_id(&change->doomed, old->id))
        return true;
    struct rule_install copy = {FIRST_COPY_ID + draining->copies++, change->generation, old->name, old->program};
    buffer_add(&change->installs, &copy, sizeof copy);
    return !change->installs.failed &&
           VECTOR_ADD(&draining->rules, (struct draining_rule){copy.id, change->generation});
}

bool draining_begin(struct change *change, struct error *error)
{
    if (!change->daemon->cluster)
        return true;
    struct search search = {change};
    const struct rule_update *updates = (const struct rule_update *)change->updates.data;
    bool whole = true;
    for (size_t i = 0; whole && i < change->updates.length / sizeof *updates; i++)
        whole = !updates[i].rule->version || rulebook_add(&search.replaced, updates[i].rule);
    if (whole && (search.replaced.by_id.count || change->doomed.by_id.count))
        whole = timeline_each_live(cluster_timeline(change->daemon->cluster), change->generation - 1, copy_if_ended,
                                   &search);
    rulebook_forget(&search.replaced);
    return whole || error_no_memory(error);
}

void draining_tend(struct daemon *daemon)
{
    if (!daemon->cluster || pthread_mutex_trylock(&daemon->changing))
        return;
    struct draining *draining = &daemon->draining;
    struct draining_rule *rules = draining->rules.items;
    uint32_t in_effect = cluster_generation_in_effect(daemon->cluster);
    struct buffer ids = {0};
    struct error error;
    size_t count = 0;
    for (; count < draining->rules.count && rules[count].ended <= in_effect; count++)
        buffer_add(&ids, &rules[count].id, sizeof rules->id);
    struct ruleset_change removal = {(uint32_t)daemon->generation, .removals = (const uint64_t *)ids.data, count};
    if (count && !ids.failed && daemon->link && link_change(daemon->link, &removal, &error)) {
        draining->rules.count -= count;
        memmove(rules, rules + count, draining->rules.count * sizeof *rules);
    }
    buffer_free(&ids);
    pthread_mutex_unlock(&daemon->changing);
}
