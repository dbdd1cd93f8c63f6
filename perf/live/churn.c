/* `churn`: rules are added and removed one at a time through the API, while another thread sends traffic. */
#include "base/thread.h"
#include "perf/live/trace.h"
#include "perf/measures.h"

#include <stdlib.h>
#include <unistd.h>

#define PATTERN_RULE "trawl_perf_pattern"

enum operation {
    ADD_PLAIN,
    REMOVE_PLAIN,
    ADD_PATTERN,
    REMOVE_PATTERN,
    OPERATION_COUNT,
};

static const char *const operation_names[] = {"add", "remove", "add_pattern", "remove_pattern"};

struct churn {
    struct rig rig;
    size_t changes;
    double rate, seconds;
    double *times[OPERATION_COUNT]; /* in milliseconds */

    struct trace traffic;
    bool traffic_ok;
    struct error traffic_error;
};

/* The pattern goes on a string of a type in the traffic when one is declared, so that events meet it. */
static struct phrase pattern_rule(const struct rdl_unit *unit, size_t number)
{
    struct text type = TEXT("trawl_perf_log"), attribute = TEXT("text");
    const struct declaration *declared = catalog_find(unit->catalog, program_type(unit->rules[0].program, 0));
    for (uint32_t i = 0; declared && i < declared->field_count; i++) {
        if (declared->fields[i].kind == FIELD_STRING) {
            type = declared->source.name;
            attribute = declared->fields[i].name;
        }
    }
    return phrase_of("rule " PATTERN_RULE
                     " onEvent `%.*s` e getData * where e.`%.*s` matches /fault%zu [a-z]+ code=[45][0-9]+/",
                     TEXT_ARGS(type), TEXT_ARGS(attribute), number);
}

static void rest(const struct churn *churn)
{
    usleep((useconds_t)LESSER(churn->seconds * 1e6 / (double)(churn->changes * OPERATION_COUNT), 1e9));
}

/* Times adding the rule, and then removing it. */
static bool add_and_remove(struct churn *churn, enum operation add, size_t round, struct text name, struct text source,
                           struct error *error)
{
    nanos start = clock_monotonic();
    if (!api_call(churn->rig.server.string, POST("/v1/rules", source), error))
        return false;
    churn->times[add][round] = seconds_since(start) * 1000;
    rest(churn);
    start = clock_monotonic();
    json_t *names = json_pack("{s[s%]}", "names", name.data, name.length);
    if (!api_call(churn->rig.server.string, POST("/v1/rules/remove", .json = names), error))
        return false;
    churn->times[add + 1][round] = seconds_since(start) * 1000;
    rest(churn);
    return not_interrupted(error);
}

/* The plain rules are the workload's last, which were held back: like the rest, but equal to none. */
static bool change_rules(struct churn *churn, struct error *error)
{
    const struct rdl_unit *unit = churn->rig.workload->unit;
    bool ok = true;
    rest(churn);
    for (size_t round = 0; ok && round < churn->changes; round++) {
        const struct rdl_rule *plain = &unit->rules[unit->rule_count - churn->changes + round];
        ok = add_and_remove(churn, ADD_PLAIN, round, plain->name, plain->source, error) &&
             add_and_remove(churn, ADD_PATTERN, round, TEXT(PATTERN_RULE), text_of(pattern_rule(unit, round).string),
                            error);
    }
    return ok;
}

static void send_traffic(void *context)
{
    struct churn *churn = context;
    churn->traffic_ok = trace_appliance(&churn->traffic, &churn->rig, &churn->traffic_error);
}

static bool run_phase(struct churn *churn, bool changing, json_t *result, struct error *error)
{
    progress(changing ? "changing rules under traffic" : "timing traffic with no changes");
    trace_init(&churn->traffic, churn->rate, churn->seconds);
    if (changing) {
        churn->traffic.count = SIZE_MAX;
        churn->traffic.warm_up = 0;
    }
    struct thread sender = {0};
    bool ok = thread_start(&sender, "traffic", send_traffic, churn, error) && (!changing || change_rules(churn, error));
    if (changing)
        churn->traffic.count = 0;
    thread_stop(&sender);
    json_object_set_new(result, changing ? "traffic_changing" : "traffic_steady", trace_finish(&churn->traffic));
    if (ok && !churn->traffic_ok)
        *error = churn->traffic_error;
    return ok && churn->traffic_ok;
}

static bool measure_changes(struct churn *churn, json_t *result, struct error *error)
{
    size_t standing = churn->rig.workload->unit->rule_count - churn->changes;
    figures_set_count(result, "rules", standing);
    figures_set(result, "offered_per_s", churn->rate);
    if (!rig_start_appliance(&churn->rig, standing, error) || !run_phase(churn, false, result, error) ||
        !run_phase(churn, true, result, error))
        return false;
    for (int i = 0; i < OPERATION_COUNT; i++) {
        double median = figures_median(churn->times[i], churn->changes);
        json_object_set_new(result, operation_names[i],
                            json_pack("{sf sf}", "p50_ms", median, "max_ms", churn->times[i][churn->changes - 1]));
    }
    return true;
}

bool measure_churn(const struct options *options, const struct workload *workload, json_t *result, struct error *error)
{
    size_t rules = workload->unit->rule_count;
    struct churn churn = {.changes = OR_DEFAULT(options->changes, LESSER(20, rules / 2)),
                          .rate = (double)OR_DEFAULT(options->rate, TRACE_DEFAULT_RATE),
                          .seconds = OR_DEFAULT(options->seconds, 5)};
    if (!churn.changes || churn.changes >= rules)
        return error_set(error, "the rules to add are held back from the workload, which needs more than --changes");
    double *times = calloc(churn.changes * OPERATION_COUNT, sizeof *times);
    if (!times)
        return error_no_memory(error);
    for (size_t i = 0; i < OPERATION_COUNT; i++)
        churn.times[i] = times + i * churn.changes;
    bool ok =
        rig_open(&churn.rig, options, workload, "socket", result, error) && measure_changes(&churn, result, error);
    rig_free(&churn.rig);
    free(times);
    return ok;
}
