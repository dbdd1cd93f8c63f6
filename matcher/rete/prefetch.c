/* Fetches what a burst of events is about to need. Each look-up is a chain of cache misses; taking all the events one
 * link at a time lets those misses overlap. Nothing here changes state or affects a result. */
#include "matcher/aggregate/group.h"
#include "matcher/aggregate/pane.h"
#include "matcher/rete/shard.h"

/* With fewer in all shards, they are in the cache anyway. */
#define LEAST_RECORDS 4096
#define MOST_AT_ONCE 64
#define MOST_GROUPS_AT_ONCE 16 /* each needs so many lines that more would push the first out of the nearest cache */

/* How far one activation has been followed. */
struct lead {
    const struct shard *shard;
    const struct node *node;
    const void *owner;
    uint64_t key;
    const void *next;
};

bool shard_is_large(const struct shard *shard)
{
    return shard->records.count * shard->options.count >= LEAST_RECORDS;
}

static ALWAYS_INLINE void fetch_lines(const void *start, ptrdiff_t from, ptrdiff_t to)
{
#pragma GCC unroll 4
    for (ptrdiff_t line = from; line < to; line++)
        __builtin_prefetch((const void *)((uintptr_t)start + (uintptr_t)(line * CACHE_LINE)));
}

/* Of a node, which may be NULL: what every event reads, and its comparisons. */
static ALWAYS_INLINE void fetch_tests(const struct node *node)
{
    __builtin_prefetch(node);
    fetch_lines((const void *)((uintptr_t)node + sizeof *node), 0, 2);
}

static ALWAYS_INLINE const struct node *first_below(const struct node *node)
{
    return node_of(atomic_load_explicit(&node->outlets, memory_order_acquire));
}

static ALWAYS_INLINE void fetch_pane(const struct node *node, const struct pane *pane)
{
    const char *end = pane->parts + node->aggregation->sample_size;
    for (const char *line = (const char *)&pane->last; line < end; line += CACHE_LINE)
        __builtin_prefetch(line, 1);
    __builtin_prefetch(end - 1, 1);
}

/* The record if it has the key, and otherwise the next. That nearly always ends the search, and takes no branch, whose
 * misprediction would stop the misses of other events from overlapping. */
static ALWAYS_INLINE const struct record *step_in_chain(const struct record *record, uint64_t key)
{
    static const struct record none;
    const struct record *either[] = {&none, record};
    record = either[record != NULL];
    either[0] = record->next;
    return either[record->key == key];
}

static ALWAYS_INLINE bool has_found(const struct lead *lead)
{
    const struct record *record = lead->next;
    return record && record->key == lead->key && record->owner == lead->owner;
}

static void follow_to_groups(struct lead *leads, const struct lead *end)
{
    for (struct lead *lead = leads; lead < end; lead++) {
        const struct node *node = lead->node;
        lead->next = step_in_chain(*(struct record *const *)lead->next, lead->key);
        fetch_lines(lead->next, 0, 2);
        fetch_lines(node->aggregation, 0, 2);
        if (node->outlet.kind == OUTLET_CLOSING)
            continue;
        fetch_lines(lead->next, 2, 3);
        __builtin_prefetch(node->aggregation->results);
        fetch_tests(first_below(node));
    }
    for (const struct lead *lead = leads; lead < end; lead++) {
        const struct record *record = has_found(lead) ? lead->next : NULL;
        if (record && lead->node->outlet.kind == OUTLET_AGGREGATE) {
            const struct group *group = CONTAINER_OF(record, struct group, keyed.record);
            __builtin_prefetch(group->samples.oldest, 1);
            __builtin_prefetch(group->samples.newest, 1);
        } else if (record && CONTAINER_OF(record, struct closing_group, keyed.record)->newest) {
            fetch_pane(lead->node, CONTAINER_OF(record, struct closing_group, keyed.record)->newest);
        }
    }
}

/* From each prober to its bucket, its first token and that token's join. */
static void follow_to_joins(struct lead *leads, const struct lead *end)
{
    for (struct lead *lead = leads; lead < end; lead++) {
        lead->next = step_in_chain(*(struct record *const *)lead->next, lead->key);
        fetch_lines(lead->next, -1, 3); /* a bucket mostly lies between its event and its token */
    }
    struct lead *kept = leads;
    for (const struct lead *lead = leads; lead < end; lead++) {
        const struct bucket *bucket = lead->next;
        if (!has_found(lead) || bucket->is_indexed)
            continue;
        kept->shard = lead->shard;
        kept->node = lead->node->host ? lead->node : bucket->feeder;
        __builtin_prefetch(kept->next = bucket->tokens);
        fetch_lines(kept++->node, 0, 2);
    }
    for (struct lead *lead = leads; lead < kept; lead++) {
        fetch_lines(((const struct token *)lead->next)->events[0], 0, 2);
        if (lead->node->outlet.kind == OUTLET_PENDING) {
            __builtin_prefetch(node_comparisons(lead->node));
            __builtin_prefetch(state_of(lead->shard, lead->node), 1);
        }
        fetch_lines(lead->node = first_below(lead->node), 0, 2);
    }
    for (struct lead *lead = leads; lead < kept; lead++) {
        lead->node = lead->node ? lead->node->target : NULL;
        fetch_tests(lead->node);
    }
    for (const struct lead *lead = leads; lead < kept; lead++)
        if (lead->node)
            __builtin_prefetch(state_of(lead->shard, lead->node), 1);
}

size_t shards_prefetch_some(struct shard *const *shards, const struct activation *activations, size_t count)
{
    struct lead probes[MOST_AT_ONCE + 1], groups[MOST_GROUPS_AT_ONCE];
    struct lead *probes_end = probes, *groups_end = groups;
    const void *chains[MOST_AT_ONCE];
    size_t chain_count = 0;
    const struct activation *activation = activations, *end = activations + LESSER(count, MOST_AT_ONCE);
    for (; activation < end && groups_end < groups + MOST_GROUPS_AT_ONCE; activation++) {
        const struct shard *shard = shards[activation->shard];
        const struct node *node = first_below(activation->source);
        if (!shard || !node)
            continue;
        const void *owner = node->host ? node->host : node;
        const void *chain = chains[chain_count++] = records_chain(&shard->records, owner, activation->key);
        __builtin_prefetch(chain, 1);
        __builtin_prefetch(state_of(shard, node), 1);
        /* Kinds of event come in no order, so a branch on the kind would mostly be mispredicted. */
        struct lead *lead = node_has_windows(node) ? groups_end++ : probes_end;
        *lead = (struct lead){shard, node, owner, activation->key, chain};
        probes_end += node->outlet.kind == OUTLET_PROBER;
    }
    for (size_t i = 0; i < chain_count; i++)
        __builtin_prefetch(*(struct record *const *)chains[i]);
    follow_to_groups(groups, groups_end);
    follow_to_joins(probes, probes_end);
    return (size_t)(activation - activations);
}

void shards_prefetch(struct shard *const *shards, const struct activation *activations, size_t count)
{
    for (size_t done = 0; done < count;)
        done += shards_prefetch_some(shards, activations + done, count - done);
}
