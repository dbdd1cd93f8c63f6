/* `cluster`: what three nodes on three NATS servers send for a workload, and how much later than from a single
 * appliance a match comes. All of them run on this machine, over loopback. */
#include "perf/live/rig.h"
#include "perf/measures.h"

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
    struct phrase server;
    struct endpoint udp;
};

struct bench {
    struct rig rig; /* for its folder */
    struct child servers[NODES];
    struct appliance nodes[NODES], single;
    struct phrase urls;
    double seconds;
    int socket;
    struct endpoint local;
    uint64_t probes;
};

static struct phrase nats_urls(const uint16_t *ports, int count)
{
    struct phrase urls = {""};
    for (int i = 0; i < count; i++)
        urls = phrase_of("%s%snats://127.0.0.1:%u", urls.string, i ? "," : "", ports[i]);
    return urls;
}

static bool start_servers(struct bench *bench, struct error *error)
{
    uint16_t routes[NODES], ports[NODES];
    for (int i = 0; i < NODES; i++) {
        routes[i] = free_port(SOCK_STREAM);
        ports[i] = free_port(SOCK_STREAM);
    }
    bench->urls = nats_urls(ports, NODES);
    for (int i = 0; i < NODES; i++)
        if (!child_start_server(&bench->servers[i],
                                ARGUMENTS("nats-server", "--name", FORMATTED("n%d", i), "--addr", "127.0.0.1", "--port",
                                          FORMATTED("%u", ports[i]), "--jetstream", "--store_dir",
                                          FORMATTED("%s/n%d", bench->rig.folder.string, i), "--cluster_name", "perf",
                                          "--cluster", nats_urls(&routes[i], 1).string, "--routes",
                                          nats_urls(routes, NODES).string),
                                "Server is ready", error))
            return false;
    return true;
}

static bool start_appliance(struct bench *bench, struct appliance *appliance, const char *name, struct error *error)
{
    struct endpoint_text http = endpoint_format(endpoint_loopback(free_port(SOCK_STREAM)));
    appliance->server = phrase_of("http://%s", http.string);
    appliance->udp = endpoint_loopback(free_port(SOCK_DGRAM));
    return child_start_server(&appliance->child,
                              ARGUMENTS("trawld", "--data", FORMATTED("%s/%s", bench->rig.folder.string, name),
                                        "--http", http.string, "--udp", endpoint_format(appliance->udp).string,
                                        appliance == &bench->single ? NULL : "--cluster", bench->urls.string, "--node",
                                        name, "--replicas", "3"),
                              "trawld: ready", error);
}

/* Reading the notifications waits for those that are on their way. */
static bool settle(const struct appliance *appliance, struct error *error)
{
    return api_count_lines(appliance->server.string, GET("/v1/notifications?from=now"), &(uint64_t){0}, error);
}

static bool await_partitions(const struct bench *bench, struct error *error)
{
    for (nanos deadline = clock_monotonic() + PATIENCE; clock_monotonic() < deadline && not_interrupted(error);
         usleep(200000)) {
        json_auto_t *status = api_ask(bench->nodes[0].server.string, GET("/v1/cluster"), error);
        if (!status)
            return false;
        json_t *item;
        size_t index;
        bool ready = json_array_size(json_object_get(status, "nodes")) == NODES;
        json_array_foreach (json_object_get(status, "nodes"), index, item)
            ready &= figures_get(item, "partitions") > 0;
        json_array_foreach (json_object_get(status, "partitions"), index, item)
            ready &= figures_get(item, "lag") == 0;
        if (ready)
            return true;
    }
    return not_interrupted(error) && error_set(error, "the nodes did not share out the partitions");
}

/* ---- Latency ---- */

/* Sends one probe, and gives the microseconds until its match comes. */
static bool probe(struct bench *bench, const struct appliance *at, const char *type, double *time, struct error *error)
{
    char reply[1024] = "";
    uint64_t number = ++bench->probes;
    struct phrase message =
        phrase_of("{\"type\":\"%s\",\"n\":%" PRIu64 ",\"k\":%" PRIu64 "}", type, number, number % 256);
    struct phrase wanted = phrase_of("\"data\":{\"n\":%" PRIu64, number);
    nanos start = clock_monotonic();
    endpoint_send(bench->socket, at->udp, text_of(message.string), 0);
    while (!strstr(reply, wanted.string)) {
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
    if (!api_call(home->server.string, POST("/v1/rules", text_of(probe_rules)), error))
        return false;
    json_t *wish = json_pack("{s[ss] ss+}", "rules", "probe_filter", "probe_state", "to", "udp://",
                             endpoint_format(bench->local).string);
    return api_call(home->server.string, POST("/v1/subscriptions", .json = wish), error);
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

/* Adds `sign` times each counter, over all nodes, to `totals`. */
static bool add_counts(const struct bench *bench, json_int_t sign, json_t *totals, struct error *error)
{
    for (const struct appliance *node = bench->nodes; node < bench->nodes + NODES; node++) {
        json_auto_t *stats = settle(node, error) ? api_ask(node->server.string, GET("/v1/stats"), error) : NULL;
        if (!stats)
            return false;
        json_object_update(stats, json_object_get(stats, "drops"));
        const char *name;
        json_t *count;
        json_object_foreach (stats, name, count)
            figures_set_count(totals, name, member_count(totals, name) + sign * json_integer_value(count));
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
        endpoint_send(bench->socket, bench->nodes[0].udp, message, 0);
        bytes += message.length;
    }
    return bytes;
}

static bool measure_bytes(struct bench *bench, json_t *result, struct error *error)
{
    const struct workload *workload = bench->rig.workload;
    json_auto_t *counts = json_object();
    double rate = (double)OR_DEFAULT(bench->rig.options->rate, DEFAULT_RATE);
    if (!rig_post_rules(&bench->rig, bench->nodes[0].server.string, workload->unit->rule_count, "", error) ||
        !add_counts(bench, -1, counts, error))
        return false;
    progress("sending the workload");
    uint64_t published = send_workload(bench, rate);
    if (!not_interrupted(error) || !add_counts(bench, 1, counts, error))
        return false;
    figures_set(result, "offered_per_s", rate);
    figures_set_count(result, "published_bytes", published);
    figures_set_count(result, "events_taken", member_count(counts, "events_received"));
    static const char *const forwarded[] = {"events", "matches", "batches", "bytes"};
    for (size_t i = 0; i < COUNT_OF(forwarded); i++)
        figures_set_count(result, FORMATTED("forwarded_%s", forwarded[i]),
                          member_count(counts, FORMATTED("cluster_%s_forwarded", forwarded[i])));
    figures_set_count(result, "notifications", member_count(counts, "notifications_stored") / NODES);
    double events = GREATER(figures_get(counts, "events_received"), 1);
    figures_set(result, "forwarded_per_event_bytes", figures_get(counts, "cluster_bytes_forwarded") / events);
    figures_set(result, "sent_to_nats_per_event_bytes", figures_get(counts, "cluster_bytes_sent") / events);
    return figures_get(counts, "cluster_backlog") == 0 ||
           error_set(error, "the cluster fell behind and dropped events; try a lower --rate");
}

static bool start_all(struct bench *bench, struct error *error)
{
    static const char *const names[NODES] = {"a", "b", "c"};
    bench->local = endpoint_loopback(0);
    bench->socket = endpoint_socket(bench->local, SOCK_DGRAM);
    if (bench->socket < 0 || !endpoint_bind(bench->socket, &bench->local))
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
    rig_free(&bench.rig);
    return ok;
}
