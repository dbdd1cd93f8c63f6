/* Fetches what a burst of events is about to need. Each look-up is a chain of cache misses; taking all the events one
 * link at a time lets those misses overlap. Nothing here changes state or affects a result. */
#include "matcher/aggregate/group.h"
#include "matcher/aggregate/pane.h"
#include "matcher/rete/shard.h"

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

static void fetch_state(const struct prefetch_hint *hint)
{
    __builtin_prefetch(state_of(hint->shard, hint->node), 1);
}

static const void *owner_of(const struct prefetch_hint *hint)
{
    return hint->node->host ? hint->node->host : hint->node;
}

static void fetch_pane(const struct node *node, const struct pane *pane)
{
    const char *end = pane->parts + node->aggregation->sample_size;
    for (const char *line = (const char *)&pane->last; line < end; line += CACHE_LINE)
        __builtin_prefetch(line, 1);
    __builtin_prefetch(end - 1, 1);
}

/* False when there is nothing further to fetch. */
static bool fetch_below_record(struct prefetch_hint *hint)
{
    const struct record *record = records_seek((struct record *)hint->next, owner_of(hint), hint->key);
    if (record && hint->node->outlet.kind == OUTLET_AGGREGATE) {
        const struct group *group = CONTAINER_OF(record, struct group, keyed.record);
        __builtin_prefetch(group->samples.oldest, 1);
        __builtin_prefetch(group->samples.newest, 1);
    }
    if (record && hint->node->outlet.kind == OUTLET_CLOSING) {
        const struct pane *pane = CONTAINER_OF(record, struct closing_group, keyed.record)->newest;
        if (pane)
            fetch_pane(hint->node, pane);
    }
    if (!record || hint->node->outlet.kind != OUTLET_PROBER)
        return false;
    const struct bucket *bucket = (const struct bucket *)record;
    if (bucket->is_indexed)
        return false;
    hint->next = bucket->tokens;
    hint->node = hint->node->host ? hint->node : bucket->feeder;
    __builtin_prefetch(hint->next);
    fetch_node(hint->node);
    return true;
}

static const struct node *first_below(const struct node *node)
{
    return node_of(atomic_load_explicit(&node->outlets, memory_order_acquire));
}

void shards_prefetch(struct prefetch_hint *hints, size_t count)
{
    struct prefetch_hint *end = hints + count, *kept = hints;
    for (struct prefetch_hint *hint = hints; hint < end; hint++) {
        hint->node = first_below(hint->node);
        if (hint->node && hint->node->states)
            *kept++ = *hint;
    }
    end = kept;
    for (struct prefetch_hint *hint = hints; hint < end; hint++) {
        fetch_state(hint);
        fetch_node(hint->node);
        hint->next = records_chain(&hint->shard->records, owner_of(hint), hint->key);
        __builtin_prefetch(hint->next);
    }
    for (struct prefetch_hint *hint = hints; hint < end; hint++) {
        const char *record = hint->next = *(struct record *const *)hint->next;
        __builtin_prefetch(record);
        if (record && node_has_windows(hint->node)) {
            __builtin_prefetch(record + CACHE_LINE);
            __builtin_prefetch(record + 2 * CACHE_LINE);
            __builtin_prefetch(hint->node->aggregation);
            __builtin_prefetch((const char *)hint->node->aggregation + CACHE_LINE);
        }
    }
    kept = hints;
    for (struct prefetch_hint *hint = hints; hint < end; hint++)
        if (fetch_below_record(hint))
            *kept++ = *hint;
    end = kept;
    for (struct prefetch_hint *hint = hints; hint < end; hint++) {
        const struct held *event = ((const struct token *)hint->next)->events[0];
        __builtin_prefetch(event);
        __builtin_prefetch(event + 1);
        if (hint->node->outlet.kind == OUTLET_PENDING)
            fetch_state(hint);
        hint->node = first_below(hint->node);
        if (hint->node)
            __builtin_prefetch(&hint->node->target);
    }
    for (struct prefetch_hint *hint = hints; hint < end; hint++)
        if (hint->node)
            fetch_node(hint->node->target);
    for (struct prefetch_hint *hint = hints; hint < end; hint++)
        if (hint->node)
            __builtin_prefetch(state_of(hint->shard, hint->node->target), 1);
}
