#include "ctl/recovery/rebuild.h"

#include "base/events/match_record.h"
#include "base/scope.h"
#include "ctl/recovery/feed_state.h"
#include "ctl/recovery/feeders.h"

#include <malloc.h>

struct rebuild {
    struct registry *registry;
    struct rebuild_facts *facts;
    struct loading *loading;
    struct thread *cleaner;
    struct checkpoint checkpoint;
    struct log_cut end;
    bool has_state; /* if not, `checkpoint` has been moved to the end, and there is nothing to replay */
    struct replayer *replayer;
    struct store_batch *output; /* once it is set, matches go there */

    VECTOR(struct rule_install) rules;
    struct feeders former;
    struct buffer match;
    struct buffer feeds; /* their sequence numbers */
};

static bool plan(struct rebuild *rebuild, struct error *error)
{
    struct registry *registry = rebuild->registry;
    struct checkpoint *checkpoint = &rebuild->checkpoint;
    if (!checkpoint_read(registry->store, false, checkpoint, error))
        return false;
    rebuild->end = checkpoint->cut;
    if (!log_cut_update(registry->store, &rebuild->end, error))
        return false;
    /* Events that were held for a lateness that is now gone are matched here, so every rule must be. */
    bool releases = checkpoint->settings.lateness && !clock_settings_of(registry->settings).lateness;
    for (size_t i = 0; i < rebuild->loading->compiled.installs.count; i++) {
        const struct rule_install *live = &rebuild->loading->compiled.installs.items[i];
        if ((releases || live->home || program_has_state(live->program)) && !VECTOR_ADD(&rebuild->rules, *live))
            return error_no_memory(error);
    }
    rebuild->has_state = rebuild->rules.count || checkpoint->settings.lateness;
    if (!rebuild->has_state) {
        checkpoint->cut = rebuild->end;
        checkpoint->settings.event_clock = rebuild->end.event_clock;
        checkpoint->generation = (uint32_t)registry->generation;
    }
    return true;
}

bool has_layout_listener(const struct dataplane_settings *settings)
{
    for (unsigned i = 0; i < settings->formats.count; i++)
        if (settings->formats.of[i].kind == FORMAT_LAYOUT)
            return true;
    return false;
}

static bool work_out_feeds(struct rebuild *rebuild, struct error *error)
{
    struct registry *registry = rebuild->registry;
    struct feed_state feeds = {registry->store, registry->catalog, replay_always};
    bool is_needed = registry->settings->event_log && has_layout_listener(registry->settings);
    bool done = feed_state_checkpoint(&feeds, rebuild->end.position, error) &&
                (!is_needed || feed_state_export(&feeds, &rebuild->feeds, error));
    feed_state_free(&feeds);
    return done;
}

static bool resume_feeds(struct rebuild *rebuild, struct error *error)
{
    return loading_wait(rebuild->loading, error) &&
           (!rebuild->feeds.length || link_resume_feeds(rebuild->loading->link, buffer_text(&rebuild->feeds), error));
}

static void take_match(void *context, const struct notification *match)
{
    struct rebuild *rebuild = context;
    if (!rebuild->output)
        return;
    rebuild->match.length = 0;
    match_record_write(&rebuild->match, match);
    struct text owner = rule_owner(rule_index_find_id(&rebuild->registry->rules, match->rule_id));
    if (!rebuild->match.failed)
        store_add_notification(rebuild->output, &(struct stored_notification){match->rule_id, match->rule_version,
                                                                              owner, buffer_text(&rebuild->match)});
}

static bool replay(struct rebuild *rebuild, struct error *error)
{
    struct registry *registry = rebuild->registry;
    if (rebuild->has_state && !checkpoint_read(registry->store, true, &rebuild->checkpoint, error))
        return false;
    if (rebuild->has_state &&
        !feeders_read_former(&rebuild->former, registry->store, rebuild->checkpoint.generation, error))
        return false;
    for (size_t i = 0; i < rebuild->former.installs.count; i++)
        if (!VECTOR_ADD(&rebuild->rules, rebuild->former.installs.items[i]))
            return error_no_memory(error);
    struct replay_options options = {
        .store = registry->store,
        .catalog = registry->catalog,
        .stored_types = catalog_count(registry->catalog),
        .rules = rebuild->rules.items,
        .rule_count = rebuild->rules.count,
        .range = ALL_TIME,
        .limits = replay_limits_of(registry->settings),
        .notify = take_match,
        .context = rebuild,
        .tables = registry->tables,
    };
    rebuild->replayer = replayer_create(&options, &rebuild->checkpoint, error);
    return rebuild->replayer && replayer_run(rebuild->replayer, rebuild->end, replay_always, error);
}

/* Leaves in the checkpoint the state that the new dataplane starts from. */
static bool work_out_state(struct rebuild *rebuild, struct error *error)
{
    struct registry *registry = rebuild->registry;
    struct clock_settings settings = clock_settings_of(registry->settings);
    if (!replay(rebuild, error))
        return false;
    if (replayer_facts(rebuild->replayer).after_gap)
        log_line("some events since the last checkpoint were not logged, so the rules' state lacks them; matches that "
                 "they may have changed will have \"gap\":true");
    if (rebuild->has_state && rebuild->end.position && settings.event_clock != rebuild->checkpoint.settings.event_clock)
        log_line("--clock has changed, so the rules start with no state");
    rebuild->output = store_batch_create(registry->store);
    if (!rebuild->output)
        return error_no_memory(error);
    if (!replayer_set_clock(rebuild->replayer, &settings, error))
        return false;
    replayer_save(rebuild->replayer, SAVE_EVERYTHING, &rebuild->checkpoint);
    rebuild->checkpoint.cut.epoch = (uint32_t)registry->epoch;
    return (!rebuild->checkpoint.state.failed && !rebuild->match.failed) || error_no_memory(error);
}

/* With a full disk, the last checkpoint and the log still lead to the same state, unless matches were made here. */
static bool store_checkpoint(struct rebuild *rebuild, struct error *error)
{
    struct rebuild_facts *facts = rebuild->facts;
    struct store_batch *batch = rebuild->output ? rebuild->output : store_batch_create(rebuild->registry->store);
    rebuild->output = NULL;
    facts->is_stored = batch ? checkpoint_commit(batch, &rebuild->checkpoint, error) : error_no_memory(error);
    facts->position = rebuild->checkpoint.cut.position;
    facts->bytes = rebuild->has_state ? rebuild->checkpoint.state.length : 0;
    return facts->is_stored || (error->code == STORE_DISK_FULL && !rebuild->match.length);
}

static void clean_up(void *replayer)
{
    replayer_free(replayer);
    malloc_trim(0);
}

static bool restore(struct rebuild *rebuild, struct error *error)
{
    if (!work_out_state(rebuild, error))
        return false;
    rebuild->facts->replayed = replayer_facts(rebuild->replayer).events;
    /* Its state goes first and at once, since the dataplane now needs as much again. Its rules can take seconds. */
    thread_stop(rebuild->cleaner);
    if (!thread_start(rebuild->cleaner, "replay-cleaner", clean_up, rebuild->replayer, error))
        return false;
    rebuild->replayer = NULL;
    return resume_feeds(rebuild, error) &&
           link_import(rebuild->loading->link, buffer_text(&rebuild->checkpoint.state), error) &&
           store_checkpoint(rebuild, error);
}

static bool forget(struct rebuild *rebuild, struct error *error)
{
    struct registry *registry = rebuild->registry;
    rebuild->checkpoint = (struct checkpoint){{(uint32_t)registry->epoch, false, rebuild->end.position, NANOS_MIN},
                                              (uint32_t)registry->generation};
    return store_checkpoint(rebuild, error);
}

bool rebuild_state(struct loading *loading, struct thread *cleaner, struct rebuild_facts *facts, struct error *error)
{
    struct registry *registry = loading->registry;
    struct rebuild rebuild = {registry, facts, loading, cleaner};
    bool done = plan(&rebuild, error) && work_out_feeds(&rebuild, error);
    /* A node's dataplane has no rule state; the partitions have checkpoints of their own. */
    if (!registry->replication && registry->settings->event_log)
        done = done && restore(&rebuild, error);
    else
        done = done && resume_feeds(&rebuild, error) && (registry->replication || forget(&rebuild, error));
    replayer_free(rebuild.replayer);
    store_batch_free(rebuild.output);
    feeders_free(&rebuild.former);
    free(rebuild.rules.items);
    buffer_free(&rebuild.feeds);
    buffer_free(&rebuild.match);
    buffer_free(&rebuild.checkpoint.state);
    return done;
}
