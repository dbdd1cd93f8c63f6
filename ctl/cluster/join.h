/* How an appliance becomes a node. The first time, it needs NATS: it founds the cluster or reads its charter, takes a
 * node number, and notes both in its store, which must be new. After that it can start without NATS. */
#pragma once

#include "ctl/cluster/context.h"

/* Fills in the fabric from `bus` on. The caller frees the bus, whether or not this fails. */
bool join_cluster(struct fabric *fabric, const struct dataplane_settings *settings, struct error *error);

/* Whether the first record of the configuration is the charter that this node joined. */
bool join_check_charter(const struct fabric *fabric, struct text record, struct error *error);

/* Fails for a node's store, whose rules and tokens would no longer be the cluster's. */
bool join_check_single(struct store *store, struct error *error);
