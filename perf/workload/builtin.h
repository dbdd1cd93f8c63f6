/* The built-in workloads, written as a user would supply them: RDL and JSON Lines. */
#pragma once

#include "base/buffer.h"
#include "perf/workload/twister.h"

/* The caller seeds `random` and sets the counts. Running out of memory sets `failed` in a buffer. */
struct generator {
    struct twister random;
    int rule_count, event_count;
    struct buffer rules, events;
};

typedef void builtin_fn(struct generator *generator);

/* NULL when there is no workload of that name. */
builtin_fn *builtin_find(const char *name);
