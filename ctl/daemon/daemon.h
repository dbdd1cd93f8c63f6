/* The state that trawld's threads share.
 *
 * The main thread supervises the dataplane and expires leases (supervisor.h). Each HTTP connection has a thread
 * (http.h). The collector, the pusher, the courier, the checkpointer, the curator and the store's writer have one each.
 *
 * Two locks guard the state. Whoever changes anything holds `changing` from start to end (change.h), and may read
 * freely; it holds `state` for writing only for the moment of each update. Everyone else holds `state` for reading,
 * and never while waiting for a client. */
#pragma once

#include "ctl/cluster/draining.h"
#include "ctl/daemon/options.h"
#include "ctl/delivery/scheduler.h"
#include "ctl/recovery/checkpointer.h"
#include "ctl/recovery/collector.h"
#include "ctl/registry/failure.h"
#include "ctl/registry/rule_index.h"
#include "ctl/registry/subscription.h"

#include <pthread.h>

struct daemon {
    struct options options;
    nanos started;         /* monotonic */
    struct tokens *tokens; /* NULL without --tokens */
    struct target_policy targets;
    struct store *store;
    struct collector *collector;
    struct pusher *pusher;
    struct courier *courier;
    struct thinner *thinner; /* NULL without --retain-type */
    struct checkpointer *checkpointer;
    struct cluster *cluster; /* NULL on a single appliance, like the next two */
    struct relay *relay;
    struct holder *holder; /* of this node's edges, for Delta */
    struct curator *curator;
    struct rule_flags *flags;
    atomic_bool leaving;     /* a long change should give up */
    atomic_bool stopping;    /* the last notification has been stored */
    atomic_bool must_reload; /* the dataplane has a change that the store lacks */
    atomic_bool backing_up;
    atomic_ulong requests_refused;
    atomic_uint followers, queries;

    pthread_mutex_t flagging; /* taken after either of the two locks */
    uint64_t limit_hits;      /* as many as the flags account for */

    pthread_mutex_t proposing; /* in a cluster, taken before `changing` for a change that begins on this node */
    pthread_mutex_t changing;
    uint64_t generation, last_rule, last_subscription;
    struct draining draining;
    uint64_t stateless_generation; /* the latest that was found to have no rule with state */

    pthread_rwlock_t state;
    struct catalog *catalog;
    struct rulebook rules;
    struct table subscriptions;
    nanos next_expiry;       /* no lease ends before this */
    struct link *link;       /* NULL while the dataplane is down */
    struct port_facts facts; /* of the latest link */
    uint64_t restarts;
    _Atomic uint64_t epoch;
};

/* `daemon` is zeroed but for its options. Opens the store, and reads all that is in it but the rules, which come when
 * the dataplane starts. Call `daemon_close` whether or not this fails. */
bool daemon_open(struct daemon *daemon, struct error *error);
void daemon_close(struct daemon *daemon);

/* The position after every notification made so far, once those are on disk. */
uint64_t daemon_settled_position(struct daemon *daemon);

/* Counts a request that will wait for notifications, and fails if there are too many. Either way, the caller lowers
 * `followers` when it is done. */
bool daemon_add_follower(struct daemon *daemon, struct error *error);

/* Has `link` send a udp:// subscription's matches. Does nothing for other kinds. `coming` are the ids of rules
 * that its globs fit and that are about to be added. */
bool daemon_route_udp(const struct daemon *daemon, struct link *link, const struct stored_subscription *subscription,
                      struct text coming, struct error *error);

/* A line on standard error. */
void daemon_log(const char *format, ...) PRINTF_LIKE(1);
