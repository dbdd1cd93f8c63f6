/* `trawlctl cluster status` and `trawlctl cluster forget`. */
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/listing.h"

static void print_tables(const json_t *status)
{
    static const struct listing_column nodes[] = {
        {"NODE", "name"},
        {"NUMBER", "number"},
        {"STATE", "state"},
        {"HTTP", "http"},
        {"PARTITIONS", "partitions"},
        {"GENERATION", "generation"},
        {"FORWARDED", "forwarded_bytes", write_bytes},
        {"QUEUED", "queued_bytes", write_bytes},
        {"DROPPED", "dropped"},
        {"LAG", "notification_lag"},
        {"WATERMARK", "watermark"},
    };
    static const struct listing_column partitions[] = {
        {"PARTITION", "index"}, {"OWNER", "owner"}, {"POSITION", "position"},     {"LAG", "lag"},
        {"EVENTS", "events"},   {"LATE", "late"},   {"DUPLICATES", "duplicates"}, {"LIMITED", "rule_limit"},
    };
    print_listing(json_object_get(status, "nodes"), nodes, COUNT_OF(nodes), "");
    buffer_add_char(output_buffer(), '\n');
    print_listing(json_object_get(status, "partitions"), partitions, COUNT_OF(partitions), "");
}

enum exit_status command_cluster_status(const struct arguments *arguments)
{
    json_t *status = client_ask(arguments, "GET", "/v1/cluster", NULL);
    if (!status)
        return STATUS_FAILED;
    bool enabled = json_is_true(json_object_get(status, "enabled"));
    const char *problem = json_string_value(json_object_get(status, "problem"));
    if (output_wants_json())
        print_json(status);
    else if (enabled)
        print_tables(status);
    else
        say("this is a single appliance; start trawld with --cluster to make it a node");
    bool fine =
        !problem || say_error("this node is cut off from the cluster, so it shows what it last knew: %s", problem);
    json_decref(status);
    return status_of(fine);
}

enum exit_status command_cluster_forget(const struct arguments *arguments)
{
    struct buffer path = {0};
    buffer_add_string(&path, "/v1/cluster/nodes/");
    url_add_name(&path, arguments->operands[0]);
    json_t *answer = client_ask(arguments, "DELETE", buffer_string(&path), NULL);
    enum exit_status status = status_of(answer);
    if (answer && output_wants_json())
        print_json(answer);
    json_decref(answer);
    buffer_free(&path);
    return status;
}
