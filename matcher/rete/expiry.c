#include "matcher/rete/expiry.h"

/* A window's tokens are freed in this many batches. */
#define MOST_ROUNDS 1024
#define LEAST_ROUNDS 64

_Static_assert(sizeof(struct expiry_chunk) == EXPIRY_CHUNK_BYTES, "a chunk fills its block");

static struct expiry_queue *create_queue(struct shard *shard, nanos within)
{
    struct expiry_queue *queue = pool_alloc(&shard->pool, sizeof *queue);
    if (!queue)
        return NULL;
    *queue = (struct expiry_queue){0};
    records_add(&shard->records, &queue->record, shard, (uint64_t)within);
    wheel_add(&shard->wheel, &queue->timer, nanos_add(shard->now, within));
    return queue;
}

struct expiry_chunk *expiry_make_room(struct shard *shard, const struct node *feeder)
{
    struct expiry_queue *queue = (struct expiry_queue *)records_find(&shard->records, shard, (uint64_t)feeder->within);
    shard->last_queue = queue;
    if (queue && queue->latest->end < EXPIRY_CELLS)
        return queue->latest;
    struct expiry_chunk *chunk = pool_alloc(&shard->pool, sizeof *chunk);
    if (chunk && !queue)
        queue = shard->last_queue = create_queue(shard, feeder->within);
    if (!chunk || !queue) {
        if (chunk)
            pool_free(&shard->pool, chunk);
        note_limit(shard, feeder, RULE_LIMIT_STATE);
        return NULL;
    }
    chunk->queue = queue;
    chunk->earlier = queue->latest;
    chunk->later = NULL;
    chunk->begin = chunk->end = chunk->live = 0;
    *(queue->latest ? &queue->latest->later : &queue->earliest) = chunk;
    return queue->latest = chunk;
}

void expiry_free_chunk(struct shard *shard, struct expiry_chunk *chunk)
{
    struct expiry_queue *queue = chunk->queue;
    *(chunk->earlier ? &chunk->earlier->later : &queue->earliest) = chunk->later;
    *(chunk->later ? &chunk->later->earlier : &queue->latest) = chunk->earlier;
    pool_free(&shard->pool, chunk);
    if (queue->earliest)
        return;
    wheel_cancel(&queue->timer);
    records_remove(&shard->records, &queue->record);
    pool_free(&shard->pool, queue);
    shard->last_queue = NULL;
}

/* Moves the chunk's `begin` past those that are due. */
static size_t take_due(const struct shard *shard, struct expiry_chunk *chunk, nanos due, struct token **tokens)
{
    size_t count = 0, at = chunk->begin;
    for (size_t end = chunk->end; at < end; at++) {
        struct token *token = chunk->cells[at];
        if (!token)
            continue;
        if (token->entry.due > due)
            break;
        tokens[count++] = token;
        const struct bucket *bucket = token->bucket;
        records_prefetch_removal(&shard->records, &bucket->record);
        __builtin_prefetch(&bucket->feeder->consumer);
        __builtin_prefetch(state_of(shard, bucket->feeder), 1);
        __builtin_prefetch(token->events[0], 1);
    }
    chunk->begin = (uint16_t)at;
    return count;
}

/* Each round breaks into a run of events, so it waits for the rest of the chunk if that is not long. */
static nanos next_round(const struct expiry_chunk *chunk, nanos last_round, nanos within)
{
    const struct token *first = chunk->cells[chunk->begin], *last = chunk->cells[chunk->end - 1];
    nanos soonest = nanos_add(last_round, within / MOST_ROUNDS), latest = nanos_add(last_round, within / LEAST_ROUNDS);
    nanos wanted = last ? LESSER(last->entry.due, latest) : soonest;
    return wheel_round_up(GREATER(GREATER(wanted, soonest), first->entry.due), within / MOST_ROUNDS);
}

void expiry_fire(struct shard *shard, struct timer *timer)
{
    struct expiry_queue *queue = CONTAINER_OF(timer, struct expiry_queue, timer);
    nanos due = timer->due, within = (nanos)queue->record.key;
    for (bool goes_on = true; goes_on;) {
        struct expiry_chunk *chunk = queue->earliest;
        struct token *tokens[EXPIRY_CELLS];
        size_t count = take_due(shard, chunk, due, tokens);
        /* A chunk goes with its last token, and the queue with its last chunk. */
        goes_on = count == chunk->live && chunk->later;
        if (count < chunk->live)
            wheel_add(&shard->wheel, timer, next_round(chunk, due, within));
        tokens_expire(shard, tokens, count);
    }
}
