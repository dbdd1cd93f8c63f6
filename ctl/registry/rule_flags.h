/* Which rules may be missing matches. The matcher only counts how often a rule hits a limit, and starts from zero with
 * each run. This turns a rise in those counts into a flag, keeps it in the store, and lowers it once the events that
 * the rule passed over have left its window. Any thread may call it, with the rule index held still. */
#pragma once

#include "ctl/registry/rule_index.h"
#include "matcher/ruleset.h"
#include "storage/store.h"

/* Long enough for a monitor to see the flag of a rule that has no window. */
#define FLAG_LEAST_DURATION (60 * SECOND)

struct rule_flags;

struct rule_flags *rule_flags_open(struct store *store, const struct rule_index *rules, struct error *error);
void rule_flags_free(struct rule_flags *flags);

struct flag_time {
    nanos wall;
    nanos clock; /* the matcher's; NANOS_MIN while it is not known */
};

/* Takes the matcher's counts, in its run `epoch`, of rules that have hit a limit. */
void rule_flags_raise(struct rule_flags *flags, uint64_t epoch, const struct rule_stats *stats, size_t count,
                      struct flag_time now);
/* A match of the rule has been dropped for want of room on the disk. The next `rule_flags_expire` stores that. */
void rule_flags_note_drop(struct rule_flags *flags, uint64_t rule, nanos wall);
void rule_flags_expire(struct rule_flags *flags, struct flag_time now);

size_t rule_flags_count(const struct rule_flags *flags);
/* Gives only the `id` and `limited` of each flagged rule, which counts the hits since its flag was raised. */
void rule_flags_each(struct rule_flags *flags, rule_stats_fn *visit, void *context);
