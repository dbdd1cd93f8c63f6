/* Freeing the tokens of windows. All of a shard's tokens that have the same window wait in one queue, whatever their
 * rule. They are then freed in the order in which they were made, a batch at a time, by one timer. The queue is a list
 * of arrays, so that the cache misses of a batch overlap. A FEEDER's token has, after its events, a pointer to its cell
 * in one of them. */
#pragma once

#include "matcher/rete/state.h"

#define EXPIRY_CHUNK_BYTES 512 /* the pool aligns a block of this size to it, so a cell leads to its chunk */
#define EXPIRY_CELLS 60

struct expiry_chunk {
    struct expiry_queue *queue;
    struct expiry_chunk *earlier, *later;
    uint16_t begin, end, live;
    struct token *cells[EXPIRY_CELLS]; /* NULL for one that has gone early */
};

struct expiry_queue {
    struct record record; /* owned by the shard, with the window as its key */
    struct timer timer;   /* with no owner */
    struct expiry_chunk *earliest, *latest;
};

static inline struct token ***expiry_cell(const struct node *feeder, struct token *token)
{
    return token_extra(feeder, token);
}

/* The same for a token of one event. */
static inline struct token ***lone_expiry_cell(struct token *token)
{
    return (struct token ***)&token->events[1];
}

/* A chunk with room at the end of the feeder's queue. NULL, and counted, at a limit. */
struct expiry_chunk *expiry_make_room(struct shard *shard, const struct node *feeder);
void expiry_free_chunk(struct shard *shard, struct expiry_chunk *chunk);
/* For a timer with no owner. */
void expiry_fire(struct shard *shard, struct timer *timer);

/* Tokens go about as fast as they come, so each that comes fetches one that is soon to go, with the event and the
 * bucket that it may lodge with. Those misses then overlap with the matching. */
static ALWAYS_INLINE void expiry_look_ahead(const struct expiry_queue *queue, unsigned cell)
{
    const struct expiry_chunk *soon = queue->earliest->later;
    if (!soon || cell >= soon->end)
        return;
    uintptr_t token = (uintptr_t)soon->cells[cell];
#pragma GCC unroll 4
    for (ptrdiff_t line = -2; line < 2; line++)
        __builtin_prefetch((const void *)(token + (uintptr_t)(line * CACHE_LINE)), 1);
    __builtin_prefetch((const void *)((uintptr_t)soon->later + cell * sizeof *soon->cells));
}

/* The chunk at the end of the feeder's queue, if that queue was used last and the chunk has room. */
static inline struct expiry_chunk *expiry_room(const struct shard *shard, const struct node *feeder)
{
    const struct expiry_queue *queue = shard->last_queue;
    bool has_room = queue && queue->record.key == (uint64_t)feeder->within && queue->latest->end < EXPIRY_CELLS;
    return LIKELY(has_room) ? queue->latest : NULL;
}

/* Puts a filed token in its feeder's list, and has it dropped a window from `now`. `cell` is its `expiry_cell`. */
static ALWAYS_INLINE void expiry_add(struct shard *shard, struct expiry_chunk *chunk, const struct node *feeder,
                                     struct token *token, struct token ***cell, nanos now)
{
    entry_link(shard, state_of(shard, feeder), &token->entry, nanos_add(now, feeder->within));
    unsigned end = chunk->end++;
    chunk->live++;
    *(*cell = &chunk->cells[end]) = token;
    expiry_look_ahead(chunk->queue, end);
}

static inline void expiry_remove(struct shard *shard, struct token **cell)
{
    struct expiry_chunk *chunk = (struct expiry_chunk *)((char *)cell - (uintptr_t)cell % EXPIRY_CHUNK_BYTES);
    *cell = NULL;
    if (UNLIKELY(!--chunk->live))
        expiry_free_chunk(shard, chunk);
}
