/* Reads ACL's string representation, and the looser forms that the RUBDES paper and real platforms use. */
#include "codec/fipa/acl_internal.h"
#include "codec/resync.h"

/* Reads a word or a string. Unlike SL's words, ACL's may hold a quote. */
static const char *read_scalar(struct reader *reader, const char *at, struct text *text, const char *expected)
{
    struct sl_token token;
    if (!(at = sl_read_token(reader, at, &token, expected)))
        return NULL;
    *text = token.text;
    if (token.quoted || LIKELY(!reader_sees(reader, at, '"')))
        return at;
    while (at < reader->end && (unsigned char)*at > ' ' && *at != '(' && *at != ')')
        at++;
    *text = text_between(text->data, at);
    return reader_check_utf8(reader, *text) ? at : NULL;
}

static const char *skip_list(struct reader *reader, const char *at)
{
    if (!reader_descend(reader, at))
        return NULL;
    for (at++; at && !reader_sees(reader, at = reader_skip_space(reader, at), ')');) {
        struct sl_token token;
        if (reader_sees(reader, at, '('))
            at = skip_list(reader, at);
        else
            at = reader_sees(reader, at, ':') ? at + 1 : sl_read_token(reader, at, &token, "')'");
    }
    reader_ascend(reader);
    return at ? at + 1 : NULL;
}

/* A word, a string, or a list as it was written. */
static const char *read_expression(struct reader *reader, const char *at, struct text *text)
{
    if (!reader_sees(reader, at, '('))
        return read_scalar(reader, at, text, "a value");
    const char *after = skip_list(reader, at);
    if (after)
        *text = text_between(at, after);
    return after;
}

/* JADE cannot write content that ends in a backslash: the closing quote looks escaped, and the string runs on to
 * `stop`. But it ends the line with a space after that quote, which shows where the content really ended. */
static const char *recover_backslash(struct reader *reader, const char *open, const char *stop, struct text *content)
{
    for (const char *at = stop - 4; at > open; at--) {
        if (memcmp(at, "\\\" \n", 4) == 0) {
            *content = text_between(open + 1, at + 1);
            return sl_unescape(reader, content) ? at + 2 : NULL;
        }
    }
    return NULL;
}

static const char *read_content(struct reader *reader, const char *at, struct text *content)
{
    if (reader_sees(reader, at, '{') || reader_sees(reader, at, '[')) {
        const char *after = resync_skip_json(at, reader->end);
        if (!after)
            return reader_fail(reader, reader->end, "the JSON that starts at byte %td is not closed",
                               at - reader->start);
        *content = text_between(at, after);
        return reader_check_utf8(reader, *content) ? after : NULL;
    }
    reader->levels_left++; /* for SL's outer parentheses */
    const char *after = read_expression(reader, at, content);
    reader->levels_left--;
    bool ends_well = after && (after == reader->end || *after == ')' || *after == ':' || ascii_is_space(*after));
    if (LIKELY(ends_well) || !reader_sees(reader, at, '"') || (!after && reader->error->code != REJECT_BAD_ACL))
        return after;
    const char *stop = after ? after : reader->end;
    const char *recovered = stop - at > 4 ? recover_backslash(reader, at, stop, content) : NULL;
    if (after && !recovered)
        return reader_fail(reader, after,
                           "the content goes on after its closing quote; write a quote inside it as \\\"");
    return recovered;
}

static const char *read_addresses(struct reader *reader, const char *at, struct acl_agent *agent)
{
    struct vector addresses = {0};
    bool listed = reader_sees(reader, at, '(');
    for (at += listed; !(listed && reader_sees(reader, at = reader_skip_space(reader, at), ')'));) {
        struct text *address = vector_push(reader, &addresses, sizeof *address);
        const char *first = at;
        if (!address || !(at = read_scalar(reader, at, address, "an address")))
            return NULL;
        if (!listed)
            break;
        if (addresses.count == 1 && sl_is_list_word(&(struct sl_token){*address, address->data != first}))
            addresses = (struct vector){0};
    }
    agent->addresses = addresses.items;
    agent->address_count = addresses.count;
    return at + listed;
}

/* Reads what follows `agent-identifier`, up to and including its ')'. */
static const char *read_identifier(struct reader *reader, const char *at, struct vector *agents)
{
    struct acl_agent *agent = acl_add_agent(reader, at, agents, TEXT(""));
    if (!agent)
        return NULL;
    while (reader_sees(reader, at = reader_skip_gap(reader, at), ':')) {
        struct text slot, ignored;
        if (!(at = sl_read_name(reader, at, &slot)))
            return NULL;
        if (sl_is(slot, TEXT("addresses")))
            at = read_addresses(reader, at, agent);
        else
            at = read_expression(reader, at, sl_is(slot, TEXT("name")) ? &agent->name : &ignored);
        if (!at)
            return NULL;
    }
    return reader_sees(reader, at, ')') ? at + 1 : reader_expected(reader, at, ":name, :addresses or ')'");
}

/* A name, an (agent-identifier ...), or a list of either. */
static const char *read_agents(struct reader *reader, const char *at, struct vector *agents)
{
    struct sl_token head = {0};
    if (!reader_sees(reader, at, '(')) {
        at = read_scalar(reader, at, &head.text, "an agent");
        return at && acl_add_agent(reader, at, agents, head.text) ? at : NULL;
    }
    const char *after = at = reader_skip_space(reader, at + 1);
    if (!reader_sees(reader, at, '(') && !reader_sees(reader, at, ')') &&
        !(after = sl_read_token(reader, at, &head, "agent-identifier or set")))
        return NULL;
    if (sl_is(head.text, TEXT("agent-identifier")))
        return read_identifier(reader, after, agents);
    if (!reader_descend(reader, at))
        return NULL;
    for (at = sl_is_list_word(&head) ? after : at; !reader_sees(reader, at = reader_skip_space(reader, at), ')');)
        if (!(at = read_agents(reader, at, agents)))
            return NULL;
    reader_ascend(reader);
    return at + 1;
}

static const char *read_parameter(struct reader *reader, const char *at, struct acl_parts *parts)
{
    struct text name, value;
    if (!(at = sl_read_name(reader, at, &name)))
        return NULL;
    enum acl_role role = acl_classify(&name);
    if (role < ACL_CONTENT)
        return read_agents(reader, at, &parts->agents[role]);
    if (role == ACL_CONTENT)
        return read_content(reader, at, &parts->content);
    at = read_expression(reader, at, &value);
    return at && acl_add_parameter(reader, at, parts, name, value) ? at : NULL;
}

const char *acl_read_string(struct reader *reader, const char *at, struct acl_message *message)
{
    struct sl_token act;
    struct acl_parts parts = {0};
    if (!(at = sl_read_token(reader, reader_skip_space(reader, at + 1), &act, "an act, such as inform")))
        return NULL;
    if (!act.text.length)
        return reader_fail(reader, at, "the act is empty");
    while (reader_sees(reader, at = reader_skip_gap(reader, at), ':'))
        if (!(at = read_parameter(reader, at, &parts)))
            return NULL;
    if (!reader_sees(reader, at, ')'))
        return reader_expected(reader, at, "a parameter, such as :content, or ')'");
    message->representation = ACL_STRING;
    return acl_finish(reader, &parts, act.text, message) ? at + 1 : NULL;
}
