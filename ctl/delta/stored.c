#include "ctl/delta/stored.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "ctl/delta/query.h"

#define BURST_STEPS 1024

struct stored_edges {
    struct delta *delta;
    struct rdl_unit *unit;
    struct rule_install rules[DELTA_MAX_PATTERNS];
    struct replayer *replayer;
    bool failed;
    struct error failure;
};

/* What the rule calls each part: as one attribute, and as a path. RDL, unlike `event_find`, tells the two apart. */
static const char *const part_names[EDGE_PARTS][2] = {{"f", "fp"}, {"l", "lp"}, {"t", "tp"}};

static void write_item(struct buffer *out, struct text path, bool nested, const char *name)
{
    buffer_add_string(out, " e.`");
    for (size_t i = 0; i < path.length; i++)
        buffer_add_text(out, nested && path.data[i] == '.' ? TEXT("`.`") : (struct text){path.data + i, 1});
    buffer_printf(out, "` as %s,", name);
}

static void write_rule(struct buffer *out, size_t number, const struct edge_pattern *pattern,
                       const struct declaration *declared)
{
    buffer_printf(out, "\nrule edges%zu onEvent `%.*s` e getData", number, TEXT_ARGS(pattern->type));
    for (size_t part = 0; part < EDGE_PARTS; part++) {
        struct text path = pattern->paths[part];
        if (!path.length)
            continue;
        bool dotted = memchr(path.data, '.', path.length);
        bool is_field = declared && declaration_find_field(declared, path, 0) >= 0;
        if (!dotted || !declared || is_field)
            write_item(out, path, false, part_names[part][0]);
        if (dotted && !is_field)
            write_item(out, path, true, part_names[part][1]);
    }
    out->length -= !out->failed; /* the last comma */
}

static bool compile_rules(struct stored_edges *stored, const struct catalog *catalog, struct error *error)
{
    SCOPED(buffer) source = {0};
    for (size_t i = 0; i < stored->delta->pattern_count; i++)
        write_rule(&source, i, &stored->delta->patterns[i], catalog_find(catalog, stored->delta->patterns[i].type));
    const struct rdl_unit *unit = stored->unit =
        source.failed ? NULL : rdl_compile(buffer_text(&source), &(struct rdl_options){catalog});
    if (!unit)
        return error_no_memory(error);
    if (unit->diagnostic_count)
        return error_set_code(error, DELTA_BAD_QUERY, "edges: %s", unit->diagnostics->message);
    for (size_t i = 0; i < unit->rule_count; i++)
        stored->rules[i] = (struct rule_install){i + 1, 1, unit->rules[i].name, unit->rules[i].program};
    return true;
}

static void add_edges(struct delta *delta, const struct notification *notification)
{
    const struct value *values[EDGE_PARTS];
    for (size_t part = 0; part < EDGE_PARTS; part++) {
        values[part] = value_member(&notification->data, text_of(part_names[part][0]));
        if (!values[part] || values[part]->kind == VALUE_UNKNOWN)
            values[part] = value_member(&notification->data, text_of(part_names[part][1]));
    }
    edges_add(delta, notification->rule_id - 1, values);
}

/* The pipeline is below this on the stack, so a limit must not jump past it. */
static void take_match(void *context, const struct notification *notification)
{
    struct stored_edges *stored = context;
    stored->failed =
        stored->failed || !BUDGET_RUN(&stored->delta->budget, add_edges(stored->delta, notification), &stored->failure);
}

static bool from_store(struct error *error)
{
    return error_recode(error, error->code == STORE_EXPIRED ? DELTA_EXPIRED : DELTA_FAILED);
}

static bool start(struct stored_edges *stored, struct replay_options options, struct error *error)
{
    if (!compile_rules(stored, options.catalog, error))
        return false;
    options.catalog = stored->unit->catalog;
    options.rules = stored->rules;
    options.rule_count = stored->unit->rule_count;
    options.hindsight = true;
    options.notify = take_match;
    options.context = stored;
    struct log_cut first = LOG_CUT_START, end = LOG_CUT_START;
    return (time_find_start(options.store, options.range.since, &first.position, error) &&
            log_cut_update(options.store, &end, error) &&
            (stored->replayer = replayer_create(&options, &(struct checkpoint){first}, error)) &&
            replayer_aim(stored->replayer, end, error)) ||
           from_store(error);
}

struct stored_edges *stored_edges_open(struct delta *delta, const struct replay_options *options, struct error *error)
{
    struct stored_edges *stored = NEW(struct stored_edges, error, delta);
    if (stored && start(stored, *options, error))
        return stored;
    stored_edges_free(stored);
    return NULL;
}

void stored_edges_free(struct stored_edges *stored)
{
    if (!stored)
        return;
    replayer_free(stored->replayer);
    if (stored->unit)
        rdl_unit_free(stored->unit);
    free(stored);
}

enum replay_step stored_edges_step(struct stored_edges *stored, struct error *error)
{
    enum replay_step step = replayer_step(stored->replayer, error);
    if (step == REPLAY_FAILED) {
        from_store(error);
        return step;
    }
    if (step == REPLAY_DONE) {
        replayer_finish(stored->replayer);
        stored->delta->tally.gaps = replayer_facts(stored->replayer).after_gap;
    }
    if (stored->failed)
        *error = stored->failure;
    struct budget *budget = &stored->delta->budget;
    return !stored->failed && BUDGET_RUN(budget, budget_spend(budget, BURST_STEPS), error) ? step : REPLAY_FAILED;
}
