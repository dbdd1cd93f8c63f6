/* What a shard is given: its options, and events. */
#pragma once

#include "matcher/rete/lineage.h"
#include "matcher/rete/node.h"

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

struct shard_options {
    unsigned index, count;
    struct matcher_limits limits;
    struct evaluator *evaluator;
    const struct match_sink *sink;
};

/* The bytes that `row_copy` needs for the values that matter and all that they borrow. */
size_t row_copy_size(const struct row *row);
const struct value *row_copy(const struct row *row, char **room);
