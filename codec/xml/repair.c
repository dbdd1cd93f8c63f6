/* One pass over a document before libxml2 sees it. It finds the document's end, applies the limits and mends what JADE
 * leaves unescaped. It keeps every line break, so that libxml2's line numbers are the sender's, and it leaves most
 * checking to libxml2. */
#include "base/charset.h"
#include "codec/fipa/sl.h"
#include "codec/xml/xml.h"

struct repair {
    struct reader *reader;
    struct buffer *out;
    bool is_latin1, may_be_acl;
    unsigned depth, nodes;
};

static const char *copy(struct repair *repair, const char *from, const char *to)
{
    buffer_add_text(repair->out, text_between(from, to));
    return to;
}

static void copy_escaped(struct repair *repair, char byte)
{
    if (byte == '<' || byte == '>' || byte == '&')
        buffer_add_string(repair->out, byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : "&amp;");
    else
        buffer_add_char(repair->out, byte);
}

/* The position after the next `closer`, or NULL. */
static const char *find_after(const struct reader *reader, const char *at, const char *closer)
{
    const char *found = memmem(at, (size_t)(reader->end - at), closer, strlen(closer));
    return found ? found + strlen(closer) : NULL;
}

static const char *copy_through(struct repair *repair, const char *at, size_t opener_length, const char *closer)
{
    const char *after = find_after(repair->reader, at + opener_length, closer);
    if (!after)
        return reader_fail(repair->reader, repair->reader->end, "'%s' is missing", closer);
    return copy(repair, at, after);
}

/* A sender may not have any other conversion module loaded from disk. */
static bool read_encoding(struct repair *repair, const char *at)
{
    struct reader *reader = repair->reader;
    const char *end = reader_sees_text(reader, at, TEXT("<?xml")) ? find_after(reader, at, "?>") : NULL;
    const char *first = end ? memmem(at, (size_t)(end - at), "encoding", 8) : NULL;
    if (!first || reader->converted)
        return true;
    for (first += 8; first < end && !xml_is_name_char(*first);)
        first++;
    struct text name = {first, 0};
    while (first + name.length < end && xml_is_name_char(first[name.length]))
        name.length++;
    repair->is_latin1 = text_is_among_caseless(name, "iso-8859-1 latin1");
    return repair->is_latin1 || text_is_among_caseless(name, "utf-8 utf8 us-ascii ascii") ||
           reader_refuse(reader, REJECT_BAD_XML, first, "the encoding '%.*s' is not read; send UTF-8",
                         EXCERPT_ARGS(name));
}

/* Leaves only its line breaks. */
static const char *drop_doctype(struct repair *repair, const char *at)
{
    buffer_add_char(repair->out, ' ');
    for (char quote = 0; at < repair->reader->end; at++) {
        if (*at == '\n')
            buffer_add_char(repair->out, '\n');
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = quote ? '\0' : *at;
        else if (!quote && *at == '>')
            return at + 1;
        else if (!quote && *at == '[')
            return reader_fail(repair->reader, at, "a DOCTYPE may not declare anything; write entities out in full");
    }
    return reader_expected(repair->reader, at, "the end of the DOCTYPE");
}

static struct text tag_name(const struct reader *reader, const char *at)
{
    const char *after = at;
    while (after < reader->end && (xml_is_name_char(*after) || *after == ':' || *after & 0x80))
        after++;
    return text_between(at, after);
}

/* XML would turn a tab or line break in an attribute into a space, making text that is nowhere in the message and that
 * the pre-filter would miss; so they become references. */
static const char *copy_tag(struct repair *repair, const char *at)
{
    struct reader *reader = repair->reader;
    unsigned attributes = 0;
    for (char quote = 0; at < reader->end; at++) {
        if (quote && *at != ' ' && xml_is_space(*at))
            buffer_printf(repair->out, "&#%d;", *at);
        else
            buffer_add_char(repair->out, *at);
        if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = quote ? '\0' : *at;
            attributes += !quote;
        } else if (!quote && *at == '>') {
            break;
        }
    }
    if (attributes > XML_MAX_ATTRIBUTES)
        return reader_reject(reader, REJECT_OVER_LIMIT, at, "an element has more than the limit of %d attributes",
                             XML_MAX_ATTRIBUTES);
    repair->nodes += attributes;
    return at < reader->end ? at + 1 : reader_expected(reader, at, "'>'");
}

static size_t reference_length(const struct reader *reader, const char *at)
{
    char meant;
    if (!reader_sees(reader, at + 1, '#'))
        return xml_named_entity(at, reader->end, &meant);
    bool is_hex = reader_sees(reader, at + 2, 'x');
    const char *first = at + 2 + is_hex, *digit = first;
    while (digit < reader->end && (is_hex ? hex_digit_value(*digit) >= 0 : ascii_is_digit(*digit)))
        digit++;
    return digit > first && reader_sees(reader, digit, ';') ? (size_t)(digit + 1 - at) : 0;
}

/* Whether `name` is at `at`, as the whole of a tag's name. */
static bool sees_name(const struct reader *reader, const char *at, struct text name)
{
    return text_equal(tag_name(reader, at), name);
}

static bool sees_end_tag(const struct reader *reader, const char *at, struct text name)
{
    return reader_sees_text(reader, at, TEXT("</")) && sees_name(reader, at + 2, name);
}

/* Content that is itself XML stays as it was written. Gives the position of the end tag. */
static const char *copy_markup_content(struct repair *repair, const char *at, struct text name)
{
    const struct reader *reader = repair->reader;
    bool in_inner_tag = false;
    for (size_t inner = 0; at < reader->end; copy_escaped(repair, *at++)) {
        if (sees_end_tag(reader, at, name) && !inner--)
            break;
        if (*at == '<') {
            in_inner_tag = sees_name(reader, at + 1, name);
        } else if (*at == '>' && in_inner_tag) {
            inner += at[-1] != '/';
            in_inner_tag = false;
        }
    }
    return at;
}

/* References keep their meaning, and so do CDATA and comments until a first quote shows that JADE wrote the content.
 * Any other '<' or '&' is text. Gives the position of the end tag. */
static const char *copy_content(struct repair *repair, const char *at, struct text name)
{
    const struct reader *reader = repair->reader;
    const char *first = reader_skip_space(reader, at);
    if (reader->end - first > 1 && *first == '<' && (ascii_is_letter(first[1]) || first[1] == '?'))
        return copy_markup_content(repair, at, name);
    bool has_quote = false, from_jade = false;
    while (at && at < reader->end && !sees_end_tag(reader, at, name)) {
        if (*at == '"' && !has_quote) {
            has_quote = true;
            from_jade = at[-1] == '\\';
        }
        size_t length = *at == '&' ? reference_length(reader, at) : 0;
        if (length)
            at = copy(repair, at, at + length);
        else if (!from_jade && reader_sees_text(reader, at, TEXT("<![CDATA[")))
            at = copy_through(repair, at, 9, "]]>");
        else if (!from_jade && reader_sees_text(reader, at, TEXT("<!--")))
            at = copy_through(repair, at, 4, "-->");
        else
            copy_escaped(repair, *at++);
    }
    return at;
}

static const char *copy_start_tag(struct repair *repair, const char *at)
{
    struct reader *reader = repair->reader;
    struct text name = tag_name(reader, at + 1);
    if (repair->depth == EVENT_MAX_DEPTH)
        return reader_reject(reader, REJECT_OVER_LIMIT, at, TOO_DEEP, EVENT_MAX_DEPTH);
    if (!name.length || ascii_is_digit(name.data[0]))
        return reader_expected(reader, at + 1, "an element's name (in text, write '<' as &lt;)");
    if (!repair->depth)
        repair->may_be_acl = xml_may_name_acl(xml_local_name(name));
    if (!(at = copy_tag(repair, at)))
        return NULL;
    if (++repair->nodes > XML_MAX_NODES)
        return reader_reject(reader, REJECT_OVER_LIMIT, at,
                             "there are more than the limit of %d elements and attributes", XML_MAX_NODES);
    if (at[-2] == '/')
        return at;
    repair->depth++;
    return repair->may_be_acl && sl_is(xml_local_name(name), TEXT("content")) ? copy_content(repair, at, name) : at;
}

/* Copies one tag, comment or other piece of markup, or one byte of text. */
static const char *copy_next(struct repair *repair, const char *at)
{
    struct reader *reader = repair->reader;
    if (at == reader->end)
        return reader_expected(reader, at, repair->depth ? "an end tag" : "an element");
    if (*at != '<')
        return copy(repair, at, at + 1);
    if (reader_sees_text(reader, at, TEXT("<!--")))
        return copy_through(repair, at, 4, "-->");
    if (reader_sees_text(reader, at, TEXT("<![CDATA[")))
        return copy_through(repair, at, 9, "]]>");
    if (reader_sees_text(reader, at, TEXT("<?")))
        return copy_through(repair, at, 2, "?>");
    if (!repair->nodes && reader_sees_text(reader, at, TEXT("<!DOCTYPE")))
        return drop_doctype(repair, at);
    if (!repair->depth || !reader_sees_text(reader, at, TEXT("</")))
        return copy_start_tag(repair, at);
    repair->depth--;
    return copy_through(repair, at, 2, ">");
}

const char *xml_repair(struct reader *reader, const char *at, struct buffer *out)
{
    struct repair repair = {reader, out};
    if (!read_encoding(&repair, at))
        return NULL;
    do
        at = copy_next(&repair, at);
    while (at && (repair.depth || !repair.nodes));
    for (const char *next; at && reader_sees_text(reader, next = reader_skip_space(reader, at), TEXT("<!--"));)
        at = copy_next(&repair, next);
    if (at && repair.is_latin1) {
        struct buffer latin1 = *out;
        *out = (struct buffer){.failed = latin1.failed};
        out->failed |= !charset_decode_often(buffer_text(&latin1), "ISO-8859-1", out, reader->error);
        buffer_free(&latin1);
    }
    return at;
}
