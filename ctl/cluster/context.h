/* What all the parts of a node share: the connection, the cluster's fixed settings, the names of its streams, and the
 * node's place in it. Nothing here changes once the node has joined. */
#pragma once

#include "base/thread.h"
#include "ctl/cluster/bus.h"
#include "dataplane/link/settings.h"
#include "storage/fields.h"
#include "storage/store.h"

#include <pthread.h>

/* The first field of every binary record in NATS; docs/cluster.md lists them. A kind of record keeps the number of the
 * format in which it last changed. */
#define CLUSTER_FIRST_FORMAT 1
#define CLUSTER_FORMAT 2

/* Set by the first node, for good. */
struct charter {
    uint32_t identity; /* which tokens carry */
    uint32_t partitions, replicas;
    bool event_clock;
    char time_path[sizeof((struct dataplane_settings *)0)->time_path];
};

struct fabric {
    struct cluster_options options;
    struct store_options retention;
    struct matcher_limits limits;
    struct store *store;
    void (*log)(const char *format, ...) PRINTF_LIKE(1);

    struct bus *bus;
    struct bus_stream config, nodes, state, output;
    struct charter charter;
    uint8_t number; /* of this node, from 1; event ids carry it */
    nanos idle;     /* how long a silent source holds the event clock; 0 when that has no watermark for each source */
};

/* Whether partitions match events in the order of their streams, and so wait for no node. */
static inline bool fabric_has_single_clock(const struct fabric *fabric)
{
    return fabric->charter.event_clock && !fabric->idle;
}

void fabric_name_streams(struct fabric *fabric);
struct bus_stream fabric_input(const struct fabric *fabric, unsigned partition);

/* Reads a record's first field. 0 when it is no format that this release reads. */
unsigned record_read_format(struct fields *record, const char *what, struct error *error);
/* False, for a record that could not be read to its end. */
bool record_damaged(const char *what, struct error *error);

uint64_t random_id(void);

/* A thread that runs until it is told to stop. Zeroed, it has not been started. */
struct task {
    pthread_t thread;
    bool started;
    atomic_bool stopping;
};

bool task_start(struct task *task, const char *name, void *(*run)(void *), void *context, struct error *error);
void task_stop(struct task *task);

void pause_for(nanos duration);

/* Says why something keeps failing, once for each spell. `failure` is NULL when it has worked. */
struct failure_log {
    nanos since;
    bool made;
};

void log_lasting_failure(const struct fabric *fabric, struct failure_log *failures, const char *about,
                         const struct error *failure);
