#include "ctl/cluster/join.h"

#include "ctl/cluster/membership.h"
#include "storage/replica.h"

#include <stdio.h>
#include <stdlib.h>

#define JOIN_TIMEOUT (30 * SECOND)
#define CHARTER_KEY "charter"
/* A node's last heartbeat may not name its last epoch. */
#define EPOCH_MARGIN 1000

static void put_charter(struct buffer *out, const struct charter *charter)
{
    field_put_number(out, CLUSTER_FIRST_FORMAT);
    field_put_number(out, charter->identity);
    field_put_number(out, charter->partitions);
    field_put_number(out, charter->replicas);
    field_put_number(out, HASH_VERSION);
    field_put_number(out, charter->event_clock);
    field_put_text(out, text_of(charter->time_path));
}

static bool get_charter(struct fields *in, struct charter *charter, struct error *error)
{
    if (!record_read_format(in, "the cluster's charter", error))
        return false;
    charter->identity = (uint32_t)field_get_number(in);
    charter->partitions = (uint32_t)field_get_number(in);
    charter->replicas = (uint32_t)field_get_number(in);
    uint64_t hash_version = field_get_number(in);
    charter->event_clock = field_get_number(in);
    struct text time_path = field_get_text(in);
    snprintf(charter->time_path, sizeof charter->time_path, "%.*s", TEXT_ARGS(time_path));
    if (in->damaged || !charter->partitions || charter->partitions > MATCHER_PARTITIONS)
        return record_damaged("the cluster's charter", error);
    return hash_version == HASH_VERSION ||
           error_set(error, "the cluster hashes keys in a way that this release does not");
}

bool join_check_charter(const struct fabric *fabric, struct text record, struct error *error)
{
    struct charter found;
    return get_charter(&(struct fields){record}, &found, error) &&
           (found.identity == fabric->charter.identity ||
            error_set(error, "this data folder belongs to another cluster of the same name; join with an empty one"));
}

static struct charter charter_of_flags(const struct fabric *fabric, const struct dataplane_settings *settings)
{
    struct charter charter = {arc4random(), fabric->options.partitions, fabric->options.replicas,
                              settings->clock == CLOCK_KIND_EVENT};
    if (charter.event_clock)
        snprintf(charter.time_path, sizeof charter.time_path, "%s",
                 settings->time_path[0] ? settings->time_path : "ts");
    return charter;
}

static bool check_flags(const struct charter *cluster, const struct charter *flags, struct error *error)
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
    struct fabric *fabric;
    struct charter flags;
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
    struct fabric *fabric = joining->fabric;
    if (fabric->bus || (fabric->bus = bus_open(&fabric->options, false, error)))
        return true;
    return error->code != NATS_NO_SERVER && error->code != NATS_TIMEOUT && refuse(joining);
}

static bool create_config(struct joining *joining, unsigned *replicas, struct error *error)
{
    struct fabric *fabric = joining->fabric;
    *replicas = joining->flags.replicas ? joining->flags.replicas : CLUSTER_DEFAULT_REPLICAS;
    if (bus_create_stream(fabric->bus, &fabric->config, *replicas, error))
        return true;
    if (error->code != BUS_ERROR_ALONE)
        return false;
    if (joining->flags.replicas) {
        error_format(error, 0, "--replicas %u needs a cluster of that many NATS servers, and this one is alone",
                     *replicas);
        return refuse(joining);
    }
    *replicas = 1;
    fabric->log("warning: the NATS server is alone, so the cluster's streams have one replica");
    return bus_create_stream(fabric->bus, &fabric->config, *replicas, error);
}

static enum bus_result found_cluster(struct joining *joining, struct bus_message *record, struct error *error)
{
    struct charter charter = joining->flags;
    charter.partitions = charter.partitions ? charter.partitions : CLUSTER_DEFAULT_PARTITIONS;
    if (!create_config(joining, &charter.replicas, error))
        return BUS_FAILED;
    buffer_clear(&record->data);
    put_charter(&record->data, &charter);
    return bus_append(joining->fabric->bus, &joining->fabric->config, CHARTER_KEY, buffer_text(&record->data),
                      (struct bus_guard){GUARD_STREAM, 0}, &(struct bus_receipt){0}, error);
}

static bool agree_on_charter(struct joining *joining, struct error *error)
{
    struct fabric *fabric = joining->fabric;
    struct bus_message record = {0};
    enum bus_result result = bus_extent(fabric->bus, &fabric->config, &(struct bus_extent){0}, error);
    if (result == BUS_OK)
        result = bus_get_last(fabric->bus, &fabric->config, CHARTER_KEY, &record, error);
    if (result == BUS_ABSENT)
        result = found_cluster(joining, &record, error);
    bool agreed =
        result == BUS_OK && ((get_charter(&(struct fields){buffer_text(&record.data)}, &fabric->charter, error) &&
                              check_flags(&fabric->charter, &joining->flags, error)) ||
                             refuse(joining));
    buffer_free(&record.data);
    return agreed;
}

static bool create_streams(const struct fabric *fabric, struct error *error)
{
    const struct bus_stream *shared[] = {&fabric->nodes, &fabric->state, &fabric->output};
    for (unsigned i = 0; i < COUNT_OF(shared) + fabric->charter.partitions; i++) {
        struct bus_stream stream = i < COUNT_OF(shared) ? *shared[i] : fabric_input(fabric, i - COUNT_OF(shared));
        enum bus_result result = bus_extent(fabric->bus, &stream, &(struct bus_extent){0}, error);
        if (result == BUS_FAILED ||
            (result == BUS_ABSENT && !bus_create_stream(fabric->bus, &stream, fabric->charter.replicas, error)))
            return false;
    }
    return true;
}

/* A new store may take the place of a node that has gone, but not of one that runs. */
static bool check_name_is_free(struct joining *joining, struct error *error)
{
    struct fabric *fabric = joining->fabric;
    struct member_state before, after;
    enum bus_result result = membership_look_up(fabric, fabric->options.node, &before, error);
    if (result != BUS_OK)
        return result == BUS_ABSENT;
    pause_for(NODE_LEASE);
    if (membership_look_up(fabric, fabric->options.node, &after, error) != BUS_OK)
        return false;
    joining->last_epoch = after.epoch;
    if (before.revision == after.revision)
        return true;
    error_format(error, 0, "a node named %s is running; choose another --node", fabric->options.node);
    return refuse(joining);
}

static bool take_number(struct joining *joining, struct error *error)
{
    struct fabric *fabric = joining->fabric;
    struct text name = text_of(fabric->options.node);
    struct bus_message holder = {0};
    enum bus_result result = BUS_OK;
    for (unsigned number = 1; !fabric->number && result == BUS_OK && number <= UINT8_MAX; number++) {
        char key[16];
        snprintf(key, sizeof key, "number.%u", number);
        result = bus_get_last(fabric->bus, &fabric->state, key, &holder, error);
        bool is_free = result == BUS_ABSENT;
        if (is_free)
            result = bus_append(fabric->bus, &fabric->state, key, name, (struct bus_guard){GUARD_KEY, 0},
                                &(struct bus_receipt){0}, error);
        if (result == BUS_OK && (is_free || text_equal(buffer_text(&holder.data), name)))
            fabric->number = (uint8_t)number;
    }
    buffer_free(&holder.data);
    if (fabric->number || result != BUS_OK)
        return fabric->number;
    error_format(error, 0, "the cluster has had its limit of %d node names; reuse the name of one that has gone",
                 UINT8_MAX);
    return refuse(joining);
}

static bool store_membership(const struct joining *joining, struct error *error)
{
    const struct fabric *fabric = joining->fabric;
    struct store_batch *batch = store_batch_create(fabric->store);
    if (!batch)
        return error_no_memory(error);
    char room[sizeof fabric->charter + (size_t)4 * NODE_NAME_BYTES];
    struct buffer record = buffer_fixed(room, sizeof room);
    field_put_text(&record, text_of(fabric->options.name));
    field_put_text(&record, text_of(fabric->options.node));
    field_put_number(&record, fabric->number);
    put_charter(&record, &fabric->charter);
    replica_put(batch, REPLICA_MEMBERSHIP, buffer_text(&record));
    store_put_number(batch, STORE_GENERATION, 1);
    store_put_number(batch, STORE_EPOCH, joining->last_epoch ? joining->last_epoch + EPOCH_MARGIN : 0);
    return store_commit(batch, error);
}

static bool join_first_time(struct fabric *fabric, const struct charter *flags, struct error *error)
{
    uint64_t epoch;
    if (!store_get_number(fabric->store, STORE_EPOCH, &epoch, error))
        return false;
    if (epoch)
        return error_set(error,
                         "the data folder is a single appliance's; give a node an empty one, and add the rules again");
    struct joining joining = {fabric, *flags};
    for (nanos deadline = clock_monotonic() + JOIN_TIMEOUT; !joining.refused && clock_monotonic() < deadline;) {
        if (connect_once(&joining, error) && agree_on_charter(&joining, error) && create_streams(fabric, error) &&
            check_name_is_free(&joining, error) && take_number(&joining, error))
            return store_membership(&joining, error);
        pause_for(joining.refused ? 0 : BUS_RETRY_PERIOD);
    }
    return false;
}

/* ---- Later ---- */

static bool rejoin(struct fabric *fabric, struct fields record, const struct charter *flags, struct error *error)
{
    struct text cluster = field_get_text(&record), node = field_get_text(&record);
    fabric->number = (uint8_t)field_get_number(&record);
    if (!text_equal(cluster, text_of(fabric->options.name)) || !text_equal(node, text_of(fabric->options.node)))
        return error_set(error, "the data folder belongs to --node %.*s of --cluster-name %.*s", TEXT_ARGS(node),
                         TEXT_ARGS(cluster));
    return get_charter(&record, &fabric->charter, error) && check_flags(&fabric->charter, flags, error) &&
           (fabric->bus = bus_open(&fabric->options, true, error));
}

bool join_cluster(struct fabric *fabric, const struct dataplane_settings *settings, struct error *error)
{
    struct charter flags = charter_of_flags(fabric, settings);
    struct buffer record = {0};
    fabric_name_streams(fabric);
    bool joined = replica_get(fabric->store, REPLICA_MEMBERSHIP, &record, error) &&
                  (record.length ? rejoin(fabric, (struct fields){buffer_text(&record)}, &flags, error)
                                 : join_first_time(fabric, &flags, error));
    buffer_free(&record);
    if (joined)
        replica_adopt_identity(fabric->store, fabric->charter.identity);
    else
        error_prefix(error, "cannot join the cluster");
    return joined;
}

bool join_check_single(struct store *store, struct error *error)
{
    struct buffer record = {0};
    bool single =
        replica_get(store, REPLICA_MEMBERSHIP, &record, error) &&
        (!record.length || error_set(error, "the data folder belongs to a node of a cluster; give --cluster and "
                                            "--node, or choose another folder"));
    buffer_free(&record);
    return single;
}
