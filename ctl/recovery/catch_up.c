#include "ctl/recovery/catch_up.h"

#include "base/alloc.h"
#include "base/events/value_bytes.h"
#include "base/scope.h"
#include "ctl/recovery/past_matches.h"
#include "ctl/recovery/replayer.h"
#include "ctl/registry/replication.h"

#include <poll.h>

/* Input is held once a round of catching up has been this short. */
#define SHORT_ROUND (10 * MILLISECOND)
/* Rounds get shorter unless events come about as fast as they can be replayed. */
#define MAX_ROUNDS_WITHOUT_GAIN 8
#define LONGEST_LAST_ROUND (500 * MILLISECOND)
#define BURSTS_BETWEEN_LOOKS 256

struct replay {
    VECTOR(struct rule_install) rules;
    struct feeders feeders;
    struct replayer *replayer; /* NULL when nothing is replayed */
    struct checkpoint rebuilt;
};

struct past {
    struct collector *collector;
    const struct type_retention *type_retention;
    struct change *change;
    struct edits edits;
    struct recompiler recompiler; /* of the old versions */
    struct past_matches matches;
    VECTOR(uint64_t) replaced; /* the rules whose old versions have state */
    struct replay replays[EDITS_MAX_REPLAYS];
    bool is_replaying;
    struct log_cut end;
    struct buffer held, seed;
    unsigned bursts;
};

bool require_event_log(const struct registry *registry, struct error *error)
{
    return registry->settings->event_log ||
           error_set_code(error, FAILURE_CONFLICT, "the event log is off; start trawld without --no-event-log");
}

bool catch_up_parse(struct catch_up *catch_up, const struct registry *registry, const char *name, struct text text,
                    struct error *error)
{
    catch_up->wanted = catch_up->has_since = text.data;
    return !text.data || (replication_refuse(registry->replication, "beginning a rule in the past", error) &&
                          require_event_log(registry, error) && time_bound_parse(name, text, &catch_up->since, error));
}

static bool take_old_program(void *context, struct rule *rule, const struct program *program,
                             UNUSED struct error *error)
{
    struct edits *edits = context;
    edits->rules.items[edits_find(edits, rule->id)].versions.before = rule_install_of(rule, program);
    return true;
}

static bool compile_old_versions(struct past *past, struct error *error)
{
    const struct registry *registry = past->change->registry;
    past->recompiler = (struct recompiler){registry->catalog, take_old_program, &past->edits};
    for (size_t i = 0; i < past->edits.rules.count; i++) {
        struct rule *rule = rule_index_find_id(&registry->rules, past->edits.rules.items[i].id);
        if (rule && !recompiler_add_stored(&past->recompiler, registry->store, rule, error))
            return false;
    }
    return recompiler_flush(&past->recompiler, error);
}

static bool plan_edits(struct past *past, struct error *error)
{
    const struct rule_update *updates = past->change->updates.items;
    const struct registry *registry = past->change->registry;
    bool by_source = clock_settings_of(registry->settings).watermarks.by_source && !registry->replication;
    for (size_t i = 0; i < past->change->updates.count; i++) {
        const struct rule *rule = updates[i].rule;
        struct edited_rule edited = {
            rule->id, {.after = past->change->installs.items[i]}, rule_owner(rule), updates[i].start, updates[i].since};
        edited.misses_held = by_source && rule->digest.has_state && !updates[i].digest.has_state;
        if ((updates[i].seeded || rule->digest.has_state) && !VECTOR_ADD(&past->edits.rules, edited))
            return error_no_memory(error);
    }
    if (!past->edits.rules.count)
        return true;
    edits_sort(&past->edits);
    return compile_old_versions(past, error) && edits_plan(&past->edits, error) &&
           edits_assign_replays(&past->edits, &registry->rules, past->change->unit->catalog, error);
}

static bool has_log(const struct past *past)
{
    return past->change->registry->settings->event_log;
}

/* While input is held: brings `end` up to the present, and fetches the old versions' state. */
static bool read_present(struct past *past, struct error *error)
{
    struct registry *registry = past->change->registry;
    buffer_clear(&past->held);
    return (!has_log(past) ||
            (collector_log_all(past->collector, error) && log_cut_update(registry->store, &past->end, error))) &&
           (!past->replaced.count ||
            link_export(registry->link, past->replaced.items, past->replaced.count, &past->held, error));
}

/* ---- The replay ---- */

static void take_match(void *context, const struct notification *match)
{
    past_matches_take(&((struct past *)context)->matches, match);
}

static bool may_go_on(void *context, struct error *error)
{
    struct past *past = context;
    struct registry *registry = past->change->registry;
    if (past->matches.found.length + store_batch_bytes(past->change->batch) > PAST_MATCHES_MAX_BYTES)
        return error_set_code(
            error, FAILURE_TOO_LARGE, "the rules' past matches and state are over the limit of %zu MiB; %s",
            PAST_MATCHES_MAX_BYTES / MIB,
            past->change->catch_up.has_since ? "begin at a later time, or read the matches with `trawlctl history`"
                                             : "replace fewer rules at once, or remove them and add them afresh");
    if (past->matches.found.failed)
        return error_no_memory(error);
    /* The supervisor is waiting for this change to end. */
    bool gone = ++past->bursts % BURSTS_BETWEEN_LOOKS == 0 &&
                poll(&(struct pollfd){link_exit_fd(registry->link), POLLIN}, 1, 0) > 0;
    return (!gone && !registry->leaving) || failure_no_dataplane(error);
}

/* Whether the store may lack matches of the old version that the new one must not make again. */
static bool needs_old_matches(const struct rule_edit *edit, bool has_since, bool store_forgets)
{
    if (!edit->before.program || !edit->before.program->emit_only)
        return edit->before.program && has_since && store_forgets;
    return version_waits(&edit->before) && version_waits(&edit->after) &&
           (!has_since || edit->after.program->emit_only);
}

static bool list_rules(struct past *past)
{
    const struct change *change = past->change;
    bool asked = change->catch_up.has_since, listed = true;
    bool store_forgets = store_stats(change->registry->store).first > 0;
    for (size_t i = 0; listed && i < past->edits.rules.count; i++) {
        struct rule_edit edit = past->edits.rules.items[i].versions;
        if (edit_had_state(&past->edits.rules.items[i]))
            listed = VECTOR_ADD(&past->replaced, edit.after.id);
        unsigned replay = past->edits.rules.items[i].replay;
        if (replay == NO_REPLAY)
            continue;
        listed = listed && VECTOR_ADD(&past->replays[replay].rules, edit.after);
        if (!needs_old_matches(&edit, asked, store_forgets))
            continue;
        edit.after.id |= OLD_VERSION_ID;
        edit.after.program = edit.before.program;
        edit.after.never_emits = true;
        listed = listed && VECTOR_ADD(&past->replays[replay].rules, edit.after);
    }
    return listed;
}

/* A rule that is replaced and not in this replay feeds it in its old version, as it did live. */
static bool add_feeders(struct past *past, struct replay *replay, struct error *error)
{
    const struct registry *registry = past->change->registry;
    struct feeders *feeders = &replay->feeders;
    for (size_t i = 0; i < replay->rules.count; i++)
        if (!feeders_leave_out(feeders, rule_index_find_id(&registry->rules, replay->rules.items[i].id)))
            return error_no_memory(error);
    if (!feeders_list(feeders, &registry->rules, past->change->unit->catalog, replay->rules.items, replay->rules.count,
                      error) ||
        !feeders_compile(feeders, registry->store, registry->catalog, error))
        return false;
    for (size_t i = 0; i < feeders->installs.count; i++)
        if (!VECTOR_ADD(&replay->rules, feeders->installs.items[i]))
            return error_no_memory(error);
    return true;
}

/* Outages put deadlines off, so only the waiting matches themselves can say how far back they began. */
static bool look_at_deadlines(struct past *past, struct error *error)
{
    struct registry *registry = past->change->registry;
    bool matters = false;
    for (size_t i = 0; i < past->edits.rules.count; i++)
        matters |= takeover_needs_replay(past->edits.takeover, i) &&
                   version_waits(&past->edits.rules.items[i].versions.before);
    if (!matters)
        return log_cut_update(registry->store, &past->end, error);
    pthread_mutex_lock(&registry->changing);
    bool held = registry->link ? link_hold(registry->link, error) : failure_no_dataplane(error);
    bool read = held && read_present(past, error);
    struct error gone; /* the next command says so */
    if (held)
        link_begin(registry->link, &gone);
    pthread_mutex_unlock(&registry->changing);
    return read && past_matches_note_waiting(&past->matches, buffer_text(&past->held), past->end.clock, error);
}

static bool open_replay(struct past *past, unsigned index, struct error *error)
{
    struct replay *replay = &past->replays[index];
    struct change *change = past->change;
    struct registry *registry = past->change->registry;
    struct replay_start from;
    if (!add_feeders(past, replay, error) ||
        !edits_find_start(&past->edits, index, &replay->feeders, past->end.clock, &from, error))
        return false;
    struct replay_options options = {
        .store = registry->store,
        .catalog = change->unit->catalog,
        .stored_types = catalog_count(registry->catalog),
        .rules = replay->rules.items,
        .rule_count = replay->rules.count,
        .hindsight = true,
        .range = {from.since, NANOS_MAX},
        .limits = replay_limits_of(registry->settings),
        .notify = take_match,
        .context = past,
        .tables = registry->tables,
    };
    options.ignores_deleted = true;
    for (size_t i = 0; i < options.rule_count; i++)
        options.ignores_deleted &=
            type_retention_spares(past->type_retention, options.catalog, options.rules[i].program);
    struct checkpoint start = {LOG_CUT_START};
    start.cut.position = from.position;
    replay->replayer = replayer_create(&options, &start, error);
    return replay->replayer;
}

static bool open_replays(struct past *past, struct error *error)
{
    past->is_replaying = look_at_deadlines(past, error) && past_matches_read_store(&past->matches, error);
    for (unsigned i = 0; past->is_replaying && i < past->edits.replay_count; i++)
        past->is_replaying = !past->replays[i].rules.count || open_replay(past, i, error);
    return past->is_replaying;
}

static bool replay_to_end(struct past *past, struct error *error)
{
    bool going = log_cut_update(past->change->registry->store, &past->end, error);
    for (unsigned i = 0; going && i < past->edits.replay_count; i++)
        going = !past->replays[i].replayer || replayer_run(past->replays[i].replayer, past->end, may_go_on, error);
    return going;
}

static bool catch_up(struct past *past, struct error *error)
{
    nanos round = NANOS_MAX, shortest = NANOS_MAX;
    for (int without_gain = 0; round > SHORT_ROUND && without_gain < MAX_ROUNDS_WITHOUT_GAIN;) {
        nanos start = clock_monotonic();
        if (!replay_to_end(past, error))
            return false;
        round = clock_monotonic() - start;
        without_gain += round > shortest - shortest / 8;
        shortest = LESSER(shortest, round);
    }
    return round <= LONGEST_LAST_ROUND ||
           error_set_code(error, FAILURE_UNAVAILABLE,
                          "events are coming faster than these rules can catch up with them; try at a quieter time%s",
                          past->replaced.count ? ", or give up their state by removing them and adding them afresh"
                                               : "");
}

/* ---- While input is held ---- */

static bool save_replay(struct past *past, unsigned index, struct error *error)
{
    struct replay *replay = &past->replays[index];
    struct change *change = past->change;
    struct clock_settings settings = clock_settings_of(change->registry->settings);
    if (!replayer_set_clock(replay->replayer, &settings, error))
        return false;
    struct replay_facts facts = replayer_facts(replay->replayer);
    change->catch_up.after_gap |= facts.after_gap;
    change->catch_up.limited |= facts.limit_hits > 0;
    if (facts.after_gap)
        edits_fall_short(&past->edits, index, "some of the events are missing from the log");
    if (facts.limit_hits)
        edits_fall_short(&past->edits, index, "the replay ran into a limit on state, work or matches");
    replayer_save(replay->replayer, SAVE_RULES, &replay->rebuilt);
    return !replay->rebuilt.state.failed || error_no_memory(error);
}

static bool finish_replays(struct past *past, struct error *error)
{
    bool going = replay_to_end(past, error);
    for (unsigned i = 0; going && i < past->edits.replay_count; i++)
        going = !past->replays[i].replayer || save_replay(past, i, error);
    return going && may_go_on(past, error) && past_matches_read_store(&past->matches, error) &&
           past_matches_store(&past->matches, past->end.clock, past->change->batch, error);
}

static bool merge_state(struct past *past, struct error *error)
{
    struct text states[EDITS_MAX_REPLAYS];
    for (unsigned i = 0; i < past->edits.replay_count; i++) {
        struct byte_reader saved = {buffer_text(&past->replays[i].rebuilt.state)};
        bytes_get_text64(&saved); /* the lane's part, which is empty */
        states[i] = saved.rest;
    }
    AUTO_FREE struct takeover_replay *replays = calloc(past->edits.rules.count, sizeof *replays);
    if (!replays)
        return error_no_memory(error);
    for (size_t i = 0; i < past->edits.rules.count; i++)
        replays[i] = (struct takeover_replay){past->edits.rules.items[i].replay, !past->edits.rules.items[i].shortfall};
    struct takeover_input input = {.held = buffer_text(&past->held),
                                   .rebuilt = states,
                                   .rebuilt_count = past->is_replaying ? past->edits.replay_count : 0,
                                   .replays = replays,
                                   .adds_past = past->change->catch_up.has_since,
                                   .has_clock = true,
                                   .clock = past->end.clock,
                                   .was_sent = past_matches_was_sent,
                                   .context = &past->matches};
    bytes_put_text64(&past->seed, TEXT(""));
    return takeover_merge(past->edits.takeover, &input, &past->seed, error);
}

static bool make_seed(struct past *past, struct error *error)
{
    struct change *change = past->change;
    bool made =
        read_present(past, error) && (!past->is_replaying || finish_replays(past, error)) && merge_state(past, error);
    for (unsigned i = 0; i < past->edits.replay_count; i++)
        buffer_free(&past->replays[i].rebuilt.state);
    if (!made)
        return false;
    edits_report(&past->edits, false, &change->catch_up.state);
    /* Without the log, no state outlasts the dataplane: the seed is only the lane's empty part. */
    struct text stored = {past->seed.data, has_log(past) ? past->seed.length : sizeof(uint64_t)};
    store_put_seed(change->batch, change->generation, past->end.clock, stored);
    return may_go_on(past, error) && store_batch_fits(change->batch, error);
}

static bool announce(const struct change *change, struct error *error)
{
    const struct catch_up *catch_up = &change->catch_up;
    return !catch_up->before_sending || catch_up->before_sending(catch_up->context, error);
}

static bool join_present(struct past *past, change_send_fn *send, struct error *error)
{
    struct registry *registry = past->change->registry;
    if (!link_hold(registry->link, error))
        return false;
    bool sent = make_seed(past, error) && announce(past->change, error) && send(past->change, error);
    bool joined = sent && link_import(registry->link, buffer_text(&past->seed), error);
    if (sent && !joined) {
        registry->must_reload = true; /* input stays held until then */
        return false;
    }
    struct error gone; /* the next dataplane gets what is stored */
    link_begin(registry->link, &gone);
    return joined;
}

static bool needs_present(const struct past *past)
{
    return past->edits.rules.count && !past->change->registry->replication;
}

static void do_without_replays(struct past *past, const char *reason)
{
    for (unsigned i = 0; i < past->edits.replay_count; i++)
        edits_fall_short(&past->edits, i, reason);
}

static bool prepare(struct past *past, struct error *error)
{
    if (!plan_edits(past, error))
        return false;
    if (!needs_present(past)) {
        /* In a cluster each partition takes over its own state, so the plan is all that this node knows. */
        if (past->edits.rules.count) {
            do_without_replays(past, "a cluster replays no events for an edit");
            edits_report(&past->edits, true, &past->change->catch_up.state);
        }
        return announce(past->change, error);
    }
    if (!list_rules(past))
        return error_no_memory(error);
    if (!has_log(past))
        do_without_replays(past, "the event log is off");
    return !has_log(past) || !past->edits.replay_count || open_replays(past, error);
}

struct past *catch_up_begin(struct collector *collector, const struct type_retention *type_retention,
                            struct change *change, struct error *error)
{
    struct past *past =
        NEW(struct past, error, collector, type_retention, change, {change->registry->store}, .end = LOG_CUT_START);
    if (!past)
        return NULL;
    past->matches.edits = &past->edits;
    if (prepare(past, error))
        return past;
    catch_up_end(past);
    return NULL;
}

bool catch_up_send(struct past *past, change_send_fn *send, struct error *error)
{
    if (!needs_present(past))
        return send(past->change, error);
    if (!past->change->registry->link)
        return failure_no_dataplane(error);
    return (!past->is_replaying || catch_up(past, error)) && join_present(past, send, error);
}

void catch_up_end(struct past *past)
{
    if (!past)
        return;
    struct change *change = past->change;
    const struct state_report *state = &change->catch_up.state;
    for (size_t i = 0; change->outcome == CHANGE_MADE && i < LESSER(state->lost, CHANGE_MAX_LOSSES); i++)
        log_line("rule '%.*s' was replaced, and lost state: %s", BRIEFLY(state->losses[i].rule),
                 state->losses[i].why.message);
    change->catch_up.matches = past->matches.stored;
    change->catch_up.repeats = past->matches.repeats;
    for (struct replay *replay = past->replays; replay < past->replays + past->edits.replay_count; replay++) {
        replayer_free(replay->replayer);
        feeders_free(&replay->feeders);
        free(replay->rules.items);
    }
    past_matches_free(&past->matches);
    edits_free(&past->edits);
    recompiler_free(&past->recompiler);
    free(past->replaced.items);
    buffer_free(&past->held);
    buffer_free(&past->seed);
    free(past);
}
