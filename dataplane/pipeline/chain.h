/* Rules that feed rules. Shards put what their rules emit aside. One core takes the emissions of a depth, puts them in
 * the order that the language fixes, and routes them as a lane does its input.
 *
 * A pipeline of one core does that step by step (steps.c). Several cores do it in rounds (rounds.c). */
#pragma once

#include "dataplane/pipeline/options.h"
#include "matcher/rete/depths.h"
#include "matcher/router.h"
#include "matcher/view.h"

struct delivery;
struct ruleset_change;

/* What each core with shards has, from when the first rule that emits is added. */
struct chaining {
    unsigned depth; /* the greatest among the rules that emit */
    struct emissions emissions;

    /* For the core that routes. */
    struct router router;
    struct search *searches[2]; /* for depth 1, and for the deeper ones that may be routed in the midst of it */
    uint32_t routed_segment;    /* of the emission that it is routing */

    /* With one core. */
    arrival_fn *deliver; /* the lane's own way to its shards */
    bool in_burst, in_step, is_catching_up;
    const struct emission *last_routed; /* of depth 1, meanwhile */

    /* For rounds. */
    bool is_draining;
    struct arena picked; /* an arrival's activations of one depth */
    struct delivery *deliveries[CHAIN_MAX_DEPTH + 1],
        **delivery_ends[CHAIN_MAX_DEPTH + 1]; /* by their emitters' depth */
    const struct delivery *undelivered[CHAIN_MAX_DEPTH + 1];
    uint64_t ring_starts[PIPELINE_MAX_CORES];
    nanos shard_starts[PIPELINE_MAX_SHARDS];
    uint64_t begun; /* the last pass that it has */
    CACHE_ALIGNED _Atomic uint64_t finished;
};

/* What a lane knows of the marks that it sends while there are rounds. */
struct marking {
    bool is_on, has_unmarked, is_due;
    nanos time;
    uint64_t datagrams;
    size_t unmarked[PIPELINE_MAX_CORES]; /* bytes, to each core */
    _Atomic nanos worked_at;             /* when it last sent more than the time */
};

/* ---- steps.c ---- */

/* For the control thread, before a change: makes what rules that emit will need. */
bool chain_prepare(struct pipeline *pipeline, const struct ruleset_change *change, struct error *error);
void chain_destroy(struct pipeline *pipeline);

/* For one of several lanes, when rules emit in the new generation or in the last. They agree on a time after all their
 * input so far, and each goes on under the old rules until then. True, with the clock at that time, once it has come.
 */
bool chain_may_change(struct pipeline_core *lane, uint32_t generation, nanos now, bool may_pause);
/* For a lane that has just taken up a generation, when rules emit in it or in the last. */
void chain_announce(struct pipeline_core *core);
/* The core's shards go on in this shape. They have finished all steps so far. */
void chain_reshape(struct pipeline_core *core, struct chain_shape shape);
/* Whether what the core's shards do counts as a step. An import does not. */
void chain_collect(struct pipeline_core *core, bool collects);

/* Routes the emissions of one depth, which may be in any order. */
void chain_route(struct pipeline_core *core, const struct view *view, unsigned depth, struct emission *emissions);
/* With one core, the steps of a burst may be left unfinished while they reach only rules of depth 1. This finishes
 * them. */
void chain_catch_up(struct pipeline_core *core);
/* With one core: takes a step for each instant before `time` that has deadlines. */
void chain_fire_deadlines(struct pipeline_core *core, nanos time);

/* ---- rounds.c ---- */

bool rounds_create(struct pipeline *pipeline, struct error *error);
void rounds_destroy(struct pipeline *pipeline);

/* Ends the lane's burst with a mark, or sends one if the time that has passed matters. */
void rounds_mark(struct pipeline_core *lane, nanos time, uint64_t datagrams);
/* Between two events, so that no burst fills a ring before a round can end. The context is the lane's core. */
void rounds_mark_if_due(void *context);
/* Whether a message of this size may go to the core within this step. It is then counted. One that only says that the
 * event is lost has more room. */
bool rounds_admit(struct marking *marking, unsigned core, size_t size, bool is_lost);

/* An `arrival_fn` for emitted events. */
void rounds_deliver(void *context, unsigned shard, const struct arrival *arrival);
/* What the core reports from now on is of this part of the round. */
void rounds_enter_segment(struct pipeline_core *core, uint32_t segment);
/* In place of reading the rings as they come. False when the core could only wait. */
bool rounds_poll(struct pipeline_core *core);
