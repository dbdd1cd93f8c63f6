/* The bursts that a lane has numbered and has yet to finish, oldest first.
 *
 * The lane lends a burst to a helper that has room for it, and prepares it itself when none has. Each core has batches
 * of its own, so that a batch's memory stays in one cache. A line that crosses to another core costs as much as several
 * events, so each side fetches all that it needs at once, and work that is cheaper to do than to fetch is not lent. */
#pragma once

#include "dataplane/pipeline/batch.h"

/* Zeroed, it has no batches, and is never full. All but `helper_` calls are for the lane's thread. */
struct lending {
    struct batch *batches; /* PIPELINE_BURSTS_IN_FLIGHT for the lane, and then as many for each helper */
    unsigned pool_count, next_helper;
    bool pays;             /* as the last burst showed */
    size_t datagram_bytes; /* the mean of a recent few */
    struct {
        uint8_t next, used;
    } pools[PIPELINE_MAX_CORES];

    unsigned oldest, count;
    unsigned fetched; /* so many of the oldest are prepared, and are in this core's cache or on their way */
    struct batch *queue[PIPELINE_MAX_CORES * PIPELINE_BURSTS_IN_FLIGHT];
};

bool lending_init(struct lending *lending, unsigned helpers, const struct pipeline_options *options,
                  struct error *error);
void lending_destroy(struct lending *lending);

static inline bool lending_is_full(const struct lending *lending)
{
    return lending->pools[0].used == PIPELINE_BURSTS_IN_FLIGHT;
}

/* Queues a batch for a burst. NULL when the lane should finish the burst at once, which it cannot
 * if it `must_wait`. */
struct batch *lending_add(struct lending *lending, const struct datagram *datagrams, size_t count, bool must_wait);

static inline bool lending_is_lent(const struct lending *lending, const struct batch *batch)
{
    return batch >= lending->batches + PIPELINE_BURSTS_IN_FLIGHT;
}

/* Starts to fetch what `lending_fetch` will read first. */
void lending_look_ahead(const struct lending *lending);
/* Notes which batches have been prepared, and prepares those of the lane's own that have had to wait for that. */
void lending_fetch(struct lending *lending, struct evaluator *evaluator, struct prefilter_stats *stats);
/* The oldest batch, if it has been fetched. It stays in the queue until `lending_remove`. */
static inline struct batch *lending_oldest(const struct lending *lending)
{
    return lending->fetched ? lending->queue[lending->oldest] : NULL;
}

void lending_remove(struct lending *lending);
/* Learns whether the next burst is worth lending from one that is finished, and its last search's activations. */
void lending_review(struct lending *lending, const struct batch *batch, size_t activations);

struct helper {
    struct batch *batches;
    unsigned next;
};

/* `number` counts the lane's helpers from 1. */
struct helper helper_of(const struct lending *lending, unsigned number);
/* Prepares the next batch, if it has been lent. */
bool helper_poll(struct helper *helper, struct evaluator *evaluator, struct prefilter_stats *stats);
