/* What is the same in every representation of an ACL message. */
#include "codec/fipa/acl_internal.h"

#define NAME(literal)                                                                                                  \
    {                                                                                                                  \
        literal, sizeof(literal) - 1                                                                                   \
    }

/* The first four are in the order of their roles. */
static const struct text standard_names[] = {
    NAME("sender"),     NAME("receiver"),    NAME("reply-to"),        NAME("content"),
    NAME("language"),   NAME("ontology"),    NAME("protocol"),        NAME("encoding"),
    NAME("reply-with"), NAME("in-reply-to"), NAME("conversation-id"), NAME("reply-by"),
};

/* FIPA's, and the paper's `unsubscribe`. */
static const char *const acts[] = {
    "inform",    "accept-proposal", "agree",      "cancel",          "cfp",       "confirm",      "disconfirm",
    "failure",   "inform-if",       "inform-ref", "not-understood",  "propagate", "propose",      "proxy",
    "query-if",  "query-ref",       "refuse",     "reject-proposal", "request",   "request-when", "request-whenever",
    "subscribe", "unsubscribe",
};

const char *acl_representation_name(enum acl_representation representation)
{
    static const char *const names[] = {"string", "fipa-xml", "paper-xml"};
    return names[representation];
}

enum acl_role acl_classify(struct text *name)
{
#pragma GCC unroll 12
    for (size_t i = 0; i < COUNT_OF(standard_names); i++) {
        if (sl_is(*name, standard_names[i])) {
            *name = standard_names[i];
            return LESSER(i, ACL_STANDARD);
        }
    }
    return ACL_USER_DEFINED;
}

bool acl_is_act(struct text word)
{
    char first = word.length ? ascii_lower(word.data[0]) : '\0';
#pragma GCC unroll 23
    for (size_t i = 0; i < COUNT_OF(acts); i++)
        if (first == acts[i][0] && sl_is(word, text_of(acts[i])))
            return true;
    return false;
}

/* The word after any white space, moving `*at` past it. */
static struct text peek_word(const char **at, const char *end)
{
    while (*at < end && ascii_is_space(**at))
        ++*at;
    const char *first = *at;
    while (*at < end && (unsigned char)**at > ')')
        if (*(*at)++ == ':')
            break;
    return text_between(first, *at);
}

bool acl_string_starts(const char *at, const char *end)
{
    if (end - at > 8 && memcmp(at, "(inform ", 8) == 0)
        return true;
    at++;
    struct text head = peek_word(&at, end);
    if (!acl_is_act(head))
        return false;
    if (sl_is(head, TEXT("inform")))
        return true;
    /* `request`, `cancel` and `failure` are likely names for event types too, so the first slot decides. */
    if (!text_equal(peek_word(&at, end), TEXT(":")))
        return false;
    struct text name = peek_word(&at, end);
    return acl_classify(&name) != ACL_USER_DEFINED ||
           (name.length > 2 && sl_is((struct text){name.data, 2}, TEXT("x-")));
}

static struct text without_padding(struct text text)
{
    text_take(&text, BYTE_ORDER_MARK);
    return text.length ? text_trim(text) : TEXT("");
}

bool acl_is_message(struct text text)
{
    text = without_padding(text);
    return text.length &&
           (*text.data == '<' || (*text.data == '(' && acl_string_starts(text.data, text.data + text.length)));
}

static bool count_part(struct reader *reader, const char *at)
{
    if (LIKELY(reader->attributes_left--))
        return true;
    return reader_refuse(reader, REJECT_OVER_LIMIT, at,
                         "the message has more than the limit of %d parameters and agents", EVENT_MAX_ATTRIBUTES);
}

struct acl_agent *acl_add_agent(struct reader *reader, const char *at, struct vector *agents, struct text name)
{
    struct acl_agent *agent = count_part(reader, at) ? vector_push(reader, agents, sizeof *agent) : NULL;
    if (agent)
        *agent = (struct acl_agent){.name = name};
    return agent;
}

bool acl_add_parameter(struct reader *reader, const char *at, struct acl_parts *parts, struct text name,
                       struct text value)
{
    struct acl_parameter *parameter =
        count_part(reader, at) ? vector_push(reader, &parts->parameters, sizeof *parameter) : NULL;
    if (parameter)
        *parameter = (struct acl_parameter){name, value};
    return parameter != NULL;
}

bool acl_finish(struct reader *reader, const struct acl_parts *parts, struct text act, struct acl_message *message)
{
    if (UNLIKELY(!sl_is(act, TEXT("inform")))) {
        char *lower = reader_alloc(reader, act.length);
        if (!lower)
            return false;
        for (size_t i = 0; i < act.length; i++)
            lower[i] = ascii_lower(act.data[i]);
        message->act = (struct text){lower, act.length};
    } else {
        message->act = TEXT("inform");
    }
    const struct acl_agent *senders = parts->agents[ACL_SENDER].items;
    message->sender = senders ? senders[parts->agents[ACL_SENDER].count - 1] : (struct acl_agent){0};
    message->receivers = parts->agents[ACL_RECEIVER].items;
    message->receiver_count = parts->agents[ACL_RECEIVER].count;
    message->reply_to = parts->agents[ACL_REPLY_TO].items;
    message->reply_to_count = parts->agents[ACL_REPLY_TO].count;
    message->content = parts->content;
    message->parameters = parts->parameters.items;
    message->parameter_count = parts->parameters.count;
    return true;
}

bool acl_parse(struct text text, struct arena *arena, struct acl_message *message, struct error *error)
{
    if (text.length > ACL_MAX_BYTES)
        return error_set_code(error, REJECT_OVER_LIMIT, "the ACL message is longer than the limit of %zu MiB",
                              ACL_MAX_BYTES / MIB);
    struct text body = without_padding(text);
    bool is_xml = text_starts_with(body, TEXT("<"));
    struct reader reader;
    reader_init(&reader, body, is_xml ? REJECT_BAD_XML : REJECT_BAD_ACL, arena, error);
    if (body.length)
        reader.start = text.data;
    const char *at, *resume;
    uint64_t slow_count = 0;
    if (is_xml)
        at = acl_read_xml(&reader, body.data, message, &resume, &slow_count);
    else if (text_starts_with(body, TEXT("(")))
        at = acl_read_string(&reader, body.data, message);
    else
        at = reader_expected(&reader, body.data, "(inform ...) or <fipa-message>");
    return at && reader_expect_end(&reader, at);
}

struct text acl_find(const struct acl_message *message, struct text name)
{
    for (uint32_t i = message->parameter_count; i-- > 0;)
        if (text_equal_caseless(message->parameters[i].name, name))
            return message->parameters[i].value;
    return (struct text){0};
}

/* One agent is its name, and several are a list of names. */
static bool name_agents(struct reader *reader, const struct acl_agent *agents, uint32_t count, struct value *value)
{
    if (count == 1) {
        *value = value_string(agents->name);
        return true;
    }
    struct value *names = reader_alloc(reader, count * sizeof *names);
    for (uint32_t i = 0; names && i < count; i++)
        names[i] = value_string(agents[i].name);
    *value = value_list(names, count);
    return names != NULL;
}

const struct value *acl_parameters_value(struct reader *reader, const struct acl_message *message)
{
    struct {
        struct value object;
        struct member members[];
    } *value = reader_alloc(reader, sizeof *value + (ACL_STANDARD + message->parameter_count) * sizeof(struct member));
    if (!value)
        return NULL;
    struct member *member = value->members;
    if (message->sender.name.data)
        *member++ = member_of(TEXT("sender"), value_string(message->sender.name));
    *member = member_of(TEXT("receiver"), value_unknown());
    if (message->receiver_count && !name_agents(reader, message->receivers, message->receiver_count, &member++->value))
        return NULL;
    *member = member_of(TEXT("reply-to"), value_unknown());
    if (message->reply_to_count && !name_agents(reader, message->reply_to, message->reply_to_count, &member++->value))
        return NULL;
    *member++ = member_of(TEXT("content"), value_string(message->content));

    uint32_t count = message->parameter_count;
    for (uint32_t i = 0; i < count; i++)
        member[i] = member_of(message->parameters[i].name, value_string(message->parameters[i].value));
    if (count > 1 && !(count = members_merge(reader, member, count)))
        return NULL;
    value->object = value_object(value->members, (size_t)(member - value->members) + count);
    return &value->object;
}

bool acl_plain_content(struct reader *reader, const struct acl_message *message, struct text *content)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    *content = message->content;
    if (LIKELY(!sl_is(acl_find(message, TEXT("X-JADE-Encoding")), TEXT("base64"))))
        return true;
    char *bytes = reader_alloc(reader, content->length);
    if (!bytes)
        return false;
    size_t length = 0;
    unsigned bits = 0, bit_count = 0;
    for (size_t i = 0; i < content->length; i++) {
        if (ascii_is_space(content->data[i]) || content->data[i] == '=')
            continue;
        const char *digit = memchr(alphabet, content->data[i], sizeof alphabet - 1);
        if (!digit)
            return error_set_code(reader->error, REJECT_BAD_CONTENT,
                                  "X-JADE-Encoding says Base64, but byte %zu of the content is not Base64", i);
        bits = bits << 6 | (unsigned)(digit - alphabet);
        if ((bit_count += 6) >= 8)
            bytes[length++] = (char)(bits >> (bit_count -= 8));
    }
    *content = (struct text){bytes, length};
    return true;
}
