/* Changes on a cluster's node. A change is checked here, stored in the cluster's configuration, and only then made. The
 * other nodes make it from what was stored. */
#pragma once

#include "ctl/cluster/draining.h"

#include "ctl/cluster/config.h"

struct changes {
    struct draining draining;
    pthread_mutex_t lock; /* held for each change that begins on this node; taken before the registry's locks */
    bool is_current;      /* this node had all earlier changes when it began */
    struct error obstacle;
    uint64_t base, revision; /* of the configuration: what it builds on, and its own once it is stored there */
};

/* For `struct replication`. */
void changes_begin(struct replication *self);
uint64_t changes_base(struct replication *self);
bool changes_propose(struct replication *self, struct change *change, struct error *error);
bool changes_send_rules(struct replication *self, struct change *change, struct ruleset_change rules,
                        struct error *error);
void changes_end(struct replication *self);

/* For `struct config_listener`; the context is the cluster. */
bool changes_adopt(void *context, const struct config_change *record, struct error *error);
void changes_tend(void *context);
