#include "dataplane/pipeline/reorder.h"

#define LEAST_BYTES (64 * MIB) /* room for the largest event */

struct reorder_place {
    nanos time;
    uint64_t arrival;
    struct waiting_event *waiting;
};

bool reorder_init(struct reorder *reorder, size_t bytes, struct error *error)
{
    bytes = GREATER(bytes, LEAST_BYTES);
    reorder->capacity = bytes / sizeof(struct waiting_event) + 1;
    reorder->heap = memory_reserve(reorder->capacity * sizeof *reorder->heap, false);
    return reorder->heap ? pool_init(&reorder->pool, bytes, error) : error_no_memory(error);
}

void reorder_destroy(struct reorder *reorder)
{
    pool_destroy(&reorder->pool);
    memory_release(reorder->heap, reorder->capacity * sizeof *reorder->heap);
}

static bool precedes(const struct reorder_place *a, const struct reorder_place *b)
{
    return a->time < b->time || (a->time == b->time && a->arrival < b->arrival);
}

static struct waiting_event *copy_event(struct pool *pool, const struct waiting_event *original)
{
    const struct event *event = &original->event;
    struct value parts[] = {value_string(event->type), value_object(event->members, event->member_count),
                            event->acl ? *event->acl : value_unknown()};
    struct value whole = value_list(parts, COUNT_OF(parts));
    struct waiting_event *waiting = pool_alloc(pool, sizeof *waiting + value_borrowed_size(&whole));
    if (!waiting)
        return NULL;
    char *room = (char *)(waiting + 1);
    const struct value *copies = value_copy(&whole, &room).items;
    *waiting = *original;
    waiting->event = (struct event){.type = value_text(&copies[0]),
                                    .members = (struct member *)copies[1].members,
                                    .member_count = event->member_count,
                                    .acl = event->acl ? &copies[2] : NULL};
    return waiting;
}

bool reorder_hold(struct reorder *reorder, const struct waiting_event *event)
{
    struct waiting_event *waiting = reorder->count < reorder->capacity ? copy_event(&reorder->pool, event) : NULL;
    if (!waiting)
        return false;
    waiting->arrival = reorder->arrivals++;
    waiting->older = reorder->newest;
    waiting->newer = NULL;
    *(reorder->newest ? &reorder->newest->newer : &reorder->oldest) = waiting;
    reorder->newest = waiting;
    struct reorder_place place = {event->origin.time, waiting->arrival, waiting};
    size_t at = reorder->count++;
    for (; at > 0 && precedes(&place, &reorder->heap[(at - 1) / 2]); at = (at - 1) / 2)
        reorder->heap[at] = reorder->heap[(at - 1) / 2];
    reorder->heap[at] = place;
    return true;
}

struct waiting_event *reorder_take(struct reorder *reorder, nanos until)
{
    struct reorder_place *heap = reorder->heap;
    if (!reorder->count || heap[0].time > until)
        return NULL;
    struct waiting_event *earliest = heap[0].waiting;
    *(earliest->older ? &earliest->older->newer : &reorder->oldest) = earliest->newer;
    *(earliest->newer ? &earliest->newer->older : &reorder->newest) = earliest->older;
    struct reorder_place last = heap[--reorder->count];
    size_t at = 0;
    for (size_t child; (child = at * 2 + 1) < reorder->count; at = child) {
        child += child + 1 < reorder->count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return earliest;
}

void reorder_free(struct reorder *reorder, struct waiting_event *waiting)
{
    pool_free(&reorder->pool, waiting);
}
