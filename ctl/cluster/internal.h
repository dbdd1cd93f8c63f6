/* What cluster.c, ask.c, status.c and merged_log.c share. */
#pragma once

#include "ctl/cluster/cluster.h"
#include "ctl/cluster/partition_owner.h"

struct cluster {
    struct fabric fabric;
    struct cluster_host host;
    struct forwarder *forwarder;
    struct watermarks *watermarks;
    struct timeline *timeline;
    struct membership *membership;
    struct config *config;
    struct output_reader *output;
    struct service *services;
    struct thread coordinator;
    _Atomic nanos returned;           /* wall time: when heartbeats last began to be stored */
    _Atomic uint32_t flushed, marked; /* the latest changes of the timeline for which this node has done each */
    _Atomic nanos heard;              /* monotonic: when the last heartbeat that was stored was sent */

    pthread_rwlock_t lock; /* only the coordinator changes what it guards */
    struct partition_owner *owners[MATCHER_PARTITIONS];
    struct cluster_counts ended; /* of earlier owners */
    struct error beat_problem;
};

void services_stop(struct cluster *cluster);

/* False when the node does not hold the partition. */
bool cluster_owner_status(struct cluster *cluster, unsigned partition, struct owner_status *status);

bool status_serve(struct cluster *cluster, struct error *error);
bool merged_log_serve(struct cluster *cluster, struct error *error);
