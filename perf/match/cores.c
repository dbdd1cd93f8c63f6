/* `cores`: what a second core gains, and how evenly shards share the work. It drives the pipeline with no port, so that
 * the one difference between its runs is how the cores are arranged. */
#include "base/ring.h"
#include "base/thread.h"
#include "dataplane/port/eal.h"
#include "perf/common/figures.h"
#include "perf/common/machine.h"
#include "perf/measures.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <stdlib.h>

#define PING_RING_BYTES (64 * KIB)
#define PING_TIME (200 * MILLISECOND)
#define SENDER_PORT 9000 /* any will do, so that events seem to have come by UDP */
#define PATIENCE (60 * SECOND)

struct arrangement {
    const char *name;
    unsigned pipelines, cores, lanes; /* the last two of each pipeline */
    unsigned shards;                  /* 0 for as many as trawld would have */
};

/* Of the workload's events. */
static unsigned copies_of(const struct arrangement *arrangement)
{
    return arrangement->pipelines * arrangement->lanes;
}

/* One core of a pipeline. */
struct worker {
    struct counters counters;
    const struct workload *workload;
    struct pipeline_core *core;
    unsigned lanes;
    size_t next; /* event; each lane is given them all */
    bool has_finished;
    nanos progressed;
    char frame[4096];
    CACHE_ALIGNED atomic_bool is_done;
};

struct team {
    const struct options *options;
    const struct workload *workload;
    struct cpu_plan cpus;
    struct pipeline *pipelines[2];
    unsigned size;
    struct worker workers[PIPELINE_MAX_CORES];
    CACHE_ALIGNED atomic_bool is_ready, stop;
};

static bool encode_half(void *context UNUSED, const struct notification *notification, struct buffer *out)
{
    encode_notification(out, ENCODING_JSON, notification, NULL);
    return true;
}

/* The lane must fetch what a helper has encoded, as it would to put that in a frame. */
static void send_half(void *context, void *tag UNUSED, struct text encoded)
{
    struct worker *worker = context;
    memcpy(worker->frame, encoded.data, LESSER(encoded.length, sizeof worker->frame));
}

static void encode_match(void *context, const struct notification *notification)
{
    struct worker *worker = context;
    struct buffer out = buffer_fixed(worker->frame, sizeof worker->frame);
    encode_half(worker, notification, &out);
}

static void poll_cores(void *context)
{
    struct team *team = context;
    nanos now = clock_wall();
    for (unsigned i = 0; i < team->size; i++)
        pipeline_poll(team->workers[i].core, now);
}

static void team_clear(struct team *team)
{
    for (size_t i = 0; i < COUNT_OF(team->pipelines); i++) {
        pipeline_destroy(team->pipelines[i]);
        team->pipelines[i] = NULL;
    }
    team->size = 0;
    team->is_ready = team->stop = false;
}

static bool add_pipeline(struct team *team, const struct arrangement *arrangement, struct pipeline **pipeline,
                         struct error *error)
{
    const struct workload *workload = team->workload;
    struct pipeline_options options = pipeline_default_options();
    options.cores = arrangement->cores;
    options.lanes = arrangement->lanes;
    options.shards = OR_DEFAULT(arrangement->shards, pipeline_default_shards(options.cores, options.lanes));
    options.prefilter = !team->options->no_prefilter;
    options.clock = workload->time_path ? CLOCK_KIND_EVENT : CLOCK_KIND_ARRIVAL;
    options.time_path = workload->time_path;
    options.max_ahead = NANOS_MAX;
    options.synchronize = poll_cores;
    options.synchronize_context = team;
    if (!(*pipeline = pipeline_create(&options, error)))
        return false;
    for (unsigned i = 0; i < options.cores; i++) {
        struct worker *worker = &team->workers[team->size++];
        *worker = (struct worker){
            .workload = workload, .lanes = options.lanes, .next = i < options.lanes ? 0 : workload->event_count};
        struct pipeline_sink sink = {worker, encode_match, .encode = encode_half, .send = send_half};
        worker->core = pipeline_attach(*pipeline, i, &sink, &worker->counters);
    }
    if (!pipeline_change(*pipeline, &workload->change, error))
        return false;
    pipeline_compact(*pipeline);
    return true;
}

static bool team_start(struct team *team, const struct arrangement *arrangement, struct error *error)
{
    team_clear(team);
    for (unsigned i = 0; i < arrangement->pipelines; i++)
        if (!add_pipeline(team, arrangement, &team->pipelines[i], error))
            return false;
    return true;
}

static void submit_burst(struct worker *worker, nanos now)
{
    struct datagram burst[PIPELINE_BURST];
    size_t count = LESSER(PIPELINE_BURST, worker->workload->event_count - worker->next);
    for (size_t i = 0; i < count; i++) {
        struct text message = workload_message(worker->workload, worker->next + i);
        burst[i] = (struct datagram){message.data, (uint32_t)message.length, {INADDR_LOOPBACK, SENDER_PORT}};
    }
    pipeline_submit(worker->core, burst, count, now);
    worker->next += count;
    worker->progressed = now;
}

static void take_turn(struct worker *worker, nanos now)
{
    size_t total = worker->workload->event_count;
    bool has_input = worker->next < total;
    if (has_input && pipeline_ready(worker->core))
        submit_burst(worker, now);
    /* Progress counts the datagrams of one lane only, so several show their end by their clocks. */
    if (!has_input && worker->lanes > 1 && !worker->has_finished) {
        pipeline_finish(worker->core, true);
        worker->has_finished = true;
    }
    pipeline_poll(worker->core, now);
    if (has_input || worker->is_done)
        return;
    struct pipeline_progress progress = pipeline_progress(worker->core);
    if (worker->lanes > 1 ? progress.time == NANOS_MAX : progress.datagrams >= total)
        worker->is_done = true;
}

static void run_second_core(void *context)
{
    struct team *team = context;
    team->is_ready = true;
    while (!team->stop)
        take_turn(&team->workers[1], clock_wall());
}

static bool team_is_done(const struct team *team)
{
    for (unsigned i = 0; i < team->size; i++)
        if (!team->workers[i].is_done)
            return false;
    return true;
}

/* This thread turns the first `turned` cores. */
static bool run_to_end(struct team *team, unsigned turned, struct error *error)
{
    struct worker *first = team->workers;
    for (first->progressed = clock_wall(); !team_is_done(team);) {
        nanos now = clock_wall();
        for (unsigned i = 0; i < turned; i++)
            take_turn(&team->workers[i], now);
        if (now - first->progressed > PATIENCE)
            return error_set(error, "the pipeline stalled after %zu events", first->next);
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

/* Every arrangement must find the same matches as the first, unless they depend on when or in what order events come.
 */
static bool check_matches(const struct team *team, const struct arrangement *arrangement, json_t *result,
                          struct error *error)
{
    uint64_t total = 0, to_shards = 0;
    for (unsigned i = 0; i < team->size; i++) {
        total += counter_read(&team->workers[i].counters.notifications);
        to_shards += counter_read(&team->workers[i].counters.shard_messages);
    }
    if (!json_object_get(result, "notifications"))
        figures_set_count(result, "notifications", total);
    bool repeatable = arrangement->lanes > 1 ? !to_shards : team->workload->time_path || !team->workload->uses_time;
    return !repeatable || (double)total == copies_of(arrangement) * figures_get(result, "notifications") ||
           error_set(error, "%u cores made %" PRIu64 " notifications, which is not what one core made", team->size,
                     total);
}

static bool time_pass(struct team *team, const struct arrangement *arrangement, double *rate, struct error *error)
{
    struct thread second = {0};
    if (!team_start(team, arrangement, error) ||
        (team->size == 2 && !start_partner(&team->cpus, run_second_core, team, &second, error)))
        return false;
    while (team->size == 2 && !team->is_ready)
        continue;
    nanos start = clock_monotonic();
    bool ok = run_to_end(team, 1, error);
    *rate = (double)(copies_of(arrangement) * team->workload->event_count) / seconds_since(start);
    team->stop = true;
    thread_stop(&second);
    return ok;
}

static void set_ratio(json_t *result, const char *name, const char *rate, const char *base)
{
    if (json_object_get(result, rate))
        figures_set(result, name, figures_get(result, rate) / figures_get(result, base));
}

/* The arrangements take turns, so that a change in the machine's speed falls on all alike. */
static bool measure_rates(struct team *team, json_t *result, struct error *error)
{
    static const struct arrangement arrangements[] = {{"one_core_events_per_s", 1, 1, 1},
                                                      {"two_cores_events_per_s", 1, 2, 1},
                                                      {"independent_events_per_s", 2, 1, 1},
                                                      {"two_lanes_events_per_s", 1, 2, 2}};
    size_t count = COUNT_OF(arrangements) - (team->workload->time_path != NULL); /* the event clock needs one lane */
    size_t passes = OR_DEFAULT(team->options->passes, 5);
    double *rates = calloc(count * passes, sizeof *rates);
    bool ok = rates || error_no_memory(error);
    for (size_t pass = 0; ok && pass < passes; pass++)
        for (size_t i = 0; ok && i < count; i++)
            ok = time_pass(team, &arrangements[i], &rates[i * passes + pass], error) &&
                 check_matches(team, &arrangements[i], result, error);
    for (size_t i = 0; ok && i < count; i++)
        figures_set(result, arrangements[i].name, figures_median(rates + i * passes, passes));
    free(rates);
    set_ratio(result, "two_cores_over_one", "two_cores_events_per_s", "one_core_events_per_s");
    set_ratio(result, "two_cores_over_independent", "two_cores_events_per_s", "independent_events_per_s");
    set_ratio(result, "two_lanes_over_independent", "two_lanes_events_per_s", "independent_events_per_s");
    return ok;
}

/* One core for each shard, all turned by this thread, so that each shard's work is counted apart. */
static bool measure_balance(struct team *team, json_t *result, struct error *error)
{
    unsigned shards = OR_DEFAULT(team->options->shards, 8);
    struct arrangement spread = {.pipelines = 1, shards, 1, shards};
    if (!team_start(team, &spread, error) || !run_to_end(team, shards, error) ||
        !check_matches(team, &spread, result, error))
        return false;
    json_t *each = json_array();
    uint64_t total = 0, most = 0;
    for (unsigned i = 0; i < shards; i++) {
        uint64_t messages = counter_read(&team->workers[i].counters.shard_messages);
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
    bool ok = measure_ring(&team.cpus, result, error) && measure_rates(&team, result, error) &&
              measure_balance(&team, result, error);
    team_clear(&team);
    return ok;
}
