/* Writing the event log, for trawld's collector and its retention by type. storage/event_log.h reads it.
 *
 * A batch that is a *cut* holds bursts, their notifications and their publishers' marks. Cuts reach the disk in order.
 * On a full disk they are held in memory until there is room (see `store_submit`). An awaited cut may use the reserve,
 * and so may those before it. After any other failure, no cut is written again until the store is reopened. */
#pragma once

#include "base/events/publisher.h"
#include "storage/event_types.h"
#include "storage/types.h"

/* Takes neither `position`, `datagrams` nor the epoch from `burst`. `packed` is from `datagrams_pack`. */
void event_log_add(struct store_batch *batch, const struct logged_burst *burst, struct text packed, uint32_t events);
void event_log_put_mark(struct store_batch *batch, const struct publisher_mark *mark);

void event_log_make_cut(struct store_batch *batch, const struct cut *cut);

enum log_health {
    LOG_HEALTHY,
    LOG_BEHIND, /* too many events are queued */
    LOG_FULL,
    LOG_BROKEN,
};

/* Whether more should be logged now. The error says why not, for the last two. */
enum log_health event_log_health(struct store *store, struct error *error);

/* Fails when the marks may not be on disk: a cut has failed, or one of an ended epoch still waits for room. */
typedef void publisher_mark_fn(void *context, const struct publisher_mark *mark);
bool event_log_each_mark(struct store *store, publisher_mark_fn *visit, void *context, struct error *error);

/* A pass over the log that deletes some of its datagrams. The store remembers how far the one with this key has got. */
struct pruning {
    uint64_t key;
    nanos before; /* wall time: only what was stored earlier is looked at */
    bool (*is_unwanted)(void *context, const struct datagram *datagram, const struct message_format *format);
    void *context;
};

/* Does a few megabytes of it, short of the floor, and says whether there is more. One thread at a time. */
bool event_log_prune(struct store *store, const struct pruning *pruning, bool *more, struct error *error);
