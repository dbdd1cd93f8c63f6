/* Times a core's notifications, from the receipt of their events to the end of the turn that sends them. Those of one
 * burst share both ends, so each costs a comparison and an increment, and the clock is read once a turn. */
#pragma once

#include "dataplane/core/arrival_clock.h"
#include "dataplane/link/meters.h"

#define LATENCY_METER_GROUPS 64

/* Notifications that began at the same time. */
struct latency_group {
    nanos start;
    uint64_t count;
};

/* Set `meters` and `clock`, and zero the rest. */
struct latency_meter {
    struct core_meters *meters;
    struct arrival_clock *clock;
    struct latency_group latest;
    unsigned earlier_count;
    struct latency_group earlier[LATENCY_METER_GROUPS];
};

void latency_meter_begin_group(struct latency_meter *meter, nanos start);

static inline void latency_meter_add(struct latency_meter *meter, nanos start)
{
    if (UNLIKELY(start != meter->latest.start))
        latency_meter_begin_group(meter, start);
    meter->latest.count++;
}

/* Ends a turn that began at `start` and found work. */
void latency_meter_end_turn(struct latency_meter *meter, nanos start);
