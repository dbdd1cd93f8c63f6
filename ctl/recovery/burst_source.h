/* Events for a history query from somewhere other than this appliance's log. Embed it in the state that it needs. */
#pragma once

#include "ctl/recovery/time_range.h"

struct burst_source {
    struct clock_settings settings;
    /* Readies the events of `range` that had arrived by the wall time `cutoff`. */
    bool (*open)(struct burst_source *source, struct time_range range, nanos cutoff, struct error *error);
    /* As `event_reader_next`. A burst has one listener, whose entry in `formats` is set. */
    bool (*next)(struct burst_source *source, struct logged_burst *burst, struct listener_formats *formats,
                 struct error *error);
    void (*free)(struct burst_source *source);

    uint64_t fingerprint; /* once open: the same as long as it would give the same bursts */
    struct error missing; /* once open: which events it cannot give; the message is empty if there are none */
    nanos clock;          /* after the last burst */
};
