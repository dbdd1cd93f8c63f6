/* What rules have done and hold: the matcher's counts with the rules' flags, and in a cluster the sum over its nodes.
 */
#pragma once

#include "ctl/registry/registry.h"

/* With `changing` or `state` held. `limited` counts the hits behind a flag that is still raised. The caller frees
 * `stats`, which are by ascending id and leave out rules that have only zeros. */
bool rule_stats_read(struct registry *registry, enum rule_selection selection, uint64_t id, struct rule_stats **stats,
                     size_t *count, struct error *error);
/* For the other nodes: only this node's, of one rule or of those from `id` on. It takes `state` itself. */
bool rule_stats_read_own(struct registry *registry, enum rule_selection selection, uint64_t id,
                         struct rule_stats **stats, size_t *count, struct error *error);

/* Brings the store's counts of emit_counts.h up to date, for one rule or with 0 for all. With either lock held. */
void rule_stats_count_emitted(struct registry *registry, uint64_t id);
/* The same for all, unless a change is under way. Returns the monotonic time to do it again. */
nanos rule_stats_review_emitted(struct registry *registry);

/* Raises and lowers this node's flags, unless a change is under way. Returns the monotonic time to do it again. */
nanos rule_stats_review_flags(struct registry *registry);

/* For a match that has no room on the disk: true if it may be that of a deadline, and so must be kept. Otherwise the
 * caller drops it, and its rule is flagged. It never waits for a change. The context is the registry. */
bool rule_stats_keep_or_flag(void *context, uint64_t id, uint32_t version);
