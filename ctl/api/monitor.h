/* What monitoring systems, `trawlctl top` and the console read. docs/monitoring.md describes it. */
#pragma once

#include "ctl/api/routes.h"
#include "dataplane/link/meters.h"

extern const struct route monitor_routes[];

route_fn route_metrics;

/* False, with all readings 0, while the dataplane is down. */
bool monitor_read_meters(struct daemon *daemon, struct meter_readings *readings);
/* A word for what is wrong with the appliance, or NULL. */
const char *monitor_ailment(struct daemon *daemon);

static inline double nanos_in_seconds(uint64_t duration)
{
    return (double)duration / (double)SECOND;
}
