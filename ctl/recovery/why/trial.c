#include "ctl/recovery/why/trial.h"

#include "base/events/chain.h"
#include "base/scope.h"
#include "ctl/recovery/replayer.h"
#include "ctl/registry/replication.h"

#define ATTEMPT_TIME (5 * SECOND)
#define SHORT_PAST (10 * SECOND) /* for a second attempt, when the first did not get as far as the event */
/* No live rule has such an id. */
#define PROBE_ID(probe) (((uint64_t)1 << 62) + (probe))

enum probe {
    PROBE_RULE = RULE_MAX_VARIABLES, /* after one for each variable */
    PROBE_UNSUPPRESSED,
    PROBE_CANCELLING,
    PROBE_MEASURES,
    PROBE_COUNT,
};

struct attempt {
    struct trial *trial;
    const struct program *program;
    struct program *probes[PROBE_COUNT];
    VECTOR(struct rule_install) installs;
    struct burst_source *cluster_events;
    struct replayer *replayer;
    uint64_t group;            /* the subject's, in a rule with one variable */
    struct candidate *emitted; /* NULL unless that is all that is looked for */
    uint64_t emitted_key;
    struct event_id subject_id; /* as `latest_id` gives it */
    bool failed;
};

/* ---- What the probes report ---- */

/* Replaces `*memory`. */
static struct value keep_value(struct attempt *attempt, struct value value, char **memory)
{
    free(*memory);
    char *room = *memory = malloc(value_borrowed_size(&value) + 1);
    attempt->failed |= !room;
    return room ? value_copy(&value, &room) : value_object(NULL, 0);
}

static void keep_candidate(struct attempt *attempt, struct candidate *kept, const struct candidate *seen)
{
    const struct event *event = &seen->bound.event;
    char *memory = kept->memory;
    *kept = *seen;
    struct value parts[] = {value_object(event->members, event->member_count),
                            event->acl ? *event->acl : value_unknown()};
    struct value copy = keep_value(attempt, value_list(parts, COUNT_OF(parts)), &memory);
    kept->memory = memory;
    kept->is_set = memory;
    if (memory)
        kept->bound.event = (struct event){.members = (struct member *)copy.items->members,
                                           .member_count = copy.items->length,
                                           .acl = event->acl ? &copy.items[1] : NULL};
}

static bool has_same_key(struct trial *trial, unsigned role, unsigned other)
{
    const struct plan *plan = trial->plan;
    for (const struct side *side = plan->sides; side < plan->sides + plan->side_count; side++) {
        const struct expr *known = key_from(plan, side, role, other);
        if (!known)
            continue;
        struct value wanted = evaluation_value(trial->evaluation, known),
                     had = evaluation_value(trial->evaluation, side->expr);
        if (value_compare(&wanted, &had) != ORDER_EQUAL)
            return false;
    }
    return true;
}

static nanos own_time_of(const struct trial *trial, const struct bound_event *bound)
{
    const struct clock_settings *settings = &trial->query->subject->message.settings;
    nanos time;
    return settings->event_clock && event_read_time(&bound->event, time_path_of(settings), &time, IGNORE_ERROR)
               ? time
               : bound->time;
}

/* A probe is given emitted events only after the rest of their burst. */
static bool came_first(const struct attempt *attempt, const struct bound_event *other)
{
    const struct trial *trial = attempt->trial;
    const struct bound_event *subject = &trial->subject;
    const struct event_id *own = &attempt->subject_id;
    if (!trial->saw_subject || other->time != subject->time)
        return !trial->saw_subject || other->time < subject->time;
    return other->id.node == own->node && other->id.lane == own->lane && event_id_compare(&other->id, own) < 0;
}

static void consider(struct attempt *attempt, unsigned role, unsigned other, const struct bound_event *bound)
{
    struct trial *trial = attempt->trial;
    trial->evaluation->events[role] = &trial->subject;
    trial->evaluation->events[other] = bound;
    if (!has_same_key(trial, role, other))
        return;
    struct candidate seen = {true, came_first(attempt, bound), true, *bound};
    for (size_t i = 0; seen.passes && i < trial->plan->conjuncts.count; i++) {
        const struct conjunct *conjunct = &trial->plan->conjuncts.items[i];
        seen.passes = !conjunct_is_of_pair(conjunct, role, other) ||
                      value_is_true(evaluation_value(trial->evaluation, conjunct->test));
    }
    struct candidates *candidates = &trial->partners[role][other];
    struct candidate *kept = &candidates->of[seen.passes][seen.came_first];
    if (seen.came_first || !kept->is_set)
        keep_candidate(attempt, kept, &seen);
    if (seen.came_first && attempt->program->kind == RULE_CURRENT &&
        (!candidates->latest.is_set || own_time_of(trial, bound) >= own_time_of(trial, &candidates->latest.bound)))
        keep_candidate(attempt, &candidates->latest, &seen);
}

/* An emitted event has its place after the last of those that it came from. */
static struct event_id latest_id(const struct notification *match)
{
    const struct event_id *latest = match->events;
    for (uint32_t i = 1; i < match->event_count; i++)
        if (event_id_compare(&match->events[i], latest) > 0)
            latest = &match->events[i];
    return *latest;
}

/* From the match of a variable's probe. */
static struct bound_event event_of(const struct attempt *attempt, const struct notification *match)
{
    const struct value *acl = &match->data.members[1].value, *whole = &match->data.members[2].value;
    return (struct bound_event){{.members = (struct member *)whole->members,
                                 .member_count = whole->kind == VALUE_OBJECT ? whole->length : 0,
                                 .acl = acl->kind == VALUE_UNKNOWN ? NULL : acl},
                                latest_id(match),
                                match->time,
                                replayer_generation(attempt->replayer)};
}

static void take_emitted(struct attempt *attempt, unsigned variable, const struct notification *match)
{
    if (!match_lists_event(match, &attempt->trial->subject.id))
        return;
    uint64_t key = seen_match_of(attempt->probes[variable], match).key;
    if (!attempt->emitted->is_set) {
        keep_candidate(attempt, attempt->emitted, &(struct candidate){.bound = event_of(attempt, match)});
        attempt->emitted->bound.event.type = program_type(attempt->program, variable);
        attempt->emitted_key = key;
    }
    if (key == attempt->emitted_key &&
        type_takes(attempt->trial->query->catalog, program_type(attempt->program, variable),
                   attempt->emitted->bound.event.type))
        attempt->trial->readers |= 1U << variable;
}

static void take_event(struct attempt *attempt, unsigned variable, const struct notification *match)
{
    struct trial *trial = attempt->trial;
    /* An emitted event has the ids of those that it came from. */
    if (trial->readers >> variable & 1 && match_lists_event(match, &trial->subject.id)) {
        if (!trial->saw_subject) {
            trial->lateness = nanos_add(match->time, -trial->subject.time);
            trial->subject.time = match->time;
            attempt->subject_id = latest_id(match);
        }
        trial->saw_subject = true;
        return;
    }
    if (!(trial->roles & trial->plan->plain & ~(1U << variable)) || !(trial->plan->plain >> variable & 1))
        return;
    struct bound_event bound = event_of(attempt, match);
    if (attempt->program->kind != RULE_CURRENT &&
        nanos_add(match->time, -own_time_of(trial, &bound)) > attempt->program->within)
        return; /* the rule passed over it */
    for (unsigned role = 0; role < attempt->program->variable_count; role++)
        if (role != variable && (trial->roles & trial->plan->plain) >> role & 1)
            consider(attempt, role, variable, &bound);
    evaluation_rewind(trial->evaluation);
}

static struct seen_match see(const struct program *program, const struct notification *match)
{
    struct seen_match seen = seen_match_of(program, match);
    for (uint32_t i = match->data.length - program->group_by.count; i < match->data.length; i++)
        seen.group = key_hash_add(seen.group, &match->data.members[i].value);
    return seen;
}

/* The latest are those that can have suppressed the subject's. */
static void list_match(struct attempt *attempt, seen_matches *list, struct seen_match seen)
{
    if (list->count == MAX_SEEN_MATCHES && !attempt->trial->has_match) {
        list->count /= 2;
        memmove(list->items, list->items + list->count, list->count * sizeof *list->items);
    }
    attempt->failed |= list->count < MAX_SEEN_MATCHES && !VECTOR_ADD(list, seen);
}

static void take_unsuppressed(struct attempt *attempt, const struct notification *match)
{
    struct trial *trial = attempt->trial;
    struct seen_match seen = see(attempt->program, match);
    if (attempt->program->suppress > 0)
        list_match(attempt, &trial->unsuppressed, seen);
    if (!trial->has_match && match_lists_event(match, &trial->subject.id)) {
        trial->has_match = true;
        trial->match = seen;
    }
}

/* An emitted event stands for several, and then it is not known which of them is whose. */
static void note_used(struct attempt *attempt, const struct notification *match)
{
    struct trial *trial = attempt->trial;
    if (trial->used.count >= MAX_SEEN_MATCHES && !trial->saw_subject) {
        trial->used.count /= 2;
        memmove(trial->used.items, trial->used.items + trial->used.count,
                trial->used.count * sizeof *trial->used.items);
    }
    unsigned left = trial->plan->plain;
    bool is_one_each = match->event_count == (unsigned)__builtin_popcount(left);
    for (uint32_t i = 0; i < match->event_count && trial->used.count < 2 * MAX_SEEN_MATCHES; i++, left &= left - 1)
        if (attempt->program->consumed & (is_one_each ? left & -left : trial->plan->plain))
            attempt->failed |= !VECTOR_ADD(&trial->used, (struct used_event){match->events[i], match->time});
}

static void take_sent(struct attempt *attempt, const struct notification *match)
{
    struct trial *trial = attempt->trial;
    struct seen_match seen = see(attempt->program, match);
    list_match(attempt, &trial->sent, seen);
    if (attempt->program->consumed)
        note_used(attempt, match);
    if (match_lists_event(match, &trial->subject.id)) {
        trial->has_match = true;
        trial->match = seen;
    }
}

static void take_cancelling(struct trial *trial, const struct notification *match)
{
    const struct event_id *last = &match->events[match->event_count - 1];
    if (event_id_equal(last, &trial->subject.id)) {
        trial->cancels = true;
        trial->cancelled = *match->events;
    } else if (!trial->is_cancelled && match_lists_event(match, &trial->subject.id)) {
        trial->is_cancelled = true;
        trial->canceller = *last;
        trial->cancelled_at = match->time;
    }
}

/* A window that closes lists only its last event. */
static bool window_has_subject(const struct attempt *attempt, const struct notification *match)
{
    const struct trial *trial = attempt->trial;
    const struct program *program = attempt->program;
    if (!program_closes_windows(program) || !trial->saw_subject || see(program, match).group != attempt->group)
        return false;
    nanos own = trial->query->subject->time;
    if (program->window == WINDOW_HOPPING) /* its time is its last nanosecond */
        return match->time >= own && nanos_add(match->time, -program->within) < own;
    return !trial->is_measured && match->time >= trial->subject.time &&
           (program->window != WINDOW_SESSION || trial->lateness <= program->session);
}

static void take_measures(struct attempt *attempt, const struct notification *match)
{
    struct trial *trial = attempt->trial;
    const struct program *program = attempt->program;
    if (!match_lists_event(match, &trial->subject.id) && !window_has_subject(attempt, match))
        return;
    const struct expr *having = program_first(program, program->having);
    bool passes =
        program_closes_windows(program) &&
        (!having || value_is_true(expr_is_literal(having) ? expr_literal(having) : match->data.members->value));
    if (trial->is_measured && (!passes || trial->has_match))
        return;
    trial->is_measured = true;
    trial->measured_at = match->time;
    trial->measured = (struct recorded_values){trial->measures.exprs, trial->measures.count,
                                               keep_value(attempt, match->data, &trial->measured_memory)};
    if (passes) {
        trial->has_match = true;
        trial->match = see(program, match);
    }
}

static void take_match(void *context, const struct notification *match)
{
    struct attempt *attempt = context;
    uint64_t probe = match->rule_id - PROBE_ID(0);
    if (probe < RULE_MAX_VARIABLES)
        (attempt->emitted ? take_emitted : take_event)(attempt, (unsigned)probe, match);
    else if (probe == PROBE_RULE)
        take_sent(attempt, match);
    else if (probe == PROBE_UNSUPPRESSED)
        take_unsuppressed(attempt, match);
    else if (probe == PROBE_CANCELLING)
        take_cancelling(attempt->trial, match);
    else if (probe == PROBE_MEASURES)
        take_measures(attempt, match);
}

/* ---- The replay ---- */

static void add_probe(struct attempt *attempt, unsigned probe, struct program *program)
{
    const struct trial *trial = attempt->trial;
    attempt->probes[probe] = program;
    struct rule_install install = {PROBE_ID(probe), GREATER(trial->first_generation, 1), trial->query->rule->name,
                                   program};
    attempt->failed |= !program || !VECTOR_ADD(&attempt->installs, install);
}

static void add_probes(struct attempt *attempt)
{
    const struct program *program = attempt->program;
    const struct trial *trial = attempt->trial;
    const struct feeders *feeders = trial->query->feeders;
    for (size_t i = 0; i < feeders->installs.count; i++)
        attempt->failed |= !VECTOR_ADD(&attempt->installs, feeders->installs.items[i]);
    for (unsigned variable = 0; variable < program->variable_count; variable++)
        if (attempt->emitted || (trial->plan->plain | trial->roles) >> variable & 1)
            add_probe(attempt, variable, probe_of_variable(program, variable));
    if (attempt->emitted)
        return;
    add_probe(attempt, PROBE_RULE, probe_of_rule(program));
    if (program->suppress > 0)
        add_probe(attempt, PROBE_UNSUPPRESSED, probe_without_suppress(program));
    if (program->kind == RULE_ABSENCE)
        add_probe(attempt, PROBE_CANCELLING, probe_of_cancelling(program));
    if (trial->has_measures)
        add_probe(attempt, PROBE_MEASURES, probe_of_measures(program, &trial->measures));
}

/* Twice the window, so as to see the partners that were too old. NANOS_MAX when any earlier event may matter. */
static nanos past_needed(const struct why_query *query)
{
    const struct program *program = query->program;
    if (program->kind != RULE_FILTER && (program->within == PROGRAM_NO_DURATION || program->session > 0 ||
                                         program->window_events || program->consumed || program_warms_up(program)))
        return NANOS_MAX;
    nanos span = nanos_add(GREATER(program->within, 0), GREATER(program->suppress, 0));
    return nanos_add(nanos_add(span, span), query->feeders->reach);
}

static bool has_gone_far_enough(const struct attempt *attempt)
{
    const struct trial *trial = attempt->trial;
    const struct program *program = attempt->program;
    if (attempt->emitted)
        return attempt->emitted->is_set || trial->clock > nanos_add(trial->subject.time, trial->query->feeders->reach);
    if (!trial->saw_subject || trial->clock < trial->subject.time)
        return false;
    if (program->kind == RULE_AGGREGATE && program->window != WINDOW_HOPPING)
        return trial->is_measured || !program_closes_windows(program);
    /* An outage puts a deadline off. */
    if (program->kind == RULE_ABSENCE && trial->plan->positives == 1 && trial->roles & 1 &&
        trial->lateness <= program->within)
        return trial->has_match || trial->is_cancelled;
    return program->within <= 0 ||
           trial->clock > nanos_add(trial->subject.time, nanos_add(program->within, program->within));
}

/* Sets where the replay begins, and what it reads. From there on it takes late events too, as the rule did. */
static bool find_start(struct attempt *attempt, nanos since, struct replay_options *options, struct checkpoint *start,
                       struct error *error)
{
    struct trial *trial = attempt->trial;
    const struct why_query *query = trial->query;
    struct replication *replication = query->registry->replication;
    *start = (struct checkpoint){LOG_CUT_START, .settings = query->subject->message.settings};
    if (query->given) {
        options->source = query->given;
        return query->given->open(query->given, ALL_TIME, query->cutoff, error);
    }
    nanos expired = event_log_expired_until(options->store);
    trial->lacks_past |= expired != NANOS_MIN && since <= expired;
    if (!replication)
        return event_log_find_time(options->store, since, &start->cut.position, error);
    options->source = attempt->cluster_events = replication->open_events(replication, &start->settings);
    if (!options->source)
        return error_no_memory(error);
    if (options->source->open(options->source, (struct time_range){since, NANOS_MAX}, query->cutoff, error))
        return true;
    if (error->code != STORE_EXPIRED)
        return false;
    trial->lacks_past = true;
    options->source->free(options->source);
    options->source = attempt->cluster_events = replication->open_events(replication, &start->settings);
    return options->source ? options->source->open(options->source, ALL_TIME, query->cutoff, error)
                           : error_no_memory(error);
}

static bool start_replay(struct attempt *attempt, nanos past, struct error *error)
{
    const struct why_query *query = attempt->trial->query;
    struct replay_options options = {.store = query->registry->store,
                                     .catalog = query->catalog,
                                     .stored_types = catalog_count(query->catalog),
                                     .rules = attempt->installs.items,
                                     .rule_count = attempt->installs.count,
                                     .range = ALL_TIME,
                                     .limits = query->limits,
                                     .notify = take_match,
                                     .context = attempt,
                                     .ignores_deleted = query->ignores_deleted,
                                     .tables = query->registry->tables,
                                     .blind_before = attempt->trial->first_generation};
    if (!attempt->trial->first_generation && !query->given) /* it was added with --since */
        options.range.since = query->rule->start.since;
    nanos since = GREATER(options.range.since, past == NANOS_MAX ? NANOS_MIN : nanos_add(query->subject->time, -past));
    struct checkpoint start;
    if (!find_start(attempt, since, &options, &start, error))
        return false;
    options.hindsight = options.source || !attempt->trial->first_generation;
    attempt->replayer = replayer_create(&options, &start, error);
    return attempt->replayer && replayer_aim(attempt->replayer, query->end, error);
}

static bool replay(struct attempt *attempt, struct error *error)
{
    struct trial *trial = attempt->trial;
    nanos deadline = clock_monotonic() + ATTEMPT_TIME;
    for (enum replay_step step = REPLAY_MORE; step == REPLAY_MORE && !trial->ran_out_of_time;) {
        if ((step = replayer_step(attempt->replayer, error)) == REPLAY_FAILED)
            return false;
        if (trial->query->registry->leaving)
            return error_set_code(error, FAILURE_UNAVAILABLE, "the appliance is stopping");
        struct replay_facts facts = replayer_facts(attempt->replayer);
        trial->clock = facts.reached.clock;
        trial->after_gap = facts.after_gap || (attempt->cluster_events && attempt->cluster_events->missing.message[0]);
        trial->hit_limit = facts.limit_hits;
        if (has_gone_far_enough(attempt))
            break;
        trial->ran_out_of_time = step == REPLAY_MORE && clock_monotonic() > deadline;
    }
    return !attempt->failed || error_no_memory(error);
}

uint64_t trial_group(const struct trial *trial)
{
    const struct program *program = trial->query->program;
    const struct expr *key = program_first(program, program->group_by);
    uint64_t group = 0;
    for (uint32_t i = 0; i < program->group_by.count; i++, key = expr_next(key)) {
        struct value value = evaluation_value(trial->evaluation, key);
        group = key_hash_add(group, &value);
    }
    return group;
}

static bool make_attempt(struct trial *trial, nanos past, struct candidate *emitted, struct error *error)
{
    const struct program *program = trial->query->program;
    struct attempt attempt = {trial, program, .emitted = emitted};
    trial->has_measures = measures_list(&trial->measures, program);
    trial->evaluation->events[0] = &trial->subject;
    if (program->kind == RULE_AGGREGATE && !emitted)
        attempt.group = trial_group(trial);
    add_probes(&attempt);
    bool done =
        (!attempt.failed || error_no_memory(error)) && start_replay(&attempt, past, error) && replay(&attempt, error);
    replayer_free(attempt.replayer);
    if (attempt.cluster_events)
        attempt.cluster_events->free(attempt.cluster_events);
    for (size_t i = 0; i < PROBE_COUNT; i++)
        free(attempt.probes[i]);
    free(attempt.installs.items);
    return done;
}

bool trial_find_emitted(struct trial *trial, struct candidate *emitted, struct error *error)
{
    struct trial search = {trial->query, trial->plan, trial->evaluation, trial->subject,
                           .first_generation = trial->first_generation};
    bool done = make_attempt(&search, trial->query->feeders->reach, emitted, error);
    trial->readers = search.readers;
    return done;
}

bool trial_run(struct trial *trial, struct error *error)
{
    nanos past = past_needed(trial->query);
    if (!make_attempt(trial, past, NULL, error))
        return false;
    if (!trial->ran_out_of_time || trial->saw_subject || past <= SHORT_PAST)
        return true;
    trial_free(trial);
    *trial = (struct trial){trial->query,   trial->plan,  trial->evaluation,       trial->subject,
                            trial->readers, trial->roles, trial->first_generation, .lacks_past = true};
    return make_attempt(trial, SHORT_PAST, NULL, error);
}

void trial_free(struct trial *trial)
{
    for (unsigned role = 0; role < RULE_MAX_VARIABLES; role++)
        for (unsigned other = 0; other < RULE_MAX_VARIABLES; other++) {
            struct candidates *candidates = &trial->partners[role][other];
            for (unsigned i = 0; i < 4; i++)
                free(candidates->of[i / 2][i % 2].memory);
            free(candidates->latest.memory);
        }
    free(trial->unsuppressed.items);
    free(trial->sent.items);
    free(trial->used.items);
    free(trial->measured_memory);
}
