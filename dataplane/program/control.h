/* The control thread: trawld's commands, the compaction of the indexes, and the dataplane's tick. */
#pragma once

#include "dataplane/core/dataplane.h"
#include "dataplane/link/server.h"

/* Returns when trawld stops or dies, or `stop_fd` is readable. False when a compaction is still being built, and the
 * pipeline must therefore not be destroyed. */
bool control_run(struct dataplane *dataplane, struct link_server *link, int stop_fd);
