/* The tokens of one large bucket, as a B-tree in the order of their first dimension. Beside each child, a page has the
 * span of every dimension below it and the sequence of the oldest event there, so a search enters only what may match,
 * and can go straight to the oldest match. A page is freed when it is empty; pages are never merged. */
#pragma once

#include "matcher/rete/spans.h"
#include "matcher/rete/state.h"

struct range_page {
    struct range_page *parent;
    unsigned count;
    bool is_leaf;
    void *children[SPAN_SLOTS]; /* tokens, in a leaf */
    uint64_t oldest[SPAN_SLOTS];
    struct spans dimensions[];
};

/* What a page has beside one child. */
struct range_summary {
    uint64_t oldest;
    struct span dimensions[LOOKUP_MAX_DIMENSIONS];
};

/* Pages are charged to the feeder. False, and counted, at a limit; that cannot happen for the second to the
 * SPAN_SLOTS-th token of a new index. */
bool range_index_add(struct shard *shard, const struct node *feeder, struct range_page **root, struct token *token,
                     const struct range_summary *summary);
/* Returns the token's place on its first dimension. The root is NULL once the last token has gone. */
double range_index_remove(struct shard *shard, const struct node *feeder, struct range_page **root,
                          const struct token *token);
