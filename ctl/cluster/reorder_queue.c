#include "ctl/cluster/reorder_queue.h"

#include "base/fields.h"
#include "ctl/cluster/env.h"

#define AFTER_EVENTS ((uint64_t)1 << 62)

static bool precedes(const struct queued *a, const struct queued *b)
{
    return a->stamp.time != b->stamp.time ? a->stamp.time < b->stamp.time : a->order < b->order;
}

static bool insert(struct reorder_queue *queue, enum queued_kind kind, const struct stamp *stamp, uint64_t order,
                   struct text bytes)
{
    struct queued *item = malloc(sizeof *item + bytes.length);
    if (!item || !VECTOR_RESERVE(&queue->heap, 1)) {
        free(item);
        return false;
    }
    *item = (struct queued){kind, *stamp, order, bytes.length};
    if (bytes.length)
        memcpy(item->bytes, bytes.data, bytes.length);
    queue->bytes += sizeof *item + bytes.length;
    struct queued **heap = queue->heap.items;
    size_t at = queue->heap.count++;
    for (; at && precedes(item, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
    return true;
}

bool reorder_queue_add(struct reorder_queue *queue, enum queued_kind kind, const struct stamp *stamp, struct text bytes)
{
    return insert(queue, kind, stamp, queue->added++ + (kind == QUEUED_CHANGE ? AFTER_EVENTS : 0), bytes);
}

nanos reorder_queue_earliest(const struct reorder_queue *queue)
{
    return queue->heap.count ? queue->heap.items[0]->stamp.time : NANOS_MAX;
}

struct queued *reorder_queue_take(struct reorder_queue *queue, nanos time)
{
    struct queued **heap = queue->heap.items;
    if (!queue->heap.count || heap[0]->stamp.time > time)
        return NULL;
    size_t count = --queue->heap.count, at = 0;
    struct queued *first = heap[0], *last = heap[count];
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    queue->bytes -= sizeof *first + first->length;
    return first;
}

#define STAMP_FIELDS(s)                                                                                                \
    (s).time, (s).lateness, (s).identity, (s).generation, (s).id.node, (s).id.epoch, (s).id.lane, (s).id.number,       \
        (s).id.index

void reorder_queue_write(struct buffer *out, const struct reorder_queue *queue)
{
    PUT_FIELDS(out, queue->added, queue->heap.count);
    for (size_t i = 0; i < queue->heap.count; i++) {
        const struct queued *item = queue->heap.items[i];
        PUT_FIELDS(out, item->kind, item->order, STAMP_FIELDS(item->stamp), ((struct text){item->bytes, item->length}));
    }
}

bool reorder_queue_read(struct byte_reader *in, struct reorder_queue *queue)
{
    queue->added = bytes_get_varint(in);
    for (uint64_t count = bytes_get_varint(in); count && !in->failed; count--) {
        uint64_t kind = bytes_get_varint(in), order = bytes_get_varint(in);
        in->failed |= kind > QUEUED_CHANGE;
        struct stamp stamp = {0};
        GET_FIELDS(in, STAMP_FIELDS(stamp));
        if (!insert(queue, (enum queued_kind)kind, &stamp, order, bytes_get_text(in)))
            return false;
    }
    return true;
}

void reorder_queue_free(struct reorder_queue *queue)
{
    for (size_t i = 0; i < queue->heap.count; i++)
        free(queue->heap.items[i]);
    free(queue->heap.items);
    *queue = (struct reorder_queue){0};
}
