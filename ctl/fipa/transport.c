/* Agents that are answered at an address of their own, by FIPA's HTTP transport. */
#include "ctl/fipa/internal.h"
#include "ctl/registry/change.h"

/* Each may cost a name look-up. */
#define MAX_ADDRESSES_TRIED 4

void dialogue_open_mtp(struct dialogue *dialogue, const struct mtp_message *mtp)
{
    struct acl_message *message = dialogue->message;
    dialogue->mtp = mtp;
    if (!message->sender.name.length ||
        (!message->sender.address_count && text_equal_caseless(message->sender.name, mtp->from.name)))
        message->sender = mtp->from;
}

const struct acl_agent *dialogue_recipient(const struct dialogue *dialogue)
{
    const struct acl_message *message = dialogue->message;
    return message->reply_to_count && message->reply_to[0].name.length && message->reply_to[0].address_count
               ? message->reply_to
               : &message->sender;
}

struct acl_agent dialogue_self(const struct dialogue *dialogue)
{
    const struct acl_message *message = dialogue->message;
    struct acl_agent self = {ACL_OWN_NAME};
    if (dialogue->mtp && dialogue->mtp->to.name.length)
        self = dialogue->mtp->to;
    else if (message->receiver_count && message->receivers[0].name.length)
        self = message->receivers[0];
    /* The name and address by which the agent reached this appliance work for it, whatever lies between. */
    if (!self.address_count || self.addresses[0].length > TARGET_MAX_BYTES)
        self.addresses = &dialogue->own_address;
    self.address_count = 1;
    return self;
}

bool dialogue_find_address(struct dialogue *dialogue, struct error *error)
{
    const struct acl_agent *agent = dialogue_recipient(dialogue);
    if (dialogue->address.length || !agent->address_count)
        return true;
    error_format(error, FAILURE_BAD_REQUEST, "agent %.*s has no http:// or https:// address", BRIEFLY(agent->name));
    for (uint32_t i = 0, tried = 0, unused; i < agent->address_count && tried < MAX_ADDRESSES_TRIED; i++) {
        struct text url = agent->addresses[i];
        if (!text_starts_with(url, TEXT("http://")) && !text_starts_with(url, TEXT("https://")))
            continue;
        tried++;
        if (target_resolve(url, &dialogue->agents->registry->targets, &unused, error)) {
            dialogue->address = url;
            return true;
        }
    }
    return false;
}

static bool prepare_reply(struct reply_queue *queue, const struct acl_message *message, uint64_t leads,
                          struct text caller, struct store_batch *batch, struct replies *replies, struct error *error)
{
    struct buffer payload = {0}, body = {0};
    acl_write(&payload, message);
    agent_write_envelope(&body, message, &payload);
    buffer_free(&payload);
    struct stored_reply draft = {
        .leads = leads, .url = message->receivers[0].addresses[0], .body = buffer_text(&body), .caller = caller};
    bool prepared = body.failed ? error_no_memory(error) : reply_queue_prepare(queue, &draft, batch, replies, error);
    buffer_free(&body);
    return prepared;
}

bool dialogue_prepare_reply(struct dialogue *dialogue, uint64_t leads, struct store_batch *batch,
                            struct replies *replies, struct error *error)
{
    struct reply_queue *queue = delivery_replies(dialogue->agents->delivery);
    struct text caller = text_of(dialogue->caller->name);
    struct agent_message reply;
    dialogue_make_reply(dialogue, &reply);
    return (!dialogue->content.failed || error_no_memory(error)) &&
           reply_queue_has_room(queue, dialogue->address, caller, error) &&
           prepare_reply(queue, &reply.message, leads, caller, batch, replies, error);
}

bool dialogue_post_reply(struct dialogue *dialogue, struct error *error)
{
    struct replies replies = {0};
    struct store_batch *batch = store_batch_create(dialogue->agents->registry->store);
    if (!dialogue_prepare_reply(dialogue, 0, batch, &replies, error)) {
        store_batch_free(batch);
        return false;
    }
    dialogue->posted =
        store_commit(batch, error) &&
        (reply_queue_send(delivery_replies(dialogue->agents->delivery), &replies) || error_no_memory(error));
    replies_free(&replies);
    return dialogue->posted;
}

static bool announce_end(struct agents *agents, struct change *change, const struct stored_subscription *subscription,
                         struct error *error)
{
    struct agent_message ending;
    agent_make_message(subscription, TEXT("failure"), &ending);
    ending.message.content = subscription_has_expired(subscription, clock_wall())
                                 ? TEXT("((error \"the subscription's lease ran out\"))")
                                 : TEXT("((error \"the subscription, or its last rule, was removed\"))");
    return prepare_reply(delivery_replies(agents->delivery), &ending.message, 0, subscription->principal, change->batch,
                         &agents->replies, error);
}

bool agents_announce_ends(void *agents, struct change *change, struct error *error)
{
    const struct stored_subscription *ended;
    TABLE_EACH (ended, &change->ended)
        if (ended->agent.length && ended->target.length && !change->by_agent &&
            !announce_end(agents, change, ended, error))
            return false;
    return true;
}
