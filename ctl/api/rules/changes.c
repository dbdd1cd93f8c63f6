/* Adding, checking, disabling and removing rules. */
#include "base/events/rule_id.h"
#include "base/hash.h"
#include "base/scope.h"
#include "ctl/api/internal.h"
#include "ctl/api/traffic/traffic.h"
#include "ctl/registry/change.h"
#include "ctl/registry/disabling.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_TAKEN_SHOWN 100
#define DIGEST_SIZE 17

static json_t *state_json(const struct state_report *state)
{
    json_t *losses = json_array();
    for (size_t i = 0; i < LESSER(state->lost, CHANGE_MAX_LOSSES); i++) {
        const struct state_loss *loss = &state->losses[i];
        json_array_append_new(losses, json_pack("{s:o,s:o,s:s}", "rule", json_text(loss->rule), "owner",
                                                json_text_or_null(loss->owner), "message", loss->why.message));
    }
    return json_pack("{s:I,s:I,s:I,s:o}", "kept", (json_int_t)state->kept, "rebuilt", (json_int_t)state->rebuilt,
                     "lost", (json_int_t)state->lost, "losses", losses);
}

static json_t *outcome_json(const struct change *change)
{
    json_t *outcome =
        json_pack("{s:I,s:I,s:I,s:I}", "added", (json_int_t)change->added, "replaced", (json_int_t)change->replaced,
                  "unchanged", (json_int_t)change->unchanged, "types", (json_int_t)change->unit->declaration_count);
    add_rule_warnings(outcome, change->unit);
    const struct catch_up *past = &change->catch_up;
    if (past->state.kept || past->state.rebuilt || past->state.lost)
        json_object_set_new(outcome, "state", state_json(&past->state));
    if (past->has_since || past->matches)
        json_object_update_new(outcome, json_pack("{s:I,s:b,s:b}", "past_matches", (json_int_t)past->matches, "log_gap",
                                                  past->after_gap, "limited", past->limited));
    if (past->has_since && change->replaced)
        json_set_count(outcome, "past_repeats", past->repeats);
    return outcome;
}

bool compile_posted_rules(struct change *change, const struct request *request, bool replace, struct error *error)
{
    return change_compile(change, request->body, replace, error) &&
           (!rdl_unit_is_empty(change->unit) || error_set_code(error, FAILURE_BAD_RULES, RDL_EMPTY_MESSAGE));
}

static bool respond_with_diagnostics(struct request *request, const struct change *change, struct error *error)
{
    return change->diagnostics.length &&
           respond_failure(request, error,
                           diagnostics_json((const struct rdl_diagnostic *)change->diagnostics.data,
                                            change->diagnostics.length / sizeof(struct rdl_diagnostic)));
}

bool respond_to_rules(struct request *request, const struct change *change, bool made, json_t *more,
                      struct error *error)
{
    json_t *outcome = made ? outcome_json(change) : NULL;
    json_object_update_new(outcome, more);
    return made ? respond_json(request, 200, outcome, error) : respond_with_diagnostics(request, change, error);
}

/* The live declaration that this one would take the place of, or NULL. */
static const struct declaration *replaced_by(const struct catalog *known, const struct declaration *declaration)
{
    const struct declaration_source *source = &declaration->source;
    return (source->table         ? catalog_find_table
            : declaration->layout ? catalog_find_layout
                                  : catalog_find)(known, source->name);
}

/* Stands for the live rules and declarations that adding the file would replace. It goes by a rule's text, since an
 * edit of a comment makes no new version. The caller holds `editing` or `state`. */
static bool digest_replaced(struct registry *registry, const struct catalog *known, const struct rdl_unit *unit,
                            char digest[DIGEST_SIZE], struct error *error)
{
    SCOPED(buffer) copy = {0};
    uint64_t sum = 0;
    for (size_t i = 0; i < unit->rule_count; i++) {
        const struct rule *live = rule_index_find(&registry->rules, unit->rules[i].name, TEXT(""));
        struct stored_rule stored;
        if (live && !store_get_rule(registry->store, live->id, &copy, &stored, error))
            return false;
        sum += live ? hash_text(stored_rule_text(&stored)) : 0;
    }
    for (size_t i = catalog_count(known); i < catalog_count(unit->catalog); i++) {
        const struct declaration *live = replaced_by(known, catalog_at(unit->catalog, i));
        sum += live ? hash_combine(hash_text(live->source.name), live->version) : 0;
    }
    snprintf(digest, DIGEST_SIZE, "%016" PRIx64, sum);
    return true;
}

/* An editor gives the digest from its check, so that it does not undo a change that it has not seen. */
static bool check_digest(const struct change *change, const struct request *request, struct error *error)
{
    struct text given = request_query(request, "if_digest");
    char digest[DIGEST_SIZE];
    if (!given.data)
        return true;
    return digest_replaced(change->registry, change->registry->catalog, change->unit, digest, error) &&
           (text_equal(given, text_of(digest)) ||
            error_set_code(error, FAILURE_CONFLICT,
                           "a rule or declaration of the same name has been added, changed or removed meanwhile, so "
                           "nothing was saved; look at it, and try again"));
}

bool route_add_rules(struct request *request, struct error *error)
{
    bool replace = false;
    if (!request_flag(request, "replace", &replace, error))
        return false;
    struct change change;
    change_begin(&change, registry_of(request));
    bool made =
        catch_up_parse(&change.catch_up, registry_of(request), "since", request_query(request, "since"), error) &&
        compile_posted_rules(&change, request, replace, error) && check_digest(&change, request, error) &&
        change_add_rules(&change, TEXT(""), replace, error) && change_commit(&change, error);
    bool answered = respond_to_rules(request, &change, made, NULL, error);
    change_end(&change);
    return answered;
}

static json_t *read_names(struct request *request, struct error *error)
{
    json_auto_t *body = request_json(request, "names", error);
    json_t *names = json_object_get(body, "names");
    bool strings = json_is_array(names);
    for (size_t i = 0; i < json_array_size(names); i++)
        strings &= json_is_string(json_array_get(names, i));
    if (body && !strings)
        error_format(error, FAILURE_BAD_REQUEST, "\"names\" must be a list of rule names");
    return strings ? json_incref(names) : NULL;
}

static struct rule *require_named(const struct request *request, const json_t *name, struct error *error)
{
    return rule_index_require(&registry_of(request)->rules,
                              (struct text){json_string_value(name), json_string_length(name)},
                              request_query(request, "owner"), error);
}

static bool remove_rules(struct request *request, const json_t *names, struct error *error)
{
    struct change change;
    bool going = names || error_no_memory(error);
    change_begin(&change, registry_of(request));
    for (size_t i = 0; going && i < json_array_size(names); i++) {
        struct rule *rule = require_named(request, json_array_get(names, i), error);
        going = rule && change_remove_rule(&change, rule, error);
    }
    going = going && change_commit(&change, error);
    size_t removed = change.doomed.by_id.count;
    change_end(&change);
    return going && respond_removed(request, removed, error);
}

bool route_remove_rule(struct request *request, struct error *error)
{
    json_auto_t *names = json_pack("[o]", json_text(request->name));
    return remove_rules(request, names, error);
}

bool route_remove_rules(struct request *request, struct error *error)
{
    json_auto_t *names = read_names(request, error);
    return names && remove_rules(request, names, error);
}

static bool switch_rules(struct request *request, bool enable, struct error *error)
{
    json_auto_t *names = read_names(request, error);
    if (!names)
        return false;
    struct rule_index chosen = {0};
    struct change change;
    bool going = true;
    change_begin(&change, registry_of(request));
    for (size_t i = 0; going && i < json_array_size(names); i++) {
        struct rule *rule = require_named(request, json_array_get(names, i), error);
        going = rule && (!rule_id_is_channel(rule->id) ||
                         error_set_code(error, FAILURE_CONFLICT, "a channel's rule cannot be enabled or disabled"));
        if (going && rule->digest.is_disabled == enable && !rule_index_find_id(&chosen, rule->id))
            going = rule_index_add(&chosen, rule) || error_no_memory(error);
    }
    size_t count = chosen.by_id.count;
    going =
        going && (!count || (change_switch_rules(&change, &chosen, request_query(request, "owner"), enable, error) &&
                             change_commit(&change, error)));
    bool answered = going ? respond_json(request, 200,
                                         json_pack("{s:I}", enable ? "enabled" : "disabled", (json_int_t)count), error)
                          : respond_with_diagnostics(request, &change, error);
    rule_index_forget(&chosen);
    change_end(&change);
    return answered;
}

bool route_enable_rules(struct request *request, struct error *error)
{
    return switch_rules(request, true, error);
}

bool route_disable_rules(struct request *request, struct error *error)
{
    return switch_rules(request, false, error);
}

/* Says what adding the file would replace. */
static bool add_replaced(json_t *verdict, struct registry *registry, const struct catalog *known,
                         const struct rdl_unit *unit, struct error *error)
{
    char digest[DIGEST_SIZE];
    HOLD_READ_LOCK(&registry->state);
    if (!digest_replaced(registry, known, unit, digest, error))
        return false;
    json_t *taken = json_array(), *redeclared = json_array();
    for (size_t i = 0; i < unit->rule_count && json_array_size(taken) < MAX_TAKEN_SHOWN; i++)
        if (rule_index_find(&registry->rules, unit->rules[i].name, TEXT("")))
            json_array_append_new(taken, json_text(unit->rules[i].name));
    for (size_t i = catalog_count(known); i < catalog_count(unit->catalog); i++) {
        const struct declaration *live = replaced_by(known, catalog_at(unit->catalog, i));
        if (live && json_array_size(redeclared) < MAX_TAKEN_SHOWN)
            json_array_append_new(redeclared, json_text(live->source.name));
    }
    return !json_object_update_new(
               verdict, json_pack("{s:o,s:o,s:s}", "taken", taken, "redeclared", redeclared, "digest", digest)) ||
           error_no_memory(error);
}

/* Compiles a rule file against the declared types, and changes nothing. */
bool route_check_rules(struct request *request, struct error *error)
{
    struct registry *registry = registry_of(request);
    bool against_traffic = false;
    if (!request_flag(request, "traffic", &against_traffic, error))
        return false;
    struct catalog *catalog = copy_catalog(registry, error);
    struct rdl_unit *unit =
        catalog ? rdl_compile(request->body, &(struct rdl_options){catalog, .replace_types = true}) : NULL;
    json_auto_t *verdict =
        unit ? json_pack("{s:o,s:I,s:I}", "diagnostics", diagnostics_json(unit->diagnostics, unit->diagnostic_count),
                         "rules", (json_int_t)unit->rule_count, "types", (json_int_t)unit->declaration_count)
             : NULL;
    bool checked = verdict ? add_replaced(verdict, registry, catalog, unit, error) : error_no_memory(error);
    if (checked)
        add_rule_warnings(verdict, unit);
    if (checked && against_traffic)
        json_object_set_new(verdict, "cautions", traffic_cautions(api_of(request), unit));
    catalog_free(catalog);
    rdl_unit_free(unit);
    return checked && respond_json(request, 200, json_incref(verdict), error);
}
