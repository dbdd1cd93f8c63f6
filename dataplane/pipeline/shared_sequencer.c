#include "dataplane/pipeline/shared_sequencer.h"

#include "base/cpu.h"

#define RING_BYTES (16 * KIB)

_Static_assert(PIPELINE_MAX_CORES *PIPELINE_BURSTS_IN_FLIGHT *(sizeof(uint64_t) + sizeof(void *)) < RING_BYTES,
               "a ring has room for all of a lane's batches");

static struct ring *ring_from(const struct shared_sequencer *shared, unsigned lane)
{
    return (struct ring *)(shared->rings + (lane - 1) * ring_footprint(RING_BYTES));
}

bool shared_sequencer_init(struct shared_sequencer *shared, const struct pipeline_options *options, struct error *error)
{
    bool wanted = false;
    for (unsigned i = 0; i < options->formats->count; i++)
        wanted |= options->formats->of[i].kind == FORMAT_LAYOUT;
    *shared = (struct shared_sequencer){.other_lanes = wanted ? options->lanes - 1 : 0, .latest = NANOS_MIN};
    if (shared->other_lanes &&
        !(shared->rings = memory_reserve(shared->other_lanes * ring_footprint(RING_BYTES), false)))
        return error_no_memory(error);
    for (unsigned lane = 1; lane <= shared->other_lanes; lane++)
        ring_init(ring_from(shared, lane), RING_BYTES);
    return !wanted || (shared->sequencer = sequencer_create(error));
}

void shared_sequencer_destroy(struct shared_sequencer *shared)
{
    sequencer_free(shared->sequencer);
    memory_release(shared->rings, shared->other_lanes * ring_footprint(RING_BYTES));
}

bool shared_sequencer_applies(const struct view *view, const struct pipeline_options *options,
                              const struct datagram *datagrams, size_t count)
{
    struct layout_finder finder = {view->catalog, options->formats};
    for (size_t i = 0; i < count; i++) {
        if (i && origin_equal(datagrams[i].origin, datagrams[i - 1].origin))
            continue;
        const struct fixed_layout *layout = layout_finder_find(&finder, datagrams[i].origin);
        if (layout && layout->sequence.place.kind)
            return true;
    }
    return false;
}

void shared_sequencer_check(struct shared_sequencer *shared, struct batch *batch, struct counters *counters)
{
    struct layout_finder finder = {batch->view->catalog, batch->options->formats};
    if (batch->datagrams != batch->kept)
        batch->datagrams = memcpy(batch->kept, batch->datagrams, batch->datagram_count * sizeof *batch->kept);
    arena_rewind(&batch->copies, 0);
    struct sequence_counts counts = {0};
    if (shared->other_lanes)
        shared->latest = batch->now = GREATER(batch->now, shared->latest + 1);
    sequencer_judge(shared->sequencer, &finder, batch->kept, batch->datagram_count, batch->now, &batch->copies,
                    &counts);
#define X(name) counter_add(&counters->name, counts.name);
    SEQUENCE_COUNTS(X)
#undef X
}

void shared_sequencer_ask(struct shared_sequencer *shared, unsigned lane, struct batch *batch)
{
    struct ring *ring = ring_from(shared, lane);
    atomic_store_explicit(&batch->turn, BATCH_UNCHECKED, memory_order_relaxed);
    *(struct batch **)ring_reserve(ring, sizeof(struct batch *)) = batch;
    ring_commit(ring, sizeof(struct batch *));
    ring_publish(ring);
}

static bool serve_lane(struct shared_sequencer *shared, struct ring *ring, struct counters *counters)
{
    size_t size;
    struct batch *const *request = ring_peek(ring, &size);
    if (!request)
        return false;
    struct batch *batch = *request;
    ring_consume(ring);
    ring_release(ring);
    prefetch_range(batch, offsetof(struct batch, kept) + sizeof batch->kept);
    for (size_t i = 0; i < batch->datagram_count; i++)
        __builtin_prefetch(batch->kept[i].bytes);
    shared_sequencer_check(shared, batch, counters);
    atomic_store_explicit(&batch->turn, BATCH_QUEUED, memory_order_release);
    return true;
}

/* The lanes take turns, and none has more than a pool of batches checked in one call. */
bool shared_sequencer_serve(struct shared_sequencer *shared, struct counters *counters)
{
    for (unsigned round = 0; round < PIPELINE_BURSTS_IN_FLIGHT; round++) {
        bool served = false;
        for (unsigned lane = 1; lane <= shared->other_lanes; lane++)
            served |= serve_lane(shared, ring_from(shared, lane), counters);
        if (!served)
            return round > 0;
    }
    return true;
}
