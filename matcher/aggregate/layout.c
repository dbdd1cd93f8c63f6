#include "matcher/aggregate/layout.h"

#include "matcher/aggregate/aggregation.h"
#include "matcher/aggregate/thresholds.h"

void windows_note_other_rules(struct window_indexes *indexes, struct node *node)
{
    if (node->aggregation->has_other_rules)
        return;
    node->aggregation->has_other_rules = true;
    node->aggregation->next_with_other_rules = indexes->with_other_rules;
    indexes->with_other_rules = node;
}

void windows_index_rules(struct window_indexes *indexes)
{
    while (indexes->with_other_rules) {
        struct node *node = indexes->with_other_rules;
        struct aggregation *aggregation = node->aggregation;
        indexes->with_other_rules = aggregation->next_with_other_rules;
        aggregation->has_other_rules = false;
        struct thresholds *old = atomic_exchange(&aggregation->thresholds, thresholds_build(node));
        if (old) {
            old->next_stale = indexes->stale;
            indexes->stale = old;
        }
    }
}

void windows_free_old_indexes(struct window_indexes *indexes)
{
    while (indexes->stale) {
        struct thresholds *stale = indexes->stale;
        indexes->stale = stale->next_stale;
        free(stale);
    }
}
