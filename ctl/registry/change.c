/* Removals and subscriptions, and making a change take effect. */
#include "ctl/registry/change.h"

#include "base/id_table.h"
#include "base/scope.h"
#include "ctl/registry/replication.h"
#include "ctl/registry/rule_stats.h"
#include "ctl/registry/udp_routes.h"
#include "storage/rule_counts.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

/* After a change this large, memory is handed back to the system. */
#define LARGE_CHANGE_RULES 10000

/* Sets `hook` to each that has the named function. */
#define HOOK_EACH(registry, name)                                                                                      \
    for (const struct registry_hooks *hook = (registry)->hooks; hook < (registry)->hooks + (registry)->hook_count;     \
         hook++)                                                                                                       \
        if (hook->name)

static void open_change(struct change *change, struct registry *registry)
{
    *change = (struct change){registry, .batch = store_batch_create(registry->store)};
    pthread_mutex_lock(&registry->editing);
}

void change_begin(struct change *change, struct registry *registry)
{
    struct replication *replication = registry->replication;
    if (replication)
        replication->begin_change(replication);
    open_change(change, registry);
    if (replication)
        change->generation = (uint32_t)replication->base_generation(replication) + 1;
}

void change_begin_adopted(struct change *change, struct registry *registry, uint32_t generation)
{
    open_change(change, registry);
    change->is_adopted = true;
    change->generation = generation;
}

void change_take_generation(struct change *change)
{
    /* The dataplane may have started again since the change began, or be starting now, which takes a generation. */
    HOLD_LOCK(&change->registry->changing);
    if (!change->generation)
        change->generation = (uint32_t)change->registry->generation + 1;
}

bool change_remove_rule(struct change *change, struct rule *rule, struct error *error)
{
    if (rule_index_find_id(&change->doomed, rule->id))
        return true;
    if (!change->batch || !rule_index_add(&change->doomed, rule))
        return error_no_memory(error);
    store_delete_rule(change->batch,
                      &(struct stored_rule){.id = rule->id, .name = rule_name(rule), .owner = rule_owner(rule)});
    return true;
}

bool change_unsubscribe(struct change *change, struct stored_subscription *subscription, struct error *error)
{
    if (subscription_find(&change->ended, subscription->id))
        return true;
    if (!change->batch || !id_table_add(&change->ended, subscription))
        return error_no_memory(error);
    store_delete_subscription(change->batch, subscription->id);
    for (uint32_t i = 0; subscription->agent.length && i < subscription->rule_count; i++) {
        struct rule *rule = rule_index_find_id(&change->registry->rules, subscription->rules[i]);
        if (rule && !change_remove_rule(change, rule, error))
            return false;
    }
    return true;
}

const struct stored_subscription *change_subscribe(struct change *change, const struct stored_subscription *draft,
                                                   struct error *error)
{
    if (!draft->id && change->registry->subscriptions.count >= SUBSCRIPTIONS_MAX) {
        error_format(error, FAILURE_CONFLICT, "the limit of %d subscriptions has been reached; end some first",
                     SUBSCRIPTIONS_MAX);
        return NULL;
    }
    struct stored_subscription *subscription = change->subscription = subscription_copy(draft);
    if (!subscription || !change->batch) {
        error_format(error, FAILURE_INTERNAL, "out of memory");
        return NULL;
    }
    if (!subscription->id) {
        change->grows = true;
        subscription->id = ++change->registry->last_subscription;
        subscription->node = change->registry->settings->node;
        if (!change->keeps_start)
            subscription->start = registry_settled_position(change->registry);
    }
    subscription->expires = subscription->lease ? nanos_add(clock_wall(), subscription->lease) : 0;
    store_put_subscription(change->batch, subscription);
    return subscription;
}

static bool loses_last_rule(const struct change *change, const struct stored_subscription *subscription)
{
    for (uint32_t i = 0; i < subscription->rule_count; i++)
        if (rule_index_find_id(&change->registry->rules, subscription->rules[i]) &&
            !rule_index_find_id(&change->doomed, subscription->rules[i]))
            return false;
    return subscription->rule_count > 0 && !subscription->globs.length;
}

static bool end_orphans(struct change *change, struct error *error)
{
    if (!change->doomed.by_id.count)
        return true;
    struct stored_subscription *subscription;
    TABLE_EACH (subscription, &change->registry->subscriptions)
        if (loses_last_rule(change, subscription) && !change_unsubscribe(change, subscription, error))
            return false;
    return true;
}

/* Before the rules themselves are sent, so that not even their first match is missed. */
static bool widen_globs(struct change *change, struct error *error)
{
    struct registry *registry = change->registry;
    if (!change->new_rules.by_id.count)
        return true;
    SCOPED(udp_routes) routes = {0};
    struct error refusal;
    const struct stored_subscription *subscription;
    TABLE_EACH (subscription, &registry->subscriptions)
        if (subscription->globs.length && target_kind_of(subscription->target) == TARGET_UDP &&
            subscription_allowed(subscription, registry->targets.allowed, &refusal))
            udp_routes_include(&routes, subscription);
    if (!udp_routes_expand(&routes, &change->new_rules, error))
        return false;
    udp_routes_keep_expanded(&routes);
    if (!udp_routes_expand(&routes, &registry->rules, error))
        return false;
    for (size_t i = 0; i < routes.all.count; i++)
        if (!udp_route_send(registry->link, &routes.all.items[i], &refusal))
            log_line("subscription %" PRIu64 " misses the new rules: %s", routes.all.items[i].subscription->id,
                     refusal.message);
    return true;
}

static bool send_rules(struct change *change, struct error *error)
{
    struct replication *replication = change->registry->replication;
    SCOPED(buffer) removals = {0};
    const struct rule *rule;
    TABLE_EACH (rule, &change->doomed.by_id)
        buffer_add(&removals, &rule->id, sizeof rule->id);
    struct ruleset_change rules = {
        .generation = change->generation,
        .catalog = change->new_catalog ? change->unit->catalog : NULL,
        .installs = change->installs.items,
        .install_count = change->installs.count,
        .removals = (const uint64_t *)removals.data,
        .removal_count = removals.length / sizeof(uint64_t),
        .table_edits = buffer_text(&change->tables.edits),
    };
    if (removals.failed)
        return error_no_memory(error);
    if (!rules.catalog && !rules.install_count && !rules.removal_count && !rules.table_edits.length)
        return true;
    return replication ? replication->send_rules(replication, change, rules, error)
                       : link_change(change->registry->link, &rules, error);
}

static bool has_new_route(const struct change *change)
{
    const struct stored_subscription *old = change->previous, *subscription = change->subscription;
    return subscription && target_kind_of(subscription->target) == TARGET_UDP &&
           !(old && old->node == subscription->node && endpoint_equal(old->address, subscription->address) &&
             text_equal(old->target, subscription->target));
}

static bool send_subscriptions(struct change *change, struct error *error)
{
    struct registry *registry = change->registry;
    const struct stored_subscription *ended;
    TABLE_EACH (ended, &change->ended)
        if (target_kind_of(ended->target) == TARGET_UDP && !link_unsubscribe(registry->link, ended->id, error))
            return false;
    if (!has_new_route(change) || udp_route_add(registry->link, &registry->rules, change->subscription, error))
        return true;
    if (registry->replication) /* it is made, on every node */
        log_line("subscription %" PRIu64 " misses this node's own filters: %s", change->subscription->id,
                 error->message);
    return registry->replication;
}

static bool send_to_dataplane(struct change *change, struct error *error)
{
    struct registry *registry = change->registry;
    bool has_rules = registry->link && widen_globs(change, error) && send_rules(change, error);
    if (has_rules && send_subscriptions(change, error))
        return true;
    if (!registry->link || error->code == FAILURE_UNAVAILABLE) {
        /* The next dataplane loads what is stored. Removing must work meanwhile: a rule may be why it is down. */
        return !change->grows || failure_no_dataplane(error);
    }
    /* `check_dataplane` makes this rare. Only a new dataplane can be rid of the part that this one has taken. */
    if (has_rules)
        registry->must_reload = true;
    error->code = change->unit ? FAILURE_BAD_RULES : FAILURE_CONFLICT;
    return false;
}

static bool send_to_store(struct change *change, struct error *error)
{
    struct registry *registry = change->registry;
    struct store_batch *batch = change->batch;
    change->batch = NULL;
    store_put_number(batch, STORE_GENERATION, registry->generation);
    store_put_number(batch, STORE_LAST_RULE, registry->last_rule);
    store_put_number(batch, STORE_LAST_SUBSCRIPTION, registry->last_subscription);
    /* Room was checked before the change went live, and it is too late to refuse it now. */
    store_batch_use_reserve(batch);
    if (table_changes_commit(&change->tables, registry->tables, change->generation, batch, error))
        return true;
    registry->must_reload = true;
    return false;
}

static void apply_rules(struct change *change)
{
    struct registry *registry = change->registry;
    if (change->new_catalog) {
        struct catalog *old = registry->catalog;
        registry->catalog = change->unit->catalog;
        change->unit->catalog = old;
    }
    const struct rule_update *updates = change->updates.items;
    for (size_t i = 0; i < change->updates.count; i++) {
        struct rule *rule = updates[i].rule;
        bool is_new = !rule->version;
        rule->digest = updates[i].digest;
        rule->version = change->generation;
        rule->seeded = updates[i].seeded;
        rule->home = updates[i].home;
        if (is_new)
            change_require_memory(rule_index_add(&registry->rules, rule));
        change_require_memory(rule_index_set_labels(&registry->rules, rule, change->installs.items[i].program) &&
                              rule_index_set_link(&registry->rules, rule, change->installs.items[i].program));
    }
    struct rule *rule;
    TABLE_EACH (rule, &change->doomed.by_id) {
        rule_index_remove(&registry->rules, rule);
        store_forget_rule_count(registry->store, rule->id);
    }
}

static void apply_subscriptions(struct change *change)
{
    struct registry *registry = change->registry;
    struct stored_subscription *subscription;
    TABLE_EACH (subscription, &change->ended)
        id_table_remove(&registry->subscriptions, subscription);
    subscription = change->subscription;
    if (!subscription)
        return;
    if (change->previous)
        id_table_remove(&registry->subscriptions, change->previous);
    change_require_memory(id_table_add(&registry->subscriptions, subscription));
    if (subscription->lease && subscription->expires < registry->next_expiry)
        registry->next_expiry = subscription->expires;
}

static bool prepare(struct change *change, struct error *error)
{
    struct registry *registry = change->registry;
    if (!change->batch)
        return error_no_memory(error);
    if (!change->grows)
        store_batch_use_reserve(change->batch);
    if (!end_orphans(change, error))
        return false;
    if (change->subscription && !subscription_find(&change->ended, change->subscription->id))
        change->previous = subscription_find(&registry->subscriptions, change->subscription->id);
    HOOK_EACH (registry, prepare)
        if (!hook->prepare(hook->context, change, error))
            return false;
    return store_batch_fits(change->batch, error);
}

/* The dataplane takes the rules whole or not at all, but a subscription comes to it apart from them, and in a cluster
 * after the change is made. So it is asked first. */
static bool check_dataplane(struct change *change, struct error *error)
{
    struct registry *registry = change->registry;
    if (change->is_adopted || !(change->grows || has_new_route(change)))
        return true;
    HOLD_LOCK(&registry->changing);
    return registry->link ? !has_new_route(change) || udp_route_check(registry->link, change->subscription, error)
                          : failure_no_dataplane(error);
}

static bool replicate(struct change *change, struct error *error)
{
    struct replication *replication = change->registry->replication;
    if (!replication)
        return true;
    bool made = change->is_adopted || replication->propose(replication, change, error);
    change->grows = false; /* from here on, a dataplane that is down loads it from the store */
    return made;
}

static bool send_through_hook(struct change *change, struct error *error)
{
    HOOK_EACH (change->registry, send)
        return hook->send(hook->context, change, send_to_dataplane, error);
    return send_to_dataplane(change, error);
}

/* Whether a rule that only emits gets a new version, which the matchers count afresh. */
static bool replaces_emitter(const struct change *change)
{
    for (size_t i = 0; i < change->updates.count; i++)
        if (change->updates.items[i].rule->digest.only_emits)
            return true;
    return false;
}

static bool make(struct change *change, struct error *error)
{
    struct registry *registry = change->registry;
    pthread_mutex_lock(&registry->changing);
    change->holds_changing = true;
    uint64_t previous = registry->generation;
    if (!change->generation)
        change->generation = (uint32_t)previous + 1;
    /* A restart of the dataplane takes a generation, which may be the one that these rules were given. */
    if (!registry->replication && change->generation != (uint32_t)previous + 1)
        return failure_no_dataplane(error);
    if (replaces_emitter(change))
        rule_stats_count_emitted(registry, 0);
    /* Used up even if the change fails, since the dataplane may have seen it. */
    registry->generation = change->generation;
    if (change_keep_former_emitters(change, error) && send_through_hook(change, error) &&
        send_to_store(change, error)) {
        change->outcome = CHANGE_MADE;
        return true;
    }
    change->outcome = registry->must_reload || error->code == FAILURE_UNAVAILABLE ? CHANGE_ABANDONED : CHANGE_REFUSED;
    if (registry->replication) {
        registry->generation = previous;
        error_prefix(error, "the cluster has made the change, and this node will keep trying to");
    }
    return false;
}

static void apply(struct change *change)
{
    struct registry *registry = change->registry;
    pthread_rwlock_wrlock(&registry->state);
    apply_rules(change);
    apply_subscriptions(change);
    HOOK_EACH (registry, applied)
        hook->applied(hook->context, change);
    pthread_rwlock_unlock(&registry->state);
    if (registry->replication)
        registry->replication->changed(registry->replication);
}

static void finish(struct change *change)
{
    if (change->is_finished)
        return;
    change->is_finished = true;
    HOOK_EACH (change->registry, finish)
        hook->finish(hook->context, change);
}

bool change_commit(struct change *change, struct error *error)
{
    bool made =
        prepare(change, error) && check_dataplane(change, error) && replicate(change, error) && make(change, error);
    if (made)
        apply(change);
    finish(change);
    return made;
}

static void free_change(struct change *change)
{
    bool made = change->outcome == CHANGE_MADE;
    rule_index_free(change_discarded_rules(change));
    rule_index_forget(made ? &change->new_rules : &change->doomed);
    rule_index_forget(&change->rewritten);
    free(made ? change->previous : change->subscription);
    if (made)
        id_table_free_all(&change->ended);
    table_free(&change->ended);
    table_changes_free(&change->tables);
    store_batch_free(change->batch);
    recompiler_free(&change->recompiler);
    chain_plan_free(&change->chains);
    free(change->installs.items);
    free(change->updates.items);
    free(change->homes.items);
    buffer_free(&change->diagnostics);
    rdl_unit_free(change->unit);
    rdl_unit_free(change->stand_ins);
    free(change->own_texts);
}

void change_end(struct change *change)
{
    struct registry *registry = change->registry;
    finish(change);
    if (change->holds_changing)
        pthread_mutex_unlock(&registry->changing);
    pthread_mutex_unlock(&registry->editing);
    if (registry->replication && !change->is_adopted)
        registry->replication->end_change(registry->replication);
    bool large = change->added + change->replaced + change->unchanged + change->doomed.by_id.count > LARGE_CHANGE_RULES;
    free_change(change);
    if (large)
        malloc_trim(0);
}
