/* How far a replay may let the event clock go without making an event late that is further on in the log. A replay that
 * keeps to it matches the log's events in order of time, and holds only those that are out of order. */
#pragma once

#include "base/vector.h"
#include "ctl/recovery/time_range.h"

/* No event that is still to come, up to the log position `end`, is earlier than `time`. */
struct bound_step {
    uint64_t end;
    nanos time;
};

/* A zeroed one sets no bound. */
struct release_bound {
    VECTOR(struct bound_step) steps; /* both rise */
    size_t next;
};

/* For the events in `range` between two positions. It reads only the index of the log. */
bool release_bound_load(struct release_bound *bound, struct store *store, uint64_t position, uint64_t end,
                        struct time_range range, struct error *error);
void release_bound_free(struct release_bound *bound);

/* While the datagram at `position` is matched. Positions must not fall. */
nanos release_bound_at(struct release_bound *bound, uint64_t position);
