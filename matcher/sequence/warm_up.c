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

void warm_up_begin(const struct ruleset *ruleset, uint32_t after, uint32_t until, nanos time)
{
    CHAIN_EACH (listed, &ruleset->network.counters) {
        struct node *counter = counter_of(listed);
        if (counter->outlet.since <= after)
            return;
        /* The rule has seen everything only from when the last lane took it up. */
        for (nanos began = counter->counter.began; counter->outlet.since <= until && began < time;)
            if (atomic_compare_exchange_weak(&counter->counter.began, &began, time))
                break;
    }
}
