#include "dataplane/pipeline/core.h"

#include "base/events/value_bytes.h"
#include "dataplane/pipeline/pipeline.h"
#include "dataplane/pipeline/snapshot.h"

#include <assert.h>

struct pipeline_options pipeline_default_options(void)
{
    return (struct pipeline_options){.cores = 1,
                                     .lanes = 1,
                                     .shards = 1,
                                     .clock = CLOCK_KIND_ARRIVAL,
                                     .max_ahead = NANOS_MAX,
                                     .start_time = NANOS_MIN,
                                     .earliest = NANOS_MIN,
                                     .latest = NANOS_MAX,
                                     .prefilter = true,
                                     .own_partition = -1,
                                     .limits = MATCHER_DEFAULT_LIMITS};
}

static bool check_options(const struct pipeline_options *options, struct error *error)
{
    if (options->cores < 1 || options->cores > PIPELINE_MAX_CORES)
        return error_set(error, "there must be from 1 to %d cores", PIPELINE_MAX_CORES);
    if (options->lanes < 1 || options->lanes > options->cores)
        return error_set(error, "there must be at least one lane, and a core for each");
    if (options->shards < 1 || options->shards > PIPELINE_MAX_SHARDS)
        return error_set(error, "there must be from 1 to %d shards", PIPELINE_MAX_SHARDS);
    if (options->clock == CLOCK_KIND_EVENT && options->lanes > 1)
        return error_set(error, "the event clock needs a single lane");
    if (options->watermarks.by_source && (options->clock != CLOCK_KIND_EVENT || options->lateness))
        return error_set(error, "a watermark for each source needs the event clock, with no lateness");
    if (options->cores > 1 && !options->synchronize)
        return error_set(error, "several cores need a way to synchronize");
    return true;
}

static void notify(void *context, const struct notification *notification)
{
    struct pipeline_core *core = context;
    counter_add(&core->counters->notifications, 1);
    core->sink.notify(core->sink.context, notification);
}

static void *zeroed_lines(size_t size)
{
    void *memory = aligned_alloc(CACHE_LINE, round_up(size, CACHE_LINE));
    return memory ? memset(memory, 0, size) : NULL;
}

unsigned pipeline_default_shards(unsigned cores, unsigned lanes)
{
    unsigned helpers = cores - lanes;
    return helpers == 1 || helpers == 2 ? cores + 2 : cores;
}

static unsigned owner_of_shard(const struct pipeline_options *options, unsigned shard)
{
    unsigned place = shard % pipeline_default_shards(options->cores, options->lanes);
    if (place >= options->cores)
        place = options->cores - options->lanes == 1 ? 0 : place - options->cores;
    return options->cores - 1 - place;
}

static bool create_shards(struct pipeline *pipeline, struct error *error)
{
    const struct pipeline_options *options = &pipeline->options;
    for (unsigned shard = 0; shard < options->shards; shard++) {
        struct pipeline_core *core = &pipeline->cores[owner_of_shard(options, shard)];
        struct shard_options wanted = {shard,           options->shards,   options->limits,
                                       core->evaluator, &core->match_sink, options->is_stateless};
        pipeline->shards[shard] = core->shards[core->shard_count++] = shard_create(&wanted, error);
        pipeline->shard_owners[shard] = core;
        if (!pipeline->shards[shard])
            return false;
    }
    return true;
}

static bool create_inboxes(struct pipeline_core *core, struct error *error)
{
    unsigned lanes = core->pipeline->options.lanes;
    bool needed = core->shard_count && (lanes > 1 || core->number > 0);
    for (unsigned lane = 0; needed && lane < lanes; lane++) {
        void *memory = memory_reserve(ring_footprint(INBOX_BYTES), true);
        if (!memory)
            return error_no_memory(error);
        core->inboxes[lane] = ring_init(memory, INBOX_BYTES);
    }
    return true;
}

static bool give_role(struct pipeline_core *core, struct error *error)
{
    unsigned lanes = core->pipeline->options.lanes;
    assert(lanes > 0);
    if (core->number >= lanes) {
        core->helper = helper_of(&core->pipeline->cores[core->number % lanes].lane->lending, core->number / lanes);
        core->helper.encoder = (struct match_encoder){core->evaluator, &core->sink, &core->match_sink};
        core->helper.stats = &core->prefilter_stats;
        if (!core->shard_count)
            core->progress = (struct pipeline_progress){NANOS_MAX, UINT64_MAX}; /* it never notifies */
        return true;
    }
    core->lane = zeroed_lines(sizeof *core->lane);
    return core->lane ? lane_init(core, error) : error_no_memory(error);
}

static bool populate(struct pipeline *pipeline, struct error *error)
{
    const struct pipeline_options *options = &pipeline->options;
    struct work_terms terms = {options->limits.rule_work, options->clock == CLOCK_KIND_ARRIVAL, options->epoch != 0};
    for (unsigned number = 0; number < options->cores; number++) {
        struct pipeline_core *core = &pipeline->cores[number];
        core->pipeline = pipeline;
        core->number = number;
        core->evaluator = &pipeline->evaluators[number];
        core->shown_due = core->next_due = NANOS_MAX;
        core->progress.time = options->start_time;
        pipeline_attach(pipeline, number, &(struct pipeline_sink){0}, &core->unattached);
        if (!evaluator_init(core->evaluator, terms, error))
            return false;
    }
    struct ruleset_options rules = {options->shards,
                                    options->prefilter && options->clock == CLOCK_KIND_ARRIVAL,
                                    pipeline->evaluators,
                                    options->cores,
                                    options->partitions && options->own_partition < 0,
                                    options->clock == CLOCK_KIND_EVENT ? pipeline->options.time_path : NULL,
                                    pipeline->options.watermarks.source_path};
    pipeline->ruleset = ruleset_create(&rules, error);
    if (!pipeline->ruleset || !shared_sequencer_init(&pipeline->feeds, options, error) ||
        !create_shards(pipeline, error))
        return false;
    for (unsigned number = 0; number < options->cores; number++)
        if (!create_inboxes(&pipeline->cores[number], error) || !give_role(&pipeline->cores[number], error))
            return false;
    return true;
}

struct pipeline *pipeline_create(const struct pipeline_options *options, struct error *error)
{
    if (!check_options(options, error))
        return NULL;
    struct pipeline *pipeline = zeroed_lines(sizeof *pipeline);
    if (!pipeline) {
        error_no_memory(error);
        return NULL;
    }
    static const struct listener_formats defaults;
    pipeline->options = *options;
    pipeline->options.formats = options->formats ? options->formats : &defaults;
    pipeline->options.time_path = strdup(options->time_path ? options->time_path : "ts");
    pipeline->evaluators = zeroed_lines(options->cores * sizeof *pipeline->evaluators);
    pipeline->cores = zeroed_lines(options->cores * sizeof *pipeline->cores);
    if (pipeline->options.time_path && pipeline->evaluators && pipeline->cores ? populate(pipeline, error)
                                                                               : error_no_memory(error))
        return pipeline;
    pipeline_destroy(pipeline);
    return NULL;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    pipeline_drop_snapshot(pipeline);
    for (unsigned shard = 0; shard < pipeline->options.shards; shard++)
        shard_destroy(pipeline->shards[shard]);
    ruleset_destroy(pipeline->ruleset);
    chain_destroy(pipeline);
    for (unsigned number = 0; pipeline->cores && pipeline->evaluators && number < pipeline->options.cores; number++) {
        struct pipeline_core *core = &pipeline->cores[number];
        if (core->lane)
            lane_destroy(core->lane);
        free(core->lane);
        for (unsigned lane = 0; lane < pipeline->options.lanes; lane++)
            memory_release(core->inboxes[lane], ring_footprint(INBOX_BYTES));
        evaluator_destroy(&pipeline->evaluators[number]);
    }
    shared_sequencer_destroy(&pipeline->feeds);
    free((char *)pipeline->options.time_path);
    free(pipeline->evaluators);
    free(pipeline->cores);
    free(pipeline);
}

struct pipeline_core *pipeline_attach(struct pipeline *pipeline, unsigned number, const struct pipeline_sink *sink,
                                      struct counters *counters)
{
    struct pipeline_core *core = &pipeline->cores[number];
    core->sink = *sink;
    core->counters = counters;
    core->match_sink = (struct match_sink){core, notify, &counters->rule_limit, &counters->rule_late,
                                           pipeline->options.cores > 1 ? number + 1 : 0};
    return core;
}

bool pipeline_poll(struct pipeline_core *core, nanos now)
{
    bool busy = core->lane ? lane_poll(core, now) : helper_poll(&core->helper);
    busy |= exchange_poll(core);
    if (UNLIKELY(core->in_snapshot))
        snapshot_poll(core);
    return busy;
}

struct pipeline_progress pipeline_progress(const struct pipeline_core *core)
{
    struct pipeline_progress progress = core->progress;
    if (core->lane && core->number > 0 && !core->inboxes[0])
        progress.datagrams = UINT64_MAX; /* nothing of lane 0's comes its way */
    return progress;
}

void pipeline_export(struct pipeline_core *core, int partition, struct buffer *out)
{
    for (unsigned i = 0; i < core->shard_count; i++) {
        size_t opened = bytes_open_text64(out);
        shard_export(core->shards[i], core->pipeline->ruleset, partition, out);
        bytes_close_text64(out, opened);
    }
}

static bool import_shards(struct pipeline_core *core, struct text state, struct error *error)
{
    for (struct byte_reader in = {state}; in.rest.length;) {
        struct text of_one_shard = bytes_get_text64(&in);
        if (in.failed)
            return error_set(error, "the matcher's state is cut short");
        for (unsigned i = 0; i < core->shard_count; i++)
            if (!shard_import(core->shards[i], core->pipeline->ruleset, of_one_shard, error))
                return false;
    }
    return true;
}

bool pipeline_import(struct pipeline_core *core, struct text state, struct error *error)
{
    core->next_due = NANOS_MIN;
    chain_collect(core, false);
    bool imported = import_shards(core, state, error);
    chain_collect(core, true);
    return imported;
}
