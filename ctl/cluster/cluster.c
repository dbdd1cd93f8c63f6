#include "ctl/cluster/internal.h"

#include "ctl/cluster/join.h"

#include <stdlib.h>

#define CONNECT_TIMEOUT (1500 * MILLISECOND)
#define START_TIMEOUT (5 * SECOND)
#define LEAVE_TIMEOUT (3 * SECOND)
#define SETTLE_TIMEOUT (2 * SECOND)
#define COORDINATOR_TICK (50 * MILLISECOND)
#define RESTART_DELAY SECOND

#define TOPIC_CONFIG "config"
#define TOPIC_DRAIN "drain"

const struct fabric *cluster_fabric(const struct cluster *cluster)
{
    return &cluster->fabric;
}

struct forwarding *cluster_forwarder(struct cluster *cluster)
{
    return forwarder_input(cluster->forwarder);
}

struct timeline *cluster_timeline(struct cluster *cluster)
{
    return cluster->timeline;
}

struct config *cluster_config(struct cluster *cluster)
{
    return cluster->config;
}

struct members *cluster_members(struct cluster *cluster)
{
    return membership_list(cluster->membership);
}

/* ---- The coordinator ---- */

struct coordinator {
    struct cluster *cluster;
    struct member_state own; /* as last told */
    nanos next_beat;
    nanos connected; /* monotonic: when heartbeats last began to be stored */
    bool has_recalled;
    nanos next_start[MATCHER_PARTITIONS];
    bool was_connected, has_been_connected;
};

static nanos permit_of(struct cluster *cluster)
{
    nanos heard = cluster->heard, confirmed = config_confirmed(cluster->config);
    return heard && confirmed ? LESSER(heard, confirmed) + NODE_LEASE : 0;
}

bool cluster_is_connected(struct cluster *cluster, struct error *error)
{
    if (!bus_check_connected(cluster->fabric.bus, error))
        return false;
    if (clock_monotonic() < permit_of(cluster))
        return true;
    struct error problem = config_problem(cluster->config);
    pthread_rwlock_rdlock(&cluster->lock);
    if (!problem.message[0])
        problem = cluster->beat_problem;
    pthread_rwlock_unlock(&cluster->lock);
    return error_set(error, "%s", problem.message[0] ? problem.message : "this node is catching up with the cluster");
}

nanos cluster_away_until(struct cluster *cluster)
{
    nanos heard = cluster->heard;
    return heard && clock_monotonic() - heard < NODE_LEASE ? cluster->returned : NANOS_MAX;
}

/* Before the first heartbeat takes the place of the last run's. */
static bool recall(struct coordinator *coordinator, struct error *error)
{
    const struct fabric *fabric = &coordinator->cluster->fabric;
    if (coordinator->has_recalled)
        return true;
    struct member_state last;
    enum bus_result result = bus_check_trusted(fabric->bus, error)
                                 ? membership_look_up(fabric, fabric->options.node, &last, error)
                                 : BUS_FAILED;
    if (result == BUS_OK)
        forwarder_recall(coordinator->cluster->forwarder, last.watermark, last.may_lose_live_events);
    return coordinator->has_recalled = result != BUS_FAILED;
}

static void beat(struct coordinator *coordinator)
{
    struct cluster *cluster = coordinator->cluster;
    struct error error = {0};
    nanos now = clock_monotonic();
    coordinator->own.epoch = cluster->host.epoch(cluster->host.changes.context);
    bool stored = recall(coordinator, &error);
    struct node_progress progress = forwarder_progress(cluster->forwarder);
    coordinator->own.watermark = progress.watermark;
    coordinator->own.may_lose_live_events = progress.may_lose_live_events;
    stored = stored && membership_beat(cluster->membership, &coordinator->own, &error);
    if (!stored || now - cluster->heard > NODE_LEASE)
        coordinator->connected = clock_monotonic();
    if (stored && cluster_away_until(cluster) == NANOS_MAX)
        cluster->returned = clock_wall();
    if (stored)
        cluster->heard = now;
    coordinator->next_beat = stored ? now + HEARTBEAT_PERIOD : clock_monotonic() + COORDINATOR_TICK;
    if (stored && !cluster->beat_problem.message[0]) /* a reader may hold the lock through a checkpoint */
        return;
    pthread_rwlock_wrlock(&cluster->lock);
    cluster->beat_problem = stored ? (struct error){0} : error;
    pthread_rwlock_unlock(&cluster->lock);
}

static void add_counts(struct cluster_counts *counts, struct partition_owner *owner)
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
    struct cluster *cluster = coordinator->cluster;
    struct partition_owner *old = cluster->owners[partition];
    pthread_rwlock_wrlock(&cluster->lock);
    if (old)
        add_counts(&cluster->ended, old);
    cluster->owners[partition] = owner;
    pthread_rwlock_unlock(&cluster->lock);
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
    const struct fabric *fabric = &cluster->fabric;
    struct partition_owner *owner = cluster->owners[partition];
    bool is_due = members_choose(members, partition) == fabric->number;
    struct error error;
    if (owner && partition_owner_has_ended(owner)) {
        set_owner(coordinator, partition, NULL);
    } else if (owner && !is_due) {
        partition_owner_release(owner);
    } else if (!owner && is_due && clock_monotonic() >= coordinator->next_start[partition] &&
               !is_held_by_another(members, fabric->number, partition)) {
        coordinator->next_start[partition] = clock_monotonic() + RESTART_DELAY;
        owner = partition_owner_start(fabric, cluster->timeline, cluster->watermarks, partition, &error);
        if (owner)
            set_owner(coordinator, partition, owner);
        else
            fabric->log("cannot take partition %u: %s", partition, error.message);
    }
}

static void report_connection(struct coordinator *coordinator)
{
    const struct fabric *fabric = &coordinator->cluster->fabric;
    struct error error;
    bool connected = cluster_is_connected(coordinator->cluster, &error);
    if (coordinator->was_connected && !connected)
        fabric->log("cut off from the cluster, so only filters match and reliable publishers wait: %s", error.message);
    else if (!coordinator->was_connected && connected && coordinator->has_been_connected)
        fabric->log("back in the cluster");
    coordinator->was_connected = connected;
    coordinator->has_been_connected |= connected;
}

static void hand_over(struct coordinator *coordinator)
{
    struct cluster *cluster = coordinator->cluster;
    for (unsigned partition = 0; partition < MATCHER_PARTITIONS; partition++)
        if (cluster->owners[partition])
            partition_owner_release(cluster->owners[partition]);
    for (unsigned partition = 0; partition < MATCHER_PARTITIONS; partition++)
        set_owner(coordinator, partition, NULL);
    coordinator->own.presence = PRESENCE_LEFT;
    beat(coordinator);
}

static void run_coordinator(void *argument)
{
    struct cluster *cluster = argument;
    const struct fabric *fabric = &cluster->fabric;
    struct coordinator coordinator = {cluster, {.number = fabric->number}};
    memcpy(coordinator.own.name, fabric->options.node, sizeof coordinator.own.name);
    while (!cluster->coordinator.stopping) {
        bus_reopen_if_closed(fabric->bus);
        if (clock_monotonic() >= coordinator.next_beat)
            beat(&coordinator);
        bool current = membership_follow(cluster->membership, clock_monotonic() + COORDINATOR_TICK);
        forwarder_permit(cluster->forwarder, permit_of(cluster));
        uint32_t in_effect = watermarks_generation(cluster->watermarks);
        forwarder_note_behind(cluster->forwarder, in_effect > config_revision(cluster->config));
        report_connection(&coordinator);
        struct members *members = current ? membership_list(cluster->membership) : NULL;
        if (members && members->of[fabric->number].number && cluster->heard) {
            watermarks_set_members(cluster->watermarks, members, coordinator.connected);
            for (unsigned partition = 0; partition < fabric->charter.partitions; partition++)
                tend_partition(&coordinator, members, partition);
        }
        free(members);
        output_reader_set_trimming(cluster->output, cluster->owners[0]);
    }
    hand_over(&coordinator);
}

bool cluster_owner_status(struct cluster *cluster, unsigned partition, struct owner_status *status)
{
    pthread_rwlock_rdlock(&cluster->lock);
    struct partition_owner *owner = cluster->owners[partition];
    if (owner)
        *status = partition_owner_status(owner);
    pthread_rwlock_unlock(&cluster->lock);
    return owner;
}

void cluster_each_rule(struct cluster *cluster, rule_stats_fn *visit, void *context)
{
    for (unsigned partition = 0; partition < cluster->fabric.charter.partitions; partition++) {
        pthread_rwlock_rdlock(&cluster->lock);
        if (cluster->owners[partition])
            partition_owner_each_rule(cluster->owners[partition], visit, context);
        pthread_rwlock_unlock(&cluster->lock);
    }
}

struct cluster_counts cluster_counts(struct cluster *cluster)
{
    pthread_rwlock_rdlock(&cluster->lock);
    struct cluster_counts counts = cluster->ended;
    for (unsigned partition = 0; partition < MATCHER_PARTITIONS; partition++) {
        if (cluster->owners[partition])
            add_counts(&counts, cluster->owners[partition]);
        counts.partitions += cluster->owners[partition] != NULL;
    }
    pthread_rwlock_unlock(&cluster->lock);
    counts.forwarded = forwarder_stats(cluster->forwarder);
    counts.bytes_sent = bus_bytes_sent(cluster->fabric.bus);
    return counts;
}

/* ---- Waiting for the other nodes ---- */

/* The last change that matters to the partitions, or `revision` if there has been a later one. */
static uint32_t last_change_by(struct cluster *cluster, uint64_t revision)
{
    uint32_t changed = timeline_last_change(cluster->timeline);
    return (uint32_t)LESSER(changed, revision);
}

/* Answers with a time that no event under the old rules is past, nor the clock of any of its partitions. */
static bool answer_config(void *context, struct text question, struct buffer *answer, struct error *error)
{
    struct cluster *cluster = context;
    uint64_t revision = field_get_number(&(struct fields){question});
    nanos deadline = clock_monotonic() + NODE_LEASE;
    if (!config_await(cluster->config, revision, deadline))
        return error_set(error, "it has yet to take up the change");
    /* What this node took under the old rules should reach the partitions while they still have those. */
    uint32_t changed = last_change_by(cluster, revision);
    if (changed > cluster->flushed) {
        cluster->host.collect(cluster->host.changes.context);
        forwarder_flush(cluster->forwarder, deadline);
        cluster->flushed = changed;
    }
    field_put_number(answer, (uint64_t)watermarks_latest(cluster->watermarks));
    return true;
}

void cluster_spread(struct cluster *cluster, uint64_t revision)
{
    char room[16];
    struct buffer question = buffer_fixed(room, sizeof room);
    struct node_answers answers;
    struct error error;
    field_put_number(&question, revision);
    nanos lapsed = clock_monotonic() + NODE_LEASE;
    bool all = cluster_ask(cluster, NULL, TOPIC_CONFIG, buffer_text(&question), NODE_LEASE, &answers, &error);
    nanos time = watermarks_latest(cluster->watermarks);
    for (size_t i = 0; i < answers.count; i++) {
        struct fields in = {buffer_text(&answers.items[i].body)};
        nanos latest = in.rest.length ? (nanos)field_get_number(&in) : NANOS_MIN;
        time = GREATER(time, latest);
        all &= answers.items[i].answered || !answers.items[i].is_up;
    }
    node_answers_free(&answers);
    if (!all)
        pause_for(lapsed - clock_monotonic());
    uint32_t changed = last_change_by(cluster, revision);
    if (changed > cluster->marked) {
        cluster->marked = changed;
        forwarder_announce_change(cluster->forwarder, changed,
                                  fabric_has_single_clock(&cluster->fabric) ? NANOS_MIN : time);
        forwarder_flush(cluster->forwarder, clock_monotonic() + SETTLE_TIMEOUT);
    }
}

uint32_t cluster_generation_in_effect(struct cluster *cluster)
{
    return watermarks_generation(cluster->watermarks);
}

/* Waits until the partition has read its input up to `position`, and has matched as much of it as the clock allows. */
static void await_partition(struct cluster *cluster, unsigned partition, uint64_t position, nanos deadline,
                            struct owner_status *status)
{
    while (cluster_owner_status(cluster, partition, status) && status->done < position && clock_monotonic() < deadline)
        pause_for(MILLISECOND);
    nanos time =
        cluster->fabric.charter.event_clock ? watermarks_clock(cluster->watermarks).time : status->engine.latest;
    while (cluster_owner_status(cluster, partition, status) && status->engine.next_due <= time &&
           clock_monotonic() < deadline)
        pause_for(MILLISECOND);
}

/* Answers with the sequence number in the output by which this node's partitions have caught up with their input. */
static bool answer_drain(void *context, UNUSED struct text question, struct buffer *answer, struct error *error)
{
    struct cluster *cluster = context;
    nanos deadline = clock_monotonic() + SETTLE_TIMEOUT / 2;
    uint64_t output = 0;
    for (unsigned partition = 0; partition < cluster->fabric.charter.partitions; partition++) {
        struct owner_status status = {0};
        struct bus_extent extent;
        struct bus_stream input = fabric_input(&cluster->fabric, partition);
        if (!cluster_owner_status(cluster, partition, &status))
            continue;
        if (bus_extent(cluster->fabric.bus, &input, &extent, error) != BUS_OK)
            return false;
        await_partition(cluster, partition, extent.last, deadline, &status);
        output = GREATER(output, status.output);
    }
    field_put_number(answer, output);
    return true;
}

void cluster_settle(struct cluster *cluster)
{
    struct node_answers answers;
    struct error error;
    if (!cluster_is_connected(cluster, &error))
        return;
    forwarder_flush(cluster->forwarder, clock_monotonic() + SETTLE_TIMEOUT);
    uint64_t output = 0;
    cluster_ask(cluster, NULL, TOPIC_DRAIN, TEXT(""), SETTLE_TIMEOUT, &answers, &error);
    for (size_t i = 0; i < answers.count; i++) {
        uint64_t own = field_get_number(&(struct fields){buffer_text(&answers.items[i].body)});
        output = GREATER(output, own);
    }
    node_answers_free(&answers);
    output_reader_await(cluster->output, output, clock_monotonic() + SETTLE_TIMEOUT);
}

bool cluster_catch_up(struct cluster *cluster, struct error *error)
{
    struct bus_extent extent;
    return bus_extent(cluster->fabric.bus, &cluster->fabric.output, &extent, error) == BUS_OK &&
           (output_reader_await(cluster->output, extent.last, clock_monotonic() + START_TIMEOUT) ||
            error_set(error, "it is still copying the cluster's notifications"));
}

/* ---- Coming and going ---- */

struct cluster *cluster_open(const struct fabric *fabric, const struct dataplane_settings *settings,
                             struct error *error)
{
    struct cluster *cluster = malloc(sizeof *cluster);
    if (!cluster) {
        error_format(error, 0, "out of memory");
        return NULL;
    }
    *cluster = (struct cluster){*fabric, .timeline = timeline_create(), .lock = PTHREAD_RWLOCK_INITIALIZER};
    cluster->fabric.idle = settings->watermarks.by_source ? settings->watermarks.idle : 0;
    if ((cluster->timeline || error_no_memory(error)) && join_cluster(&cluster->fabric, settings, error) &&
        (cluster->membership = membership_create(&cluster->fabric, error)) &&
        (cluster->forwarder = forwarder_start(&cluster->fabric, error)) &&
        (cluster->watermarks = watermarks_start(&cluster->fabric, cluster->forwarder, error))) {
        timeline_reach(cluster->timeline, 1); /* the charter's */
        return cluster;
    }
    cluster_free(cluster);
    return NULL;
}

bool cluster_start(struct cluster *cluster, const struct cluster_host *host, struct error *error)
{
    const struct fabric *fabric = &cluster->fabric;
    cluster->host = *host;
    if (!(cluster->config = config_start(fabric, host->changes, error)) ||
        !(cluster->output = output_reader_start(fabric, host->announce, host->changes.context, error)) ||
        !cluster_serve(cluster, TOPIC_CONFIG, answer_config, cluster, error) ||
        !cluster_serve(cluster, TOPIC_DRAIN, answer_drain, cluster, error) || !status_serve(cluster, error) ||
        !merged_log_serve(cluster, error) ||
        !thread_start(&cluster->coordinator, "coordinator", run_coordinator, cluster, error))
        return false;
    struct error problem;
    struct forwarding *input = forwarder_input(cluster->forwarder);
    input->await_open(input, clock_monotonic() + CONNECT_TIMEOUT);
    nanos timeout = bus_is_connected(fabric->bus) ? START_TIMEOUT : 0;
    if (!input->await_open(input, clock_monotonic() + timeout) && !cluster_is_connected(cluster, &problem))
        fabric->log("not yet in the cluster, so only filters match and reliable publishers wait: %s", problem.message);
    return true;
}

void cluster_leave(struct cluster *cluster)
{
    if (cluster->coordinator.started && bus_is_connected(cluster->fabric.bus) &&
        forwarder_flush(cluster->forwarder, clock_monotonic() + LEAVE_TIMEOUT))
        cluster_settle(cluster);
    uint64_t unsent = forwarder_stats(cluster->forwarder).queued_bytes;
    if (unsent)
        cluster->fabric.log("%llu bytes never reached the cluster; none of them was acknowledged",
                            (unsigned long long)unsent);
    thread_stop(&cluster->coordinator);
    services_stop(cluster);
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    thread_stop(&cluster->coordinator);
    services_stop(cluster);
    if (cluster->fabric.bus)
        bus_shut(cluster->fabric.bus);
    config_free(cluster->config);
    output_reader_free(cluster->output);
    watermarks_free(cluster->watermarks);
    forwarder_free(cluster->forwarder);
    membership_free(cluster->membership);
    timeline_free(cluster->timeline);
    bus_free(cluster->fabric.bus);
    free(cluster);
}
