/* `cluster`: what three nodes on three NATS servers send for a workload, and how much later than from a single
 * appliance a match comes. All of them run on this machine, over loopback. */
#include "perf/common/figures.h"
#include "perf/live/api.h"
#include "perf/live/rig.h"
#include "perf/measures.h"

#include "dataplane/port/kernel_sender.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#define NODES 3
#define DEFAULT_RATE 20000
#define DEFAULT_SECONDS 5
#define WARM_UP_PROBES 32
#define MAX_PROBES 100000
#define PROBE_GAP_MICROSECONDS 2000
#define PATIENCE (60 * SECOND)

static const char probe_rules[] =
    "rule probe_filter onEvent probe_filter p getData p.n as n\n"
    "rule probe_state onEvent probe_state p getData p.n as n, count() as c within 1h groupBy p.k\n";

struct appliance {
    struct child child;
    char server[64];
    struct endpoint udp;
};

struct bench {
    struct rig rig; /* for its folder */
    struct child servers[NODES];
    struct appliance nodes[NODES], single;
    char urls[NODES * 32];
    double seconds;
    int socket;
    uint16_t port;
    uint64_t probes;
};

static bool start_servers(struct bench *bench, struct error *error)
{
    char routes[NODES * 32], route[NODES][32];
    struct buffer all_routes = buffer_fixed(routes, sizeof routes),
                  urls = buffer_fixed(bench->urls, sizeof bench->urls);
    for (int i = 0; i < NODES; i++) {
        snprintf(route[i], sizeof route[i], "nats://127.0.0.1:%u", free_port(SOCK_STREAM));
        buffer_printf(&all_routes, "%s%s", i ? "," : "", route[i]);
    }
    for (int i = 0; i < NODES; i++) {
        char name[16], port[16], folder[sizeof bench->rig.folder + sizeof name];
        snprintf(name, sizeof name, "n%d", i);
        snprintf(port, sizeof port, "%u", free_port(SOCK_STREAM));
        snprintf(folder, sizeof folder, "%s/%s", bench->rig.folder, name);
        buffer_printf(&urls, "%snats://127.0.0.1:%s", i ? "," : "", port);
        if (!child_start(&bench->servers[i],
                         ARGUMENTS("nats-server", "--name", name, "--addr", "127.0.0.1", "--port", port, "--jetstream",
                                   "--store_dir", folder, "--cluster_name", "perf", "--cluster", route[i], "--routes",
                                   buffer_string(&all_routes)),
                         true, error) ||
            !child_await(&bench->servers[i], "Server is ready", error))
            return false;
    }
    buffer_string(&urls);
    return true;
}

static bool start_appliance(struct bench *bench, struct appliance *appliance, const char *name, struct error *error)
{
    char data[sizeof bench->rig.folder + 16];
    snprintf(data, sizeof data, "%s/%s", bench->rig.folder, name);
    struct endpoint_text http = endpoint_format(endpoint_loopback(free_port(SOCK_STREAM)));
    snprintf(appliance->server, sizeof appliance->server, "http://%s", http.string);
    appliance->udp = endpoint_loopback(free_port(SOCK_DGRAM));
    return child_start(&appliance->child,
                       ARGUMENTS("trawld", "--data", data, "--http", http.string, "--udp",
                                 endpoint_format(appliance->udp).string,
                                 appliance == &bench->single ? NULL : "--cluster", bench->urls, "--node", name,
                                 "--replicas", "3"),
                       true, error) &&
           child_await(&appliance->child, "trawld: ready", error);
}

/* Reading the notifications waits for those that are on their way. */
static bool settle(const struct appliance *appliance, struct error *error)
{
    uint64_t lines;
    return api_count_lines(appliance->server, "GET", "/v1/notifications?from=now", TEXT(""), &lines, error);
}

static bool await_partitions(const struct bench *bench, struct error *error)
{
    for (nanos deadline = clock_monotonic() + PATIENCE; clock_monotonic() < deadline && not_interrupted(error);
         usleep(200000)) {
        json_t *status, *item;
        size_t index;
        if (!api_call(bench->nodes[0].server, "GET", "/v1/cluster", TEXT(""), &status, error))
            return false;
        bool ready = json_array_size(json_object_get(status, "nodes")) == NODES;
        json_array_foreach (json_object_get(status, "nodes"), index, item)
            ready &= figures_get(item, "partitions") > 0;
        json_array_foreach (json_object_get(status, "partitions"), index, item)
            ready &= figures_get(item, "lag") == 0;
        json_decref(status);
        if (ready)
            return true;
    }
    return not_interrupted(error) && error_set(error, "the nodes did not share out the partitions");
}

static void send_to(const struct bench *bench, const struct appliance *appliance, struct text message)
{
    endpoint_send(bench->socket, appliance->udp, message, 0);
}

/* ---- Latency ---- */

/* Sends one probe, and gives the microseconds until its match comes. */
static bool probe(struct bench *bench, const struct appliance *at, const char *type, double *time, struct error *error)
{
    char message[128], wanted[32], reply[1024] = "";
    uint64_t number = ++bench->probes;
    snprintf(message, sizeof message, "{\"type\":\"%s\",\"n\":%" PRIu64 ",\"k\":%" PRIu64 "}", type, number,
             number % 256);
    snprintf(wanted, sizeof wanted, "\"data\":{\"n\":%" PRIu64, number);
    nanos start = clock_monotonic();
    send_to(bench, at, text_of(message));
    while (!strstr(reply, wanted)) {
        if (poll(&(struct pollfd){bench->socket, POLLIN}, 1, (int)(PATIENCE / MILLISECOND)) <= 0)
            return not_interrupted(error) && error_set(error, "a probe's match never came");
        ssize_t length = recv(bench->socket, reply, sizeof reply - 1, 0);
        reply[GREATER(length, 0)] = '\0';
    }
    *time = (double)(clock_monotonic() - start) / MICROSECOND;
    usleep(PROBE_GAP_MICROSECONDS);
    return not_interrupted(error);
}

static bool time_path(struct bench *bench, const struct appliance *at, const char *type, const char *name,
                      json_t *result, struct error *error)
{
    static double samples[MAX_PROBES];
    size_t count = 0;
    progress("timing %s", name);
    for (int i = 0; i < WARM_UP_PROBES; i++)
        if (!probe(bench, at, type, samples, error))
            return false;
    for (nanos start = clock_monotonic(); !count || (count < MAX_PROBES && seconds_since(start) < bench->seconds);)
        if (!probe(bench, at, type, &samples[count++], error))
            return false;
    json_object_set_new(result, name, figures_percentiles(samples, count, "us"));
    return true;
}

static bool subscribe_to_probes(const struct bench *bench, const struct appliance *home, struct error *error)
{
    json_t *request = json_pack("{s[ss] ss+}", "rules", "probe_filter", "probe_state", "to", "udp://",
                                endpoint_format(endpoint_loopback(bench->port)).string);
    return api_call(home->server, "POST", "/v1/rules", text_of(probe_rules), NULL, error) &&
           api_post_json(home->server, "/v1/subscriptions", request, NULL, error);
}

static bool measure_delay(struct bench *bench, json_t *result, struct error *error)
{
    const struct appliance *home = &bench->nodes[1], *other = &bench->nodes[0], *single = &bench->single;
    if (!subscribe_to_probes(bench, single, error) || !subscribe_to_probes(bench, home, error) ||
        !time_path(bench, single, "probe_filter", "single_filter", result, error) ||
        !time_path(bench, single, "probe_state", "single_state", result, error) ||
        !time_path(bench, home, "probe_filter", "filter_same_node", result, error) ||
        !time_path(bench, other, "probe_filter", "filter_other_node", result, error) ||
        !time_path(bench, other, "probe_state", "state_other_node", result, error))
        return false;
    double filter = figures_get(result, "single_filter/p50_us"), state = figures_get(result, "single_state/p50_us");
    figures_set(result, "added_filter_same_node_us", figures_get(result, "filter_same_node/p50_us") - filter);
    figures_set(result, "added_filter_other_node_us", figures_get(result, "filter_other_node/p50_us") - filter);
    figures_set(result, "added_state_other_node_us", figures_get(result, "state_other_node/p50_us") - state);
    return true;
}

/* ---- Bytes ---- */

static const char *const counted[] = {
    "events_received",         "cluster_events_forwarded", "cluster_matches_forwarded", "cluster_batches_forwarded",
    "cluster_bytes_forwarded", "cluster_bytes_sent",       "notifications_stored",      "drops/cluster_backlog"};

enum count {
    EVENTS,
    FORWARDED,
    MATCHES,
    BATCHES,
    BYTES,
    SENT,
    STORED,
    DROPPED
};

/* Adds `sign` times each counter, over all nodes. */
static bool add_counts(const struct bench *bench, double sign, double *counts, struct error *error)
{
    for (const struct appliance *node = bench->nodes; node < bench->nodes + NODES; node++) {
        json_t *stats;
        if (!settle(node, error) || !api_call(node->server, "GET", "/v1/stats", TEXT(""), &stats, error))
            return false;
        for (size_t i = 0; i < COUNT_OF(counted); i++)
            counts[i] += sign * figures_get(stats, counted[i]);
        json_decref(stats);
    }
    return true;
}

/* Returns the bytes sent. */
static uint64_t send_workload(const struct bench *bench, double rate)
{
    const struct workload *workload = bench->rig.workload;
    uint64_t bytes = 0, total = (uint64_t)GREATER(rate * bench->seconds, 1);
    nanos start = clock_monotonic();
    for (uint64_t sent = 0; sent < total && !interrupted(); sent++) {
        while ((double)sent > seconds_since(start) * rate)
            usleep(200);
        struct text message = workload_message(workload, sent % workload->event_count);
        send_to(bench, &bench->nodes[0], message);
        bytes += message.length;
    }
    return bytes;
}

static bool measure_bytes(struct bench *bench, json_t *result, struct error *error)
{
    const struct workload *workload = bench->rig.workload;
    struct buffer source = {0};
    workload_write_rules(&source, workload, workload->unit->rule_count);
    double counts[COUNT_OF(counted)] = {0}, rate = (double)OR_DEFAULT(bench->rig.options->rate, DEFAULT_RATE);
    bool ready = (!source.failed || error_no_memory(error)) &&
                 api_call(bench->nodes[0].server, "POST", "/v1/rules", buffer_text(&source), NULL, error) &&
                 add_counts(bench, -1, counts, error);
    buffer_free(&source);
    if (!ready)
        return false;
    progress("sending the workload");
    uint64_t published = send_workload(bench, rate);
    if (!not_interrupted(error) || !add_counts(bench, 1, counts, error))
        return false;
    figures_set(result, "offered_per_s", rate);
    figures_set_count(result, "published_bytes", published);
    static const char *const names[] = {"events_taken", "forwarded_events", "forwarded_matches", "forwarded_batches",
                                        "forwarded_bytes"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        figures_set_count(result, names[i], (uint64_t)counts[i]);
    figures_set_count(result, "notifications", (uint64_t)(counts[STORED] / NODES));
    figures_set(result, "forwarded_per_event_bytes", counts[BYTES] / GREATER(counts[EVENTS], 1));
    figures_set(result, "sent_to_nats_per_event_bytes", counts[SENT] / GREATER(counts[EVENTS], 1));
    return counts[DROPPED] == 0 || error_set(error, "the cluster fell behind and dropped events; try a lower --rate");
}

static bool start_all(struct bench *bench, struct error *error)
{
    static const char *const names[NODES] = {"a", "b", "c"};
    bench->port = free_port(SOCK_DGRAM);
    struct endpoint local = endpoint_loopback(bench->port);
    bench->socket = endpoint_socket(local, SOCK_DGRAM);
    if (bench->socket < 0 || !endpoint_bind(bench->socket, &local))
        return error_set(error, "cannot open a UDP socket: %m");
    cpu_set_enter(&bench->rig.cpus.all);
    progress("starting %d NATS servers and %d nodes", NODES, NODES);
    bool going = start_servers(bench, error) && start_appliance(bench, &bench->single, "single", error);
    for (int i = 0; going && i < NODES; i++)
        going = start_appliance(bench, &bench->nodes[i], names[i], error);
    return going && await_partitions(bench, error);
}

bool measure_cluster(const struct options *options, const struct workload *workload, json_t *result,
                     struct error *error)
{
    struct bench bench = {.seconds = OR_DEFAULT(options->seconds, DEFAULT_SECONDS), .socket = -1};
    bool ok = rig_open(&bench.rig, options, workload, "socket", result, error) && start_all(&bench, error) &&
              measure_delay(&bench, result, error) && measure_bytes(&bench, result, error);
    child_stop(&bench.single.child);
    for (int i = 0; i < NODES; i++)
        child_stop(&bench.nodes[i].child);
    for (int i = 0; i < NODES; i++)
        child_stop(&bench.servers[i]);
    if (bench.socket >= 0)
        close(bench.socket);
    rig_close(&bench.rig);
    return ok;
}
