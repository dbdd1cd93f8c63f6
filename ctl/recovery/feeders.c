#include "ctl/recovery/feeders.h"

#include "base/events/chain.h"
#include "base/id_table.h"
#include "base/scope.h"
#include "ctl/registry/failure.h"
#include "storage/checkpoint.h"

bool feeders_leave_out(struct feeders *feeders, struct rule *rule)
{
    return !rule || rule_index_add(&feeders->left_out, rule);
}

/* ---- The live rules that feed others ---- */

static bool is_type(const void *item, const void *type)
{
    return text_equal(*(const struct text *)item, *(const struct text *)type);
}

static bool is_wanted(const struct table *wanted, const struct catalog *catalog, struct text type)
{
    const struct declaration *declaration = catalog_find(catalog, type);
    for (; declaration; declaration = declaration->parent)
        if (table_find(wanted, hash_text(declaration->source.name), is_type, &declaration->source.name))
            return true;
    return table_find(wanted, hash_text(type), is_type, &type);
}

static bool want_types(struct table *wanted, const struct chain_link *link)
{
    for (const struct text *type = link->reads; type < link->reads + link->read_count; type++) {
        if (table_find(wanted, hash_text(*type), is_type, type))
            continue;
        struct text *copy = malloc(sizeof *copy);
        if (copy)
            *copy = *type;
        if (!copy || !table_add(wanted, hash_text(*type), copy)) {
            free(copy);
            return false;
        }
    }
    return true;
}

bool feeders_list(struct feeders *feeders, const struct rule_index *live, const struct catalog *catalog,
                  const struct rule_install *readers, size_t count, struct error *error)
{
    struct table wanted = {0};
    bool whole = true;
    for (size_t i = 0; whole && live->links.count && i < count; i++) {
        struct chain_link link = program_chain_link(readers[i].program, readers[i].name);
        whole = want_types(&wanted, &link);
    }
    for (size_t known = 0; whole && known < wanted.count;) {
        known = wanted.count;
        const struct rule_link *link;
        TABLE_EACH (link, &live->links)
            if (whole && !rule_index_find_id(&feeders->rules, link->id) &&
                !rule_index_find_id(&feeders->left_out, link->id) && is_wanted(&wanted, catalog, link->link->emits))
                whole = want_types(&wanted, link->link) &&
                        rule_index_add_copy(&feeders->rules, rule_index_find_id(live, link->id));
    }
    id_table_free_all(&wanted);
    return whole || error_no_memory(error);
}

/* Some kinds of state may come from any time in the past. */
static nanos span_of(const struct rule_install *rule)
{
    const struct program *program = rule->program;
    if (program->suppress > 0 || program->window == WINDOW_SESSION || program->consumed)
        return NANOS_MAX;
    return program->kind == RULE_FILTER ? 0 : program->within == PROGRAM_NO_DURATION ? NANOS_MAX : program->within;
}

static bool find_reach(struct feeders *feeders, const struct catalog *catalog, struct error *error)
{
    size_t count = feeders->installs.count;
    struct chain_link *links = calloc(count + 1, sizeof *links), **pointers = calloc(count + 1, sizeof *pointers);
    for (size_t i = 0; links && pointers && i < count; i++) {
        const struct rule_install *rule = &feeders->installs.items[i];
        *(pointers[i] = &links[i]) = program_chain_link(rule->program, rule->name);
        links[i].span = span_of(rule);
    }
    struct chain_graph graph = {catalog};
    bool solved = links && pointers ? chain_solve(&graph, pointers, count, error) : error_no_memory(error);
    const struct chain_feed *feed;
    TABLE_EACH (feed, &graph.feeds)
        feeders->reach = GREATER(feeders->reach, feed->reach);
    chain_free(&graph);
    free(links);
    free(pointers);
    return solved;
}

/* They keep their ids and versions, so what they emit is known by the same ids as it was live. */
bool feeders_compile(struct feeders *feeders, struct store *store, const struct catalog *catalog, struct error *error)
{
    if (!feeders->rules.by_id.count)
        return true;
    feeders->compiled.catalog = catalog;
    if (!recompiler_take_stored(&feeders->compiled, store, &feeders->rules, error))
        return false;
    if (feeders->compiled.installs.count != feeders->rules.by_id.count)
        return error_set_code(error, FAILURE_UNAVAILABLE, "a rule that feeds these has just changed; try again");
    feeders->oldest = UINT32_MAX;
    for (size_t i = 0; i < feeders->compiled.installs.count; i++) {
        const struct rule_install *live = &feeders->compiled.installs.items[i];
        if (!VECTOR_ADD(&feeders->installs,
                        (struct rule_install){live->id, live->version, live->name, live->program, .only_emits = true}))
            return error_no_memory(error);
        feeders->oldest = LESSER(feeders->oldest, live->version);
        feeders->newest = GREATER(feeders->newest, live->version);
        feeders->fingerprint += hash_combine(live->id, live->version);
    }
    return find_reach(feeders, catalog, error);
}

/* ---- Those that have ended ---- */

static bool take_former(void *context, const struct stored_rule *rule, uint32_t ended, const struct catalog *catalog,
                        struct error *error)
{
    struct feeders *feeders = context;
    struct rdl_unit *unit = rdl_compile(rule->source, &(struct rdl_options){catalog});
    if (!unit || !VECTOR_ADD(&feeders->units, unit)) {
        rdl_unit_free(unit);
        return error_no_memory(error);
    }
    if (unit->rule_count != 1)
        return error_set(error, "an earlier version of rule '%.*s' does not compile", BRIEFLY(rule->name));
    struct rule_install install = {rule->id,     rule->version,      unit->rules->name, unit->rules->program,
                                   rule->seeded, .only_emits = true, .ended = ended};
    return VECTOR_ADD(&feeders->installs, install) || error_no_memory(error);
}

bool feeders_read_former(struct feeders *feeders, struct store *store, uint32_t generation, struct error *error)
{
    return store_each_former_rule(store, generation, take_former, feeders, error);
}

void feeders_free(struct feeders *feeders)
{
    for (size_t i = 0; i < feeders->units.count; i++)
        rdl_unit_free(feeders->units.items[i]);
    free(feeders->units.items);
    free(feeders->installs.items);
    recompiler_free(&feeders->compiled);
    rule_index_forget(&feeders->left_out);
    rule_index_free(&feeders->rules);
}
