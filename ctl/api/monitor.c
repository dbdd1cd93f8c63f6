/* /healthz, and /v1/monitor, which is cheap enough to read every second. */
#include "base/scope.h"
#include "ctl/api/internal.h"
#include "ctl/registry/replication.h"
#include "ctl/registry/rule_flags.h"
#include "storage/event_writing.h"

#define DEFAULT_BUSIEST 10
#define MAX_BUSIEST 100

bool monitor_read_meters(struct registry *registry, struct meter_readings *readings)
{
    *readings = (struct meter_readings){0};
    HOLD_READ_LOCK(&registry->state);
    if (registry->link)
        link_read_meters(registry->link, readings);
    return registry->link;
}

const char *health_problem(struct registry *registry)
{
    static const char *const of_store[] = {[LOG_FULL] = "disk_full", [LOG_BROKEN] = "store_failed"};
    bool running = registry_has_dataplane(registry);
    struct replication *replication = registry->replication;
    if (!registry->leaving && replication && !replication->is_connected(replication, IGNORE_ERROR))
        return "cluster_cut_off";
    return registry->leaving ? "stopping"
           : !running        ? "dataplane_down"
                             : of_store[event_log_health(registry->store, IGNORE_ERROR)];
}

static const char *status_word(struct registry *registry, const char *problem)
{
    return problem ? problem : rule_flags_count(registry->flags) ? "rules_flagged" : "ok";
}

/* Anyone may ask, so it tells no more than a word. One costly rule must not get the appliance restarted, or taken out
 * of service, so a flag alone leaves the answer at 200. */
bool route_health(struct request *request, struct error *error)
{
    const char *problem = health_problem(registry_of(request));
    return respond_json(request, problem ? 503 : 200,
                        json_pack("{s:s}", "status", status_word(registry_of(request), problem)), error);
}

static json_t *cores_json(const struct meter_readings *readings)
{
    json_t *cores = json_array();
    for (unsigned core = 0; core < readings->core_count; core++)
        json_array_append_new(cores, json_pack("{s:i,s:s,s:I}", "core", (int)core, "role",
                                               core < readings->lane_count ? "lane" : "helper", "busy_ns",
                                               (json_int_t)readings->busy_nanos[core]));
    return cores;
}

static json_t *rings_json(const struct meter_readings *readings)
{
    json_t *rings = json_array();
    for (const struct ring_reading *ring = readings->rings; ring < readings->rings + readings->ring_count; ring++)
        json_array_append_new(rings,
                              json_pack("{s:s,s:i,s:I,s:I}", "ring", ring->name, "core", (int)ring->core, "bytes",
                                        (json_int_t)ring->bytes, "capacity", (json_int_t)ring->capacity));
    return rings;
}

static json_t *latency_json(const struct meter_readings *readings)
{
    json_t *bounds = json_array(), *counts = json_array();
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        json_array_append_new(counts, json_integer((json_int_t)readings->latencies[bucket]));
        if (bucket < LATENCY_BOUNDS)
            json_array_append_new(bounds, json_integer(latency_bounds[bucket]));
    }
    return json_pack("{s:o,s:o}", "bounds_ns", bounds, "counts", counts);
}

static json_t *busiest_json(struct api *api, size_t most)
{
    struct rule_tally top[MAX_BUSIEST];
    nanos now = clock_monotonic(), span = LESSER(busiest_span(now), now - api->started);
    size_t count = collector_busiest(api->collector, now, top, most);
    json_t *rules = json_array();
    HOLD_READ_LOCK(&api->registry->state);
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = rule_index_find_id(&api->registry->rules, top[i].id);
        if (rule)
            json_array_append_new(rules, json_pack("{s:o,s:o,s:s,s:f}", "name", json_text(rule_name(rule)), "owner",
                                                   json_text_or_null(rule_owner(rule)), "kind",
                                                   rule_kind_name(rule->digest.kind), "matches_per_s",
                                                   (double)top[i].matches / nanos_in_seconds((uint64_t)span)));
    }
    return rules;
}

bool route_monitor(struct request *request, struct error *error)
{
    struct api *api = api_of(request);
    uint64_t busiest = DEFAULT_BUSIEST;
    if (!request_count(request, "busiest", &busiest, error))
        return false;
    if (busiest > MAX_BUSIEST)
        return error_set_code(error, FAILURE_BAD_REQUEST, "busiest may be at most %d", MAX_BUSIEST);
    json_t *stats = stats_json(api, STATS_AT_ONCE);
    nanos uptime = clock_monotonic() - api->started;
    struct meter_readings readings;
    uint64_t epoch = api->registry->epoch;
    monitor_read_meters(api->registry, &readings);
    const char *problem = health_problem(api->registry);
    return respond_json(request, 200,
                        json_pack("{s:s,s:I,s:I,s:o,s:o,s:o,s:o,s:o}", "status", status_word(api->registry, problem),
                                  "uptime_ns", (json_int_t)uptime, "epoch", (json_int_t)epoch, "stats", stats, "cores",
                                  cores_json(&readings), "rings", rings_json(&readings), "latency",
                                  latency_json(&readings), "busiest", busiest_json(api, busiest)),
                        error);
}
