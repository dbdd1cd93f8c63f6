/* What monitoring systems, `trawlctl top` and the console read. docs/monitoring.md describes it. */
#pragma once

#include "ctl/api/api.h"
#include "dataplane/link/meters.h"

/* False, with all readings 0, while the dataplane is down. */
bool monitor_read_meters(struct registry *registry, struct meter_readings *readings);
/* A word for what is wrong with the appliance, or NULL. */
const char *health_problem(struct registry *registry);

static inline double nanos_in_seconds(uint64_t duration)
{
    return (double)duration / (double)SECOND;
}
