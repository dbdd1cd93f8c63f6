/* What a shard is given: its options, and events. */
#pragma once

#include "base/events/burst_set.h"
#include "matcher/rete/lineage.h"
#include "matcher/rete/node.h"

/* Where an event came from, and the time that it states under the event clock. */
struct event_origin {
    struct event_id id;
    nanos time;
    uint64_t identity; /* as in a notification */
};

struct stamp {
    struct event_id id;
    nanos time;
    nanos lateness; /* how much older than `time` the event says it is */
    uint32_t generation;
    uint32_t arrived_in;           /* the generation whose filters saw it, if it has been held since; otherwise 0 */
    uint64_t identity;             /* as in a notification */
    const struct lineage *lineage; /* NULL unless a rule emitted it */
};

/* An event's row for one type. Only the slots marked in `held` matter; all do when that is NULL. */
struct row {
    const struct value *values;
    const bool *held;
    uint32_t width;
};

struct activation {
    struct node *source;
    uint64_t key; /* the hash of the source's keys, or 0 when they do not pick the partition */
    uint8_t row;
    uint8_t partition;
    uint8_t shard;
    bool lost; /* it is not known whether the event passes the source, or where it belongs */
};

/* An event on its way to one shard. With no rows, it is lost to all of its sources. */
struct arrival {
    struct stamp stamp;
    const struct row *rows;
    const struct activation *activations;
    uint32_t row_count, activation_count;
};

/* An event that has hits. Most need nothing but one row on one shard, and then these are the parts of their arrival. */
struct planned_event {
    uint32_t event; /* its position in the burst; UINT32_MAX after the last */
    uint32_t first_hit;
    uint32_t activation_count; /* 0 when it needs `router_dispatch` */
    const struct activation *activations;
    struct row row;
};

/* Planned events in order of time, each with one activation. None is late, and no rule emits. */
struct run {
    const struct planned_event *events;
    burst_set chosen;                   /* those of them that belong to the run */
    const struct event_origin *origins; /* by their `event` */
    nanos time;                         /* of them all, unless they `have_times` */
    bool have_times;
    uint32_t generation, arrived_in; /* as in a stamp */
    nanos *next_due;                 /* of all the thread's shards; the run lowers it */
    /* Brings all those shards to a time past `next_due`. With NULL, each shard keeps up with its own events only. */
    void (*advance)(void *context, nanos time);
    void *context;
};

static inline struct stamp run_stamp(const struct run *run, const struct event_origin *origin)
{
    return (struct stamp){origin->id, run->have_times ? origin->time : run->time, .generation = run->generation,
                          .arrived_in = run->arrived_in, .identity = origin->identity};
}

struct shard_options {
    unsigned index, count;
    struct matcher_limits limits;
    struct evaluator *evaluator;
    const struct match_sink *sink;
    bool is_unused; /* no rule will have state, so it reserves next to nothing */
};

static inline bool row_holds(const struct row *row, size_t slot)
{
    return !row->held || row->held[slot];
}

/* Whether all its values matter and none borrows anything, so that its bytes are a copy of it. */
static inline bool row_is_flat(const struct row *row)
{
    unsigned kinds = 0;
    for (size_t slot = 0, width = row->width; slot < width; slot++)
        kinds |= row->values[slot].kind;
    return !row->held && kinds < VALUE_STRING;
}

_Static_assert(VALUE_STRING == 4, "the kinds that borrow have a bit that no other has");

/* The bytes that `row_copy` needs for the values that matter and all that they borrow. */
static inline size_t row_copy_size(const struct row *row)
{
    size_t size = row->width * sizeof *row->values;
    for (size_t slot = 0, width = row->width; slot < width; slot++)
        if (UNLIKELY(row->values[slot].kind >= VALUE_STRING) && row_holds(row, slot))
            size += value_borrowed_size(&row->values[slot]);
    return size;
}

static inline const struct value *row_copy(const struct row *original, char **room)
{
    struct row row = *original;
    struct value *values = (struct value *)*room;
    *room += row.width * sizeof *values;
    for (size_t slot = 0; slot < row.width; slot++) {
        const struct value *value = &row.values[slot];
        if (!row_holds(&row, slot))
            values[slot] = value_unknown();
        else if (LIKELY(value->kind < VALUE_STRING))
            memcpy(&values[slot], value, sizeof *value);
        else
            values[slot] = value_copy(value, room);
    }
    return values;
}
