/* What a live measure sends to: a bare echo or a real trawld, one at a time, on the same port. The rig starts them on
 * this machine, unless --echo or --server names one that is running.
 *
 *     rig_open, rig_start_echo, ..., rig_stop, rig_start_appliance, ..., rig_free */
#pragma once

#include "perf/common/child.h"
#include "perf/common/figures.h"
#include "perf/common/machine.h"
#include "perf/live/api.h"
#include "perf/live/veth.h"
#include "perf/live/wire.h"
#include "perf/workload/workload.h"

/* The appliance has a rule of this name on a type of this name, whose matches tell how far it has numbered. */
#define RIG_MARK "trawl_perf_mark"

struct rig {
    const struct options *options;
    const struct workload *workload;
    struct cpu_plan cpus;
    bool external;         /* it starts nothing */
    struct port_spec port; /* the far end's when the rig starts that, and otherwise the sender's */
    struct veth veth;
    struct phrase folder;
    bool no_subscriber; /* for the caller to set */

    /* While an echo, appliance or broker is in use. */
    struct child child;
    struct wire *wire;
    struct phrase server; /* its URL */
    bool event_log;
    size_t rules_added; /* the first of the workload's */
    uint64_t subscription;
};

/* Describes the rig in `result`. Free it even after a failure. */
bool rig_open(struct rig *rig, const struct options *options, const struct workload *workload, const char *default_port,
              json_t *result, struct error *error);
void rig_free(struct rig *rig);

static inline bool rig_has_echo(const struct rig *rig)
{
    return !rig->external || rig->options->echo;
}

static inline bool rig_has_appliance(const struct rig *rig)
{
    return !rig->external || rig->options->server;
}

bool rig_start_echo(struct rig *rig, struct error *error);
/* Adds the workload's first `rule_count` rules, and subscribes the wire to their matches. */
bool rig_start_appliance(struct rig *rig, size_t rule_count, struct error *error);
/* The broker that Trawl is compared with, on loopback, whatever the port. With `jetstream`, its store is in the folder.
 */
bool rig_start_nats(struct rig *rig, bool jetstream, struct error *error);
/* Stops what the rig started, or takes its rules and subscription off an appliance that it did not. */
void rig_stop(struct rig *rig);

struct appliance_counts {
    uint64_t datagrams, notifications;
    uint64_t spoilt;   /* events that were rejected, or that a rule passed over at a limit */
    uint64_t unlogged; /* events that the log, if it is on, does not have on disk */
    uint64_t logged;
};

bool rig_counts(const struct rig *rig, struct appliance_counts *counts, struct error *error);

/* Adds the workload's first `count` rules to an appliance, and then `more`. */
bool rig_post_rules(const struct rig *rig, const char *server, size_t count, const char *more, struct error *error);

/* A port on loopback that is free for now. `type` is SOCK_STREAM or SOCK_DGRAM. */
uint16_t free_port(int type);
