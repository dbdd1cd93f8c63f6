/* The part of replication (ctl/registry/replication.h) that deals with input. It takes the records that the lanes
 * forward, and says when input is safe on other machines. A single appliance has none, and holds NULL in its place.
 *
 * The thread that reads the link makes the calls from `attach` to `detach`; any thread may make the others. */
#pragma once

#include "dataplane/link/journal.h"

struct forwarding {
    void (*attach)(struct forwarding *self, struct link *link);
    /* `owner` is that of a match's rule. */
    void (*take)(struct forwarding *self, const struct forward_record *record, struct text bytes, struct text owner);
    /* All records below `step` have been taken. For every cut. */
    void (*advance)(struct forwarding *self, int64_t step);
    /* Likewise, for a cut that somebody is waiting for. */
    void (*cut)(struct forwarding *self, int64_t step);
    /* What has been taken is still sent. */
    void (*detach)(struct forwarding *self);

    /* Takes the place of `link_set_committed`, which follows once the cut is replicated too. */
    void (*note_on_disk)(struct forwarding *self, int64_t step);
    /* The monotonic time until which reliable messages may be taken. */
    nanos (*open_until)(struct forwarding *self);

    /* These wait until input may be taken, and until an awaited cut is replicated. Each is false once the monotonic
     * time `deadline` has passed, so a deadline of 0 only asks. */
    bool (*await_open)(struct forwarding *self, nanos deadline);
    bool (*await_cut)(struct forwarding *self, int64_t step, nanos deadline);
};
