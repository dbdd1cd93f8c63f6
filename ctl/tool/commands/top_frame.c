/* Turns counts into rates. */
#include "client/api.h"
#include "ctl/tool/commands/top.h"

static const char *const rated[] = {
    "packets_received", "events_received", "events_prefiltered",   "events_rejected",    "events_late",
    "events_logged",    "notifications",   "notifications_stored", "notifications_sent", "notifications_pushed",
};

static double growth(const json_t *before, const json_t *after)
{
    return GREATER(json_number_value(after) - json_number_value(before), 0);
}

static double member_growth(const json_t *before, const json_t *after, const char *name)
{
    return growth(json_object_get(before, name), json_object_get(after, name));
}

static void add_rate(json_t *rates, const char *name, const json_t *before, const json_t *after, double seconds)
{
    json_object_set_new(rates, name,
                        json_pack("{s:f,s:I}", "per_s", member_growth(before, after, name) / seconds, "total",
                                  (json_int_t)member_count(after, name)));
}

static json_t *drop_rates(const json_t *before, json_t *after, double seconds)
{
    json_t *rates = json_object(), *count;
    const char *reason;
    json_object_foreach (after, reason, count)
        if (json_integer_value(count))
            add_rate(rates, reason, before, after, seconds);
    return rates;
}

static json_t *core_loads(const json_t *before, const json_t *after, double interval_ns)
{
    json_t *loads = json_array();
    for (size_t i = 0; i < json_array_size(after); i++) {
        const json_t *core = json_array_get(after, i);
        double load = member_growth(json_array_get(before, i), core, "busy_ns") / interval_ns;
        json_array_append_new(loads, json_pack("{s:I,s:O,s:f}", "core", (json_int_t)i, "role",
                                               json_object_get(core, "role"), "load", LESSER(load, 1.0)));
    }
    return loads;
}

static double bucket_growth(const json_t *before, const json_t *after, size_t bucket)
{
    return growth(json_array_get(json_object_get(before, "counts"), bucket),
                  json_array_get(json_object_get(after, "counts"), bucket));
}

/* As Prometheus estimates it, by a straight line through the bucket. null when nothing matched. */
static json_t *quantile_us(const json_t *before, const json_t *after, double quantile)
{
    const json_t *bounds = json_object_get(after, "bounds_ns");
    double rank = 0, low = 0;
    for (size_t bucket = 0; bucket <= json_array_size(bounds); bucket++)
        rank += quantile * bucket_growth(before, after, bucket);
    if (rank == 0)
        return json_null();
    for (size_t bucket = 0; bucket < json_array_size(bounds); bucket++) {
        double count = bucket_growth(before, after, bucket), high = json_number_value(json_array_get(bounds, bucket));
        if (rank <= count)
            return json_real((low + (high - low) * rank / count) / MICROSECOND);
        rank -= count;
        low = high;
    }
    return json_real(low / MICROSECOND);
}

static json_t *latency_quantiles(const json_t *before, const json_t *after)
{
    return json_pack("{s:o,s:o,s:o}", "p50", quantile_us(before, after, 0.5), "p99", quantile_us(before, after, 0.99),
                     "p999", quantile_us(before, after, 0.999));
}

json_t *top_frame(json_t *before, json_t *after)
{
    double interval_ns = member_growth(before, after, "uptime_ns"), seconds = interval_ns / SECOND;
    if (!before || seconds == 0 || member_count(before, "epoch") != member_count(after, "epoch"))
        return NULL;
    json_t *earlier = json_object_get(before, "stats"), *stats = json_object_get(after, "stats"),
           *rates = json_object();
    for (size_t i = 0; i < COUNT_OF(rated); i++)
        add_rate(rates, rated[i], earlier, stats, seconds);
    return json_pack(
        "{s:O,s:f,s:O,s:O,s:O,s:o,s:o,s:o,s:o,s:O,s:O}", "status", json_object_get(after, "status"), "interval_s",
        seconds, "uptime_s", json_object_get(stats, "uptime_s"), "rules", json_object_get(stats, "rules"),
        "subscriptions", json_object_get(stats, "subscriptions"), "rates", rates, "drops",
        drop_rates(json_object_get(earlier, "drops"), json_object_get(stats, "drops"), seconds), "latency_us",
        latency_quantiles(json_object_get(before, "latency"), json_object_get(after, "latency")), "cores",
        core_loads(json_object_get(before, "cores"), json_object_get(after, "cores"), interval_ns), "rings",
        json_object_get(after, "rings"), "busiest", json_object_get(after, "busiest"));
}
