/* The flags that make an appliance a node of a cluster. */
#pragma once

#include "dataplane/link/settings.h"

#include <limits.h>

#define NODE_NAME_BYTES 48
#define CLUSTER_DEFAULT_NAME "trawl"
#define CLUSTER_DEFAULT_PARTITIONS 16
#define CLUSTER_DEFAULT_REPLICAS 3
#define CLUSTER_MAX_REPLICAS 5

struct cluster_options {
    char servers[2048]; /* NATS URLs with commas between; empty for a single appliance */
    char name[NODE_NAME_BYTES], node[NODE_NAME_BYTES];
    uint32_t replicas, partitions; /* 0 takes the cluster's, or for a new one the default */
    char credentials[PATH_MAX], ca[PATH_MAX], certificate[PATH_MAX], key[PATH_MAX];
};

/* Also fills in the default name. */
bool cluster_options_check(struct cluster_options *cluster, const struct dataplane_settings *settings,
                           struct error *error);
/* Of a node or a cluster. It becomes part of NATS subjects and of streams' names. */
bool cluster_name_is_valid(struct text name);
