/* Questions and answers between nodes. The first byte chooses a topic that this node answers, and the rest is the
 * question; or it chooses something that this node asks, and the rest are the replies, each after its length. The
 * linker puts the functions marked FAKE in the place of NATS and of the node's threads (see meson.build). */
#include "ctl/cluster/forwarder.h"
#include "ctl/cluster/membership.h"
#include "ctl/cluster/questions.h"
#include "ctl/registry/registry.h"
#include "storage/failed_matches.h"
#include "tests/fuzz/cluster_rig.h"

#include <stdio.h>

#define FAKE(type, name, ...)                                                                                          \
    type fake_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                                            \
    type fake_##name(__VA_ARGS__)

static struct cluster cluster;
static replica_answer_fn *const topics[] = {answer_extent, answer_page, answer_rules};
static struct byte_reader replies;
static char reply_subjects[2][BUS_SUBJECT_BYTES];
static size_t questions_sent, replies_given;

FAKE(bool, bus_subscribe, void)
{
    questions_sent = replies_given = 0;
    return true;
}

FAKE(bool, bus_send, UNUSED struct bus *bus, UNUSED const char *subject, const char *reply)
{
    snprintf(reply_subjects[questions_sent++], BUS_SUBJECT_BYTES, "%s", reply);
    return true;
}

FAKE(natsStatus, bus_receive, UNUSED struct bus_subscription *subscription, UNUSED nanos wait, natsMsg **message)
{
    struct text reply = bytes_get_text(&replies);
    if (replies.failed)
        return NATS_CONNECTION_CLOSED;
    return natsMsg_Create(message, reply_subjects[replies_given++], NULL, reply.data, (int)reply.length);
}

FAKE(enum bus_result, bus_extent, UNUSED struct bus *bus, UNUSED struct bus_stream *stream, struct bus_extent *extent)
{
    *extent = (struct bus_extent){0};
    return BUS_OK;
}

FAKE(struct members *, membership_list, void)
{
    struct members *members = calloc(1, sizeof *members);
    require(members);
    members->of[1] = (struct member_state){"a", 1};
    members->of[2] = (struct member_state){"b", 2};
    return members;
}

FAKE(bool, bus_check_connected, void)
{
    return true;
}

FAKE(bool, coordinator_is_connected, void)
{
    return true;
}

FAKE(bool, coordinator_partition_status, void)
{
    return false;
}

FAKE(uint64_t, output_reader_reached, void)
{
    return 0;
}

FAKE(void, barrier_flush, void)
{
}

static bool is_connected(UNUSED struct replication *self, UNUSED struct error *error)
{
    return true;
}

static void ignore_stats(UNUSED void *context, UNUSED struct text name, UNUSED const struct rule_stats *stats)
{
}

static void ask_for_stats(void)
{
    require(stats_each_remote_rule(&cluster.replication, RULES_ALL, 0, ignore_stats, NULL));
}

static void ask_for_failed(void)
{
    struct buffer list = {0};
    failed_lists_read(&cluster.replication, 1, &list);
    struct byte_reader in = {buffer_text(&list)};
    while (in.rest.length)
        failed_match_get(&in);
    require(!in.failed);
    buffer_free(&list);
}

static void ask_for_retry(void)
{
    struct error error = {0};
    require(failed_lists_retry(&cluster.replication, 1, &(uint64_t){0}, &(bool){false}, &error) ||
            error.code == FAILURE_UNAVAILABLE);
}

static void ask_for_status(void)
{
    json_t *status = status_json(&cluster.replication);
    require(json_array_size(json_object_get(status, "nodes")) == 2 &&
            json_array_size(json_object_get(status, "partitions")) == 1);
    json_decref(status);
}

static void ask_for_events(void)
{
    static struct listener_formats formats;
    struct burst_source *source = merged_log_create(&cluster.replication, &(struct clock_settings){0});
    struct logged_burst burst = {.count = 1};
    struct error error;
    bool going = source->open(source, (struct time_range){NANOS_MIN, NANOS_MAX}, NANOS_MAX, &error);
    while (going && burst.count)
        going = source->next(source, &burst, &formats, &error);
    source->free(source);
}

static void set_up(void)
{
    static const struct dataplane_settings settings;
    static const struct allow_list allowed;
    struct error error;
    cluster.env = (struct cluster_env){{.node = "a"}, .store = rig_store(), .settings.partitions = 1, .number = 1};
    cluster.replication.is_connected = is_connected;
    cluster.registry = registry_open(rig_store(), &settings, &allowed, &error);
    cluster.timeline = timeline_create(&(struct error){0});
    cluster.forwarder = forwarder_start(&cluster.env, &error);
    require(cluster.registry && cluster.timeline && cluster.forwarder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const asks[])(void) = {ask_for_stats, ask_for_failed, ask_for_retry, ask_for_status, ask_for_events};
    if (!cluster.registry)
        set_up();
    replies = (struct byte_reader){{(const char *)data, size}};
    size_t choice = bytes_get_uint(&replies, 1) % (COUNT_OF(asks) + COUNT_OF(topics));
    if (choice < COUNT_OF(asks)) {
        asks[choice]();
        return 0;
    }
    struct buffer answer = {0};
    struct error error = {0};
    require(topics[choice - COUNT_OF(asks)](&cluster, replies.rest, &answer, &error) || *error.message);
    buffer_free(&answer);
    return 0;
}
