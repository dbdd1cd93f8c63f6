/* What a dataplane measures besides its totals: how busy each core is, how full the rings are, and how long matches
 * take. They start from 0 with each run. */
#pragma once

#include "base/timestamp.h"
#include "dataplane/link/settings.h"
#include "dataplane/pipeline/counters.h"

/* Six to a decade, from a microsecond to ten seconds, and one for all that is slower. */
#define LATENCY_BOUNDS 43
#define LATENCY_BUCKETS (LATENCY_BOUNDS + 1)

extern const nanos latency_bounds[LATENCY_BOUNDS];

/* The first bucket whose bound is not less than `latency`. */
unsigned latency_bucket(nanos latency);

struct core_meters {
    counter busy_nanos; /* spent in turns that found work */
    counter latency_nanos;
    counter latencies[LATENCY_BUCKETS];
    /* The control thread samples the fullest of the rings from the lanes to this core's shards. */
    CACHE_ALIGNED counter inbox_bytes;
    counter inbox_capacity;
};

struct ring_reading {
    const char *name; /* "shard", "output", "log" or "inject" */
    unsigned core;
    uint64_t bytes, capacity;
};

struct meter_readings {
    unsigned core_count, lane_count, ring_count;
    uint64_t busy_nanos[DATAPLANE_MAX_CORES];
    struct ring_reading rings[3 * DATAPLANE_MAX_CORES + 1];
    uint64_t latency_nanos, latencies[LATENCY_BUCKETS]; /* of all cores */
};
