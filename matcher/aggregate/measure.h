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

static inline bool sum_enter(struct shard *shard, const struct node *node, struct running_sum *sum, struct value *kept,
                             const struct value *argument)
{
    bool allowed = argument->kind != VALUE_DOUBLE || sum->doubles || sum_allow_doubles(shard, node, sum);
    *kept = allowed && value_is_number(argument) ? *argument : value_unknown();
    sum_change(sum, kept, 1);
    return allowed;
}
