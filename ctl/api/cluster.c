/* The status of the cluster, and forgetting a node. */
#include "ctl/api/api.h"
#include "ctl/registry/replication.h"

bool route_cluster(struct request *request, struct error *error)
{
    struct replication *replication = registry_of(request)->replication;
    return respond_json(request, 200,
                        replication ? replication->status(replication) : json_pack("{s:b}", "enabled", false), error);
}

bool route_forget_node(struct request *request, struct error *error)
{
    struct replication *replication = registry_of(request)->replication;
    if (!replication)
        return error_set_code(error, FAILURE_NOT_FOUND, "this appliance is not in a cluster");
    return replication->forget(replication, request->name, error) && respond_removed(request, 1, error);
}
