#include "ctl/recovery/rebuild.h"
#include "base/match_record.h"

#include <malloc.h>

struct clock_settings daemon_clock_settings(const struct daemon *daemon)
{
    const struct dataplane_settings *given = daemon->registry->settings;
    struct clock_settings settings = {given->clock == CLOCK_KIND_EVENT};
    if (settings.event_clock) {
        settings.lateness = given->lateness;
        settings.max_ahead = given->max_ahead;
        settings.watermarks = given->watermarks;
        memcpy(settings.time_path, given->time_path, sizeof settings.time_path);
    }
    return settings;
}

struct matcher_limits rebuild_limits(const struct dataplane_settings *settings)
{
    struct matcher_limits limits = settings->limits;
    size_t shards = settings->shards ? settings->shards : settings_core_count(settings);
    limits.rule_state = LESSER(limits.rule_state, limits.total_state) * shards;
    return limits;
}

void batch_add_match(struct store_batch *batch, const struct notification *match, struct text owner,
                     struct buffer *record)
{
    record->length = 0;
    match_record_write(record, match);
    if (!record->failed)
        store_add_notification(
            batch, &(struct stored_notification){match->rule_id, match->rule_version, owner, buffer_text(record)});
}

static bool copy_rules(struct rebuild *rebuild, bool filters_too, struct error *error)
{
    struct daemon *daemon = rebuild->daemon;
    if (daemon->stateless_generation == daemon->registry->generation && !filters_too)
        return true;
    const struct rule *live;
    TABLE_EACH (live, &daemon->registry->rules.by_id)
        if ((live->digest.has_state || filters_too) && !rule_index_add_copy(&rebuild->rules, live))
            return error_no_memory(error);
    if (!rebuild->rules.by_id.count)
        daemon->stateless_generation = daemon->registry->generation;
    return true;
}

bool rebuild_plan(struct rebuild *rebuild, struct daemon *daemon, struct error *error)
{
    *rebuild = (struct rebuild){daemon};
    struct checkpoint *checkpoint = &rebuild->checkpoint;
    if (!checkpoint_read(daemon->registry->store, false, checkpoint, error))
        return false;
    rebuild->end = checkpoint->cut;
    /* Events that were held for a lateness that is now gone are matched here, so every rule must be. */
    bool releases = checkpoint->settings.lateness && !daemon_clock_settings(daemon).lateness;
    if (!log_cut_update(daemon->registry->store, &rebuild->end, error) || !copy_rules(rebuild, releases, error) ||
        !(rebuild->catalog = catalog_copy(daemon->registry->catalog, error)))
        return false;
    rebuild->has_state = rebuild->rules.by_id.count || checkpoint->settings.lateness;
    if (!rebuild->has_state) {
        checkpoint->cut = rebuild->end;
        checkpoint->settings.event_clock = rebuild->end.event_clock;
        checkpoint->generation = (uint32_t)daemon->registry->generation;
    }
    return true;
}

static bool take_program(void *context, struct rule *rule, const struct program *program, struct error *error)
{
    struct rebuild *rebuild = context;
    struct rule_install install = {rule->id, rule->version, rule_name(rule), program, rule->backdated};
    buffer_add(&rebuild->installs, &install, sizeof install);
    return !rebuild->installs.failed || error_no_memory(error);
}

/* A rule that has been removed or replaced since the plan has no state to keep. */
static bool compile_rules(struct rebuild *rebuild, struct error *error)
{
    rebuild->recompiler = (struct recompiler){rebuild->catalog, take_program, rebuild};
    return recompiler_take_stored(&rebuild->recompiler, rebuild->daemon->registry->store, &rebuild->rules, error);
}

static void take_match(void *context, const struct notification *match)
{
    struct rebuild *rebuild = context;
    if (rebuild->output)
        batch_add_match(rebuild->output, match, rule_owner(rule_index_find_id(&rebuild->rules, match->rule_id)),
                        &rebuild->record);
}

bool rebuild_run(struct rebuild *rebuild, replay_check_fn *may_go_on, struct error *error)
{
    struct daemon *daemon = rebuild->daemon;
    if (!compile_rules(rebuild, error) ||
        (rebuild->has_state && !checkpoint_read(daemon->registry->store, true, &rebuild->checkpoint, error)))
        return false;
    struct replay_options options = {
        .store = daemon->registry->store,
        .catalog = rebuild->catalog,
        .stored_types = catalog_count(rebuild->catalog),
        .rules = (struct rule_install *)rebuild->installs.data,
        .rule_count = rebuild->installs.length / sizeof(struct rule_install),
        .range = ALL_TIME,
        .limits = rebuild_limits(daemon->registry->settings),
        .notify = take_match,
        .context = rebuild,
    };
    rebuild->replayer = replayer_create(&options, &rebuild->checkpoint, error);
    nanos start = clock_monotonic();
    bool done = rebuild->replayer && replayer_run(rebuild->replayer, rebuild->end, may_go_on, error);
    rebuild->replay_time = clock_monotonic() - start;
    return done;
}

void rebuild_free(struct rebuild *rebuild)
{
    replayer_free(rebuild->replayer);
    store_batch_free(rebuild->output);
    recompiler_free(&rebuild->recompiler);
    rule_index_free(&rebuild->rules);
    catalog_free(rebuild->catalog);
    buffer_free(&rebuild->installs);
    buffer_free(&rebuild->record);
    buffer_free(&rebuild->checkpoint.state);
    if (rebuild->has_state)
        malloc_trim(0);
}
