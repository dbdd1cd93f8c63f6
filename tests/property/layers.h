/* The naive evaluator over a set of rules, some of which emit what others read. */
#pragma once

#include "tests/property/model.h"

/* A moment between two steps. */
struct moment {
    size_t position; /* how many input events have been matched */
    nanos clock;
};

struct installed {
    struct rule rule;
    const char *source;
    unsigned id, version;
    bool live, flagged;
    struct moment added, removed;
    nanos first_clock; /* the clock's first time after it was added */
};

struct table_change {
    struct tables tables;
    struct moment since;
};

/* All that happened. */
struct past {
    struct world *world;
    const struct installed *rules;
    size_t rule_count;
    const struct sample *const *events; /* in the order they were matched */
    size_t event_count;
    const struct table_change *tables; /* oldest first */
    size_t table_count;
};

struct expected {
    const struct installed *rule;
    nanos time;
    const uint64_t *ids;
    size_t id_count;
    struct value data;
    unsigned depth; /* 1, or one more than that of the matches that emitted its events */
};

void layers_run(const struct past *past, void (*expect)(void *context, const struct expected *match), void *context);
