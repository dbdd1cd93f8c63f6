#include "ctl/recovery/edits.h"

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
    }
    edits->takeover = takeover_plan(versions, edits->rules.count, error);
    free(versions);
    return edits->takeover;
}

void edits_free(struct edits *edits)
{
    takeover_free(edits->takeover);
    feeders_free(&edits->feeders);
    free(edits->rules.items);
}

/* ---- How far back a replay must begin ---- */

/* With --since, a replaced rule must know what the old version knew at that time, or it would match differently. */
bool edits_need_earlier_events(const struct edits *edits, size_t index)
{
    const struct edited_rule *rule = &edits->rules.items[index];
    return takeover_needs_replay(edits->takeover, index) || rule->misses_held ||
           (rule->since != NANOS_MAX && edit_had_state(rule));
}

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
static bool check_feeders(struct edits *edits, uint64_t position, bool starts_cold, struct error *error)
{
    struct logged_burst first = {0};
    if (edits->feeders.installs.count && !peek_burst(edits->store, position, &first, error))
        return false;
    if (first.count && first.generation < edits->feeders.newest)
        edits_fall_short(edits, "a rule that feeds it has been added or changed since");
    else if (first.count && starts_cold)
        edits_fall_short(edits, "a rule that feeds it remembers events from before it was added");
    return true;
}

/* As far back as any of the replaced rules needs, but not to before the first of them began. */
static bool find_needed(struct edits *edits, struct store *store, nanos clock, struct replay_start *start,
                        struct error *error)
{
    nanos time = NANOS_MAX, expired = event_log_expired_until(store);
    struct rule_start began = {UINT32_MAX, NANOS_MAX};
    struct logged_burst oldest;
    if (!peek_burst(store, event_log_extent(store).first, &oldest, error))
        return false;
    for (size_t i = 0; i < edits->rules.count; i++) {
        struct edited_rule *rule = &edits->rules.items[i];
        if (!edits_need_earlier_events(edits, i))
            continue;
        nanos reach = edits->feeders.reach;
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
    if (!find_beginning(store, began, start, error) || !event_log_find_time(store, time, &position, error))
        return false;
    bool starts_cold = start->position > position && edits->feeders.reach && edits->feeders.oldest < began.generation;
    start->position = GREATER(start->position, position);
    return check_feeders(edits, start->position, starts_cold, error);
}

static bool adds_rule_with_state(const struct edits *edits)
{
    for (size_t i = 0; i < edits->rules.count; i++)
        if (!edits->rules.items[i].versions.before.program &&
            program_has_state(edits->rules.items[i].versions.after.program))
            return true;
    return false;
}

bool edits_find_start(struct edits *edits, nanos clock, struct replay_start *start, struct error *error)
{
    struct store *store = edits->store;
    *start = (struct replay_start){UINT64_MAX, NANOS_MAX};
    if (!find_needed(edits, store, clock, start, error))
        return false;
    struct replay_start asked = {.since = NANOS_MAX};
    for (size_t i = 0; i < edits->rules.count; i++)
        asked.since = LESSER(asked.since, edits->rules.items[i].since);
    if (asked.since == NANOS_MAX)
        return true;
    struct logged_burst first = {0};
    if (!time_find_start(store, asked.since, &asked.position, error) ||
        (start->since < asked.since && !peek_burst(store, start->position, &first, error)))
        return false;
    bool needs_earlier = first.count && first.earliest < asked.since;
    if (needs_earlier && !adds_rule_with_state(edits)) {
        start->position = LESSER(start->position, asked.position);
        return true;
    }
    if (needs_earlier)
        edits_fall_short(edits, "--since is later than some of the events, and holds for the file's new rules too");
    *start = asked;
    return true;
}

void edits_fall_short(struct edits *edits, const char *reason)
{
    for (size_t i = 0; i < edits->rules.count; i++)
        if (edits_need_earlier_events(edits, i) && !edits->rules.items[i].shortfall)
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
