/* Choosing what to do for a message's act, and how the reply goes back. */
#include "ctl/fipa/internal.h"

#include "rdl/rdl.h"

#include <inttypes.h>

void dialogue_add_slot(struct dialogue *dialogue, const char *name, struct value value)
{
    buffer_printf(&dialogue->content, " :%s ", name);
    acl_write_term(&dialogue->content, &value);
}

static bool publish(struct dialogue *dialogue, struct error *error)
{
    struct ingest_request result = {dialogue->bytes, .client = dialogue->client};
    bool published = ingest_and_wait(dialogue->agents->ingest, &result, error);
    if (published && result.rejections.length) {
        const struct rejection *first = (const struct rejection *)result.rejections.data;
        published = error_set_code(error, FAILURE_BAD_REQUEST, "event %u was rejected (%" PRIu64 " in all): %.400s",
                                   first->index + 1, result.rejected_count, first->error.message);
    }
    buffer_free(&result.rejections);
    dialogue->act = TEXT("confirm");
    buffer_add_string(&dialogue->content, "((published))");
    return published;
}

/* The NAME in (class NAME). */
static const struct value *class_asked_for(struct dialogue *dialogue)
{
    struct value expressions;
    struct error unused;
    if (!dialogue->message->content.length ||
        !acl_parse_content(dialogue->message->content, dialogue->arena, &expressions, &unused) ||
        expressions.length != 1)
        return NULL;
    const struct value *name = value_member(expressions.items, TEXT("name")),
                       *arguments = value_member(expressions.items, TEXT("arguments"));
    if (!name || !text_equal_caseless(value_text(name), TEXT("class")) || !arguments || arguments->length != 1)
        return NULL;
    return arguments->items[0].kind == VALUE_STRING ? arguments->items : NULL;
}

static void describe_class(struct dialogue *dialogue, const struct declaration *type)
{
    struct buffer *content = &dialogue->content, source = {0};
    buffer_add_string(content, "((class");
    dialogue_add_slot(dialogue, "name", value_string(type->source.name));
    if (type->source.alias.length)
        dialogue_add_slot(dialogue, "alias", value_string(type->source.alias));
    if (type->source.parent.length)
        dialogue_add_slot(dialogue, "extends", value_string(type->source.parent));
    buffer_add_string(content, " :attributes (sequence");
    for (uint32_t i = 0; i < type->field_count; i++) {
        buffer_add_string(content, " (attribute");
        dialogue_add_slot(dialogue, "name", value_string(type->fields[i].name));
        buffer_printf(content, " :kind %s)", field_kind_name(type->fields[i].kind));
    }
    buffer_add_char(content, ')');
    rdl_write_declaration(&source, type);
    dialogue_add_slot(dialogue, "declaration", value_string(text_trim(buffer_text(&source))));
    buffer_add_string(content, "))");
    content->failed |= source.failed;
    buffer_free(&source);
}

static bool query(struct dialogue *dialogue, struct error *error)
{
    const struct value *name = class_asked_for(dialogue);
    if (!name)
        return error_set_code(error, FAILURE_UNSUPPORTED, "the content of a query-ref must be (class NAME)");
    pthread_rwlock_rdlock(&dialogue->agents->registry->state);
    const struct declaration *type = catalog_find(dialogue->agents->registry->catalog, value_text(name));
    if (type)
        describe_class(dialogue, type);
    pthread_rwlock_unlock(&dialogue->agents->registry->state);
    dialogue->act = TEXT("inform");
    return type ||
           error_set_code(error, FAILURE_NOT_FOUND, "no type named '%.*s' is declared", BRIEFLY(value_text(name)));
}

static void set_error_reply(struct dialogue *dialogue, const char *act, const struct error *error)
{
    struct value message = value_string(text_of(error->message));
    dialogue->act = text_of(act);
    buffer_clear(&dialogue->content);
    buffer_add_string(&dialogue->content, "((error ");
    acl_write_term(&dialogue->content, &message);
    buffer_add_string(&dialogue->content, "))");
}

/* False when the reply is an error. */
static bool act_on(struct dialogue *dialogue, struct error *error)
{
    static const struct {
        const char *act;
        bool (*perform)(struct dialogue *dialogue, struct error *error);
        const char *on_failure;
    } acts[] = {
        {"inform", publish, "failure"},           {"subscribe", agent_subscribe, "refuse"},
        {"cancel", agent_unsubscribe, "failure"}, {"unsubscribe", agent_unsubscribe, "failure"},
        {"query-ref", query, "refuse"},
    };
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        if (!text_equal(dialogue->message->act, text_of(acts[i].act)))
            continue;
        if (dialogue_check_role(dialogue, error) && acts[i].perform(dialogue, error))
            return true;
        dialogue->raced = error->code == FAILURE_RACED;
        set_error_reply(dialogue, error->code == FAILURE_UNSUPPORTED ? "not-understood" : acts[i].on_failure, error);
        return false;
    }
    error_format(error, 0, "the act '%.*s' is not taken; send inform, subscribe, cancel, unsubscribe or query-ref",
                 BRIEFLY(dialogue->message->act));
    set_error_reply(dialogue, "not-understood", error);
    return false;
}

void dialogue_make_reply(const struct dialogue *dialogue, struct agent_message *made)
{
    const struct acl_message *asked = dialogue->message;
    made->message = (struct acl_message){asked->representation, dialogue->act, dialogue_self(dialogue),
                                         .content = buffer_text(&dialogue->content)};
    made->receiver = asked->sender;
    if (!dialogue->mtp)
        made->message.sender.address_count = 0;
    else if (dialogue->address.length)
        made->receiver = (struct acl_agent){dialogue_recipient(dialogue)->name, &dialogue->address, 1};
    agent_set_conversation(made, acl_find(asked, TEXT("protocol")), acl_find(asked, TEXT("conversation-id")),
                           acl_find(asked, TEXT("reply-with")));
}

static bool asks(const struct dialogue *dialogue, struct text act)
{
    return text_equal(dialogue->message->act, act);
}

/* A platform's AMS reports in this way that an agent is not there to take a message. */
static bool is_returned(const struct dialogue *dialogue)
{
    struct text sender = dialogue->message->sender.name;
    return asks(dialogue, TEXT("failure")) &&
           text_equal_caseless((struct text){sender.data, LESSER(sender.length, 4)}, TEXT("ams@"));
}

/* To answer a complaint could go on for ever, and a publisher that expects nothing would never empty its queue. */
static bool needs_reply(const struct dialogue *dialogue, bool done)
{
    return !asks(dialogue, TEXT("failure")) && !asks(dialogue, TEXT("not-understood")) &&
           !(done && asks(dialogue, TEXT("inform")) && !acl_find(dialogue->message, TEXT("reply-with")).data);
}

/* Succeeds, with `posted` still false, when the agent has no address or the caller may not have requests sent. */
static bool post_to_address(struct dialogue *dialogue, struct error *error)
{
    if (!caller_may(dialogue->caller, ROLE_AGENT | ROLE_SUBSCRIBE))
        return true;
    if (dialogue_find_address(dialogue, error) && (!dialogue->address.length || dialogue_post_reply(dialogue, error)))
        return true;
    reply_queue_count(delivery_replies(dialogue->agents->delivery), REPLY_UNSENT);
    return false;
}

bool agent_answer(struct dialogue *dialogue, const struct error *unreadable, struct buffer *out, struct error *error)
{
    if (unreadable)
        set_error_reply(dialogue, "not-understood", unreadable);
    bool done = !unreadable && act_on(dialogue, error), answered = !dialogue->raced;
    bool silent = dialogue->raced || (dialogue->mtp && !needs_reply(dialogue, done));
    if (silent && is_returned(dialogue))
        reply_queue_count(delivery_replies(dialogue->agents->delivery), REPLY_RETURNED);
    if (!unreadable && !done && error->code == FAILURE_FORBIDDEN) {
        answered = false;
        if (dialogue->mtp)
            reply_queue_count(delivery_replies(dialogue->agents->delivery), REPLY_UNSENT);
    } else if (dialogue->mtp && !silent && !dialogue->posted && !post_to_address(dialogue, error)) {
        answered = done && !asks(dialogue, TEXT("query-ref"));
        if (done && !answered)
            set_error_reply(dialogue, "refuse", error);
    }
    if (!silent && !dialogue->posted) {
        struct agent_message reply;
        dialogue_make_reply(dialogue, &reply);
        acl_write(out, &reply.message);
        out->failed |= dialogue->content.failed;
    }
    buffer_free(&dialogue->content);
    return answered;
}
