/* The events that a COUNTER holds for one key, oldest first, in an array. A span is a range of it, so its count is a
 * subtraction. Spans mostly move forwards, so a search starts from where the last one ended. */
#pragma once

#include "matcher/sequence/sequence.h"

#define SERIES_FEW 4

struct series {
    struct keyed_record keyed;
    struct token **tokens; /* `few`, until there are more */
    uint32_t begin, end, capacity;
    uint32_t last_from, last_to;
    uint32_t sliding_from;
    struct sliding *sliding; /* NULL until a long span is aggregated */
    uint64_t last_entered;   /* the sequence of the newest event that has ever been in that */
    struct token *few[SERIES_FEW];
    char key[];
};

/* What a COUNTER's token has after its event. */
struct counted_event {
    struct series *series; /* NULL once it is on its way out */
    struct event_use use[];
};

static inline struct counted_event *counted_event_of(struct token *token)
{
    return (struct counted_event *)&token->events[1];
}

static inline struct series *series_find(const struct shard *shard, const struct node *counter, struct key key)
{
    return (struct series *)keyed_find(&shard->records, counter, key);
}

/* A place in a series: the first event that has at least this sequence, and at least this time. */
struct boundary {
    uint64_t sequence;
    nanos time;
    /* If set, an event's time is taken to be when `within` of observed time has passed since it. */
    const struct outages *outages;
    nanos within;
};

/* The cost is logarithmic in the distance from `near`. */
uint32_t series_seek(const struct series *series, const struct boundary *boundary, uint32_t near);

/* Takes out the tokens in a range whose `series` has been cleared. That may free the series. */
void series_close_up(struct shard *shard, struct node *counter, struct series *series, uint32_t from, uint32_t to);

/* ---- sliding.c ---- */

/* The results of the COUNTER's `aggregation` over a range that is not empty. False, and counted, at a limit. */
bool sliding_results(struct shard *shard, struct node *span, struct series *series, uint32_t from, uint32_t to,
                     struct value *results);
/* For a series that has `sliding`. */
void sliding_forget_before(struct shard *shard, const struct node *counter, struct series *series, uint32_t from);
void sliding_free(struct shard *shard, const struct node *counter, struct series *series);
