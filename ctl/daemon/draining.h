/* In a cluster, a rule with state that is replaced or removed *drains*. The partitions go on matching the old version
 * until a time that they learn only once every node has the change. So until then the dataplane keeps a copy of it,
 * under an id of its own, and forwards the events that either version needs. */
#pragma once

#include "base/vector.h"
#include "matcher/ruleset.h"

struct change;
struct daemon;

struct draining_rule {
    uint64_t id;
    uint32_t ended; /* the generation */
};

/* Zeroed at first, and guarded by the daemon's `changing`. */
struct draining {
    VECTOR(struct draining_rule) rules; /* oldest first */
    uint64_t copies;                    /* that have been made */
};

/* Adds the copies to the change's installs. */
bool draining_begin(struct change *change, struct error *error);
/* Removes those that have drained, unless a change is under way. */
void draining_tend(struct daemon *daemon);
