#include "ctl/daemon/daemon.h"

#include "ctl/cluster/node.h"
#include "ctl/cluster/relay.h"
#include "ctl/delta/holder.h"
#include "ctl/registry/rule_flags.h"

#include <stdlib.h>

/* Half of the HTTP connections, so that the rest stay free for control. */
#define MAX_FOLLOWERS 256

void daemon_log(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "trawld: %s\n", line);
}

static bool load_subscription(void *context, const struct stored_subscription *stored, uint64_t cursor,
                              struct error *error)
{
    struct daemon *daemon = context;
    struct stored_subscription *subscription = subscription_copy(stored);
    if (!subscription || !table_add(&daemon->subscriptions, hash_word(stored->id), subscription)) {
        free(subscription);
        return error_no_memory(error);
    }
    return daemon->cluster || target_kind_of(stored->target) != TARGET_HTTP ||
           subscription_has_expired(stored, clock_wall()) || pusher_add(daemon->pusher, subscription, cursor, error);
}

static void init_locks(struct daemon *daemon)
{
    /* By default, a stream of requests could keep a change waiting for ever. */
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&daemon->state, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    pthread_mutex_init(&daemon->changing, NULL);
    pthread_mutex_init(&daemon->proposing, NULL);
    pthread_mutex_init(&daemon->flagging, NULL);
}

static bool has_deadlines(void *context, uint64_t id, uint32_t version)
{
    struct daemon *daemon = context;
    if (pthread_rwlock_tryrdlock(&daemon->state) != 0)
        return true;
    const struct rule *rule = rulebook_find_id(&daemon->rules, id);
    bool may_have = !rule || rule->version != version || rule->digest.kind == RULE_ABSENCE;
    pthread_rwlock_unlock(&daemon->state);
    return may_have;
}

bool daemon_open(struct daemon *daemon, struct error *error)
{
    const struct options *options = &daemon->options;
    core_list_avoid(&options->dataplane.cores);
    init_locks(daemon);
    daemon->targets.allowed = &options->allow_deliver;
    daemon->targets.api = options->http;
    daemon->started = clock_monotonic();
    struct store *store = daemon->store = store_open(options->data, &options->store, error);
    uint64_t epoch;
    if (!store || !clustering_open(daemon, error) || !store_get_number(store, STORE_EPOCH, &epoch, error))
        return false;
    if (store_stats(store).was_torn)
        daemon_log("the store's last write was torn, as by a power cut; it had not been acknowledged, and is dropped");
    daemon->epoch = epoch;
    daemon->catalog = store_get_catalog(store, error);
    daemon->flags = daemon->catalog ? rule_flags_open(store, &daemon->rules, error) : NULL;
    if (!daemon->flags)
        return false;
    daemon->collector = collector_create(store, daemon->cluster ? cluster_forwarder(daemon->cluster) : NULL,
                                         options->dataplane.clock == CLOCK_KIND_ARRIVAL, has_deadlines, daemon, error);
    if (!daemon->collector)
        return false;
    daemon->checkpointer = checkpointer_create(daemon, error);
    if (!daemon->checkpointer)
        return false;
    daemon->curator = curator_create(daemon, error);
    if (!daemon->curator)
        return false;
    if (options->type_retention.count) {
        daemon->thinner = thinner_start(store, &options->type_retention, error);
        if (!daemon->thinner)
            return false;
    }
    daemon->courier = courier_start(store, &daemon->targets, options->deliver_ca, error);
    if (!daemon->courier)
        return false;
    daemon->pusher = pusher_start(store, daemon->courier, &daemon->targets, options->deliver_ca, error);
    return daemon->pusher && store_get_number(store, STORE_GENERATION, &daemon->generation, error) &&
           store_get_number(store, STORE_LAST_RULE, &daemon->last_rule, error) &&
           store_get_number(store, STORE_LAST_SUBSCRIPTION, &daemon->last_subscription, error) &&
           store_each_subscription(store, load_subscription, daemon, error);
}

void daemon_close(struct daemon *daemon)
{
    curator_free(daemon->curator);
    cluster_free(daemon->cluster);
    free(daemon->draining.rules.items);
    holder_free(daemon->holder);
    relay_free(daemon->relay);
    checkpointer_free(daemon->checkpointer);
    pusher_stop(daemon->pusher);
    courier_stop(daemon->courier);
    thinner_stop(daemon->thinner);
    collector_free(daemon->collector);
    rule_flags_free(daemon->flags);
    store_close(daemon->store);
    catalog_free(daemon->catalog);
    rulebook_free(&daemon->rules);
    struct stored_subscription *subscription;
    TABLE_EACH (subscription, &daemon->subscriptions)
        free(subscription);
    table_free(&daemon->subscriptions);
}

uint64_t daemon_settled_position(struct daemon *daemon)
{
    collector_catch_up(daemon->collector);
    if (daemon->cluster)
        cluster_settle(daemon->cluster);
    store_settle(daemon->store);
    return store_stats(daemon->store).end;
}

bool daemon_add_follower(struct daemon *daemon, struct error *error)
{
    return ++daemon->followers <= MAX_FOLLOWERS ||
           error_set_code(
               error, FAILURE_UNAVAILABLE,
               "the limit of %d clients waiting for notifications has been reached; close some, or subscribe "
               "instead",
               MAX_FOLLOWERS);
}

bool daemon_route_udp(const struct daemon *daemon, struct link *link, const struct stored_subscription *subscription,
                      struct text coming, struct error *error)
{
    if (target_kind_of(subscription->target) != TARGET_UDP)
        return true;
    if (subscription->node != daemon->options.dataplane.node)
        return link_unsubscribe(link, subscription->id, error);
    struct buffer ids = {0};
    buffer_add(&ids, subscription->rules, subscription->rule_count * sizeof *subscription->rules);
    subscription_expand(subscription, &daemon->rules, &ids);
    buffer_add_text(&ids, coming);
    struct udp_subscription udp = {
        .id = subscription->id,
        .to = {subscription->address, target_udp_port(subscription->target)},
        .encoding = subscription_encoding(subscription),
        .all_rules = subscription_has_all_rules(subscription),
        .rules = (const uint64_t *)ids.data,
        .rule_count = ids.length / sizeof(uint64_t),
    };
    bool routed = ids.failed ? error_no_memory(error) : link_subscribe(link, &udp, error);
    buffer_free(&ids);
    return routed;
}
