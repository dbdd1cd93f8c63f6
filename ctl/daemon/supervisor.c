#include "ctl/daemon/supervisor.h"

#include "base/scope.h"
#include "ctl/registry/rule_stats.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define TICK_MILLISECONDS 50
#define FIRST_DELAY (100 * MILLISECOND)
#define LONGEST_DELAY (5 * SECOND)
/* A dataplane that ran this long is started again at once. */
#define HEALTHY_RUN (10 * SECOND)

/* The epoch is on disk before any event is given an id in it. */
static bool begin_epoch(struct registry *registry, struct dataplane_settings *settings, struct error *error)
{
    uint64_t floor;
    if (!store_get_number(registry->store, STORE_CLOCK_FLOOR, &floor, error))
        return false;
    settings->down_since = (nanos)floor;
    if (settings->clock == CLOCK_KIND_ARRIVAL && floor) {
        settings->start_time = (nanos)floor;
        if (settings->start_time > clock_wall() + SECOND)
            log_line("the system clock is behind the stored time; event times go on from the stored time");
    }
    struct store_batch *batch = store_batch_create(registry->store);
    if (!batch)
        return error_no_memory(error);
    pthread_rwlock_wrlock(&registry->state);
    settings->epoch = (uint32_t)++registry->epoch;
    pthread_rwlock_unlock(&registry->state);
    store_batch_use_reserve(batch);
    store_put_number(batch, STORE_EPOCH, settings->epoch);
    /* A cluster's generations are the same on every node. */
    store_put_number(batch, STORE_GENERATION, registry->replication ? registry->generation : ++registry->generation);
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

static struct link *launch(struct registry *registry, struct error *error)
{
    struct dataplane_settings settings = *registry->settings;
    /* A listener on port 0 keeps the port that it was first given. */
    for (unsigned i = 0; registry->facts.cores && i < settings.listener_count; i++)
        settings.listeners[i].endpoint = registry->facts.listeners[i];
    char program[PATH_MAX];
    if (!find_dataplane(program, error) || !begin_epoch(registry, &settings, error))
        return NULL;
    return link_start(program, &settings, error);
}

/* Returns its wait status. */
static int retire(struct daemon *daemon, struct link *link)
{
    registry_set_link(daemon->registry, NULL);
    int status = link_stop(link);
    collector_detach(daemon->recovery->collector);
    link_free(link);
    return status;
}

static bool load(struct daemon *daemon, struct link *link, struct error *error)
{
    SCOPED(loading) loading = {daemon->registry, link};
    return loading_begin(&loading, error) && recovery_restore(daemon->recovery, &loading, error);
}

/* With `changing` held. */
static bool start(struct daemon *daemon, struct error *error)
{
    struct registry *registry = daemon->registry;
    registry->must_reload = false;
    struct link *link = launch(registry, error);
    if (!link)
        return false;
    if (!collector_attach(daemon->recovery->collector, link, error) || !load(daemon, link, error) ||
        !link_begin(link, error)) {
        retire(daemon, link);
        return false;
    }
    registry_set_link(registry, link);
    return true;
}

bool supervisor_start(struct daemon *daemon, struct error *error)
{
    HOLD_LOCK(&daemon->registry->changing);
    return start(daemon, error);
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

static void report_exit(const struct registry *registry, int status)
{
    if (registry->must_reload)
        log_line("a change could not be stored; starting the dataplane again without it");
    else if (WIFSIGNALED(status))
        log_line("the dataplane was killed by signal %d (%s); starting it again", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        log_line("the dataplane exited with status %d; starting it again", WEXITSTATUS(status));
}

static void restart(struct daemon *daemon, struct backoff *backoff)
{
    struct registry *registry = daemon->registry;
    HOLD_LOCK(&registry->changing);
    if (registry->link) {
        if (link_has_hung(registry->link))
            log_line("a core of the dataplane did nothing for as long as --watchdog allows, so trawld killed it");
        report_exit(registry, retire(daemon, registry->link));
        back_off(backoff);
    }
    struct error error;
    if (clock_monotonic() >= backoff->next_start) {
        bool started = start(daemon, &error);
        backoff->last_start = clock_monotonic();
        if (started) {
            log_line("the dataplane is running again");
        } else {
            log_line("cannot start the dataplane, and will keep trying: %s", error.message);
            back_off(backoff);
        }
    }
}

static void report_store(struct registry *registry, bool *was_failing)
{
    struct error failure = store_stats(registry->store).failure;
    bool failing = failure.message[0];
    if (failing && !*was_failing)
        log_line("matching goes on, but events and notifications are not being stored: %s", failure.message);
    else if (!failing && *was_failing)
        log_line("events and notifications are being stored again");
    *was_failing = failing;
}

void supervisor_run(struct daemon *daemon, int stop_fd)
{
    struct registry *registry = daemon->registry;
    struct backoff backoff = {.last_start = clock_monotonic()};
    sd_notify(0, "READY=1");
    for (bool store_failing = false;;) {
        struct pollfd watched[] = {{stop_fd, POLLIN}, {registry->exit_fd, POLLIN}};
        poll(watched, COUNT_OF(watched), TICK_MILLISECONDS);
        if (watched[0].revents) {
            sd_notify(0, "STOPPING=1");
            /* What has been read over TCP or from a broker needs a dataplane. */
            if ((daemon->tcp || daemon->options.brokers.count) && (!registry->link || watched[1].revents))
                restart(daemon, &(struct backoff){0});
            return;
        }
        if (!registry->link || watched[1].revents || registry->must_reload)
            restart(daemon, &backoff);
        report_store(registry, &store_failing);
    }
}

void supervisor_stop(struct daemon *daemon)
{
    struct registry *registry = daemon->registry;
    registry->leaving = true;
    rule_stats_review_flags(registry);
    HOLD_LOCK(&registry->changing);
    rule_stats_count_emitted(registry, 0);
    checkpointer_begin_stop(daemon->recovery->checkpointer);
    /* The signal has the dataplane empty its port first. */
    if (registry->link && !registry->must_reload)
        kill(link_pid(registry->link), SIGTERM);
    if (registry->link)
        retire(daemon, registry->link);
    checkpointer_end_stop(daemon->recovery->checkpointer);
}
