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

static void do_upkeep(struct pipeline *pipeline, struct upkeep *upkeep)
{
    pipeline_upkeep_build(upkeep);
    pipeline_upkeep_finish(pipeline, upkeep);
}

bool pipeline_change(struct pipeline *pipeline, const struct ruleset_change *change, struct error *error)
{
    snapshot_before_change(pipeline);
    bool applied = ruleset_apply(pipeline->ruleset, change, error);
    if (applied) {
        pipeline->dead_nodes = ruleset_dead_nodes(pipeline->ruleset);
        atomic_store_explicit(&pipeline->dead_generation, change->generation, memory_order_release);
    }
    settle(pipeline);
    struct upkeep *quick = upkeep_begin(pipeline->ruleset, true);
    if (quick)
        do_upkeep(pipeline, quick);
    if (change->install_count + change->removal_count >= TRIM_RULES)
        malloc_trim(0);
    return applied;
}

bool pipeline_resume_feeds(struct pipeline *pipeline, struct text saved, struct error *error)
{
    return !pipeline->feeds.sequencer || sequencer_load(pipeline->feeds.sequencer, saved, error);
}

struct ruleset *pipeline_ruleset(struct pipeline *pipeline)
{
    return pipeline->ruleset;
}

struct upkeep *pipeline_upkeep_begin(struct pipeline *pipeline)
{
    return upkeep_begin(pipeline->ruleset, false);
}

void pipeline_upkeep_build(struct upkeep *upkeep)
{
    if (upkeep_build(upkeep) >= TRIM_RULES)
        malloc_trim(0);
}

void pipeline_upkeep_finish(struct pipeline *pipeline, struct upkeep *upkeep)
{
    upkeep_finish(pipeline->ruleset, upkeep);
    settle(pipeline);
}

void pipeline_upkeep(struct pipeline *pipeline)
{
    for (struct upkeep *upkeep; (upkeep = pipeline_upkeep_begin(pipeline));)
        do_upkeep(pipeline, upkeep);
}
