#include "ctl/registry/udp_routes.h"

bool udp_route_add(const struct registry *registry, struct link *link, const struct stored_subscription *subscription,
                   struct text coming, struct error *error)
{
    if (target_kind_of(subscription->target) != TARGET_UDP)
        return true;
    if (subscription->node != registry->settings->node)
        return link_unsubscribe(link, subscription->id, error);
    struct buffer ids = {0};
    buffer_add(&ids, subscription->rules, subscription->rule_count * sizeof *subscription->rules);
    subscription_expand(subscription, &registry->rules, &ids);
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
