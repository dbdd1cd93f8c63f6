/* The rules of a change that have a past: those that replace a rule with state, and those added with --since. This
 * works out what they need of the event log, and afterwards says what became of their state. */
#pragma once

#include "base/vector.h"
#include "ctl/recovery/feeders.h"
#include "ctl/recovery/time_range.h"
#include "ctl/registry/change.h"
#include "matcher/takeover.h"

#include <limits.h>

/* Rules that cannot share a replay have several, side by side. */
#define EDITS_MAX_REPLAYS 64
#define NO_REPLAY UINT_MAX

struct edited_rule {
    uint64_t id;
    struct rule_edit versions;
    struct text owner;
    struct rule_start start;
    nanos since; /* from when its past matches are wanted, or NANOS_MAX */
    /* It becomes a filter, and the events that wait for their watermark are past the filters already. */
    bool misses_held;

    unsigned replay;       /* the one that it is in, or NO_REPLAY */
    nanos oldest_waiting;  /* when the first of its waiting matches began; NANOS_MAX with none */
    const char *shortfall; /* why a replay does not give it all that it needs, or NULL */
};

/* The caller sets `store`, lists the rules, and calls `edits_sort` and `edits_plan`. Programs and texts are borrowed.
 */
struct edits {
    struct store *store;
    VECTOR(struct edited_rule) rules;
    struct takeover *takeover;
    unsigned replay_count; /* some may have no rule */
};

/* Whether its matches wait one by one for a deadline, as an absence's do. */
static inline bool version_waits(const struct rule_install *version)
{
    return program_is_counted(version->program, version->program->variable_count - 1U);
}

static inline bool edit_had_state(const struct edited_rule *rule)
{
    return rule->versions.before.program && program_has_state(rule->versions.before.program);
}

void edits_sort(struct edits *edits);
bool edits_plan(struct edits *edits, struct error *error);
void edits_free(struct edits *edits);

/* Once they are sorted: the index of a rule, or the count when it is not among them. */
size_t edits_find(const struct edits *edits, uint64_t id);

/* Whether a replaced rule needs a replay for more than its --since. */
bool edits_need_earlier_events(const struct edits *edits, size_t index);

/* Gives each rule that needs one its replay. The live rules are those from before the change. */
bool edits_assign_replays(struct edits *edits, const struct rule_index *live, const struct catalog *catalog,
                          struct error *error);

/* Where a replay begins, and the events that it leaves out. */
struct replay_start {
    uint64_t position;
    nanos since;
};

/* With the clock at `clock`. Notes the shortfall of each rule for which the log has too little. */
bool edits_find_start(struct edits *edits, unsigned replay, const struct feeders *feeders, nanos clock,
                      struct replay_start *start, struct error *error);
/* Notes a shortfall for each rule of the replay that needs earlier events and has none yet. */
void edits_fall_short(struct edits *edits, unsigned replay, const char *reason);

/* After the merge; or with `from_plan`, what a merge without a replay loses of whatever state there is. */
void edits_report(const struct edits *edits, bool from_plan, struct state_report *report);
