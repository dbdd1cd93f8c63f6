#include "ctl/recovery/edits.h"

#include "base/bounds.h"

#include <inttypes.h>

void edits_sort(struct edits *edits)
{
    qsort(edits->rules.items, edits->rules.count, sizeof *edits->rules.items, rule_id_compare);
}

size_t edits_find(const struct edits *edits, uint64_t id)
{
    const struct edited_rule *found =
        bsearch(&(struct edited_rule){id}, edits->rules.items, edits->rules.count, sizeof *found, rule_id_compare);
    return found ? (size_t)(found - edits->rules.items) : edits->rules.count;
}

bool edits_plan(struct edits *edits, struct error *error)
{
    struct rule_edit *versions = calloc(edits->rules.count + 1, sizeof *versions);
    if (!versions)
        return error_no_memory(error);
    for (size_t i = 0; i < edits->rules.count; i++) {
        versions[i] = edits->rules.items[i].versions;
        edits->rules.items[i].oldest_waiting = NANOS_MAX;
        edits->rules.items[i].replay = NO_REPLAY;
    }
    edits->takeover = takeover_plan(versions, edits->rules.count, error);
    free(versions);
    return edits->takeover;
}

void edits_free(struct edits *edits)
{
    takeover_free(edits->takeover);
    free(edits->rules.items);
}

/* ---- Which rules are replayed together ---- */

/* With --since, a replaced rule must know what the old version knew at that time, or it would match differently. */
bool edits_need_earlier_events(const struct edits *edits, size_t index)
{
    const struct edited_rule *rule = &edits->rules.items[index];
    return takeover_needs_replay(edits->takeover, index) || rule->misses_held ||
           (rule->since != NANOS_MAX && edit_had_state(rule));
}

/* One event more at the start would change which events go together from then on. */
static bool hangs_on_its_start(const struct edited_rule *rule)
{
    return program_has_phase(rule->versions.after.program) || rule->versions.after.program->consumed;
}

static bool same_start(struct rule_start a, struct rule_start b)
{
    return a.generation == b.generation && a.since == b.since;
}

/* Moves on to the next replay those of this one's rules that feed others of it. */
static bool move_feeders_on(struct edits *edits, unsigned replay, const struct rule_index *live,
                            const struct catalog *catalog, struct error *error)
{
    VECTOR(struct rule_install) readers = {0};
    struct feeders feeders = {0};
    bool listed = true;
    for (size_t i = 0; listed && i < edits->rules.count; i++)
        if (edits->rules.items[i].replay == replay)
            listed = VECTOR_ADD(&readers, edits->rules.items[i].versions.after) || error_no_memory(error);
    listed = listed && feeders_list(&feeders, live, catalog, readers.items, readers.count, error);
    for (size_t i = 0; listed && i < edits->rules.count; i++) {
        struct edited_rule *rule = &edits->rules.items[i];
        if (rule->replay == replay && rule_index_find_id(&feeders.rules, rule->id)) {
            rule->replay++;
            edits->replay_count = replay + 2;
        }
    }
    feeders_free(&feeders);
    free(readers.items);
    return listed;
}

static void part_by_start(struct edits *edits)
{
    struct {
        unsigned parted_from;
        struct rule_start start;
    } keys[EDITS_MAX_REPLAYS];
    unsigned first = edits->replay_count;
    for (size_t i = 0; i < edits->rules.count; i++) {
        struct edited_rule *rule = &edits->rules.items[i];
        if (!edits_need_earlier_events(edits, i) || !hangs_on_its_start(rule))
            continue;
        unsigned replay = first;
        while (replay < edits->replay_count &&
               !(keys[replay].parted_from == rule->replay && same_start(keys[replay].start, rule->start)))
            replay++;
        if (replay == EDITS_MAX_REPLAYS)
            continue;
        keys[replay].parted_from = rule->replay;
        keys[replay].start = rule->start;
        edits->replay_count = GREATER(edits->replay_count, replay + 1);
        rule->replay = replay;
    }
}

/* A rule's state is rebuilt from what was really emitted, so a rule that feeds it does that in its old version, and has
 * its own state rebuilt in another replay. With --since, the past is matched by the new versions all along the chain.
 */
bool edits_assign_replays(struct edits *edits, const struct rule_index *live, const struct catalog *catalog,
                          struct error *error)
{
    bool has_since = false, emits = false;
    for (size_t i = 0; i < edits->rules.count; i++) {
        struct edited_rule *rule = &edits->rules.items[i];
        if (rule->since == NANOS_MAX && !edits_need_earlier_events(edits, i))
            continue;
        rule->replay = 0;
        edits->replay_count = 1;
        has_since |= rule->since != NANOS_MAX;
        emits |= rule->versions.after.program->emit.count > 0;
    }
    for (unsigned replay = 0; !has_since && replay < LESSER(edits->replay_count, CHAIN_MAX_DEPTH); replay++)
        if (!move_feeders_on(edits, replay, live, catalog, error))
            return false;
    if (!has_since || !emits)
        part_by_start(edits);
    return true;
}

/* ---- How far back a replay must begin ---- */

/* No event that was matched before this can still matter to the rule. */
static nanos needed_since(const struct edits *edits, size_t index, nanos clock)
{
    const struct edited_rule *rule = &edits->rules.items[index];
    const struct program *program = edits->rules.items[index].versions.after.program;
    if (rule->misses_held)
        return LESSER(clock, rule->since);
    /* Which past match `suppress` lets through depends on all the matches before it, and so does what `consume` has
     * left. Where a session begins depends on all the sessions. */
    bool is_bounded = !program->consumed && program->within != PROGRAM_NO_DURATION &&
                      program->window != WINDOW_SESSION && !(program->suppress > 0 && rule->since != NANOS_MAX);
    if (!is_bounded)
        return NANOS_MIN;
    nanos since = LESSER(nanos_add(LESSER(clock, rule->since), -program->within), rule->oldest_waiting);
    /* A match that waits for its deadline has a leading span behind it too. */
    return program_is_counted(program, 0) && program_has_deadlines(program) ? nanos_add(since, -program->within)
                                                                            : since;
}

/* The first burst from `position` on. Its count is 0 if there is none, and its datagrams are not kept. */
static bool peek_burst(struct store *store, uint64_t position, struct logged_burst *burst, struct error *error)
{
    struct event_reader *reader = event_reader_create(store, position, UINT64_MAX, error);
    bool read = reader && event_reader_next(reader, burst, error);
    event_reader_free(reader);
    return read;
}

/* Moves `*position` on past the bursts that met earlier rules. */
static bool find_generation(struct store *store, uint32_t generation, uint64_t *position, struct error *error)
{
    for (uint64_t high = event_log_extent(store).end; *position < high;) {
        uint64_t probe = *position + (high - *position) / 2;
        struct logged_burst burst;
        if (!peek_burst(store, probe, &burst, error))
            return false;
        if (burst.count && burst.generation < generation)
            *position = burst.position + burst.count;
        else
            high = probe;
    }
    return true;
}

/* The first event that a rule saw is the earlier of that after it was added and that at its --since. */
static bool find_beginning(struct store *store, struct rule_start began, struct replay_start *start,
                           struct error *error)
{
    struct logged_burst first;
    *start = (struct replay_start){event_log_extent(store).first, NANOS_MIN};
    if (!find_generation(store, began.generation, &start->position, error) ||
        !peek_burst(store, start->position, &first, error))
        return false;
    if (began.since == NANOS_MAX || (first.count && first.earliest <= began.since))
        return true;
    uint64_t position;
    if (!event_log_find_time(store, began.since, &position, error))
        return false;
    *start = (struct replay_start){LESSER(position, start->position), began.since};
    return true;
}

/* A replay runs the rules that feed these as they are now, and with nothing in their own memories at first. */
static bool check_feeders(struct edits *edits, unsigned replay, const struct feeders *feeders, uint64_t position,
                          bool starts_cold, struct error *error)
{
    struct logged_burst first = {0};
    if (feeders->installs.count && !peek_burst(edits->store, position, &first, error))
        return false;
    if (first.count && first.generation < feeders->newest)
        edits_fall_short(edits, replay, "a rule that feeds it has been added or changed since");
    else if (first.count && starts_cold)
        edits_fall_short(edits, replay, "a rule that feeds it remembers events from before it was added");
    return true;
}

/* With --since, a rule may be fed by another of its replay, which must have its own earlier events by then. */
static bool has_chain_with_state(const struct edits *edits, unsigned replay)
{
    size_t members = 0;
    bool found = false;
    for (size_t i = 0; i < edits->rules.count; i++) {
        const struct edited_rule *rule = &edits->rules.items[i];
        const struct program *program = rule->versions.after.program;
        members += rule->replay == replay;
        found |= rule->replay == replay && rule->since != NANOS_MAX && program->emit.count &&
                 (program->kind != RULE_FILTER || program->suppress > 0);
    }
    return found && members > 1;
}

static bool has_other_sessions(const struct rule_edit *versions)
{
    const struct program *before = versions->before.program, *after = versions->after.program;
    return before && before->window == WINDOW_SESSION && after->window == WINDOW_SESSION &&
           (before->session != after->session || before->within != after->within);
}

/* The replay fires those deadlines, and what it emits reaches no live rule. */
static bool skips_emitting(const struct edits *edits, size_t index)
{
    const struct rule_edit *versions = &edits->rules.items[index].versions;
    const struct program *before = versions->before.program, *after = versions->after.program;
    return before && after->emit.count && version_waits(&versions->before) && version_waits(&versions->after) &&
           after->within < before->within && takeover_outcome(edits->takeover, index).rests_on_replay;
}

static void check_edges(struct edits *edits, unsigned replay, struct rule_start began)
{
    for (size_t i = 0; i < edits->rules.count; i++) {
        struct edited_rule *rule = &edits->rules.items[i];
        if (rule->replay != replay || rule->shortfall || !edits_need_earlier_events(edits, i))
            continue;
        if (hangs_on_its_start(rule) && !same_start(rule->start, began))
            rule->shortfall = "it was replayed from where an older rule began; replace it by itself";
        else if (rule->since == NANOS_MAX && has_other_sessions(&rule->versions))
            rule->shortfall = "its sessions now end at other times, so the latest may be repeated or missed; change "
                              "their length in an edit of its own";
        else if (skips_emitting(edits, i))
            rule->shortfall = "a waiting match whose deadline is now in the past is not emitted; shorten `within` in "
                              "an edit of its own";
    }
}

/* As far back as any of the replay's rules needs, but not to before the first of them began. */
static bool find_needed(struct edits *edits, unsigned replay, const struct feeders *feeders, nanos clock,
                        struct replay_start *start, struct error *error)
{
    struct store *store = edits->store;
    nanos reach = has_chain_with_state(edits, replay) ? NANOS_MAX : feeders->reach;
    nanos time = NANOS_MAX, expired = event_log_expired_until(store);
    struct rule_start began = {UINT32_MAX, NANOS_MAX};
    struct logged_burst oldest;
    if (!peek_burst(store, event_log_extent(store).first, &oldest, error))
        return false;
    for (size_t i = 0; i < edits->rules.count; i++) {
        struct edited_rule *rule = &edits->rules.items[i];
        if (rule->replay != replay || !edits_need_earlier_events(edits, i))
            continue;
        nanos needed = reach == NANOS_MAX ? NANOS_MIN : nanos_add(needed_since(edits, i, clock), -reach);
        bool began_in_log = oldest.count && oldest.generation < rule->start.generation && rule->start.since > expired;
        if (expired != NANOS_MIN && expired >= needed && !began_in_log)
            rule->shortfall = "retention has deleted some of the events";
        time = LESSER(time, needed);
        began = (struct rule_start){LESSER(began.generation, rule->start.generation),
                                    LESSER(began.since, rule->start.since)};
    }
    uint64_t position;
    if (began.generation == UINT32_MAX)
        return true;
    check_edges(edits, replay, began);
    if (!find_beginning(store, began, start, error) || !event_log_find_time(store, time, &position, error))
        return false;
    bool starts_cold = start->position > position && feeders->reach && feeders->oldest < began.generation;
    start->position = GREATER(start->position, position);
    return check_feeders(edits, replay, feeders, start->position, starts_cold, error);
}

static bool adds_rule_with_state(const struct edits *edits, unsigned replay)
{
    for (size_t i = 0; i < edits->rules.count; i++)
        if (edits->rules.items[i].replay == replay && !edits->rules.items[i].versions.before.program &&
            program_has_state(edits->rules.items[i].versions.after.program))
            return true;
    return false;
}

bool edits_find_start(struct edits *edits, unsigned replay, const struct feeders *feeders, nanos clock,
                      struct replay_start *start, struct error *error)
{
    struct store *store = edits->store;
    *start = (struct replay_start){UINT64_MAX, NANOS_MAX};
    if (!find_needed(edits, replay, feeders, clock, start, error))
        return false;
    struct replay_start asked = {.since = NANOS_MAX};
    for (size_t i = 0; i < edits->rules.count; i++)
        if (edits->rules.items[i].replay == replay)
            asked.since = LESSER(asked.since, edits->rules.items[i].since);
    if (asked.since == NANOS_MAX)
        return true;
    struct logged_burst first = {0};
    if (!time_find_start(store, asked.since, &asked.position, error) ||
        (start->since < asked.since && !peek_burst(store, start->position, &first, error)))
        return false;
    bool needs_earlier = first.count && first.earliest < asked.since;
    if (needs_earlier && !adds_rule_with_state(edits, replay)) {
        start->position = LESSER(start->position, asked.position);
        return true;
    }
    if (needs_earlier)
        edits_fall_short(edits, replay,
                         "--since is later than some of the events, and holds for the file's new rules too");
    *start = asked;
    return true;
}

void edits_fall_short(struct edits *edits, unsigned replay, const char *reason)
{
    for (size_t i = 0; i < edits->rules.count; i++)
        if (edits->rules.items[i].replay == replay && edits_need_earlier_events(edits, i) &&
            !edits->rules.items[i].shortfall)
            edits->rules.items[i].shortfall = reason;
}

/* ---- What became of the state ---- */

static void begin_loss(struct buffer *out)
{
    buffer_add_string(out, out->length ? "; and " : "");
}

static void describe_losses(struct buffer *out, const struct takeover_outcome *outcome, const char *shortfall)
{
    if (outcome->rests_on_replay && shortfall) {
        buffer_add_string(out, "it could not be rebuilt in full");
        if (outcome->dropped)
            buffer_printf(out,
                          " (the old version held %" PRIu64 " entries that do not fit the new one, and %" PRIu64
                          " came from the log)",
                          outcome->dropped, outcome->rebuilt);
        buffer_printf(out, ", because %s", shortfall);
    } else if (outcome->dropped && !outcome->rests_on_replay) {
        buffer_printf(out, "%" PRIu64 " held entries were dropped, because the new version holds nothing like them",
                      outcome->dropped);
    }
    if (outcome->incomplete) {
        begin_loss(out);
        buffer_printf(out, "%" PRIu64 " held entries lack attributes that only the new version reads, because %s",
                      outcome->incomplete, shortfall ? shortfall : "their events are not in the log");
    }
    if (outcome->suppressions) {
        begin_loss(out);
        buffer_printf(out, "%" PRIu64 " suppress times were dropped, because the groups have changed",
                      outcome->suppressions);
    }
}

static void describe_planned_losses(struct buffer *out, const struct takeover_outcome *outcome, const char *shortfall)
{
    if (shortfall)
        buffer_printf(out, "%s, because %s",
                      outcome->rests_on_replay
                          ? "it starts without the earlier events that only the new version would hold"
                          : "held entries lack attributes that only the new version reads",
                      shortfall);
    if (outcome->drops_entries) {
        begin_loss(out);
        buffer_add_string(out, "held entries that do not fit the new version are dropped");
    }
    if (outcome->drops_suppressions) {
        begin_loss(out);
        buffer_add_string(out, "suppress times are dropped, because the groups have changed");
    }
}

void edits_report(const struct edits *edits, bool from_plan, struct state_report *report)
{
    for (size_t i = 0; i < edits->rules.count; i++) {
        const struct edited_rule *rule = &edits->rules.items[i];
        if (!edit_had_state(rule))
            continue;
        struct takeover_outcome outcome = takeover_outcome(edits->takeover, i);
        struct state_loss loss = {rule->versions.after.name, rule->owner};
        struct buffer why = buffer_fixed(loss.why.message, sizeof loss.why.message - 1);
        (from_plan ? describe_planned_losses : describe_losses)(&why, &outcome, rule->shortfall);
        if (rule->misses_held && rule->shortfall) {
            begin_loss(&why);
            buffer_printf(&why, "it may miss events that were waiting for their watermark, because %s",
                          rule->shortfall);
        }
        if (why.length && report->lost < CHANGE_MAX_LOSSES)
            report->losses[report->lost] = loss;
        if (why.length)
            report->lost++;
        else if (outcome.rests_on_replay)
            report->rebuilt++;
        else
            report->kept++;
    }
}
