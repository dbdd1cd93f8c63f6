/* The status of the cluster, and forgetting a node. */
#include "ctl/api/routes.h"
#include "ctl/registry/replication.h"

static bool route_cluster(struct request *request, struct error *error)
{
    struct replication *replication = request->daemon->registry->replication;
    return respond_json(request, 200,
                        replication ? replication->status(replication) : json_pack("{s:b}", "enabled", false), error);
}

static bool route_forget_node(struct request *request, struct error *error)
{
    struct replication *replication = request->daemon->registry->replication;
    if (!replication)
        return error_set_code(error, FAILURE_NOT_FOUND, "this appliance is not in a cluster");
    return replication->forget(replication, request->name, error) &&
           respond_json(request, 200, json_pack("{s:i}", "removed", 1), error);
}

const struct route cluster_routes[] = {
    {"GET", "/v1/cluster", "", 0, route_cluster, ROLE_SUBSCRIBE | ROLE_PUBLISH},
    {"DELETE", "/v1/cluster/nodes/*", "", 0, route_forget_node, ROLE_ADMIN},
    {0},
};
