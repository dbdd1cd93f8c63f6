/* The times that history and --since take, and where they lead in the log. */
#pragma once

#include "storage/checkpoint.h"

/* Both ends are included. */
struct time_range {
    nanos since, until;
};

#define ALL_TIME ((struct time_range){NANOS_MIN, NANOS_MAX})

/* Where to begin reading. Fails with STORE_EXPIRED when retention has deleted events from `since` on, unless that is
 * NANOS_MIN, which means whatever is kept. */
bool time_find_start(struct store *store, nanos since, uint64_t *position, struct error *error);

/* One end of a range, as `timestamp_parse_bound` takes it. Leaves `time` alone when `text.data` is NULL. */
bool time_bound_parse(const char *name, struct text text, nanos *time, struct error *error);
