/* What the event log holds. event_log.h reads it, and event_writing.h writes it. */
#pragma once

#include "base/events/datagram.h"
#include "base/events/event.h"
#include "base/events/message_format.h"
#include "base/events/watermark_settings.h"

/* One run of the dataplane with the log on. */
struct logged_epoch {
    uint32_t number;
    uint32_t generation; /* of the rules that it began with */
    bool event_clock;
    nanos lateness, max_ahead;
    char time_path[1024]; /* empty for the default */
    struct listener_formats formats;
    struct watermark_settings watermarks;

    /* As of its last commit. */
    uint64_t first, end; /* positions */
    nanos clock;         /* deadlines before this have fired and are stored, and no others; NANOS_MIN at first */
    uint64_t unlogged;   /* datagrams that were matched but not logged, because the disk was slow or full */
    bool ends_in_gap;    /* some have been since the last logged burst, in this run or an earlier one */
};

/* Datagrams with consecutive numbers that were stamped together. */
struct logged_burst {
    uint64_t position;     /* of the first datagram */
    struct event_id first; /* likewise */
    uint32_t generation;
    nanos arrived; /* the `now` to give `pipeline_submit`; under the arrival clock, every event's time */
    /* The range of the events' times. Under the event clock those are their own, in no order from burst to burst, and
     * `earliest > latest` when none has one. */
    nanos earliest, latest;
    bool after_gap; /* datagrams were matched but not logged, shortly before this burst */
    size_t count;   /* at most BURST_MAX_DATAGRAMS; 0 when there is no more to read */
    const struct datagram *datagrams;
    uint64_t replicated; /* a bit for each datagram that a cluster's streams have too */
};

struct cut {
    struct logged_epoch epoch; /* the store fills in its positions; its number is 0 when the log is off */
    uint8_t node;
    bool awaited;
    bool last; /* of its epoch: if cuts find no room even now, they are given up, unless one of them is awaited */

    /* Called on the store's thread once the cut is on disk, and before `store_settle` returns; but never after
     * that has returned for the last cut. It must be brief. */
    void (*on_disk)(void *context, int64_t step);
    void *context;
    int64_t step;
};
