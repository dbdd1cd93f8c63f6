#include "dataplane/pipeline/shared_sequencer.h"

bool shared_sequencer_init(struct shared_sequencer *shared, const struct pipeline_options *options, struct error *error)
{
    bool wanted = false;
    for (unsigned i = 0; i < options->formats->count; i++)
        wanted |= options->formats->of[i].kind == FORMAT_LAYOUT;
    *shared = (struct shared_sequencer){NULL, options->lanes > 1, PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, NANOS_MIN};
    return !wanted || (shared->sequencer = sequencer_create(error));
}

void shared_sequencer_destroy(struct shared_sequencer *shared)
{
    sequencer_free(shared->sequencer);
}

static bool has_sequence(struct layout_finder *finder, const struct batch *batch)
{
    for (size_t i = 0; i < batch->datagram_count; i++) {
        if (i && origin_equal(batch->datagrams[i].origin, batch->datagrams[i - 1].origin))
            continue;
        const struct fixed_layout *layout = layout_finder_find(finder, batch->datagrams[i].origin);
        if (layout && layout->sequence.place.kind)
            return true;
    }
    return false;
}

void shared_sequencer_mark_repeats(struct shared_sequencer *shared, struct batch *batch, nanos lane_clock,
                                   struct counters *counters)
{
    struct layout_finder finder = {batch->view->catalog, batch->options->formats};
    if (!has_sequence(&finder, batch))
        return;
    if (batch->datagrams != batch->kept)
        batch->datagrams = memcpy(batch->kept, batch->datagrams, batch->datagram_count * sizeof *batch->kept);
    arena_rewind(&batch->copies, 0);
    struct sequence_counts counts = {0};
    if (batch->options->clock == CLOCK_KIND_ARRIVAL)
        batch->now = GREATER(batch->now, lane_clock);
    if (shared->is_shared) {
        pthread_mutex_lock(&shared->lock);
        shared->latest = batch->now = GREATER(batch->now, shared->latest + 1);
    }
    sequencer_judge(shared->sequencer, &finder, batch->kept, batch->datagram_count, batch->now, &batch->copies,
                    &counts);
    if (shared->is_shared)
        pthread_mutex_unlock(&shared->lock);
#define X(name) counter_add(&counters->name, counts.name);
    SEQUENCE_COUNTS(X)
#undef X
}
