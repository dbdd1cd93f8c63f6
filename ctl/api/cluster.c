/* What the API says about the cluster: its status and its counters. */
#include "ctl/cluster/node.h"

#include "ctl/cluster/relay.h"

static bool route_cluster(struct request *request, struct error *error)
{
    struct cluster *cluster = request->daemon->cluster;
    return respond_json(request, 200, cluster ? cluster_status(cluster) : json_pack("{s:b}", "enabled", false), error);
}

static bool route_forget_node(struct request *request, struct error *error)
{
    struct cluster *cluster = request->daemon->cluster;
    if (!cluster)
        return error_set_code(error, FAILURE_NOT_FOUND, "this appliance is not in a cluster");
    if (cluster_forget(cluster, request->name, error))
        return respond_json(request, 200, json_pack("{s:i}", "removed", 1), error);
    error->code = error->code == FORGET_UNKNOWN   ? FAILURE_NOT_FOUND
                  : error->code == FORGET_RUNNING ? FAILURE_CONFLICT
                                                  : FAILURE_UNAVAILABLE;
    return false;
}

const struct route cluster_routes[] = {
    {"GET", "/v1/cluster", "", 0, route_cluster, ROLE_SUBSCRIBE | ROLE_PUBLISH},
    {"DELETE", "/v1/cluster/nodes/*", "", 0, route_forget_node, ROLE_ADMIN},
    {0},
};

static void add_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name,
                        json_integer(json_integer_value(json_object_get(object, name)) + (json_int_t)count));
}

void clustering_add_stats(struct daemon *daemon, json_t *stats, json_t *drops)
{
    if (!daemon->cluster)
        return;
    struct cluster_counts counts = cluster_counts(daemon->cluster);
    struct relay_stats relayed = relay_stats(daemon->relay);
    struct error problem;
    add_count(stats, "cluster_connected", cluster_is_connected(daemon->cluster, &problem));
    add_count(stats, "cluster_partitions", counts.partitions);
    add_count(stats, "cluster_events_forwarded", counts.forwarded.events);
    add_count(stats, "cluster_matches_forwarded", counts.forwarded.matches);
    add_count(stats, "cluster_messages_forwarded", counts.forwarded.messages);
    add_count(stats, "cluster_batches_forwarded", counts.forwarded.batches);
    add_count(stats, "cluster_bytes_forwarded", counts.forwarded.bytes);
    add_count(stats, "cluster_bytes_queued", counts.forwarded.queued_bytes);
    add_count(stats, "cluster_bytes_sent", counts.bytes_sent);
    add_count(stats, "cluster_events_matched", counts.events);
    add_count(stats, "cluster_events_late", counts.late);
    add_count(stats, "events_released_early", counts.released_early);
    add_count(stats, "cluster_duplicates", counts.duplicates);
    add_count(stats, "notifications_sent", relayed.sent);
    add_count(drops, "notification_not_sent", relayed.not_sent);
    add_count(drops, "rule_limit", counts.rule_limit);
    add_count(drops, "cluster_backlog", counts.forwarded.dropped);
    add_count(drops, "cluster_outdated", counts.outdated);
    add_count(drops, "cluster_rejected", counts.rejected);
}
