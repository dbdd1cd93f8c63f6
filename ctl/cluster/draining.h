/* In a cluster, a rule with state that is replaced or removed *drains*, and so does a filter that is replaced by one.
 * The old version counts until a time that the partitions learn only once every node has the change. So until then the
 * dataplane keeps a copy of it, under an id of its own, and forwards what either version needs. */
#pragma once

#include "base/vector.h"
#include "ctl/cluster/timeline.h"

struct change;
struct registry;

struct draining_rule {
    uint64_t id;
    uint32_t ended; /* the generation */
};

/* Zeroed at first, and guarded by the registry's `changing`. */
struct draining {
    VECTOR(struct draining_rule) rules; /* oldest first */
    uint64_t copies;                    /* that have been made */
};

/* As `link_change` for the change's `rules`, with the copies added. */
bool draining_send(struct draining *draining, struct timeline *timeline, struct change *change,
                   struct ruleset_change rules, struct error *error);
/* Removes those that ended by the generation `in_effect`, unless a change is under way. */
void draining_tend(struct draining *draining, struct registry *registry, uint32_t in_effect);
