/* The events of a window that slides. Sums are the most common measure by far, and so skip the dispatch. */
#pragma once

#include "matcher/aggregate/measure.h"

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
static inline bool samples_add(struct shard *shard, const struct node *node, const struct aggregation *aggregation,
                               struct samples *samples, char *running, nanos time, const struct value *arguments)
{
    struct sample *sample = state_alloc(shard, node, sizeof *sample + aggregation->sample_size, 0);
    if (!sample)
        return false;
    *sample = (struct sample){NULL, time};
    *(samples->newest ? &samples->newest->newer : &samples->oldest) = sample;
    samples->newest = sample;
    samples->count++;
    tally(&state_of(shard, node)->held, 1);

    bool whole = true;
    for (unsigned i = 0; i < aggregation->measure_count; i++) {
        const struct measure *measure = &aggregation->measures[i];
        void *own = running + measure->in_group, *kept = sample->kept + measure->in_sample;
        whole &= LIKELY(measure->kind == MEASURE_SUM)
                     ? sum_enter(shard, node, own, kept, &arguments[i])
                     : measure_enter(shard, node, measure, own, kept, &arguments[i], ++shard->last_serial);
    }
    return whole;
}

static ALWAYS_INLINE void samples_remove_oldest(struct shard *shard, const struct node *node,
                                                const struct aggregation *aggregation, struct samples *samples,
                                                char *running, bool discards)
{
    struct sample *sample = samples->oldest;
    for (unsigned i = 0; i < aggregation->measure_count; i++) {
        const struct measure *measure = &aggregation->measures[i];
        void *own = running + measure->in_group, *kept = sample->kept + measure->in_sample;
        if (LIKELY(measure->kind == MEASURE_SUM))
            sum_change(own, kept, -1);
        else
            (discards ? measure_discard : measure_leave)(shard, node, measure, own, kept);
    }
    samples->oldest = sample->newer;
    if (!samples->oldest)
        samples->newest = NULL;
    samples->count--;
    tally(&state_of(shard, node)->held, -1);
    state_free(shard, node, sample, 0);
}

static inline void samples_forget_oldest(struct shard *shard, const struct node *node,
                                         const struct aggregation *aggregation, struct samples *samples, char *running)
{
    samples_remove_oldest(shard, node, aggregation, samples, running, false);
}

/* Frees all that the samples and measures have taken. */
static inline void samples_free(struct shard *shard, const struct node *node, const struct aggregation *aggregation,
                                struct samples *samples, char *running)
{
    while (samples->oldest)
        samples_remove_oldest(shard, node, aggregation, samples, running, true);
    for (unsigned i = 0; i < aggregation->measure_count; i++)
        measure_release(shard, node, &aggregation->measures[i], running + aggregation->measures[i].in_group);
}

/* `previous` has the values of MEASURE_PREVIOUS, or is NULL. Lists are left unknown. */
static inline void samples_results(const struct aggregation *aggregation, const struct samples *samples,
                                   const char *running, const struct value *previous, struct value *results)
{
    for (unsigned i = 0; i < aggregation->result_count; i++) {
        const struct aggregate_result *result = &aggregation->results[i];
        const struct measure *measure = &aggregation->measures[result->measure];
        if (result->op == EXPR_COUNT)
            results[i] = value_int((int64_t)samples->count);
        else if (measure->kind == MEASURE_SUM)
            results[i] = sum_result((const void *)(running + measure->in_group), result->op == EXPR_AVG);
        else if (measure->kind == MEASURE_PREVIOUS)
            results[i] = previous ? previous[measure->in_group] : value_unknown();
        else
            results[i] = measure_result(result, running + measure->in_group);
    }
}
