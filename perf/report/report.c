/* `report`: runs every measure, each in a process of its own, and writes the results. */
#include "perf/report/report.h"

#include "client/support.h"
#include "perf/common/child.h"
#include "perf/common/figures.h"
#include "perf/common/machine.h"
#include "perf/measures.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUICK_MATCH "--event-count 300000 --passes 3 --seconds 2"
#define QUICK_LIVE "--event-count 300000 --seconds 1"

static const struct run {
    const char *name, *command;
    const char *quick; /* what --quick adds; NULL leaves the run out */
    bool needs_root, pins_nothing;
} runs[] = {
    {"quotes 1000", "match --workload quotes --rule-count 1000 --peer clips", QUICK_MATCH},
    {"quotes 10000", "match --workload quotes --rule-count 10000 --peer clips", QUICK_MATCH},
    {"quotes 100000", "match --workload quotes --rule-count 100000 --peer clips", QUICK_MATCH},
    {"quotes 1000000", "match --workload quotes --rule-count 1000000", NULL},
    {"quotes 100000 layout", "match --workload quotes --rule-count 100000 --encoding layout", QUICK_MATCH},
    {"quotes 100000 feed", "match --workload quotes --rule-count 100000 --encoding feed", QUICK_MATCH},
    {"quotes 100000 json", "match --workload quotes --rule-count 100000 --encoding json", QUICK_MATCH},
    {"quotes 100000 acl", "match --workload quotes --rule-count 100000 --encoding acl", QUICK_MATCH},
    {"quotes 100000 xml", "match --workload quotes --rule-count 100000 --encoding xml", QUICK_MATCH},
    {"fences 1000", "match --workload fences --rule-count 1000 --peer clips", QUICK_MATCH},
    {"fences 10000", "match --workload fences --rule-count 10000", QUICK_MATCH},
    {"fences 100000", "match --workload fences --rule-count 100000", QUICK_MATCH},
    {"fills 1000", "match --workload fills --peer clips", QUICK_MATCH},
    {"meters 1000", "match --workload meters", QUICK_MATCH},
    {"bars 1000", "match --workload bars", QUICK_MATCH},
    {"hops 10", "match --workload hops --window 10", QUICK_MATCH},
    {"hops 10000", "match --workload hops --window 10000", QUICK_MATCH},
    {"spreads 100", "match --workload spreads --window 100", QUICK_MATCH},
    {"spreads 10000", "match --workload spreads --window 10000", QUICK_MATCH},
    {"logins 10", "match --workload logins --rule-count 4 --window 10", QUICK_MATCH},
    {"logins 300", "match --workload logins --rule-count 4 --window 300", QUICK_MATCH},
    {"jumps 3", "match --workload jumps --rule-count 3", QUICK_MATCH},
    {"jumps 3000", "match --workload jumps --rule-count 3000", QUICK_MATCH},
    {"levels 1", "match --workload levels --rule-count 1", QUICK_MATCH},
    {"levels 1000", "match --workload levels", QUICK_MATCH},
    {"logs 1000", "match --workload logs --encoding acl --peer clips", QUICK_MATCH},
    {"logs 1000 no pre-filter", "match --workload logs --encoding acl --no-prefilter", QUICK_MATCH},
    {"logs 1000 syslog", "match --workload logs --encoding syslog", QUICK_MATCH},
    {"answers 1000", "match --workload answers --encoding json", QUICK_MATCH},
    {"answers 100000", "match --workload answers --rule-count 100000 --encoding json", QUICK_MATCH},
    {"detections", "match --workload detections --rule-count 2000 --encoding json", "--event-count 20000"},
    {"addresses", "match --workload addresses", QUICK_MATCH " --row-count 100000"},
    {"networks", "match --workload networks", QUICK_MATCH " --row-count 100000"},
    {"cores quotes", "cores --workload quotes --rule-count 100000", "--event-count 300000 --passes 3"},
    {"cores fills", "cores --workload fills", "--event-count 300000 --passes 3"},
    {"throughput memif", "throughput --port memif --no-event-log", QUICK_LIVE},
    {"throughput memif logged", "throughput --port memif", QUICK_LIVE},
    {"durable", "durable", QUICK_LIVE},
    {"tcp", "tcp", QUICK_LIVE},
    {"webhook", "webhook", "--seconds 0.5", .pins_nothing = true},
    {"kafka", "kafka", "--event-count 300000"},
    {"throughput socket", "throughput --port socket", NULL},
    {"latency af_xdp", "latency --port af_xdp", QUICK_LIVE, true},
    {"latency socket", "latency --port socket", QUICK_LIVE},
    {"churn", "churn --rule-count 100020 --changes 20", QUICK_LIVE},
};

static void write_command(struct buffer *line, const struct run *run, bool quick, const struct cpu_plan *cpus)
{
    buffer_printf(line, "trawl-perf %s", run->command);
    if (quick && run->quick)
        buffer_printf(line, " %s", run->quick);
    if (text_starts_with(text_of(run->command), TEXT("match")))
        buffer_printf(line, " --cpus %u", cpus->appliance);
    else if (cpus->sender != cpus->appliance && !run->pins_nothing)
        buffer_printf(line, " --cpus %u,%u", cpus->sender, cpus->appliance);
}

/* Adds what the command printed to `result`. */
static bool execute(char *line, json_t *result)
{
    const char *arguments[32] = {0};
    for (size_t count = 0; line && count + 1 < COUNT_OF(arguments); count++)
        arguments[count] = strsep(&line, " ");
    struct child child;
    struct error error;
    SCOPED(buffer) output = {0};
    if (!child_start(&child, arguments, false, &error)) {
        progress("%s", error.message);
        return false;
    }
    bool ok = child_finish(&child, &output);
    return json_object_update_new(result, json_loads(buffer_string(&output), 0, NULL)) == 0 && ok;
}

static json_t *perform(const struct run *run, bool quick, const struct cpu_plan *cpus)
{
    SCOPED(buffer) line = {0};
    write_command(&line, run, quick, cpus);
    json_t *result = json_pack("{ss}", "command", buffer_string(&line));
    const char *excuse = quick && !run->quick           ? "left out by --quick"
                         : run->needs_root && geteuid() ? "needs root"
                                                        : NULL;
    progress("[%zu/%zu] %s%s%s", (size_t)(run - runs) + 1, COUNT_OF(runs), run->name, excuse ? ": " : "",
             OR_DEFAULT(excuse, ""));
    if (excuse)
        json_object_set_new(result, "skipped", json_string(excuse));
    else if (line.failed || !execute(line.data, result))
        json_object_set_new(result, "failed", json_true());
    return result;
}

static bool save(const char *folder, const char *name, const char *contents, json_t *result, struct error *error)
{
    struct phrase path = phrase_of("%s/report.%s", folder, name);
    FILE *file = contents ? fopen(path.string, "we") : NULL;
    bool written = file && fputs(contents, file) >= 0;
    if (!file || fclose(file) != 0 || !written)
        return error_set(error, "cannot write %s: %s", path.string, strerror(errno));
    json_object_set_new(result, name, json_string(path.string));
    return true;
}

static bool save_both(const char *folder, const json_t *report, json_t *result, struct error *error)
{
    SCOPED(buffer) page = {0};
    page_write(&page, report);
    AUTO_FREE char *json = json_dumps(report, JSON_INDENT(1) | JSON_REAL_PRECISION(9));
    return save(folder, "json", json, result, error) && save(folder, "html", buffer_string(&page), result, error);
}

static void summarise_targets(const json_t *targets, json_t *result)
{
    uint64_t met = 0, missed = 0;
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *row = json_array_get(targets, i), *verdict = json_object_get(row, "met");
        met += json_is_true(verdict);
        missed += json_is_false(verdict);
        if (!json_is_null(verdict))
            progress("%-6s %s: %s %s (goal %s)", json_is_true(verdict) ? "met" : "MISSED",
                     member_text(row, "measure").data, figures_format(figures_get(row, "value")).string,
                     member_text(row, "unit").data, figures_format(figures_get(row, "goal")).string);
    }
    figures_set_count(result, "targets_met", met);
    figures_set_count(result, "targets_missed", missed);
    figures_set_count(result, "targets_not_measured", json_array_size(targets) - met - missed);
}

bool run_report(const struct options *options, const struct workload *workload UNUSED, json_t *result,
                struct error *error)
{
    const char *folder = OR_DEFAULT(options->out, "trawl-report");
    struct cpu_plan cpus;
    if (!cpu_plan_make(options->cpus, &cpus, error))
        return false;
    if ((mkdir(folder, 0777) != 0 && errno != EEXIST) || access(folder, W_OK | X_OK) != 0)
        return error_set(error, "cannot write in %s: %s; name another folder with --out", folder, strerror(errno));
    struct buffer stamp = LOCAL_BUFFER(64);
    timestamp_write(&stamp, clock_wall() / SECOND * SECOND);
    json_t *results = json_object();
    json_auto_t *report = json_pack("{si ss sb so sn so}", "format", 1, "time", buffer_string(&stamp), "quick",
                                    options->quick, "machine", machine_describe(), "targets", "runs", results);
    size_t failures = 0;
    for (const struct run *run = runs; run < runs + COUNT_OF(runs); run++) {
        json_t *outcome = perform(run, options->quick, &cpus);
        failures += json_object_get(outcome, "failed") != NULL;
        json_object_set_new(results, run->name, outcome);
    }
    json_object_set_new(report, "targets", targets_judge(results));
    summarise_targets(json_object_get(report, "targets"), result);
    return save_both(folder, report, result, error) &&
           (!failures || error_set(error, "runs that failed: %zu; the messages above say why", failures));
}
