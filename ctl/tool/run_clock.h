/* The clock of `trawlctl run`: which one it is, and the events that come late by it. */
#pragma once

#include "ctl/tool/feed.h"
#include "dataplane/pipeline/pipeline.h"
#include "rdl/rdl.h"

enum time_source {
    TIME_UNDECIDED,
    TIME_FROM_ARRIVAL,
    TIME_FROM_ATTRIBUTE,
    TIME_FROM_CAPTURE,
};

struct run_clock {
    enum time_source source;
    bool event_clock_asked, path_given, lateness_given;
    const char *path;
    nanos lateness;

    nanos wall_offset; /* the arrival clock less the monotonic one */
    nanos latest;      /* of the capture times */
    uint64_t late;
    nanos most_late;
};

/* These say what is wrong before they return false. */
bool run_clock_read_options(struct run_clock *clock, const struct arguments *arguments);
/* Decides from the feed's first event. Refuses rules that need a time when the events have none. */
bool run_clock_choose(struct run_clock *clock, const struct feed *feed, const struct rdl_unit *unit,
                      struct pipeline_options *options);

nanos run_clock_arrival(const struct run_clock *clock);

/* The time that a record states. False when it has none, and under the arrival clock. */
bool run_clock_time_of(const struct run_clock *clock, const struct input_record *record, nanos *time);
/* Whether the feed's events must be sorted to be matched in order of time. It may read the files to find out. */
bool run_clock_needs_sorting(const struct run_clock *clock, const struct feed *feed);

/* The `now` to submit the feed's latest event with. */
nanos run_clock_now(struct run_clock *clock, const struct feed *feed);

/* The pipeline found the feed's latest event older than its clock, which reads `time`. */
void run_clock_note_late(struct run_clock *clock, const struct feed *feed, nanos time);
void run_clock_report(const struct run_clock *clock);
