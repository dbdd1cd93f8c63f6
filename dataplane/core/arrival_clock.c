#include "dataplane/core/arrival_clock.h"

#define ANCHOR_PERIOD (100 * MICROSECOND)
#define MEASURING_PERIOD (100 * MILLISECOND)

void arrival_offset_raise(_Atomic nanos *offset, nanos time)
{
    /* The monotonic clock is read later than `time` was, so a delay between the two never puts the clock ahead. */
    nanos needed = nanos_add(time, -clock_monotonic());
    if (needed > *offset)
        *offset = needed;
}

void arrival_skew_update(const _Atomic nanos *offset, _Atomic nanos *skew)
{
    nanos before = clock_monotonic(), wall = clock_wall();
    if (clock_monotonic() - before < ANCHOR_PERIOD) /* or else the thread was interrupted in between */
        *skew = GREATER(before + *offset - wall, 0);
}

nanos arrival_clock_anchor(struct arrival_clock *clock)
{
    nanos monotonic = clock_monotonic();
    uint64_t cycles = rte_rdtsc();
    if (monotonic - clock->measured_at >= MEASURING_PERIOD) {
        if (clock->measured_at && cycles > clock->measured_cycles) {
            clock->nanos_per_cycle =
                (double)(monotonic - clock->measured_at) / (double)(cycles - clock->measured_cycles);
            clock->trusted_cycles = (uint64_t)((double)ANCHOR_PERIOD / clock->nanos_per_cycle);
        }
        clock->measured_at = monotonic;
        clock->measured_cycles = cycles;
    }
    clock->anchor_cycles = cycles;
    clock->anchor = nanos_add(monotonic, atomic_load_explicit(clock->offset, memory_order_relaxed));
    return clock->anchor;
}
