/* One node of a cluster. docs/cluster.md describes the whole; the way of an event is:
 *
 *     lane ─► forwarder.h ─► a partition's input stream ─► partition_owner.h and engine.h, on its owner
 *          ─► the output stream ─► output_reader.h, on every node ─► the store
 *
 * config.h carries rules and subscriptions, membership.h says who is up, and watermarks.h how far time has got. A
 * thread here beats, and takes and gives up partitions. Any thread may call these. */
#pragma once

#include "ctl/cluster/ask.h"
#include "ctl/cluster/config.h"
#include "ctl/cluster/forwarder.h"
#include "ctl/cluster/membership.h"
#include "ctl/cluster/output_reader.h"
#include "ctl/cluster/timeline.h"

#include <jansson.h>

/* What the cluster needs of trawld. */
struct cluster_host {
    struct config_listener changes; /* its context serves the rest too */
    new_matches_fn *announce;
    uint64_t (*epoch)(void *context);
    /* Returns once the forwarder and the event log have all that the dataplane has taken. */
    void (*collect)(void *context);
    char http[64];
};

/* Joins, and starts the forwarder. `fabric` is filled in up to its `log`. */
struct cluster *cluster_open(const struct fabric *fabric, const struct dataplane_settings *settings,
                             struct error *error);
/* Once the dataplane runs. Waits a few seconds at most for the cluster's rules. */
bool cluster_start(struct cluster *cluster, const struct cluster_host *host, struct error *error);
/* Once the dataplane has stopped: sends what is queued, waits for its notifications, and hands the partitions over. */
void cluster_leave(struct cluster *cluster);
void cluster_free(struct cluster *cluster);

const struct fabric *cluster_fabric(const struct cluster *cluster);
struct forwarding *cluster_forwarder(struct cluster *cluster);
struct timeline *cluster_timeline(struct cluster *cluster);
struct config *cluster_config(struct cluster *cluster);
/* The caller frees it. NULL when out of memory. */
struct members *cluster_members(struct cluster *cluster);

/* Whether the node has lately been heard by the cluster, and has had its latest rules. If not, the error says why. */
bool cluster_is_connected(struct cluster *cluster, struct error *error);
/* The wall time until which the others may have counted this node as down; NANOS_MAX while they still may. */
nanos cluster_away_until(struct cluster *cluster);
/* Waits until every node has applied this revision of the configuration, or can no longer take reliable messages, and
 * then gives the partitions the time at which it takes effect. */
void cluster_spread(struct cluster *cluster, uint64_t revision);
/* No partition needs any more events for the rules from before this generation. */
uint32_t cluster_generation_in_effect(struct cluster *cluster);
/* Waits, briefly, until this node's store has the notifications of all that is in the input streams or queued here. */
void cluster_settle(struct cluster *cluster);
/* Waits a few seconds at most until the store has all that the output stream has. */
bool cluster_catch_up(struct cluster *cluster, struct error *error);

/* Visits the statistics of each partition's rules with state, for this node's partitions. */
void cluster_each_rule(struct cluster *cluster, rule_stats_fn *visit, void *context);

struct cluster_counts {
    struct forwarder_stats forwarded;
    uint64_t partitions, bytes_sent;
    /* In this node's partitions, since it started. */
    uint64_t events, late, released_early, duplicates, rejected, outdated, rule_limit;
};

struct cluster_counts cluster_counts(struct cluster *cluster);

/* ---- status.c ---- */

/* As GET /v1/cluster answers. */
json_t *cluster_status(struct cluster *cluster);
/* Codes: 0 when NATS fails, and these. */
enum forget_error {
    FORGET_UNKNOWN = 1,
    FORGET_RUNNING,
};

bool cluster_forget(struct cluster *cluster, struct text node, struct error *error);
