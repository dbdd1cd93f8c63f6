/* How an appliance becomes a node. The first time, it needs NATS: it founds the cluster or reads its settings, takes a
 * node number, and notes both in its store, which must be new. After that it can start without NATS. */
#pragma once

#include "ctl/cluster/env.h"

/* Fills in the environment from `bus` on. The caller frees the bus, whether or not this fails. */
bool join_cluster(struct cluster_env *env, const struct dataplane_settings *settings, struct error *error);

/* Whether the first record of the configuration has the settings of the cluster that this node joined. */
bool join_check_settings(const struct cluster_env *env, struct text record, struct error *error);
