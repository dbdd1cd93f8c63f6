/* A set of type or table names, for finding the rules that may use one of them. A test costs the same however many
 * names there are. A zeroed one is empty. */
#pragma once

#include "ctl/registry/rule_index.h"

struct type_filter {
    uint64_t all_bits;
    struct table whole, partial; /* the items are numbers: each name's bits, and its lowest one, two and three */
    bool failed;                 /* memory has run out */
};

void type_filter_add(struct type_filter *filter, struct text name);
/* False only if the rule uses none of the names. */
bool type_filter_passes(const struct type_filter *filter, const struct rule *rule);
void type_filter_free(struct type_filter *filter);
