/* Whatever this reader is not sure that libxml2 would accept and read in the same way, it leaves to libxml2. */
#include "codec/fipa/sl.h"
#include "codec/xml/xml.h"

#define MAX_NAME_BYTES 255

static ALWAYS_INLINE block name_stops(block bytes)
{
    block lower = bytes | 0x20;
    return ~(((lower >= 'a') & (lower <= 'z')) | ((bytes >= '-') & (bytes <= '9') & (bytes != '/')) | (bytes == '_'));
}

static ALWAYS_INLINE block text_stops(block bytes)
{
    return (bytes == '<') | (bytes == '&') | (bytes == ']') | (bytes < ' ');
}

static ALWAYS_INLINE block value_stops(block bytes)
{
    return (bytes == '"') | (bytes == '\'') | (bytes == '<') | (bytes == '&') | (bytes < ' ');
}

static ALWAYS_INLINE const char *skip_space(const struct reader *reader, const char *at)
{
    while (at < reader->end && UNLIKELY(*at <= ' ') && xml_is_space(*at))
        at++;
    return at;
}

size_t xml_named_entity(const char *at, const char *end, char *meant)
{
    static const char *const names[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&apos;"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_starts_with(text_between(at, end), text_of(names[i]))) {
            *meant = "<>&\"'"[i];
            return strlen(names[i]);
        }
    }
    return 0;
}

/* XML has no U+FFFE or U+FFFF. */
static const char *skip_multibyte(struct reader *reader, const char *at)
{
    const char *after = reader_skip_multibyte(reader, at);
    return after && !memmem(at, (size_t)(after - at), "\xef\xbf", 2) ? after : NULL;
}

static ALWAYS_INLINE const char *read_name(struct reader *reader, const char *at, struct xml_node **slot)
{
    const char *after = reader_scan(reader, at, name_stops);
    if (UNLIKELY((size_t)(after - at) - 1 >= MAX_NAME_BYTES || *at <= '9' || !reader->attributes_left--) ||
        UNLIKELY(!(*slot = arena_alloc(reader->arena, sizeof **slot))))
        return NULL;
    **slot = (struct xml_node){.name = text_between(at, after), .text = {at, 0}};
    return after;
}

static ALWAYS_INLINE const char *read_value(struct reader *reader, const char *at, struct text *value)
{
    if (reader->end - at < 2 || at[0] != '=' || (at[1] != '"' && at[1] != '\''))
        return NULL;
    const char *first = at + 2;
    for (at = first; (at = reader_scan(reader, at, value_stops)) < reader->end && UNLIKELY(*at != first[-1]);)
        if (!(at = *at == '"' || *at == '\'' ? at + 1 : *at & 0x80 ? skip_multibyte(reader, at) : NULL))
            return NULL;
    *value = text_between(first, at);
    return at < reader->end ? at + 1 : NULL;
}

/* Gives the position of the '>' or '/' that ends the tag. */
static ALWAYS_INLINE const char *read_attributes(struct reader *reader, const char *at, struct xml_node *element)
{
    struct xml_node **slot = &element->attributes;
    for (unsigned count = 0;; slot = &(*slot)->next) {
        const char *name = skip_space(reader, at);
        if (name == reader->end)
            return NULL;
        if (*name == '>' || *name == '/')
            return name;
        if (name == at || ++count > XML_MAX_ATTRIBUTES || !(at = read_name(reader, name, slot)) ||
            text_equal((*slot)->name, TEXT("xmlns")) || !(at = read_value(reader, at, &(*slot)->text)))
            return NULL;
        for (const struct xml_node *earlier = element->attributes; earlier != *slot; earlier = earlier->next)
            if (text_equal(earlier->name, (*slot)->name))
                return NULL;
    }
}

static bool expand_entities(struct reader *reader, struct text *text)
{
    char *first = arena_alloc(reader->arena, text->length), *out = first;
    if (!first)
        return false;
    for (const char *at = text->data, *end = at + text->length; at < end; out++) {
        size_t length = (*out = *at) == '&' ? xml_named_entity(at, end, out) : 1;
        if (!length)
            return false;
        at += length;
    }
    *text = text_between(first, out);
    return true;
}

/* Reads up to the next '<', or to the "]]>" that ends CDATA. The white space before `at` has been skipped. */
static const char *read_text(struct reader *reader, const char *at, bool in_cdata, struct text *text)
{
    const char *first = at, *first_return = NULL;
    bool has_entities = false;
    while ((at = reader_scan(reader, at, text_stops)) < reader->end) {
        bool ends_cdata = UNLIKELY(*at == ']') && reader_sees_text(reader, at, TEXT("]]>"));
        if (in_cdata ? ends_cdata : *at == '<') {
            *text = text_trim(text_between(first, at));
            if (first_return && first_return < text->data + text->length) /* XML would make it a line feed */
                return NULL;
            return !has_entities || expand_entities(reader, text) ? at : NULL;
        }
        has_entities |= *at == '&' && !in_cdata;
        if (*at == '\r' && !first_return)
            first_return = at;
        if (*at & 0x80)
            at = skip_multibyte(reader, at);
        else
            at = ends_cdata || (*at < ' ' && !xml_is_space(*at)) ? NULL : at + 1;
        if (!at)
            break;
    }
    return NULL;
}

static const char *read_element(struct reader *reader, const char *at, struct xml_node **slot);

/* Gives the position where the end tag should be. */
static ALWAYS_INLINE const char *read_inside(struct reader *reader, const char *at, struct xml_node *element)
{
    at = skip_space(reader, at);
    if (!reader_sees(reader, at, '<'))
        return read_text(reader, at, false, &element->text);
    if (UNLIKELY(reader_sees_text(reader, at, TEXT("<![CDATA[")))) {
        at = read_text(reader, skip_space(reader, at + 9), true, &element->text);
        return at ? skip_space(reader, at + 3) : NULL;
    }
    for (struct xml_node **slot = &element->children; reader->end - at > 1 && at[0] == '<' && at[1] != '/';) {
        if (sl_is(element->name, TEXT("content")) || !(at = read_element(reader, at, slot)))
            return NULL;
        at = skip_space(reader, at);
        slot = &(*slot)->next;
    }
    return at;
}

/* `at` is on the '<'. */
static const char *read_element(struct reader *reader, const char *at, struct xml_node **slot)
{
    if (UNLIKELY(!reader->levels_left) || !(at = read_name(reader, at + 1, slot)))
        return NULL;
    struct xml_node *element = *slot;
    if (!(at = read_attributes(reader, at, element)))
        return NULL;
    if (*at == '/')
        return reader_sees(reader, at + 1, '>') ? at + 2 : NULL;
    reader->levels_left--;
    at = read_inside(reader, at + 1, element);
    reader_ascend(reader);
    size_t length = element->name.length;
    if (!at || (size_t)(reader->end - at) < length + 3 || memcmp(at, "</", 2) != 0 ||
        !text_equal((struct text){at + 2, length}, element->name) || at[length + 2] != '>')
        return NULL;
    return at + length + 3;
}

/* Skips `name` and a quoted `value`, when they are there. Only "utf-8" may be in any case. */
static const char *skip_setting(struct reader *reader, const char *at, struct text name, struct text value)
{
    struct text found;
    const char *after = reader_sees_text(reader, at, name) ? read_value(reader, at + name.length, &found) : NULL;
    return after && (text_equal(found, value) || (value.data[0] == 'u' && sl_is(found, value))) ? after : at;
}

static const char *skip_word(const struct reader *reader, const char *at, bool is_path)
{
    while (at < reader->end && (xml_is_name_char(*at) || (is_path && (*at == '/' || *at == ':'))))
        at++;
    return at;
}

/* The usual declaration, and a DOCTYPE that only names a file. */
static NO_INLINE const char *skip_prolog(struct reader *reader, const char *at)
{
    if (reader_sees_text(reader, at, TEXT("<?xml"))) {
        const char *version = at + 5;
        if ((at = skip_setting(reader, version, TEXT(" version"), TEXT("1.0"))) == version)
            return NULL;
        at = skip_setting(reader, at, TEXT(" encoding"), TEXT("utf-8"));
        const char *after = skip_setting(reader, at, TEXT(" standalone"), TEXT("no"));
        at = skip_space(reader, after > at ? after : skip_setting(reader, at, TEXT(" standalone"), TEXT("yes")));
        if (!reader_sees_text(reader, at, TEXT("?>")))
            return NULL;
        at = skip_space(reader, at + 2);
    }
    if (!reader_sees_text(reader, at, TEXT("<!DOCTYPE ")))
        return at;
    if (!reader_sees_text(reader, at = skip_word(reader, at + 10, false), TEXT(" SYSTEM \"")) ||
        !reader_sees_text(reader, at = skip_word(reader, at + 9, true), TEXT("\">")))
        return NULL;
    return skip_space(reader, at + 2);
}

const char *xml_read_plain(struct reader *reader, const char *at, struct xml_node **root)
{
    uint32_t attributes_left = reader->attributes_left, levels_left = reader->levels_left;
    reader->attributes_left = XML_MAX_NODES;
    if (reader_sees(reader, at + 1, '?') || reader_sees(reader, at + 1, '!'))
        at = skip_prolog(reader, at);
    at = at && reader_sees(reader, at, '<') ? read_element(reader, at, root) : NULL;
    reader->attributes_left = attributes_left;
    reader->levels_left = levels_left;
    return at && !reader_sees_text(reader, reader_skip_space(reader, at), TEXT("<!--")) ? at : NULL;
}
