/* A pipeline's one sequencer, since the two copies of a feed may come to different lanes. It belongs to the first lane.
 * Any other passes its batches there through a ring, and goes on with other work until they have been checked. */
#pragma once

#include "base/ring.h"
#include "codec/sequencer.h"
#include "dataplane/pipeline/batch.h"

/* Zeroed, it has nothing to do. */
struct shared_sequencer {
    struct sequencer *sequencer; /* NULL unless a listener has a layout */
    unsigned other_lanes;        /* 0 then too */
    char *rings;                 /* one from each of those */
    CACHE_ALIGNED nanos latest;  /* the time of the last burst that was checked */
};

bool shared_sequencer_init(struct shared_sequencer *shared, const struct pipeline_options *options,
                           struct error *error);
void shared_sequencer_destroy(struct shared_sequencer *shared);

/* Whether some of these datagrams have sequence numbers. */
bool shared_sequencer_applies(const struct view *view, const struct pipeline_options *options,
                              const struct datagram *datagrams, size_t count);

/* For the first lane. Marks the repeats among the datagrams of a batch that is yet to be decoded. It may move the
 * batch's time on a little, so that the shards and the log have the lanes' bursts in the order, and at the times, in
 * which they were checked. */
void shared_sequencer_check(struct shared_sequencer *shared, struct batch *batch, struct counters *counters);

/* For any other lane. The batch is BATCH_UNCHECKED until the first lane has done the same for it, in
 * `shared_sequencer_serve`, and then BATCH_QUEUED. */
void shared_sequencer_ask(struct shared_sequencer *shared, unsigned lane, struct batch *batch);
/* False when no lane had asked. */
bool shared_sequencer_serve(struct shared_sequencer *shared, struct counters *counters);
