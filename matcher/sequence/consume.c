/* Finding every token in which one rule holds an event. */
#include "matcher/sequence/sequence.h"

/* Partitions that were imported from different shards may repeat a sequence. */
static uint64_t key_of_event(uint64_t sequence, uint8_t partition)
{
    return sequence * MATCHER_PARTITIONS + partition;
}

static struct event_use *first_use(const struct shard *shard, const struct node *terminal, uint64_t key)
{
    return (struct event_use *)records_find(&shard->records, &terminal->terminal, key);
}

void uses_add(struct shard *shard, struct node *node, struct token *token, struct event_use *uses)
{
    for (unsigned place = 0; place < node->width; place++) {
        uint64_t key = key_of_event(token->events[place]->sequence, token->entry.partition);
        struct event_use *use = &uses[place], *first = first_use(shard, node->consumer, key);
        *use = (struct event_use){.previous = first, .next = first ? first->next : NULL, .node = node, .token = token};
        if (!first)
            records_add(&shard->records, &use->record, &node->consumer->terminal, key);
        else
            first->next = use;
        if (use->next)
            use->next->previous = use;
    }
}

void uses_remove(struct shard *shard, const struct node *node, struct event_use *uses)
{
    for (struct event_use *use = uses; use < uses + node->width; use++) {
        if (use->next)
            use->next->previous = use->previous;
        if (use->previous) {
            use->previous->next = use->next;
            continue;
        }
        records_remove(&shard->records, &use->record);
        if (use->next)
            records_add(&shard->records, &use->next->record, use->record.owner, use->record.key);
    }
}

bool event_is_held_for(const struct shard *shard, const struct node *terminal, uint64_t sequence)
{
    return first_use(shard, terminal, key_of_event(sequence, shard->partition));
}

void event_consume(struct shard *shard, const struct node *terminal, uint64_t sequence)
{
    struct event_use *first = first_use(shard, terminal, key_of_event(sequence, shard->partition));
    /* The first goes last, so that the table changes only once. */
    for (struct event_use *use = NULL; use != first;) {
        use = first->next ? first->next : first;
        if (use->node->outlet.kind == OUTLET_COUNTER)
            counter_drop(shard, use->node, use->token);
        else
            token_drop(shard, use->node, use->token);
    }
}
