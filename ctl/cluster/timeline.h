/* Every version that a rule with state has had, and every catalog, by generation. A partition's owner needs the past as
 * well as the present, since it reads on from a checkpoint. One thread adds; any may read. */
#pragma once

#include "dataplane/pipeline/pipeline.h"

struct timeline;

struct timeline *timeline_create(struct error *error);
void timeline_free(struct timeline *timeline);

/* A generation's calls come together, each may be repeated, and `timeline_reach` is the last. */
bool timeline_add_catalog(struct timeline *timeline, uint32_t generation, const struct catalog *catalog,
                          struct error *error);
/* Ends the rule's present version, if the timeline has one from before this generation. */
void timeline_end_rule(struct timeline *timeline, uint64_t id, uint32_t generation);
/* After `timeline_end_rule`. Copies the name, owner and program. With `takes_over`, it gets the state of any version
 * that its generation ended. */
bool timeline_add_rule(struct timeline *timeline, const struct rule_install *rule, struct text owner, bool takes_over,
                       struct error *error);
void timeline_reach(struct timeline *timeline, uint32_t generation);

uint32_t timeline_reached(const struct timeline *timeline);
/* The latest generation that changed anything here. */
uint32_t timeline_last_change(const struct timeline *timeline);
/* The newest. Only for the thread that adds. */
const struct catalog *timeline_catalog(const struct timeline *timeline);

/* Visits the versions that are live in a generation. False as soon as `visit` is. */
bool timeline_each_live(struct timeline *timeline, uint32_t generation,
                        bool (*visit)(void *context, const struct rule_install *rule), void *context);
/* Whether the rule has state in any generation from `from` to `to`, which has been reached. */
bool timeline_has_state(struct timeline *timeline, uint64_t id, uint32_t from, uint32_t to);
/* The latest generation up to `to` that ended a version, or 0. */
uint32_t timeline_last_ending(struct timeline *timeline, uint32_t to);
/* How the state of rules that join a chain gets from all the partitions to the chain's. Each call may wait. */
struct handoff_channel {
    unsigned partition, partitions;
    void *context;
    /* It may be given again, after a restart, and is then the same. */
    bool (*give)(void *context, uint32_t generation, unsigned to, struct text state, struct error *error);
    /* Appends what that partition has given this one. */
    bool (*take)(void *context, uint32_t generation, unsigned from, struct buffer *state, struct error *error);
};

/* Takes a one-core pipeline from one generation that has been reached to a later one; from 0 when it is new. With no
 * channel, the pipeline must be new and is to get its state from a checkpoint. */
bool timeline_apply(struct timeline *timeline, struct pipeline *pipeline, struct pipeline_core *core, uint32_t from,
                    uint32_t to, const struct handoff_channel *channel, struct error *error);
/* The owner of a rule that `timeline_apply` installed. */
struct text timeline_owner(const struct notification *notification);
