/* The state of the whole cluster, which each node gives its own part of. */
#pragma once

#include "ctl/cluster/env.h"

bool status_serve(struct cluster *cluster, struct error *error);

/* For `struct replication`. */
json_t *status_json(struct replication *self);
bool status_forget(struct replication *self, struct text node, struct error *error);
