/* What collector.c and injection.c share. */
#pragma once

#include "base/table.h"
#include "ctl/recovery/collector.h"
#include "ctl/recovery/committer.h"

#include <pthread.h>

/* A request's messages on their way through the dataplane. A message's ticket is `base` plus its line. */
struct injection {
    struct injection *next;
    uint64_t base, last_ticket;
    uint64_t matched; /* messages whose notifications the store has been handed, once the lock is free */
    bool abandoned;   /* the dataplane has gone */
    uint64_t client;
    struct injection_result *result;
};

struct collector {
    struct store *store;
    struct forwarding *forwarding;
    bool keep_clock;
    pthread_t thread;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t progress;
    struct link *link;           /* NULL between runs */
    struct committer *committer; /* NULL then too, and when the event log is off */
    bool detaching;
    unsigned waiters; /* for a cut, which is therefore not delayed to gather more */
    struct table owners;
    struct hold_limit hold;
    struct store_batch *batch; /* with the event log off: notifications that the store has yet to be handed */

    struct totals earlier; /* of ended runs, and what was refused before it reached a dataplane */
    uint64_t runs;         /* that have ended */
    uint64_t lost, not_held, udp_datagrams;
    uint64_t read;     /* notifications, in this run */
    uint64_t injected; /* messages, in all runs */
    nanos clock;

    struct injection *injections;
    uint64_t last_ticket;
    nanos last_match; /* monotonic: when injections last made progress */
    struct rejection rejections[COLLECTOR_REJECTIONS];
    uint64_t rejection_count;

    nanos pass_began; /* monotonic */

    pthread_mutex_t busiest_lock; /* guards only this, so that counting never waits for a pass */
    struct busiest busiest;
};

/* All with the lock held. */

/* False once the monotonic time `deadline` has passed. */
bool collector_wait(struct collector *collector, nanos deadline);
/* Waits until the store has been handed all that has been read or logged. False if the run ends or the time is up. */
bool collector_await_cut(struct collector *collector, nanos deadline);
/* `injection` may be NULL. */
void collector_note_rejection(struct collector *collector, struct injection *injection,
                              const struct rejection *rejection);
