/* Offers a window's results to the rules that share it. */
#pragma once

#include "matcher/aggregate/measure.h"

struct offer {
    struct shard *shard;
    struct node *node;
    const struct tuple *tuple; /* the event that entered last */
    struct scope *scope;       /* of that event, with `results` as its aggregates */
    struct value *results;     /* without the lists, which are made only when they are read */
    char *running;
    const struct keyed_record *group;
    uint32_t generation; /* in which a rule must be live */
    enum {
        LISTS_UNMADE,
        LISTS_MADE,
        LISTS_FAULTED
    } lists;
    bool is_wanted; /* some `having` held, or may have */
};

/* Leaves the lists in the evaluator's scratch. */
void offer_to_rules(struct offer *offer);
