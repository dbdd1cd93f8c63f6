/* How many matches of each rule the store has taken, and the latest. The writer counts them in memory, and now and then
 * stores the counts with the position that they reach. Opening the store counts the rest, so a kill loses none. */
#pragma once

#include "storage/store.h"

struct rule_count {
    uint64_t rule;
    uint32_t version; /* the newest that has matched */
    uint64_t count;   /* of that version, and of those whose count it goes on with */
    nanos latest;     /* the greatest time of any version's match; NANOS_MIN if there is none */
    bool is_added;    /* by `store_add_rule_count`, and so in a cluster it is only this node's share */
};

/* The count is 0 unless it is of this version, or of one that it goes on with. */
struct rule_count store_rule_count(struct store *store, uint64_t rule, uint32_t version);
/* Adds matches that are not stored. They reach the disk within about two seconds. */
void store_add_rule_count(struct store *store, struct rule_count more);
/* Frees the memory of a rule that has been deleted. */
void store_forget_rule_count(struct store *store, uint64_t rule);
