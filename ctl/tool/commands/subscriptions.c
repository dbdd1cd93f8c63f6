/* `trawlctl subscribe`, `unsubscribe` and `subscription`. */
#include "base/utf8.h"
#include "codec/encode.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/headers.h"
#include "ctl/tool/listing.h"

static const struct listing_column columns[] = {
    {"ID", "id"},
    {"RULE", "rule"},
    {"OWNER", "owner", .optional = true},
    {"BY", "by", .optional = true},
    {"TO", "to"},
    {"ENCODING", "encoding"},
    {"EXPIRES", "expires", .optional = true},
    {"DELIVERED", "delivered", .optional = true},
    {"FAILURES", "failures", .optional = true},
    {"FAILED", "failed", .optional = true},
    {"EXPIRED", "expired", .optional = true},
    {"LAST ERROR", "last_error", .optional = true},
};

static bool check_subscription(const struct arguments *arguments)
{
    const char *to = arguments->options[OPTION_TO], *name = arguments->options[OPTION_ENCODING];
    enum encoding encoding;
    const char *const texts[] = {to, arguments->options[OPTION_FROM]};
    nanos lease;
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (!utf8_valid(text_of(arguments->operands[i])))
            return say_error("a rule's name must be UTF-8");
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i] && !utf8_valid(text_of(texts[i])))
            return say_error("--to and --from must be UTF-8");
    if (to && !strstr(to, "://"))
        return option_refuse(arguments, OPTION_TO, "udp://HOST:PORT or http://HOST/PATH");
    if (name && !encoding_parse_for_matches(text_of(name), &encoding))
        return option_refuse(arguments, OPTION_ENCODING, MATCH_ENCODINGS " for matches");
    return option_duration(arguments, OPTION_LEASE, &lease);
}

/* `what` names the rules or the channel, and is empty when renewing. Frees the path, and takes `what`. */
static enum exit_status post_subscription(const struct arguments *arguments, struct buffer *path, json_t *what)
{
    const char *const *options = arguments->options;
    json_t *body = json_pack("{ss* ss* ss* ss*}", "to", options[OPTION_TO], "encoding", options[OPTION_ENCODING],
                             "lease", options[OPTION_LEASE], "from", options[OPTION_FROM]);
    json_object_update_new(body, what);
    enum exit_status status = headers_add(arguments, body);
    json_t *subscription = status ? NULL : client_ask(arguments, "POST", buffer_string(path), json_incref(body));
    json_decref(body);
    buffer_free(path);
    if (!subscription)
        return status ? status : STATUS_FAILED;
    json_t *rows = json_pack("[o]", subscription);
    print_listing(rows, columns, COUNT_OF(columns), "");
    json_decref(rows);
    return STATUS_OK;
}

static bool check_new_subscription(const struct arguments *arguments)
{
    return arguments->options[OPTION_TO]
               ? check_subscription(arguments)
               : say_error("say where matches go, with --to udp://HOST:PORT or --to http://HOST/PATH");
}

enum exit_status command_channel_subscribe(const struct arguments *arguments)
{
    if (!check_new_subscription(arguments))
        return STATUS_USAGE;
    struct buffer path = {0};
    buffer_add_string(&path, "/v1/subscriptions");
    return post_subscription(arguments, &path, json_pack("{ss}", "channel", arguments->operands[0]));
}

enum exit_status command_subscribe(const struct arguments *arguments)
{
    if (!check_new_subscription(arguments))
        return STATUS_USAGE;
    struct buffer path = {0};
    buffer_add_string(&path, "/v1/subscriptions");
    url_add_parameter(&path, "owner", arguments->options[OPTION_OWNER]);
    if (arguments->operand_count == 1)
        return post_subscription(arguments, &path, json_pack("{ss}", "rule", arguments->operands[0]));
    json_t *rules = json_array();
    for (size_t i = 0; i < arguments->operand_count; i++)
        json_array_append_new(rules, json_string(arguments->operands[i]));
    return post_subscription(arguments, &path, json_pack("{so}", "rules", rules));
}

static bool check_id(const char *id)
{
    return (*id && !id[strspn(id, "0123456789")]) ||
           say_error("'%s' is not a subscription's id; `trawlctl subscription list` shows them", id);
}

enum exit_status command_subscription_renew(const struct arguments *arguments)
{
    if (!check_id(arguments->operands[0]) || !check_subscription(arguments))
        return STATUS_USAGE;
    struct buffer path = {0};
    buffer_printf(&path, "/v1/subscriptions/%s/renew", arguments->operands[0]);
    return post_subscription(arguments, &path, json_object());
}

/* The answer of a route of the subscription that the operand names. */
static enum exit_status ask_about(const struct arguments *arguments, const char *method, const char *route,
                                  json_t **answer)
{
    if (!check_id(arguments->operands[0]))
        return STATUS_USAGE;
    struct buffer path = {0};
    buffer_printf(&path, "/v1/subscriptions/%s%s", arguments->operands[0], route);
    *answer = client_ask(arguments, method, buffer_string(&path), NULL);
    buffer_free(&path);
    if (json_is_false(json_object_get(*answer, "complete")))
        say_warning("a node of the cluster did not answer, so any matches that it set aside are left out");
    return status_of(*answer);
}

enum exit_status command_unsubscribe(const struct arguments *arguments)
{
    json_t *answer;
    enum exit_status status = ask_about(arguments, "DELETE", "", &answer);
    if (status)
        return status;
    if (output_wants_json())
        print_json(answer);
    else
        buffer_printf(output_buffer(), "ended subscription %s\n", arguments->operands[0]);
    json_decref(answer);
    return STATUS_OK;
}

enum exit_status command_subscription_failed(const struct arguments *arguments)
{
    static const struct listing_column failed_columns[] = {
        {"TIME", "time"}, {"RULE", "rule"}, {"ID", "id"}, {"STATUS", "status"}, {"REFUSED", "refused"}};
    json_t *answer;
    enum exit_status status = ask_about(arguments, "GET", "/failed", &answer);
    if (status)
        return status;
    print_listing(json_object_get(answer, "failed"), failed_columns, COUNT_OF(failed_columns),
                  "no match has been set aside");
    json_decref(answer);
    return STATUS_OK;
}

enum exit_status command_subscription_retry(const struct arguments *arguments)
{
    json_t *answer;
    enum exit_status status = ask_about(arguments, "POST", "/retry", &answer);
    if (status)
        return status;
    json_int_t count = json_integer_value(json_object_get(answer, "retrying"));
    if (output_wants_json())
        print_json(answer);
    else
        buffer_printf(output_buffer(), "sending %lld %s again\n", count, count == 1 ? "match" : "matches");
    json_decref(answer);
    return STATUS_OK;
}

enum exit_status command_subscription_list(const struct arguments *arguments)
{
    return status_of(fetch_listing(arguments, "/v1/subscriptions", "subscriptions", columns, COUNT_OF(columns),
                                   "no subscriptions; make one with `trawlctl subscribe RULE --to URL`"));
}
