#include "base/events/notification.h"

#include "base/bounds.h"

struct match_id notification_id(const struct notification *notification)
{
    if (UNLIKELY(notification->known_id))
        return *notification->known_id;
    struct {
        uint64_t rule_id, rule_version;
        struct event_id events[RULE_MAX_VARIABLES];
    } input;
    input.rule_id = notification->rule_id;
    input.rule_version = notification->rule_version;
    for (uint32_t i = 0; i < notification->event_count; i++)
        input.events[i] = notification->events[i];
    /* No event of an appliance has epoch 0, so these cannot be mistaken for one. */
    for (uint32_t i = 0; notification->identities && i < notification->event_count; i++)
        if (notification->identities[i])
            input.events[i] = (struct event_id){.number = notification->identities[i]};
    XXH128_hash_t hash =
        XXH3_128bits(&input, (size_t)((char *)&input.events[notification->event_count] - (char *)&input));
    return (struct match_id){hash.high64, hash.low64};
}

int event_list_compare(const struct event_id *a, const struct event_id *b, size_t count)
{
    int order = 0;
    for (size_t i = 0; i < count && !order; i++)
        order = event_id_compare(&a[i], &b[i]);
    return order;
}
