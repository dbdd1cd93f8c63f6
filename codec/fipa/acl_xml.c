/* Reads an ACL message from the tree of either XML dialect. */
#include "codec/fipa/acl_internal.h"
#include "codec/xml/xml.h"

struct walk {
    struct reader *reader;
    const char *start; /* of the document, for errors */
    struct acl_parts parts;
    struct text act;
};

static ALWAYS_INLINE const struct xml_node *find_attribute(const struct xml_node *element, struct text name)
{
    const struct xml_node *attribute = element->attributes;
    while (attribute && !sl_is(attribute->name, name))
        attribute = attribute->next;
    return attribute;
}

/* The text of a node; or, when it has none, of its attribute `name`. */
static ALWAYS_INLINE struct text text_or_attribute(const struct xml_node *node, struct text name)
{
    const struct xml_node *attribute = node->text.length ? NULL : find_attribute(node, name);
    return attribute ? attribute->text : node->text;
}

static bool read_addresses(struct walk *walk, const struct xml_node *list, struct acl_agent *agent)
{
    struct vector addresses = {0};
    for (const struct xml_node *url = list->children; url; url = url->next) {
        struct text *address = vector_push(walk->reader, &addresses, sizeof *address);
        if (!address)
            return false;
        *address = text_or_attribute(url, TEXT("href"));
    }
    agent->addresses = addresses.items;
    agent->address_count = addresses.count;
    return true;
}

/* A name as text or as an attribute, or any number of <name> and <agent-identifier> elements. */
static bool read_agents(struct walk *walk, const struct xml_node *node, struct vector *agents)
{
    struct text name = text_or_attribute(node, TEXT("name"));
    struct acl_agent *agent = NULL;
    if (name.length && !(agent = acl_add_agent(walk->reader, walk->start, agents, name)))
        return false;
    for (const struct xml_node *child = node->children; child; child = child->next) {
        if (sl_is(child->name, TEXT("name"))) {
            name = text_or_attribute(child, find_attribute(child, TEXT("id")) ? TEXT("id") : TEXT("refid"));
            if (!(agent = acl_add_agent(walk->reader, walk->start, agents, name)))
                return false;
        } else if (sl_is(child->name, TEXT("agent-identifier"))) {
            agent = NULL;
            if (!read_agents(walk, child, agents))
                return false;
        } else if (agent && sl_is(child->name, TEXT("addresses")) && !read_addresses(walk, child, agent)) {
            return false;
        }
    }
    return true;
}

bool acl_read_xml_agents(struct reader *reader, const struct xml_node *node, struct vector *agents)
{
    return read_agents(&(struct walk){reader, reader->start}, node, agents);
}

bool acl_quotes_are_escaped(struct text content)
{
    bool found = false;
    for (const char *quote; content.length && (quote = memchr(content.data, '"', content.length)); found = true) {
        if (quote == content.data || quote[-1] != '\\')
            return false;
        content = text_between(quote + 1, content.data + content.length);
    }
    return found;
}

/* `node` is an element, or an attribute of the message. */
static bool read_parameter(struct walk *walk, const struct xml_node *node)
{
    struct text name = node->name;
    const struct xml_node *given_name = sl_is(name, TEXT("user-defined")) ? find_attribute(node, TEXT("href")) : NULL;
    if (given_name)
        name = given_name->text;
    enum acl_role role = acl_classify(&name);
    if (role < ACL_CONTENT)
        return read_agents(walk, node, &walk->parts.agents[role]);
    if (role == ACL_CONTENT) {
        walk->parts.content = node->text;
        return !acl_quotes_are_escaped(node->text) || sl_unescape(walk->reader, &walk->parts.content);
    }
    struct text value = given_name
                            ? node->text
                            : text_or_attribute(node, text_equal(name, TEXT("reply-by")) ? TEXT("time") : TEXT("href"));
    return acl_add_parameter(walk->reader, walk->start, &walk->parts, name, value);
}

static bool is_wrapper(const struct xml_node *element)
{
    return sl_is(element->name, TEXT("messageparameter")) || sl_is(element->name, TEXT("fipa-message"));
}

/* Both dialects come to the same thing once the paper's wrappers are seen through. */
static bool read_parameters(struct walk *walk, const struct xml_node *element)
{
    if (sl_is(element->name, TEXT("fipa-message")))
        walk->act = element->text;
    for (const struct xml_node *attribute = element->attributes; attribute; attribute = attribute->next) {
        if (sl_is(attribute->name, TEXT("act")))
            walk->act = attribute->text;
        else if (!read_parameter(walk, attribute))
            return false;
    }
    for (const struct xml_node *child = element->children; child; child = child->next) {
        if (!(is_wrapper(child) ? read_parameters(walk, child) : read_parameter(walk, child)))
            return false;
    }
    return true;
}

bool acl_is_xml_message(const struct xml_node *root)
{
    if (!sl_is(root->name, TEXT("message")))
        return sl_is(root->name, TEXT("fipa-message"));
    for (const struct xml_node *child = root->children; child; child = child->next)
        if (is_wrapper(child))
            return true;
    const struct xml_node *act = find_attribute(root, TEXT("act"));
    return act && acl_is_act(act->text);
}

bool acl_from_xml(struct reader *reader, const char *start, const struct xml_node *root, struct acl_message *message)
{
    struct walk walk = {reader, start};
    if (!read_parameters(&walk, root))
        return false;
    if (!walk.act.length)
        return reader_refuse(reader, REJECT_BAD_XML, start,
                             "the message has no act; send <fipa-message act=\"inform\">");
    message->representation = sl_is(root->name, TEXT("fipa-message")) ? ACL_FIPA_XML : ACL_PAPER_XML;
    return acl_finish(reader, &walk.parts, walk.act, message);
}

const char *acl_read_xml(struct reader *reader, const char *at, struct acl_message *message, const char **resume,
                         uint64_t *slow_count)
{
    struct xml_node *root;
    if (!xml_read(reader, at, &root, resume, slow_count))
        return NULL;
    if (!acl_is_xml_message(root))
        return reader_fail(reader, at, "<%.*s> is not an ACL message; send <fipa-message act=\"inform\">",
                           EXCERPT_ARGS(root->name));
    return acl_from_xml(reader, at, root, message) ? *resume : NULL;
}
