/* Changes on a cluster's node. A change is checked here, stored in the cluster's configuration, and only then made. The
 * other nodes make it from what was stored. */
#pragma once

#include "ctl/registry/replication.h"

#include <pthread.h>

struct config_change;
struct daemon;

struct proposal {
    struct replication replication;
    struct daemon *daemon;
    pthread_mutex_t lock; /* held for each change that begins on this node, and taken before the registry's locks */
    bool is_current;      /* this node had all earlier changes when it began */
    struct error obstacle;
    uint64_t base, revision; /* of the configuration: what it builds on, and its own once it is stored there */
};

struct replication *proposal_init(struct proposal *proposal, struct daemon *daemon);

/* An `apply` for `struct config_listener`; the context is the daemon. */
bool proposal_adopt(void *context, const struct config_change *record, struct error *error);
