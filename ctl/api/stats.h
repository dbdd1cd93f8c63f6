/* The counters of /v1/stats, which /metrics and /v1/monitor also give. */
#pragma once

#include "ctl/api/api.h"

enum stats_effort {
    STATS_IN_FULL,
    STATS_AT_ONCE, /* waits for nothing and looks at no rule, so it lacks the flagged ones */
};

json_t *stats_json(struct api *api, enum stats_effort effort);
