#include "ctl/registry/registry.h"

#include "base/alloc.h"
#include "base/id_table.h"
#include "base/scope.h"
#include "ctl/registry/replication.h"
#include "ctl/registry/rule_flags.h"
#include "ctl/registry/tables/tables.h"

#include <assert.h>
#include <poll.h>
#include <stdlib.h>

static void init_state_lock(struct registry *registry)
{
    /* By default, a stream of requests could keep a change waiting for ever. */
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&registry->state, &attributes);
    pthread_rwlockattr_destroy(&attributes);
}

static bool read_subscription(void *context, const struct stored_subscription *stored, UNUSED uint64_t cursor,
                              struct error *error)
{
    struct registry *registry = context;
    struct stored_subscription *subscription = subscription_copy(stored);
    if (subscription && id_table_add(&registry->subscriptions, subscription))
        return true;
    free(subscription);
    return error_no_memory(error);
}

static bool read_store(struct registry *registry, struct error *error)
{
    struct store *store = registry->store;
    uint64_t epoch, generation;
    if (!store_get_number(store, STORE_EPOCH, &epoch, error) ||
        !store_get_number(store, STORE_GENERATION, &generation, error))
        return false;
    registry->epoch = epoch;
    registry->generation = generation;
    registry->catalog = store_get_catalog(store, error);
    registry->flags = registry->catalog ? rule_flags_open(store, &registry->rules, error) : NULL;
    registry->tables = registry->flags ? tables_open(store, registry->catalog, (uint32_t)generation, error) : NULL;
    return registry->tables && store_get_number(store, STORE_LAST_RULE, &registry->last_rule, error) &&
           store_get_number(store, STORE_LAST_SUBSCRIPTION, &registry->last_subscription, error) &&
           store_each_subscription(store, read_subscription, registry, error);
}

struct registry *registry_open(struct store *store, const struct dataplane_settings *settings,
                               const struct allow_list *allowed, struct error *error)
{
    struct registry *registry =
        NEW(struct registry, error, store, settings, {allowed}, .editing = PTHREAD_MUTEX_INITIALIZER,
            .changing = PTHREAD_MUTEX_INITIALIZER, .exit_fd = -1, .flagging = PTHREAD_MUTEX_INITIALIZER);
    if (!registry)
        return NULL;
    init_state_lock(registry);
    if (read_store(registry, error))
        return registry;
    registry_free(registry);
    return NULL;
}

void registry_free(struct registry *registry)
{
    if (!registry)
        return;
    tables_free(registry->tables);
    rule_flags_free(registry->flags);
    catalog_free(registry->catalog);
    rule_index_free(&registry->rules);
    id_table_free_all(&registry->subscriptions);
    id_table_free_all(&registry->emit_counts);
    free(registry);
}

void registry_add_hooks(struct registry *registry, const struct registry_hooks *hooks)
{
    assert(registry->hook_count < REGISTRY_MAX_HOOKS);
    registry->hooks[registry->hook_count++] = *hooks;
}

void registry_set_link(struct registry *registry, struct link *link)
{
    HOLD_WRITE_LOCK(&registry->state);
    registry->link = link;
    registry->limit_hits.of_link = 0;
    registry->exit_fd = link ? link_exit_fd(link) : -1;
    if (link) {
        registry->restarts += registry->facts.cores > 0;
        registry->facts = *link_facts(link);
    }
}

bool registry_has_dataplane(struct registry *registry)
{
    /* If the link is freed meanwhile, the second look makes the poll's answer moot. */
    int fd = registry->exit_fd;
    return fd >= 0 && poll(&(struct pollfd){fd, POLLIN}, 1, 0) <= 0 && fd == registry->exit_fd &&
           !registry->must_reload;
}

uint64_t registry_settled_position(struct registry *registry)
{
    for (size_t i = 0; i < registry->hook_count; i++)
        if (registry->hooks[i].settle)
            registry->hooks[i].settle(registry->hooks[i].context);
    if (registry->replication)
        registry->replication->settle(registry->replication);
    store_settle(registry->store);
    return store_stats(registry->store).end;
}
