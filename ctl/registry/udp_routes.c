#include "ctl/registry/udp_routes.h"

#include "base/scope.h"
#include "ctl/registry/failure.h"

static struct udp_subscription route_of(const struct stored_subscription *subscription)
{
    return (struct udp_subscription){
        .id = subscription->id,
        .to = subscription_endpoint(subscription),
        .encoding = subscription_encoding(subscription),
    };
}

bool udp_route_add(struct link *link, const struct rule_index *rules, const struct stored_subscription *subscription,
                   struct text coming, struct error *error)
{
    if (target_kind_of(subscription->target) != TARGET_UDP)
        return true;
    if (subscription->node != link_settings(link)->node)
        return link_unsubscribe(link, subscription->id, error);
    SCOPED(buffer) ids = {0};
    buffer_add(&ids, subscription->rules, subscription->rule_count * sizeof *subscription->rules);
    subscription_expand(subscription, rules, &ids);
    buffer_add_text(&ids, coming);
    struct udp_subscription udp = route_of(subscription);
    udp.all_rules = subscription_has_all_rules(subscription);
    udp.rules = (const uint64_t *)ids.data;
    udp.rule_count = ids.length / sizeof(uint64_t);
    return ids.failed ? error_no_memory(error) : link_subscribe(link, &udp, error);
}

bool udp_route_check(struct link *link, const struct stored_subscription *subscription, struct error *error)
{
    /* It has no rules, and the id 0 is no subscription's. */
    struct udp_subscription trial = route_of(subscription);
    trial.id = 0;
    if (link_subscribe(link, &trial, error) && link_unsubscribe(link, trial.id, error))
        return true;
    if (error->code != FAILURE_UNAVAILABLE)
        error->code = FAILURE_CONFLICT;
    return false;
}
