/* The control thread's side: the steps of matcher/writer.h, with the waits between them. */
#include "dataplane/pipeline/core.h"
#include "dataplane/pipeline/pipeline.h"
#include "dataplane/pipeline/saved_sequencer.h"

#include <malloc.h>

/* After a change this large, the memory that building it used is worth giving back. */
#define TRIM_RULES 10000

void pipeline_let_cores_run(struct pipeline *pipeline)
{
    if (pipeline->options.synchronize)
        pipeline->options.synchronize(pipeline->options.synchronize_context);
    else
        pipeline_poll(&pipeline->cores[0], NANOS_MIN);
}

static bool cores_have_caught_up(const struct pipeline *pipeline, const struct view *view)
{
    for (unsigned number = 0; number < pipeline->options.cores; number++) {
        const struct pipeline_core *core = &pipeline->cores[number];
        if (atomic_load_explicit(&core->settled, memory_order_acquire) != view->generation ||
            (core->lane && atomic_load_explicit(&core->lane->view_serial, memory_order_acquire) != view->serial))
            return false;
    }
    return true;
}

static void settle(struct pipeline *pipeline)
{
    do {
        while (!cores_have_caught_up(pipeline, ruleset_view(pipeline->ruleset)))
            pipeline_let_cores_run(pipeline);
        snapshot_before_unlinking(pipeline);
        ruleset_unlink(pipeline->ruleset);
        pipeline_let_cores_run(pipeline);
    } while (ruleset_collect(pipeline->ruleset));
}

static void do_compaction(struct pipeline *pipeline, struct compaction *compaction)
{
    pipeline_compaction_build(compaction);
    pipeline_compaction_finish(pipeline, compaction);
}

bool pipeline_change(struct pipeline *pipeline, const struct ruleset_change *change, struct error *error)
{
    if (!chain_prepare(pipeline, change, error))
        return false;
    snapshot_before_change(pipeline);
    bool applied = ruleset_apply(pipeline->ruleset, change, error);
    if (applied) {
        pipeline->dead_nodes = ruleset_dead_nodes(pipeline->ruleset);
        atomic_store_explicit(&pipeline->dead_generation, change->generation, memory_order_release);
    }
    settle(pipeline);
    if (change->table_edits.length)
        pipeline_trim_tables(pipeline, change->generation);
    struct compaction *quick = compaction_begin(pipeline->ruleset, true);
    if (quick)
        do_compaction(pipeline, quick);
    if (change->install_count + change->removal_count >= TRIM_RULES)
        malloc_trim(0);
    return applied;
}

uint32_t pipeline_oldest_tables(const struct pipeline_core *core)
{
    return atomic_load_explicit(&core->lane->oldest_tables, memory_order_acquire);
}

void pipeline_trim_tables(struct pipeline *pipeline, uint32_t generation)
{
    for (unsigned number = 0; number < pipeline->options.lanes; number++) {
        uint32_t needed = pipeline_oldest_tables(&pipeline->cores[number]);
        generation = LESSER(generation, needed);
    }
    if (ruleset_trim_tables(pipeline->ruleset, generation))
        settle(pipeline);
}

bool pipeline_share_table(struct pipeline *pipeline, const struct table_version *version, struct error *error)
{
    bool shared = ruleset_share_table(pipeline->ruleset, version, error);
    settle(pipeline);
    return shared;
}

bool pipeline_resume_feeds(struct pipeline *pipeline, struct text saved, struct error *error)
{
    return !pipeline->feeds.sequencer || sequencer_load(pipeline->feeds.sequencer, saved, error);
}

struct ruleset *pipeline_ruleset(struct pipeline *pipeline)
{
    return pipeline->ruleset;
}

struct compaction *pipeline_compaction_begin(struct pipeline *pipeline)
{
    return compaction_begin(pipeline->ruleset, false);
}

void pipeline_compaction_build(struct compaction *compaction)
{
    if (compaction_build(compaction) >= TRIM_RULES)
        malloc_trim(0);
}

void pipeline_compaction_finish(struct pipeline *pipeline, struct compaction *compaction)
{
    compaction_finish(pipeline->ruleset, compaction);
    settle(pipeline);
}

void pipeline_compact(struct pipeline *pipeline)
{
    for (struct compaction *compaction; (compaction = pipeline_compaction_begin(pipeline));)
        do_compaction(pipeline, compaction);
}
