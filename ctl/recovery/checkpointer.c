#include "ctl/recovery/checkpointer.h"

#include "ctl/recovery/feed_state.h"
#include "ctl/recovery/rebuild.h"
#include "storage/event_writing.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define TICK (100 * MILLISECOND)
#define STATELESS_INTERVAL SECOND
#define LEAST_INTERVAL (5 * SECOND)
#define LONGEST_INTERVAL (600 * SECOND)
/* A timed checkpoint spends at most about one part in this many on loading and saving. */
#define REST_FACTOR 30
#define LEAST_LOG_BYTES (64 * MIB)
#define NICENESS 5

struct checkpointer {
    struct daemon *daemon;
    pthread_t thread;
    bool has_thread;
    atomic_bool stopping, interrupted;
    _Atomic uint64_t taken, bytes, position, replayed;

    pthread_mutex_t turn; /* at the stored checkpoint; taken after `changing` */

    _Atomic uint64_t
        unlogged_covered; /* of the events that were not logged, those that no snapshot is still owed for */

    atomic_bool gap_recorded;

    /* Between the two halves of a stop. */
    struct rebuild last;
    struct store_stats before_stop;

    /* The thread's own. */
    nanos last_time, interval, next_snapshot;
    size_t feed_bytes; /* of the feeds' part of the latest checkpoint; 0 if it had none */
    bool failing;
};

struct checkpointer *checkpointer_create(struct daemon *daemon, struct error *error)
{
    struct checkpointer *checkpointer = malloc(sizeof *checkpointer);
    if (checkpointer)
        *checkpointer = (struct checkpointer){daemon, .turn = PTHREAD_MUTEX_INITIALIZER};
    else
        error_format(error, 0, "out of memory");
    return checkpointer;
}

void checkpointer_free(struct checkpointer *checkpointer)
{
    if (checkpointer && checkpointer->has_thread) {
        checkpointer->stopping = true;
        pthread_join(checkpointer->thread, NULL);
    }
    free(checkpointer);
}

struct checkpoint_stats checkpointer_stats(struct checkpointer *checkpointer)
{
    return (struct checkpoint_stats){checkpointer->taken, checkpointer->bytes, checkpointer->position,
                                     checkpointer->replayed};
}

/* With the rebuild's output, if it has any. */
static bool store_checkpoint(struct checkpointer *checkpointer, struct rebuild *rebuild, struct error *error)
{
    struct store_batch *batch =
        rebuild->output ? rebuild->output : store_batch_create(rebuild->daemon->registry->store);
    rebuild->output = NULL;
    if (batch ? !checkpoint_commit(batch, &rebuild->checkpoint, error) : !error_no_memory(error))
        return false;
    checkpointer->bytes = rebuild->has_state ? rebuild->checkpoint.state.length : 0;
    checkpointer->position = rebuild->checkpoint.cut.position;
    checkpointer->taken += rebuild->has_state;
    return true;
}

static bool always(UNUSED void *context, UNUSED struct error *error)
{
    return true;
}

/* ---- Feeds ---- */

static struct feed_state feeds_of(struct rebuild *rebuild, replay_check_fn *may_go_on)
{
    return (struct feed_state){rebuild->daemon->registry->store, rebuild->catalog, may_go_on, rebuild};
}

/* It comes before the rules' checkpoint, which lets the log go. A full disk must not keep that from happening. */
static bool checkpoint_feeds(struct feed_state *feeds, uint64_t end, struct error *error)
{
    return feed_state_catch_up(feeds, end, error) && (feed_state_store(feeds, error) || error->code == STORE_DISK_FULL);
}

static bool has_layout_listener(const struct daemon *daemon)
{
    const struct listener_formats *formats = &daemon->registry->settings->formats;
    for (unsigned i = 0; i < formats->count; i++)
        if (formats->of[i].kind == FORMAT_LAYOUT)
            return true;
    return false;
}

static bool recover_feeds(struct rebuild *rebuild, struct link *link, struct error *error)
{
    struct feed_state feeds = feeds_of(rebuild, always);
    struct buffer saved = {0};
    bool is_needed = rebuild->daemon->registry->settings->event_log && has_layout_listener(rebuild->daemon);
    bool done = checkpoint_feeds(&feeds, rebuild->end.position, error) &&
                (!is_needed || feed_state_export(&feeds, &saved, error));
    feed_state_free(&feeds);
    done = done && (!saved.length || link_resume_feeds(link, buffer_text(&saved), error));
    buffer_free(&saved);
    return done;
}

/* ---- Snapshots ---- */

static uint64_t count_unlogged(const struct checkpointer *checkpointer)
{
    return collector_counts(checkpointer->daemon->collector).totals.of[TOTAL_not_logged];
}

static bool owes_snapshot(const struct checkpointer *checkpointer)
{
    return !checkpointer->daemon->cluster && count_unlogged(checkpointer) != checkpointer->unlogged_covered;
}

static bool log_is_whole(struct store *store, struct error *error)
{
    return (event_log_health(store, error) == LOG_HEALTHY && !store_held_bytes(store)) ||
           error_set_code(error, FAILURE_UNAVAILABLE, "the event log is not up to date");
}

static bool snapshot_is_due(const struct checkpointer *checkpointer)
{
    struct error error;
    return owes_snapshot(checkpointer) && clock_monotonic() >= checkpointer->next_snapshot &&
           log_is_whole(checkpointer->daemon->registry->store, &error);
}

/* On a full disk, the commits that tell of the gap wait in memory, and a crash would lose them. */
static void record_gap(struct checkpointer *checkpointer)
{
    struct store *store = checkpointer->daemon->registry->store;
    struct error error;
    if (checkpointer->daemon->cluster || checkpointer->gap_recorded || !owes_snapshot(checkpointer) ||
        event_log_health(store, &error) != LOG_FULL)
        return;
    struct store_batch *batch = store_batch_create(store);
    if (!batch)
        return;
    store_batch_use_reserve(batch);
    store_put_number(batch, STORE_UNLOGGED, count_unlogged(checkpointer) - checkpointer->unlogged_covered);
    checkpointer->gap_recorded = store_commit(batch, &error);
    if (checkpointer->gap_recorded)
        log_line("the event log has a gap; the rules' state will be saved whole once the disk has room");
}

static bool store_snapshot(struct checkpointer *checkpointer, struct rebuild *rebuild, struct error *error)
{
    rebuild->output = store_batch_create(rebuild->daemon->registry->store);
    if (!rebuild->output)
        return error_no_memory(error);
    store_put_number(rebuild->output, STORE_UNLOGGED, 0);
    if (!store_checkpoint(checkpointer, rebuild, error))
        return false;
    if (atomic_exchange(&checkpointer->gap_recorded, false))
        log_line("the rules' state has been saved whole");
    return true;
}

/* While input is held. */
static bool export_state(struct rebuild *rebuild, struct error *error)
{
    struct daemon *daemon = rebuild->daemon;
    rebuild->checkpoint.generation = (uint32_t)daemon->registry->generation;
    rebuild->checkpoint.settings = daemon_clock_settings(daemon);
    return link_export(daemon->registry->link, NULL, 0, &rebuild->checkpoint.state, error);
}

/* Once the log has all that came before the export, and nothing after it. */
static bool place_snapshot(struct rebuild *rebuild, struct error *error)
{
    return log_cut_update(rebuild->daemon->registry->store, &rebuild->checkpoint.cut, error);
}

/* With `changing` held. */
static bool take_snapshot(struct checkpointer *checkpointer, struct rebuild *rebuild, uint64_t *unlogged,
                          struct error *error)
{
    struct daemon *daemon = checkpointer->daemon;
    if (!daemon->registry->link || daemon->registry->must_reload)
        return failure_no_dataplane(error);
    nanos start = clock_monotonic();
    bool held = link_hold(daemon->registry->link, error);
    *unlogged = count_unlogged(checkpointer);
    bool taken = held && collector_log_all(daemon->collector, error) && log_is_whole(daemon->registry->store, error) &&
                 place_snapshot(rebuild, error) && export_state(rebuild, error);
    struct error gone; /* the supervisor sees to that */
    if (held)
        link_begin(daemon->registry->link, &gone);
    nanos now = clock_monotonic();
    checkpointer->next_snapshot = now + LESSER(REST_FACTOR * (now - start), LONGEST_INTERVAL);
    if (!taken)
        error->code = FAILURE_UNAVAILABLE; /* it is tried again, and the log is no worse off */
    return taken;
}

void checkpointer_begin_stop(struct checkpointer *checkpointer)
{
    struct daemon *daemon = checkpointer->daemon;
    struct error error;
    checkpointer->stopping = true;
    pthread_mutex_lock(&checkpointer->turn);
    if (!checkpointer->has_thread || daemon->cluster || !daemon->registry->link || daemon->registry->must_reload)
        return;
    /* What is waiting in the port may go unlogged too. */
    bool may_owe = owes_snapshot(checkpointer) || !log_is_whole(daemon->registry->store, &error);
    if (!may_owe || !link_drain(daemon->registry->link, &error) || !owes_snapshot(checkpointer))
        return;
    struct rebuild *last = &checkpointer->last;
    if (!rebuild_plan(last, daemon, &error) ||
        (last->has_state && !(link_hold(daemon->registry->link, &error) && export_state(last, &error)))) {
        log_line("cannot save the rules' state, so it will lack the events that were not logged: %s", error.message);
        last->has_state = false;
    }
    checkpointer->before_stop = store_stats(daemon->registry->store);
}

/* A snapshot that is ahead of the log would lose the matches that the log lacks, and match resent events twice. */
static bool log_has_caught_up(const struct checkpointer *checkpointer, struct error *error)
{
    struct store_stats now = store_stats(checkpointer->daemon->registry->store), before = checkpointer->before_stop;
    return (now.dropped_disk_full == before.dropped_disk_full && now.events_dropped == before.events_dropped &&
            event_log_health(checkpointer->daemon->registry->store, error) != LOG_BROKEN) ||
           error_set(error, "the last commits could not be written");
}

void checkpointer_end_stop(struct checkpointer *checkpointer)
{
    struct rebuild *last = &checkpointer->last;
    struct feed_state feeds = {checkpointer->daemon->registry->store, last->catalog, always};
    struct error error;
    if (last->has_state && !(log_has_caught_up(checkpointer, &error) && place_snapshot(last, &error) &&
                             checkpoint_feeds(&feeds, last->checkpoint.cut.position, &error) &&
                             store_snapshot(checkpointer, last, &error)))
        log_line("cannot save the rules' state, so it will lack the events that were not logged: %s", error.message);
    feed_state_free(&feeds);
    rebuild_free(last);
    pthread_mutex_unlock(&checkpointer->turn);
}

/* ---- Checkpoints ---- */

static bool is_wanted(void *context, struct error *error)
{
    const struct checkpointer *checkpointer = ((struct rebuild *)context)->daemon->checkpointer;
    return (!checkpointer->stopping && !checkpointer->interrupted) ||
           error_set_code(error, FAILURE_UNAVAILABLE, "the checkpoint was interrupted");
}

static void take_checkpoint(struct checkpointer *checkpointer)
{
    struct daemon *daemon = checkpointer->daemon;
    struct rebuild rebuild;
    struct error error;
    pthread_mutex_lock(&daemon->registry->changing);
    pthread_mutex_lock(&checkpointer->turn);
    nanos start = clock_monotonic();
    uint64_t unlogged = count_unlogged(checkpointer);
    bool is_snapshot = snapshot_is_due(checkpointer), done = rebuild_plan(&rebuild, daemon, &error);
    rebuild.has_state &= !daemon->cluster; /* of a node's own state, only the feeds have a checkpoint */
    if (done && rebuild.has_state && is_snapshot)
        done = take_snapshot(checkpointer, &rebuild, &unlogged, &error);
    pthread_mutex_unlock(&daemon->registry->changing);
    if (done && rebuild.has_state && !is_snapshot && (done = rebuild_run(&rebuild, is_wanted, &error)))
        replayer_save(rebuild.replayer, SAVE_EVERYTHING, &rebuild.checkpoint);
    struct feed_state feeds = feeds_of(&rebuild, is_wanted);
    uint64_t end = GREATER(rebuild.end.position, rebuild.checkpoint.cut.position);
    done = done && checkpoint_feeds(&feeds, end, &error) &&
           (daemon->cluster || (is_snapshot ? store_snapshot : store_checkpoint)(checkpointer, &rebuild, &error));
    if (done)
        checkpointer->position = end;
    checkpointer->feed_bytes = feeds.checkpoint.state.length;
    if (done && is_snapshot)
        checkpointer->unlogged_covered = unlogged;
    pthread_mutex_unlock(&checkpointer->turn);
    feed_state_free(&feeds);
    rebuild_free(&rebuild);

    checkpointer->last_time = clock_monotonic();
    nanos rest = REST_FACTOR * (checkpointer->last_time - start - rebuild.replay_time - feeds.replay_time);
    checkpointer->interval = rebuild.has_state || feeds.has_changed
                                 ? LESSER(GREATER(rest, LEAST_INTERVAL), LONGEST_INTERVAL)
                                 : STATELESS_INTERVAL;
    bool failed = !done && error.code != FAILURE_UNAVAILABLE;
    if (failed && !checkpointer->failing)
        log_line("cannot take a checkpoint, so the event log after the last one is kept: %s", error.message);
    checkpointer->failing = failed;
}

static bool is_due(const struct checkpointer *checkpointer)
{
    struct event_log_extent log = event_log_extent(checkpointer->daemon->registry->store);
    if (log.end <= checkpointer->position)
        return false;
    double share = (double)(log.end - checkpointer->position) / (double)GREATER(log.end - log.first, 1);
    bool long_log = share * (double)log.bytes >=
                    (double)GREATER(LEAST_LOG_BYTES, 2 * (checkpointer->bytes + checkpointer->feed_bytes));
    return (long_log && !checkpointer->failing) ||
           clock_monotonic() - checkpointer->last_time >= checkpointer->interval;
}

static void *run_checkpointer(void *argument)
{
    struct checkpointer *checkpointer = argument;
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + NICENESS);
    checkpointer->last_time = clock_monotonic();
    checkpointer->interval = STATELESS_INTERVAL;
    while (!checkpointer->stopping) {
        record_gap(checkpointer);
        if (snapshot_is_due(checkpointer) || is_due(checkpointer))
            take_checkpoint(checkpointer);
        usleep(TICK / MICROSECOND);
    }
    return NULL;
}

static bool start_thread(struct checkpointer *checkpointer, struct error *error)
{
    int failure = pthread_create(&checkpointer->thread, NULL, run_checkpointer, checkpointer);
    if (failure)
        return error_set(error, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(checkpointer->thread, "checkpointer");
    checkpointer->has_thread = true;
    return true;
}

/* ---- Recovery ---- */

/* Leaves in the rebuild's checkpoint the state that the new dataplane starts from. */
static bool work_out_state(struct rebuild *rebuild, struct error *error)
{
    struct daemon *daemon = rebuild->daemon;
    struct clock_settings settings = daemon_clock_settings(daemon);
    if (!rebuild_run(rebuild, always, error))
        return false;
    if (replayer_facts(rebuild->replayer).after_gap)
        log_line("some events since the last checkpoint were not logged, so the rules' state lacks them; matches that "
                 "they may have changed will have \"gap\":true");
    if (rebuild->has_state && rebuild->end.position && settings.event_clock != rebuild->checkpoint.settings.event_clock)
        log_line("--clock has changed, so the rules start with no state");
    rebuild->output = store_batch_create(daemon->registry->store);
    if (!rebuild->output)
        return error_no_memory(error);
    if (!replayer_set_clock(rebuild->replayer, &settings, error))
        return false;
    replayer_save(rebuild->replayer, SAVE_EVERYTHING, &rebuild->checkpoint);
    rebuild->checkpoint.cut.epoch = (uint32_t)daemon->registry->epoch;
    return (!rebuild->checkpoint.state.failed && !rebuild->record.failed) || error_no_memory(error);
}

static bool restore(struct checkpointer *checkpointer, struct rebuild *rebuild, struct link *link, struct error *error)
{
    if (!work_out_state(rebuild, error))
        return false;
    checkpointer->replayed = replayer_facts(rebuild->replayer).events;
    replayer_free(rebuild->replayer); /* before the dataplane needs as much again */
    rebuild->replayer = NULL;
    if (!link_import(link, buffer_text(&rebuild->checkpoint.state), error))
        return false;
    /* With a full disk, the last checkpoint and the log still lead to the same state, unless matches were made here. */
    bool has_matches = rebuild->record.length;
    return store_checkpoint(checkpointer, rebuild, error) || (error->code == STORE_DISK_FULL && !has_matches);
}

static bool forget(struct checkpointer *checkpointer, struct rebuild *rebuild, struct error *error)
{
    struct daemon *daemon = rebuild->daemon;
    rebuild->has_state = false;
    rebuild->checkpoint =
        (struct checkpoint){{(uint32_t)daemon->registry->epoch, false, rebuild->end.position, NANOS_MIN},
                            (uint32_t)daemon->registry->generation};
    return daemon->cluster || store_checkpoint(checkpointer, rebuild, error) || error->code == STORE_DISK_FULL;
}

bool checkpointer_recover(struct checkpointer *checkpointer, struct link *link, struct error *error)
{
    struct daemon *daemon = checkpointer->daemon;
    /* A node's dataplane has no rule state; the partitions have checkpoints of their own. */
    bool logs = daemon->registry->settings->event_log && !daemon->cluster;
    struct rebuild rebuild;
    checkpointer->interrupted = true;
    pthread_mutex_lock(&checkpointer->turn);
    checkpointer->interrupted = false;
    checkpointer->unlogged_covered = count_unlogged(checkpointer); /* the state that had them is gone */
    checkpointer->gap_recorded = false;
    bool done = rebuild_plan(&rebuild, daemon, error) && recover_feeds(&rebuild, link, error) &&
                (logs ? restore(checkpointer, &rebuild, link, error) : forget(checkpointer, &rebuild, error));
    pthread_mutex_unlock(&checkpointer->turn);
    rebuild_free(&rebuild);
    if (!done)
        error_prefix(error, "cannot recover the rules' state");
    bool needs_thread = logs || (daemon->cluster && has_layout_listener(daemon));
    return done && (!needs_thread || checkpointer->has_thread || start_thread(checkpointer, error));
}
