/* Lays out the nodes of a rule's counted variables. sequence.h says what they do. */
#pragma once

#include "matcher/network_nodes.h"
#include "matcher/sequence/span_plan.h"

struct counted_layout {
    const struct expr *aggregates[RULE_MAX_AGGREGATES];
    unsigned aggregate_count;
    /* By variable. */
    struct span_plan spans[RULE_MAX_VARIABLES];
    struct node *counters[RULE_MAX_VARIABLES];
};

/* Call it first. From here on the linker finds the rule's aggregates in `layout`. */
void counted_layout_start(struct counted_layout *layout, struct construction *construction);

void lay_out_counter(struct construction *construction, unsigned variable, struct node *source);

/* The SPANs that cut off the tuples of the plain variables in `bound`, or NULL. What they do is added to `shape`. */
struct node *lay_out_cutoffs(struct construction *construction, unsigned bound, XXH128_hash_t *shape);

/* The SPANs, and the way from the plain variables' tuples to the terminal. */
void lay_out_spans(struct construction *construction, struct node *plain);
