/* Waiting until the other nodes have got as far as this one. */
#include "ctl/cluster/config.h"
#include "ctl/cluster/coordinator.h"
#include "ctl/cluster/output_reader.h"
#include "ctl/cluster/questions.h"
#include "ctl/recovery/collector.h"

#define SETTLE_TIMEOUT (2 * SECOND)
#define CATCH_UP_TIMEOUT (5 * SECOND)

void barrier_flush(struct cluster *cluster, nanos deadline)
{
    collector_log_all(cluster->collector, IGNORE_ERROR); /* failing that, the log as it stands will do */
    forwarder_flush(cluster->forwarder, deadline);
}

/* The last change that matters to the partitions, or `revision` if there has been a later one. */
static uint32_t last_change_by(struct cluster *cluster, uint64_t revision)
{
    uint32_t changed = timeline_last_change(cluster->timeline);
    return (uint32_t)LESSER(changed, revision);
}

/* Answers with a time that no event under the old rules is past, nor the clock of any of its partitions. */
bool answer_config(void *context, struct text question, struct buffer *answer, struct error *error)
{
    struct cluster *cluster = context;
    uint64_t revision = bytes_get_varint(&(struct byte_reader){question});
    nanos deadline = clock_monotonic() + NODE_LEASE;
    if (!config_await(cluster->config, revision, deadline))
        return error_set(error, "it has yet to take up the change");
    /* What this node took under the old rules should reach the partitions while they still have those. */
    uint32_t changed = last_change_by(cluster, revision);
    if (changed > cluster->flushed) {
        barrier_flush(cluster, deadline);
        cluster->flushed = changed;
    }
    bytes_put_varint(answer, (uint64_t)watermarks_latest(cluster->watermarks));
    return true;
}

void barrier_spread_change(struct cluster *cluster, uint64_t revision)
{
    struct node_answers answers;
    nanos lapsed = clock_monotonic() + NODE_LEASE;
    bool all = cluster_ask(cluster, NULL, TOPIC_CONFIG, NUMBERS_TEXT(revision), NODE_LEASE, &answers, IGNORE_ERROR);
    nanos time = watermarks_latest(cluster->watermarks);
    for (size_t i = 0; i < answers.count; i++) {
        struct byte_reader in = {buffer_text(&answers.items[i].body)};
        nanos latest = in.rest.length ? (nanos)bytes_get_varint(&in) : NANOS_MIN;
        time = GREATER(time, latest);
        all &= answers.items[i].answered || !answers.items[i].is_up;
    }
    node_answers_free(&answers);
    if (!all)
        pause_for(lapsed - clock_monotonic());
    uint32_t changed = last_change_by(cluster, revision);
    if (changed > cluster->announced) {
        cluster->announced = changed;
        forwarder_announce_change(cluster->forwarder, changed, env_has_single_clock(&cluster->env) ? NANOS_MIN : time);
        forwarder_flush(cluster->forwarder, clock_monotonic() + SETTLE_TIMEOUT);
    }
}

/* Waits until the partition has read its input up to `position`, and has matched as much of it as the clock allows. */
static void await_partition(struct cluster *cluster, unsigned partition, uint64_t position, nanos deadline,
                            struct owner_status *status)
{
    while (coordinator_partition_status(cluster->coordinator, partition, status) && status->done < position &&
           clock_monotonic() < deadline)
        pause_for(MILLISECOND);
    nanos time = cluster->env.settings.event_clock ? watermarks_clock(cluster->watermarks).time : status->engine.latest;
    while (coordinator_partition_status(cluster->coordinator, partition, status) && status->engine.next_due <= time &&
           clock_monotonic() < deadline)
        pause_for(MILLISECOND);
}

/* Answers with the sequence number in the output by which this node's partitions have caught up with their input. */
bool answer_drain(void *context, UNUSED struct text question, struct buffer *answer, struct error *error)
{
    struct cluster *cluster = context;
    nanos deadline = clock_monotonic() + SETTLE_TIMEOUT / 2;
    uint64_t output = 0;
    for (unsigned partition = 0; partition < cluster->env.settings.partitions; partition++) {
        struct owner_status status = {0};
        struct bus_extent extent;
        struct bus_stream input = env_input(&cluster->env, partition);
        if (!coordinator_partition_status(cluster->coordinator, partition, &status))
            continue;
        if (bus_extent(cluster->env.bus, &input, &extent, error) != BUS_OK)
            return false;
        await_partition(cluster, partition, extent.last, deadline, &status);
        output = GREATER(output, status.output);
    }
    bytes_put_varint(answer, output);
    return true;
}

void barrier_settle(struct replication *self)
{
    struct cluster *cluster = cluster_of(self);
    struct node_answers answers;
    if (!coordinator_is_connected(cluster->coordinator, IGNORE_ERROR))
        return;
    forwarder_flush(cluster->forwarder, clock_monotonic() + SETTLE_TIMEOUT);
    uint64_t output = 0;
    cluster_ask(cluster, NULL, TOPIC_DRAIN, TEXT(""), SETTLE_TIMEOUT, &answers, IGNORE_ERROR);
    for (size_t i = 0; i < answers.count; i++) {
        uint64_t own = bytes_get_varint(&(struct byte_reader){buffer_text(&answers.items[i].body)});
        output = GREATER(output, own);
    }
    node_answers_free(&answers);
    output_reader_await(cluster->output, output, clock_monotonic() + SETTLE_TIMEOUT);
}

bool barrier_catch_up(struct replication *self, struct error *error)
{
    struct cluster *cluster = cluster_of(self);
    struct bus_extent extent;
    return bus_extent(cluster->env.bus, &cluster->env.output, &extent, error) == BUS_OK &&
           (output_reader_await(cluster->output, extent.last, clock_monotonic() + CATCH_UP_TIMEOUT) ||
            error_set(error, "it is still copying the cluster's notifications"));
}
