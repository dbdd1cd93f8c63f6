/* The outages that a shard remembers, and what they do to a deadline. The lists are bounded: when one is full, its two
 * closest spans become one, which keeps their total length. A zeroed `struct outages` is empty. */
#pragma once

#include "base/events/outage.h"

#define OUTAGES_KEPT 32
/* After down time, publishers get this long to come back, or the rule's own window if that is shorter. */
#define OUTAGE_GRACE (2 * SECOND)

struct outage_span {
    nanos start, end;
    nanos length; /* of the outages within it */
    bool was_down;
};

/* In order of time, and with no overlap. */
struct outage_list {
    unsigned count;
    struct outage_span spans[OUTAGES_KEPT + 1];
};

struct outages {
    struct outage_list delays, losses;
};

void outages_add(struct outages *outages, const struct outage *outage);
void outage_list_add(struct outage_list *list, struct outage_span span);

/* When `within` of observed time will have passed since `start`. */
nanos outages_deadline(const struct outages *outages, nanos start, nanos within);

/* Whether input may have been lost at some time from `start` to `end`. */
bool outages_lost_input(const struct outages *outages, nanos start, nanos end);
bool outages_down_at(const struct outages *outages, nanos time);
