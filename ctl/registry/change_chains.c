#include "ctl/registry/chains.h"

#include "base/id_table.h"
#include "base/scope.h"
#include "ctl/registry/change.h"
#include "ctl/registry/type_filter.h"
#include "storage/checkpoint.h"

#include <stdlib.h>

#define MAX_FEEDERS_NAMED 10

/* ---- Depths ---- */

/* The first of the file's rules that is at fault, or NULL. */
static const struct rdl_rule *find_culprit(const struct chain_graph *graph, const struct rdl_unit *unit)
{
    for (const struct rdl_rule *rule = unit->rules; rule && rule < unit->rules + unit->rule_count; rule++)
        for (size_t i = 0; i < graph->culprit_count; i++)
            if (graph->culprits[i]->name.data == rule->name.data)
                return rule;
    return NULL;
}

/* Takes the links of the live rules but those in `ending`, and then those of the file. */
static bool solve(struct chain_plan *plan, const struct rule_index *live, const struct rule_index *ending,
                  const struct rdl_unit *unit, struct error *error)
{
    size_t count = 0, most = live->links.count;
    for (size_t i = 0; i < unit->rule_count; i++)
        most += unit->rules[i].program->emit.count > 0;
    if (!most)
        return true;
    struct chain_link **links = calloc(most, sizeof *links);
    if (!links || !(plan->links = calloc(most, sizeof *plan->links))) {
        free(links);
        return error_no_memory(error);
    }
    const struct rule_link *link;
    TABLE_EACH (link, &live->links)
        if (!rule_index_find_id(ending, link->id))
            plan->links[count++] = *link->link;
    for (size_t i = 0; i < unit->rule_count; i++)
        if (unit->rules[i].program->emit.count)
            plan->links[count++] = program_chain_link(unit->rules[i].program, unit->rules[i].name);
    for (size_t i = 0; i < count; i++)
        links[i] = &plan->links[i];
    bool solved = chain_solve(&plan->graph, links, count, error);
    free(links);
    return solved;
}

bool chains_describe(const struct rule_index *rules, const struct catalog *catalog, const struct program *program,
                     struct buffer *feeders, unsigned *depth, struct error *error)
{
    SCOPED(chain_plan) plan = {{catalog}};
    if (!solve(&plan, rules, &(struct rule_index){0}, &(struct rdl_unit){0}, error))
        return false;
    *depth = 1;
    size_t named = 0;
    for (const struct chain_link *link = plan.links; link && link < plan.links + rules->links.count; link++) {
        bool feeds = false;
        for (unsigned variable = 0; variable < program->variable_count; variable++)
            feeds |= type_takes(catalog, program_type(program, variable), link->emits);
        if (!feeds)
            continue;
        *depth = GREATER(*depth, link->depth + 1);
        if (named++ < MAX_FEEDERS_NAMED)
            buffer_printf(feeders, "%s%.*s", named > 1 ? ", " : "", TEXT_ARGS(link->name));
    }
    if (named > MAX_FEEDERS_NAMED)
        buffer_printf(feeders, " and %zu more", named - MAX_FEEDERS_NAMED);
    return true;
}

/* ---- Homes ---- */

/* One emitted type, in a forest whose trees are the chains. */
struct type_group {
    uint64_t id; /* the address of its feed */
    struct type_group *parent;
    uint16_t home;
    uint64_t home_of; /* the oldest live rule in it that has a home, whose state then stays where it is; or 0 */
};

/* NULL when no rule emits the type. */
static struct type_group *group_of(const struct chain_plan *plan, struct text type)
{
    struct type_group *group = id_table_find(&plan->groups, (uintptr_t)chain_feed_of(&plan->graph, type));
    while (group && group->parent) {
        if (group->parent->parent)
            group->parent = group->parent->parent;
        group = group->parent;
    }
    return group;
}

static struct type_group *join(struct type_group *group, struct type_group *other)
{
    if (group && other && group != other)
        other->parent = group;
    return group ? group : other;
}

/* Joins the groups of all the types that the rule reads or emits. */
static struct type_group *join_types(const struct chain_plan *plan, const struct program *program)
{
    struct text emits = program_emitted_type(program);
    struct type_group *group = emits.length ? group_of(plan, emits) : NULL;
    const struct declaration *type = emits.length ? catalog_find(plan->graph.catalog, emits) : NULL;
    for (; type; type = type->parent)
        group = join(group, group_of(plan, type->source.name));
    for (unsigned variable = 0; variable < program->variable_count; variable++)
        group = join(group, group_of(plan, program_type(program, variable)));
    return group;
}

static void offer_home(const struct chain_plan *plan, const struct rule *rule, const struct program *program)
{
    struct type_group *group = rule && rule->home ? join_types(plan, program) : NULL;
    if (group && (!group->home_of || rule->id < group->home_of))
        group->home = rule->home, group->home_of = rule->id;
}

uint16_t chain_plan_home(const struct chain_plan *plan, const struct rule *rule, const struct program *program)
{
    const struct type_group *group = plan->groups.count ? join_types(plan, program) : NULL;
    return group ? group->home : program_has_state(program) ? rule->home : 0;
}

static bool list_fed_types(const struct chain_plan *plan, struct type_filter *types)
{
    const struct chain_feed *feed;
    TABLE_EACH (feed, &plan->graph.feeds) {
        const struct declaration *type = catalog_find(plan->graph.catalog, feed->type);
        type_filter_add(types, feed->type);
        if (type && type->source.alias.length)
            type_filter_add(types, type->source.alias);
    }
    return !types->failed;
}

static bool list_members(struct change *change, struct error *error)
{
    struct chain_plan *plan = &change->chains;
    const struct chain_feed *feed;
    TABLE_EACH (feed, &plan->graph.feeds) {
        struct type_group *group = malloc(sizeof *group);
        if (group)
            *group = (struct type_group){(uintptr_t)feed, .home = 1 + hash_text(feed->type) % MATCHER_PARTITIONS};
        if (!group || !id_table_add(&plan->groups, group)) {
            free(group);
            return error_no_memory(error);
        }
    }
    SCOPED(type_filter) fed = {0};
    if (!list_fed_types(plan, &fed))
        return error_no_memory(error);
    plan->live.catalog = plan->graph.catalog;
    struct rule *rule;
    TABLE_EACH (rule, &change->registry->rules.by_id)
        if (type_filter_passes(&fed, rule) && !rule_index_find_id(&change->rewritten, rule->id) &&
            !recompiler_add_stored(&plan->live, change->registry->store, rule, error))
            return false;
    return recompiler_flush(&plan->live, error);
}

/* Every rule must be in its group before any group's home is chosen. */
static bool find_homes(struct change *change, struct error *error)
{
    const struct chain_plan *plan = &change->chains;
    const struct rdl_unit *unit = change->unit;
    const struct rule_index *live = &change->registry->rules;
    if (!list_members(change, error))
        return false;
    for (size_t i = 0; i < plan->live.installs.count; i++)
        join_types(plan, plan->live.installs.items[i].program);
    for (size_t i = 0; i < unit->rule_count; i++)
        join_types(plan, unit->rules[i].program);
    for (size_t i = 0; i < plan->live.installs.count; i++)
        offer_home(plan, rule_index_find_id(live, plan->live.installs.items[i].id),
                   plan->live.installs.items[i].program);
    for (size_t i = 0; i < unit->rule_count; i++)
        offer_home(plan, rule_index_find(live, unit->rules[i].name, change->owner), unit->rules[i].program);
    return true;
}

/* ---- A change ---- */

bool change_plan_chains(struct change *change, struct error *error)
{
    struct chain_plan *plan = &change->chains;
    plan->graph.catalog = change->unit->catalog;
    if (solve(plan, &change->registry->rules, &change->rewritten, change->unit, error))
        return !plan->graph.depth || !change->registry->replication || find_homes(change, error);
    if (!plan->graph.culprit_count)
        return false;
    const struct rdl_rule *culprit = find_culprit(&plan->graph, change->unit);
    error_prefix(error, culprit ? "with the live rules" : "with these declarations");
    error->code = FAILURE_CONFLICT;
    if (culprit) {
        struct rdl_diagnostic diagnostic = {culprit->line, culprit->column};
        memcpy(diagnostic.message, error->message, strlen(error->message) + 1);
        buffer_add(&change->diagnostics, &diagnostic, sizeof diagnostic);
    }
    return false;
}

void chain_plan_free(struct chain_plan *plan)
{
    chain_free(&plan->graph);
    free(plan->links);
    id_table_free_all(&plan->groups);
    recompiler_free(&plan->live);
}

static bool add_former(struct change *change, const struct rule *rule, struct buffer *formers, struct error *error)
{
    SCOPED(buffer) source = {0};
    if (!rule_index_link(&change->registry->rules, rule))
        return true;
    if (!store_get_source(change->registry->store, rule->id, &source, error))
        return false;
    former_rule_put(formers, &(struct stored_rule){rule->id, rule->version, rule_name(rule), rule_owner(rule),
                                                   buffer_text(&source), rule->seeded});
    return true;
}

bool change_keep_former_emitters(struct change *change, struct error *error)
{
    const struct registry *registry = change->registry;
    if (!registry->rules.links.count || registry->replication || !registry->settings->event_log)
        return true;
    SCOPED(buffer) formers = {0};
    const struct rule *rule;
    TABLE_EACH (rule, &change->doomed.by_id)
        if (!add_former(change, rule, &formers, error))
            return false;
    for (size_t i = 0; i < change->updates.count; i++)
        if (!add_former(change, change->updates.items[i].rule, &formers, error))
            return false;
    if (formers.length)
        store_put_former_rules(change->batch, change->generation, registry->catalog, buffer_text(&formers));
    return !formers.failed || error_no_memory(error);
}
