/* How the new version of a rule takes over the state of the old one. It works on exported state, apart from any shard:
 *
 *     takeover_plan; export the old rules; replace them; takeover_merge; import.
 *
 * A node gets the entries of the old version's node that has the same shape. Where there is none, or where its events
 * lack attributes that the new version reads, a replay of past events through the new rules supplies the rest. What the
 * old version held always counts for more than the replay, since it is what really happened. */
#pragma once

#include "base/buffer.h"
#include "base/events/event.h"
#include "matcher/ruleset.h"

struct rule_edit {
    struct rule_install before; /* as it was installed; `program` is NULL for a rule that is new */
    struct rule_install after;  /* `seeded`, and of one version in the whole plan */
};

struct takeover;

/* The programs are borrowed until it is freed. */
struct takeover *takeover_plan(const struct rule_edit *edits, size_t count, struct error *error);
void takeover_free(struct takeover *takeover);

/* Whether the old version's state is less than the new one needs. */
bool takeover_needs_replay(const struct takeover *takeover, size_t edit);

/* Visits the matches that wait for a deadline in the old rules' state. `events` are in the pattern's order. */
typedef void waiting_match_fn(void *context, size_t edit, const struct event_id *events, unsigned count, nanos start);
bool takeover_each_waiting(const struct takeover *takeover, struct text held, waiting_match_fn *visit, void *context,
                           struct error *error);

/* The replay that one new rule was in. */
struct takeover_replay {
    unsigned index; /* in `rebuilt`, or past its end for none */
    bool is_whole;  /* it had every event that the rule needs */
};

struct takeover_input {
    struct text held;           /* what `pipeline_export` wrote for the old rules */
    const struct text *rebuilt; /* the same for the new rules after each replay */
    unsigned rebuilt_count;
    const struct takeover_replay *replays; /* one for each edit, unless `rebuilt_count` is 0 */
    bool adds_past; /* the replay's own matches count as sent, so its deadlines and `suppress` times count too */
    bool has_clock;
    nanos clock; /* at the moment of the change, which a shard's own may lag */
    /* May be NULL. A deadline is left out when its match has been sent already. */
    bool (*was_sent)(void *context, size_t edit, const struct event_id *events, unsigned count);
    void *context;
};

/* Appends what `pipeline_import` takes once the new rules are installed. Call it once. */
bool takeover_merge(struct takeover *takeover, const struct takeover_input *input, struct buffer *out,
                    struct error *error);

/* Counts of entries: events, partial matches, deadlines and groups. */
struct takeover_outcome {
    uint64_t kept, rebuilt;
    uint64_t incomplete;                    /* kept, without some attribute that only the new version reads */
    uint64_t dropped;                       /* held by the old version, and of no use to the new one as they were */
    uint64_t suppressions;                  /* times that were dropped because the groups are no longer the same */
    bool rests_on_replay;                   /* for more than attributes */
    bool drops_entries, drops_suppressions; /* if the old version has any */
};

/* Before the merge, the counts are 0. */
struct takeover_outcome takeover_outcome(const struct takeover *takeover, size_t edit);
