/* Making the rules equal some files, and saying what differs. */
#include "base/events/rule_id.h"
#include "base/scope.h"
#include "ctl/api/internal.h"
#include "ctl/registry/change.h"
#include "ctl/registry/disabling.h"

#define MAX_LISTED 1000

struct difference {
    json_t *changes;
    size_t count;
};

static void note(struct difference *difference, const char *action, const char *what, struct text name,
                 struct text before, struct text after)
{
    if (difference->count++ < MAX_LISTED)
        json_array_append_new(difference->changes,
                              json_pack("{s:s,s:s,s:o,s:o,s:o}", "action", action, "what", what, "name",
                                        json_text(name), "before", json_text_or_null(before), "after",
                                        json_text_or_null(after)));
}

static void compare_declarations(const struct change *change, struct difference *difference)
{
    const struct catalog *old = change->registry->catalog, *new = change->unit->catalog;
    for (size_t i = catalog_count(old); i < catalog_count(new); i++) {
        SCOPED(buffer) before = {0}, after = {0};
        const struct declaration *declared = catalog_at(new, i), *earlier = NULL;
        for (size_t j = 0; j < catalog_count(old); j++)
            if (text_equal(catalog_at(old, j)->source.name, declared->source.name))
                earlier = catalog_at(old, j);
        if (earlier)
            rdl_write_declaration(&before, earlier);
        rdl_write_declaration(&after, declared);
        note(difference, earlier ? "change" : "add", "declaration", declared->source.name, buffer_text(&before),
             buffer_text(&after));
        if (difference->count >= MAX_LISTED) {
            difference->count += catalog_count(new) - i - 1;
            return;
        }
    }
}

static void note_text(void *difference, struct text name, struct text before, struct text after)
{
    note(difference, before.length ? "change" : "add", "rule", name, before, after);
}

/* `named` gets the live rules that the files have. */
static bool list_named(const struct change *change, struct rule_index *named, struct error *error)
{
    for (size_t i = 0; i < change->unit->rule_count; i++) {
        struct rule *live = rule_index_find(&change->registry->rules, change->unit->rules[i].name, TEXT(""));
        if (live && !rule_index_add(named, live))
            return error_no_memory(error);
    }
    return true;
}

/* Agents' and channels' rules are not the file's to keep or remove. */
static bool take_others(struct change *change, const struct rule_index *named, bool prune,
                        struct difference *difference, size_t *others, struct error *error)
{
    SCOPED(buffer) copy = {0};
    struct stored_rule stored;
    struct rule *rule;
    TABLE_EACH (rule, &change->registry->rules.by_id) {
        if (rule->owner_length || rule_id_is_channel(rule->id) || rule_index_find_id(named, rule->id))
            continue;
        ++*others;
        if (!prune)
            continue;
        if (!store_get_rule(change->registry->store, rule->id, &copy, &stored, error) ||
            !change_remove_rule(change, rule, error))
            return false;
        note(difference, "remove", "rule", rule_name(rule), stored_rule_text(&stored), TEXT(""));
    }
    return true;
}

static bool compile_listed_files(struct change *change, const struct request *request, struct error *error)
{
    json_auto_t *body = request_json(request, "files", error);
    if (!body)
        return false;
    const json_t *list = json_object_get(body, "files");
    size_t count = json_array_size(list);
    struct rdl_file *files = calloc(count + 1, sizeof *files);
    if (!files)
        return error_no_memory(error);
    bool valid = count;
    for (size_t i = 0; valid && i < count; i++)
        valid = json_unpack(json_array_get(list, i), "{s:s,s:s%!}", "name", &files[i].name, "text",
                            &files[i].source.data, &files[i].source.length) == 0;
    if (!valid)
        error_format(error, FAILURE_BAD_REQUEST,
                     "\"files\" must be a list of objects, each with the strings \"name\" and \"text\"");
    bool compiled = valid && change_compile_files(change, files, count, true, error);
    free(files);
    return compiled &&
           (!rdl_unit_is_empty(change->unit) || error_set_code(error, FAILURE_BAD_RULES, RDL_EMPTY_MESSAGE));
}

bool route_apply_rules(struct request *request, struct error *error)
{
    bool prune = false, dry_run = false;
    if (!request_flag(request, "prune", &prune, error) || !request_flag(request, "dry_run", &dry_run, error))
        return false;
    json_auto_t *changes = json_array(), *removals = json_array();
    struct difference difference = {changes}, removed = {removals};
    struct rule_index named = {0};
    size_t others = 0;
    struct change change;
    change_begin(&change, registry_of(request));
    change.note_text = note_text;
    change.note_context = &difference;
    bool going = request_type_is(request, JSON_TYPE) ? compile_listed_files(&change, request, error)
                                                     : compile_posted_rules(&change, request, true, error);
    if (going)
        compare_declarations(&change, &difference);
    going = going && list_named(&change, &named, error) &&
            take_others(&change, &named, prune, &removed, &others, error) &&
            change_add_rules(&change, TEXT(""), true, error);
    difference.count += removed.count;
    for (size_t i = 0; i < json_array_size(removals) && json_array_size(changes) < MAX_LISTED; i++)
        json_array_append(changes, json_array_get(removals, i));
    going = going && (dry_run || !difference.count || change_commit(&change, error));
    json_t *more = json_pack("{s:O,s:I,s:I,s:I,s:b}", "changes", changes, "change_count", (json_int_t)difference.count,
                             "removed", (json_int_t)(prune ? others : 0), "not_in_file",
                             (json_int_t)(prune ? 0 : others), "dry_run", dry_run);
    bool answered = respond_to_rules(request, &change, going, more, error);
    rule_index_forget(&named);
    change_end(&change);
    return answered;
}
