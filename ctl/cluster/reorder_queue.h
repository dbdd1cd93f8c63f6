/* What a partition has read, and will act on once the cluster's clock reaches its time: events, and changes of rules.
 * Events of one time keep the order of the stream, and a change comes after them. A zeroed queue is empty. */
#pragma once

#include "base/vector.h"
#include "matcher/rete/shard.h"
#include "storage/fields.h"

struct queued {
    struct stamp stamp; /* a change has only a time and a generation */
    uint64_t order;
    size_t length; /* 0 for a change */
    char event[];  /* from `event_save` */
};

struct reorder_queue {
    VECTOR(struct queued *) heap;
    uint64_t added;
    size_t bytes;
};

/* With an empty `event`, it adds a change. False when out of memory. */
bool reorder_queue_add(struct reorder_queue *queue, const struct stamp *stamp, struct text event);
/* NANOS_MAX when it is empty. */
nanos reorder_queue_earliest(const struct reorder_queue *queue);
/* The first, if its time is no later than `time`; otherwise NULL. The caller frees it. */
struct queued *reorder_queue_take(struct reorder_queue *queue, nanos time);

void reorder_queue_write(struct buffer *out, const struct reorder_queue *queue);
/* Into an empty queue. False when out of memory. */
bool reorder_queue_read(struct fields *in, struct reorder_queue *queue);
void reorder_queue_free(struct reorder_queue *queue);
