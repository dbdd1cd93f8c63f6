/* The thread that keeps the checkpoint of rule state close to the end of the log, so that recovery is short and
 * retention can go on; and recovery itself.
 *
 * A checkpoint is made by replay, in which no polling core takes any part. But once events have been matched without
 * being logged, only the cores have the true state, so the next one is a snapshot of theirs.
 *
 * The feeds' sequence numbers have a checkpoint beside it, which is the only one that a cluster's node keeps here. */
#pragma once

#include "dataplane/link/link.h"

struct daemon;
struct checkpointer;

/* The thread starts with the first recovery. */
struct checkpointer *checkpointer_create(struct daemon *daemon, struct error *error);
void checkpointer_free(struct checkpointer *checkpointer);

/* With `changing` held, for a dataplane that has its rules and has not begun: gives it the state of the log's last
 * commit, and stores that as the checkpoint. With the log off, it stores that there is no state. */
bool checkpointer_recover(struct checkpointer *checkpointer, struct link *link, struct error *error);

/* Around a clean stop of the dataplane, with `changing` held. If a snapshot is due, the first takes it and leaves input
 * held, and the second stores it once the log has caught up. */
void checkpointer_begin_stop(struct checkpointer *checkpointer);
void checkpointer_end_stop(struct checkpointer *checkpointer);

struct checkpoint_stats {
    uint64_t taken;           /* since trawld started, leaving out those with no state */
    uint64_t bytes, position; /* of the latest */
    uint64_t replayed;        /* events, in the latest recovery */
};

struct checkpoint_stats checkpointer_stats(struct checkpointer *checkpointer);
