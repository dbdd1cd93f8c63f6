/* Runs one partition while this node owns it, on a thread of its own. It fences the last owner, loads the
 * checkpoint, reads the input on from there, and writes the matches that the output stream does not yet have. It also
 * writes the cluster's clock into the input whenever something waits for it, takes checkpoints, and trims the input.
 *
 * It ends when it is stopped, when another node has fenced it, or after a failure that asks for a fresh start. */
#pragma once

#include "ctl/cluster/engine.h"
#include "ctl/cluster/watermarks.h"

struct partition_owner;

struct partition_owner *partition_owner_start(const struct cluster_env *env, struct timeline *timeline,
                                              struct watermarks *watermarks, unsigned partition, struct error *error);
/* Asks it to take a last checkpoint and end. */
void partition_owner_release(struct partition_owner *owner);
bool partition_owner_has_ended(const struct partition_owner *owner);
/* Releases it, and waits. */
void partition_owner_free(struct partition_owner *owner);

struct owner_status {
    struct engine_status engine;
    uint64_t done;   /* the output stream has the matches of the input up to here, */
    uint64_t output; /* by this sequence number of its own */
};

struct owner_status partition_owner_status(struct partition_owner *owner);
/* Visits nothing while the state is being loaded. */
void partition_owner_each_rule(struct partition_owner *owner, rule_stats_fn *visit, void *context);
