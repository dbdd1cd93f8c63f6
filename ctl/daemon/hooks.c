/* What the other parts do before and after a change. */
#include "ctl/fipa/agent.h"
#include "ctl/recovery/catch_up.h"

/* ---- Agents ---- */

static bool tell_agents(void *daemon, struct change *change, struct error *error)
{
    const struct stored_subscription *ended;
    TABLE_EACH (ended, &change->ended)
        if (ended->agent.length && ended->target.length && !change->by_agent &&
            !agent_announce_end(daemon, change, ended, error))
            return false;
    return true;
}

/* ---- Delivery ---- */

static bool check_room(void *context, struct change *change, struct error *error)
{
    struct daemon *daemon = context;
    return change->is_adopted || !change->subscription || change->previous ||
           target_kind_of(change->subscription->target) != TARGET_HTTP ||
           pusher_count(daemon->pusher) < SUBSCRIPTIONS_MAX_HTTP ||
           error_set_code(error, FAILURE_CONFLICT,
                          "the limit of %d http:// subscriptions has been reached; end some first",
                          SUBSCRIPTIONS_MAX_HTTP);
}

static void deliver(void *context, struct change *change)
{
    struct daemon *daemon = context;
    const struct stored_subscription *subscription;
    TABLE_EACH (subscription, &change->ended)
        if (target_kind_of(subscription->target) == TARGET_HTTP)
            pusher_remove(daemon->pusher, subscription->id);
    /* After the last match of a subscription that has ended, and before the first of a new one. */
    change_require_memory(courier_send(daemon->courier, &daemon->letters));
    subscription = change->subscription;
    struct error error;
    if (subscription && target_kind_of(subscription->target) == TARGET_HTTP && (change->previous || !daemon->cluster))
        change_require_memory(change->previous ? pusher_update(daemon->pusher, subscription)
                                               : pusher_add(daemon->pusher, subscription, subscription->start, &error));
}

static void drop_letters(void *context, UNUSED struct change *change)
{
    struct daemon *daemon = context;
    letters_free(&daemon->letters);
    daemon->letters = (struct letters){0};
}

/* ---- Recovery ---- */

bool daemon_set_owners(struct daemon *daemon, const struct rule_index *rules, struct error *error)
{
    const struct rule *rule;
    TABLE_EACH (rule, &rules->by_id)
        if (rule->owner_length && !collector_set_owner(daemon->collector, rule->id, rule_owner(rule)))
            return error_no_memory(error);
    return true;
}

static bool send_held(void *context, struct change *change, change_send_fn *send, struct error *error)
{
    struct daemon *daemon = context;
    if (!daemon_set_owners(daemon, &change->new_rules, error))
        return false;
    collector_hold(daemon->collector, change->generation);
    return change->catch_up.wanted ? catch_up_send(daemon, change, send, error) : send(change, error);
}

static void release(void *context, struct change *change)
{
    struct daemon *daemon = context;
    if (change->outcome == CHANGE_MADE || change->outcome == CHANGE_REFUSED)
        collector_hold(daemon->collector, 0);
    bool caught_up = false;
    const struct rule *rule;
    TABLE_EACH (rule, &change_discarded_rules(change)->by_id) {
        if (!rule->owner_length)
            continue;
        /* Its last matches must still be stored under its owner. */
        if (!caught_up)
            collector_catch_up(daemon->collector);
        caught_up = true;
        collector_forget_owner(daemon->collector, rule->id);
    }
}

static void settle(void *context)
{
    collector_catch_up(((struct daemon *)context)->collector);
}

void daemon_add_hooks(struct daemon *daemon)
{
    struct registry *registry = daemon->registry;
    registry_add_hooks(registry, &(struct registry_hooks){daemon, tell_agents});
    registry_add_hooks(registry, &(struct registry_hooks){daemon, check_room, .applied = deliver, drop_letters});
    registry_add_hooks(registry, &(struct registry_hooks){daemon, .send = send_held, .finish = release, settle});
}
