#include "matcher/aggregate/offer.h"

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

void offer_to_rules(struct offer *offer)
{
    if (UNLIKELY(offer->node->aggregation->tests_lists) && !make_lists(offer)) {
        offer->is_wanted = true;
        return;
    }
    CHAIN_EACH (outlet, &offer->node->outlets)
        offer_to_rule(offer, node_of(outlet));
}
