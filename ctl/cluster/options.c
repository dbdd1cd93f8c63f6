#include "ctl/cluster/options.h"

#include <errno.h>
#include <unistd.h>

bool cluster_name_is_valid(struct text name)
{
    for (const char *at = name.data; at < name.data + name.length; at++)
        if (!ascii_is_word(*at) && *at != '-')
            return false;
    return name.length && name.length < NODE_NAME_BYTES;
}

static bool check_name(const char *flag, const char *name, struct error *error)
{
    return cluster_name_is_valid(text_of(name)) ||
           error_set(error, "%s: '%s' is not a name; use letters, digits, - and _", flag, name);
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

bool cluster_options_check(struct cluster_options *cluster, const struct dataplane_settings *settings,
                           struct error *error)
{
    if (!check_files(cluster, error))
        return false;
    if (!cluster->servers[0])
        return (!cluster->node[0] && !cluster->name[0] && !cluster->replicas && !cluster->partitions) ||
               error_set(error, "--node, --cluster-name, --replicas and --partitions need --cluster");
    if (!cluster->node[0])
        return error_set(error, "--cluster needs --node NAME, a name that no other node has");
    if (!settings->event_log)
        return error_set(error, "--no-event-log does not work with --cluster");
    if (settings->clock == CLOCK_KIND_EVENT && settings->lateness)
        return error_set(error,
                         "--lateness does not work with --cluster: the events that it holds would go with their node");
    if (!cluster->name[0])
        memcpy(cluster->name, CLUSTER_DEFAULT_NAME, sizeof CLUSTER_DEFAULT_NAME);
    return check_servers(cluster->servers, error) && check_name("--node", cluster->node, error) &&
           check_name("--cluster-name", cluster->name, error);
}
