/* Making and publishing a ruleset's views. */
#include "matcher/alpha/row_plans.h"
#include "matcher/ruleset_inside.h"
#include "matcher/stages.h"

static bool add_type(struct view *view, const struct event_type *type)
{
    struct named_route *named = REGION_NEW(&view->region, struct named_route, 1);
    index_ref *roots = REGION_NEW(&view->region, index_ref, type->indexes.count + 1);
    if (!named || !roots)
        return false;
    for (size_t i = 0; i < type->indexes.count; i++)
        roots[i] = type->indexes.items[i]->root;
    named->name = type->name;
    named->route = (struct route){
        .binder = binder_create(&view->region, &type->schema), .roots = roots, .sources = &type->sources};
    view->reads_udp |= named->route.binder && named->route.binder->reads_udp;
    view->reads_whole |= named->route.binder && named->route.binder->whole_slot != NO_SLOT;
    view->reads_tables |= named->route.binder && named->route.binder->tables.generation;
    return named->route.binder && table_add(&view->by_name, hash_text(type->name), named);
}

static bool add_declaration(struct view *view, const struct declaration *declaration, struct routes *result)
{
    struct route routes[ROUTES_MAX];
    uint32_t count = 0;
    for (const struct declaration *type = declaration; type; type = type->parent) {
        const struct text names[] = {type->source.name, type->source.alias};
        for (size_t i = 0; i < (text_equal(names[0], names[1]) ? 1 : 2); i++) {
            struct routes named = view_undeclared_routes(view, names[i]);
            if (!named.count)
                continue;
            routes[count] = named.routes[0];
            if (!binder_declare(&view->region, routes[count].binder, declaration, &routes[count].declared))
                return false;
            count++;
        }
    }
    *result = (struct routes){region_copy(&view->region, routes, count * sizeof *routes), count};
    return result->routes;
}

static bool fill_view(struct view *view, const struct rete *network)
{
    const struct event_type *type;
    TABLE_EACH (type, &network->types)
        if (type->indexes.count && !add_type(view, type))
            return false;
    struct routes *by_declaration = REGION_NEW(&view->region, struct routes, catalog_count(view->catalog));
    view->by_declaration = by_declaration;
    for (size_t i = 0; by_declaration && i < catalog_count(view->catalog); i++) {
        const struct declaration *declaration = catalog_at(view->catalog, i);
        if (declaration->current == declaration && !add_declaration(view, declaration, &by_declaration[i]))
            return false;
    }
    return by_declaration;
}

static bool name_plan(struct view *view, struct text type, const struct row_plan *plan)
{
    struct named_plan *named = region_copy(&view->region, &(struct named_plan){type, plan}, sizeof *named);
    return named && table_add(&view->plans.by_name, hash_text(type), named);
}

/* `declaration` is NULL for an undeclared type. */
static bool add_plan(struct view *view, struct text type, const struct declaration *declaration,
                     const struct route *route, struct clock_paths paths)
{
    if (!row_plan_is_possible(route->binder, declaration, paths))
        return true;
    struct planned_route *planned = REGION_NEW(&view->region, struct planned_route, 1);
    if (!planned || !row_plan_compile(&view->region, route->binder, declaration, paths, &planned->plan) ||
        !name_plan(view, type, &planned->plan))
        return false;
    planned->route = *route;
    if (!declaration)
        return true;
    view->plans.by_declaration[declaration->index] = &planned->plan;
    if (catalog_find_fingerprint(view->catalog, declaration->fingerprint) == declaration)
        *row_plans_cell(&view->plans, declaration->fingerprint) = &planned->plan;
    struct text alias = declaration->source.alias;
    return !alias.length || text_equal(alias, type) || name_plan(view, alias, &planned->plan);
}

static bool add_plans(struct view *view, const struct ruleset_options *options)
{
    size_t count = catalog_count(view->catalog), planned = 0, capacity = 1;
    for (size_t i = 0; i < count; i++)
        planned += view->by_declaration[i].count == 1;
    while (capacity < planned * 4)
        capacity *= 2;
    view->plans.by_declaration = REGION_NEW(&view->region, const struct row_plan *, count);
    view->plans.by_fingerprint = REGION_NEW(&view->region, const struct row_plan *, capacity);
    view->plans.fingerprint_mask = (uint32_t)capacity - 1;
    struct clock_paths paths = {text_of(options->time_path ? options->time_path : ""),
                                text_of(options->source_path ? options->source_path : "")};
    bool added = !view->region.failed;
    for (size_t i = 0; added && i < count; i++) {
        const struct declaration *declaration = catalog_at(view->catalog, i);
        if (view->by_declaration[i].count == 1 && catalog_find(view->catalog, declaration->source.name) == declaration)
            added = add_plan(view, declaration->source.name, declaration, view->by_declaration[i].routes, paths);
    }
    const struct named_route *named;
    TABLE_EACH (named, &view->by_name)
        if (added && !catalog_find(view->catalog, named->name))
            added = add_plan(view, named->name, NULL, &named->route, paths);
    return added;
}

static bool renew_scratch(struct ruleset *ruleset)
{
    struct pattern_set *patterns = &ruleset->network.patterns;
    for (unsigned core = 0; patterns->scratch_changed && core < ruleset->options.evaluator_count; core++) {
        hs_scratch_t *clone = NULL;
        if (hs_clone_scratch(patterns->scratch, &clone) != HS_SUCCESS)
            return false;
        hs_scratch_t *old = atomic_exchange(&ruleset->options.evaluators[core].scan_scratch, clone);
        ruleset_discard(ruleset, (struct garbage){GARBAGE_SCRATCH, old});
    }
    patterns->scratch_changed = false;
    return true;
}

static bool find_shape(struct ruleset *ruleset, struct view *view, const struct view *last, struct error *error)
{
    view->shape = last->shape;
    if (view->generation == last->generation)
        return true;
    view->before_change = last;
    view->shape.side = !last->shape.side;
    return stages_find_depths(&ruleset->network, view->catalog, &view->shape, error);
}

struct view *view_create(struct ruleset *ruleset, const struct catalog *catalog, uint32_t generation,
                         struct error *error)
{
    const struct view *last = ruleset_view(ruleset);
    struct view *view = malloc(sizeof *view);
    if (view) {
        *view = (struct view){last ? last->serial + 1 : 1, generation, catalog, ruleset->prefilter};
        if (last && !find_shape(ruleset, view, last, error)) {
            view_free(view);
            return NULL;
        }
        if (fill_view(view, &ruleset->network) && add_plans(view, &ruleset->options) && renew_scratch(ruleset))
            return view;
    }
    view_free(view);
    error_no_memory(error);
    return NULL;
}

void view_publish(struct ruleset *ruleset, struct view *view)
{
    ruleset_discard(ruleset, (struct garbage){GARBAGE_VIEW, (void *)ruleset_view(ruleset)});
    ruleset->unreachable = ruleset->garbage.count;
    /* Release: a lane that sees the view sees every rule, node and index that was made for it. */
    atomic_store_explicit(&ruleset->view, view, memory_order_release);
}

bool ruleset_publish(struct ruleset *ruleset, struct error *error)
{
    struct view *view = view_create(ruleset, ruleset->catalog, ruleset->generation, error);
    if (view)
        view_publish(ruleset, view);
    return view;
}

void view_free(struct view *view)
{
    if (!view)
        return;
    table_free(&view->by_name);
    table_free(&view->plans.by_name);
    region_free(&view->region);
    free(view);
}
