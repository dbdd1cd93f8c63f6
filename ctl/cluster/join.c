#include "ctl/cluster/join.h"

#include "base/fields.h"
#include "base/scope.h"
#include "ctl/cluster/membership.h"
#include "storage/replica.h"

#include <stdio.h>
#include <stdlib.h>

#define JOIN_TIMEOUT (30 * SECOND)
#define SETTINGS_KEY "charter"
/* A node's last heartbeat may not name its last epoch. */
#define EPOCH_MARGIN 1000

static void put_settings(struct buffer *out, const struct cluster_settings *settings)
{
    PUT_FIELDS(out, CLUSTER_FIRST_FORMAT, settings->identity, settings->partitions, settings->replicas, HASH_VERSION,
               settings->event_clock, text_of(settings->time_path));
}

static bool get_settings(struct byte_reader *in, struct cluster_settings *settings, struct error *error)
{
    if (!record_read_format(in, "the cluster's record of settings", error))
        return false;
    uint64_t hash_version;
    struct text time_path;
    GET_FIELDS(in, settings->identity, settings->partitions, settings->replicas, hash_version, settings->event_clock,
               time_path);
    snprintf(settings->time_path, sizeof settings->time_path, "%.*s", TEXT_ARGS(time_path));
    if (in->failed || !settings->partitions || settings->partitions > MATCHER_PARTITIONS)
        return record_damaged("the cluster's record of settings", error);
    return hash_version == HASH_VERSION ||
           error_set(error, "the cluster hashes keys in a way that this release does not");
}

bool join_check_settings(const struct cluster_env *env, struct text record, struct error *error)
{
    struct cluster_settings found;
    return get_settings(&(struct byte_reader){record}, &found, error) &&
           (found.identity == env->settings.identity ||
            error_set(error, "this data folder belongs to another cluster of the same name; join with an empty one"));
}

static struct cluster_settings settings_of_flags(const struct cluster_env *env, const struct dataplane_settings *flags)
{
    struct cluster_settings settings = {arc4random(), env->options.partitions, env->options.replicas,
                                        flags->clock == CLOCK_KIND_EVENT};
    if (settings.event_clock)
        snprintf(settings.time_path, sizeof settings.time_path, "%s", flags->time_path[0] ? flags->time_path : "ts");
    return settings;
}

static bool check_flags(const struct cluster_settings *cluster, const struct cluster_settings *flags,
                        struct error *error)
{
    if (flags->partitions && flags->partitions != cluster->partitions)
        return error_set(error, "the cluster was made with --partitions %u, which cannot change", cluster->partitions);
    if (flags->replicas && flags->replicas != cluster->replicas)
        return error_set(error, "the cluster was made with --replicas %u, which cannot change", cluster->replicas);
    if (flags->event_clock != cluster->event_clock)
        return error_set(error, "the cluster was made with --clock %s, which every node must have",
                         cluster->event_clock ? "event" : "arrival");
    return strcmp(flags->time_path, cluster->time_path) == 0 ||
           error_set(error, "the cluster was made with --time %.200s, which every node must have", cluster->time_path);
}

/* ---- The first time. Each step may be made again. ---- */

struct joining {
    struct cluster_env *env;
    struct cluster_settings flags;
    uint64_t last_epoch; /* of an earlier store under this name */
    bool refused;        /* trying again will not help */
};

static bool refuse(struct joining *joining)
{
    joining->refused = true;
    return false;
}

static bool connect_once(struct joining *joining, struct error *error)
{
    struct cluster_env *env = joining->env;
    if (env->bus || (env->bus = bus_open(&env->options, false, error)))
        return true;
    return error->code != NATS_NO_SERVER && error->code != NATS_TIMEOUT && refuse(joining);
}

static bool create_config(struct joining *joining, unsigned *replicas, struct error *error)
{
    struct cluster_env *env = joining->env;
    *replicas = joining->flags.replicas ? joining->flags.replicas : CLUSTER_DEFAULT_REPLICAS;
    if (bus_create_stream(env->bus, &env->config, *replicas, error))
        return true;
    if (error->code != BUS_ERROR_ALONE)
        return false;
    if (joining->flags.replicas) {
        error_format(error, 0, "--replicas %u needs a cluster of that many NATS servers, and this one is alone",
                     *replicas);
        return refuse(joining);
    }
    *replicas = 1;
    log_line("warning: the NATS server is alone, so the cluster's streams have one replica");
    return bus_create_stream(env->bus, &env->config, *replicas, error);
}

static enum bus_result found_cluster(struct joining *joining, struct bus_message *record, struct error *error)
{
    struct cluster_settings settings = joining->flags;
    settings.partitions = settings.partitions ? settings.partitions : CLUSTER_DEFAULT_PARTITIONS;
    if (!create_config(joining, &settings.replicas, error))
        return BUS_FAILED;
    buffer_clear(&record->data);
    put_settings(&record->data, &settings);
    return bus_append(joining->env->bus, &joining->env->config, SETTINGS_KEY, buffer_text(&record->data),
                      (struct bus_guard){GUARD_STREAM, 0}, &(struct bus_receipt){0}, error);
}

static bool agree_on_settings(struct joining *joining, struct error *error)
{
    struct cluster_env *env = joining->env;
    SCOPED(bus_message) record = {0};
    enum bus_result result = bus_extent(env->bus, &env->config, &(struct bus_extent){0}, error);
    if (result == BUS_OK)
        result = bus_get_last(env->bus, &env->config, SETTINGS_KEY, &record, error);
    if (result == BUS_ABSENT)
        result = found_cluster(joining, &record, error);
    return result == BUS_OK &&
           ((get_settings(&(struct byte_reader){buffer_text(&record.data)}, &env->settings, error) &&
             check_flags(&env->settings, &joining->flags, error)) ||
            refuse(joining));
}

static bool create_streams(const struct cluster_env *env, struct error *error)
{
    const struct bus_stream *shared[] = {&env->nodes, &env->state, &env->output};
    for (unsigned i = 0; i < COUNT_OF(shared) + env->settings.partitions; i++) {
        struct bus_stream stream = i < COUNT_OF(shared) ? *shared[i] : env_input(env, i - COUNT_OF(shared));
        enum bus_result result = bus_extent(env->bus, &stream, &(struct bus_extent){0}, error);
        if (result == BUS_FAILED ||
            (result == BUS_ABSENT && !bus_create_stream(env->bus, &stream, env->settings.replicas, error)))
            return false;
    }
    return true;
}

/* A new store may take the place of a node that has gone, but not of one that runs. */
static bool check_name_is_free(struct joining *joining, struct error *error)
{
    struct cluster_env *env = joining->env;
    struct member_state before, after;
    enum bus_result result = membership_look_up(env, env->options.node, &before, error);
    if (result != BUS_OK)
        return result == BUS_ABSENT;
    pause_for(NODE_LEASE);
    if (membership_look_up(env, env->options.node, &after, error) != BUS_OK)
        return false;
    joining->last_epoch = after.epoch;
    if (before.revision == after.revision)
        return true;
    error_format(error, 0, "a node named %s is running; choose another --node", env->options.node);
    return refuse(joining);
}

static bool take_number(struct joining *joining, struct error *error)
{
    struct cluster_env *env = joining->env;
    struct text name = text_of(env->options.node);
    SCOPED(bus_message) holder = {0};
    enum bus_result result = BUS_OK;
    for (unsigned number = 1; !env->number && result == BUS_OK && number <= UINT8_MAX; number++) {
        char key[16];
        snprintf(key, sizeof key, "number.%u", number);
        result = bus_get_last(env->bus, &env->state, key, &holder, error);
        bool is_free = result == BUS_ABSENT;
        if (is_free)
            result = bus_append(env->bus, &env->state, key, name, (struct bus_guard){GUARD_KEY, 0},
                                &(struct bus_receipt){0}, error);
        if (result == BUS_OK && (is_free || text_equal(buffer_text(&holder.data), name)))
            env->number = (uint8_t)number;
    }
    if (env->number || result != BUS_OK)
        return env->number;
    error_format(error, 0, "the cluster has had its limit of %d node names; reuse the name of one that has gone",
                 UINT8_MAX);
    return refuse(joining);
}

static bool store_membership(const struct joining *joining, struct error *error)
{
    const struct cluster_env *env = joining->env;
    struct store_batch *batch = store_batch_create(env->store);
    if (!batch)
        return error_no_memory(error);
    struct buffer record = LOCAL_BUFFER(sizeof env->settings + (size_t)4 * NODE_NAME_BYTES);
    PUT_FIELDS(&record, text_of(env->options.name), text_of(env->options.node), env->number);
    put_settings(&record, &env->settings);
    replica_put(batch, REPLICA_MEMBERSHIP, buffer_text(&record));
    store_put_number(batch, STORE_GENERATION, 1);
    store_put_number(batch, STORE_EPOCH, joining->last_epoch ? joining->last_epoch + EPOCH_MARGIN : 0);
    return store_commit(batch, error);
}

static bool join_first_time(struct cluster_env *env, const struct cluster_settings *flags, struct error *error)
{
    uint64_t epoch;
    if (!store_get_number(env->store, STORE_EPOCH, &epoch, error))
        return false;
    if (epoch)
        return error_set(error,
                         "the data folder is a single appliance's; give a node an empty one, and add the rules again");
    struct joining joining = {env, *flags};
    for (nanos deadline = clock_monotonic() + JOIN_TIMEOUT; !joining.refused && clock_monotonic() < deadline;) {
        if (connect_once(&joining, error) && agree_on_settings(&joining, error) && create_streams(env, error) &&
            check_name_is_free(&joining, error) && take_number(&joining, error))
            return store_membership(&joining, error);
        pause_for(joining.refused ? 0 : BUS_RETRY_PERIOD);
    }
    return false;
}

/* ---- Later ---- */

static bool rejoin(struct cluster_env *env, struct byte_reader record, const struct cluster_settings *flags,
                   struct error *error)
{
    struct text cluster = bytes_get_text(&record), node = bytes_get_text(&record);
    env->number = (uint8_t)bytes_get_varint(&record);
    if (!text_equal(cluster, text_of(env->options.name)) || !text_equal(node, text_of(env->options.node)))
        return error_set(error, "the data folder belongs to --node %.*s of --cluster-name %.*s", TEXT_ARGS(node),
                         TEXT_ARGS(cluster));
    return get_settings(&record, &env->settings, error) && check_flags(&env->settings, flags, error) &&
           (env->bus = bus_open(&env->options, true, error));
}

bool join_cluster(struct cluster_env *env, const struct dataplane_settings *settings, struct error *error)
{
    struct cluster_settings flags = settings_of_flags(env, settings);
    SCOPED(buffer) record = {0};
    env_name_streams(env);
    bool joined = replica_get(env->store, REPLICA_MEMBERSHIP, &record, error) &&
                  (record.length ? rejoin(env, (struct byte_reader){buffer_text(&record)}, &flags, error)
                                 : join_first_time(env, &flags, error));
    if (joined)
        replica_adopt_identity(env->store, env->settings.identity);
    else
        error_prefix(error, "cannot join the cluster");
    return joined;
}
