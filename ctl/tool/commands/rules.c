/* `trawlctl rule ...` and `trawlctl type ...`. */
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/listing.h"
#include "ctl/tool/rule_file.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_FLAGGED_NAMED 10

static void say_losses(const json_t *state)
{
    const json_t *losses = json_object_get(state, "losses");
    for (size_t i = 0; i < json_array_size(losses); i++) {
        const json_t *loss = json_array_get(losses, i);
        say_warning("rule '%.*s' lost state: %.*s", TEXT_ARGS(member_text(loss, "rule")),
                    TEXT_ARGS(member_text(loss, "message")));
    }
    if (member_count(state, "lost") > json_array_size(losses))
        say_warning("%" PRIu64 " more rule%s lost state",
                    COUNTED(member_count(state, "lost") - json_array_size(losses)));
}

static void print_added(const char *path, const json_t *result)
{
    const json_t *warnings = json_object_get(result, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *warning = json_array_get(warnings, i);
        rule_file_say_warning(path, (uint32_t)member_count(warning, "line"), (uint32_t)member_count(warning, "column"),
                              member_text(warning, "rule"), member_text(warning, "message"));
    }
    if (member_count(result, "warning_count") > json_array_size(warnings))
        say("%s: %" PRIu64 " more warning%s", file_label(path),
            COUNTED(member_count(result, "warning_count") - json_array_size(warnings)));
    const json_t *state = json_object_get(result, "state");
    say_losses(state);
    if (json_is_true(json_object_get(result, "log_gap")))
        say_warning(
            "some events since then are missing from the log; matches that this may have changed have \"gap\":true");
    if (json_is_true(json_object_get(result, "limited")))
        say_warning("on the logged events a rule ran into a limit on state, work or matches, and may have missed some");
    if (output_wants_json()) {
        print_json(result);
        return;
    }
    struct buffer *out = output_buffer();
    buffer_printf(out, "added %" PRIu64 " rule%s", COUNTED(member_count(result, "added")));
    if (member_count(result, "replaced") || member_count(result, "unchanged"))
        buffer_printf(out, ", replaced %" PRIu64 ", left %" PRIu64 " unchanged", member_count(result, "replaced"),
                      member_count(result, "unchanged"));
    if (member_count(result, "types"))
        buffer_printf(out, "; declared %" PRIu64 " type%s", COUNTED(member_count(result, "types")));
    if (state)
        buffer_printf(out, "; state kept for %" PRIu64 ", rebuilt for %" PRIu64 ", lost for %" PRIu64,
                      member_count(state, "kept"), member_count(state, "rebuilt"), member_count(state, "lost"));
    if (json_object_get(result, "past_matches"))
        buffer_printf(out, "; matches among the logged events: %" PRIu64, member_count(result, "past_matches"));
    if (member_count(result, "past_repeats"))
        buffer_printf(out, ", and %" PRIu64 " that had been made before", member_count(result, "past_repeats"));
    buffer_add_char(out, '\n');
}

enum exit_status command_rule_add(const struct arguments *arguments)
{
    const char *path = arguments->operands[0];
    if (!option_time(arguments, OPTION_SINCE))
        return STATUS_USAGE;
    struct buffer source = {0}, url = {0};
    buffer_add_string(&url, "/v1/rules");
    url_add_parameter(&url, "replace", arguments->options[OPTION_REPLACE] ? "true" : NULL);
    url_add_parameter(&url, "since", arguments->options[OPTION_SINCE]);
    struct answer answer = {0};
    struct client *client = client_create(arguments);
    bool success = client && file_read(path, &source);
    if (success) {
        struct request request = {"POST", buffer_string(&url), buffer_text(&source), "text/plain"};
        success = client_call(client, &request, &answer);
        if (success)
            print_added(path, answer.json);
        else
            say("trawlctl: %s",
                rule_file_say_refusal(path, answer.json) ? "nothing was added" : answer.failure.message);
    }
    json_decref(answer.json);
    buffer_free(&url);
    buffer_free(&source);
    client_free(client);
    return status_of(success);
}

static void write_limits(struct buffer *out, const json_t *limits)
{
    for (size_t i = 0; i < json_array_size(limits); i++)
        buffer_printf(out, "%s%s", i ? "," : "", member_text(json_array_get(limits, i), "limit").data);
}

static const struct listing_column rule_columns[] = {
    {"NAME", "name"},
    {"OWNER", "owner", .optional = true},
    {"KIND", "kind"},
    {"MATCHES", "matches"},
    {"HELD", "held"},
    {"MEMORY", "memory", write_bytes},
    {"SKIPPED", "skipped"},
    {"LATE", "late", .optional = true},
    {"LIMITS", "limits", write_limits},
};

static void print_rules(const json_t *rules)
{
    /* Only the event clock has late events, so most tables do without their column. */
    for (size_t i = 0; !output_wants_json() && i < json_array_size(rules); i++)
        if (!member_count(json_array_get(rules, i), "late"))
            json_object_del(json_array_get(rules, i), "late");
    print_listing(rules, rule_columns, COUNT_OF(rule_columns), "no rules; add some with `trawlctl rule add FILE`");
    for (size_t i = 0, named = 0; i < json_array_size(rules) && named < MAX_FLAGGED_NAMED; i++) {
        named += json_array_size(json_object_get(json_array_get(rules, i), "limits"));
        warn_of_limits(json_array_get(rules, i));
    }
}

struct rule_lines {
    json_t *rules; /* kept only for a table, which needs them all to set its widths */
    struct error failure;
};

static bool take_rule(void *context, struct text line)
{
    struct rule_lines *lines = context;
    json_t *rule = json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL);
    struct text problem = member_text(json_object_get(rule, "error"), "message");
    bool valid = json_object_get(rule, "name") ||
                 error_set(&lines->failure, "%s", problem.length ? problem.data : "the answer is not a list of rules");
    if (valid && output_wants_json())
        print_json(rule);
    else if (valid)
        json_array_append(lines->rules, rule);
    json_decref(rule);
    return valid;
}

enum exit_status command_rule_list(const struct arguments *arguments)
{
    struct client *client = client_create(arguments);
    if (!client)
        return STATUS_FAILED;
    struct rule_lines lines = {json_array()};
    struct answer answer;
    struct request request = {"GET", "/v1/rules", .on_line = take_rule, .context = &lines};
    bool success = (client_call(client, &request, &answer) || say_error("%s", answer.failure.message)) &&
                   (!*lines.failure.message || say_error("%s", lines.failure.message));
    if (success)
        print_rules(lines.rules);
    json_decref(lines.rules);
    json_decref(answer.json);
    client_free(client);
    return status_of(success);
}

/* Gets what the first operand names. */
static json_t *fetch_named(const struct arguments *arguments, const char *collection, const char *suffix)
{
    if (!*arguments->operands[0]) {
        say("trawlctl: the name is empty");
        return NULL;
    }
    struct buffer path = {0};
    buffer_add_string(&path, collection);
    url_add_name(&path, arguments->operands[0]);
    buffer_add_string(&path, suffix);
    url_add_parameter(&path, "owner", arguments->options[OPTION_OWNER]);
    json_t *answer = client_ask(arguments, "GET", buffer_string(&path), NULL);
    buffer_free(&path);
    return answer;
}

/* Prints the whole answer for programs, or one member of it for people, and drops it. */
static enum exit_status print_member(json_t *answer, const char *member, bool as_json)
{
    if (!answer)
        return STATUS_FAILED;
    if (as_json)
        print_json(answer);
    else
        write_printable_lines(output_buffer(), member_text(answer, member));
    json_decref(answer);
    return STATUS_OK;
}

enum exit_status command_rule_show(const struct arguments *arguments)
{
    json_t *rule = fetch_named(arguments, "/v1/rules/", "");
    if (rule && !output_wants_json()) {
        json_t *rules = json_pack("[O]", rule);
        print_rules(rules);
        json_decref(rules);
        buffer_add_char(output_buffer(), '\n');
    }
    return print_member(rule, "source", output_wants_json());
}

enum exit_status command_rule_explain(const struct arguments *arguments)
{
    bool dot = arguments->options[OPTION_DOT];
    return print_member(fetch_named(arguments, "/v1/rules/", "/explain"), dot ? "dot" : "text",
                        dot ? arguments->options[OPTION_JSON] != NULL : output_wants_json());
}

enum exit_status command_rule_rm(const struct arguments *arguments)
{
    json_t *names = json_array();
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (json_array_append_new(names, json_string(arguments->operands[i])) != 0) {
            json_decref(names);
            return status_of(say_error("no rule is named '%s', which is not UTF-8", arguments->operands[i]));
        }
    }
    struct buffer path = {0};
    buffer_add_string(&path, "/v1/rules/remove");
    url_add_parameter(&path, "owner", arguments->options[OPTION_OWNER]);
    json_t *answer = client_ask(arguments, "POST", buffer_string(&path), json_pack("{so}", "names", names));
    buffer_free(&path);
    if (!answer)
        return STATUS_FAILED;
    if (output_wants_json())
        print_json(answer);
    else
        buffer_printf(output_buffer(), "removed %" PRIu64 " rule%s\n", COUNTED(member_count(answer, "removed")));
    json_decref(answer);
    return STATUS_OK;
}

static void write_fields(struct buffer *out, const json_t *fields)
{
    for (size_t i = 0; i < json_array_size(fields); i++)
        buffer_printf(out, "%s%s %s", i ? ", " : "", member_text(json_array_get(fields, i), "name").data,
                      member_text(json_array_get(fields, i), "kind").data);
}

static void write_names(struct buffer *out, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        buffer_add_string(out, i ? ", " : "");
        write_scalar(out, json_array_get(names, i));
    }
}

enum exit_status command_type_list(const struct arguments *arguments)
{
    static const struct listing_column columns[] = {
        {"NAME", "name"},
        {"ALIAS", "alias", .optional = true},
        {"EXTENDS", "extends", .optional = true},
        {"VERSION", "version"},
        {"ATTRIBUTES", "fields", write_fields},
        {"LAYOUT OF", "makes", write_names, .optional = true},
    };
    return status_of(fetch_listing(arguments, "/v1/types", "types", columns, COUNT_OF(columns),
                                   "no declared types; a rule file declares them with `event`"));
}

enum exit_status command_type_show(const struct arguments *arguments)
{
    return print_member(fetch_named(arguments, "/v1/types/", ""), "source", output_wants_json());
}
