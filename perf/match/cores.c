/* `cores`: what it costs to spread the pipeline over cores, and how evenly shards share the work. It drives the
 * pipeline with no port, so that the one difference between its runs is the hop. */
#include "base/ring.h"
#include "base/thread.h"
#include "dataplane/port/eal.h"
#include "perf/common/figures.h"
#include "perf/common/machine.h"
#include "perf/measures.h"

#include <inttypes.h>
#include <stdlib.h>

#define PING_RING_BYTES (64 * KIB)
#define PING_TIME (200 * MILLISECOND)
#define PATIENCE (60 * SECOND)

struct team {
    const struct options *options;
    const struct workload *workload;
    struct cpu_plan cpus;
    struct pipeline *pipeline;
    unsigned size;
    unsigned turned_here; /* the first cores are turned by the calling thread, and the rest by `run_second_core` */
    struct pipeline_core *cores[PIPELINE_MAX_CORES];
    struct counters counters[PIPELINE_MAX_CORES];
    CACHE_ALIGNED atomic_bool second_done, stop;
};

static void encode_match(void *context UNUSED, const struct notification *notification)
{
    char room[4096];
    struct buffer out = buffer_fixed(room, sizeof room);
    encode_notification(&out, ENCODING_JSON, notification, NULL);
}

static void poll_cores(void *context)
{
    struct team *team = context;
    nanos now = clock_wall();
    for (unsigned i = 0; i < team->turned_here; i++)
        pipeline_poll(team->cores[i], now);
}

static bool team_start(struct team *team, unsigned cores, unsigned shards, struct error *error)
{
    struct pipeline_options options = pipeline_default_options();
    options.cores = team->size = team->turned_here = cores;
    options.shards = shards;
    options.prefilter = !team->options->no_prefilter;
    options.clock = team->workload->time_path ? CLOCK_KIND_EVENT : CLOCK_KIND_ARRIVAL;
    options.time_path = team->workload->time_path;
    options.max_ahead = NANOS_MAX;
    options.synchronize = poll_cores;
    options.synchronize_context = team;
    if (team->pipeline)
        pipeline_destroy(team->pipeline);
    team->pipeline = pipeline_create(&options, error);
    if (!team->pipeline)
        return false;
    static const struct pipeline_sink sink = {.notify = encode_match};
    memset(team->counters, 0, sizeof team->counters);
    for (unsigned i = 0; i < cores; i++)
        team->cores[i] = pipeline_attach(team->pipeline, i, &sink, &team->counters[i]);
    if (!pipeline_change(team->pipeline, &team->workload->change, error))
        return false;
    pipeline_compact(team->pipeline);
    team->second_done = team->stop = false;
    return true;
}

static bool core_is_done(const struct team *team, unsigned core)
{
    return pipeline_progress(team->cores[core]).datagrams >= team->workload->event_count;
}

static void run_second_core(void *context)
{
    struct team *team = context;
    while (!team->stop) {
        pipeline_poll(team->cores[1], clock_wall());
        if (!team->second_done && core_is_done(team, 1))
            team->second_done = true;
    }
}

static bool team_is_done(const struct team *team)
{
    for (unsigned i = 0; i < team->turned_here; i++)
        if (!core_is_done(team, i))
            return false;
    return team->turned_here == team->size || team->second_done;
}

static bool submit_all(struct team *team, struct error *error)
{
    const struct workload *workload = team->workload;
    struct datagram burst[PIPELINE_BURST];
    nanos progressed = clock_wall();
    for (size_t next = 0; next < workload->event_count || !team_is_done(team); poll_cores(team)) {
        nanos now = clock_wall();
        size_t count = LESSER(PIPELINE_BURST, workload->event_count - next);
        if (count && pipeline_ready(team->cores[0])) {
            for (size_t i = 0; i < count; i++) {
                struct text message = workload_message(workload, next++);
                burst[i] = (struct datagram){message.data, (uint32_t)message.length};
            }
            pipeline_submit(team->cores[0], burst, count, now);
            progressed = now;
        } else if (now - progressed > PATIENCE) {
            return error_set(error, "the pipeline stalled after %zu events", next);
        }
    }
    return true;
}

/* The thread starts on the appliance's CPU, and the caller ends on the sender's. */
static bool start_partner(const struct cpu_plan *cpus, void (*run)(void *), void *context, struct thread *thread,
                          struct error *error)
{
    if (!thread_pin(cpus->sender, error) || !thread_pin(cpus->appliance, error) ||
        !thread_start(thread, "partner", run, context, error))
        return false;
    thread_pin(cpus->sender, error);
    return true;
}

/* Every arrangement must find the same matches as the first. */
static bool check_matches(const struct team *team, json_t *result, struct error *error)
{
    uint64_t total = 0;
    for (unsigned i = 0; i < team->size; i++)
        total += counter_read(&team->counters[i].notifications);
    if (!json_object_get(result, "notifications"))
        figures_set_count(result, "notifications", total);
    bool repeatable = team->workload->time_path || !team->workload->uses_time;
    return !repeatable || (double)total == figures_get(result, "notifications") ||
           error_set(error, "%u cores made %" PRIu64 " notifications, which is not what one core made", team->size,
                     total);
}

static bool time_pass(struct team *team, unsigned cores, double *rate, struct error *error)
{
    struct thread second = {0};
    if (!team_start(team, cores, 1, error))
        return false;
    team->turned_here = 1;
    if (cores == 2 && !start_partner(&team->cpus, run_second_core, team, &second, error))
        return false;
    nanos start = clock_monotonic();
    bool ok = submit_all(team, error);
    *rate = (double)team->workload->event_count / seconds_since(start);
    team->stop = true;
    thread_stop(&second);
    return ok;
}

static bool measure_rate(struct team *team, unsigned cores, const char *name, json_t *result, struct error *error)
{
    size_t passes = OR_DEFAULT(team->options->passes, 5);
    double *rates = calloc(passes, sizeof *rates);
    bool ok = rates || error_no_memory(error);
    for (size_t i = 0; ok && i < passes; i++)
        ok = time_pass(team, cores, &rates[i], error) && check_matches(team, result, error);
    if (ok)
        figures_set(result, name, figures_median(rates, passes));
    free(rates);
    return ok;
}

/* One core for each shard, all turned by this thread, so that each shard's work is counted apart. */
static bool measure_balance(struct team *team, json_t *result, struct error *error)
{
    unsigned shards = OR_DEFAULT(team->options->shards, 8);
    if (!team_start(team, shards, shards, error) || !submit_all(team, error) || !check_matches(team, result, error))
        return false;
    json_t *each = json_array();
    uint64_t total = 0, most = 0;
    for (unsigned i = 0; i < shards; i++) {
        uint64_t messages = counter_read(&team->counters[i].shard_messages);
        json_array_append_new(each, json_integer((json_int_t)messages));
        total += messages;
        most = GREATER(most, messages);
    }
    json_object_set_new(result, "shard_messages", each);
    if (total)
        figures_set(result, "busiest_shard_over_mean", (double)most * shards / (double)total);
    return true;
}

struct ping {
    struct ring *there, *back;
    atomic_bool stop;
};

static void ping_send(struct ring *ring)
{
    void *record = ring_reserve(ring, CACHE_LINE - 8);
    if (!record)
        return;
    memset(record, 0, CACHE_LINE - 8);
    ring_commit(ring, CACHE_LINE - 8);
    ring_publish(ring);
}

static bool ping_take(struct ring *ring)
{
    size_t size;
    if (!ring_peek(ring, &size))
        return false;
    ring_consume(ring);
    ring_release(ring);
    return true;
}

static void return_pings(void *context)
{
    struct ping *ping = context;
    while (!ping->stop)
        if (ping_take(ping->there))
            ping_send(ping->back);
}

static bool measure_ring(const struct cpu_plan *cpus, json_t *result, struct error *error)
{
    static CACHE_ALIGNED char memory[2][sizeof(struct ring) + PING_RING_BYTES];
    struct ping ping = {ring_init(memory[0], PING_RING_BYTES), ring_init(memory[1], PING_RING_BYTES)};
    struct thread partner = {0};
    if (!start_partner(cpus, return_pings, &ping, &partner, error))
        return false;
    uint64_t trips = 0;
    nanos start = clock_monotonic();
    do {
        ping_send(ping.there);
        while (!ping_take(ping.back))
            continue;
    } while (++trips % 64 || clock_monotonic() - start < PING_TIME);
    figures_set(result, "ring_hop_ns", (double)(clock_monotonic() - start) / (double)(2 * trips));
    ping.stop = true;
    thread_stop(&partner);
    return true;
}

bool measure_cores(const struct options *options, const struct workload *workload, json_t *result, struct error *error)
{
    struct team team = {.options = options, .workload = workload};
    if (!cpu_plan_make(options->cpus, &team.cpus, error))
        return false;
    if (team.cpus.sender == team.cpus.appliance)
        return error_set(error, "a hop between cores needs two CPUs");
    workload_describe(workload, result);
    figures_set_count(result, "events", workload->event_count);
    bool ok = measure_ring(&team.cpus, result, error) &&
              measure_rate(&team, 1, "one_core_events_per_s", result, error) &&
              measure_rate(&team, 2, "two_cores_events_per_s", result, error) && measure_balance(&team, result, error);
    if (team.pipeline)
        pipeline_destroy(team.pipeline);
    return ok;
}
