/* Measures that values enter and leave one by one. Each has a *running* part, which starts zeroed, and a part that is
 * *kept* for each value. Every step is amortised O(1), or O(log n) for a percentile or a frequency. Memory is charged
 * to `node`, and whatever returns false has run into a limit, which is counted. */
#pragma once

#include "matcher/aggregate/aggregation.h"
#include "matcher/aggregate/heap.h"
#include "matcher/aggregate/moments.h"
#include "matcher/aggregate/sum.h"
#include "matcher/rete/state.h"

size_t measure_running_size(const struct measure *measure);
size_t measure_kept_size(const struct measure *measure);

/* `order` rises from one value to the next. After a failure the value must still leave. */
bool measure_enter(struct shard *shard, const struct node *node, const struct measure *measure, void *running,
                   void *kept, const struct value *argument, uint64_t order);
/* Only the oldest value may leave a minimum or a maximum. */
void measure_leave(struct shard *shard, const struct node *node, const struct measure *measure, void *running,
                   void *kept);
/* Quicker, for when all the values are leaving and no result will be asked for. */
void measure_discard(struct shard *shard, const struct node *node, const struct measure *measure, void *running,
                     void *kept);
/* Once they have all left. */
void measure_release(struct shard *shard, const struct node *node, const struct measure *measure, void *running);

/* What would enter again as `kept` did. A string borrows from the measure. */
struct value measure_argument(const struct measure *measure, const void *kept);

/* Unknown for a list, which costs more and so is left to `measures_make_lists`. */
struct value measure_result(const struct aggregate_result *result, const void *running);
/* Puts the results that are lists in their places, and their members in the evaluator's scratch. The node pays for
 * their length, and the evaluator faults if it cannot. `running` is that of all the measures. */
void measures_make_lists(struct shard *shard, const struct node *node, const struct aggregation *aggregation,
                         char *running, struct value *results);

/* ---- For MEASURE_FREQUENCIES, where one kept part may stand for several equal values ---- */

/* The part that was last kept for this value, or NULL. */
void *frequency_find(struct shard *shard, void *running, const struct value *argument);
void frequency_repeat(void *running, void *kept, uint64_t times);
uint64_t frequency_times(const void *kept);

/* ---- Parts that panes use too ---- */

/* Makes `*kept`, which is unknown or an earlier copy, a copy of a string, list or object. */
bool value_keep_borrowed(struct shard *shard, const struct node *node, struct value *kept, const struct value *value);

/* The same for any value. Keeping an unknown one frees the last. */
static inline bool value_keep(struct shard *shard, const struct node *node, struct value *kept,
                              const struct value *value)
{
    if (value->kind >= VALUE_STRING || kept->kind >= VALUE_STRING)
        return value_keep_borrowed(shard, node, kept, value);
    *kept = *value;
    return true;
}

bool sum_allow_doubles(struct shard *shard, const struct node *node, struct running_sum *sum);
/* Makes or widens `*moments`. */
bool moments_allow(struct shard *shard, const struct node *node, struct moments **moments, struct limb_range range);

/* ---- For a window that slides ---- */

/* One event: its time, then what each measure needs to forget it. */
struct sample {
    struct sample *newer;
    nanos time;
    _Alignas(16) char kept[];
};

/* Zeroed, it is empty. Each call is given the same `running`, of the aggregation's `running_size` and aligned to 16. */
struct samples {
    struct sample *oldest, *newest;
    uint32_t count;
    uint32_t unsaved; /* of a group: where a snapshot has noted the samples that it still needs; or 0 */
};

/* Takes one argument for each measure. False when a limit refused all or part of the event. */
bool samples_add(struct shard *shard, const struct node *node, const struct aggregation *aggregation,
                 struct samples *samples, char *running, nanos time, const struct value *arguments);
void samples_forget_oldest(struct shard *shard, const struct node *node, const struct aggregation *aggregation,
                           struct samples *samples, char *running);
/* Frees all that the samples and measures have taken. */
void samples_free(struct shard *shard, const struct node *node, const struct aggregation *aggregation,
                  struct samples *samples, char *running);
/* `previous` has the values of MEASURE_PREVIOUS, or is NULL. Lists are left unknown. */
void samples_results(const struct aggregation *aggregation, const struct samples *samples, const char *running,
                     const struct value *previous, struct value *results);
