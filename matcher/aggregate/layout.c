#include "matcher/aggregate/layout.h"

#include "matcher/aggregate/aggregation.h"
#include "matcher/aggregate/thresholds.h"

void windows_note_other_rules(struct rete *network, struct node *node)
{
    if (node->aggregation->has_other_rules)
        return;
    node->aggregation->has_other_rules = true;
    node->aggregation->next_with_other_rules = network->windows_with_other_rules;
    network->windows_with_other_rules = node;
}

void windows_index_rules(struct rete *network)
{
    while (network->windows_with_other_rules) {
        struct node *node = network->windows_with_other_rules;
        struct aggregation *aggregation = node->aggregation;
        network->windows_with_other_rules = aggregation->next_with_other_rules;
        aggregation->has_other_rules = false;
        struct thresholds *old = atomic_exchange(&aggregation->thresholds, thresholds_build(node));
        if (old) {
            old->next_stale = network->stale_thresholds;
            network->stale_thresholds = old;
        }
    }
}

void windows_free_old_indexes(struct rete *network)
{
    while (network->stale_thresholds) {
        struct thresholds *stale = network->stale_thresholds;
        network->stale_thresholds = stale->next_stale;
        free(stale);
    }
}
