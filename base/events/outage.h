/* A span of time in which Trawl did not see its input as it came. Nothing can be concluded from silence in it. */
#pragma once

#include "base/timestamp.h"

enum outage_kind {
    OUTAGE_DELAY = 1, /* input had to wait, so the time does not count towards a deadline */
    OUTAGE_LOSS = 2,  /* input may have been lost, so the matches that rest on it are marked */
    OUTAGE_DOWN = OUTAGE_DELAY | OUTAGE_LOSS,
};

struct outage {
    nanos start, end;
    enum outage_kind kind;
};
