/* A *parcel* is one message that holds a run of events for the shards of one core. What the events have in common is
 * in its head, so each takes less than half the room of a message of its own, and the shards can prefetch for all of
 * them at once. An event that does not fit this form goes in a message of its own, and so do all while rules emit. */
#pragma once

#include "base/ring.h"
#include "matcher/rete/shard.h"

struct message;

/* The room that a lane reserves for one. */
#define PARCEL_BYTES (32 * KIB)
#define PARCEL_ACTIVATIONS 128 /* at most */

/* Zeroed, it has no parcel open. */
struct parcel_writer {
    struct message *head;
    char *next;
};

/* Opens a parcel in PARCEL_BYTES of a ring, for events like this one. */
void parcel_open(struct parcel_writer *writer, struct message *room, const struct stamp *stamp, nanos received);
/* Commits the open parcel, if there is one and it has events. */
void parcel_close(struct parcel_writer *writer, struct ring *ring);

/* Whether a parcel can hold the arrival at all. */
static inline bool parcel_takes(const struct arrival *arrival)
{
    return arrival->row_count == 1 && !arrival->stamp.lateness && !arrival->stamp.lineage &&
           arrival->activation_count <= PARCEL_ACTIVATIONS;
}

/* False when the arrival does not belong in the open parcel. */
bool parcel_add(struct parcel_writer *writer, const struct arrival *arrival);

/* Adds these events of the run to the open parcel, up to the first that needs `parcel_add`. Returns the rest. */
burst_set parcel_add_run(struct parcel_writer *writer, const struct run *run, burst_set events);

struct pipeline_core;

/* Matches the events, and returns how many there were. `published` bytes from the head on may be prefetched. */
size_t parcel_match(struct pipeline_core *core, const struct message *head, size_t published);
