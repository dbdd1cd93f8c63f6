/* Windows that close: hopping ones (tumbling included), sessions and batches. A node keeps its groups in a heap by
 * deadline, with one timer for the earliest. An event does not touch the heap; a group that comes to the top with an
 * outdated place goes back in. */
#pragma once

#include "matcher/aggregate/pane.h"

void closing_take(struct shard *shard, struct node *node, const struct tuple *tuple);
/* Fires the windows whose deadline is `due`, in the order of the events that entered them last. */
void closing_fire(struct shard *shard, struct node *node, nanos due);
/* The oldest entry of a node is always a group. Its panes and items go with it. */
void closing_drop(struct shard *shard, struct node *node, struct entry *entry);

/* NULL, and counted, at a limit. `deadline` may be too early, and is not used for a batch. */
struct closing_group *closing_group_create(struct shard *shard, struct node *node, struct key key, nanos deadline);
/* Silences the windows that an event at this moment would be in. `group` is NULL when it could not be made. */
void closing_mark_incomplete(struct shard *shard, struct node *node, struct closing_group *group);

/* The start of the step that `time` is in. */
static inline nanos step_start(nanos time, nanos every)
{
    nanos into = time % every;
    return nanos_add(time, -(into < 0 ? into + every : into));
}

static inline nanos step_deadline(nanos time, nanos every)
{
    return nanos_add(step_start(time, every), every - 1);
}

/* The deadline of the last hopping window that has the pane with this start. */
static inline nanos last_deadline(const struct node *node, nanos start)
{
    return nanos_add(start, node->within - 1);
}

/* Until when the group lacks an event that a limit refused, or that its node lost. */
static inline nanos closing_incomplete_until(const struct node *node, const struct closing_group *group, nanos lost_at)
{
    return lost_at ? GREATER(group->incomplete_until, nanos_add(lost_at, node->within)) : group->incomplete_until;
}
