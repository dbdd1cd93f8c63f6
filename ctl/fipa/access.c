/* What the caller behind an agent's message may do. */
#include "ctl/fipa/internal.h"
#include "ctl/registry/change.h"

bool exchange_check_role(struct exchange *exchange, struct error *error)
{
    struct text act = exchange->message->act;
    bool publishes = text_equal(act, TEXT("inform"));
    if (text_equal(act, TEXT("query-ref")) ||
        caller_may(exchange->caller, ROLE_AGENT | (publishes ? ROLE_PUBLISH : ROLE_SUBSCRIBE)))
        return true;
    exchange->lacks_role = true;
    return error_set_code(error, FAILURE_FORBIDDEN, "%.*s needs the role %s, which the token of '%s' lacks",
                          BRIEFLY(act), publishes ? "publish" : "subscribe", exchange->caller->name);
}

bool exchange_check_sender(const struct exchange *exchange, struct text *principal, struct error *error)
{
    struct text sender = exchange->message->sender.name;
    *principal = text_of(exchange->caller->name);
    if (!principal->length) /* there are no tokens */
        return true;
    const struct stored_subscription *subscription;
    TABLE_EACH (subscription, &exchange->agents->registry->subscriptions) {
        if (!text_equal(subscription->agent, sender))
            continue;
        if (!caller_owns(exchange->caller, subscription->principal))
            return error_set_code(error, FAILURE_FORBIDDEN,
                                  "the subscriptions of agent %.*s were made with another token, or from another "
                                  "address; use that, or another name",
                                  BRIEFLY(sender));
        *principal = subscription->principal;
    }
    return true;
}

/* A declaration is for good, and changes how everyone's events are read. What a rule emits reaches everyone's rules. */
bool exchange_check_rules(const struct exchange *exchange, const struct change *change, struct error *error)
{
    if (caller_may(exchange->caller, ROLE_ADMIN))
        return true;
    for (size_t i = 0; i < change->unit->rule_count; i++)
        if (change->unit->rules[i].program->emit.count)
            return error_set_code(error, FAILURE_FORBIDDEN,
                                  "only an admin may add a rule that emits; have it added with `trawlctl rule add`");
    return catalog_count(change->unit->catalog) == catalog_count(exchange->agents->registry->catalog) ||
           error_set_code(error, FAILURE_FORBIDDEN,
                          "only an admin may declare a type; have it added with `trawlctl rule add`, or leave it out");
}
