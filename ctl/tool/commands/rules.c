/* `trawlctl rule ...` and `trawlctl type ...`. */
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/listing.h"
#include "ctl/tool/rule_file.h"

#define MAX_FLAGGED_NAMED 10

static void print_added(const char *path, const json_t *result)
{
    rule_file_say_warnings(path, result);
    const json_t *state = json_object_get(result, "state");
    warn_of_lost_state(state);
    if (json_is_true(json_object_get(result, "log_gap")))
        say_warning(
            "some events since then are missing from the log; matches that this may have changed have \"gap\":true");
    if (json_is_true(json_object_get(result, "limited")))
        say_warning("on the logged events a rule ran into a limit on state, work or matches, and may have missed some");
    if (print_if_json(result))
        return;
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
    SCOPED(buffer) source = {0};
    if (!file_read(path, &source))
        return STATUS_FAILED;
    const char *route = arguments->options[OPTION_REPLACE] ? "/v1/rules?replace=true" : "/v1/rules";
    SCOPED(answer) answer;
    if (!client_send(arguments, (struct request){"POST", route, buffer_text(&source), "text/plain"}, OPTION_BIT(SINCE),
                     &answer))
        return status_of(
            say_error("%s", rule_file_say_refusal(path, answer.json) ? "nothing was added" : answer.failure.message));
    print_added(path, answer.json);
    return STATUS_OK;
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
    {"LAST MATCH", "last_match", .optional = true},
    {"HELD", "held"},
    {"MEMORY", "memory", write_bytes},
    {"SKIPPED", "skipped"},
    {"LATE", "late", .optional = true},
    {"WITHHELD", "withheld", .optional = true},
    {"WARMING UP UNTIL", "warming_until", .optional = true},
    {"LIMITS", "limits", write_limits},
    {"LABELS", "labels", write_labels, .optional = true},
    {0},
};

/* Few rules have late events or warm up, so most tables do without those columns. */
static void fit_for_table(json_t *rule)
{
    if (json_is_false(json_object_get(rule, "enabled")))
        json_object_set_new(rule, "kind", json_sprintf("%s, disabled", member_text(rule, "kind").data));
    if (!member_count(rule, "late"))
        json_object_del(rule, "late");
    if (!member_count(rule, "withheld"))
        json_object_del(rule, "withheld");
    if (json_is_true(json_object_get(rule, "warming_up")) && !json_is_string(json_object_get(rule, "warming_until")))
        json_object_set_new(rule, "warming_until", json_string("a span after the next event"));
}

static void print_rules(const json_t *rules)
{
    for (size_t i = 0; !output_wants_json() && i < json_array_size(rules); i++)
        fit_for_table(json_array_get(rules, i));
    print_listing(rules, rule_columns, "no rules; add some with `trawlctl rule add FILE`");
    for (size_t i = 0, named = 0; i < json_array_size(rules) && named < MAX_FLAGGED_NAMED; i++) {
        named += json_array_size(json_object_get(json_array_get(rules, i), "limits"));
        warn_of_limits(json_array_get(rules, i));
    }
    for (size_t i = 0, named = 0; i < json_array_size(rules) && named < MAX_FLAGGED_NAMED; i++) {
        uint64_t misused = member_count(json_array_get(rules, i), "misused_lists");
        uint64_t unfit = member_count(json_array_get(rules, i), "unfit");
        named += misused || unfit;
        if (unfit)
            warn_of_unfit(member_text(json_array_get(rules, i), "name"), unfit);
        if (misused)
            warn_of_misused_lists(member_text(json_array_get(rules, i), "name"), misused);
    }
}

/* The rules are kept only for a table, which needs them all to set its widths. */
static bool take_rule(void *rules, struct text line)
{
    json_auto_t *rule = json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL);
    if (!json_object_get(rule, "name"))
        return client_refuse_line(line, "rules");
    if (!print_if_json(rule))
        json_array_append(rules, rule);
    return true;
}

enum exit_status command_rule_list(const struct arguments *arguments)
{
    json_auto_t *rules = json_array();
    if (!client_stream(arguments, (struct request){"GET", "/v1/rules", .on_line = take_rule, rules}, 0, NULL))
        return STATUS_FAILED;
    print_rules(rules);
    return STATUS_OK;
}

/* Gets what the first operand names. */
static json_t *fetch_named(const struct arguments *arguments, const char *path)
{
    return *arguments->operands[0] || say_error("the name is empty") ? client_ask(arguments, "GET", path, NULL) : NULL;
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
    json_t *rule = fetch_named(arguments, "/v1/rules/{}");
    if (rule && !output_wants_json()) {
        json_auto_t *rules = json_pack("[O]", rule);
        print_rules(rules);
        buffer_add_char(output_buffer(), '\n');
    }
    return print_member(rule, "source", output_wants_json());
}

enum exit_status command_rule_explain(const struct arguments *arguments)
{
    bool dot = arguments->options[OPTION_DOT];
    return print_member(fetch_named(arguments, "/v1/rules/{}/explain"), dot ? "dot" : "text",
                        dot ? arguments->options[OPTION_JSON] != NULL : output_wants_json());
}

/* `done` is the member of the answer that counts them. */
static enum exit_status post_names(const struct arguments *arguments, const char *route, const char *done)
{
    json_auto_t *names = json_array();
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (json_array_append_new(names, json_string(arguments->operands[i])) != 0)
            return status_of(say_error("no rule is named '%s', which is not UTF-8", arguments->operands[i]));
    json_auto_t *answer = client_ask(arguments, "POST", route, json_pack("{sO}", "names", names));
    if (answer && !print_if_json(answer))
        output_printf("%s %" PRIu64 " rule%s\n", done, COUNTED(member_count(answer, done)));
    return status_of(answer);
}

enum exit_status command_rule_rm(const struct arguments *arguments)
{
    return post_names(arguments, "/v1/rules/remove", "removed");
}

enum exit_status command_rule_enable(const struct arguments *arguments)
{
    return post_names(arguments, "/v1/rules/enable", "enabled");
}

enum exit_status command_rule_disable(const struct arguments *arguments)
{
    return post_names(arguments, "/v1/rules/disable", "disabled");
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
        {0},
    };
    return show_listing(client_ask(arguments, "GET", "/v1/types", NULL), "types", columns,
                        "no declared types; a rule file declares them with `event`");
}

enum exit_status command_type_show(const struct arguments *arguments)
{
    return print_member(fetch_named(arguments, "/v1/types/{}"), "source", output_wants_json());
}
