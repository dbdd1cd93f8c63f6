/* The thread that keeps the checkpoint of rule state close to the end of the log, so that recovery is short and
 * retention can go on. A checkpoint is a snapshot that the running cores write, with its place in the log.
 *
 * The feeds' sequence numbers have a checkpoint beside it, which is the only one that a cluster's node keeps here. */
#pragma once

#include "ctl/recovery/collector.h"
#include "ctl/registry/loading.h"

struct checkpointer;

/* `log_limit` is the size that retention keeps the event log to. The thread starts with the first recovery. */
struct checkpointer *checkpointer_create(struct registry *registry, struct collector *collector, uint64_t log_limit,
                                         struct error *error);
void checkpointer_free(struct checkpointer *checkpointer);

/* As `rebuild_state`. A checkpoint that is being taken gives way. */
bool checkpointer_recover(struct checkpointer *checkpointer, struct loading *loading, struct error *error);

/* Around a clean stop of the dataplane, with `changing` held. If the log lacks events since the last checkpoint, the
 * first takes a snapshot and leaves input held, and the second stores it once the log has caught up. */
void checkpointer_begin_stop(struct checkpointer *checkpointer);
void checkpointer_end_stop(struct checkpointer *checkpointer);

struct checkpoint_stats {
    uint64_t taken;           /* since trawld started, leaving out those with no state */
    uint64_t bytes, position; /* of the latest */
    uint64_t replayed;        /* events, in the latest recovery */
};

struct checkpoint_stats checkpointer_stats(struct checkpointer *checkpointer);
