#include "matcher/sequence/warm_up.h"

#include "matcher/ruleset_inside.h"

static struct node *counter_of(struct outlet *listed)
{
    return CONTAINER_OF(listed, struct node, counter.listed);
}

bool warm_up_is_due(const struct ruleset *ruleset, uint32_t after)
{
    struct outlet *newest = atomic_load_explicit(&ruleset->network.counters, memory_order_acquire);
    return newest && counter_of(newest)->outlet.since > after;
}

void warm_up_begin(const struct ruleset *ruleset, uint32_t after, uint32_t until, nanos time, uint32_t snapshot)
{
    CHAIN_EACH (listed, &ruleset->network.counters) {
        struct node *counter = counter_of(listed);
        if (counter->outlet.since <= after)
            return;
        if (counter->outlet.since > until)
            continue;
        if (counter->counter.began == NANOS_MIN)
            counter->counter.began_after = snapshot;
        /* The rule has seen everything only from when the last lane took it up. */
        for (nanos began = counter->counter.began; began < time;)
            if (atomic_compare_exchange_weak(&counter->counter.began, &began, time))
                break;
    }
}
