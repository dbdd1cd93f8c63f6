#include "ctl/cluster/coordinator.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "ctl/cluster/config.h"
#include "ctl/cluster/output_reader.h"
#include "ctl/registry/registry.h"

#include <stdlib.h>

#define TICK (50 * MILLISECOND)
#define RESTART_DELAY SECOND

struct coordinator {
    struct cluster *cluster;
    struct thread thread;
    _Atomic nanos returned; /* wall time: when heartbeats last began to be stored */
    _Atomic nanos heard;    /* monotonic: when the last heartbeat that was stored was sent */

    /* The thread's own. */
    struct member_state own; /* as last told */
    nanos next_beat;
    nanos connected; /* monotonic: when heartbeats last began to be stored */
    nanos next_start[MATCHER_PARTITIONS];
    bool has_recalled, was_connected, has_been_connected;

    pthread_rwlock_t lock; /* guards all below, which only the thread changes */
    struct partition_owner *owners[MATCHER_PARTITIONS];
    struct partition_counts ended; /* of partitions that it has given up */
    struct error beat_problem;
};

static nanos permit_of(const struct coordinator *coordinator)
{
    nanos heard = coordinator->heard, confirmed = config_confirmed(coordinator->cluster->config);
    return heard && confirmed ? LESSER(heard, confirmed) + NODE_LEASE : 0;
}

bool coordinator_is_connected(struct coordinator *coordinator, struct error *error)
{
    struct cluster *cluster = coordinator->cluster;
    if (!bus_check_connected(cluster->env.bus, error))
        return false;
    if (clock_monotonic() < permit_of(coordinator))
        return true;
    struct error problem = config_problem(cluster->config);
    HOLD_READ_LOCK(&coordinator->lock);
    if (!problem.message[0])
        problem = coordinator->beat_problem;
    return error_set(error, "%s", problem.message[0] ? problem.message : "this node is catching up with the cluster");
}

nanos coordinator_away_until(struct coordinator *coordinator)
{
    nanos heard = coordinator->heard;
    return heard && clock_monotonic() - heard < NODE_LEASE ? coordinator->returned : NANOS_MAX;
}

/* Before the first heartbeat takes the place of the last run's. */
static bool recall(struct coordinator *coordinator, struct error *error)
{
    const struct cluster_env *env = &coordinator->cluster->env;
    if (coordinator->has_recalled)
        return true;
    struct member_state last;
    enum bus_result result =
        bus_check_trusted(env->bus, error) ? membership_look_up(env, env->options.node, &last, error) : BUS_FAILED;
    if (result == BUS_OK)
        forwarder_recall(coordinator->cluster->forwarder, last.watermark, last.may_lose_live_events);
    return coordinator->has_recalled = result != BUS_FAILED;
}

static void beat(struct coordinator *coordinator)
{
    struct cluster *cluster = coordinator->cluster;
    struct error error = {0};
    nanos now = clock_monotonic();
    coordinator->own.epoch = cluster->registry->epoch;
    bool stored = recall(coordinator, &error);
    struct node_progress progress = forwarder_progress(cluster->forwarder);
    coordinator->own.watermark = progress.watermark;
    coordinator->own.may_lose_live_events = progress.may_lose_live_events;
    stored = stored && membership_beat(cluster->membership, &coordinator->own, &error);
    if (!stored || now - coordinator->heard > NODE_LEASE)
        coordinator->connected = clock_monotonic();
    if (stored && coordinator_away_until(coordinator) == NANOS_MAX)
        coordinator->returned = clock_wall();
    if (stored)
        coordinator->heard = now;
    coordinator->next_beat = stored ? now + HEARTBEAT_PERIOD : clock_monotonic() + TICK;
    if (stored && !coordinator->beat_problem.message[0]) /* a reader may hold the lock through a checkpoint */
        return;
    HOLD_WRITE_LOCK(&coordinator->lock);
    coordinator->beat_problem = stored ? (struct error){0} : error;
}

static void add_counts(struct partition_counts *counts, struct partition_owner *owner)
{
    struct engine_status engine = partition_owner_status(owner).engine;
    counts->events += engine.events;
    counts->late += engine.late;
    counts->released_early += engine.released_early;
    counts->duplicates += engine.duplicates;
    counts->rejected += engine.rejected;
    counts->outdated += engine.outdated;
    counts->rule_limit += engine.rule_limit;
}

static void set_owner(struct coordinator *coordinator, unsigned partition, struct partition_owner *owner)
{
    struct partition_owner *old = coordinator->owners[partition];
    pthread_rwlock_wrlock(&coordinator->lock);
    if (old)
        add_counts(&coordinator->ended, old);
    coordinator->owners[partition] = owner;
    pthread_rwlock_unlock(&coordinator->lock);
    partition_owner_free(old);
    coordinator->own.holds[partition] = owner;
    coordinator->next_beat = 0;
}

static bool is_held_by_another(const struct members *members, uint8_t own, unsigned partition)
{
    MEMBERS_EACH(member, members)
    if (member->number != own && member->presence == PRESENCE_UP && member->holds[partition])
        return true;
    return false;
}

/* A partition is taken once its last owner has let go or is down. If that is a mistake, the fence settles it. */
static void tend_partition(struct coordinator *coordinator, const struct members *members, unsigned partition)
{
    struct cluster *cluster = coordinator->cluster;
    const struct cluster_env *env = &cluster->env;
    struct partition_owner *owner = coordinator->owners[partition];
    bool is_due = members_choose(members, partition) == env->number;
    struct error error;
    if (owner && partition_owner_has_ended(owner)) {
        set_owner(coordinator, partition, NULL);
    } else if (owner && !is_due) {
        partition_owner_release(owner);
    } else if (!owner && is_due && clock_monotonic() >= coordinator->next_start[partition] &&
               !is_held_by_another(members, env->number, partition)) {
        coordinator->next_start[partition] = clock_monotonic() + RESTART_DELAY;
        owner = partition_owner_start(env, cluster->timeline, cluster->watermarks, partition, &error);
        if (owner)
            set_owner(coordinator, partition, owner);
        else
            log_line("cannot take partition %u: %s", partition, error.message);
    }
}

static void report_connection(struct coordinator *coordinator)
{
    struct error error;
    bool connected = coordinator_is_connected(coordinator, &error);
    if (coordinator->was_connected && !connected)
        log_line("cut off from the cluster, so only filters match and reliable publishers wait: %s", error.message);
    else if (!coordinator->was_connected && connected && coordinator->has_been_connected)
        log_line("back in the cluster");
    coordinator->was_connected = connected;
    coordinator->has_been_connected |= connected;
}

static void hand_over(struct coordinator *coordinator)
{
    for (unsigned partition = 0; partition < MATCHER_PARTITIONS; partition++)
        if (coordinator->owners[partition])
            partition_owner_release(coordinator->owners[partition]);
    for (unsigned partition = 0; partition < MATCHER_PARTITIONS; partition++)
        set_owner(coordinator, partition, NULL);
    coordinator->own.presence = PRESENCE_LEFT;
    beat(coordinator);
}

static void run_coordinator(void *argument)
{
    struct coordinator *coordinator = argument;
    struct cluster *cluster = coordinator->cluster;
    const struct cluster_env *env = &cluster->env;
    while (!coordinator->thread.stopping) {
        bus_reopen_if_closed(env->bus);
        if (clock_monotonic() >= coordinator->next_beat)
            beat(coordinator);
        bool current = membership_follow(cluster->membership, clock_monotonic() + TICK);
        forwarder_permit(cluster->forwarder, permit_of(coordinator));
        uint32_t in_effect = watermarks_generation(cluster->watermarks);
        forwarder_note_behind(cluster->forwarder, in_effect > config_revision(cluster->config));
        report_connection(coordinator);
        struct members *members = current ? membership_list(cluster->membership) : NULL;
        if (members && members->of[env->number].number && coordinator->heard) {
            watermarks_set_members(cluster->watermarks, members, coordinator->connected);
            for (unsigned partition = 0; partition < env->settings.partitions; partition++)
                tend_partition(coordinator, members, partition);
        }
        free(members);
        output_reader_set_trimming(cluster->output, coordinator->owners[0]);
    }
    hand_over(coordinator);
}

bool coordinator_partition_status(struct coordinator *coordinator, unsigned partition, struct owner_status *status)
{
    HOLD_READ_LOCK(&coordinator->lock);
    struct partition_owner *owner = coordinator->owners[partition];
    if (owner)
        *status = partition_owner_status(owner);
    return owner;
}

void coordinator_each_rule(struct coordinator *coordinator, rule_stats_fn *visit, void *context)
{
    for (unsigned partition = 0; partition < coordinator->cluster->env.settings.partitions; partition++) {
        HOLD_READ_LOCK(&coordinator->lock);
        if (coordinator->owners[partition])
            partition_owner_each_rule(coordinator->owners[partition], visit, context);
    }
}

struct partition_counts coordinator_counts(struct coordinator *coordinator)
{
    HOLD_READ_LOCK(&coordinator->lock);
    struct partition_counts counts = coordinator->ended;
    for (unsigned partition = 0; partition < MATCHER_PARTITIONS; partition++) {
        if (coordinator->owners[partition])
            add_counts(&counts, coordinator->owners[partition]);
        counts.partitions += coordinator->owners[partition] != NULL;
    }
    return counts;
}

struct coordinator *coordinator_create(struct cluster *cluster, struct error *error)
{
    struct coordinator *coordinator =
        NEW(struct coordinator, error, cluster, .own.number = cluster->env.number, .lock = PTHREAD_RWLOCK_INITIALIZER);
    if (coordinator)
        memcpy(coordinator->own.name, cluster->env.options.node, sizeof coordinator->own.name);
    return coordinator;
}

bool coordinator_start(struct coordinator *coordinator, struct error *error)
{
    return thread_start(&coordinator->thread, "coordinator", run_coordinator, coordinator, error);
}

void coordinator_stop(struct coordinator *coordinator)
{
    if (coordinator)
        thread_stop(&coordinator->thread);
}
