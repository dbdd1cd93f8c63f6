/* Listeners with one layout, and no appliance: a datagram is judged, logged, read back and decoded. The unit tests and
 * the fuzz target share it. It aborts when the quick and the careful decoder disagree, or when following the log does
 * not lead to the state that judging did. */
#pragma once

#include "codec/sequencer.h"

#define RIG_OTHER_FEED 2 /* listeners 0 and 1 are the A and B of one feed */

struct rig {
    const struct catalog *catalog;
    struct listener_formats formats;
    struct sequencer *sequencer, *follower;
    struct buffer log; /* each datagram's packed size, and then that many bytes */
    bool skips_logging, log_is_partial;
    struct sequence_counts counts;
    uint64_t ignored;
    nanos now;
    struct arena arena;
    struct buffer transcript;
};

/* Borrows the catalog. */
void rig_open(struct rig *rig, const struct catalog *catalog, struct text layout);
void rig_close(struct rig *rig);

/* Goes on from what the follower has, as a new dataplane does. */
void rig_restart(struct rig *rig, nanos down_time);

/* A line for each result: the event as JSON, or the reason and the error. It lasts until the next call. */
const char *rig_receive(struct rig *rig, struct origin origin, struct text bytes);
