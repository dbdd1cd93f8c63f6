#include "ctl/api/delta_edges.h"

#include "ctl/api/internal.h"
#include "ctl/delta/edge_server.h"
#include "ctl/delta/remote.h"
#include "ctl/delta/stored.h"
#include "ctl/registry/replication.h"

static void *open_log(void *context, struct delta *delta, nanos since, nanos until, struct error *error)
{
    struct api *api = context;
    collector_log_all(api->collector, error); /* failing that, the log as it stands will do */
    struct catalog *catalog = copy_catalog(api->registry, error);
    struct replay_options options = {api->registry->store, catalog, catalog_count(catalog), .range = {since, until},
                                     .limits = query_limits(api->registry)};
    struct stored_edges *stored = catalog ? stored_edges_open(delta, &options, error) : NULL;
    catalog_free(catalog);
    return stored;
}

static bool read_log(void *stored, bool *done, struct error *error)
{
    enum replay_step step = stored_edges_step(stored, error);
    *done = step == REPLAY_DONE;
    return step != REPLAY_FAILED;
}

static void close_log(void *stored)
{
    stored_edges_free(stored);
}

bool api_answer_delta(void *context, struct text question, struct buffer *answer, struct error *error)
{
    struct api *api = context;
    struct edge_loader loader = {open_log, read_log, close_log, api, query_limits(api->registry).total_state};
    if (!api->edge_server && !(api->edge_server = edge_server_create(&loader)))
        return error_no_memory(error);
    thread_lower_priority(QUERY_NICENESS);
    edge_server_answer(api->edge_server, question, answer);
    return true;
}

_Static_assert(FAILURE_UNAVAILABLE > (int)DELTA_UNAVAILABLE, "it must differ from the codes that `take` gives");

/* Without one node's edges, a negation or an equality would be wrong and not merely incomplete. */
static bool ask_nodes(void *context, struct text question, remote_take_fn *take, void *taker, struct error *error)
{
    struct replication *replication = context;
    bool taken = replication->ask_all(replication, question, take, taker, error);
    if (!taken && error->code == FAILURE_UNAVAILABLE) {
        error->code = DELTA_UNAVAILABLE;
        error_prefix(error, "Delta needs the edges of every node");
    }
    return taken;
}

bool api_evaluate_delta(struct api *api, struct delta *delta, struct text edges, struct time_range range,
                        struct error *error)
{
    if (api->registry->replication)
        return remote_evaluate(delta, &(struct edge_servers){ask_nodes, api->registry->replication}, edges, range.since,
                               range.until, error);
    struct stored_edges *stored = open_log(api, delta, range.since, range.until, error);
    bool going = stored, done = false;
    while (going && !done)
        going = read_log(stored, &done, error);
    stored_edges_free(stored);
    return going && delta_evaluate(delta, error);
}
