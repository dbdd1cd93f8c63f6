/* The state of the whole cluster, which each node gives its own part of. */
#include "base/scope.h"
#include "ctl/cluster/coordinator.h"
#include "ctl/cluster/output_reader.h"
#include "ctl/cluster/questions.h"
#include "ctl/registry/registry.h"

#include <stdlib.h>

#define ANSWER_TIMEOUT (1500 * MILLISECOND)

/* How many of the stream's messages come after `position`; null when that is not known. */
static json_t *lag_json(const struct cluster_env *env, const struct bus_stream *stream, uint64_t position,
                        bool *reachable)
{
    struct bus_extent extent;
    *reachable = *reachable && bus_extent(env->bus, stream, &extent, IGNORE_ERROR) == BUS_OK;
    return *reachable ? json_integer((json_int_t)(extent.last - LESSER(position, extent.last))) : json_null();
}

static json_t *time_json(nanos time)
{
    struct buffer text = LOCAL_BUFFER(64);
    if (time == NANOS_MIN)
        return json_null();
    timestamp_write(&text, time);
    return json_stringn(text.data, text.length);
}

static json_t *own_status(struct cluster *cluster, bool reachable)
{
    const struct cluster_env *env = &cluster->env;
    json_t *partitions = json_array();
    struct owner_status status;
    for (unsigned partition = 0; partition < env->settings.partitions; partition++) {
        struct bus_stream input = env_input(env, partition);
        if (coordinator_partition_status(cluster->coordinator, partition, &status))
            json_array_append_new(partitions,
                                  json_pack("{s:i,s:s,s:I,s:o,s:I,s:I,s:I,s:I}", "index", (int)partition, "owner",
                                            env->options.node, "position", (json_int_t)status.done, "lag",
                                            lag_json(env, &input, status.done, &reachable), "events",
                                            (json_int_t)status.engine.events, "late", (json_int_t)status.engine.late,
                                            "duplicates", (json_int_t)status.engine.duplicates, "rule_limit",
                                            (json_int_t)status.engine.rule_limit));
    }
    struct forwarder_stats sent = forwarder_stats(cluster->forwarder);
    return json_pack("{s:o,s:{s:s,s:I,s:I,s:I,s:I,s:I,s:o,s:o}}", "partitions", partitions, "node", "http",
                     endpoint_format(cluster->registry->targets.api).string, "generation",
                     (json_int_t)timeline_reached(cluster->timeline), "queued_bytes", (json_int_t)sent.queued_bytes,
                     "forwarded_events", (json_int_t)sent.events, "forwarded_bytes", (json_int_t)sent.bytes, "dropped",
                     (json_int_t)sent.dropped, "notification_lag",
                     lag_json(env, &env->output, output_reader_reached(cluster->output), &reachable), "watermark",
                     time_json(forwarder_progress(cluster->forwarder).watermark));
}

bool answer_status(void *context, UNUSED struct text question, struct buffer *answer, struct error *error)
{
    json_auto_t *status = own_status(context, true);
    AUTO_FREE char *text = json_dumps(status, JSON_COMPACT);
    if (text)
        buffer_add_string(answer, text);
    return text || error_no_memory(error);
}

/* NULL when it gave none. */
static json_t *status_of(struct cluster *cluster, const struct member_state *member, const struct node_answers *answers)
{
    for (size_t i = 0; i < answers->count; i++)
        if (answers->items[i].answered && strcmp(answers->items[i].node, member->name) == 0)
            return json_loadb(answers->items[i].body.data, answers->items[i].body.length, 0, NULL);
    return member->number == cluster->env.number ? own_status(cluster, false) : NULL;
}

static void add_member(struct cluster *cluster, const struct member_state *member, const struct node_answers *answers,
                       json_t *nodes, json_t *partitions)
{
    static const char *const states[] = {[PRESENCE_UP] = "up", [PRESENCE_DOWN] = "down", [PRESENCE_LEFT] = "left"};
    json_t *status = status_of(cluster, member, answers), *partition;
    size_t held = 0, at;
    json_array_foreach (json_object_get(status, "partitions"), at, partition) {
        json_array_set(partitions, (size_t)json_integer_value(json_object_get(partition, "index")), partition);
        held++;
    }
    for (size_t i = 0; !status && member->presence == PRESENCE_UP && i < json_array_size(partitions); i++) {
        partition = json_array_get(partitions, i);
        if (member->holds[i] && json_is_null(json_object_get(partition, "owner")))
            json_object_set_new(partition, "owner", json_string(member->name));
        held += member->holds[i];
    }
    json_t *node = json_pack("{s:s,s:i,s:s,s:i}", "name", member->name, "number", (int)member->number, "state",
                             states[member->presence], "partitions", (int)held);
    json_object_update(node, json_object_get(status, "node"));
    json_array_append_new(nodes, node);
    json_decref(status);
}

json_t *status_json(struct replication *self)
{
    struct cluster *cluster = cluster_of(self);
    const struct cluster_env *env = &cluster->env;
    AUTO_FREE struct members *members = membership_list(cluster->membership);
    if (!members)
        return NULL;
    SCOPED(node_answers) answers = {0};
    struct error problem, ignored;
    bool connected = coordinator_is_connected(cluster->coordinator, &problem);
    if (connected)
        cluster_ask(cluster, NULL, TOPIC_STATUS, TEXT(""), ANSWER_TIMEOUT, &answers, &ignored);
    struct member_state *own = &members->of[env->number];
    *own = (struct member_state){.number = env->number};
    memcpy(own->name, env->options.node, sizeof own->name);

    json_t *nodes = json_array(), *partitions = json_array();
    for (unsigned i = 0; i < env->settings.partitions; i++)
        json_array_append_new(partitions, json_pack("{s:i,s:n}", "index", (int)i, "owner"));
    MEMBERS_EACH(member, members)
    add_member(cluster, member, &answers, nodes, partitions);
    return json_pack("{s:b,s:s,s:s,s:b,s:s?,s:i,s:I,s:o,s:o}", "enabled", true, "name", env->options.name, "node",
                     env->options.node, "connected", connected, "problem", connected ? NULL : problem.message,
                     "replicas", (int)env->settings.replicas, "generation",
                     (json_int_t)timeline_reached(cluster->timeline), "nodes", nodes, "partitions", partitions);
}

bool status_forget(struct replication *self, struct text node, struct error *error)
{
    struct cluster *cluster = cluster_of(self);
    AUTO_FREE struct members *members = membership_list(cluster->membership);
    if (!members)
        return error_no_memory(error);
    struct member_state found = {0};
    MEMBERS_EACH(member, members)
    if (text_equal(text_of(member->name), node))
        found = *member;
    if (!found.number)
        return error_set_code(error, FAILURE_NOT_FOUND, "there is no node named '%.*s'; see `trawlctl cluster status`",
                              (int)LESSER(node.length, NODE_NAME_BYTES), node.data);
    if (found.presence == PRESENCE_UP)
        return error_set_code(error, FAILURE_CONFLICT, "node %s is running; stop it first", found.name);
    return membership_forget(&cluster->env, &found, error) || error_recode(error, FAILURE_UNAVAILABLE);
}
