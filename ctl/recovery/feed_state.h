/* Works out which sequence numbers the feeds have had: their last checkpoint, and then the log after it. It reads only
 * the datagrams' framing and needs no rules, so a cluster's node does the same with its own log. One thread at a time
 * may do this. */
#pragma once

#include "codec/sequencer.h"
#include "ctl/recovery/replayer.h"

struct feed_state {
    /* The caller sets these, and zeroes the rest. */
    struct store *store;
    const struct catalog *catalog;
    replay_check_fn *may_go_on;
    void *context;

    bool has_changed;  /* the log has had more on a listener with sequence numbers */
    nanos replay_time; /* spent on the log, rather than on loading and saving */
    struct checkpoint checkpoint;
    struct sequencer *sequencer; /* NULL until it is needed */
    struct arena scratch;
};

/* Follows the log up to the position `end`, and replaces the checkpoint if there has been a change. Do so before
 * retention may delete that part of the log. A full disk is no failure, since it must not hold retention back. */
bool feed_state_checkpoint(struct feed_state *feeds, uint64_t end, struct error *error);

/* Last of all: writes what a new dataplane starts from, which is nothing if there has been no feed. */
bool feed_state_export(struct feed_state *feeds, struct buffer *out, struct error *error);

void feed_state_free(struct feed_state *feeds);
