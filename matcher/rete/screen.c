/* Finds the probes of a run that will have no result, as most do not. The way from a key to its join's tests is a chain
 * of cache misses. Each loop here takes all the probes one link further, so that those misses overlap. */
#include "matcher/rete/prefetch.h"
#include "matcher/rete/run_event.h"

struct probe {
    const struct bucket *bucket;
    const struct node *guest;
};

/* Returns those that have found a bucket. */
static burst_set find_buckets(const struct run_event *events, burst_set set, struct probe *probes, struct node **joins)
{
    BURST_EACH (i, set) {
        const struct run_event *event = &events[i];
        const struct bucket *bucket = (struct bucket *)records_find(&event->shard->records, event->host, event->key);
        joins[i] = NULL;
        if (!bucket) {
            set ^= burst_only(i);
            continue;
        }
        probes[i] = (struct probe){bucket, event->host == event->node ? bucket->feeder : event->node};
        fetch_lines(probes[i].guest, 0, 2);
        __builtin_prefetch(bucket->tokens);
    }
    return set;
}

/* The ARM, if the bucket has one single event, which only time can take out of it, and there is one join to test. */
static ALWAYS_INLINE const struct node *lone_arm(const struct probe *probe, uint32_t generation)
{
    const struct bucket *bucket = probe->bucket;
    const struct node *feeder = bucket->feeder, *arm = first_below(probe->guest);
    bool is_lone = !bucket->next && bucket->count == 1 && !bucket->is_indexed && feeder->outlet.kind == OUTLET_FEEDER &&
                   feeder->width == 1 && !feeder->has_cutoffs && !feeder->consumer &&
                   outlet_is_live(&feeder->outlet, generation) && arm && arm->outlet.kind == OUTLET_ARM &&
                   !atomic_load_explicit(&arm->outlet.next, memory_order_relaxed);
    return LIKELY(is_lone) ? arm : NULL;
}

static ALWAYS_INLINE bool pair_fails(const struct run_event *event, const struct probe *probe, uint32_t generation,
                                     struct node **payer)
{
    const struct node *arm = lone_arm(probe, generation);
    if (!arm)
        return false;
    const struct held *held = probe->bucket->tokens->events[0];
    const struct node *join = *payer = arm->target;
    if (UNLIKELY(!node_sees_in(generation, join, generation) ||
                 nanos_add(held->time, probe->bucket->feeder->within) < event->time))
        return false;
    struct scope scope;
    scope.rows[arm->probes_from_left] = held->values;
    scope.rows[!arm->probes_from_left] = event->planned->row.values;
    return comparisons_decide(node_comparisons(join), join->comparison_count, &scope) == DECIDED_FALSE;
}

static void fetch_for_matches(const struct run_event *events, burst_set set, struct node *const *joins)
{
    BURST_EACH (i, set)
        if (joins[i])
            fetch_below(events[i].shard, joins[i]);
    BURST_EACH (i, set) {
        const struct node *below = joins[i] ? first_below(joins[i]) : NULL;
        if (below && below->outlet.kind == OUTLET_TERMINAL)
            fetch_lines(below->terminal.rule, 0, 3);
    }
}

burst_set probes_screen(const struct run_event *events, burst_set set, uint32_t generation, struct node **joins)
{
    struct probe probes[BURST_SET_SIZE];
    burst_set found = find_buckets(events, set, probes, joins), others = 0;
    BURST_EACH (i, found)
        fetch_join(events[i].shard, probes[i].guest);
    BURST_EACH (i, found)
        others |= (burst_set)!pair_fails(&events[i], &probes[i], generation, &joins[i]) << i;
    fetch_for_matches(events, others, joins);
    return set & ~others;
}
