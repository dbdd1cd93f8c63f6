#include "ctl/tool/client.h"

#include "base/bounds.h"
#include "ctl/tool/output.h"
#include "rdl/rdl.h"

#include <stdlib.h>

/* So that `history | head -1` ends without waiting for another result. */
static void attend_to_reader(void)
{
    output_flush();
    output_exit_if_unread();
}

struct client *client_create(const struct arguments *arguments)
{
    struct error error;
    struct client *client = client_open(arguments->options[OPTION_SERVER], "--server", attend_to_reader, &error);
    const char *token = arguments->options[OPTION_TOKEN_FILE], *authority = arguments->options[OPTION_CA_FILE];
    if (client && (!token || client_set(&client, "token-file", token, &error)) &&
        (!authority || client_set(&client, "ca-file", authority, &error)))
        return client;
    say("trawlctl: %s", error.message);
    client_free(client);
    return NULL;
}

json_t *client_request(struct client *client, const char *method, const char *path, json_t *body)
{
    char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    struct request request = {method, path, text_of(text ? text : ""), body ? "application/json" : NULL};
    struct answer answer;
    bool success = client_call(client, &request, &answer) || say_error("%s", answer.failure.message);
    free(text);
    json_decref(body);
    if (success)
        return answer.json;
    json_decref(answer.json);
    return NULL;
}

json_t *client_ask(const struct arguments *arguments, const char *method, const char *path, json_t *body)
{
    struct client *client = client_create(arguments);
    json_t *answer = client ? client_request(client, method, path, json_incref(body)) : NULL;
    json_decref(body);
    client_free(client);
    return answer;
}

static bool declare(struct catalog *catalog, const json_t *declaration, struct error *error)
{
    struct field fields[EVENT_MAX_ATTRIBUTES];
    const json_t *listed = json_object_get(declaration, "fields");
    uint32_t count = (uint32_t)LESSER(json_array_size(listed), COUNT_OF(fields));
    for (size_t i = 0; i < count; i++) {
        struct text kind = member_text(json_array_get(listed, i), "kind");
        fields[i] = (struct field){member_text(json_array_get(listed, i), "name"), FIELD_INT};
        while (!text_equal(kind, text_of(field_kind_name(fields[i].kind))))
            if (fields[i].kind++ == FIELD_BOOL)
                return error_set(error, "the kind '%.*s' needs a newer trawlctl", TEXT_ARGS(kind));
    }
    struct declaration_source source = {member_text(declaration, "name"), member_text(declaration, "alias"),
                                        member_text(declaration, "extends"), fields, count};
    return catalog_declare(catalog, &source, error);
}

static bool declare_layout(struct catalog **catalog, const json_t *layout, struct error *error)
{
    struct rdl_unit *unit = rdl_compile(member_text(layout, "source"), &(struct rdl_options){*catalog});
    if (!unit)
        return error_no_memory(error);
    bool valid = !unit->diagnostic_count || error_set(error, "%s", unit->diagnostics[0].message);
    catalog_free(*catalog);
    *catalog = unit->catalog;
    unit->catalog = NULL;
    rdl_unit_free(unit);
    return valid;
}

struct catalog *client_read_catalog(const json_t *server)
{
    struct error error;
    struct catalog *catalog = catalog_copy(NULL, &error);
    const json_t *declarations = json_object_get(server, "catalog");
    bool valid = catalog;
    for (size_t i = 0; valid && i < json_array_size(declarations); i++)
        valid = declare(catalog, json_array_get(declarations, i), &error);
    const json_t *layouts = json_object_get(server, "layouts");
    for (size_t i = 0; valid && i < json_array_size(layouts); i++)
        valid = declare_layout(&catalog, json_array_get(layouts, i), &error);
    if (valid)
        return catalog;
    catalog_free(catalog);
    say("trawlctl: cannot use the server's declarations: %s", error.message);
    return NULL;
}
