/* What a partition has read, and will act on once the cluster's clock reaches its time. What has the same time
 * keeps the order of the stream, but a change comes last. A zeroed queue is empty. */
#pragma once

#include "base/bytes.h"
#include "base/vector.h"
#include "matcher/rete/shard.h"

/* These are stored: only add to them. */
enum queued_kind {
    QUEUED_EVENT,  /* its bytes are from `event_save` */
    QUEUED_MATCH,  /* of a filter; from `notification_put` */
    QUEUED_CHANGE, /* to the stamp's generation */
};

struct queued {
    enum queued_kind kind;
    struct stamp stamp;
    uint64_t order;
    size_t length;
    char bytes[];
};

struct reorder_queue {
    VECTOR(struct queued *) heap;
    uint64_t added;
    size_t bytes;
};

/* False when out of memory. */
bool reorder_queue_add(struct reorder_queue *queue, enum queued_kind kind, const struct stamp *stamp,
                       struct text bytes);
/* NANOS_MAX when it is empty. */
nanos reorder_queue_earliest(const struct reorder_queue *queue);
/* The first, if its time is no later than `time`; otherwise NULL. The caller frees it. */
struct queued *reorder_queue_take(struct reorder_queue *queue, nanos time);

void reorder_queue_write(struct buffer *out, const struct reorder_queue *queue);
/* Into an empty queue. False when out of memory. */
bool reorder_queue_read(struct byte_reader *in, struct reorder_queue *queue);
void reorder_queue_free(struct reorder_queue *queue);
