/* How the event clock waits for publishers. Zeroed, there is one clock, which only events move. */
#pragma once

#include "base/timestamp.h"

/* How far apart publishers may be, in delay or in clock, with no setting. */
#define SOURCE_SPREAD (10 * SECOND)

struct watermark_settings {
    bool by_source;        /* each source has a watermark, and the clock follows the lowest */
    nanos idle;            /* how long a silent source holds the clock; 0 for ever */
    char source_path[256]; /* the attribute that names an event's source; empty for its sender */
};
