#include "matcher/aggregate/offer.h"

#include "matcher/aggregate/thresholds.h"

static NO_INLINE bool make_lists(struct offer *offer)
{
    if (offer->lists == LISTS_UNMADE) {
        measures_make_lists(offer->shard, offer->node, offer->node->aggregation, offer->running, offer->results);
        offer->lists = note_fault(offer->shard, offer->node) ? LISTS_FAULTED : LISTS_MADE;
    }
    return offer->lists == LISTS_MADE;
}

/* False when the rule's `having` is known not to hold. */
static ALWAYS_INLINE bool offer_to_rule(struct offer *offer, struct node *terminal)
{
    struct shard *shard = offer->shard;
    if (!outlet_is_live(&terminal->outlet, offer->generation) || terminal->version > offer->tuple->generation)
        return true;
    enum verdict verdict = node_test(shard, terminal, offer->scope);
    if (verdict == VERDICT_FAILED)
        return false;
    offer->is_wanted = true;
    if (verdict == VERDICT_PASSED &&
        (LIKELY(!offer->node->aggregation->has_lists) || terminal_is_silent(shard, terminal, keyed_key(offer->group)) ||
         make_lists(offer)))
        terminal_take(shard, terminal, offer->tuple, offer->results);
    return true;
}

/* Returns how many it went through. */
static size_t offer_in_order(struct offer *offer, const struct threshold *from, size_t count, ptrdiff_t step,
                             bool stops_at_failure)
{
    size_t done = 0;
    while (done < count && (offer_to_rule(offer, from[(ptrdiff_t)done++ * step].terminal) || !stops_at_failure))
        continue;
    return done;
}

static NO_INLINE void offer_by_index(struct offer *offer, const struct thresholds *index)
{
    for (const struct series *series = index->series; series < index->series + index->series_count; series++) {
        enum series_ends ends;
        struct threshold_range rules = series_narrow(offer->shard, series, offer->scope, &ends);
        size_t count = (size_t)(rules.end - rules.first);
        if (ends != HOLDS_AT_GREATEST)
            count -= offer_in_order(offer, rules.first, count, 1, ends != HOLDS_ANYWHERE);
        if (count && ends != HOLDS_AT_LEAST)
            offer_in_order(offer, rules.end - 1, count, -1, true);
    }
    if (index->loose.first < index->loose.end)
        offer_in_order(offer, index->loose.first, (size_t)(index->loose.end - index->loose.first), 1, false);
}

void offer_to_rules(struct offer *offer)
{
    if (UNLIKELY(offer->node->aggregation->tests_lists) && !make_lists(offer)) {
        offer->is_wanted = true;
        return;
    }
    /* Acquire: an index is whole before it is published. */
    const struct thresholds *index = atomic_load_explicit(&offer->node->aggregation->thresholds, memory_order_acquire);
    if (index) {
        offer_by_index(offer, index);
        return;
    }
    CHAIN_EACH (outlet, &offer->node->outlets)
        offer_to_rule(offer, node_of(outlet));
}
