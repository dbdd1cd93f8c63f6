/* Removals and subscriptions, and making a change take effect. */
#include "ctl/registry/change.h"

#include "ctl/channels/channel_rules.h"
#include "ctl/cluster/relay.h"
#include "ctl/fipa/agent.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

/* After a change this large, memory is handed back to the system. */
#define LARGE_CHANGE_RULES 10000

void change_begin(struct change *change, struct daemon *daemon)
{
    *change = (struct change){.daemon = daemon, .batch = store_batch_create(daemon->store)};
    if (daemon->cluster)
        proposal_begin(&change->proposal, daemon);
    else
        pthread_mutex_lock(&daemon->changing);
    change->generation = (uint32_t)(change->proposal.base ? change->proposal.base : daemon->generation) + 1;
}

void change_begin_adopted(struct change *change, struct daemon *daemon, uint32_t generation)
{
    *change = (struct change){.daemon = daemon, .batch = store_batch_create(daemon->store), .generation = generation};
    pthread_mutex_lock(&daemon->changing);
}

bool change_remove_rule(struct change *change, struct rule *rule, struct error *error)
{
    if (rulebook_find_id(&change->doomed, rule->id))
        return true;
    if (!change->batch || !rulebook_add(&change->doomed, rule))
        return error_no_memory(error);
    store_delete_rule(change->batch,
                      &(struct stored_rule){.id = rule->id, .name = rule_name(rule), .owner = rule_owner(rule)});
    return true;
}

bool change_unsubscribe(struct change *change, struct stored_subscription *subscription, struct error *error)
{
    if (subscription_find(&change->ended, subscription->id))
        return true;
    if (!change->batch || !table_add(&change->ended, hash_word(subscription->id), subscription))
        return error_no_memory(error);
    store_delete_subscription(change->batch, subscription->id);
    if (subscription->agent.length && subscription->target.length && !change->by_agent &&
        !agent_announce_end(change, subscription, error))
        return false;
    for (uint32_t i = 0; subscription->agent.length && i < subscription->rule_count; i++) {
        struct rule *rule = rulebook_find_id(&change->daemon->rules, subscription->rules[i]);
        if (rule && !change_remove_rule(change, rule, error))
            return false;
    }
    return true;
}

static bool check_room_for(const struct daemon *daemon, const struct stored_subscription *draft, struct error *error)
{
    if (daemon->subscriptions.count >= SUBSCRIPTIONS_MAX)
        return error_set_code(error, FAILURE_CONFLICT, "the limit of %d subscriptions has been reached; end some first",
                              SUBSCRIPTIONS_MAX);
    if (target_kind_of(draft->target) == TARGET_HTTP && pusher_count(daemon->pusher) >= SUBSCRIPTIONS_MAX_HTTP)
        return error_set_code(error, FAILURE_CONFLICT,
                              "the limit of %d http:// subscriptions has been reached; end some first",
                              SUBSCRIPTIONS_MAX_HTTP);
    return true;
}

const struct stored_subscription *change_subscribe(struct change *change, const struct stored_subscription *draft,
                                                   struct error *error)
{
    if (!draft->id && !check_room_for(change->daemon, draft, error))
        return NULL;
    struct stored_subscription *subscription = change->subscription = subscription_copy(draft);
    if (!subscription || !change->batch) {
        error_format(error, FAILURE_INTERNAL, "out of memory");
        return NULL;
    }
    if (!subscription->id) {
        change->grows = true;
        subscription->id = ++change->daemon->last_subscription;
        subscription->node = change->daemon->options.dataplane.node;
        if (!change->keeps_start)
            subscription->start = daemon_settled_position(change->daemon);
    }
    subscription->expires = subscription->lease ? nanos_add(clock_wall(), subscription->lease) : 0;
    store_put_subscription(change->batch, subscription);
    return subscription;
}

static bool loses_last_rule(const struct change *change, const struct stored_subscription *subscription)
{
    for (uint32_t i = 0; i < subscription->rule_count; i++)
        if (rulebook_find_id(&change->daemon->rules, subscription->rules[i]) &&
            !rulebook_find_id(&change->doomed, subscription->rules[i]))
            return false;
    return subscription->rule_count > 0 && !subscription->globs.length;
}

static bool end_orphans(struct change *change, struct error *error)
{
    if (!change->doomed.by_id.count)
        return true;
    struct stored_subscription *subscription;
    TABLE_EACH (subscription, &change->daemon->subscriptions)
        if (loses_last_rule(change, subscription) && !change_unsubscribe(change, subscription, error))
            return false;
    return true;
}

/* Before the rules themselves are sent, so that not even their first match is missed. */
static bool widen_globs(struct change *change, struct error *error)
{
    struct daemon *daemon = change->daemon;
    if (!change->new_rules.by_id.count)
        return true;
    struct buffer ids = {0};
    struct error refusal;
    bool going = true;
    const struct stored_subscription *subscription;
    TABLE_EACH (subscription, &daemon->subscriptions) {
        if (!going || !subscription->globs.length || target_kind_of(subscription->target) != TARGET_UDP ||
            !subscription_allowed(subscription, &daemon->options.allow_deliver, &refusal))
            continue;
        buffer_clear(&ids);
        subscription_expand(subscription, &change->new_rules, &ids);
        if (ids.failed)
            going = error_no_memory(error);
        else if (ids.length && !daemon_route_udp(daemon, daemon->link, subscription, buffer_text(&ids), &refusal))
            daemon_log("subscription %" PRIu64 " misses the new rules: %s", subscription->id, refusal.message);
    }
    buffer_free(&ids);
    return going;
}

static bool send_rules(struct change *change, struct error *error)
{
    struct buffer removals = {0};
    const struct rule *rule;
    TABLE_EACH (rule, &change->doomed.by_id)
        buffer_add(&removals, &rule->id, sizeof rule->id);
    struct ruleset_change rules = {
        .generation = change->generation,
        .catalog = change->new_catalog ? change->unit->catalog : NULL,
        .installs = (const struct rule_install *)change->installs.data,
        .install_count = change->installs.length / sizeof(struct rule_install),
        .removals = (const uint64_t *)removals.data,
        .removal_count = removals.length / sizeof(uint64_t),
    };
    bool sent = !removals.failed || error_no_memory(error);
    if (sent && (rules.catalog || rules.install_count || rules.removal_count))
        sent = change->daemon->cluster ? draining_send(change, rules, error)
                                       : link_change(change->daemon->link, &rules, error);
    buffer_free(&removals);
    return sent;
}

static bool send_subscriptions(struct change *change, struct error *error)
{
    struct daemon *daemon = change->daemon;
    const struct stored_subscription *subscription;
    TABLE_EACH (subscription, &change->ended)
        if (target_kind_of(subscription->target) == TARGET_UDP &&
            !link_unsubscribe(daemon->link, subscription->id, error))
            return false;
    subscription = change->subscription;
    if (!subscription)
        return true;
    const struct stored_subscription *old = subscription_find(&daemon->subscriptions, subscription->id);
    bool stays = old && old->node == subscription->node && old->address == subscription->address &&
                 text_equal(old->target, subscription->target);
    if (stays || daemon_route_udp(daemon, daemon->link, subscription, TEXT(""), error))
        return true;
    if (daemon->cluster) /* it is made, on every node */
        daemon_log("subscription %" PRIu64 " misses this node's own filters: %s", subscription->id, error->message);
    return daemon->cluster;
}

static bool send_to_dataplane(struct change *change, struct error *error)
{
    bool gone = !change->daemon->link;
    if (!gone && widen_globs(change, error) && send_rules(change, error) && send_subscriptions(change, error))
        return true;
    if (gone || error->code == LINK_ERROR_GONE) {
        /* The next dataplane loads what is stored. Removing must work meanwhile: a rule may be why it is down. */
        return !change->grows || failure_no_dataplane(error);
    }
    error->code = change->unit ? FAILURE_BAD_RULES : FAILURE_CONFLICT;
    return false;
}

static bool send_to_store(struct change *change, struct error *error)
{
    struct daemon *daemon = change->daemon;
    struct store_batch *batch = change->batch;
    change->batch = NULL;
    store_put_number(batch, STORE_GENERATION, daemon->generation);
    store_put_number(batch, STORE_LAST_RULE, daemon->last_rule);
    store_put_number(batch, STORE_LAST_SUBSCRIPTION, daemon->last_subscription);
    /* Room was checked before the change went live, and it is too late to refuse it now. */
    store_batch_use_reserve(batch);
    if (store_commit(batch, error))
        return true;
    daemon->must_reload = true;
    return false;
}

/* What is on disk cannot be taken back, so memory must follow it. Starting again reads it all afresh. */
static void require_memory(bool had_enough)
{
    if (had_enough)
        return;
    daemon_log("out of memory; every change is on disk, so start trawld again");
    _Exit(EXIT_FAILURE);
}

static void apply_rules(struct change *change)
{
    struct daemon *daemon = change->daemon;
    if (change->new_catalog) {
        struct catalog *old = daemon->catalog;
        daemon->catalog = change->unit->catalog;
        change->unit->catalog = old;
    }
    const struct rule_update *updates = (const struct rule_update *)change->updates.data;
    for (size_t i = 0; i < change->updates.length / sizeof *updates; i++) {
        struct rule *rule = updates[i].rule;
        bool is_new = !rule->version;
        rule->digest = updates[i].digest;
        rule->version = change->generation;
        rule->backdated = updates[i].backdated;
        if (is_new)
            require_memory(rulebook_add(&daemon->rules, rule));
    }
    struct rule *rule;
    TABLE_EACH (rule, &change->doomed.by_id)
        rulebook_remove(&daemon->rules, rule);
}

static void apply_subscriptions(struct change *change)
{
    struct daemon *daemon = change->daemon;
    struct stored_subscription *subscription;
    TABLE_EACH (subscription, &change->ended) {
        if (target_kind_of(subscription->target) == TARGET_HTTP)
            pusher_remove(daemon->pusher, subscription->id);
        table_remove(&daemon->subscriptions, hash_word(subscription->id), subscription);
        free(subscription);
    }
    /* After the last match of a subscription that has ended, and before the first of a new one. */
    require_memory(courier_send(daemon->courier, &change->letters));
    subscription = change->subscription;
    if (!subscription)
        return;
    struct stored_subscription *old = subscription_find(&daemon->subscriptions, subscription->id);
    struct error error;
    if (old)
        table_remove(&daemon->subscriptions, hash_word(old->id), old);
    if (target_kind_of(subscription->target) == TARGET_HTTP && (old || !daemon->cluster))
        require_memory(old ? pusher_update(daemon->pusher, subscription)
                           : pusher_add(daemon->pusher, subscription, subscription->start, &error));
    free(old);
    require_memory(table_add(&daemon->subscriptions, hash_word(subscription->id), subscription));
    if (subscription->lease)
        daemon->next_expiry = LESSER(daemon->next_expiry, subscription->expires);
}

bool change_commit(struct change *change, struct error *error)
{
    struct daemon *daemon = change->daemon;
    if (!change->batch || change->installs.failed || change->updates.failed)
        return error_no_memory(error);
    if (!change->grows)
        store_batch_use_reserve(change->batch);
    if (!change_close_channels(change, error) || !end_orphans(change, error) || !store_batch_fits(change->batch, error))
        return false;
    if (change->proposal.is_open && !proposal_make(change, error))
        return false;
    change->grows &= !daemon->cluster; /* the next dataplane loads what is stored */
    uint64_t previous = daemon->generation;
    /* Used up even if the change fails, since the dataplane may have seen it. */
    daemon->generation = change->generation;
    collector_hold(daemon->collector, change->generation);
    bool sent =
        change->backdating.wanted ? backdate(change, send_to_dataplane, error) : send_to_dataplane(change, error);
    bool made = sent && send_to_store(change, error);
    /* A dataplane that is on its way out may have matched under rules that will never be stored. */
    if (!daemon->must_reload && (made || error->code != FAILURE_UNAVAILABLE))
        collector_hold(daemon->collector, 0);
    if (!made && daemon->cluster) {
        daemon->generation = previous;
        error_prefix(error, "the cluster has made the change, and this node will keep trying to");
    }
    if (!made)
        return false;
    pthread_rwlock_wrlock(&daemon->state);
    apply_rules(change);
    apply_subscriptions(change);
    pthread_rwlock_unlock(&daemon->state);
    change->committed = true;
    if (daemon->relay)
        relay_review(daemon->relay);
    return true;
}

/* Frees rules that have gone, or that never came to be. */
static void discard_rules(struct daemon *daemon, struct rulebook *rules)
{
    bool caught_up = false;
    const struct rule *rule;
    TABLE_EACH (rule, &rules->by_id) {
        if (!rule->owner_length)
            continue;
        /* Its last matches must still be stored under its owner. */
        if (!caught_up)
            collector_catch_up(daemon->collector);
        caught_up = true;
        collector_forget_owner(daemon->collector, rule->id);
    }
    rulebook_free(rules);
}

void change_end(struct change *change)
{
    bool large = change->added + change->replaced + change->unchanged + change->doomed.by_id.count > LARGE_CHANGE_RULES;
    discard_rules(change->daemon, change->committed ? &change->doomed : &change->new_rules);
    rulebook_forget(change->committed ? &change->new_rules : &change->doomed);
    rulebook_forget(&change->rewritten);
    pthread_mutex_unlock(&change->daemon->changing);
    proposal_end(&change->proposal, change->daemon);
    if (!change->committed)
        free(change->subscription);
    table_free(&change->ended);
    letters_free(&change->letters);
    store_batch_free(change->batch);
    recompiler_free(&change->recompiler);
    buffer_free(&change->installs);
    buffer_free(&change->updates);
    buffer_free(&change->diagnostics);
    if (change->unit)
        rdl_unit_free(change->unit);
    if (large)
        malloc_trim(0);
}
