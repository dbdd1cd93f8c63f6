/* Replies to agents that wait to go by FIPA's HTTP transport. A reply stays in the store until it is delivered. Each
 * address has its own send queue, so its replies arrive in order and a platform that is down delays no other. A reply
 * is tried until it is a day old or has been refused for good. Any thread may call these, but for the last three. */
#pragma once

#include "ctl/registry/target.h"
#include "storage/replies.h"

#define REPLY_MAX_ADDRESSES 1024
#define REPLY_MAX_WAITING 4096 /* for one address */
#define REPLY_MAX_BYTES (64 * MIB)
/* For one caller that has a name. */
#define REPLY_SHARE_ADDRESSES 64
#define REPLY_SHARE_BYTES (8 * MIB)
#define REPLY_MAX_AGE (24 * 3600 * SECOND)

struct reply_queue;

/* Fails with FAILURE_UNAVAILABLE while too much is waiting, in all or for this caller. */
bool reply_queue_has_room(struct reply_queue *queue, struct text url, struct text caller, struct error *error);

/* Replies that go only if a batch is committed. Zeroed, it is empty. */
struct replies {
    struct reply *first, *last;
};

/* Copies the draft, which needs no id or time, to `replies` and to the batch. */
bool reply_queue_prepare(struct reply_queue *queue, const struct stored_reply *draft, struct store_batch *batch,
                         struct replies *replies, struct error *error);
/* Once the batch is on disk. Empties `replies`, unless memory runs out. A reply past its caller's share is dropped and
 * counted, unless it leads a subscription. */
bool reply_queue_send(struct reply_queue *queue, struct replies *replies);
void replies_free(struct replies *replies);

/* Whether a reply that must come before the subscription's matches is still waiting. */
bool reply_queue_holds_back(struct reply_queue *queue, const struct stored_subscription *subscription);

enum reply_count {
    REPLY_DELIVERED,
    REPLY_FAILURES,
    REPLY_EXPIRED,
    REPLY_REFUSED,
    REPLY_UNSENT,   /* replies that were never queued */
    REPLY_RETURNED, /* messages that a platform took, and then said it could not deliver */
    REPLY_COUNTS
};

void reply_queue_count(struct reply_queue *queue, enum reply_count which);

struct reply_stats {
    uint64_t waiting;
    uint64_t of[REPLY_COUNTS]; /* since trawld started */
};

struct reply_stats reply_queue_stats(struct reply_queue *queue);
/* Why the first reply for this address has not gone. Leaves `reason` alone when none has failed. */
void reply_queue_last_error(struct reply_queue *queue, struct text url, struct error *reason);

/* For the scheduler. Opening takes up the stored replies. Advancing returns whether a request is under way. */
struct sink_context;
struct reply_queue *reply_queue_open(struct store *store, const struct sink_context *sinks, struct error *error);
bool reply_queue_advance(struct reply_queue *queue, nanos now);
void reply_queue_free(struct reply_queue *queue);
