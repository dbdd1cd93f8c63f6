/* A small XML document as a tree in an arena; private to codec/. Two readers make the same tree: a fast one for plain
 * documents, and libxml2 for the rest. Under a root that could be an ACL message, both take what is inside
 * a <content> element as text, however JADE wrote it. */
#pragma once

#include "codec/fipa/sl.h"

#define XML_MAX_NODES 16384   /* elements and attributes */
#define XML_MAX_ATTRIBUTES 64 /* of one element */

/* An element or an attribute. */
struct xml_node {
    struct text name; /* without a namespace prefix */
    struct text text; /* an element's is trimmed, and empty when it has children */
    struct xml_node *attributes, *children, *next;
};

/* Each reads the document that starts at `at`, and returns its end. */

/* NULL says only that the document is not plain; the error means nothing. */
const char *xml_read_plain(struct reader *reader, const char *at, struct xml_node **root);

/* Calls malloc. Never loads a DTD, an entity or a URL. When it fails, `*resume` is the document's end or NULL. */
const char *xml_read_any(struct reader *reader, const char *at, struct xml_node **root, const char **resume);

/* The first of those if it can, and else the second, which it counts. `*resume` is the document's end, even after a
 * failure if that is known. */
static ALWAYS_INLINE bool xml_read(struct reader *reader, const char *at, struct xml_node **root, const char **resume,
                                   uint64_t *slow_count)
{
    size_t mark = reader->arena->used;
    if (LIKELY(*resume = xml_read_plain(reader, at, root)))
        return true;
    arena_rewind(reader->arena, mark);
    ++*slow_count;
    return xml_read_any(reader, at, root, resume);
}

/* The event is yet to be conformed. `start` is for errors. */
bool xml_make_event(struct reader *reader, const char *start, const struct xml_node *root,
                    const struct decoder *decoder, struct event *event);

static inline bool xml_may_name_acl(struct text root_name)
{
    return sl_is(root_name, TEXT("fipa-message")) || sl_is(root_name, TEXT("message"));
}

/* Copies the document as libxml2 should see it: in UTF-8, with no DOCTYPE, and with <content> escaped. */
const char *xml_repair(struct reader *reader, const char *at, struct buffer *out);

static inline bool xml_is_name_char(char c)
{
    return ascii_is_letter(c) || ascii_is_digit(c) || c == '-' || c == '_' || c == '.';
}

static inline bool xml_is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static inline struct text xml_local_name(struct text name)
{
    const char *colon = memrchr(name.data, ':', name.length);
    return colon ? text_between(colon + 1, name.data + name.length) : name;
}

/* When one of XML's five named entities is at `at`, its length; otherwise 0. */
size_t xml_named_entity(const char *at, const char *end, char *meant);
