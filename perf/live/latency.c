/* `latency`: the same open-loop run against the bare echo, trawld and nats-server. */
#include "perf/live/trace.h"
#include "perf/measures.h"

#include <math.h>

typedef bool tracer_fn(struct trace *trace, struct rig *rig, struct error *error);

static bool measure_peer(struct rig *rig, const char *name, tracer_fn *tracer, json_t *result, struct error *error)
{
    struct trace trace;
    trace_init(&trace, figures_get(result, "offered_per_s"), OR_DEFAULT(rig->options->seconds, 10));
    progress("timing %s", name);
    bool ok = tracer(&trace, rig, error);
    rig_stop(rig);
    json_auto_t *part = trace_finish(&trace);
    if (!ok)
        return false;
    json_object_set(result, name, part);
    if (trace.unmatched)
        return error_set(error, "events were lost, so matches cannot be tied to them; try a lower --rate");
    return json_object_get(part, "samples") ||
           error_set(error, "nothing came back to be timed; use events that match, or more --seconds");
}

static void set_if_known(json_t *result, const char *name, double value)
{
    if (!isnan(value))
        figures_set(result, name, value);
}

static bool measure_all(struct rig *rig, json_t *result, struct error *error)
{
    figures_set_count(result, "offered_per_s", OR_DEFAULT(rig->options->rate, TRACE_DEFAULT_RATE));
    if (rig_has_echo(rig) && !(rig_start_echo(rig, error) && measure_peer(rig, "bare", trace_echo, result, error)))
        return false;
    if (rig_has_appliance(rig) && !(rig_start_appliance(rig, rig->workload->unit->rule_count, error) &&
                                    measure_peer(rig, "trawl", trace_appliance, result, error)))
        return false;
    double median = figures_get(result, "trawl/p50_us");
    set_if_known(result, "p50_over_bare_us", median - figures_get(result, "bare/p50_us"));
    if (rig_has_appliance(rig) && !measure_peer(rig, "nats", trace_nats, result, error))
        return false;
    set_if_known(result, "p50_share_of_nats", median / figures_get(result, "nats/p50_us"));
    return true;
}

bool measure_latency(const struct options *options, const struct workload *workload, json_t *result,
                     struct error *error)
{
    SCOPED(rig) rig;
    return rig_open(&rig, options, workload, "socket", result, error) && measure_all(&rig, result, error);
}
