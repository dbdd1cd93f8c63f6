#include "base/scope.h"
#include "base/utf8.h"
#include "codec/xml/xml.h"

#include <libxml/parser.h>
#include <pthread.h>

#define PARSE_OPTIONS                                                                                                  \
    (XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_IGNORE_ENC | XML_PARSE_NOCDATA)

static struct text text_of_xml(const xmlChar *string)
{
    return string ? text_of((const char *)string) : TEXT("");
}

/* The text nodes among `first` and those after it; comments may have split them. */
static bool join_text(struct reader *reader, const xmlNode *first, struct text *text)
{
    size_t length = 0;
    for (const xmlNode *node = first; node; node = node->next)
        length += node->type == XML_TEXT_NODE ? text_of_xml(node->content).length : 0;
    char *room = reader_alloc(reader, length);
    if (!room)
        return false;
    *text = (struct text){room, length};
    for (const xmlNode *node = first; node; node = node->next) {
        struct text part = node->type == XML_TEXT_NODE ? text_of_xml(node->content) : TEXT("");
        room = mempcpy(room, part.data, part.length);
    }
    return true;
}

static struct xml_node *make_node(struct reader *reader, const xmlChar *full_name)
{
    struct text name = xml_local_name(text_of_xml(full_name));
    struct xml_node *node = reader_alloc(reader, sizeof *node + name.length);
    if (node)
        *node = (struct xml_node){.name = {memcpy(node + 1, name.data, name.length), name.length}, .text = TEXT("")};
    return node;
}

/* Such as xsi:schemaLocation. In an ACL message, no attribute with a namespace is a parameter. */
static bool is_for_tools(const xmlAttr *attribute, bool in_acl)
{
    return attribute->ns &&
           (in_acl || text_equal(text_of_xml(attribute->ns->href), TEXT("http://www.w3.org/2001/XMLSchema-instance")));
}

static struct xml_node *convert(struct reader *reader, const xmlNode *source, bool in_acl)
{
    struct xml_node *element = make_node(reader, source->name);
    if (!element)
        return NULL;
    struct xml_node **slot = &element->attributes;
    for (const xmlAttr *attribute = source->properties; attribute; attribute = attribute->next) {
        if (is_for_tools(attribute, in_acl))
            continue;
        if (!(*slot = make_node(reader, attribute->name)) || !join_text(reader, attribute->children, &(*slot)->text))
            return NULL;
        slot = &(*slot)->next;
    }
    slot = &element->children;
    for (const xmlNode *child = source->children; child; child = child->next) {
        if (child->type != XML_ELEMENT_NODE)
            continue;
        if (!(*slot = convert(reader, child, in_acl)))
            return NULL;
        slot = &(*slot)->next;
    }
    if (!element->children && !join_text(reader, source->children, &element->text))
        return NULL;
    element->text = text_trim(element->text);
    return element;
}

/* Keeps the first fatal error, since the later ones follow from it. */
static void keep_error(void *context, xmlError *problem)
{
    struct error *error = ((xmlParserCtxt *)context)->_private;
    struct text cause = text_trim(text_of(problem->message ? problem->message : "not well formed"));
    if (problem->level == XML_ERR_FATAL && !error->code)
        error_format(error, REJECT_BAD_XML, "line %d: %.*s", problem->line, (int)LESSER(cause.length, 200), cause.data);
}

static bool parse(struct reader *reader, const char *start, struct text repaired, struct xml_node **root)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser)
        return error_set_code(reader->error, REJECT_OVER_LIMIT, "out of memory");
    struct error problem = {.message = "not well formed"};
    parser->_private = &problem;
    parser->sax->serror = (xmlStructuredErrorFunc)keep_error; /* libxml2 2.12 made its second parameter const */
    xmlDoc *document = xmlCtxtReadMemory(parser, repaired.data, (int)repaired.length, NULL, NULL, PARSE_OPTIONS);
    const xmlNode *element = document ? xmlDocGetRootElement(document) : NULL;
    *root = element ? convert(reader, element, xml_may_name_acl(xml_local_name(text_of_xml(element->name)))) : NULL;
    if (!element)
        reader_report(reader, REJECT_BAD_XML, start, "%s", problem.message);
    xmlFreeDoc(document);
    xmlFreeParserCtxt(parser);
    return *root != NULL;
}

/* libxml2 would guess another encoding from a NUL, and stop at it. */
static bool check_bytes(struct reader *reader, struct text original, const struct buffer *repaired)
{
    const char *nul = memchr(original.data, '\0', original.length);
    if (nul)
        return reader_refuse(reader, REJECT_BAD_XML, nul, "XML cannot hold a NUL byte; send UTF-8, not UTF-16");
    if (repaired->failed)
        return error_set_code(reader->error, REJECT_OVER_LIMIT, "out of memory");
    return utf8_valid(buffer_text(repaired)) || reader_check_utf8(reader, original);
}

const char *xml_read_any(struct reader *reader, const char *at, struct xml_node **root, const char **resume)
{
    SCOPED(buffer) repaired = {0};
    const char *after = *resume = xml_repair(reader, at, &repaired);
    bool read = after && check_bytes(reader, text_between(at, after), &repaired) &&
                parse(reader, at, buffer_text(&repaired), root);
    return read ? after : NULL;
}
