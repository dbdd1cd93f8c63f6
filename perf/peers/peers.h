/* The other engines that `match --peer` runs a workload through. They parse and encode nothing. */
#pragma once

#include "perf/peers/facts.h"

struct peer_run {
    size_t events; /* how many of the workload's it got through */
    uint64_t notifications;
    double seconds, load_seconds;
};

/* Stops early once `time_limit` seconds have passed. Fails, naming the rule, when one cannot be translated. */
typedef bool peer_run_fn(struct facts *facts, double time_limit, struct peer_run *run, struct error *error);

peer_run_fn clips_run, esper_run;
