/* `trawlctl history`. */
#include "base/utf8.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/matches.h"
#include "ctl/tool/rule_file.h"

/* A long scan that finds nothing sends nothing. */
#define MAX_SILENCE (24 * 3600 * SECOND)

struct results {
    bool of_messages, failed;
    uint64_t count;
    struct buffer last;
};

static json_t *parse_line(struct text line)
{
    return json_loadb(line.data, line.length, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

static void print_message(struct text line)
{
    struct buffer *out = output_buffer();
    json_t *result = parse_line(line);
    utf8_write_printable(out, member_text(result, "time"));
    buffer_add_string(out, "  ");
    write_printable_lines(out, member_text(result, "message"));
    json_decref(result);
    output_flush_when_full();
}

static void say_notice(struct results *results, struct text line)
{
    json_t *notice = parse_line(line);
    struct text warning = member_text(json_object_get(notice, "warning"), "message");
    struct text failure = member_text(json_object_get(notice, "error"), "message");
    if (warning.length)
        say_warning("%s", warning.data);
    else
        results->failed = !say_error("%s", failure.length ? failure.data : "the answer is not a list of results");
    json_decref(notice);
}

static bool take_line(void *context, struct text line)
{
    struct results *results = context;
    if (!text_starts_with(line, results->of_messages ? TEXT("{\"event\":") : TEXT("{\"rule\":"))) {
        say_notice(results, line);
        return !results->failed;
    }
    if (results->of_messages && !output_wants_json())
        print_message(line);
    else
        match_print(line);
    results->count++;
    buffer_clear(&results->last);
    buffer_add_text(&results->last, line);
    return true;
}

/* A table has no tokens. */
static void say_how_to_go_on(const struct results *results)
{
    json_t *last = parse_line(buffer_text(&results->last));
    say("for any more, add --from %s", member_text(last, "token").data);
    json_decref(last);
}

static bool ask(struct client *client, const struct arguments *arguments, struct text rules, uint64_t limit)
{
    const char *const *options = arguments->options;
    struct buffer path = {0};
    buffer_add_string(&path, "/v1/history");
    url_add_parameter(&path, "xpath", options[OPTION_XPATH]);
    url_add_parameter(&path, "since", options[OPTION_SINCE]);
    url_add_parameter(&path, "until", options[OPTION_UNTIL]);
    url_add_parameter(&path, "from", options[OPTION_FROM]);
    url_add_parameter(&path, "limit", options[OPTION_LIMIT]);
    struct results results = {options[OPTION_XPATH]};
    struct request request = {"GET", buffer_string(&path), .on_line = take_line, &results, MAX_SILENCE};
    if (options[OPTION_RULE]) {
        request.method = "POST";
        request.body = rules;
        request.content_type = "text/plain";
    }
    struct answer answer;
    bool success = client_call(client, &request, &answer);
    if (!success && !rule_file_say_refusal(options[OPTION_RULE], answer.json))
        say("trawlctl: %s", answer.failure.message);
    if (results.count == limit && !output_wants_json())
        say_how_to_go_on(&results);
    else if (success && !results.failed && !results.count && output_is_watched())
        say("nothing found");
    json_decref(answer.json);
    buffer_free(&results.last);
    buffer_free(&path);
    return success && !results.failed;
}

enum exit_status command_history(const struct arguments *arguments)
{
    const char *path = arguments->options[OPTION_RULE];
    uint64_t limit = UINT64_MAX;
    if (!options_exclusive(arguments, OPTION_RULE, OPTION_XPATH) ||
        !(path || arguments->options[OPTION_XPATH] ||
          say_error("give --rule FILE or --xpath EXPR; see `trawlctl history --help`")) ||
        !option_time(arguments, OPTION_SINCE) || !option_time(arguments, OPTION_UNTIL) ||
        !option_integer(arguments, OPTION_LIMIT, 1, UINT64_MAX, &limit))
        return STATUS_USAGE;
    struct buffer rules = {0};
    struct client *client = client_create(arguments);
    bool success =
        client &&
        (!path || (file_read(path, &rules) && (rules.length || say_error("%s is empty", file_label(path))))) &&
        ask(client, arguments, buffer_text(&rules), limit);
    client_free(client);
    buffer_free(&rules);
    return status_of(success);
}
