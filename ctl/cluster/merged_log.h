/* The events of the whole cluster, for history: each node's plain datagrams from its own log, and the reliable and HTTP
 * messages from the input streams, without their duplicates. They are merged by the time at which they arrived. */
#pragma once

#include "ctl/cluster/env.h"
#include "ctl/recovery/burst_source.h"

bool merged_log_serve(struct cluster *cluster, struct error *error);

/* For `struct replication`. */
struct burst_source *merged_log_create(struct replication *self, const struct clock_settings *settings);
