/* How the pipeline makes and changes a ruleset. A change, or a compaction, goes through these steps:
 *
 *   1. `ruleset_apply` or `compaction_finish` publishes a view.
 *   2. The caller waits until every lane has taken it up, and every shard has reclaimed `ruleset_dead_nodes`.
 *   3. `ruleset_unlink`; the caller waits for every reader to pass a quiet point; `ruleset_collect`. */
#pragma once

#include "matcher/change.h"
#include "matcher/expr/eval.h"
#include "matcher/view.h"

struct ruleset;

struct ruleset_options {
    unsigned shard_count;
    bool prefilter;
    struct evaluator *evaluators; /* one for each core; the ruleset keeps their scan scratch large enough */
    unsigned evaluator_count;
    bool never_emits;        /* it only finds the partitions that need an event */
    const char *time_path;   /* of the event clock; NULL under the arrival clock */
    const char *source_path; /* the attribute that names an event's source; NULL or empty for none */
};

struct ruleset *ruleset_create(const struct ruleset_options *options, struct error *error);
/* Destroy the shards first. */
void ruleset_destroy(struct ruleset *ruleset);

/* For any thread. */
const struct view *ruleset_view(const struct ruleset *ruleset);

/* After a failure no view is published and no shard has state to reclaim, but step 3 is still due. */
bool ruleset_apply(struct ruleset *ruleset, const struct ruleset_change *change, struct error *error);
struct node *ruleset_dead_nodes(const struct ruleset *ruleset);
void ruleset_unlink(struct ruleset *ruleset);
/* True when it has published a leaner view, so that the steps are due once more. */
bool ruleset_collect(struct ruleset *ruleset);

struct compaction;

/* NULL when there is nothing to do, or when `quick_only` and it could take more than a few milliseconds. */
struct compaction *compaction_begin(struct ruleset *ruleset, bool quick_only);
/* Safe on any thread, while the ruleset changes. Returns how many alphas it went through. */
size_t compaction_build(struct compaction *compaction);
void compaction_finish(struct ruleset *ruleset, struct compaction *compaction);
