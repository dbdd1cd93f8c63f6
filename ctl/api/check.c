/* POST /v1/rules/check: compiles a rule file against the declared types, and changes nothing. */
#include "ctl/api/api.h"
#include "ctl/api/rule_json.h"

#define MAX_TAKEN_SHOWN 100

/* The names that adding the file would replace. */
static json_t *taken_names(struct api *api, const struct rdl_unit *unit)
{
    json_t *names = json_array();
    pthread_rwlock_rdlock(&api->registry->state);
    for (size_t i = 0; i < unit->rule_count && json_array_size(names) < MAX_TAKEN_SHOWN; i++)
        if (rule_index_find(&api->registry->rules, unit->rules[i].name, TEXT("")))
            json_array_append_new(names, json_text(unit->rules[i].name));
    pthread_rwlock_unlock(&api->registry->state);
    return names;
}

bool route_check_rules(struct request *request, struct error *error)
{
    struct api *api = api_of(request);
    pthread_rwlock_rdlock(&api->registry->state);
    struct catalog *catalog = catalog_copy(api->registry->catalog, error);
    pthread_rwlock_unlock(&api->registry->state);
    struct rdl_unit *unit =
        catalog ? rdl_compile(request->body, &(struct rdl_options){catalog, .replace_types = true}) : NULL;
    catalog_free(catalog);
    if (!unit)
        return error_no_memory(error);
    json_t *verdict = json_pack(
        "{s:o,s:I,s:I,s:o}", "diagnostics", diagnostics_json(unit->diagnostics, unit->diagnostic_count), "rules",
        (json_int_t)unit->rule_count, "types", (json_int_t)unit->declaration_count, "taken", taken_names(api, unit));
    add_rule_warnings(verdict, unit);
    rdl_unit_free(unit);
    return respond_json(request, 200, verdict, error);
}
