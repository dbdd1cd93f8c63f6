#include "ctl/recovery/checkpointer.h"

#include "base/alloc.h"
#include "base/thread.h"
#include "ctl/recovery/feed_state.h"
#include "ctl/recovery/rebuild.h"
#include "dataplane/pipeline/snapshot.h"
#include "storage/event_writing.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#define TICK (100 * MILLISECOND)
#define POLL_MICROSECONDS 2000

/* Under light traffic, taking checkpoints fills at most about one part in this many of the time. */
#define REST_FACTOR 30
#define STATELESS_INTERVAL SECOND
#define LEAST_INTERVAL (5 * SECOND)
#define LONGEST_INTERVAL (600 * SECOND)
/* Traffic is heavy once the log has grown by the size of the state, taken as within these bounds. */
#define LEAST_BUSY_BYTES (4 * MIB)
#define MOST_BUSY_BYTES (64 * MIB)
#define BUSY_INTERVAL (3 * SECOND)
/* Retention cannot delete what follows the checkpoint, so that is kept to this part of the log's limit. */
#define LIMIT_PARTS 4

/* A checkpoint in the making. */
struct attempt {
    struct checkpoint checkpoint;
    struct catalog *catalog;
    uint64_t snapshot; /* its number; 0 when there is no state to take */
    struct buffer fragments;
    bool closes_gap;
    uint64_t unlogged; /* the events that had not been logged when it began */
};

struct checkpointer {
    struct registry *registry;
    struct collector *collector;
    uint64_t log_limit;
    struct thread thread;
    struct thread cleaner; /* of the last recovery */
    atomic_bool interrupted;
    _Atomic uint64_t taken, bytes, position, replayed;

    _Atomic uint64_t unlogged_covered; /* of the events that were not logged, those that are no longer at risk */
    atomic_bool gap_recorded;

    pthread_mutex_t turn; /* guards the stored checkpoint and these; taken after `changing` and before `state` */
    uint64_t snapshots;
    uint64_t stateless_generation; /* the latest that was found to have no rule with state */
    struct attempt last;           /* between the two halves of a stop */

    /* The thread's own. */
    nanos began, next_timed, next_after_gap;
    size_t feed_bytes; /* of the feeds' part of the latest checkpoint; 0 if it had none */
    bool failing;
};

struct checkpointer *checkpointer_create(struct registry *registry, struct collector *collector, uint64_t log_limit,
                                         struct error *error)
{
    return NEW(struct checkpointer, error, registry, collector, log_limit, .turn = PTHREAD_MUTEX_INITIALIZER);
}

void checkpointer_free(struct checkpointer *checkpointer)
{
    if (!checkpointer)
        return;
    thread_stop(&checkpointer->thread);
    thread_stop(&checkpointer->cleaner);
    free(checkpointer);
}

struct checkpoint_stats checkpointer_stats(struct checkpointer *checkpointer)
{
    return (struct checkpoint_stats){checkpointer->taken, checkpointer->bytes, checkpointer->position,
                                     checkpointer->replayed};
}

static void count_checkpoint(struct checkpointer *checkpointer, uint64_t position, size_t bytes)
{
    checkpointer->bytes = bytes;
    checkpointer->position = position;
    checkpointer->taken += bytes > 0;
}

/* ---- Events that were matched but not logged ---- */

static uint64_t count_unlogged(const struct checkpointer *checkpointer)
{
    return collector_counts(checkpointer->collector).totals.of[TOTAL_not_logged];
}

static bool has_gap(const struct checkpointer *checkpointer)
{
    return !checkpointer->registry->replication && count_unlogged(checkpointer) != checkpointer->unlogged_covered;
}

static bool log_is_written(struct store *store, struct error *error)
{
    return (event_log_health(store, error) < LOG_FULL && !store_held_bytes(store)) ||
           error_set_code(error, FAILURE_UNAVAILABLE, "the event log is not being written");
}

/* On a full disk, the commits that tell of the gap wait in memory, and a crash would lose them. */
static void record_gap(struct checkpointer *checkpointer)
{
    struct store *store = checkpointer->registry->store;
    if (checkpointer->gap_recorded || !has_gap(checkpointer) || event_log_health(store, IGNORE_ERROR) != LOG_FULL)
        return;
    struct store_batch *batch = store_batch_create(store);
    if (!batch)
        return;
    store_batch_use_reserve(batch);
    store_put_number(batch, STORE_UNLOGGED, count_unlogged(checkpointer) - checkpointer->unlogged_covered);
    checkpointer->gap_recorded = store_commit(batch, IGNORE_ERROR);
    if (checkpointer->gap_recorded)
        log_line("the event log has a gap; the rules' state will be saved whole once the disk has room");
}

/* ---- The steps of a checkpoint, all with `turn` held ---- */

static bool has_state(struct checkpointer *checkpointer, const struct checkpoint *stored)
{
    const struct registry *registry = checkpointer->registry;
    if (registry->replication) /* the partitions have checkpoints of their own */
        return false;
    if (stored->settings.lateness || clock_settings_of(registry->settings).lateness)
        return true;
    if (checkpointer->stateless_generation == registry->generation)
        return false;
    const struct rule *rule;
    TABLE_EACH (rule, &registry->rules.by_id)
        if (rule->digest.has_state)
            return true;
    checkpointer->stateless_generation = registry->generation;
    return false;
}

/* With `changing` held, so the dataplane has exactly the stored rules. With no state, it is the log's last commit. */
static bool plan(struct checkpointer *checkpointer, struct attempt *attempt, struct error *error)
{
    struct registry *registry = checkpointer->registry;
    struct checkpoint *checkpoint = &attempt->checkpoint;
    *attempt = (struct attempt){.unlogged = count_unlogged(checkpointer)};
    if (!checkpoint_read(registry->store, false, checkpoint, error) ||
        !log_cut_update(registry->store, &checkpoint->cut, error) ||
        !(attempt->catalog = catalog_copy(registry->catalog, error)))
        return false;
    attempt->snapshot = has_state(checkpointer, checkpoint) ? ++checkpointer->snapshots : 0;
    attempt->closes_gap = attempt->snapshot || log_is_written(registry->store, error);
    checkpoint->generation = (uint32_t)registry->generation;
    checkpoint->settings = clock_settings_of(registry->settings);
    if (!attempt->snapshot)
        checkpoint->settings.event_clock = checkpoint->cut.event_clock;
    return true;
}

static bool begin_snapshot(struct registry *registry, const struct attempt *attempt, struct error *error)
{
    if (!registry->link || registry->must_reload)
        return failure_no_dataplane(error);
    return link_begin_snapshot(registry->link, attempt->snapshot, error);
}

/* No other dataplane can start while `turn` is held. */
static bool read_fragments(struct registry *registry, struct attempt *attempt, bool *ended, struct error *error)
{
    size_t before = attempt->fragments.length;
    pthread_rwlock_rdlock(&registry->state);
    bool read = registry->link ? link_read_snapshot(registry->link, &attempt->fragments, ended, error)
                               : failure_no_dataplane(error);
    pthread_rwlock_unlock(&registry->state);
    if (read && !*ended && attempt->fragments.length == before)
        usleep(POLL_MICROSECONDS);
    return read;
}

static bool fetch_snapshot(struct checkpointer *checkpointer, struct attempt *attempt, replay_check_fn *may_go_on,
                           struct error *error)
{
    bool going = true;
    for (bool ended = false; going && !ended;)
        going = may_go_on(checkpointer, error) && read_fragments(checkpointer->registry, attempt, &ended, error);
    going = going && snapshot_assemble(buffer_text(&attempt->fragments), &attempt->checkpoint.state, error);
    buffer_free(&attempt->fragments);
    return going;
}

/* A snapshot that is ahead of the log would lose the matches that the log lacks, and match resent events twice. */
static bool log_has_snapshot(struct checkpointer *checkpointer, struct attempt *attempt)
{
    struct log_cut *cut = &attempt->checkpoint.cut;
    struct logged_epoch epoch;
    return collector_snapshot_place(checkpointer->collector, attempt->snapshot, cut) &&
           event_log_require_epoch(checkpointer->registry->store, cut->epoch, &epoch, IGNORE_ERROR) &&
           epoch.end >= cut->position && epoch.unlogged >= cut->unlogged &&
           (cut->event_clock || epoch.clock > cut->clock);
}

static bool store_attempt(struct checkpointer *checkpointer, struct attempt *attempt, struct error *error)
{
    struct store_batch *batch = store_batch_create(checkpointer->registry->store);
    if (!batch)
        return error_no_memory(error);
    if (attempt->closes_gap)
        store_put_number(batch, STORE_UNLOGGED, 0);
    if (!checkpoint_commit(batch, &attempt->checkpoint, error))
        return false;
    if (!attempt->closes_gap)
        return true;
    checkpointer->unlogged_covered = attempt->unlogged;
    if (atomic_exchange(&checkpointer->gap_recorded, false))
        log_line("the rules' state has been saved whole");
    return true;
}

/* The feeds come first, since the rules' checkpoint lets the log go. */
static bool finish(struct checkpointer *checkpointer, struct attempt *attempt, struct feed_state *feeds,
                   struct error *error)
{
    const struct checkpoint *checkpoint = &attempt->checkpoint;
    if (!feed_state_checkpoint(feeds, checkpoint->cut.position, error) ||
        (!checkpointer->registry->replication && !store_attempt(checkpointer, attempt, error)))
        return false;
    count_checkpoint(checkpointer, checkpoint->cut.position, checkpoint->state.length);
    return true;
}

static void attempt_free(struct attempt *attempt)
{
    catalog_free(attempt->catalog);
    buffer_free(&attempt->checkpoint.state);
    if (attempt->snapshot)
        malloc_trim(0);
}

/* ---- The thread ---- */

static bool is_wanted(void *context, struct error *error)
{
    const struct checkpointer *checkpointer = context;
    return (!thread_is_stopping(&checkpointer->thread) && !checkpointer->interrupted) ||
           error_set_code(error, FAILURE_UNAVAILABLE, "the checkpoint was interrupted");
}

static bool await_log(struct checkpointer *checkpointer, struct attempt *attempt, struct error *error)
{
    while (!log_has_snapshot(checkpointer, attempt)) {
        if (!is_wanted(checkpointer, error) || !log_is_written(checkpointer->registry->store, error))
            return false;
        usleep(POLL_MICROSECONDS);
    }
    return true;
}

static void take_checkpoint(struct checkpointer *checkpointer)
{
    struct registry *registry = checkpointer->registry;
    struct attempt attempt = {0};
    bool had_gap = has_gap(checkpointer);
    struct error error;
    pthread_mutex_lock(&registry->changing);
    pthread_mutex_lock(&checkpointer->turn);
    checkpointer->began = clock_monotonic();
    bool done =
        is_wanted(checkpointer, &error) && plan(checkpointer, &attempt, &error) &&
        (!attempt.snapshot || (log_is_written(registry->store, &error) && begin_snapshot(registry, &attempt, &error)));
    pthread_mutex_unlock(&registry->changing);
    if (done && attempt.snapshot)
        done = fetch_snapshot(checkpointer, &attempt, is_wanted, &error) && await_log(checkpointer, &attempt, &error);
    struct feed_state feeds = {registry->store, attempt.catalog, is_wanted, checkpointer};
    done = done && finish(checkpointer, &attempt, &feeds, &error);
    pthread_mutex_unlock(&checkpointer->turn);

    nanos now = clock_monotonic();
    nanos rest = LESSER(REST_FACTOR * (now - checkpointer->began - feeds.replay_time), LONGEST_INTERVAL);
    checkpointer->next_after_gap = had_gap && done ? now + rest : 0;
    checkpointer->next_timed =
        now + (attempt.snapshot || feeds.has_changed ? GREATER(rest, LEAST_INTERVAL) : STATELESS_INTERVAL);
    checkpointer->feed_bytes = feeds.checkpoint.state.length;
    feed_state_free(&feeds);
    attempt_free(&attempt);
    bool failed = !done && error.code != FAILURE_UNAVAILABLE;
    if (failed && !checkpointer->failing)
        log_line("cannot take a checkpoint, so the event log after the last one is kept: %s", error.message);
    checkpointer->failing = failed;
}

static bool log_has_grown(const struct checkpointer *checkpointer, const struct event_log_extent *log, nanos now)
{
    double share = (double)(log->end - checkpointer->position) / (double)GREATER(log->end - log->first, 1);
    uint64_t grown = (uint64_t)(share * (double)log->bytes);
    uint64_t busy = LESSER(GREATER(checkpointer->bytes + checkpointer->feed_bytes, LEAST_BUSY_BYTES), MOST_BUSY_BYTES);
    return grown >= GREATER(checkpointer->log_limit / LIMIT_PARTS, MIB) ||
           (grown >= busy && now - checkpointer->began >= BUSY_INTERVAL);
}

static bool is_due(const struct checkpointer *checkpointer)
{
    struct store *store = checkpointer->registry->store;
    struct event_log_extent log = event_log_extent(store);
    nanos now = clock_monotonic();
    bool may_hurry = !checkpointer->failing, is_time = now >= checkpointer->next_timed;
    if (has_gap(checkpointer) && (may_hurry ? now >= checkpointer->next_after_gap : is_time) &&
        log_is_written(store, IGNORE_ERROR))
        return true;
    return log.end > checkpointer->position && (is_time || (may_hurry && log_has_grown(checkpointer, &log, now)));
}

static void run_checkpointer(void *context)
{
    struct checkpointer *checkpointer = context;
    checkpointer->next_timed = clock_monotonic() + STATELESS_INTERVAL;
    do {
        record_gap(checkpointer);
        if (is_due(checkpointer))
            take_checkpoint(checkpointer);
    } while (thread_wait(&checkpointer->thread, TICK));
}

/* ---- Starting and stopping the dataplane ---- */

bool checkpointer_recover(struct checkpointer *checkpointer, struct loading *loading, struct error *error)
{
    struct registry *registry = checkpointer->registry;
    struct rebuild_facts facts = {0};
    checkpointer->interrupted = true;
    pthread_mutex_lock(&checkpointer->turn);
    checkpointer->interrupted = false;
    checkpointer->unlogged_covered = count_unlogged(checkpointer); /* the state that had them is gone */
    checkpointer->gap_recorded = false;
    bool done = rebuild_state(loading, &checkpointer->cleaner, &facts, error);
    checkpointer->replayed = facts.replayed;
    if (facts.is_stored)
        count_checkpoint(checkpointer, facts.position, facts.bytes);
    pthread_mutex_unlock(&checkpointer->turn);
    if (!done && loading_wait(loading, error))
        error_prefix(error, "cannot recover the rules' state");
    bool needs_thread = registry->replication ? has_layout_listener(registry->settings) : registry->settings->event_log;
    return done && (!needs_thread || checkpointer->thread.started ||
                    thread_start(&checkpointer->thread, "checkpointer", run_checkpointer, checkpointer, error));
}

static void report_unsaved(struct attempt *last, const struct error *error)
{
    log_line("cannot save the rules' state, so it will lack the events that were not logged: %s", error->message);
    last->snapshot = 0;
}

void checkpointer_begin_stop(struct checkpointer *checkpointer)
{
    struct registry *registry = checkpointer->registry;
    struct attempt *last = &checkpointer->last;
    struct error error;
    thread_request_stop(&checkpointer->thread);
    pthread_mutex_lock(&checkpointer->turn);
    if (!checkpointer->thread.started || registry->replication || !registry->link || registry->must_reload)
        return;
    /* What is waiting in the port may go unlogged too. */
    bool may_have_gap = has_gap(checkpointer) || event_log_health(registry->store, &error) != LOG_HEALTHY ||
                        store_held_bytes(registry->store);
    if (!may_have_gap || !link_drain(registry->link, &error) || !has_gap(checkpointer))
        return;
    if (!plan(checkpointer, last, &error) ||
        (last->snapshot && !(link_hold(registry->link, &error) && begin_snapshot(registry, last, &error) &&
                             fetch_snapshot(checkpointer, last, replay_always, &error))))
        report_unsaved(last, &error);
}

void checkpointer_end_stop(struct checkpointer *checkpointer)
{
    struct attempt *last = &checkpointer->last;
    struct feed_state feeds = {checkpointer->registry->store, last->catalog, replay_always};
    struct error error;
    if (last->snapshot &&
        !((log_has_snapshot(checkpointer, last) || error_set(&error, "the last commits could not be written")) &&
          finish(checkpointer, last, &feeds, &error)))
        report_unsaved(last, &error);
    feed_state_free(&feeds);
    attempt_free(last);
    pthread_mutex_unlock(&checkpointer->turn);
}
