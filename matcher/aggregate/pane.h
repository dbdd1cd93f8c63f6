/* What a window that closes holds for one `groupBy` value.
 *
 * A *pane* stands for the events of one step of a hopping window, so all the windows that overlap share it; the other
 * kinds of window have a single pane. It has a summary for each sum, extreme, first and last, and the event that
 * entered it last. Measures that need more have an *item* for each value, or for each different value.
 *
 * A pane goes as soon as the last window that has it has fired. So the next window to fire is always all that the
 * group holds, and its results are kept running. Groups, panes and items are each an entry of the node, so a snapshot
 * takes them one at a time. */
#pragma once

#include "matcher/aggregate/measure.h"

struct part {
    struct entry entry;
    enum part_kind {
        PART_GROUP,
        PART_PANE,
        PART_ITEM
    } kind;
};

struct closing_group {
    struct part part;
    /* Among the node's groups: its deadline, then the sequence of its last event. Either may be out of date, and is
     * then too early. */
    struct heap_node turn;
    struct heap_node *by_start, *by_recency; /* its panes */
    nanos incomplete_until;                  /* as for a node; NANOS_MIN for never */
    struct keyed_record keyed;
    struct pane *newest; /* by its start. NULL only after a limit */
    uint64_t count;
    bool is_idle;                /* no rule wants its windows as they are, so its deadline is when a pane goes */
    _Alignas(16) char running[]; /* then the key */
};

struct pane {
    struct part part;
    struct closing_group *group;
    struct record record;                  /* by group and start, where there are many panes */
    struct heap_node by_start, by_recency; /* the values are its start, and the sequence of `last` */
    nanos start;                           /* 0 unless the window hops */
    struct held *copy;                     /* has the values of `last` */
    /* The event that entered last. Where rules read only its key, the next changes this and leaves the copy. */
    struct held last;
    bool may_keep_copy;
    uint64_t count;
    nanos first_time, last_time;
    _Alignas(16) char parts[]; /* for each measure: a summary, or `struct items` */
};

struct item {
    struct part part;
    struct pane *pane;
    struct item *newer;
    uint64_t sequence : 56, measure : 8;
    _Alignas(16) char kept[];
};

struct items {
    struct item *oldest, *newest;
    uint64_t count;
};

size_t pane_part_size(const struct aggregation *aggregation, const struct measure *measure);

/* Whatever returns NULL or false here has run into a limit, which is counted. */

struct pane *pane_create(struct shard *shard, struct node *node, struct closing_group *group, nanos start,
                         struct held *event);
/* NULL when there is none. */
struct pane *pane_find(const struct shard *shard, const struct closing_group *group, nanos start);
/* `time` decides which event is the first and which the last. Unless the aggregation `takes_attributes`, the shard's
 * `arguments` must be the event's. */
bool pane_enter(struct shard *shard, struct node *node, struct pane *pane, struct held *event, nanos time);
/* Takes the group's oldest pane out of its results, and frees it. */
void pane_drop_oldest(struct shard *shard, struct node *node, struct closing_group *group);
/* Frees them all, and what the group's measures have taken. */
void panes_free(struct shard *shard, struct node *node, struct closing_group *group);

/* For a group with some pane. Lists are left unknown. */
void panes_results(const struct aggregation *aggregation, const struct closing_group *group, nanos window_start,
                   struct value *results);

static inline struct pane *oldest_pane(const struct closing_group *group)
{
    return CONTAINER_OF(group->by_start, struct pane, by_start);
}

static inline struct held *pane_last(const struct pane *pane)
{
    return pane->last.emitted ? pane->copy : (struct held *)&pane->last; /* a lineage follows its event */
}

static inline struct held *last_entered(const struct closing_group *group)
{
    return pane_last(CONTAINER_OF(group->by_recency, struct pane, by_recency));
}

/* ---- For an import, which adds whole summaries to a new pane ---- */

bool pane_add_sum(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                  const struct running_sum *sum);
bool pane_add_moments(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                      const struct moments *moments);
void pane_add_extreme(const struct node *node, struct pane *pane, const struct measure *measure,
                      const struct value *number, uint64_t sequence);
/* `times` is 1, except for a frequency. */
bool pane_add_item(struct shard *shard, struct node *node, struct pane *pane, const struct measure *measure,
                   const struct value *argument, uint64_t sequence, uint64_t times);
