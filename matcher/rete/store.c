/* Tokens, and the buckets that find them by key. */
#include "matcher/rete/lookup.h"
#include "matcher/rete/spans.h"
#include "matcher/sequence/sequence.h"

/* A bucket may outlast the event that it lodges with, and so keeps this much that no node is charged for. */
#define LARGEST_LODGED_EVENT POOL_LARGEST_STEPPED

/* A new key mostly comes with a new event, and they go together. So the event, its token and their bucket take one
 * block, which a probe or the expiry then reads as a whole. The token's extra part and the values follow. */
struct lodging {
    struct held event;
    struct bucket bucket;
    _Alignas(8) char token[];
};

/* A node is charged in full for what it shares with others, so that its limit does not depend on them. */
static size_t shared_bytes(struct held *const *events, unsigned count)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < count; i++)
        bytes += events[i]->size;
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
        token = state_alloc(shard, feeder, sizeof *token + count * sizeof *events + extra, shared_bytes(events, count));
    for (unsigned i = 0; i < count; i++) {
        if (token)
            token->events[i] = events[i];
        else
            held_release(shard, events[i]);
    }
    if (token) {
        token->entry.partition = shard->partition;
        token->entry.is_lodged = false;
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

void bucket_free(struct shard *shard, struct bucket *bucket)
{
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
    if (bucket->is_lodged)
        held_release(shard, &CONTAINER_OF(bucket, struct lodging, bucket)->event);
    else
        pool_free(&shard->pool, bucket);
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

static ALWAYS_INLINE struct token *lodge(struct shard *shard, struct node *feeder, struct arriving *arriving,
                                         size_t extra, uint64_t key)
{
    const struct node *host = feeder->host ? feeder->host : feeder;
    struct record **chain = records_chain(&shard->records, host, key);
    if (records_seek(*chain, host, key))
        return NULL;
    size_t event_size = round_up(sizeof(struct held) + row_copy_size(arriving->row), POOL_STEP);
    size_t token_size = round_up(sizeof(struct token) + sizeof(struct held *) + extra, POOL_STEP);
    size_t size = event_size + sizeof(struct bucket) + token_size;
    struct node_state *state = state_of(shard, feeder);
    bool fits = event_size <= LARGEST_LODGED_EVENT && state_may_grow(shard, feeder, size);
    struct lodging *block = fits ? pool_alloc(&shard->pool, size) : NULL;
    if (!block)
        return NULL;
    tally(&state->bytes, (int64_t)size);
    tally(&state->held, 1);

    struct token *token = (struct token *)block->token;
    char *room = (char *)token + token_size;
    block->event = arriving->held;
    block->event.values = row_copy(arriving->row, &room);
    block->event.references = 3; /* the arrival's, the token's and the bucket's */
    block->event.arriving = false;
    block->event.size = (uint32_t)event_size;
    arriving->copy = token->events[0] = &block->event;
    token->entry = (struct entry){.partition = shard->partition, .is_lodged = true};
    token->bucket = &block->bucket;
    token->next = NULL;
    token->link = &block->bucket.tokens;
    block->bucket = (struct bucket){.feeder = feeder, .tokens = token, .is_lodged = true, .count = 1};
    records_add_to(&shard->records, chain, &block->bucket.record, host, key);
    return token;
}

static NO_INLINE struct token *store_apart(struct shard *shard, struct node *feeder, const struct tuple *tuple,
                                           size_t extra, uint64_t key)
{
    struct token *token = token_create(shard, feeder, tuple, extra);
    if (!token || token_file(shard, feeder, token, key))
        return token;
    token_free(shard, feeder, token);
    return NULL;
}

FLATTEN struct token *token_store(struct shard *shard, struct node *feeder, const struct tuple *tuple, size_t extra,
                                  uint64_t key)
{
    struct arriving *first = (struct arriving *)tuple->events[0];
    bool is_new = tuple->width == 1 && first->held.arriving && !first->held.emitted && !first->copy;
    struct token *token = is_new ? lodge(shard, feeder, first, extra, key) : NULL;
    return token ? token : store_apart(shard, feeder, tuple, extra, key);
}

static void unfile(struct shard *shard, struct token *token)
{
    struct bucket *bucket = token->bucket;
    bool is_unused = bucket->count-- + bucket->visitors == 1;
    if (UNLIKELY(bucket->is_indexed)) {
        bucket_index_remove(shard, bucket, token);
        bucket->is_indexed = bucket->count;
    } else {
        *token->link = token->next;
        if (token->next)
            token->next->link = token->link;
    }
    if (is_unused)
        bucket_free(shard, bucket);
}

void token_free(struct shard *shard, const struct node *feeder, struct token *token)
{
    struct node_state *state = state_of(shard, feeder);
    if (token->bucket)
        unfile(shard, token);
    tally(&state->held, -1);
    if (token->entry.is_lodged) {
        struct held *event = token->events[0];
        tally(&state->bytes, -((const char *)event->values - (char *)token + event->size));
        held_release(shard, event);
        return;
    }
    size_t shared = shared_bytes(token->events, feeder->width);
    for (unsigned i = 0; i < feeder->width; i++)
        held_release(shard, token->events[i]);
    state_free(shard, feeder, token, shared);
}

static void drop_from_window(struct shard *shard, struct node *feeder, struct token *token)
{
    if (UNLIKELY(feeder->consumer))
        uses_remove(shard, feeder, feeder_uses(feeder, token));
    expiry_remove(shard, *expiry_cell(feeder, token));
    entry_unlink(shard, feeder, &token->entry);
    token_free(shard, feeder, token);
}

FLATTEN void tokens_expire(struct shard *shard, struct token *const *tokens, size_t count)
{
    for (size_t i = 0; i < count; i++)
        drop_from_window(shard, tokens[i]->bucket->feeder, tokens[i]);
}

void token_drop(struct shard *shard, struct node *feeder, struct token *token)
{
    if (feeder->outlet.kind == OUTLET_FEEDER) {
        drop_from_window(shard, feeder, token);
        return;
    }
    if (feeder->outlet.kind == OUTLET_PENDING)
        wheel_cancel(token_extra(feeder, token));
    else
        records_remove(&shard->records, token_extra(feeder, token));
    entry_unlink(shard, feeder, &token->entry);
    token_free(shard, feeder, token);
}
