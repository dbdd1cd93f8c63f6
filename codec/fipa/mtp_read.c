/* Reads the envelope, and brings the message into UTF-8. */
#include "codec/fipa/acl_internal.h"
#include "codec/fipa/mime.h"
#include "codec/xml/xml.h"

#include "base/charset.h"
#include "base/number.h"

#include <stdio.h>

/* Once a document is in UTF-8, the encoding that it declares is wrong. */
static struct text without_declaration(struct text xml)
{
    const char *close = text_starts_with(xml, TEXT("<?xml ")) ? memmem(xml.data, xml.length, "?>", 2) : NULL;
    return close ? text_trim(text_between(close + 2, xml.data + xml.length)) : xml;
}

static bool transcode(struct text *bytes, struct text charset, struct arena *arena, struct error *error)
{
    if (!charset.length || sl_is(charset, TEXT("utf-8")) || sl_is(charset, TEXT("us-ascii")))
        return true;
    char name[64];
    snprintf(name, sizeof name, "%.*s", EXCERPT_ARGS(charset));
    size_t size = LESSER(4 * bytes->length + 64, ACL_MAX_BYTES);
    struct buffer out = buffer_fixed(arena_alloc(arena, size), size);
    if (out.data && !(charset_check(charset, error) && charset_decode(*bytes, name, &out, error)))
        return error_set_code(error, REJECT_BAD_ACL, "the payload-encoding '%s' is not known; send UTF-8", name);
    if (!out.data || out.failed)
        return error_set_code(error, REJECT_OVER_LIMIT, "the ACL message is longer than the limit of %zu MiB in UTF-8",
                              ACL_MAX_BYTES / MIB);
    size_t valid = utf8_valid_length(buffer_text(&out));
    *bytes = without_declaration(text_trim(buffer_text(&out)));
    return valid == out.length ||
           error_set_code(error, REJECT_BAD_ACL, "byte %zu of the message is not %s, which its envelope says it is",
                          valid, name);
}

/* JADE writes an envelope in Latin-1 and has no way to say so, and escapes nothing. */
static bool repair_envelope(struct text *xml, struct arena *arena, struct error *error)
{
    if (!utf8_valid(*xml) && !transcode(xml, TEXT("ISO-8859-1"), arena, error))
        return false;
    if (!memchr(xml->data, '&', xml->length))
        return true;
    size_t size = xml->length * TEXT("&amp;").length;
    char *room = arena_alloc(arena, size), meant;
    if (!room)
        return error_set_code(error, REJECT_OVER_LIMIT, ARENA_FULL, arena->capacity / KIB);
    struct buffer out = buffer_fixed(room, size);
    for (const char *at = xml->data, *end = at + xml->length; at < end; at++) {
        buffer_add_char(&out, *at);
        if (*at == '&' && !(end - at > 1 && at[1] == '#') && !xml_named_entity(at, end, &meant))
            buffer_add_string(&out, "amp;");
    }
    *xml = buffer_text(&out);
    return true;
}

static int64_t index_of(const struct xml_node *params)
{
    struct value index;
    for (const struct xml_node *attribute = params->attributes; attribute; attribute = attribute->next)
        if (sl_is(attribute->name, TEXT("index")) && number_parse(attribute->text, &index) && index.kind == VALUE_INT)
            return index.integer;
    return 0;
}

/* Each platform on the way may add <params>, and the one with the highest index has the last word. */
static const struct xml_node *find_field(const struct xml_node *envelope, const char *field)
{
    const struct xml_node *found = NULL;
    int64_t highest = 0;
    for (const struct xml_node *params = envelope->children; params; params = params->next) {
        const struct xml_node *node = sl_is(params->name, TEXT("params")) ? params->children : NULL;
        while (node && !sl_is(node->name, text_of(field)))
            node = node->next;
        if (node && (!found || index_of(params) >= highest)) {
            found = node;
            highest = index_of(params);
        }
    }
    return found;
}

static struct text field_text(const struct xml_node *envelope, const char *field)
{
    const struct xml_node *node = find_field(envelope, field);
    return node ? node->text : TEXT("");
}

/* Leaves `agent` alone when the field names none. */
static bool read_agent(struct reader *reader, const struct xml_node *envelope, const char *field,
                       struct acl_agent *agent)
{
    const struct xml_node *node = find_field(envelope, field);
    struct vector agents = {0};
    if (node && !acl_read_xml_agents(reader, node, &agents))
        return false;
    if (agents.count)
        *agent = *(const struct acl_agent *)agents.items;
    return true;
}

static const struct xml_node *read_envelope(struct text xml, struct arena *arena, struct mtp_message *mtp,
                                            struct error *error)
{
    text_take(&xml, BYTE_ORDER_MARK);
    xml = text_trim(xml);
    if (xml.length > MTP_MAX_ENVELOPE_BYTES) {
        error_format(error, REJECT_OVER_LIMIT, "it is longer than the limit of %zu KiB", MTP_MAX_ENVELOPE_BYTES / KIB);
        return NULL;
    }
    if (!repair_envelope(&xml, arena, error))
        return NULL;
    struct reader reader;
    reader_init(&reader, xml, REJECT_BAD_XML, arena, error);
    if (!text_starts_with(xml, TEXT("<")))
        return reader_expected(&reader, xml.data, "<envelope>");
    struct xml_node *root;
    const char *resume;
    if (!xml_read_plain(&reader, xml.data, &root) && !xml_read_any(&reader, xml.data, &root, &resume))
        return NULL;
    if (!sl_is(root->name, TEXT("envelope")))
        return reader_fail(&reader, xml.data, "the first part must be <envelope>, not <%.*s>",
                           EXCERPT_ARGS(root->name));
    bool read = read_agent(&reader, root, "to", &mtp->to) && read_agent(&reader, root, "intended-receiver", &mtp->to) &&
                read_agent(&reader, root, "from", &mtp->from);
    return read ? root : NULL;
}

bool mtp_read(struct text type, struct text body, struct arena *arena, struct mtp_message *mtp, struct error *error)
{
    *mtp = (struct mtp_message){0};
    struct mime_part parts[2];
    if (!mtp_split(type, body, parts, error))
        return false;
    const struct xml_node *envelope = read_envelope(parts[0].body, arena, mtp, error);
    if (!envelope) {
        *mtp = (struct mtp_message){0};
        return error_wrap(error, "the envelope");
    }
    /* The part's own type says nothing: JADE calls everything application/text. */
    struct text representation = field_text(envelope, "acl-representation");
    if (representation.length && !sl_is(representation, TEXT(MTP_STRING_REPRESENTATION)) &&
        !sl_is(representation, TEXT(MTP_XML_REPRESENTATION)))
        return error_set_code(error, REJECT_BAD_ACL,
                              "the acl-representation '%.*s' is not taken; send " MTP_STRING_REPRESENTATION
                              " or " MTP_XML_REPRESENTATION,
                              EXCERPT_ARGS(representation));
    struct text charset = field_text(envelope, "payload-encoding");
    mtp->payload = parts[1].body;
    return transcode(&mtp->payload, charset.length ? charset : mime_parameter(parts[1].type, TEXT("charset")), arena,
                     error);
}
