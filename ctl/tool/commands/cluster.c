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
        {0},
    };
    static const struct listing_column partitions[] = {
        {"PARTITION", "index"},
        {"OWNER", "owner"},
        {"POSITION", "position"},
        {"LAG", "lag"},
        {"EVENTS", "events"},
        {"LATE", "late"},
        {"DUPLICATES", "duplicates"},
        {"LIMITED", "rule_limit"},
        {0},
    };
    print_listing(json_object_get(status, "nodes"), nodes, "");
    buffer_add_char(output_buffer(), '\n');
    print_listing(json_object_get(status, "partitions"), partitions, "");
}

enum exit_status command_cluster_status(const struct arguments *arguments)
{
    json_auto_t *status = client_ask(arguments, "GET", "/v1/cluster", NULL);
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
    return status_of(!problem ||
                     say_error("this node is cut off from the cluster, so it shows what it last knew: %s", problem));
}

enum exit_status command_cluster_forget(const struct arguments *arguments)
{
    json_auto_t *answer = client_ask(arguments, "DELETE", "/v1/cluster/nodes/{}", NULL);
    if (answer)
        print_if_json(answer);
    return status_of(answer);
}
