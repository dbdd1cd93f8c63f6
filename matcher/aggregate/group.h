/* The sliding window of one `groupBy` value, by time or by count, with its running aggregates. */
#pragma once

#include "matcher/aggregate/samples.h"

struct group {
    struct entry entry;
    struct keyed_record keyed;
    struct samples samples;
    nanos incomplete_until;      /* it lacks an event that a limit refused, and is silent until then */
    nanos last_time;             /* that the last event had of its own */
    struct value *previous;      /* the arguments of prev(), from the last event */
    _Alignas(16) char running[]; /* then the key */
};

/* NULL, and counted, at a limit. */
struct group *group_create(struct shard *shard, struct node *node, struct key key);

/* Takes one value for each measure. False when a limit refused it. */
bool group_set_previous(struct shard *shard, struct node *node, struct group *group, const struct value *arguments);

/* A result that lacks an event could be a false match, so this silences the group for a window. Groups made meanwhile
 * may lack one too, and are silenced likewise. `group` is NULL when it could not be made. */
void group_mark_incomplete(struct shard *shard, struct node *node, struct group *group);

/* The earliest time at which an event could be in the group's window, or be the last that entered it. */
static inline nanos group_start(const struct node *node, const struct group *group, nanos now)
{
    if (node->aggregation->events)
        return group->samples.count >= node->aggregation->events ? group->samples.oldest->time : NANOS_MIN;
    return node->within != NANOS_MAX ? nanos_add(now, -node->within) : group->last_time;
}

static inline bool group_lacks_lost_event(const struct node *node, const struct group *group, nanos now, nanos lost_at)
{
    return UNLIKELY(lost_at) && group_start(node, group, now) <= lost_at;
}

/* Before the oldest sample of a group with some `unsaved` is freed. In snapshot.c. */
void snapshot_keep_oldest_sample(struct shard *shard, const struct group *group);

/* ---- For an event that is entering any kind of window ---- */

/* The usual way to its group. With NULL, go on to `group_key_of`. */
static inline struct keyed_record *group_find_quickly(struct shard *shard, struct node *node, const struct held *event)
{
    if (node->needs_budget)
        node_pays(shard, node); /* for its arguments */
    return keyed_find_quickly(shard, node, event);
}

/* False, and counted, when it has none. */
static inline bool group_key_of(struct shard *shard, struct node *node, const struct scope *scope, struct key *key)
{
    bool known = node_may_run(shard, node) && key_of_list(shard, scope, node->keys, key);
    if (note_fault(shard, node)) {
        note_loss(shard, node);
        return false;
    }
    if (!known)
        tally(&state_of(shard, node)->skipped, 1);
    return known;
}

/* Into `shard->arguments`. False, and counted as a loss, when that faults. */
bool evaluate_arguments(struct shard *shard, struct node *node, const struct scope *scope);
