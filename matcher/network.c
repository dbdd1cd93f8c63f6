#include "matcher/network.h"

#include "matcher/stages.h"

static bool has_name(const void *item, const void *key)
{
    return text_equal(((const struct event_type *)item)->name, *(const struct text *)key);
}

struct event_type *network_find_type(const struct rete *network, struct text name)
{
    return table_find(&network->types, hash_text(name), has_name, &name);
}

static struct event_type *require_type(struct rete *network, struct text name)
{
    struct event_type *type = network_find_type(network, name);
    if (type)
        return type;
    type = calloc(1, sizeof *type + name.length);
    if (!type || !table_add(&network->types, hash_text(name), type)) {
        free(type);
        return NULL;
    }
    type->name = (struct text){memcpy(type + 1, name.data, name.length), name.length};
    return type;
}

static uint64_t hash_of_tests(const struct expr *tests)
{
    return hash_bytes(tests, expr_size(tests));
}

static bool has_tests(const void *item, const void *key)
{
    return expr_equal(((const struct alpha *)item)->tests, key);
}

/* With many rules on one pair of types, what one variable must equal keeps the other's events from waking them all. */
static void link_implied_tests(struct construction *construction, unsigned variable)
{
    const struct plan *plan = construction->plan;
    for (const struct side *side = plan->sides; side < plan->sides + plan->side_count; side++) {
        const struct expr *literal = side->variable == variable ? plan_implied_literal(plan, side) : NULL;
        if (!literal)
            continue;
        size_t comparison = linker_open(construction->linker, EXPR_COMPARE, ORDER_EQUAL);
        linker_add(construction->linker, side->expr);
        linker_add(construction->linker, literal);
        linker_close(construction->linker, comparison);
    }
}

static size_t alpha_size(const struct expr *tests, bool has_budget)
{
    return sizeof(struct alpha) + expr_size(tests) + has_budget * sizeof(struct work_budget);
}

static struct alpha *create_alpha(struct slab *slab, struct event_type *type, const struct expr *tests)
{
    bool has_budget = code_needs_budget(tests);
    struct alpha *alpha = slab_alloc(slab, alpha_size(tests, has_budget));
    if (!alpha || !VECTOR_RESERVE(&type->fresh, 1) || !table_add(&type->alphas, hash_of_tests(tests), alpha)) {
        slab_free(slab, alpha, alpha_size(tests, has_budget));
        return NULL;
    }
    uint32_t work = code_fixed_work(tests);
    *alpha = (struct alpha){.type = type,
                            .fixed_work = (uint16_t)LESSER(work, UINT16_MAX),
                            .on_lane = work > EVAL_FREE_WORK || code_has_op(tests, EXPR_TIME),
                            .has_budget = has_budget};
    memcpy(alpha->tests, tests, expr_size(tests));
    code_retain(alpha->tests);
    type->fresh.items[type->fresh.count++] = alpha;
    return alpha;
}

struct alpha *network_require_alpha(struct construction *construction, unsigned variable, bool passes_all)
{
    const struct plan *plan = construction->plan;
    struct linker *linker = construction->linker;
    struct event_type *type = construction->types[variable];
    linker_begin(linker);
    linker->places[variable] = 0;
    size_t list = linker_open(linker, EXPR_AND, 0);
    for (size_t i = 0; !passes_all && i < plan->conjuncts.count; i++)
        if (plan_tests_alone(plan, &plan->conjuncts.items[i], variable))
            linker_add(linker, plan->conjuncts.items[i].test);
    if (!passes_all && plan->program->kind == RULE_CURRENT)
        link_implied_tests(construction, variable);
    linker_close(linker, list);
    if (linker->failed)
        return NULL;

    const struct expr *tests = linker_code(linker);
    struct alpha *alpha = table_find(&type->alphas, hash_of_tests(tests), has_tests, tests);
    if (!alpha)
        alpha = create_alpha(&construction->network->slab, type, tests);
    if (alpha)
        alpha->users++;
    else
        linker->failed = !error_no_memory(linker->error);
    return alpha;
}

void network_release_alpha(struct alpha *alpha)
{
    if (--alpha->users)
        return;
    table_remove(&alpha->type->alphas, hash_of_tests(alpha->tests), alpha);
    alpha->type->dead_alphas++;
}

void network_free_alpha(struct rete *network, struct alpha *alpha)
{
    code_release(alpha->tests, &network->patterns);
    slab_free(&network->slab, alpha, alpha_size(alpha->tests, alpha->has_budget));
}

static bool same_output(const void *item, const void *key)
{
    const struct output *a = item, *b = key;
    return a->size == b->size && memcmp(a->types, b->types, a->size) == 0;
}

static void link_list(struct linker *linker, const struct program *program, struct program_list list)
{
    size_t opened = linker_open(linker, EXPR_AND, 0);
    const struct expr *expr = program_first(program, list);
    for (uint32_t i = 0; i < list.count; i++, expr = expr_next(expr))
        linker_add(linker, expr);
    linker_close(linker, opened);
}

static struct output *draft_output(struct construction *construction)
{
    const struct program *program = construction->plan->program;
    struct linker *linker = construction->linker;
    linker_begin(linker);
    memcpy(linker->places, construction->plan->places, sizeof linker->places);
    link_list(linker, program, program->item_names);
    link_list(linker, program, program->items);
    link_list(linker, program, program->group_by);
    if (program->labels.count)
        linker_add(linker, program_first(program, program->labels));
    size_t attribute_bytes = linker->attributes.count * sizeof *linker->attributes.items;
    size_t size = sizeof(struct output) + attribute_bytes + linker->code.length;
    size_t label_room = program->labels.count ? labels_room(program_first(program, program->labels)) : 0;
    struct output *output = linker->failed ? NULL : calloc(1, size + label_room);
    if (!output)
        return NULL;
    memcpy(output->types, construction->types, sizeof output->types);
    output->attribute_count = (uint32_t)linker->attributes.count;
    output->holds_events = construction->terminal != NULL;
    if (attribute_bytes)
        memcpy(output->attributes, linker->attributes.items, attribute_bytes);
    output->names = memcpy((char *)output->attributes + attribute_bytes, linker->code.data, linker->code.length);
    output->items = expr_next(output->names);
    output->group_by = expr_next(output->items);
    if (label_room)
        output->labels = labels_read(expr_next(output->group_by), (char *)output + size);
    output->item_count = program->items.count;
    const struct expr *first = program_first(program, program->items);
    output->whole_events = first->op == EXPR_ATTRIBUTE && !expr_text(first).length;
    output->needs_budget = code_needs_budget(output->items) || code_needs_budget(output->group_by);
    output->fixed_work = code_fixed_work(output->items) + code_fixed_work(output->group_by);
    output->size = size - offsetof(struct output, types);
    output->hash = hash_bytes(output->types, output->size);
    return output;
}

/* An output keeps alive the types and attributes of the whole rule, since its nodes die no later than it does. */
static void count_output_uses(const struct output *output, int change)
{
    for (unsigned variable = 0; variable < RULE_MAX_VARIABLES && output->types[variable]; variable++)
        output->types[variable]->users += (size_t)change;
    for (uint32_t i = 0; i < output->attribute_count; i++) {
        output->attributes[i]->users += (uint32_t)change;
        output->attributes[i]->holders += output->holds_events ? (uint32_t)change : 0;
    }
}

static bool attach_output(struct construction *construction)
{
    struct table *outputs = &construction->network->outputs;
    struct output *draft = draft_output(construction);
    if (!draft)
        return false;
    struct output *output = table_find(outputs, draft->hash, same_output, draft);
    if (!output && table_add(outputs, draft->hash, draft)) {
        output = draft;
        count_output_uses(output, 1);
        code_retain(output->items);
        code_retain(output->group_by);
    } else {
        free(draft);
    }
    if (output)
        output->users++;
    construction->rule->output = output;
    return output;
}

static void release_output(struct rete *network, const struct rule *rule)
{
    struct output *output = (struct output *)rule->output;
    if (--output->users)
        return;
    table_remove(&network->outputs, output->hash, output);
    count_output_uses(output, -1);
    code_release(output->items, &network->patterns);
    code_release(output->group_by, &network->patterns);
    free(output);
}

static bool construct(struct construction *construction, const struct program *program)
{
    struct rete *network = construction->network;
    struct rule *rule = construction->rule;
    if (!plan_make(&network->plan, program))
        return false;
    unsigned variable = 0;
    do {
        construction->types[variable] = require_type(network, program_type(program, variable));
        if (!construction->types[variable])
            return false;
        network->linker.schemas[variable] = &construction->types[variable]->schema;
    } while (++variable < program->variable_count);
    network->linker.spells = plan_has_state(&network->plan) || construction->home;
    if (network->linker.spells)
        return network_build_nodes(construction, attach_output);

    struct alpha *alpha = network_require_alpha(construction, 0, false);
    if (!alpha)
        return false;
    if (!attach_output(construction)) {
        network_release_alpha(alpha);
        return false;
    }
    if (rule->output->needs_budget && !(rule->budget = calloc(1, sizeof *rule->budget))) {
        network_release_alpha(alpha);
        release_output(network, rule);
        return false;
    }
    rule->alpha = alpha;
    outlet_link(&rule->outlet, &alpha->outlets);
    return true;
}

static void free_rule(struct rete *network, struct rule *rule)
{
    if (network->match_counts.cores > 1 && rule->matches_by_core)
        match_counts_give_back(&network->match_counts, rule->matches_by_core);
    slab_free(&network->slab, rule, sizeof *rule + rule->name_length);
}

struct rule *network_add_rule(struct rete *network, const struct rule_install *install, struct error *error)
{
    struct rule *rule = slab_alloc(&network->slab, sizeof *rule + install->name.length);
    if (!rule) {
        error_no_memory(error);
        return NULL;
    }
    *rule = (struct rule){.outlet = {.since = network->generation, .until = GENERATION_NEVER, .kind = OUTLET_FILTER},
                          .id = install->id,
                          .version = install->version,
                          .name_length = (uint32_t)install->name.length};
    memcpy(rule->name, install->name.data, install->name.length);
    if (network->match_counts.cores > 1 && !(rule->matches_by_core = match_counts_take(&network->match_counts))) {
        free_rule(network, rule);
        error_no_memory(error);
        return NULL;
    }

    struct linker *linker = &network->linker;
    linker->patterns = &network->patterns;
    linker->error = error;
    linker->failed = false;
    struct construction construction = {
        network, rule, &network->plan, linker, .seeded = install->seeded, .home = install->home};
    bool emits = install->program->emit.count && !install->never_emits && !network->never_emits;
    construction.emitter = emits ? emitter_create(network, rule, install) : NULL;
    bool built = (construction.emitter || !emits) && construct(&construction, install->program);
    linker_release(linker);
    if (built)
        return rule;
    if (!linker->failed)
        error_no_memory(error);
    error_prefix(error, "rule %.*s", TEXT_ARGS(install->name));
    if (construction.terminal)
        network_release_nodes(network, construction.terminal);
    else
        emitter_free(network, construction.emitter);
    /* No reader gets as far as a rule that was never live. */
    free_rule(network, rule);
    return NULL;
}

void network_retire_rule(struct rete *network, struct rule *rule)
{
    atomic_store_explicit(&rule->outlet.until, network->generation, memory_order_relaxed);
    if (rule->outlet.kind == OUTLET_FILTER)
        network_release_alpha(rule->alpha);
    else
        network_release_nodes(network, rule->terminal);
}

void network_free_rule(struct rete *network, struct rule *rule)
{
    release_output(network, rule);
    free(rule->budget);
    free_rule(network, rule);
}

void network_free_type(struct rete *network, struct event_type *type)
{
    for (size_t i = 0; i < type->indexes.count; i++) {
        struct index *index = type->indexes.items[i];
        for (size_t alpha = 0; alpha < index->alpha_count; alpha++)
            network_free_alpha(network, index->alphas[alpha]);
        index_free(index);
    }
    for (size_t i = 0; i < type->fresh.count; i++)
        network_free_alpha(network, type->fresh.items[i]);
    free(type->indexes.items);
    free(type->fresh.items);
    table_free(&type->alphas);
    schema_free(&type->schema);
    free(type);
}
