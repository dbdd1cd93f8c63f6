/* Counted variables and `consume`, as the rest of a shard sees them.
 *
 * A COUNTER holds the events of a counted variable by key, in the order in which they were matched. The plain variables
 * are joined as in any sequence. Each tuple that completes is then *queued*, and decided once its event or its instant
 * is over, oldest first: each of the rule's SPANs finds its part of one key's events, and tests the bounds.
 *
 * The memories of a rule that consumes are its own. They list their tokens by event, so a used event is taken out of
 * all of them at once, and nothing has to remember it. */
#pragma once

#include "matcher/rete/expiry.h"

/* ---- counter.c ---- */

void counter_take(struct shard *shard, struct node *counter, const struct tuple *tuple);
void counter_drop(struct shard *shard, struct node *counter, struct token *token);
/* For its timer: frees the events that no span can reach any more. */
void counter_expire(struct shard *shard, struct node *counter, nanos due);

/* ---- span.c ---- */

/* Whether so much has come since a FEEDER's tuple that no event from now on can continue it. */
bool tuple_is_cut_off(struct shard *shard, const struct node *feeder, const struct tuple *stored);

/* ---- queue.c ---- */

/* For a terminal that `queues`. The tuple is in the pattern's order. */
void queue_add(struct shard *shard, struct node *terminal, const struct tuple *tuple);
/* Decides all that is queued. */
void queue_flush(struct shard *shard);
/* Whether a tuple, in the order of the joins, would be a match as things stand. It counts and changes nothing. */
bool queue_would_match(struct shard *shard, struct node *terminal, const struct tuple *joined);

/* ---- consume.c ---- */

/* A token of a node that has a `consumer` has one of these for each of its events. */
struct event_use {
    struct record record; /* the first of an event's uses is in the shard's table */
    struct event_use *previous, *next;
    struct node *node;
    struct token *token;
};

static inline struct event_use *feeder_uses(const struct node *feeder, struct token *token)
{
    return (struct event_use *)(expiry_cell(feeder, token) + 1);
}

void uses_add(struct shard *shard, struct node *node, struct token *token, struct event_use *uses);
void uses_remove(struct shard *shard, const struct node *node, struct event_use *uses);
/* Both are for an event of the shard's present partition. */
bool event_is_held_for(const struct shard *shard, const struct node *terminal, uint64_t sequence);
void event_consume(struct shard *shard, const struct node *terminal, uint64_t sequence);
