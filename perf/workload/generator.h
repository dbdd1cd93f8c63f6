/* What a built-in workload is given, and fills in. */
#pragma once

#include "base/buffer.h"
#include "perf/workload/twister.h"

#define WORKLOAD_TABLE "Listed"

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
