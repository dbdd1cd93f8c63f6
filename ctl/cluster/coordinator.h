/* The thread that sends this node's heartbeats, follows the others', and takes and gives up partitions. Any thread may
 * call these. */
#pragma once

#include "ctl/cluster/partition_owner.h"

/* Once it has stopped, `free` frees it. */
struct coordinator *coordinator_create(struct cluster *cluster, struct error *error);
bool coordinator_start(struct coordinator *coordinator, struct error *error);
/* Hands the partitions over. */
void coordinator_stop(struct coordinator *coordinator);

/* Whether the node has lately been heard by the cluster, and has had its latest rules. If not, the error says why. */
bool coordinator_is_connected(struct coordinator *coordinator, struct error *error);
/* The wall time until which the others may have counted this node as down; NANOS_MAX while they still may. */
nanos coordinator_away_until(struct coordinator *coordinator);

/* False when the node does not hold the partition. */
bool coordinator_partition_status(struct coordinator *coordinator, unsigned partition, struct owner_status *status);
/* Visits the statistics of the rules in each partition that it holds. */
void coordinator_each_rule(struct coordinator *coordinator, rule_stats_fn *visit, void *context);

struct partition_counts {
    uint64_t partitions; /* that it holds */
    /* In all that it has held, since the node started. */
    uint64_t events, late, released_early, duplicates, rejected, outdated, rule_limit;
};

struct partition_counts coordinator_counts(struct coordinator *coordinator);
