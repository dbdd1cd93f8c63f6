/* The thread that takes replies to agents, by FIPA's HTTP transport. A reply is a letter, which stays in the store
 * until it is delivered. Each address has its own queue and at most one request under way, so its letters arrive in
 * order and a platform that is down delays no other. A request that fails is repeated, with back-off, until the letter
 * is a day old or has been refused for good. Matches go by pusher.h instead. Any thread may call these. */
#pragma once

#include "ctl/registry/target.h"
#include "storage/letters.h"

#define COURIER_MAX_ADDRESSES 1024
#define COURIER_MAX_LETTERS 4096 /* for one address */
#define COURIER_MAX_BYTES (64 * MIB)
/* For one caller that has a name. */
#define COURIER_SHARE_ADDRESSES 64
#define COURIER_SHARE_BYTES (8 * MIB)
#define COURIER_PATIENCE (24 * 3600 * SECOND)

struct courier;

/* Takes up the stored letters. `policy` and `ca_file` (see delivery.h) must outlast the courier. */
struct courier *courier_start(struct store *store, const struct target_policy *policy, const char *ca_file,
                              struct error *error);
void courier_stop(struct courier *courier);

/* Fails with FAILURE_UNAVAILABLE while too much is waiting, in all or for this caller. */
bool courier_has_room(struct courier *courier, struct text url, struct text caller, struct error *error);

/* Letters that go only if a batch is committed. Zeroed, it is empty. */
struct letters {
    struct letter *first, *last;
};

/* Copies the draft, which needs no id or time, to `letters` and to the batch. */
bool courier_prepare(struct courier *courier, const struct stored_letter *draft, struct store_batch *batch,
                     struct letters *letters, struct error *error);
/* Once the batch is on disk. Empties `letters`, unless memory runs out. A letter past its caller's share is dropped and
 * counted, unless it leads a subscription. */
bool courier_send(struct courier *courier, struct letters *letters);
void letters_free(struct letters *letters);

/* Whether a letter that must come before the subscription's matches is still waiting. */
bool courier_holds_back(struct courier *courier, const struct stored_subscription *subscription);

enum courier_count {
    COURIER_DELIVERED,
    COURIER_FAILURES,
    COURIER_EXPIRED,
    COURIER_REFUSED,
    COURIER_UNSENT,   /* replies that were never queued */
    COURIER_RETURNED, /* messages that a platform took, and then said it could not deliver */
    COURIER_COUNTS
};

void courier_count(struct courier *courier, enum courier_count which);

struct courier_stats {
    uint64_t waiting;
    uint64_t of[COURIER_COUNTS]; /* since trawld started */
};

struct courier_stats courier_stats(struct courier *courier);
/* Why the first letter for this address has not gone. Leaves `reason` alone when none has failed. */
void courier_last_error(struct courier *courier, struct text url, struct error *reason);
