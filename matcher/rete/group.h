/* The sliding window of one `groupBy` value, with its running aggregates. Each step is amortised O(1). */
#pragma once

#include "matcher/rete/state.h"

/* One event in a window: its time, then what each measure needs to forget it. */
struct sample {
    struct sample *newer;
    nanos time;
    _Alignas(16) char measures[];
};

struct group {
    struct entry entry;
    struct keyed_record keyed;
    struct sample *oldest, *newest;
    uint32_t count;
    uint32_t unsaved;             /* where a snapshot has noted the samples that it still needs; or 0 */
    nanos incomplete_until;       /* it lacks an event that a limit refused, and is silent until then */
    nanos last_time;              /* that the last event had of its own */
    struct value *previous;       /* the arguments of prev(), from the last event */
    _Alignas(16) char measures[]; /* then the key */
};

/* NULL, and counted, at a limit. */
struct group *group_create(struct shard *shard, struct node *node, struct key key);

/* Each takes one value for each measure. False when a limit refused all or part of the event. */
bool group_add_sample(struct shard *shard, struct node *node, struct group *group, nanos time,
                      const struct value *arguments);
bool group_set_previous(struct shard *shard, struct node *node, struct group *group, const struct value *arguments);

/* A result that lacks an event could be a false match, so this silences the group for a window. Groups made meanwhile
 * may lack one too, and are silenced likewise. `group` is NULL when it could not be made. */
void group_mark_incomplete(struct shard *shard, struct node *node, struct group *group);

/* Whether an event that the node lost may be in the group's window, or be the last that entered it. */
static inline bool group_lacks_lost_event(const struct node *node, const struct group *group, nanos now, nanos lost_at)
{
    return UNLIKELY(lost_at) &&
           (node->within != NANOS_MAX ? nanos_add(now, -node->within) : group->last_time) <= lost_at;
}

/* Before the oldest sample of a group with some `unsaved` is freed. In snapshot.c. */
void snapshot_keep_oldest_sample(struct shard *shard, const struct group *group);

/* What `group_add_sample` would need to add the sample again. A string borrows from the group. */
void sample_arguments(const struct node *node, const struct sample *sample, struct value *arguments);
