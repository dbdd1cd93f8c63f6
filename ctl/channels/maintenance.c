#include "ctl/channels/maintenance.h"

#include "ctl/channels/channel_rules.h"
#include "ctl/channels/rule_sample.h"
#include "ctl/channels/sampler.h"
#include "ctl/channels/tree_record.h"
#include "ctl/daemon/daemon.h"
#include "storage/channel_record.h"

#include <semaphore.h>

#define ROUND_PERIOD (500 * MILLISECOND)
/* After long work the thread rests this many times as long, which bounds its share of a processor. */
#define REST_FACTOR 20

struct curator {
    struct daemon *daemon;
    pthread_t thread;
    bool has_thread;
    sem_t stop;

    /* The thread's. */
    void *states[POLICY_COUNT]; /* NULL for a policy that is off */
    struct catalog *catalog;
    struct sampler sampler;
    uint64_t surveyed;

    pthread_mutex_t lock; /* guards these, and is taken before the daemon's locks */
    struct channel_tree tree;
    struct buffer stored;
};

static bool load_tree(struct curator *curator, struct error *error)
{
    const struct channel_options *options = &curator->daemon->options.channels;
    tree_init(&curator->tree, options->limit, options->idle, clock_monotonic());
    return tree_read(&curator->tree, buffer_text(&curator->stored), error);
}

struct curator *curator_create(struct daemon *daemon, struct error *error)
{
    struct curator *curator = calloc(1, sizeof *curator);
    if (!curator) {
        error_format(error, 0, "out of memory");
        return NULL;
    }
    curator->daemon = daemon;
    sem_init(&curator->stop, 0, 0);
    pthread_mutex_init(&curator->lock, NULL);
    bool made = store_get_channels(daemon->registry->store, &curator->stored, error) && load_tree(curator, error) &&
                sampler_init(&curator->sampler, daemon->registry->store, error);
    struct policy_settings settings = {daemon->options.channels.busy};
    for (unsigned i = 0; made && i < POLICY_COUNT; i++)
        if (daemon->options.channels.policies & 1U << i)
            made = (curator->states[i] = policies[i]->create(&settings)) || error_no_memory(error);
    if (made)
        return curator;
    curator_free(curator);
    return NULL;
}

void curator_free(struct curator *curator)
{
    if (!curator)
        return;
    sem_post(&curator->stop);
    if (curator->has_thread)
        pthread_join(curator->thread, NULL);
    for (unsigned i = 0; i < POLICY_COUNT; i++)
        if (curator->states[i])
            policies[i]->destroy(curator->states[i]);
    catalog_free(curator->catalog);
    sampler_free(&curator->sampler);
    tree_free(&curator->tree);
    buffer_free(&curator->stored);
    free(curator);
}

struct channel_tree *curator_lock(struct curator *curator)
{
    pthread_mutex_lock(&curator->lock);
    channels_count_subscribers(curator->daemon->registry, &curator->tree);
    return &curator->tree;
}

void curator_unlock(struct curator *curator)
{
    pthread_mutex_unlock(&curator->lock);
}

static bool store_tree(struct curator *curator, struct error *error)
{
    if (!curator->tree.changed)
        return true;
    struct buffer record = {0};
    tree_write(&record, &curator->tree);
    struct store_batch *batch = record.failed ? NULL : store_batch_create(curator->daemon->registry->store);
    if (batch)
        store_put_channels(batch, buffer_text(&record));
    if (!(batch ? store_commit(batch, error) : error_no_memory(error))) {
        buffer_free(&record);
        return false;
    }
    buffer_free(&curator->stored);
    curator->stored = record;
    curator->tree.changed = false;
    return true;
}

bool curator_commit(struct curator *curator, struct error *error)
{
    if (store_tree(curator, error))
        return true;
    tree_free(&curator->tree);
    load_tree(curator, &(struct error){0});
    return false;
}

/* ---- A round ---- */

static bool refresh_catalog(struct curator *curator, struct error *error)
{
    struct daemon *daemon = curator->daemon;
    pthread_rwlock_rdlock(&daemon->registry->state);
    if (!curator->catalog || catalog_count(curator->catalog) != catalog_count(daemon->registry->catalog)) {
        catalog_free(curator->catalog);
        curator->catalog = catalog_copy(daemon->registry->catalog, error);
    }
    pthread_rwlock_unlock(&daemon->registry->state);
    return curator->catalog;
}

static void take_interest(void *context, const struct path *interest)
{
    struct curator *curator = context;
    for (unsigned i = 0; i < POLICY_COUNT; i++)
        if (curator->states[i] && policies[i]->subscribed)
            policies[i]->subscribed(curator->states[i], interest);
}

static bool survey_if_changed(struct curator *curator, struct error *error)
{
    uint64_t digest = survey_digest(curator->daemon->registry);
    if (digest == curator->surveyed)
        return true;
    bool wanted = false;
    for (unsigned i = 0; i < POLICY_COUNT; i++) {
        if (curator->states[i] && policies[i]->unsubscribed_all)
            policies[i]->unsubscribed_all(curator->states[i]);
        wanted |= curator->states[i] && policies[i]->subscribed;
    }
    if (wanted && !survey_rules(curator->daemon->registry, take_interest, curator, error))
        return false;
    curator->surveyed = digest;
    return true;
}

static void take_event(void *context, const struct event *event, double weight)
{
    struct curator *curator = context;
    for (unsigned i = 0; i < POLICY_COUNT; i++)
        if (curator->states[i] && policies[i]->published)
            policies[i]->published(curator->states[i], &curator->tree, curator->catalog, event, weight);
    tree_count_event(&curator->tree, event, weight);
}

static bool tend_tree(struct curator *curator, struct error *error)
{
    struct channel_tree *tree = curator_lock(curator);
    tree_advance(tree, clock_monotonic());
    bool sampled = true;
    if (curator->daemon->options.channels.policies || tree->by_path.count)
        sampled = sampler_take(&curator->sampler, curator->catalog, take_event, curator, error);
    else
        sampler_skip(&curator->sampler);
    for (unsigned i = 0; i < POLICY_COUNT; i++)
        if (curator->states[i])
            policies[i]->review(curator->states[i], tree);
    tree_prune(tree);
    bool stored = store_tree(curator, error);
    curator_unlock(curator);
    return sampled && stored;
}

static nanos thread_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void *run_curator(void *argument)
{
    struct curator *curator = argument;
    for (bool was_failing = false;;) {
        struct error error;
        nanos start = thread_time();
        bool failing =
            !refresh_catalog(curator, &error) || !survey_if_changed(curator, &error) || !tend_tree(curator, &error);
        if (failing && !was_failing)
            log_line("cannot tend the channel tree, and will keep trying: %s", error.message);
        was_failing = failing;
        nanos worked = thread_time() - start, next = clock_monotonic() + GREATER(ROUND_PERIOD, worked * REST_FACTOR);
        if (sem_clockwait(&curator->stop, CLOCK_MONOTONIC, &(struct timespec){next / SECOND, next % SECOND}) == 0)
            return NULL;
    }
}

bool curator_start(struct curator *curator, struct error *error)
{
    int failure = pthread_create(&curator->thread, NULL, run_curator, curator);
    if (failure)
        return error_set(error, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(curator->thread, "curator");
    curator->has_thread = true;
    return true;
}
