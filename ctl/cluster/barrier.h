/* Waiting until the other nodes have got as far as this one. Any thread may call these. */
#pragma once

#include "ctl/cluster/env.h"

bool barrier_serve(struct cluster *cluster, struct error *error);

/* Waits until the event log and the input streams have all that this node's dataplane has taken. */
void barrier_flush(struct cluster *cluster, nanos deadline);
/* Waits until every node has applied this revision of the configuration, or can no longer take reliable messages, and
 * then gives the partitions the time at which it takes effect. */
void barrier_spread_change(struct cluster *cluster, uint64_t revision);

/* For `struct replication`. */
void barrier_settle(struct replication *self);
bool barrier_catch_up(struct replication *self, struct error *error);
