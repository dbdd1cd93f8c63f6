/* `trawlctl channel tree`, `add`, `rm` and `pin`. */
#include "base/utf8.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/listing.h"

static void write_rate(struct buffer *out, const json_t *rate)
{
    if (json_is_number(rate))
        buffer_printf(out, json_number_value(rate) < 100 ? "%.1f" : "%.0f", json_number_value(rate));
}

static void write_pin(struct buffer *out, const json_t *pinned)
{
    buffer_add_string(out, json_is_true(pinned) ? "pinned" : "");
}

/* For people, a channel whose parent is in the list is indented beneath it. */
static void print_channels(json_t *rows)
{
    static const struct listing_column columns[] = {
        {"CHANNEL", "path"},
        {"EVENTS/S", "rate", write_rate, true},
        {"SUBSCRIBERS", "subscribers"},
        {"PIN", "pinned", write_pin},
        {"POLICY", "policy", .optional = true},
        {"WHY", "reason"},
        {0},
    };
    uint64_t first_depth = member_count(json_array_get(rows, 0), "depth");
    for (size_t i = 1; !output_wants_json() && i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        int indent = 2 * (int)(member_count(row, "depth") - first_depth);
        json_object_set_new(row, "path", json_sprintf("%*s%s", indent, "", member_text(row, "step").data));
    }
    print_listing(rows, columns,
                  "no channels yet; they grow from rules and events, or make one with `trawlctl channel add PATH`");
}

/* Takes `channel`, which is NULL after a failure. */
static enum exit_status show_channel(json_t *channel)
{
    if (!channel)
        return STATUS_FAILED;
    json_auto_t *rows = json_pack("[o]", channel);
    print_channels(rows);
    return STATUS_OK;
}

enum exit_status command_channel_tree(const struct arguments *arguments)
{
    json_auto_t *tree =
        client_ask(arguments, "GET", arguments->operand_count ? "/v1/channels/{}" : "/v1/channels", NULL);
    if (!tree)
        return STATUS_FAILED;
    print_channels(json_object_get(tree, "channels"));
    if (!json_is_true(json_object_get(tree, "sampling")))
        say_warning("the event log is off, so there are no rates and no channels grow from traffic");
    if (member_count(tree, "refused"))
        say_warning("the tree has been too full to grow; see trawld's --max-channels");
    return STATUS_OK;
}

enum exit_status command_channel_add(const struct arguments *arguments)
{
    if (!utf8_valid(text_of(arguments->operands[0])))
        return say_usage("a channel's path must be UTF-8");
    return show_channel(
        client_ask(arguments, "POST", "/v1/channels", json_pack("{ss}", "path", arguments->operands[0])));
}

enum exit_status command_channel_pin(const struct arguments *arguments)
{
    return show_channel(client_ask(arguments, "POST", "/v1/channels/{}/pin", json_pack("{sb}", "pinned", true)));
}

enum exit_status command_channel_unpin(const struct arguments *arguments)
{
    return show_channel(client_ask(arguments, "POST", "/v1/channels/{}/pin", json_pack("{sb}", "pinned", false)));
}

enum exit_status command_channel_rm(const struct arguments *arguments)
{
    json_auto_t *answer = client_ask(arguments, "DELETE", "/v1/channels/{}", NULL);
    if (answer && !print_if_json(answer))
        output_printf("removed %" PRIu64 " channel%s\n", COUNTED(member_count(answer, "removed")));
    return status_of(answer);
}
