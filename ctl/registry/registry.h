/* The registry owns what the appliance is configured to do: its types, rules, tables and subscriptions, the store that
 * keeps them and the link to the dataplane that runs them. Any thread may read it or change it (change.h), and one of
 * its own ends leases and rows (maintenance.h).
 *
 * Its locks, in the order in which they are taken:
 * - `editing` is held by a change from start to end, so there is one at a time. Its holder may read the catalog, the
 *   rules and the subscriptions.
 * - `changing` is held by a change once it has compiled its rules, and by whoever else starts, stops or holds the
 *   dataplane. Its holder may read everything.
 * - `state` is held for writing for the moment of each update. Everyone else holds it for reading, and never while
 *   waiting for a client. */
#pragma once

#include "base/log.h"
#include "ctl/registry/failure.h"
#include "ctl/registry/subscription.h"
#include "dataplane/link/link.h"

#include <pthread.h>

#define REGISTRY_MAX_HOOKS 8

struct change;
typedef bool change_send_fn(struct change *change, struct error *error);

/* How another part takes part in changes. Any function may be NULL. Parts are called in the order they were added. */
struct registry_hooks {
    void *context;
    /* Before anything takes effect. It may add to the change or to its batch, or refuse it. Only `editing` is held, so
     * this is the place for slow work, and the link is out of reach. */
    bool (*prepare)(void *context, struct change *change, struct error *error);
    /* Calls `send`, which gives the change to the dataplane, at a moment of its choice. Only one part may have this. */
    bool (*send)(void *context, struct change *change, change_send_fn *send, struct error *error);
    /* The change is on disk and in memory. `state` is held for writing, so this must not wait for anything. */
    void (*applied)(void *context, struct change *change);
    /* Once for every change, whether or not it was made. */
    void (*finish)(void *context, struct change *change);
    /* Hands the store the matches that have been made so far. */
    void (*settle)(void *context);
};

struct registry {
    /* These are set before any other thread runs. */
    struct store *store;
    const struct dataplane_settings *settings;
    struct target_policy targets;
    struct replication *replication; /* NULL on a single appliance */
    struct rule_flags *flags;
    struct tables *tables;
    struct registry_hooks hooks[REGISTRY_MAX_HOOKS];
    size_t hook_count;

    atomic_bool leaving;     /* trawld is stopping, so long work should give up */
    atomic_bool must_reload; /* the dataplane has a change that the store lacks */

    pthread_mutex_t editing;
    uint64_t last_rule, last_subscription;
    _Atomic nanos next_expiry; /* no lease ends before this */

    pthread_mutex_t changing;
    _Atomic uint64_t generation;

    pthread_rwlock_t state;
    struct catalog *catalog;
    struct rule_index rules; /* empty until the first `loading_begin` */
    struct table subscriptions;
    struct link *link;       /* NULL while the dataplane is down */
    atomic_int exit_fd;      /* the link's, or -1 */
    struct port_facts facts; /* of the latest link */
    uint64_t restarts;
    _Atomic uint64_t epoch;

    pthread_mutex_t flagging; /* taken after any of the others */
    struct limit_hits {
        uint64_t of_link, of_partitions;
    } limit_hits;             /* as many as the flags account for */
    struct table emit_counts; /* for emit_counts.c */
};

/* Reads all that is in the store but the rules. The arguments must outlast the registry. */
struct registry *registry_open(struct store *store, const struct dataplane_settings *settings,
                               const struct allow_list *allowed, struct error *error);
void registry_free(struct registry *registry);
void registry_add_hooks(struct registry *registry, const struct registry_hooks *hooks);

/* With `changing` held. NULL says that the dataplane is down. */
void registry_set_link(struct registry *registry, struct link *link);
/* False from the moment that the dataplane dies. It takes no lock. */
bool registry_has_dataplane(struct registry *registry);

/* The position after every notification made so far, once those are on disk. */
uint64_t registry_settled_position(struct registry *registry);
