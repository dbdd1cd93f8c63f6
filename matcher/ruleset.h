/* The live rules: an alpha index that finds the rules an event may satisfy, and a Rete network for those with state.
 *
 * One writer changes a ruleset while any number of readers match against it, and readers never wait. Each change has a
 * generation, and every event is matched against the rules of exactly one generation. The matcher has no threads,
 * clock or I/O of its own; dataplane/pipeline drives it. */
#pragma once

#include "base/events/notification.h"
#include "matcher/change.h"
#include "matcher/partitions.h"
#include "matcher/rule_stats.h"

struct ruleset;

/* Everything below is for the writer's thread. */

size_t ruleset_rule_count(const struct ruleset *ruleset);

/* Sets the `tag` of the rule's notifications. Readers may use the old tag until they next pass a quiet point. */
bool ruleset_tag(struct ruleset *ruleset, uint64_t id, void *tag);

bool ruleset_rule_stats(const struct ruleset *ruleset, uint64_t id, struct rule_stats *stats);
/* For a sink that cannot take the notification that the matcher is passing to it. */
void ruleset_flag_rule_of(const struct notification *notification);

typedef void rule_stats_fn(void *context, struct text name, const struct rule_stats *stats);
/* In no particular order. */
void ruleset_each_rule(const struct ruleset *ruleset, rule_stats_fn *visit, void *context);

bool ruleset_rule_sharing(const struct ruleset *ruleset, uint64_t id, struct rule_sharing *sharing);
