#include "ctl/recovery/why/why.h"

#include "base/scope.h"
#include "codec/sender.h"
#include "ctl/recovery/why/partners.h"
#include "ctl/recovery/why/words.h"

#include <inttypes.h>

struct explanation {
    const struct why_query *query;
    const struct program *program;
    struct plan plan;
    struct evaluation evaluation;
    struct conditions conditions;
    struct stored_matches stored;
    struct trial trial;
    struct arena arena;

    /* These take the places of the query and its subject when the rule reads an event that was emitted for that. */
    struct why_query emitted_query;
    struct logged_event emitted_subject;
    struct candidate emitted;

    struct phrase failure; /* the first of its own tests that is not true */
    const char *verdict;
    struct phrase summary;
    json_t *notes;
};

/* True, so that a function can `return CONCLUDE(...)` to say that it has the verdict. */
#define CONCLUDE(why, word, ...) ((why)->verdict = (word), (why)->summary = phrase_of(__VA_ARGS__), true)
#define NOTE(why, ...) json_array_append_new((why)->notes, json_string(FORMATTED(__VA_ARGS__)))

/* ---- The event alone ---- */

static bool has_type(const struct why_query *query, struct text type)
{
    const struct event *event = &query->subject->event;
    const struct declaration *declared =
        event->declaration ? event->declaration : catalog_find(query->catalog, event->type);
    for (; declared; declared = declared->parent)
        if (text_equal(declared->source.name, type))
            return true;
    return text_equal(event->type, type);
}

static void test_alone(struct explanation *why)
{
    for (unsigned variable = 0; variable < why->program->variable_count; variable++) {
        if (!(why->trial.readers >> variable & 1))
            continue;
        why->evaluation.events[variable] = &why->trial.subject;
        bool passes = true;
        for (size_t i = 0; i < why->plan.conjuncts.count; i++) {
            const struct conjunct *conjunct = &why->plan.conjuncts.items[i];
            if (!(conjunct->variables & ~(1U << variable)))
                passes &= conditions_add(&why->conditions, conjunct->test,
                                         program_variable_name(why->program, variable), NULL, &why->failure);
        }
        why->trial.roles |= (unsigned)passes << variable;
    }
}

static bool judge_stored(struct explanation *why)
{
    if (!why->stored.lists_event)
        return false;
    if (why->stored.is_of_other_version)
        NOTE(why, "An earlier version of the rule made that match. The conditions are those of the present one.");
    return CONCLUDE(why, "matched", "It matched, at %s.", time_phrase(why->stored.time).string);
}

static bool judge_rule(struct explanation *why)
{
    const struct why_query *query = why->query;
    const struct stored_rule *rule = query->rule;
    uint32_t generation = query->subject->message.burst.generation;
    uint32_t added = rule->start.generation ? rule->start.generation : rule->version;
    bool has_since = rule->start.generation && rule->start.since <= query->subject->time;
    why->trial.first_generation = query->given || has_since ? 0 : rule->seeded ? added : rule->version;
    if (query->is_disabled && query->given)
        NOTE(why, "The rule is disabled, so this is what it would do once it is enabled.");
    if (query->given)
        return false;
    if (query->is_disabled && generation >= rule->version)
        return CONCLUDE(why, "disabled", "The rule is disabled, and was when the event came.");
    if (query->is_disabled)
        NOTE(why, "The rule is disabled now.");
    if (generation >= rule->version || (has_since && added == rule->version))
        return false;
    if (generation < added && rule->start.generation && !has_since)
        return CONCLUDE(why, "before_rule", "It came before the rule was added.");
    return CONCLUDE(why, "before_rule",
                    "It came before the rule was added or last replaced, disabled or enabled, so this version of the "
                    "rule was not the one to judge it.");
}

static bool follow_emitted(struct explanation *why, struct error *error)
{
    const struct why_query *query = why->query;
    if (why->trial.readers || !query->feeders->installs.count || query->subject->rejection.message[0])
        return true;
    if (!trial_find_emitted(&why->trial, &why->emitted, error))
        return false;
    if (!why->trial.readers)
        return true;
    const struct bound_event *bound = &why->emitted.bound;
    NOTE(why, "This is about the %.*s that another rule emitted for the event: %s.", TEXT_ARGS(bound->event.type),
         value_phrase(value_object(bound->event.members, bound->event.member_count)).string);
    why->emitted_subject = *query->subject;
    why->emitted_subject.event = bound->event;
    why->emitted_subject.time = bound->time;
    why->emitted_query = *query;
    why->emitted_query.subject = &why->emitted_subject;
    why->query = why->trial.query = &why->emitted_query;
    why->trial.subject = (struct bound_event){bound->event, query->subject->id, bound->time, bound->generation};
    test_alone(why);
    return true;
}

static bool judge_alone(struct explanation *why)
{
    const struct logged_event *subject = why->query->subject;
    const struct feeders *feeders = why->query->feeders;
    if (subject->rejection.message[0])
        return CONCLUDE(why, "rejected", "It was rejected before any rule saw it: %s.", subject->rejection.message);
    if (feeders->installs.count && !why->trial.roles && !why->emitted.is_set)
        NOTE(why, "The rule also reads events that other rules emit, such as %.*s. Ask about those rules too.",
             TEXT_ARGS(feeders->installs.items->name));
    if (!why->trial.readers) {
        struct buffer types = LOCAL_BUFFER(3072);
        for (unsigned i = 0; i < why->program->variable_count; i++)
            buffer_printf(&types, "%s%s", i ? ", " : "", variable_phrase(why->program, i).string);
        return CONCLUDE(why, "other_type", "Its type is %.*s, and the rule reads only %s.",
                        TEXT_ARGS(subject->event.type), buffer_string(&types));
    }
    if (why->trial.roles)
        return false;
    if (why->evaluation.is_inexact)
        return CONCLUDE(why, "unknown", "Its conditions cannot be worked out as they were then.");
    return CONCLUDE(why, "condition", "It fails a condition: %s.", why->failure.string);
}

/* ---- With the other events ---- */

static bool judge_limit(struct explanation *why, const char *finding)
{
    for (enum rule_limit limit = 0; limit < RULE_LIMIT_COUNT; limit++)
        if (why->query->stats.limited[limit])
            return CONCLUDE(why, "limit", "%s. The likely cause is a limit that the rule has hit: %s.", finding,
                            rule_limit_advice(limit));
    return false;
}

/* A match of the same group that was sent shortly before. */
static const struct seen_match *find_suppressor(const struct explanation *why, struct seen_match match,
                                                const seen_matches *sent)
{
    /* A suppressed match uses nothing up, so without `suppress` such a rule pairs other events. */
    const seen_matches *all = why->program->consumed ? &why->trial.sent : &why->trial.unsuppressed;
    for (size_t i = why->program->suppress > 0 ? all->count : 0; i--;) {
        const struct seen_match *earlier = &all->items[i];
        if (earlier->group == match.group && earlier->key != match.key && earlier->time <= match.time &&
            nanos_add(earlier->time, why->program->suppress) > match.time && seen_matches_find(sent, earlier->key))
            return earlier;
    }
    return NULL;
}

static bool conclude_suppressed(struct explanation *why, nanos time, const struct seen_match *earlier)
{
    return CONCLUDE(why, "suppressed",
                    "It would have matched at %s, but suppress %s dropped that, because the rule had matched%s at %s.",
                    time_phrase(time).string, duration_phrase(why->program->suppress).string,
                    why->program->group_by.count ? " for the same group" : "", time_phrase(earlier->time).string);
}

static bool is_held(const struct explanation *why)
{
    return why->query->subject->message.settings.event_clock && why->trial.clock < why->trial.subject.time;
}

static bool judge_match(struct explanation *why)
{
    const struct trial *trial = &why->trial;
    const struct program *program = why->program;
    /* Without its `suppress`, a filter would not have to wait. */
    if (!trial->has_match || (program->suppress > 0 && is_held(why)))
        return false;
    struct phrase time = time_phrase(trial->match.time);
    if (seen_matches_find(&why->stored.near, trial->match.key))
        return CONCLUDE(why, "matched", "It was in a window that matched at %s. A match lists only the last event.",
                        time.string);
    bool by_store = why->stored.is_complete && !program->emit_only;
    bool is_sent = seen_matches_find(&trial->sent, trial->match.key);
    const struct seen_match *earlier = find_suppressor(why, trial->match, by_store ? &why->stored.near : &trial->sent);
    if (earlier && (by_store || !is_sent))
        return conclude_suppressed(why, trial->match.time, earlier);
    if (!is_sent && program->consumed)
        return false;
    if (is_sent && why->query->given)
        return CONCLUDE(why, "matched", "It would match.");
    if (is_sent && program->emit_only)
        return CONCLUDE(why, "matched", "It matches in a replay, at %s. The rule only emits, so no match is stored.",
                        time.string);
    if (by_store && judge_limit(why, "It matches in a replay, but no match is stored"))
        return true;
    return CONCLUDE(why, "unknown", "It matches in a replay, at %s, but %s.", time.string,
                    by_store ? "no such match is stored, and the log cannot tell why"
                             : "the store cannot tell whether it did then, since matches have been deleted or are too "
                               "many to search");
}

static bool conclude_late(struct explanation *why, const char *consequence)
{
    return CONCLUDE(why, "late", "It came %s late, %s.", duration_phrase(why->trial.lateness).string, consequence);
}

static bool judge_arrival(struct explanation *why)
{
    const struct trial *trial = &why->trial;
    const struct program *program = why->program;
    if (trial->ran_out_of_time)
        return CONCLUDE(why, "unknown", "It passes its own conditions, but too many events came around it to replay.");
    if (is_held(why))
        return CONCLUDE(why, "waiting", "It is still held, until the event clock reaches its time, %s.",
                        time_phrase(trial->subject.time).string);
    if (!trial->saw_subject)
        return CONCLUDE(why, "unknown", "It passes its own conditions, but a replay does not give it to the rule.");
    if (program->kind != RULE_AGGREGATE && program->within != PROGRAM_NO_DURATION && trial->lateness > program->within)
        return conclude_late(why, "which is more than the rule's within, so the rule passed over it");
    return false;
}

static bool judge_group(struct explanation *why)
{
    const struct program *program = why->program;
    const struct expr *key = program_first(program, program->group_by);
    unsigned roles = why->trial.roles;
    for (uint32_t i = 0; i < program->group_by.count; i++, key = expr_next(key)) {
        if (plan_variables_of(key) != roles || roles & (roles - 1))
            continue;
        why->evaluation.events[__builtin_ctz(roles)] = &why->trial.subject;
        struct value value = evaluation_value(&why->evaluation, key);
        if (!value_is_scalar(&value))
            return CONCLUDE(why, "unknown_key", "It was skipped, since it has no groupBy value: %s.",
                            unknown_cause(&why->evaluation, key).string);
    }
    return false;
}

static bool judge_cancelling(struct explanation *why)
{
    const struct trial *trial = &why->trial;
    struct phrase negated = variable_phrase(why->program, why->program->variable_count - 1U);
    if (trial->is_cancelled)
        return CONCLUDE(why, "cancelled", "Event %s came in time, at %s, as the %s that cancels the match.",
                        id_phrase(&trial->canceller).string, time_phrase(trial->cancelled_at).string, negated.string);
    if (trial->roles & why->plan.plain)
        return false;
    if (trial->cancels)
        return CONCLUDE(why, "cancels", "It is the %s that the rule waits for, and cancels the match of event %s.",
                        negated.string, id_phrase(&trial->cancelled).string);
    if (why->program->kind == RULE_ABSENCE)
        return CONCLUDE(why, "no_partner", "As %s it can only cancel a match, and none was waiting for it.",
                        negated.string);
    return CONCLUDE(why, "counted",
                    "It passes the conditions of %s, which is only counted. Ask about an event of a plain variable.",
                    variable_phrase(why->program, (unsigned)__builtin_ctz(trial->roles)).string);
}

/* Adds `having` to the conditions, and sets `failure` to the first of it and the counts that fails. */
static const char *test_measures(struct explanation *why, struct phrase *failure)
{
    const struct program *program = why->program;
    const char *verdict = "having";
    why->evaluation.recorded = &why->trial.measured;
    for (unsigned variable = 0; variable < program->variable_count && !failure->string[0]; variable++) {
        if (!(why->trial.measures.unbounded >> variable & 1))
            continue;
        const struct program_variable *bounds = &program->variables[variable];
        int64_t count = evaluation_value(&why->evaluation, why->trial.measures.counts[variable]).integer;
        if (count >= bounds->least && (bounds->most == PROGRAM_UNBOUNDED || count <= bounds->most))
            continue;
        verdict = "count";
        *failure = phrase_of("the count of %s is %" PRId64 ", and must be at %s %u",
                             variable_phrase(program, variable).string, count, count < bounds->least ? "least" : "most",
                             count < bounds->least ? bounds->least : bounds->most);
    }
    if (program->having.count)
        conditions_add(&why->conditions, program_first(program, program->having), TEXT("having"), NULL, failure);
    why->evaluation.recorded = NULL;
    return verdict;
}

static bool judge_warm_up(struct explanation *why)
{
    return program_warms_up(why->program) && !why->trial.hit_limit && !why->trial.lacks_past &&
           CONCLUDE(why, "warming_up", "The match was withheld, because the rule had not yet watched for %s.",
                    duration_phrase(why->program->within).string);
}

static bool judge_measures(struct explanation *why)
{
    const struct trial *trial = &why->trial;
    const struct program *program = why->program;
    struct phrase failure = {0};
    if (trial->is_measured) {
        const char *verdict = test_measures(why, &failure);
        if (!failure.string[0] && program->consumed)
            return false;
        if (!failure.string[0])
            return judge_warm_up(why);
        if (program->kind == RULE_COUNTED)
            return CONCLUDE(why, verdict, "Its sequence is there, but %s.", failure.string);
        if (program_closes_windows(program))
            return CONCLUDE(why, verdict, "It entered a window, but when that closed at %s, %s.",
                            time_phrase(trial->measured_at).string, failure.string);
        return CONCLUDE(why, verdict, "It entered the window, but %s.", failure.string);
    }
    if (program->kind != RULE_AGGREGATE || !trial->has_measures)
        return false;
    bool is_open = program->window == WINDOW_HOPPING
                       ? trial->subject.time < nanos_add(why->query->subject->time, program->within) &&
                             trial->clock <= nanos_add(why->query->subject->time, program->within)
                       : program->window == WINDOW_BATCH ||
                             (program->window == WINDOW_SESSION && trial->lateness <= program->session);
    if (is_open)
        return CONCLUDE(why, "waiting", "It is in a window that has yet to close.");
    return trial->lateness && conclude_late(why, "so the rule passed over it");
}

static bool judge_partners(struct explanation *why)
{
    unsigned roles = why->trial.roles & why->plan.plain;
    const char *verdict = NULL;
    struct buffer reasons = LOCAL_BUFFER(4000);
    for (unsigned left = roles; left; left &= left - 1) {
        unsigned role = (unsigned)__builtin_ctz(left);
        struct phrase reason;
        enum partners_finding finding = partners_explain(&why->trial, &why->conditions, role, &reason);
        if (finding == PARTNERS_FOUND)
            return false;
        verdict = finding == KEY_UNKNOWN ? "unknown_key" : "no_partner";
        buffer_printf(&reasons, "%sIt passes the conditions of %s, but %s.", reasons.length ? " " : "",
                      variable_phrase(why->program, role).string, reason.string);
    }
    return verdict && CONCLUDE(why, verdict, "%s", buffer_string(&reasons));
}

/* The evaluation has a suitable event for each plain variable. */
static bool judge_consumed(struct explanation *why)
{
    const struct trial *trial = &why->trial;
    const struct program *program = why->program;
    nanos last = NANOS_MIN;
    for (unsigned left = why->plan.plain; left; left &= left - 1) {
        unsigned variable = (unsigned)__builtin_ctz(left);
        const struct bound_event *partner = why->evaluation.events[variable];
        last = GREATER(last, partner->time);
        for (size_t i = 0; i < trial->used.count; i++)
            if (event_id_equal(&trial->used.items[i].id, &partner->id))
                return CONCLUDE(why, "consumed", "Event %s suits it as %s, but consume used that up in a match at %s.",
                                id_phrase(&partner->id).string, variable_phrase(program, variable).string,
                                time_phrase(trial->used.items[i].time).string);
    }
    struct seen_match match = {.time = last, .group = trial_group(trial)};
    bool is_whole = trial->is_measured || (!program->counted && why->plan.positives <= 2);
    const struct seen_match *earlier = is_whole ? find_suppressor(why, match, &trial->sent) : NULL;
    if (earlier)
        return conclude_suppressed(why, match.time, earlier);
    if (!trial->is_measured)
        return false;
    if (!trial->sent.count || trial->sent.items->time > match.time)
        return judge_warm_up(why);
    return CONCLUDE(why, "consumed", "It would match, but consume had used up some of the events that it counts.");
}

/* Each variable has a suitable event, and yet there is no match. */
static bool judge_rest(struct explanation *why)
{
    const struct trial *trial = &why->trial;
    const struct program *program = why->program;
    nanos deadline = nanos_add(trial->subject.time, program->within);
    if (trial->hit_limit && judge_limit(why, "It passes its conditions, and has the partners that it needs"))
        return true;
    if (program->consumed && judge_consumed(why))
        return true;
    if (program->kind == RULE_ABSENCE && why->plan.positives == 1 && !trial->hit_limit)
        return CONCLUDE(why, "waiting", "No %s has cancelled it so far, and its deadline, %s, %s.",
                        variable_phrase(program, 1).string, time_phrase(deadline).string,
                        trial->clock <= deadline ? "has yet to pass" : "has been put off by an outage");
    if (program_has_deadlines(program) && trial->clock <= deadline)
        return CONCLUDE(why, "waiting", "A match with it is decided at its deadline, which may be as late as %s.",
                        time_phrase(deadline).string);
    if (program->kind == RULE_CURRENT && program->variables[__builtin_ctz(trial->roles)].latest)
        return CONCLUDE(why, "waiting", "A latest variable holds it for later events, and never fires the rule.");
    if (program->kind == RULE_CURRENT && trial->lateness && why->plan.positives == 2)
        return conclude_late(why, "and the rule already held a newer event with its key");
    unsigned negated = program->counted & ~trial->measures.unbounded;
    if (trial->has_measures && negated && why->plan.positives <= 2 && !trial->hit_limit)
        return CONCLUDE(why, "count", "Its sequence is there, but so is an event that not %s%s rules out%s.",
                        variable_phrase(program, (unsigned)__builtin_ctz(negated)).string,
                        negated & (negated - 1) ? " or another such step" : "",
                        program_warms_up(program) ? ", or the rule was still warming up" : "");
    if (why->plan.positives > 2 && !trial->hit_limit)
        return CONCLUDE(why, "no_partner",
                        "Each other variable has an event that suits it, but no set of them makes a match together.");
    return CONCLUDE(why, "unknown", "It passes its conditions, but a replay makes no match of it.");
}

static void note_doubts(struct explanation *why)
{
    const struct trial *trial = &why->trial;
    if (trial->lateness > 0 && strcmp(why->verdict, "late") != 0)
        NOTE(why, "It came %s late, so it was matched at %s.", duration_phrase(trial->lateness).string,
             time_phrase(trial->subject.time).string);
    if (!program_has_state(why->program))
        return;
    if (why->query->given)
        NOTE(why, "The given events were taken alone, without those that the appliance has had.");
    if (trial->lacks_past)
        NOTE(why, "The replay lacks earlier events that the rule may have held, so the reason may be another.");
    if (trial->after_gap)
        NOTE(why, "The log lacks some events from around that time, so the reason may be another.");
    if (trial->hit_limit)
        NOTE(why, "The replay hit a limit on state or work, so the reason may be another.");
}

static bool judge_by_trial(struct explanation *why, struct error *error)
{
    if (!trial_run(&why->trial, error))
        return false;
    if (judge_match(why)) {
        if (why->trial.is_measured)
            test_measures(why, &(struct phrase){0});
    } else if (!judge_arrival(why) && !judge_group(why) && !judge_cancelling(why) && !judge_measures(why) &&
               !judge_partners(why)) {
        judge_rest(why);
    }
    note_doubts(why);
    if (!why->query->given && !why->stored.is_complete && !why->trial.has_match)
        NOTE(why, "This rests on a replay alone, since stored matches have been deleted or are too many to search.");
    return true;
}

static bool judge(struct explanation *why, struct error *error)
{
    const struct why_query *query = why->query;
    const struct logged_event *subject = query->subject;
    why->trial.subject =
        (struct bound_event){subject->event, subject->id, subject->time, subject->message.burst.generation};
    if (!arena_init(&why->arena, MIB, error) ||
        !evaluation_init(&why->evaluation, why->program, query->registry->tables, query->limits.rule_work, error) ||
        !((why->notes && why->conditions.rows && plan_make(&why->plan, why->program)) || error_no_memory(error)) ||
        (!query->given && !stored_matches_find(&why->stored, query, error)))
        return false;
    event_set_sender(&why->trial.subject.event, subject->message.datagram.origin, &why->arena);
    for (unsigned variable = 0; variable < why->program->variable_count; variable++)
        why->trial.readers |= (unsigned)has_type(query, program_type(why->program, variable)) << variable;
    test_alone(why);
    if (!judge_stored(why) && !judge_rule(why) &&
        !(follow_emitted(why, error) && (judge_alone(why) || judge_by_trial(why, error))))
        return false;
    if (why->conditions.omitted)
        NOTE(why, "%zu more conditions are left out.", why->conditions.omitted);
    if (why->evaluation.is_inexact)
        NOTE(why, "Some values are uncertain: a table's rows of that time are gone, or a test needs too much work.");
    if (why->evaluation.failure.message[0])
        *error = why->evaluation.failure;
    return !why->evaluation.failure.message[0];
}

json_t *why_explain(const struct why_query *query, struct error *error)
{
    struct explanation why = {query, query->program, .notes = json_array()};
    why.conditions = (struct conditions){&why.evaluation, json_array()};
    why.trial.query = query;
    why.trial.plan = &why.plan;
    why.trial.evaluation = &why.evaluation;
    json_t *answer = NULL;
    if (judge(&why, error) &&
        !(answer = json_pack("{s:s%,s:s,s:b,s:s,s:s,s:O,s:O}", "rule", query->rule->name.data, query->rule->name.length,
                             "event", id_phrase(&query->subject->id).string, "matched",
                             strcmp(why.verdict, "matched") == 0, "verdict", why.verdict, "summary", why.summary.string,
                             "conditions", why.conditions.rows, "notes", why.notes)))
        error_format(error, 0, "out of memory");
    json_decref(why.notes);
    json_decref(why.conditions.rows);
    trial_free(&why.trial);
    free(why.stored.near.items);
    free(why.emitted.memory);
    evaluation_free(&why.evaluation);
    plan_free(&why.plan);
    arena_destroy(&why.arena);
    return answer;
}
