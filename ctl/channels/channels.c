#include "ctl/channels/channels.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "base/thread.h"
#include "ctl/channels/channel_rules.h"
#include "ctl/channels/rule_sample.h"
#include "ctl/channels/sampler.h"
#include "ctl/channels/tree_record.h"

#define ROUND_PERIOD (500 * MILLISECOND)
/* After long work the thread rests this many times as long, which bounds its share of a processor. */
#define REST_FACTOR 20

struct channels {
    struct registry *registry;
    struct channel_options options;
    struct thread thread;

    /* The thread's. */
    void *states[POLICY_COUNT]; /* NULL for a policy that is off */
    struct catalog *catalog;
    struct sampler sampler;
    uint64_t rules_digest;

    pthread_mutex_t lock; /* guards these, and is taken before the registry's locks */
    struct channel_tree tree;
    struct buffer stored;
};

static bool load_tree(struct channels *channels, struct error *error)
{
    const struct channel_options *options = &channels->options;
    tree_init(&channels->tree, options->limit, options->idle, clock_monotonic());
    return tree_read(&channels->tree, buffer_text(&channels->stored), error);
}

struct channels *channels_create(struct registry *registry, struct channel_options options, struct error *error)
{
    struct channels *channels = NEW(struct channels, error, registry, options, .lock = PTHREAD_MUTEX_INITIALIZER);
    if (!channels)
        return NULL;
    bool made = store_get_channels(registry->store, &channels->stored, error) && load_tree(channels, error) &&
                sampler_init(&channels->sampler, registry->store, error);
    struct policy_settings settings = {options.busy};
    for (unsigned i = 0; made && i < POLICY_COUNT; i++)
        if (options.policies & 1U << i)
            made = (channels->states[i] = policies[i]->create(&settings)) || error_no_memory(error);
    if (!made) {
        channels_free(channels);
        return NULL;
    }
    registry_add_hooks(registry, &(struct registry_hooks){.prepare = channel_rules_remove_unused});
    return channels;
}

void channels_free(struct channels *channels)
{
    if (!channels)
        return;
    thread_stop(&channels->thread);
    for (unsigned i = 0; i < POLICY_COUNT; i++)
        if (channels->states[i])
            policies[i]->destroy(channels->states[i]);
    catalog_free(channels->catalog);
    sampler_free(&channels->sampler);
    tree_free(&channels->tree);
    buffer_free(&channels->stored);
    free(channels);
}

struct channel_tree *channels_lock(struct channels *channels)
{
    pthread_mutex_lock(&channels->lock);
    channels_count_subscribers(channels->registry, &channels->tree);
    return &channels->tree;
}

void channels_unlock(struct channels *channels)
{
    pthread_mutex_unlock(&channels->lock);
}

static bool store_tree(struct channels *channels, struct error *error)
{
    if (!channels->tree.changed)
        return true;
    struct buffer record = {0};
    tree_write(&record, &channels->tree);
    struct store_batch *batch = record.failed ? NULL : store_batch_create(channels->registry->store);
    if (batch)
        store_put_channels(batch, buffer_text(&record));
    if (!(batch ? store_commit(batch, error) : error_no_memory(error))) {
        buffer_free(&record);
        return false;
    }
    buffer_free(&channels->stored);
    channels->stored = record;
    channels->tree.changed = false;
    return true;
}

bool channels_commit(struct channels *channels, struct error *error)
{
    if (store_tree(channels, error))
        return true;
    tree_free(&channels->tree);
    load_tree(channels, &(struct error){0});
    return false;
}

/* ---- A round ---- */

static bool refresh_catalog(struct channels *channels, struct error *error)
{
    struct registry *registry = channels->registry;
    HOLD_READ_LOCK(&registry->state);
    if (!channels->catalog || catalog_count(channels->catalog) != catalog_count(registry->catalog)) {
        catalog_free(channels->catalog);
        channels->catalog = catalog_copy(registry->catalog, error);
    }
    return channels->catalog;
}

static void take_interest(void *context, const struct path *interest)
{
    struct channels *channels = context;
    for (unsigned i = 0; i < POLICY_COUNT; i++)
        if (channels->states[i] && policies[i]->subscribed)
            policies[i]->subscribed(channels->states[i], interest);
}

static bool sample_rules(struct channels *channels, struct error *error)
{
    uint64_t digest = rule_sample_digest(channels->registry);
    if (digest == channels->rules_digest)
        return true;
    bool wanted = false;
    for (unsigned i = 0; i < POLICY_COUNT; i++) {
        if (channels->states[i] && policies[i]->unsubscribed_all)
            policies[i]->unsubscribed_all(channels->states[i]);
        wanted |= channels->states[i] && policies[i]->subscribed;
    }
    if (wanted && !rule_sample_read(channels->registry, take_interest, channels, error))
        return false;
    channels->rules_digest = digest;
    return true;
}

static void take_event(void *context, const struct event *event, double weight)
{
    struct channels *channels = context;
    for (unsigned i = 0; i < POLICY_COUNT; i++)
        if (channels->states[i] && policies[i]->published)
            policies[i]->published(channels->states[i], &channels->tree, channels->catalog, event, weight);
    tree_count_event(&channels->tree, event, weight);
}

static bool update_tree(struct channels *channels, struct error *error)
{
    struct channel_tree *tree = channels_lock(channels);
    tree_advance(tree, clock_monotonic());
    bool sampled = true;
    if (channels->options.policies || tree->by_path.count)
        sampled = sampler_take(&channels->sampler, channels->catalog, take_event, channels, error);
    else
        sampler_skip(&channels->sampler);
    for (unsigned i = 0; i < POLICY_COUNT; i++)
        if (channels->states[i])
            policies[i]->review(channels->states[i], tree);
    tree_prune(tree);
    bool stored = store_tree(channels, error);
    channels_unlock(channels);
    return sampled && stored;
}

static nanos thread_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void run(void *argument)
{
    struct channels *channels = argument;
    for (bool was_failing = false;;) {
        struct error error;
        nanos start = thread_time();
        bool failing =
            !refresh_catalog(channels, &error) || !sample_rules(channels, &error) || !update_tree(channels, &error);
        if (failing && !was_failing)
            log_line("cannot update the channel tree, and will keep trying: %s", error.message);
        was_failing = failing;
        if (!thread_wait(&channels->thread, GREATER(ROUND_PERIOD, (thread_time() - start) * REST_FACTOR)))
            return;
    }
}

bool channels_start(struct channels *channels, struct error *error)
{
    return thread_start(&channels->thread, "channels", run, channels, error);
}
