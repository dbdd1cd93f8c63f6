/* What an emitted event remembers of the match that made it. */
#pragma once

#include "base/bounds.h"
#include "base/events/notification.h"
#include "base/events/value_bytes.h"

/* Its stamp has the id of its step's input event. In a deadline's step it has this one, which follows all others. */
#define DEADLINE_STEP ((struct event_id){UINT64_MAX, UINT32_MAX, UINT16_MAX, UINT8_MAX, UINT8_MAX})

struct lineage {
    union {
        struct match_id match;
        nanos lost_until; /* in the stamp of events that a rule may have failed to emit, and may until then */
    };
    uint64_t rank; /* its place in its step, where the input event has 0 */
    uint32_t event_count;
    bool gap;
    struct event_id events[];
};

static inline size_t lineage_size(const struct lineage *lineage)
{
    return lineage ? sizeof *lineage + lineage->event_count * sizeof *lineage->events : 0;
}

/* The order in which events are matched, as all shards see it. */
struct event_position {
    nanos time;
    struct event_id step;
    uint64_t rank;
};

static inline int position_compare(const struct event_position *a, const struct event_position *b)
{
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    bool of_one_lane = a->step.epoch == b->step.epoch && a->step.lane == b->step.lane && a->step.node == b->step.node;
    if (LIKELY(of_one_lane && a->step.number != b->step.number))
        return a->step.number < b->step.number ? -1 : 1;
    if (!event_id_equal(&a->step, &b->step))
        return event_id_compare(&a->step, &b->step);
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* What a match that has been traced borrows. */
struct traced_match {
    struct match_id id;
    struct event_id events[MATCH_MAX_EVENTS];
};

/* Takes a match with its rule's id and version, and one event and one lineage, or NULL, for each variable. Replaces
 * each emitted event by the events that it stands for, carries their gaps over, and gives the match its id. With
 * `closes_window` the id covers the time too, since one event can end many windows. */
void lineage_trace(struct notification *match, const struct lineage *const *lineages, bool closes_window,
                   struct traced_match *traced);

void lineage_put(struct buffer *out, const struct lineage *lineage);
/* From all of the reader's bytes, into its arena. */
const struct lineage *lineage_take(struct byte_reader *in);
/* These read what `lineage_put` wrote. The rank of no bytes is 0, and the second returns how many events it wrote. */
uint64_t lineage_saved_rank(struct text saved);
unsigned lineage_saved_events(struct text saved, struct event_id events[static CHAIN_MAX_EVENTS]);
struct match_id lineage_saved_match(struct text saved);
