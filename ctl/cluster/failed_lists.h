/* A match that a subscriber refuses is set aside on the node that was delivering it. A listing asks every node. For a
 * retry, the node that now delivers takes over the others' lists. */
#pragma once

#include "ctl/cluster/env.h"

bool failed_lists_serve(struct cluster *cluster, struct error *error);

/* For `struct replication`. With `out` NULL, the first moves the lists to this node. */
bool failed_lists_read(struct replication *self, uint64_t id, struct buffer *out);
bool failed_lists_retry(struct replication *self, uint64_t id, uint64_t *count, bool *complete, struct error *error);
