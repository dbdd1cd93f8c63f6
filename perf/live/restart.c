/* `restart`: how long a trawld that holds the workload takes to be ready again. */
#include "perf/live/rig.h"
#include "perf/measures.h"

#include <signal.h>
#include <time.h>

#define REQUEST_BYTES (512 * KIB)

static bool start(struct rig *rig, struct error *error)
{
    struct endpoint_text http = endpoint_format(endpoint_loopback(free_port(SOCK_STREAM)));
    const char *time_path = rig->workload->time_path;
    rig->server = phrase_of("http://%s", http.string);
    return child_start_server(&rig->child,
                              ARGUMENTS("trawld", "--data", FORMATTED("%s/data", rig->folder.string), "--http",
                                        http.string, "--udp", "127.0.0.1:0", time_path ? "--clock" : NULL, "event",
                                        "--time", time_path),
                              "trawld: ready", error);
}

static bool post_events(const struct rig *rig, struct error *error)
{
    SCOPED(buffer) lines = {0};
    for (size_t i = 0; i < rig->workload->event_count; i++) {
        buffer_add_text(&lines, workload_message(rig->workload, i));
        buffer_add_char(&lines, '\n');
        if (lines.failed)
            return error_no_memory(error);
        if (lines.length < REQUEST_BYTES && i + 1 < rig->workload->event_count)
            continue;
        if (!not_interrupted(error) || !api_call(rig->server.string, POST("/v1/events", buffer_text(&lines)), error))
            return false;
        buffer_clear(&lines);
    }
    return true;
}

static double cpu_seconds(pid_t pid)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / SECOND;
}

static bool restart_after(struct rig *rig, int signal, json_t *part, struct error *error)
{
    kill(rig->child.pid, signal);
    child_finish(&rig->child, NULL);
    nanos began = clock_monotonic();
    if (!start(rig, error))
        return false;
    figures_set(part, "ready_s", seconds_since(began));
    json_auto_t *server = api_ask(rig->server.string, GET("/v1/server"), error);
    if (!server)
        return false;
    figures_set(part, "trawld_cpu_s", cpu_seconds(rig->child.pid));
    figures_set(part, "dataplane_cpu_s", cpu_seconds((pid_t)figures_get(server, "dataplane/pid")));
    json_auto_t *stats = api_ask(rig->server.string, GET("/v1/stats"), error);
    return stats && (member_count(stats, "rules") == rig->workload->unit->rule_count ||
                     error_set(error, "the appliance came back with %.0f of its %zu rules", figures_get(stats, "rules"),
                               rig->workload->unit->rule_count));
}

static bool fill(struct rig *rig, json_t *result, struct error *error)
{
    cpu_set_enter(&rig->cpus.all);
    if (!start(rig, error))
        return false;
    nanos began = clock_monotonic();
    if (!rig_post_rules(rig, rig->server.string, rig->workload->unit->rule_count, "", error))
        return false;
    figures_set(result, "add_s", seconds_since(began));
    figures_set_count(result, "events", rig->workload->event_count);
    return post_events(rig, error);
}

bool measure_restart(const struct options *options, const struct workload *workload, json_t *result,
                     struct error *error)
{
    struct rig rig;
    bool ok = rig_open(&rig, options, workload, "socket", result, error) && fill(&rig, result, error) &&
              restart_after(&rig, SIGKILL, figures_add_part(result, "after_kill"), error) &&
              restart_after(&rig, SIGTERM, figures_add_part(result, "after_stop"), error);
    rig_free(&rig);
    return ok;
}
