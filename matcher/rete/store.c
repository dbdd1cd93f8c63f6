/* Tokens, and the buckets that find them by key. */
#include "matcher/rete/lookup.h"
#include "matcher/rete/run_event.h"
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
    const struct node *host = store_host(feeder);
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

/* Makes a block with the bucket and the token of a new key, and leaves the caller to fill in the event and its values.
 * NULL when the key has a bucket already, or there is no room. */
static ALWAYS_INLINE struct lodging *open_lodging(struct shard *shard, struct node *feeder, const struct node *host,
                                                  uint64_t key, size_t extra, size_t row_size)
{
    struct record_home home = records_home(&shard->records, host, key);
    if (UNLIKELY(records_seek(&shard->records, home.line, home_candidates(home), host, key)))
        return NULL;
    size_t token_size = round_up(sizeof(struct token) + sizeof(struct held *) + extra, POOL_STEP);
    size_t size = sizeof(struct lodging) + token_size + row_size;
    bool fits = sizeof(struct held) + row_size <= LARGEST_LODGED_EVENT && state_may_grow(shard, feeder, size);
    struct node_state *state = state_of(shard, feeder);
    struct lodging *block = LIKELY(fits) ? pool_alloc(&shard->pool, size) : NULL;
    if (UNLIKELY(!block))
        return NULL;
    tally(&state->bytes, (int64_t)size);
    tally(&state->held, 1);

    struct held *event = &block->event;
    event->values = (struct value *)(block->token + token_size);
    event->references = 2; /* the token's and the bucket's */
    event->arriving = event->emitted = false;
    event->size = (uint32_t)(sizeof *event + row_size);

    struct token *token = (struct token *)block->token;
    struct bucket *bucket = &block->bucket;
    bucket->feeder = feeder;
    bucket->tokens = token;
    bucket->previous = bucket->next = NULL;
    bucket->visitors = 0;
    bucket->is_indexed = false;
    bucket->is_lodged = true;
    bucket->count = 1;
    token->bucket = bucket;
    token->next = NULL;
    token->link = &bucket->tokens;
    token->events[0] = event;
    records_add_at(&shard->records, home, &bucket->record, host, key);
    return block;
}

/* `is_flat` is that of the row. */
static ALWAYS_INLINE size_t lodged_row_size(const struct row *row, bool is_flat)
{
    return is_flat ? row->width * sizeof(struct value) : round_up(row_copy_size(row), POOL_STEP);
}

static ALWAYS_INLINE struct token *lodge_row(struct lodging *block, const struct row *row, bool is_flat,
                                             uint8_t partition)
{
    struct value *values = (struct value *)block->event.values;
    const struct value *originals = row->values;
    size_t width = row->width;
    block->event.width = (uint16_t)width;
    if (is_flat)
        for (size_t slot = 0; slot < width; slot++)
            values[slot] = originals[slot];
    else
        row_copy(row, &(char *){(char *)values});
    struct token *token = (struct token *)block->token;
    token->entry = (struct entry){.partition = partition, .is_lodged = true};
    return token;
}

/* NULL as for `open_lodging`. */
static ALWAYS_INLINE struct token *lodge(struct shard *shard, struct node *feeder, struct arriving *arriving,
                                         size_t extra, uint64_t key, bool is_flat)
{
    struct lodging *block =
        open_lodging(shard, feeder, store_host(feeder), key, extra, lodged_row_size(arriving->row, is_flat));
    if (!block)
        return NULL;
    /* Member by member, as the arriving event was written. */
    struct held *event = arriving->copy = &block->event;
    event->time = arriving->held.time;
    event->id = arriving->held.id;
    event->sequence = arriving->held.sequence;
    event->generation = arriving->held.generation;
    event->references++; /* the arrival's */
    event->identity = arriving->held.identity;
    return lodge_row(block, arriving->row, is_flat, shard->partition);
}

/* The tuple's one event, if it is arriving, nothing holds it yet and it has no lineage. */
static struct arriving *new_event(const struct tuple *tuple)
{
    struct arriving *first = (struct arriving *)tuple->events[0];
    return tuple->width == 1 && first->held.arriving && !first->lineage && !first->copy ? first : NULL;
}

struct token *token_store(struct shard *shard, struct node *feeder, const struct tuple *tuple, size_t extra,
                          uint64_t key)
{
    struct arriving *event = new_event(tuple);
    struct token *token = event ? lodge(shard, feeder, event, extra, key, false) : NULL;
    if (token)
        return token;
    token = token_create(shard, feeder, tuple, extra);
    if (!token || token_file(shard, feeder, token, key))
        return token;
    token_free(shard, feeder, token);
    return NULL;
}

static NO_INLINE void hold_any(struct shard *shard, struct node *feeder, const struct tuple *tuple, uint64_t key)
{
    size_t uses = feeder->consumer ? feeder->width * sizeof(struct event_use) : 0;
    struct token *token = token_store(shard, feeder, tuple, sizeof *expiry_cell(feeder, token) + uses, key);
    struct expiry_chunk *chunk = token ? expiry_room(shard, feeder) : NULL;
    if (token && !chunk && !(chunk = expiry_make_room(shard, feeder)))
        token_free(shard, feeder, token);
    if (!chunk)
        return;
    expiry_add(shard, chunk, feeder, token, expiry_cell(feeder, token), shard->now);
    if (uses)
        uses_add(shard, feeder, token, feeder_uses(feeder, token));
}

void token_hold(struct shard *shard, struct node *feeder, const struct tuple *tuple, uint64_t key)
{
    struct arriving *event = new_event(tuple);
    struct expiry_chunk *chunk = expiry_room(shard, feeder);
    bool is_plain = event && chunk && !feeder->consumer && row_is_flat(event->row);
    struct token *token = is_plain ? lodge(shard, feeder, event, sizeof *expiry_cell(feeder, token), key, true) : NULL;
    if (LIKELY(token))
        expiry_add(shard, chunk, feeder, token, lone_expiry_cell(token), shard->now);
    else
        hold_any(shard, feeder, tuple, key);
}

static ALWAYS_INLINE bool hold_early(const struct run_event *arriving, uint32_t generation, bool is_flat)
{
    struct shard *shard = arriving->shard;
    if (UNLIKELY(!expiry_room(shard, arriving->node)))
        return false;
    struct lodging *block = open_lodging(shard, arriving->node, arriving->host, arriving->key, sizeof(struct token **),
                                         lodged_row_size(&arriving->planned->row, is_flat));
    if (UNLIKELY(!block))
        return false;
    struct held *event = &block->event;
    event->time = arriving->time;
    event->id = arriving->origin->id;
    event->sequence = arriving->sequence;
    event->generation = generation;
    event->identity = arriving->origin->identity;
    struct token *token = lodge_row(block, &arriving->planned->row, is_flat, arriving->planned->activations->partition);
    expiry_add(shard, shard->last_queue->latest, arriving->node, token, lone_expiry_cell(token),
               GREATER(arriving->time, shard->now));
    return true;
}

static NO_INLINE bool hold_any_row_early(const struct run_event *event, uint32_t generation)
{
    return hold_early(event, generation, false);
}

bool token_hold_early(const struct run_event *event, uint32_t generation)
{
    return LIKELY(row_is_flat(&event->planned->row)) ? hold_early(event, generation, true)
                                                     : hold_any_row_early(event, generation);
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

/* Most lodgings are still as they were made when they go, and then nothing in them need be taken apart. */
static bool free_whole_lodging(struct shard *shard, struct node_state *state, struct token *token)
{
    struct lodging *block = (struct lodging *)token - 1;
    const struct bucket *bucket = &block->bucket;
    if (bucket->count != 1 || bucket->visitors || bucket->is_indexed || bucket->previous || bucket->next ||
        block->event.references != 2)
        return false;
    records_remove(&shard->records, &bucket->record);
    tally(&state->bytes, -((const char *)block->event.values - (const char *)bucket + block->event.size));
    pool_free(&shard->pool, block);
    return true;
}

void token_free(struct shard *shard, const struct node *feeder, struct token *token)
{
    struct node_state *state = state_of(shard, feeder);
    tally(&state->held, -1);
    if (token->entry.is_lodged && LIKELY(free_whole_lodging(shard, state, token)))
        return;
    if (token->bucket)
        unfile(shard, token);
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
    /* A lodged token has one event, and the feeder's width is in a line that nothing else here reads. */
    expiry_remove(shard, LIKELY(token->entry.is_lodged) ? *lone_expiry_cell(token) : *expiry_cell(feeder, token));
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
