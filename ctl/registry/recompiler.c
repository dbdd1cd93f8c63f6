#include "ctl/registry/recompiler.h"

#include "base/events/rule_id.h"
#include "base/scope.h"
#include "ctl/registry/failure.h"

#define CHUNK_BYTES (4 * MIB)

struct pending {
    struct rule *rule;
    size_t start, end; /* in `sources` */
};

static bool take(struct recompiler *recompiler, struct rule *rule, const struct program *program, struct error *error)
{
    if (recompiler->take)
        return recompiler->take(recompiler->context, rule, program, error);
    return VECTOR_ADD(&recompiler->installs, rule_install_of(rule, program)) || error_no_memory(error);
}

static bool take_unit(struct recompiler *recompiler, struct rdl_unit *unit, const struct pending *rules,
                      struct error *error)
{
    if (!VECTOR_ADD(&recompiler->units, unit)) {
        rdl_unit_free(unit);
        return error_no_memory(error);
    }
    catalog_free(unit->catalog);
    unit->catalog = NULL;
    for (size_t i = 0; i < unit->rule_count; i++)
        if (!take(recompiler, rules[i].rule, unit->rules[i].program, error))
            return false;
    return true;
}

static bool compile(struct recompiler *recompiler, const struct pending *rules, size_t count, struct error *error)
{
    struct text source = {recompiler->sources.data + rules[0].start, rules[count - 1].end - rules[0].start};
    struct rdl_unit *unit =
        rdl_compile(source, &(struct rdl_options){.known = recompiler->catalog, .without_warnings = true});
    if (!unit)
        return error_no_memory(error);
    if (!unit->diagnostic_count && unit->rule_count == count)
        return take_unit(recompiler, unit, rules, error);
    recompiler->broken = count == 1 ? rules->rule : NULL;
    if (count == 1 && rule_id_is_channel(rules->rule->id) && unit->diagnostic_count) {
        error_format(error, FAILURE_CONFLICT, "channel %.*s: %.250s", BRIEFLY(rule_name(rules->rule)),
                     unit->diagnostics[0].message);
    } else if (count == 1) {
        struct text owner = rule_owner(rules->rule);
        error_format(error, FAILURE_CONFLICT, "rule '%.*s'%s%.*s: %.250s", BRIEFLY(rule_name(rules->rule)),
                     owner.length ? " of agent " : "", BRIEFLY(owner),
                     unit->diagnostic_count ? unit->diagnostics[0].message : "its source is not one rule");
    }
    rdl_unit_free(unit);
    /* Halving finds the rule at fault, and parts rules of different owners that have one name. */
    return count > 1 && compile(recompiler, rules, count / 2, error) &&
           compile(recompiler, rules + count / 2, count - count / 2, error);
}

bool recompiler_flush(struct recompiler *recompiler, struct error *error)
{
    if (recompiler->sources.failed || recompiler->pending.failed)
        return error_no_memory(error);
    size_t count = recompiler->pending.length / sizeof(struct pending);
    bool compiled = !count || compile(recompiler, (const struct pending *)recompiler->pending.data, count, error);
    buffer_clear(&recompiler->sources);
    buffer_clear(&recompiler->pending);
    return compiled;
}

bool recompiler_add(struct recompiler *recompiler, struct rule *rule, struct text source, struct error *error)
{
    struct pending pending = {rule, recompiler->sources.length, recompiler->sources.length + source.length};
    buffer_add(&recompiler->pending, &pending, sizeof pending);
    buffer_add_text(&recompiler->sources, source);
    buffer_add_char(&recompiler->sources, '\n');
    return recompiler->sources.length < CHUNK_BYTES || recompiler_flush(recompiler, error);
}

bool recompiler_add_stored(struct recompiler *recompiler, struct store *store, struct rule *rule, struct error *error)
{
    SCOPED(buffer) source = {0};
    return store_get_source(store, rule->id, &source, error) &&
           recompiler_add(recompiler, rule, buffer_text(&source), error);
}

bool recompiler_take_stored(struct recompiler *recompiler, struct store *store, const struct rule_index *rules,
                            struct error *error)
{
    SCOPED(buffer) copy = {0};
    struct stored_rule stored;
    struct rule *rule;
    bool going = true;
    TABLE_EACH (rule, &rules->by_id)
        going = going && store_get_rule(store, rule->id, &copy, &stored, error) &&
                (stored.version != rule->version || recompiler_add(recompiler, rule, stored.source, error));
    return going && recompiler_flush(recompiler, error);
}

void recompiler_free(struct recompiler *recompiler)
{
    for (size_t i = 0; i < recompiler->units.count; i++)
        rdl_unit_free(recompiler->units.items[i]);
    free(recompiler->units.items);
    free(recompiler->installs.items);
    buffer_free(&recompiler->sources);
    buffer_free(&recompiler->pending);
}
