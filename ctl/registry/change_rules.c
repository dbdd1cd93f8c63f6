/* Working out what a rule file changes. */
#include "base/events/rule_id.h"
#include "base/scope.h"
#include "ctl/registry/change.h"
#include "ctl/registry/disabling.h"
#include "ctl/registry/type_filter.h"
#include "storage/checkpoint.h"

#include <stdlib.h>

static bool fail_with_diagnostics(struct change *change, enum failure failure, struct error *error)
{
    if (change->diagnostics.failed)
        return error_no_memory(error);
    const struct rdl_diagnostic *first = (const struct rdl_diagnostic *)change->diagnostics.data;
    return error_set_code(error, failure, "%.100s%s%u:%u: %s", first->file ? first->file : "", first->file ? ":" : "",
                          first->line, first->column, first->message);
}

bool change_compile(struct change *change, struct text source, bool replace_types, struct error *error)
{
    return change_compile_files(change, &(struct rdl_file){NULL, source}, 1, replace_types, error);
}

bool change_compile_files(struct change *change, const struct rdl_file *files, size_t count, bool replace_types,
                          struct error *error)
{
    struct rdl_unit *unit = change->unit =
        rdl_compile_files(files, count, &(struct rdl_options){change->registry->catalog, replace_types});
    if (!unit || !change->batch)
        return error_no_memory(error);
    if (!unit->diagnostic_count)
        return true;
    buffer_add(&change->diagnostics, unit->diagnostics, unit->diagnostic_count * sizeof *unit->diagnostics);
    return fail_with_diagnostics(change, FAILURE_BAD_RULES, error);
}

/* Empty unless the file's rule is to be disabled. */
static struct text own_text_of(const struct change *change, const struct rdl_rule *compiled)
{
    return change->own_texts ? change->own_texts[compiled - change->unit->rules] : TEXT("");
}

static bool is_to_be_disabled(const struct change *change, struct text name, struct text owner)
{
    const struct rule *live = rule_index_find(&change->registry->rules, name, owner);
    return change->switching ? change->switching == SWITCH_OFF : live && live->digest.is_disabled;
}

/* A stand-in that was compiled again, for a declaration or a chain, would lose the text of its rule. */
static bool uses_stand_in_type(const struct change *change)
{
    const struct rdl_unit *unit = change->unit;
    const struct text reserved = TEXT(STAND_IN_TYPE);
    for (const struct rdl_rule *rule = unit->rules; rule && rule < unit->rules + unit->rule_count; rule++)
        if (text_equal(program_type(rule->program, 0), reserved) ||
            text_equal(program_emitted_type(rule->program), reserved))
            return true;
    return catalog_find(unit->catalog, reserved) != NULL;
}

/* A rule stays disabled through an edit, until it is enabled. */
static bool put_in_stand_ins(struct change *change, struct text owner, struct error *error)
{
    struct rdl_unit *unit = change->unit;
    SCOPED(buffer) source = {0};
    if (uses_stand_in_type(change))
        return error_set_code(error, FAILURE_BAD_RULES, "the type " STAND_IN_TYPE " is reserved; choose another");
    for (const struct rdl_rule *rule = unit->rules; rule && rule < unit->rules + unit->rule_count; rule++)
        if (is_to_be_disabled(change, rule->name, owner))
            stand_in_write(&source, rule);
    if (!source.length && !source.failed)
        return true;
    change->stand_ins = rdl_compile(buffer_text(&source), &(struct rdl_options){.without_warnings = true});
    change->own_texts = calloc(unit->rule_count + 1, sizeof *change->own_texts);
    if (source.failed || !change->stand_ins || !change->own_texts)
        return error_no_memory(error);
    if (change->stand_ins->diagnostic_count)
        return error_set_code(error, FAILURE_BAD_RULES, "cannot disable the rule: %.300s",
                              change->stand_ins->diagnostics->message);
    for (size_t i = 0, next = 0; i < unit->rule_count; i++) {
        if (!is_to_be_disabled(change, unit->rules[i].name, owner))
            continue;
        change->own_texts[i] = unit->rules[i].source;
        unit->rules[i].source = change->stand_ins->rules[next].source;
        unit->rules[i].program = change->stand_ins->rules[next++].program;
    }
    return true;
}

/* Whether the live rule does what the file's would. Disabled ones are told apart only by their texts. */
static bool is_same_rule(const struct change *change, const struct rule *live, const struct rdl_rule *compiled)
{
    SCOPED(buffer) copy = {0};
    struct stored_rule stored;
    return live->digest.hash == rule_digest_of(compiled->program).hash &&
           (!live->digest.is_disabled ||
            (store_get_rule(change->registry->store, live->id, &copy, &stored, IGNORE_ERROR) &&
             text_equal(stored.disabled_source, own_text_of(change, compiled))));
}

/* To add a rule again is harmless, unless past matches are asked for, or it belongs to an agent's subscription. */
static bool check_names_are_free(struct change *change, struct text owner, struct error *error)
{
    size_t taken = 0;
    for (size_t i = 0; i < change->unit->rule_count && taken < CHANGE_MAX_DIAGNOSTICS; i++) {
        const struct rdl_rule *rule = &change->unit->rules[i];
        const struct rule *live = rule_index_find(&change->registry->rules, rule->name, owner);
        if (!live || (!owner.length && !change->catch_up.has_since && is_same_rule(change, live, rule)))
            continue;
        struct rdl_diagnostic diagnostic = {rule->line, rule->column, .file = rule->file};
        error_format(error, 0, "a rule named '%.*s' already exists; choose another name, or %s", TEXT_ARGS(rule->name),
                     owner.length ? "unsubscribe from it first" : "replace it with --replace");
        memcpy(diagnostic.message, error->message, strlen(error->message) + 1);
        buffer_add(&change->diagnostics, &diagnostic, sizeof diagnostic);
        taken++;
    }
    return !taken || fail_with_diagnostics(change, FAILURE_CONFLICT, error);
}

bool change_install(struct change *change, struct rule_update update, const struct program *program,
                    struct error *error)
{
    struct rule_install install = {update.rule->id, change->generation, rule_name(update.rule),
                                   program,         update.seeded,      update.home};
    return (VECTOR_ADD(&change->installs, install) && VECTOR_ADD(&change->updates, update)) || error_no_memory(error);
}

/* A version of a rule that is to go live. */
struct new_version {
    const struct program *program;
    struct text source, own_text;
    nanos since;                   /* NANOS_MAX for one that is to match no past events */
    const struct stored_rule *old; /* zeroed for a new rule */
    bool keeps_count;
};

static bool install(struct change *change, struct rule *rule, struct new_version next, struct error *error)
{
    struct rule_update update = {rule, rule_digest_of(next.program), next.since != NANOS_MAX, .since = next.since};
    update.home = chain_plan_home(&change->chains, rule, next.program);
    update.digest.has_state |= update.home > 0;
    /* A rule without state has nothing for a replay to rebuild. */
    if (rule->digest.has_state && next.old->start.generation)
        update.start = (struct rule_start){next.old->start.generation, LESSER(next.old->start.since, next.since)};
    else if (update.digest.has_state)
        update.start = (struct rule_start){change->generation, next.since};
    update.seeded |= rule->digest.has_state && update.digest.has_state && !change->registry->replication;
    change->catch_up.wanted |= rule->digest.has_state;
    uint32_t counted_from = next.keeps_count ? stored_rule_first_version(next.old) : 0;
    store_put_rule(change->batch,
                   &(struct stored_rule){rule->id, change->generation, rule_name(rule), rule_owner(rule), next.source,
                                         update.seeded, update.start, update.home, next.own_text, counted_from});
    return change_install(change, update, next.program, error);
}

static void keep_rule(struct change *change, struct stored_rule stored, struct text source)
{
    change->unchanged++;
    if (!text_equal(stored.source, source)) {
        stored.source = source;
        store_put_rule(change->batch, &stored);
    }
}

static bool add_rule(struct change *change, const struct rdl_rule *compiled, struct text owner, struct error *error)
{
    struct registry *registry = change->registry;
    struct rule *rule = rule_index_find(&registry->rules, compiled->name, owner);
    SCOPED(buffer) copy = {0};
    struct stored_rule old = {0};
    if (rule && !store_get_rule(registry->store, rule->id, &copy, &old, error))
        return false;
    struct text own_text = own_text_of(change, compiled), text = own_text.length ? own_text : compiled->source;
    bool is_same_text = text_equal(stored_rule_text(&old), text);
    if (!is_same_text && change->note_text)
        change->note_text(change->note_context, compiled->name, stored_rule_text(&old), text);
    if (rule && is_same_rule(change, rule, compiled) &&
        rule->home == chain_plan_home(&change->chains, rule, compiled->program)) {
        keep_rule(change, old, compiled->source);
        return true;
    }
    if (rule) {
        change->replaced++;
    } else {
        rule =
            rule_index_create(&change->new_rules, ++registry->last_rule | (change->opens_channel ? RULE_ID_CHANNEL : 0),
                              compiled->name, owner);
        if (!rule)
            return error_no_memory(error);
        change->added++;
    }
    nanos since = change->catch_up.has_since && !own_text.length ? change->catch_up.since : NANOS_MAX;
    return install(change, rule,
                   (struct new_version){compiled->program, compiled->source, own_text, since, &old, is_same_text},
                   error);
}

/* A live rule gets a new version of the same text. */
static bool install_again(struct change *change, struct rule *rule, const struct program *program, struct error *error)
{
    SCOPED(buffer) copy = {0};
    struct stored_rule old;
    return store_get_rule(change->registry->store, rule->id, &copy, &old, error) &&
           (rule_index_add(&change->rewritten, rule) || error_no_memory(error)) &&
           install(change, rule, (struct new_version){program, old.source, TEXT(""), NANOS_MAX, &old, true}, error);
}

/* In a cluster, a live rule moves to the partition of a chain that it becomes part of. */
static bool move_live_rules(struct change *change, struct error *error)
{
    const struct recompiler *live = &change->chains.live;
    for (const struct rule_install *old = live->installs.items;
         old && old < live->installs.items + live->installs.count; old++) {
        struct rule *rule = rule_index_find_id(&change->registry->rules, old->id);
        if (!rule_index_find_id(&change->rewritten, rule->id) &&
            rule->home != chain_plan_home(&change->chains, rule, old->program) &&
            !install_again(change, rule, old->program, error))
            return false;
    }
    return true;
}

/* A live rule under the new declarations. Its program differs when a type it names has become an alias, for one. */
static bool take_recompiled(void *context, struct rule *rule, const struct program *program, struct error *error)
{
    struct change *change = context;
    if (rule->digest.hash == rule_digest_of(program).hash)
        return true;
    for (unsigned variable = 0; variable < program->variable_count; variable++) {
        struct text type = program_type(program, variable);
        if (catalog_find(change->registry->catalog, type) && !catalog_find(change->unit->catalog, type))
            return error_set_code(error, FAILURE_CONFLICT, "rule '%.*s': the alias '%.*s' would be gone",
                                  BRIEFLY(rule_name(rule)), BRIEFLY(type));
    }
    return install_again(change, rule, program, error);
}

static bool list_new_types(const struct change *change, struct type_filter *types)
{
    const struct catalog *catalog = change->unit->catalog;
    for (size_t i = catalog_count(change->registry->catalog); i < catalog_count(catalog); i++) {
        const struct declaration_source *type = &catalog_at(catalog, i)->source;
        type_filter_add(types, type->name);
        if (type->alias.length)
            type_filter_add(types, type->alias);
    }
    return !types->failed;
}

/* The live rules that the file has new text for, or that go, need no check against its declarations. */
static bool list_rewritten(struct change *change, struct text owner)
{
    struct rule *doomed;
    TABLE_EACH (doomed, &change->doomed.by_id)
        if (!rule_index_add(&change->rewritten, doomed))
            return false;
    for (size_t i = 0; i < change->unit->rule_count; i++) {
        struct rule *rule = rule_index_find(&change->registry->rules, change->unit->rules[i].name, owner);
        if (rule && !rule_index_add(&change->rewritten, rule))
            return false;
    }
    return true;
}

static bool recheck_live_rules(struct change *change, struct error *error)
{
    SCOPED(type_filter) types = {0};
    change->recompiler = (struct recompiler){change->unit->catalog, take_recompiled, change};
    bool going = list_new_types(change, &types) || error_no_memory(error);
    struct rule *rule;
    TABLE_EACH (rule, &change->registry->rules.by_id)
        if (going && type_filter_passes(&types, rule) && !rule_index_find_id(&change->rewritten, rule->id))
            going = recompiler_add_stored(&change->recompiler, change->registry->store, rule, error);
    if (going && recompiler_flush(&change->recompiler, error))
        return true;
    if (error->code == FAILURE_CONFLICT)
        error_format(error, FAILURE_CONFLICT, "the declarations would break the live %.380s. %s", error->message,
                     text_starts_with(text_of(error->message), TEXT("channel "))
                         ? "End its subscriptions first; `trawlctl subscription list` shows them"
                         : "Remove that rule, or replace it in the same file");
    return false;
}

bool change_add_rules(struct change *change, struct text owner, bool replace, struct error *error)
{
    const struct rdl_unit *unit = change->unit;
    change->grows = true;
    change_take_generation(change);
    if (!put_in_stand_ins(change, owner, error) || (!replace && !check_names_are_free(change, owner, error)))
        return false;
    change->owner = owner;
    if (!(list_rewritten(change, owner) || error_no_memory(error)) || !change_plan_chains(change, error))
        return false;
    change->new_catalog = catalog_count(unit->catalog) != catalog_count(change->registry->catalog);
    if (change->new_catalog) {
        if (!recheck_live_rules(change, error) || !change_follow_table_declarations(change, error))
            return false;
        store_put_catalog(change->batch, unit->catalog);
        store_put_catalog_mark(change->batch, (struct catalog_mark){change->generation, catalog_count(unit->catalog)});
    }
    for (size_t i = 0; i < unit->rule_count; i++)
        if (!add_rule(change, &unit->rules[i], owner, error))
            return false;
    return move_live_rules(change, error);
}

bool change_switch_rules(struct change *change, const struct rule_index *rules, struct text owner, bool enable,
                         struct error *error)
{
    SCOPED(buffer) source = {0}, copy = {0};
    struct stored_rule stored;
    const struct rule *rule;
    TABLE_EACH (rule, &rules->by_id) {
        if (!store_get_rule(change->registry->store, rule->id, &copy, &stored, error))
            return false;
        buffer_add_text(&source, stored_rule_text(&stored));
        buffer_add_char(&source, '\n');
    }
    change->switching = enable ? SWITCH_ON : SWITCH_OFF;
    return (!source.failed || error_no_memory(error)) && change_compile(change, buffer_text(&source), false, error) &&
           change_add_rules(change, owner, true, error);
}

uint64_t change_rule_id(const struct change *change, struct text name, struct text owner)
{
    const struct rule *rule = rule_index_find(&change->registry->rules, name, owner);
    return (rule ? rule : rule_index_find(&change->new_rules, name, owner))->id;
}
