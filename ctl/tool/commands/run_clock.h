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

/* What the first event's time shows of the integers that may be dates, such as 20260105. */
enum time_digits {
    DIGITS_OPEN,
    DIGITS_ARE_DATES,
    DIGITS_ARE_COUNTS,
};

struct run_clock {
    enum time_source source;
    bool event_clock_asked, path_given, lateness_given;
    const char *path;
    nanos lateness;
    enum time_digits digits;

    nanos wall_offset; /* the arrival clock less the monotonic one */
    nanos captured;    /* the time of the last packet */
    uint64_t late;
    nanos most_late;
};

/* These say what is wrong before they return false. */
bool run_clock_read_options(struct run_clock *clock, const struct arguments *arguments);
/* Decides from the feed's first event. Refuses rules that need a time when the events have none. */
bool run_clock_choose(struct run_clock *clock, const struct feed *feed, const struct rdl_unit *unit,
                      struct pipeline_options *options);

nanos run_clock_arrival(const struct run_clock *clock);

/* The time of a record's event. Among captures, one that has none goes with the packet before it. */
bool run_clock_time_of(struct run_clock *clock, const struct input_record *record, nanos *time, struct error *error);
/* Whether the feed's events must be sorted to be matched in order of time. It may read the files to find out. */
bool run_clock_needs_sorting(const struct run_clock *clock, const struct feed *feed);

/* Counts the feed's latest event, which is of `time`, as late. */
void run_clock_note_late(struct run_clock *clock, const struct feed *feed, nanos time, nanos clock_time);
void run_clock_report(const struct run_clock *clock);
