#include "ctl/daemon/supervisor.h"

#include "ctl/cluster/cluster.h"
#include "ctl/registry/change.h"
#include "ctl/registry/rule_stats.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define TICK_MILLISECONDS 50
#define FIRST_DELAY (100 * MILLISECOND)
#define LONGEST_DELAY (5 * SECOND)
/* A dataplane that ran this long is started again at once. */
#define HEALTHY_RUN (10 * SECOND)

struct loading {
    struct daemon *daemon;
    struct recompiler recompiler;
    struct buffer installs;
};

static bool take_program(void *context, struct rule *rule, const struct program *program, struct error *error)
{
    struct loading *loading = context;
    struct rule_install install = {rule->id, rule->version, rule_name(rule), program, rule->backdated};
    /* After a restart it is known already, and other threads are reading it. */
    if (!rule->digest.type_bits)
        rule->digest = rule_digest_of(program);
    buffer_add(&loading->installs, &install, sizeof install);
    return !loading->installs.failed || error_no_memory(error);
}

/* The first start also fills the rulebook, before any other thread reads it. */
static bool load_rule(void *context, const struct stored_rule *stored, struct error *error)
{
    struct loading *loading = context;
    struct daemon *daemon = loading->daemon;
    struct rule *rule = rulebook_find_id(&daemon->rules, stored->id);
    if (!rule) {
        rule = rule_create(stored->id, stored->name, stored->owner);
        if (!rule || !rulebook_add(&daemon->rules, rule)) {
            free(rule);
            return error_no_memory(error);
        }
        rule->version = stored->version;
        rule->backdated = stored->backdated;
        if (stored->owner.length && !collector_set_owner(daemon->collector, rule->id, stored->owner))
            return error_no_memory(error);
    }
    return recompiler_add(&loading->recompiler, rule, stored->source, error);
}

static bool load_rules(struct daemon *daemon, struct link *link, struct error *error)
{
    struct loading loading = {daemon, {daemon->catalog, take_program, &loading}};
    bool loaded = store_each_rule(daemon->store, load_rule, &loading, error) &&
                  recompiler_flush(&loading.recompiler, error) &&
                  link_change(link,
                              &(struct ruleset_change){(uint32_t)daemon->generation, daemon->catalog,
                                                       (const struct rule_install *)loading.installs.data,
                                                       loading.installs.length / sizeof(struct rule_install)},
                              error);
    recompiler_free(&loading.recompiler);
    buffer_free(&loading.installs);
    malloc_trim(0);
    if (!loaded)
        error_prefix(error, "cannot load the stored rules");
    return loaded;
}

static void load_subscriptions(struct daemon *daemon, struct link *link)
{
    const struct stored_subscription *subscription;
    struct error error;
    TABLE_EACH (subscription, &daemon->subscriptions) {
        if (target_kind_of(subscription->target) != TARGET_UDP || subscription_has_expired(subscription, clock_wall()))
            continue;
        if (!subscription_allowed(subscription, &daemon->options.allow_deliver, &error) ||
            !daemon_route_udp(daemon, link, subscription, TEXT(""), &error))
            daemon_log("subscription %" PRIu64 " gets nothing: %s", subscription->id, error.message);
    }
}

/* The epoch is on disk before any event is given an id in it. */
static bool begin_epoch(struct daemon *daemon, struct dataplane_settings *settings, struct error *error)
{
    uint64_t floor;
    if (!store_get_number(daemon->store, STORE_CLOCK_FLOOR, &floor, error))
        return false;
    settings->down_since = (nanos)floor;
    if (settings->clock == CLOCK_KIND_ARRIVAL && floor) {
        settings->start_time = (nanos)floor;
        if (settings->start_time > clock_wall() + SECOND)
            daemon_log("the system clock is behind the stored time; event times go on from the stored time");
    }
    struct store_batch *batch = store_batch_create(daemon->store);
    if (!batch)
        return error_no_memory(error);
    pthread_rwlock_wrlock(&daemon->state);
    settings->epoch = (uint32_t)++daemon->epoch;
    pthread_rwlock_unlock(&daemon->state);
    store_batch_use_reserve(batch);
    store_put_number(batch, STORE_EPOCH, settings->epoch);
    /* A cluster's generations are the same on every node. */
    store_put_number(batch, STORE_GENERATION, daemon->cluster ? daemon->generation : ++daemon->generation);
    return store_commit(batch, error);
}

static bool find_dataplane(char path[static PATH_MAX], struct error *error)
{
    static const char name[] = "trawl-dataplane";
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof name);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return error_set(error, "cannot tell where trawld is installed; is /proc mounted?");
    memcpy(slash + 1, name, sizeof name);
    return access(path, X_OK) == 0 ||
           error_set(error, "cannot run %.300s: %s; it must be installed beside trawld", path, strerror(errno));
}

static struct link *launch(struct daemon *daemon, struct error *error)
{
    struct dataplane_settings settings = daemon->options.dataplane;
    /* A listener on port 0 keeps the port that it was first given. */
    for (unsigned i = 0; daemon->facts.cores && i < settings.listener_count; i++)
        settings.listeners[i].endpoint = daemon->facts.listeners[i];
    char program[PATH_MAX];
    if (!find_dataplane(program, error) || !begin_epoch(daemon, &settings, error))
        return NULL;
    return link_start(program, &settings, error);
}

/* Returns its wait status. */
static int retire(struct daemon *daemon, struct link *link)
{
    pthread_rwlock_wrlock(&daemon->state);
    daemon->link = NULL;
    pthread_rwlock_unlock(&daemon->state);
    int status = link_stop(link);
    collector_detach(daemon->collector);
    link_free(link);
    return status;
}

/* With `changing` held. */
static bool start(struct daemon *daemon, struct error *error)
{
    daemon->must_reload = false;
    struct link *link = launch(daemon, error);
    if (!link)
        return false;
    bool loaded = collector_attach(daemon->collector, link, error) && load_rules(daemon, link, error);
    if (loaded)
        load_subscriptions(daemon, link);
    if (!loaded || !checkpointer_recover(daemon->checkpointer, link, error) || !link_begin(link, error)) {
        retire(daemon, link);
        return false;
    }
    pthread_rwlock_wrlock(&daemon->state);
    daemon->restarts += daemon->facts.cores > 0;
    daemon->link = link;
    daemon->facts = *link_facts(link);
    pthread_rwlock_unlock(&daemon->state);
    return true;
}

static void expire_leases(struct daemon *daemon, nanos now)
{
    pthread_rwlock_rdlock(&daemon->state);
    bool due = daemon->next_expiry <= now;
    pthread_rwlock_unlock(&daemon->state);
    struct error error;
    if (!due ||
        (daemon->cluster && (!cluster_config(daemon->cluster) || !cluster_is_connected(daemon->cluster, &error))))
        return;
    struct change change;
    bool going = true;
    nanos next = NANOS_MAX;
    change_begin(&change, daemon);
    struct stored_subscription *subscription;
    TABLE_EACH (subscription, &daemon->subscriptions) {
        if (subscription_has_expired(subscription, now))
            going = going && change_unsubscribe(&change, subscription, &error);
        else if (subscription->lease)
            next = LESSER(next, subscription->expires);
    }
    if (!going || (change.ended.count && !change_commit(&change, &error))) {
        if (error.code != FAILURE_RACED)
            daemon_log("cannot end subscriptions whose leases ran out: %s", error.message);
        next = now + (error.code == FAILURE_RACED ? FIRST_DELAY : LONGEST_DELAY);
    }
    daemon->next_expiry = next; /* only this thread reads it without `changing` */
    change_end(&change);
}

bool supervisor_start(struct daemon *daemon, struct error *error)
{
    pthread_mutex_lock(&daemon->changing);
    bool started = start(daemon, error);
    pthread_mutex_unlock(&daemon->changing);
    if (started)
        expire_leases(daemon, clock_wall());
    return started;
}

struct backoff {
    nanos last_start, next_start, delay;
};

static void back_off(struct backoff *backoff)
{
    nanos now = clock_monotonic();
    if (now - backoff->last_start > HEALTHY_RUN)
        backoff->delay = 0;
    backoff->next_start = now + backoff->delay;
    backoff->delay = LESSER(GREATER(2 * backoff->delay, FIRST_DELAY), LONGEST_DELAY);
}

static void report_exit(const struct daemon *daemon, int status)
{
    if (daemon->must_reload)
        daemon_log("a change could not be stored; starting the dataplane again without it");
    else if (WIFSIGNALED(status))
        daemon_log("the dataplane was killed by signal %d (%s); starting it again", WTERMSIG(status),
                   strsignal(WTERMSIG(status)));
    else
        daemon_log("the dataplane exited with status %d; starting it again", WEXITSTATUS(status));
}

static void restart(struct daemon *daemon, struct backoff *backoff)
{
    pthread_mutex_lock(&daemon->changing);
    if (daemon->link) {
        if (link_has_hung(daemon->link))
            daemon_log("a core of the dataplane did nothing for as long as --watchdog allows, so trawld killed it");
        report_exit(daemon, retire(daemon, daemon->link));
        back_off(backoff);
    }
    struct error error;
    if (clock_monotonic() >= backoff->next_start) {
        bool started = start(daemon, &error);
        backoff->last_start = clock_monotonic();
        if (started) {
            daemon_log("the dataplane is running again");
        } else {
            daemon_log("cannot start the dataplane, and will keep trying: %s", error.message);
            back_off(backoff);
        }
    }
    pthread_mutex_unlock(&daemon->changing);
}

static void report_store(struct daemon *daemon, bool *was_failing)
{
    struct error failure = store_stats(daemon->store).failure;
    bool failing = failure.message[0];
    if (failing && !*was_failing)
        daemon_log("matching goes on, but events and notifications are not being stored: %s", failure.message);
    else if (!failing && *was_failing)
        daemon_log("events and notifications are being stored again");
    *was_failing = failing;
}

void supervisor_run(struct daemon *daemon, int stop_fd)
{
    struct backoff backoff = {.last_start = clock_monotonic()};
    nanos next_review = 0;
    sd_notify(0, "READY=1");
    for (bool store_failing = false;;) {
        struct pollfd watched[] = {{stop_fd, POLLIN}, {daemon->link ? link_exit_fd(daemon->link) : -1, POLLIN}};
        poll(watched, COUNT_OF(watched), TICK_MILLISECONDS);
        if (watched[0].revents) {
            sd_notify(0, "STOPPING=1");
            return;
        }
        if (!daemon->link || watched[1].revents || daemon->must_reload)
            restart(daemon, &backoff);
        expire_leases(daemon, clock_wall());
        draining_tend(daemon);
        report_store(daemon, &store_failing);
        if (clock_monotonic() >= next_review)
            next_review = daemon_review_flags(daemon);
    }
}

void supervisor_stop(struct daemon *daemon)
{
    daemon->leaving = true;
    daemon_review_flags(daemon);
    pthread_mutex_lock(&daemon->changing);
    checkpointer_begin_stop(daemon->checkpointer);
    /* The signal has the dataplane empty its port first. */
    if (daemon->link && !daemon->must_reload)
        kill(link_pid(daemon->link), SIGTERM);
    if (daemon->link)
        retire(daemon, daemon->link);
    checkpointer_end_stop(daemon->checkpointer);
    pthread_mutex_unlock(&daemon->changing);
}
