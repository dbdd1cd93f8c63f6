/* The arrival clock: the monotonic clock plus an offset that makes it wall time. It follows the wall clock forwards
 * but never back. A core reads it from the CPU's cycle counter, and asks the kernel only every 100 microseconds. */
#pragma once

#include "base/timestamp.h"

#include <rte_cycles.h>
#include <stdatomic.h>

/* Moves the offset, which all cores share, forwards if the clock would otherwise read less than `time`. */
void arrival_offset_raise(_Atomic nanos *offset, nanos time);

/* Sets `skew` to how far the arrival clock is ahead of the wall clock, which is 0 unless that has been set back. */
void arrival_skew_update(const _Atomic nanos *offset, _Atomic nanos *skew);

/* One core's view. Set `offset` and `last` (the least it may read), and zero the rest. */
struct arrival_clock {
    const _Atomic nanos *offset;
    nanos last;
    nanos anchor, measured_at;
    uint64_t anchor_cycles, measured_cycles, trusted_cycles;
    double nanos_per_cycle;
};

nanos arrival_clock_anchor(struct arrival_clock *clock);

static inline nanos arrival_clock_read(struct arrival_clock *clock)
{
    uint64_t cycles = rte_rdtsc() - clock->anchor_cycles;
    nanos now = LIKELY(cycles < clock->trusted_cycles)
                    ? clock->anchor + (nanos)((double)cycles * clock->nanos_per_cycle)
                    : arrival_clock_anchor(clock);
    clock->last = GREATER(clock->last, now);
    return clock->last;
}
