#include "ctl/cluster/node.h"

#include "ctl/api/delta_edges.h"
#include "ctl/api/failed.h"
#include "ctl/cluster/join.h"
#include "ctl/cluster/proposal.h"
#include "ctl/cluster/relay.h"

#include <errno.h>
#include <unistd.h>

/* It becomes part of NATS subjects and of streams' names. */
static bool check_name(const char *flag, const char *name, struct error *error)
{
    for (const char *at = name; *at; at++)
        if (!ascii_is_letter(*at) && !ascii_is_digit(*at) && *at != '-' && *at != '_')
            return error_set(error, "%s: '%s' is not a name; use letters, digits, - and _", flag, name);
    return true;
}

static bool check_files(const struct cluster_options *cluster, struct error *error)
{
    const char *const files[][2] = {{"--nats-creds", cluster->credentials},
                                    {"--nats-ca", cluster->ca},
                                    {"--nats-cert", cluster->certificate},
                                    {"--nats-key", cluster->key}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i][1][0] && !cluster->servers[0])
            return error_set(error, "%s needs --cluster", files[i][0]);
        if (files[i][1][0] && access(files[i][1], R_OK) != 0)
            return error_set(error, "%s: cannot read %.200s: %s", files[i][0], files[i][1], strerror(errno));
    }
    return !cluster->certificate[0] == !cluster->key[0] || error_set(error, "--nats-cert and --nats-key go together");
}

/* The URLs are not quoted, since they may hold passwords. */
static bool check_servers(const char *servers, struct error *error)
{
    for (const char *url = servers; url; url = strchr(url, ',') ? strchr(url, ',') + 1 : NULL)
        if (!text_starts_with(text_of(url), TEXT("nats://")) && !text_starts_with(text_of(url), TEXT("tls://")))
            return error_set(error,
                             "--cluster takes URLs such as nats://10.0.0.1:4222 or tls://..., with commas between");
    return true;
}

bool clustering_check_options(struct options *options, struct error *error)
{
    struct cluster_options *cluster = &options->cluster;
    if (!check_files(cluster, error))
        return false;
    if (!cluster->servers[0])
        return (!cluster->node[0] && !cluster->name[0] && !cluster->replicas && !cluster->partitions) ||
               error_set(error, "--node, --cluster-name, --replicas and --partitions need --cluster");
    if (!cluster->node[0])
        return error_set(error, "--cluster needs --node NAME, a name that no other node has");
    if (!options->dataplane.event_log)
        return error_set(error, "--no-event-log does not work with --cluster");
    if (options->dataplane.clock == CLOCK_KIND_EVENT && options->dataplane.lateness)
        return error_set(error,
                         "--lateness does not work with --cluster: the events that it holds would go with their node");
    if (!cluster->name[0])
        memcpy(cluster->name, CLUSTER_DEFAULT_NAME, sizeof CLUSTER_DEFAULT_NAME);
    return check_servers(cluster->servers, error) && check_name("--node", cluster->node, error) &&
           check_name("--cluster-name", cluster->name, error);
}

bool clustering_refuse(const struct daemon *daemon, const char *what, struct error *error)
{
    return !daemon->cluster ||
           error_set_code(error, FAILURE_CONFLICT,
                          "%s works only on a single appliance, and this is a node of a cluster", what);
}

bool clustering_open(struct daemon *daemon, struct error *error)
{
    struct options *options = &daemon->options;
    if (!options->cluster.servers[0])
        return join_check_single(daemon->store, error);
    json_object_seed(0); /* Jansson's first use must not be a race */
    struct fabric fabric = {options->cluster, options->store, options->dataplane.limits, daemon->store, log_line};
    daemon->cluster = cluster_open(&fabric, &options->dataplane, error);
    if (!daemon->cluster)
        return false;
    options->dataplane.node = cluster_fabric(daemon->cluster)->number;
    options->dataplane.partitions = cluster_fabric(daemon->cluster)->charter.partitions;
    daemon->relay = relay_create(daemon, error);
    return daemon->relay;
}

static void announce(void *context, uint64_t position, const struct output_match *matches, size_t count)
{
    struct daemon *daemon = context;
    relay_announce(daemon->relay, position, matches, count);
    nanos now = clock_monotonic();
    for (size_t i = 0; i < count; i++)
        collector_count_match(daemon->collector, matches[i].stored.rule_id, now);
}

static uint64_t epoch_of(void *context)
{
    return ((struct daemon *)context)->registry->epoch;
}

static void collect(void *context)
{
    struct error error;
    collector_log_all(((struct daemon *)context)->collector, &error); /* failing that, the log as it stands will do */
}

static bool serve_topics(struct daemon *daemon, struct error *error)
{
    return clustering_serve_rule_stats(daemon, error) && clustering_serve_delta(daemon, error) &&
           failed_serve_nodes(daemon, error);
}

bool clustering_start(struct daemon *daemon, struct error *error)
{
    if (!daemon->cluster)
        return true;
    struct cluster_host host = {{daemon, proposal_adopt}, announce, epoch_of, collect};
    snprintf(host.http, sizeof host.http, "%s", endpoint_format(daemon->options.http).string);
    return serve_topics(daemon, error) && cluster_start(daemon->cluster, &host, error) &&
           relay_start(daemon->relay, error);
}

void clustering_stop(struct daemon *daemon)
{
    if (!daemon->cluster)
        return;
    relay_stop(daemon->relay);
    cluster_leave(daemon->cluster);
}
