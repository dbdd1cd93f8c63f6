/* The thread that delivers to http:// subscribers. Each has its own cursor in the store and at most one request under
 * way, so its matches arrive in order and a stalled one delays nobody else. A request that fails is repeated, with
 * back-off, until it succeeds or the subscription ends; but a match that is refused for good is set aside. Any thread
 * may call these. */
#pragma once

#include "ctl/delivery/reply_queue.h"
#include "storage/failed_matches.h"

struct pusher;

/* `courier`, `policy` and `ca_file` (see delivery.h) must outlast the pusher. */
struct pusher *pusher_start(struct store *store, struct courier *courier, const struct target_policy *policy,
                            const char *ca_file, struct error *error);
/* Delivers what it can in a short while, and stores the cursors. */
void pusher_stop(struct pusher *pusher);

/* Copies the subscription. */
bool pusher_add(struct pusher *pusher, const struct stored_subscription *subscription, uint64_t cursor,
                struct error *error);
/* Takes up a renewal, all but its target and headers. */
bool pusher_update(struct pusher *pusher, const struct stored_subscription *subscription);
/* Takes up the subscription's new target and headers, and tries at once. A `cursor` of UINT64_MAX goes on from where it
 * was. One thread at a time may call this. */
bool pusher_move(struct pusher *pusher, const struct stored_subscription *subscription, uint64_t cursor,
                 struct error *error);
void pusher_remove(struct pusher *pusher, uint64_t id);
/* Stops delivering a subscription that goes on elsewhere. */
void pusher_give_up(struct pusher *pusher, uint64_t id);
size_t pusher_count(struct pusher *pusher);

struct failed_matches *pusher_failed_matches(struct pusher *pusher);
/* Sends what has been set aside again, before any later match. Returns how many that is. */
size_t pusher_retry(struct pusher *pusher, uint64_t id);

/* Since trawld started. */
struct push_status {
    bool is_known; /* the pusher has the subscription */
    uint64_t cursor;
    uint64_t delivered, failures, set_aside;
    uint64_t expired;        /* notifications that retention deleted before the cursor reached them */
    struct error last_error; /* its message is empty once a delivery has succeeded */
};

struct push_status pusher_status(struct pusher *pusher, uint64_t id);
/* Over all subscriptions, ended ones too. */
struct push_status pusher_totals(struct pusher *pusher);
