/* Fetches what a burst of events is about to need. Each look-up is a chain of cache misses; taking all the events one
 * link at a time lets those misses overlap. Nothing here changes state or affects a result. */
#include "matcher/rete/group.h"

/* A smaller table is in the cache anyway. */
#define LEAST_RECORDS 4096

bool shard_is_large(const struct shard *shard)
{
    return shard->records.count >= LEAST_RECORDS;
}

static void fetch_node(const struct node *node)
{
    __builtin_prefetch(node);
    __builtin_prefetch((const char *)node + CACHE_LINE);
    __builtin_prefetch(node + 1); /* its code */
}

static void fetch_state(const struct forecast *forecast)
{
    __builtin_prefetch(state_of(forecast->shard, forecast->node), 1);
}

static const void *owner_of(const struct forecast *forecast)
{
    return forecast->node->host ? forecast->node->host : forecast->node;
}

/* False when there is nothing further to fetch. */
static bool fetch_below_record(struct forecast *forecast)
{
    const struct record *record = records_seek((struct record *)forecast->next, owner_of(forecast), forecast->key);
    if (record && forecast->node->outlet.kind == OUTLET_AGGREGATE) {
        const struct group *group = CONTAINER_OF(record, struct group, keyed.record);
        __builtin_prefetch(group->oldest, 1);
        __builtin_prefetch(group->newest, 1);
    }
    if (!record || forecast->node->outlet.kind != OUTLET_PROBER)
        return false;
    const struct bucket *bucket = (const struct bucket *)record;
    if (bucket->is_indexed)
        return false;
    forecast->next = bucket->tokens;
    forecast->node = forecast->node->host ? forecast->node : bucket->feeder;
    __builtin_prefetch(forecast->next);
    fetch_node(forecast->node);
    return true;
}

static const struct node *first_below(const struct node *node)
{
    return node_of(atomic_load_explicit(&node->outlets, memory_order_acquire));
}

void shards_foresee(struct forecast *forecasts, size_t count)
{
    struct forecast *end = forecasts + count, *kept = forecasts;
    for (struct forecast *forecast = forecasts; forecast < end; forecast++) {
        forecast->node = first_below(forecast->node);
        if (forecast->node && forecast->node->states)
            *kept++ = *forecast;
    }
    end = kept;
    for (struct forecast *forecast = forecasts; forecast < end; forecast++) {
        fetch_state(forecast);
        fetch_node(forecast->node);
        forecast->next = records_chain(&forecast->shard->records, owner_of(forecast), forecast->key);
        __builtin_prefetch(forecast->next);
    }
    for (struct forecast *forecast = forecasts; forecast < end; forecast++) {
        const char *record = forecast->next = *(struct record *const *)forecast->next;
        __builtin_prefetch(record);
        if (record && forecast->node->outlet.kind == OUTLET_AGGREGATE) {
            __builtin_prefetch(record + CACHE_LINE);
            __builtin_prefetch(record + 2 * CACHE_LINE);
            __builtin_prefetch(forecast->node->aggregation);
        }
    }
    kept = forecasts;
    for (struct forecast *forecast = forecasts; forecast < end; forecast++)
        if (fetch_below_record(forecast))
            *kept++ = *forecast;
    end = kept;
    for (struct forecast *forecast = forecasts; forecast < end; forecast++) {
        const struct held *event = ((const struct token *)forecast->next)->events[0];
        __builtin_prefetch(event);
        __builtin_prefetch(event + 1);
        if (forecast->node->outlet.kind == OUTLET_PENDING)
            fetch_state(forecast);
        forecast->node = first_below(forecast->node);
        if (forecast->node)
            __builtin_prefetch(&forecast->node->target);
    }
    for (struct forecast *forecast = forecasts; forecast < end; forecast++)
        if (forecast->node)
            fetch_node(forecast->node->target);
    for (struct forecast *forecast = forecasts; forecast < end; forecast++)
        if (forecast->node)
            __builtin_prefetch(state_of(forecast->shard, forecast->node->target), 1);
}
