/* Joins that differ only in the constants of their inequalities.
 *
 * A FAMILY stands above their ARMs, or above the WALKs that start them, and has their bounds with the constants left
 * open. Its table has the members in the order of their constants, and for each half, quarter and so on the least and
 * greatest of those. A probe halves its way down, and leaves out each part in which interval arithmetic shows that no
 * held event can pass. The members that remain then join as they would alone, so a family can only save time.
 *
 * Above WALKs, its `target` is a chain of further FAMILY nodes, one for each step up to that with the inequalities.
 * They look up the held events by key alone, and the last has the bounds. */
#pragma once

#include "matcher/rete/spans.h"
#include "matcher/rete/state.h"

/* So few members are as quickly run as told apart. */
#define FAMILY_FEW 3

struct family_table {
    struct node **members;
    uint32_t count;
    /* Part 1 is all the members, and the halves of part n are 2n and 2n + 1, down to those of FAMILY_FEW at most. */
    struct span parts[][LOOKUP_MAX_CONSTANTS];
};

/* NULL when every member is to be run. */
static inline const struct family_table *family_table(const struct node *family)
{
    return atomic_load_explicit(&family->family.table, memory_order_acquire);
}

struct members_found {
    struct node **members;
    size_t count;
    uint32_t from, to; /* a range of the table that has them all */
};

/* The members that may match in the bucket. `scope` has the probe's events. Results may be nested, with each other and
 * with those of a lookup; release them in the opposite order. */
struct members_found family_search(struct shard *shard, struct node *family, const struct family_table *table,
                                   const struct scope *scope, const struct bucket *bucket);
void members_release(struct shard *shard, const struct members_found *found);
