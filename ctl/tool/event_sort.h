/* Puts any number of events in order of time, then position, in bounded memory. When the memory is full, its events go
 * in order to a nameless file in $TMPDIR or /var/tmp, and these runs are merged as they are read back. */
#pragma once

#include "base/events/event.h"
#include "base/timestamp.h"

struct event_sort;

struct sorted_event {
    struct event event;
    nanos time;
    uint64_t position;
};

/* Events come back conformed to `catalog`. */
struct event_sort *event_sort_create(size_t memory, const struct catalog *catalog, struct error *error);
void event_sort_free(struct event_sort *sort);

/* Copies the event. Positions differ, and all are added before the first is taken. */
bool event_sort_add(struct event_sort *sort, const struct sorted_event *sorted, struct error *error);

/* Gives the next event, which is valid until the next call; or NULL as `*sorted` when there are no more. */
bool event_sort_next(struct event_sort *sort, const struct sorted_event **sorted, struct error *error);
