#include "dataplane/core/latency_meter.h"

static void record(struct core_meters *meters, struct latency_group group, nanos end)
{
    nanos latency = GREATER(end - group.start, 0); /* another core's clock may be slightly ahead */
    counter_add(&meters->latencies[latency_bucket(latency)], group.count);
    counter_add(&meters->latency_nanos, (uint64_t)latency * group.count);
}

static void record_earlier(struct latency_meter *meter, nanos end)
{
    while (meter->earlier_count)
        record(meter->meters, meter->earlier[--meter->earlier_count], end);
}

void latency_meter_begin_group(struct latency_meter *meter, nanos start)
{
    if (meter->earlier_count == LATENCY_METER_GROUPS)
        record_earlier(meter, arrival_clock_read(meter->clock));
    if (meter->latest.count)
        meter->earlier[meter->earlier_count++] = meter->latest;
    meter->latest = (struct latency_group){start, 0};
}

void latency_meter_end_turn(struct latency_meter *meter, nanos start)
{
    nanos end = arrival_clock_read(meter->clock);
    counter_add(&meter->meters->busy_nanos, (uint64_t)(end - start));
    if (!meter->latest.count)
        return;
    record_earlier(meter, end);
    record(meter->meters, meter->latest, end);
    meter->latest.count = 0;
}
