#include "ctl/cluster/config.h"

#include "base/alloc.h"
#include "base/fields.h"
#include "base/scope.h"
#include "ctl/cluster/join.h"
#include "ctl/cluster/stream_reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define WHAT "a change of rules"
#define POLL_PERIOD (100 * MILLISECOND)
#define CATCH_UP_TIMEOUT (30 * SECOND)
#define PROPOSAL_TIMEOUT (10 * SECOND)

struct config {
    const struct cluster_env *env;
    struct config_listener listener;
    struct thread thread;
    struct stream_reader reader;
    _Atomic nanos confirmed;

    pthread_mutex_t lock;
    pthread_cond_t progress;
    uint64_t revision;
    struct error problem;
};

#define CHANGE_FIELDS(c) (c)->generation, (c)->last_rule, (c)->last_subscription, (c)->stateful, (c)->writes

void config_change_write(struct buffer *out, const struct config_change *change)
{
    PUT_FIELDS(out, CLUSTER_FORMAT, random_id(), CHANGE_FIELDS(change), change->table_edits);
}

bool config_change_read(struct text record, struct config_change *change, struct error *error)
{
    struct byte_reader in = {record};
    unsigned format = record_read_format(&in, WHAT, error);
    if (!format)
        return false;
    bytes_get_varint(&in); /* it tells equal proposals apart */
    change->drops_state = format == CLUSTER_FIRST_FORMAT;
    change->table_edits = TEXT("");
    return (GET_FIELDS(&in, CHANGE_FIELDS(change)) && (!in.rest.length || GET_FIELDS(&in, change->table_edits))) ||
           record_damaged(WHAT, error);
}

static bool take_record(struct config *config, struct text record, struct error *error)
{
    if (!config->revision) {
        bool is_own = join_check_settings(config->env, record, error);
        bus_set_trusted(config->env->bus, is_own);
        return is_own;
    }
    struct config_change change;
    return config_change_read(record, &change, error) &&
           config->listener.apply(config->listener.context, &change, error);
}

static void run_config(void *argument)
{
    struct config *config = argument;
    struct stream_reader *reader = &config->reader;
    struct failure_log failures = {0};
    while (!config->thread.stopping) {
        struct text record;
        struct error error;
        enum bus_result result = stream_reader_next(reader, POLL_PERIOD, &record, &error);
        bool failed = result == BUS_FAILED || (result == BUS_OK && !take_record(config, record, &error));
        if (failed) {
            reader->next = config->revision + 1;
            reader->must_check = true;
        }
        config->confirmed = reader->confirmed;
        pthread_mutex_lock(&config->lock);
        config->revision = reader->next - 1;
        config->problem = failed ? error : (struct error){0};
        pthread_cond_broadcast(&config->progress);
        pthread_mutex_unlock(&config->lock);
        log_lasting_failure(config->env, &failures, "cannot follow the cluster's rules", failed ? &error : NULL);
        config->listener.tend(config->listener.context);
        if (failed)
            pause_for(BUS_RETRY_PERIOD);
    }
}

struct config *config_create(const struct cluster_env *env, struct error *error)
{
    struct config *config =
        NEW(struct config, error, env, .lock = PTHREAD_MUTEX_INITIALIZER, .progress = PTHREAD_COND_INITIALIZER);
    if (config && stream_reader_open(&config->reader, env->bus, &env->config, 1, error))
        return config;
    config_free(config);
    return NULL;
}

bool config_start(struct config *config, struct config_listener listener, struct error *error)
{
    config->listener = listener;
    return thread_start(&config->thread, "config", run_config, config, error);
}

void config_stop(struct config *config)
{
    if (config)
        thread_stop(&config->thread);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    stream_reader_close(&config->reader);
    free(config);
}

uint64_t config_revision(struct config *config)
{
    HOLD_LOCK(&config->lock);
    return config->revision;
}

nanos config_confirmed(struct config *config)
{
    return config->confirmed;
}

struct error config_problem(struct config *config)
{
    HOLD_LOCK(&config->lock);
    return config->problem;
}

bool config_await(struct config *config, uint64_t revision, nanos deadline)
{
    HOLD_LOCK(&config->lock);
    while (config->revision < revision && condition_wait_until(&config->progress, &config->lock, deadline))
        continue;
    return config->revision >= revision;
}

bool config_catch_up(struct config *config, struct error *error)
{
    const struct cluster_env *env = config->env;
    struct bus_extent extent;
    /* Twice, since one silence says little. */
    for (int attempt = 1; bus_extent(env->bus, &env->config, &extent, error) != BUS_OK; attempt++)
        if (attempt == 2)
            return false;
    return config_await(config, extent.last, clock_monotonic() + CATCH_UP_TIMEOUT) ||
           error_set(error, "this node has yet to take up the cluster's latest changes");
}

/* BUS_CONFLICT when the key does not have this record after the revision `base`. */
static enum bus_result find_proposal(const struct cluster_env *env, const char *key, struct text record, uint64_t base,
                                     uint64_t *revision, struct error *error)
{
    SCOPED(bus_message) found = {0};
    enum bus_result result = bus_get_last(env->bus, &env->config, key, &found, error);
    bool is_there = result == BUS_OK && found.sequence > base && text_equal(buffer_text(&found.data), record);
    *revision = found.sequence;
    return is_there ? BUS_OK : result == BUS_FAILED ? BUS_FAILED : BUS_CONFLICT;
}

static enum bus_result append_change(const struct cluster_env *env, const char *key, struct text record, uint64_t base,
                                     uint64_t *revision, struct error *error)
{
    nanos deadline = clock_monotonic() + PROPOSAL_TIMEOUT;
    for (bool unsure = false;; unsure = true) {
        struct bus_receipt receipt = {0};
        enum bus_result result =
            bus_append(env->bus, &env->config, key, record, (struct bus_guard){GUARD_STREAM, base}, &receipt, error);
        *revision = receipt.sequence;
        if (result == BUS_CONFLICT && unsure) /* perhaps with an attempt of its own that was stored unheard */
            result = find_proposal(env, key, record, base, revision, error);
        if (result != BUS_FAILED || clock_monotonic() >= deadline)
            return result;
        pause_for(BUS_RETRY_PERIOD);
    }
}

enum bus_result config_propose(struct config *config, const struct config_change *change, uint64_t subscription,
                               uint64_t *revision, struct error *error)
{
    SCOPED(buffer) record = {0};
    config_change_write(&record, change);
    char key[48];
    snprintf(key, sizeof key, "%s.%" PRIu64, subscription ? "subscription" : "rules",
             subscription ? subscription : change->generation);
    if (record.failed)
        return bus_fail(error, "out of memory");
    return append_change(config->env, key, buffer_text(&record), change->generation - 1, revision, error);
}
