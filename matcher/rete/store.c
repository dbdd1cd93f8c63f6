/* Tokens, and the buckets that find them by key. */
#include "matcher/rete/lookup.h"
#include "matcher/rete/spans.h"
#include "matcher/sequence/sequence.h"

/* A node is charged in full for what it shares with others, so that its limit does not depend on them. */
static size_t shared_bytes(const struct shard *shard, struct held *const *events, unsigned count)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < count; i++)
        bytes += pool_block_size(&shard->pool, events[i]);
    return bytes;
}

struct token *token_create(struct shard *shard, const struct node *feeder, const struct tuple *tuple, size_t extra)
{
    struct held *events[RULE_MAX_VARIABLES];
    unsigned count = 0;
    while (count < tuple->width && (events[count] = held_retain(shard, tuple->events[count])))
        count++;
    struct token *token = NULL;
    if (count < tuple->width)
        note_limit(shard, feeder, RULE_LIMIT_STATE);
    else
        token = state_alloc(shard, feeder, sizeof *token + count * sizeof *events + extra,
                            shared_bytes(shard, events, count));
    for (unsigned i = 0; i < count; i++) {
        if (token)
            token->events[i] = events[i];
        else
            held_release(shard, events[i]);
    }
    if (token) {
        token->entry.partition = shard->partition;
        token->bucket = NULL;
        tally(&state_of(shard, feeder)->held, 1);
    }
    return token;
}

static struct bucket *require_bucket(struct shard *shard, struct node *feeder, uint64_t key)
{
    const struct node *host = feeder->host ? feeder->host : feeder;
    struct bucket *first = (struct bucket *)records_find(&shard->records, host, key), *bucket = first;
    if (first && first->feeder != feeder)
        bucket = (struct bucket *)records_find(&shard->records, feeder, key);
    if (bucket)
        return bucket;
    bucket = pool_alloc(&shard->pool, sizeof *bucket);
    if (!bucket) {
        note_limit(shard, feeder, RULE_LIMIT_STATE);
        return NULL;
    }
    tally(&state_of(shard, feeder)->bytes, sizeof *bucket);
    *bucket = (struct bucket){.feeder = feeder, .previous = first, .next = first ? first->next : NULL};
    if (first)
        first->next = bucket;
    if (bucket->next)
        bucket->next->previous = bucket;
    records_add(&shard->records, &bucket->record, first ? feeder : host, key);
    return bucket;
}

static void free_if_unused(struct shard *shard, struct bucket *bucket)
{
    if (bucket->count || bucket->visitors)
        return;
    struct bucket *next = bucket->next;
    records_remove(&shard->records, &bucket->record);
    if (next)
        next->previous = bucket->previous;
    if (bucket->previous) {
        bucket->previous->next = next;
    } else if (next) {
        records_remove(&shard->records, &next->record);
        records_add(&shard->records, &next->record, bucket->record.owner, bucket->record.key);
    }
    tally(&state_of(shard, bucket->feeder)->bytes, -(int64_t)sizeof *bucket);
    pool_free(&shard->pool, bucket);
}

struct bucket *bucket_leave(struct shard *shard, struct bucket *bucket)
{
    struct bucket *next = bucket->next;
    bucket->visitors--;
    free_if_unused(shard, bucket);
    return next;
}

static void add_to_list(struct bucket *bucket, struct token *token)
{
    token->link = &bucket->tokens;
    token->next = bucket->tokens;
    if (token->next)
        token->next->link = &token->next;
    bucket->tokens = token;
}

/* The list becomes the index's first page, so it needs memory only once. */
static NO_INLINE bool start_index(struct shard *shard, struct bucket *bucket)
{
    struct token *newest_first[SPAN_SLOTS];
    size_t count = 0;
    for (struct token *token = bucket->tokens; token; token = token->next)
        newest_first[count++] = token;
    struct token *list = bucket->tokens;
    bucket->root = NULL;
    while (count && bucket_index_add(shard, bucket, newest_first[count - 1]))
        count--;
    bucket->is_indexed = !count;
    if (count)
        bucket->tokens = list;
    return bucket->is_indexed;
}

bool token_file(struct shard *shard, struct node *feeder, struct token *token, uint64_t key)
{
    struct bucket *bucket = require_bucket(shard, feeder, key);
    if (!bucket)
        return false;
    if (LIKELY(!feeder->has_index) || (!bucket->is_indexed && bucket->count < SPAN_SLOTS))
        add_to_list(bucket, token);
    else if (!(bucket->is_indexed || start_index(shard, bucket)) || !bucket_index_add(shard, bucket, token))
        return false;
    token->bucket = bucket;
    bucket->count++;
    return true;
}

static void unfile(struct shard *shard, struct token *token)
{
    struct bucket *bucket = token->bucket;
    bucket->count--;
    if (UNLIKELY(bucket->is_indexed)) {
        bucket_index_remove(shard, bucket, token);
        bucket->is_indexed = bucket->count;
    } else {
        *token->link = token->next;
        if (token->next)
            token->next->link = token->link;
    }
    free_if_unused(shard, bucket);
}

void token_free(struct shard *shard, const struct node *feeder, struct token *token)
{
    if (token->bucket)
        unfile(shard, token);
    size_t shared = shared_bytes(shard, token->events, feeder->width);
    for (unsigned i = 0; i < feeder->width; i++)
        held_release(shard, token->events[i]);
    tally(&state_of(shard, feeder)->held, -1);
    state_free(shard, feeder, token, shared);
}

void token_drop(struct shard *shard, struct node *feeder, struct token *token)
{
    if (feeder->outlet.kind == OUTLET_FEEDER && UNLIKELY(feeder->consumer))
        uses_remove(shard, feeder, feeder_uses(feeder, token));
    if (feeder->outlet.kind == OUTLET_FEEDER)
        expiry_remove(shard, token_extra(feeder, token));
    else if (feeder->outlet.kind == OUTLET_PENDING)
        wheel_cancel(token_extra(feeder, token));
    else
        records_remove(&shard->records, token_extra(feeder, token));
    entry_unlink(shard, feeder, &token->entry);
    token_free(shard, feeder, token);
}

void token_read(const struct node *feeder, const struct token *token, struct tuple *tuple)
{
    tuple->width = feeder->width;
    tuple->generation = GENERATION_NEVER;
    for (unsigned i = 0; i < tuple->width; i++) {
        tuple->events[i] = token->events[i];
        tuple->generation = LESSER(tuple->generation, token->events[i]->generation);
    }
}
