/* A hierarchical timer wheel, exact to the nanosecond. One shard owns it; nothing here locks or allocates. Adding and
 * cancelling are O(1), and a timer moves at most once for each level before it fires. A zeroed wheel is empty. */
#pragma once

#include "base/timestamp.h"

#define WHEEL_LEVELS 11
#define WHEEL_SLOTS 64

struct timer {
    struct timer *next, **link; /* `link` is NULL while the timer is not set */
    nanos due;
    void *owner;
};

struct wheel {
    uint64_t cursor;   /* no timer is due before it. Times are kept unsigned, with NANOS_MIN as 0 */
    uint64_t earliest; /* likewise, but as late as is known */
    uint64_t occupied[WHEEL_LEVELS];
    struct timer *slots[WHEEL_LEVELS][WHEEL_SLOTS];
};

void wheel_add(struct wheel *wheel, struct timer *timer, nanos due);
/* The time, or one less than `slack` later, at which a timer costs less, since it need not move through low levels. */
nanos wheel_round_up(nanos time, nanos slack);
/* Does nothing to a timer that is not set. */
void wheel_cancel(struct timer *timer);

/* Takes out the earliest timer if it is due before `now`, which never decreases. */
struct timer *wheel_pop(struct wheel *wheel, nanos now);

/* No timer is due before this. */
static inline nanos wheel_earliest(const struct wheel *wheel)
{
    return (nanos)(wheel->earliest ^ (uint64_t)1 << 63);
}
