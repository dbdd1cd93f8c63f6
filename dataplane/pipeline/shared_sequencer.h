/* The sequencer that a pipeline's lanes share, since the two copies of a feed may come to different lanes. */
#pragma once

#include "codec/sequencer.h"
#include "dataplane/pipeline/batch.h"

#include <pthread.h>

/* Zeroed, it has nothing to do. */
struct shared_sequencer {
    struct sequencer *sequencer; /* NULL unless a listener has a layout */
    bool is_shared;

    CACHE_ALIGNED pthread_mutex_t lock; /* held for one burst's headers, and only with several lanes */
    nanos latest;                       /* the time of the last burst that was checked */
};

bool shared_sequencer_init(struct shared_sequencer *shared, const struct pipeline_options *options,
                           struct error *error);
void shared_sequencer_destroy(struct shared_sequencer *shared);

/* Marks the repeats among the datagrams of a batch that is yet to be decoded. It may move the batch's time on a little,
 * so that the shards and the log have the lanes' bursts in the order, and at the times, in which they were checked. */
void shared_sequencer_mark_repeats(struct shared_sequencer *shared, struct batch *batch, nanos lane_clock,
                                   struct counters *counters);
