/* `trawlctl run`: the appliance's own pipeline on one core, fed from files. */
#include "ctl/tool/commands.h"
#include "ctl/tool/commands/run_clock.h"
#include "ctl/tool/commands/run_tables.h"
#include "ctl/tool/coverage.h"
#include "ctl/tool/event_sort.h"
#include "ctl/tool/listing.h"
#include "ctl/tool/matches.h"
#include "ctl/tool/rule_file.h"

#include <stdlib.h>

#define MAX_RULES_NAMED 20
#define SORT_MEMORY (32 * MIB)

struct run {
    struct counters counters;
    struct pipeline_options options;
    struct run_clock clock;
    struct feed feed;
    struct run_tables tables;
    struct rdl_unit *unit;
    struct coverage *coverage;
    struct match_batch batch;
    uint64_t matches;

    /* Made at the first event, which decides the clock. */
    struct pipeline *pipeline;
    struct pipeline_core *core;
};

static bool read_options(struct run *run, const struct arguments *arguments)
{
    struct matcher_limits *limits = &run->options.limits;
    run->options = pipeline_default_options();
    run->options.max_ahead = NANOS_MAX;
    uint64_t shards = 1, work = limits->rule_work, matches = limits->rule_matches;
    bool valid = feed_read_options(arguments, &run->feed.options) && run_clock_read_options(&run->clock, arguments) &&
                 run_tables_read_options(&run->tables, arguments) &&
                 option_integer(arguments, OPTION_SHARDS, 1, PIPELINE_MAX_SHARDS, &shards) &&
                 option_integer(arguments, OPTION_RULE_WORK, 1, UINT32_MAX, &work) &&
                 option_integer(arguments, OPTION_RULE_MATCHES, 1, UINT32_MAX, &matches) &&
                 option_size(arguments, OPTION_RULE_STATE, &limits->rule_state) &&
                 option_size(arguments, OPTION_TOTAL_STATE, &limits->total_state);
    run->options.shards = (unsigned)shards;
    limits->rule_work = (uint32_t)work;
    limits->rule_matches = (uint32_t)matches;

    size_t from_stdin = run->tables.from_stdin;
    for (size_t i = 0; i < arguments->operand_count; i++)
        from_stdin += strcmp(arguments->operands[i], "-") == 0;
    return valid && (from_stdin <= 1 || say_error("standard input (-) can be read only once"));
}

static void on_match(void *context, const struct notification *notification)
{
    struct run *run = context;
    run->matches++;
    match_batch_add(&run->batch, notification);
}

/* While a pipe is silent, deadlines still pass on the arrival clock. */
static bool on_idle(void *context)
{
    struct run *run = context;
    if (run->core && run->clock.source == TIME_FROM_ARRIVAL) {
        pipeline_poll(run->core, run_clock_arrival(&run->clock));
        match_batch_print(&run->batch);
    }
    output_flush();
    return true;
}

/* A rule's id is its place in the files, from 1. */
static bool install_rules(struct run *run, struct error *error)
{
    const struct rdl_unit *unit = run->unit;
    struct rule_install *installs = calloc(unit->rule_count + 1, sizeof *installs);
    if (!installs)
        return error_no_memory(error);
    for (size_t i = 0; i < unit->rule_count; i++)
        installs[i] = (struct rule_install){i + 1, 1, unit->rules[i].name, unit->rules[i].program};
    struct ruleset_change change = {1, unit->catalog, installs, unit->rule_count,
                                    .table_edits = buffer_text(&run->tables.edits)};
    bool installed = pipeline_change(run->pipeline, &change, error);
    free(installs);
    buffer_free(&run->tables.edits);
    if (installed)
        pipeline_compact(run->pipeline);
    return installed;
}

static bool start_pipeline(struct run *run)
{
    struct error error;
    if (!run_clock_choose(&run->clock, &run->feed, run->unit, &run->options))
        return false;
    output_note_arrival_times(run->clock.source == TIME_FROM_ARRIVAL);
    run->options.prefilter = false; /* it spares decoding, which the reader has already done */
    run->options.is_offline = run->options.is_stateless = true;
    for (const struct rdl_rule *rule = run->unit->rules; rule < run->unit->rules + run->unit->rule_count; rule++)
        run->options.is_stateless &= !program_has_state(rule->program);
    if (!(run->pipeline = pipeline_create(&run->options, &error)))
        return say_error("%s", error.message);
    struct pipeline_sink sink = {.context = run, .notify = on_match};
    run->core = pipeline_attach(run->pipeline, 0, &sink, &run->counters);
    return install_rules(run, &error) || say_error("%s", error.message);
}

/* False when the latest event has no time, and has been rejected. */
static bool take_event(struct run *run, struct sorted_event *taken)
{
    struct feed *feed = &run->feed;
    struct error error;
    *taken = (struct sorted_event){feed->record.event, .position = feed->position};
    coverage_see(run->coverage, &taken->event);
    bool has_time = run_clock_time_of(&run->clock, &feed->record, &taken->time, &error);
    if (!has_time)
        feed_reject(feed, error.message);
    return has_time;
}

static void match_event(struct run *run, const struct sorted_event *taken)
{
    uint64_t late = counter_read(&run->counters.events_late);
    pipeline_submit_event(run->core, &taken->event, taken->position, taken->time);
    bool is_late = counter_read(&run->counters.events_late) != late ||
                   (run->clock.source == TIME_FROM_CAPTURE && taken->time < pipeline_progress(run->core).time);
    if (UNLIKELY(is_late))
        run_clock_note_late(&run->clock, &run->feed, taken->time, pipeline_progress(run->core).time);
    match_batch_print(&run->batch);
}

static void match_stream(struct run *run)
{
    struct sorted_event taken;
    do {
        if (take_event(run, &taken))
            match_event(run, &taken);
    } while (feed_next(&run->feed));
}

static bool gather_events(struct run *run, struct event_sort *sort, struct error *error)
{
    struct sorted_event taken;
    do {
        if (take_event(run, &taken) && !event_sort_add(sort, &taken, error))
            return false;
    } while (feed_next(&run->feed));
    return true;
}

static bool match_sorted(struct run *run)
{
    struct error error;
    struct event_sort *sort = event_sort_create(SORT_MEMORY, run->unit->catalog, &error);
    bool success = sort && gather_events(run, sort, &error);
    const struct sorted_event *next;
    while (success && (success = event_sort_next(sort, &next, &error)) && next && !output_is_stopped())
        match_event(run, next);
    event_sort_free(sort);
    return success || say_error("%s", error.message);
}

static void report_rule(const struct rdl_rule *rule, const struct rule_stats *stats)
{
    for (enum rule_limit limit = 0; limit < RULE_LIMIT_COUNT; limit++)
        if (stats->limited[limit])
            say("trawlctl: rule %.*s hit its %s limit %" PRIu64 " time%s and may have missed matches: %s",
                TEXT_ARGS(rule->name), rule_limit_name(limit), COUNTED(stats->limited[limit]),
                rule_limit_advice(limit));
}

/* Returns whether every rule was matched exactly. */
static bool report_limits(struct run *run)
{
    size_t flagged = 0, skipping = 0;
    for (size_t i = 0; i < run->unit->rule_count; i++) {
        const struct rdl_rule *rule = &run->unit->rules[i];
        struct rule_stats stats = {0};
        ruleset_rule_stats(pipeline_ruleset(run->pipeline), i + 1, &stats);
        if (rule_stats_flagged(&stats) && flagged++ < MAX_RULES_NAMED)
            report_rule(rule, &stats);
        if (stats.skipped && skipping++ < MAX_RULES_NAMED)
            say_warning("rule %.*s skipped %" PRIu64 " event%s whose key or groupBy value was unknown",
                        TEXT_ARGS(rule->name), COUNTED(stats.skipped));
        if (stats.late && skipping++ < MAX_RULES_NAMED)
            say_warning("rule %.*s passed over %" PRIu64 " late event%s", TEXT_ARGS(rule->name), COUNTED(stats.late));
        if (stats.unfit && skipping++ < MAX_RULES_NAMED)
            warn_of_unfit(rule->name, stats.unfit);
        if (stats.misused_lists && skipping++ < MAX_RULES_NAMED)
            warn_of_misused_lists(rule->name, stats.misused_lists);
    }
    if (flagged > MAX_RULES_NAMED)
        say("trawlctl: %" PRIu64 " more rule%s hit a limit", COUNTED(flagged - MAX_RULES_NAMED));
    uint64_t costly = counter_read(&run->counters.event_too_costly);
    if (costly)
        say("trawlctl: %" PRIu64 " event%s needed more working memory than the matcher has", COUNTED(costly));
    uint64_t early = counter_read(&run->counters.events_released_early);
    if (early)
        say("trawlctl: %" PRIu64
            " event%s could not be held for all of --lateness; leave that out to have files sorted",
            COUNTED(early));
    return !flagged && !costly && !early;
}

/* These matches are missing from the output, so a script's log is told of them too. */
static void report_unsent(struct run *run)
{
    uint64_t withheld = 0, waiting = 0;
    for (size_t i = 0; i < run->unit->rule_count; i++) {
        struct rule_stats stats = {0};
        ruleset_rule_stats(pipeline_ruleset(run->pipeline), i + 1, &stats);
        withheld += stats.withheld;
        waiting += stats.waiting;
    }
    if (withheld)
        say("trawlctl: %" PRIu64
            " match%s withheld while warming up: an upper bound or 'not' reached back before the first event",
            withheld, withheld == 1 ? " was" : "es were");
    if (waiting)
        say("trawlctl: %" PRIu64 " deadline%s after the last event, and will fire only with --drain", waiting,
            waiting == 1 ? " still waits" : "s still wait");
}

static void summarize(const struct run *run)
{
    say("%" PRIu64 " record%s, %" PRIu64 " match%s, %.2f s", COUNTED(run->feed.position), run->matches,
        run->matches == 1 ? "" : "es", (double)(clock_monotonic() - run->feed.started) / SECOND);
}

static bool match_all(struct run *run, bool drain)
{
    bool started = feed_next(&run->feed), exact = true;
    if (started && !start_pipeline(run)) {
        feed_finish(&run->feed);
        return false;
    }
    if (started) {
        if (!run_clock_needs_sorting(&run->clock, &run->feed))
            match_stream(run);
        else if (!match_sorted(run))
            run->feed.failed = true;
        on_idle(run);
        /* Input that broke off says nothing about what is absent. */
        pipeline_finish(run->core, drain && !run->feed.failed);
        match_batch_print(&run->batch);
        run_clock_report(&run->clock);
        coverage_warn(run->coverage, output_is_watched() || !run->matches);
        exact = report_limits(run);
        if (!run->feed.failed)
            report_unsent(run);
    }
    bool all_read = feed_finish(&run->feed);
    if (output_is_watched() && !run->feed.failed)
        summarize(run);
    return all_read && exact;
}

/* The first operand, and those after it that are named as rule files, leaving one for the events. 0 after saying that
 * another is out of place: with --type, it would be matched as lines of text. */
static size_t count_rule_files(const struct arguments *arguments)
{
    size_t count = 1;
    while (count + 1 < arguments->operand_count && is_rule_file(arguments->operands[count]))
        count++;
    for (size_t i = count; i < arguments->operand_count; i++)
        if (is_rule_file(arguments->operands[i]))
            return say_error("%s stands where events are expected; give the rule files first, and then the events",
                             arguments->operands[i]);
    return count;
}

enum exit_status command_run(const struct arguments *arguments)
{
    struct run run = {0};
    size_t rule_files = count_rule_files(arguments);
    if (!rule_files || !read_options(&run, arguments))
        return STATUS_USAGE;
    if (!(run.unit = rule_files_compile(arguments->operands, rule_files)))
        return STATUS_FAILED;
    rule_file_warn(arguments->operands[0], run.unit);
    if (!run.unit->rule_count)
        say_warning("%s declares types but has no rules, so nothing can match", file_label(arguments->operands[0]));
    run.feed.options.catalog = run.unit->catalog;
    run.feed.options.with_sender = true;
    run.feed.options.idle = on_idle;
    run.feed.options.context = &run;
    bool success = ((run.coverage = coverage_create(run.unit)) || say_error("out of memory")) &&
                   feed_start(&run.feed, arguments->operands + rule_files, arguments->operand_count - rule_files) &&
                   run_tables_load(&run.tables, arguments, run.unit, &run.feed.options) &&
                   match_all(&run, arguments->options[OPTION_DRAIN]);
    if (run.pipeline)
        pipeline_destroy(run.pipeline);
    buffer_free(&run.tables.edits);
    coverage_free(run.coverage);
    match_batch_free(&run.batch);
    rdl_unit_free(run.unit);
    return status_of(success);
}

bool run_parse(int argc, char **argv, struct arguments *arguments)
{
    return arguments_parse(argc, argv, arguments) && arguments_check(arguments, RUN_OPTIONS, "run");
}

enum exit_status run_captured(int argc, char **argv, struct capture *capture)
{
    struct arguments arguments;
    output_capture(capture);
    bool valid = run_parse(argc, argv, &arguments) &&
                 (arguments.operand_count >= 2 || say_error("`run` takes a rule file, and then files of events"));
    enum exit_status status = valid ? command_run(&arguments) : STATUS_USAGE;
    output_capture(NULL);
    return status;
}
