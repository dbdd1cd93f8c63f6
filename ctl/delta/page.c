#include "ctl/delta/page.h"

#include "base/charset.h"
#include "base/scope.h"
#include "base/utf8.h"

#include <libxml/HTMLparser.h>
#include <stdio.h>

struct reading {
    struct page_links *page;
    char charset[CHARSET_NAME_MAX_BYTES + 1]; /* that the page declares */
    bool has_base, in_link;
    struct buffer text, alternative; /* of the open link, and of its images */
};

static const char *attribute(const xmlChar **attributes, const char *name)
{
    for (; attributes && attributes[0]; attributes += 2)
        if (strcmp((const char *)attributes[0], name) == 0)
            return attributes[1] ? (const char *)attributes[1] : "";
    return NULL;
}

/* One space for each run of white space, and none at the start. */
static void add_words(struct buffer *out, struct text text)
{
    for (size_t i = 0; i < text.length && out->length <= PAGE_MAX_LABEL_BYTES; i++) {
        bool no_break_space = text_starts_with(text_after(text, i), TEXT("\xc2\xa0"));
        i += no_break_space;
        if (!no_break_space && !ascii_is_space(text.data[i]))
            buffer_add_char(out, text.data[i]);
        else if (out->length && out->data[out->length - 1] != ' ')
            buffer_add_char(out, ' ');
    }
}

static void end_link(struct reading *reading)
{
    if (!reading->in_link)
        return;
    struct text label = buffer_text(reading->text.length ? &reading->text : &reading->alternative);
    label.length = LESSER(label.length, PAGE_MAX_LABEL_BYTES);
    label.length = utf8_valid_length(label);
    buffer_add_text(&reading->page->links, text_trim(label));
    buffer_add_char(&reading->page->links, '\0');
    reading->text.length = reading->alternative.length = 0;
    reading->in_link = false;
}

/* `text`, which may be NULL, has the name after the word `after`. */
static void note_charset(struct reading *reading, const char *text, const char *after)
{
    const char *name = text ? strcasestr(text, after) : NULL;
    if (!name || reading->charset[0])
        return;
    name += strlen(after);
    name += strspn(name, " =\"'");
    snprintf(reading->charset, sizeof reading->charset, "%.*s", (int)strcspn(name, " ;\"'/"), name);
}

static void take_instruction(void *context, const xmlChar *target, const xmlChar *data)
{
    if (strcmp((const char *)target, "xml") == 0)
        note_charset(context, (const char *)data, "encoding");
}

static bool is_among(const xmlChar *element, const char *names)
{
    return text_is_among(text_of((const char *)element), names);
}

static void part_words(struct reading *reading, const xmlChar *element)
{
    if (reading->in_link && is_among(element, "br p div li h1 h2 h3 h4 h5 h6"))
        add_words(&reading->text, TEXT(" "));
}

static void start_element(void *context, const xmlChar *element, const xmlChar **attributes)
{
    struct reading *reading = context;
    const char *href = attribute(attributes, "href"), *alternative = attribute(attributes, "alt");
    part_words(reading, element);
    if (is_among(element, "a area")) {
        end_link(reading);
        if (href)
            buffer_add(&reading->page->links, href, strlen(href) + 1);
        reading->in_link = href;
    } else if (href && !reading->has_base && is_among(element, "base")) {
        buffer_add_string(&reading->page->base, href);
        reading->has_base = true;
    } else if (is_among(element, "meta")) {
        note_charset(reading, attribute(attributes, "charset"), "");
        note_charset(reading, attribute(attributes, "http-equiv") ? attribute(attributes, "content") : NULL, "charset");
    }
    if (reading->in_link && alternative) {
        add_words(&reading->alternative, text_of(alternative));
        add_words(&reading->alternative, TEXT(" "));
    }
}

static void end_element(void *context, const xmlChar *element)
{
    part_words(context, element);
    if (is_among(element, "a area"))
        end_link(context);
}

static void take_text(void *context, const xmlChar *text, int length)
{
    struct reading *reading = context;
    if (reading->in_link)
        add_words(&reading->text, (struct text){(const char *)text, (size_t)length});
}

static void skip_script(UNUSED void *context, UNUSED const xmlChar *text, UNUSED int length)
{
}

/* Events, not a tree: a tree has a limit on depth that unclosed tags soon reach. */
static bool parse(struct text utf8, struct reading *reading, struct error *error)
{
    buffer_clear(&reading->page->links);
    buffer_clear(&reading->page->base);
    reading->has_base = false;
    if (!utf8.length)
        return true;
    htmlParserCtxtPtr parser = htmlNewParserCtxt();
    if (!parser)
        return error_no_memory(error);
    *parser->sax = (htmlSAXHandler){.startElement = start_element,
                                    .endElement = end_element,
                                    .characters = take_text,
                                    .ignorableWhitespace = take_text,
                                    .processingInstruction = take_instruction,
                                    .cdataBlock = skip_script};
    parser->userData = reading;
    xmlFreeDoc(htmlCtxtReadMemory(parser, utf8.data, (int)utf8.length, NULL, "UTF-8",
                                  HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING |
                                      XML_PARSE_HUGE));
    bool stopped = parser->errNo == XML_ERR_NO_MEMORY;
    htmlFreeParserCtxt(parser);
    end_link(reading);
    return !(stopped || reading->page->links.failed || reading->page->base.failed || reading->text.failed ||
             reading->alternative.failed) ||
           error_no_memory(error);
}

/* libxml2 would stop at the first bad byte or NUL, and lose the links after it. */
static bool convert_and_parse(struct text html, const char *charset, struct reading *reading, struct error *error)
{
    SCOPED(buffer) text = {0}, repaired = {0};
    bool known = charset_decode(html, charset, &text, error) ||
                 error_set(error, "the character set '%s' is unknown; name the right one with --charset", charset);
    size_t valid = utf8_valid_length(buffer_text(&text));
    reading->page->bad_line = valid < text.length;
    for (size_t i = 0; i < text.length; i++) {
        reading->page->bad_line += i < valid && valid < text.length && text.data[i] == '\n';
        text.data[i] = text.data[i] ? text.data[i] : ' ';
    }
    utf8_write_repaired(&repaired, buffer_text(&text));
    return known &&
           (text.failed || repaired.failed ? error_no_memory(error) : parse(buffer_text(&repaired), reading, error));
}

/* What the HTML standard takes some names to mean, or NULL for UTF-8. A page that can be read as ASCII is not UTF-16.
 */
static const char *standard_charset(const char *declared)
{
    static const char *const meanings[][2] = {
        {"", NULL},
        {"utf-8", NULL},
        {"utf-16", NULL},
        {"iso-8859-1", "CP1252"},
        {"latin1", "CP1252"},
        {"us-ascii", "CP1252"},
        {"shift_jis", "CP932"},
        {"gb2312", "GB18030"},
        {"ks_c_5601-1987", "CP949"},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (strcasecmp(declared, meanings[i][0]) == 0)
            return meanings[i][1];
    return declared;
}

bool page_read(struct text html, const char *charset, struct page_links *page, struct error *error)
{
    if (html.length > PAGE_MAX_BYTES)
        return error_set(error, "the page is over the limit of %zu MiB", PAGE_MAX_BYTES / MIB);
    struct reading reading = {page};
    bool read = convert_and_parse(html, charset, &reading, error);
    const char *declared = charset ? NULL : standard_charset(reading.charset);
    read = read && (!declared || convert_and_parse(html, declared, &reading, error));
    buffer_free(&reading.text);
    buffer_free(&reading.alternative);
    return read;
}

void page_links_free(struct page_links *page)
{
    buffer_free(&page->base);
    buffer_free(&page->links);
}
