/* Fetches what a burst of events is about to need. Each look-up is a chain of cache misses; taking all the events one
 * link at a time lets those misses overlap. Nothing here changes state or affects a result. */
#include "matcher/rete/prefetch.h"

#include "matcher/aggregate/group.h"
#include "matcher/aggregate/pane.h"
#include "matcher/rete/shard.h"

/* With fewer in all shards, they are in the cache anyway. */
#define LEAST_RECORDS 4096
#define MOST_AT_ONCE 32
#define MOST_GROUPS_AT_ONCE 16 /* each needs so many lines that more would push the first out of the nearest cache */

/* How far one activation has been followed. */
struct lead {
    const struct shard *shard;
    const struct node *node;
    struct record_home home;
    const void *found;
};

bool shard_is_large(const struct shard *shard)
{
    return shard->records.count * shard->options.count >= LEAST_RECORDS;
}

static ALWAYS_INLINE void fetch_pane(const struct node *node, const struct pane *pane)
{
    const char *end = pane->parts + node->aggregation->sample_size;
    for (const char *line = (const char *)&pane->last; line < end; line += CACHE_LINE)
        __builtin_prefetch(line, 1);
    __builtin_prefetch(end - 1, 1);
}

/* Keeps the leads whose line has their tag, each with the first such record, which is nearly always the one sought. It
 * takes no branch, whose misprediction would stop the misses of other events from overlapping. */
static ALWAYS_INLINE struct lead *find_records(struct lead *leads, const struct lead *end, ptrdiff_t from, ptrdiff_t to)
{
    struct lead *kept = leads;
    for (const struct lead *lead = leads; lead < end; lead++) {
        uint64_t slots = home_candidates(lead->home);
        const void *either[] = {lead, lead->home.line->slots[first_or_last_slot(slots)]};
        kept->shard = lead->shard;
        kept->node = lead->node;
        fetch_lines(kept->found = either[slots != 0], from, to);
        kept += slots != 0;
    }
    return kept;
}

static void follow_to_groups(struct lead *leads, const struct lead *end)
{
    for (const struct lead *lead = leads; lead < end; lead++) {
        fetch_lines(lead->node->aggregation, 0, 3);
        if (lead->node->outlet.kind == OUTLET_AGGREGATE)
            fetch_tests(first_below(lead->node));
    }
    end = find_records(leads, end, 0, 3);
    for (const struct lead *lead = leads; lead < end; lead++) {
        const struct record *record = lead->found;
        if (UNLIKELY(record->owner != lead->node))
            continue;
        if (lead->node->outlet.kind == OUTLET_AGGREGATE) {
            const struct group *group = CONTAINER_OF(record, struct group, keyed.record);
            __builtin_prefetch(group->samples.oldest, 1);
            __builtin_prefetch(group->samples.newest, 1);
        } else if (CONTAINER_OF(record, struct closing_group, keyed.record)->newest) {
            fetch_pane(lead->node, CONTAINER_OF(record, struct closing_group, keyed.record)->newest);
        }
    }
}

/* From each prober's bucket to its first token and that token's join. */
static void follow_to_joins(struct lead *leads, const struct lead *end)
{
    struct lead *kept = leads;
    for (const struct lead *lead = leads; lead < end; lead++) {
        const struct bucket *bucket = lead->found;
        const struct node *prober = lead->node;
        if (UNLIKELY(bucket->record.owner != store_host(prober)) || bucket->is_indexed || !bucket->tokens)
            continue;
        kept->shard = lead->shard;
        kept->node = prober->host ? prober : bucket->feeder;
        __builtin_prefetch(kept->found = bucket->tokens);
        fetch_lines(kept++->node, 0, 2);
    }
    for (const struct lead *lead = leads; lead < kept; lead++) {
        fetch_lines(((const struct token *)lead->found)->events[0], 0, 2);
        fetch_join(lead->shard, lead->node);
    }
}

size_t shards_prefetch_some(struct shard *const *shards, const struct activation *activations, size_t count)
{
    struct lead probes[MOST_AT_ONCE + 1], groups[MOST_GROUPS_AT_ONCE];
    struct lead *probes_end = probes, *groups_end = groups;
    const struct node_state *holders[MOST_AT_ONCE + 1], **holders_end = holders;
    /* Another thread's activations lie among them in no order, so they are left out with no branch. */
    uint8_t own[MOST_AT_ONCE] = {0};
    size_t own_count = 0, taken = 0;
    for (count = LESSER(count, UINT8_MAX); taken < count && own_count < MOST_AT_ONCE; taken++) {
        own[own_count] = (uint8_t)taken;
        own_count += shards[activations[taken].shard] != NULL;
    }
    for (size_t i = 0; i < own_count; i++) {
        if (groups_end == groups + MOST_GROUPS_AT_ONCE) {
            taken = own[i];
            break;
        }
        const struct activation *activation = &activations[own[i]];
        const struct shard *shard = shards[activation->shard];
        const struct node *node = first_below(activation->source);
        if (!node)
            continue;
        struct record_home home = records_home(&shard->records, store_host(node), activation->key);
        __builtin_prefetch(home.line, 1);
        __builtin_prefetch(*holders_end = state_of(shard, node), 1);
        /* Kinds of event come in no order, so a branch on the kind would mostly be mispredicted. */
        struct lead *lead = node_has_windows(node) ? groups_end++ : probes_end;
        lead->shard = shard, lead->node = node, lead->home = home;
        probes_end += node->outlet.kind == OUTLET_PROBER;
        holders_end += node->outlet.kind == OUTLET_FEEDER;
    }
    follow_to_groups(groups, groups_end);
    probes_end = find_records(probes, probes_end, BUCKET_LINES);
    /* A new token is linked to the last, and a store that misses the cache holds up all that follow it. */
    for (const struct node_state **holder = holders; holder < holders_end; holder++)
        __builtin_prefetch((*holder)->newest, 1);
    follow_to_joins(probes, probes_end);
    return taken;
}

void shards_prefetch(struct shard *const *shards, const struct activation *activations, size_t count)
{
    for (size_t done = 0; done < count;)
        done += shards_prefetch_some(shards, activations + done, count - done);
}
