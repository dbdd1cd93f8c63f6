/* The built-in workloads, written as a user would supply them: RDL and JSON Lines. */
#pragma once

#include "base/buffer.h"
#include "perf/workload/twister.h"

/* The caller seeds `random` and sets the counts. Running out of memory sets `failed` in a buffer. */
struct generator {
    struct twister random;
    int rule_count, event_count;
    int window;    /* the length of the rules' windows, where that can be chosen; 0 for the usual */
    int row_count; /* of the table, where there is one; 0 for the usual */
    struct buffer rules, events;
    struct buffer rows;       /* of WORKLOAD_TABLE, as CSV */
    bool knows_notifications; /* it has worked out, by itself, how many the rules must make */
    uint64_t notifications;
};

typedef void builtin_fn(struct generator *generator);

#define BUILTIN_NAMES                                                                                                  \
    "quotes, fences, fills, logs, meters, answers, bars, hops, chain, apart, spreads, levels, addresses or networks"
#define WORKLOAD_TABLE "Listed"

/* NULL when there is no workload of that name. */
builtin_fn *builtin_find(const char *name);
