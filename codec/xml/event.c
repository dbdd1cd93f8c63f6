/* Any XML document as an event: the root is the type, and its attributes and children are the event's attributes. */
#include "codec/text_value.h"
#include "codec/xml/xml.h"

/* Only the root's members have a declaration. */
static bool add_spelt(struct reader *reader, struct vector *members, struct text name, struct text spelling,
                      const struct declaration *declaration)
{
    struct member *member = vector_push(reader, members, sizeof *member);
    if (member)
        *member = member_of(name, value_from_declared_text(spelling, declaration, name));
    return member;
}

static bool read_members(struct reader *reader, const struct xml_node *element, const struct declaration *declaration,
                         struct vector *members)
{
    for (const struct xml_node *attribute = element->attributes; attribute; attribute = attribute->next)
        if (!add_spelt(reader, members, attribute->name, attribute->text, declaration))
            return false;
    if (element->text.length && !add_spelt(reader, members, TEXT("value"), element->text, declaration))
        return false;
    for (const struct xml_node *child = element->children; child; child = child->next) {
        if (!child->attributes && !child->children) {
            if (!add_spelt(reader, members, child->name, child->text, declaration))
                return false;
            continue;
        }
        struct vector inner = {0};
        struct member *member =
            read_members(reader, child, NULL, &inner) ? vector_push(reader, members, sizeof *member) : NULL;
        if (!member)
            return false;
        *member = member_of(child->name, value_object(inner.items, inner.count));
    }
    return members_gather(reader, members);
}

/* Lists add levels and merge names, so the limits can be applied only to the finished value. */
static bool check_limits(struct reader *reader, const char *start, const struct value *value)
{
    if (value->kind < VALUE_LIST)
        return true;
    if (!reader_descend(reader, start))
        return false;
    bool is_object = value->kind == VALUE_OBJECT;
    if (is_object && __builtin_sub_overflow(reader->attributes_left, value->length, &reader->attributes_left))
        return reader_refuse(reader, REJECT_OVER_LIMIT, start, TOO_MANY_ATTRIBUTES, EVENT_MAX_ATTRIBUTES);
    for (uint32_t i = 0; i < value->length; i++)
        if (!check_limits(reader, start, is_object ? &value->members[i].value : &value->items[i]))
            return false;
    reader_ascend(reader);
    return true;
}

bool xml_make_event(struct reader *reader, const char *start, const struct xml_node *root,
                    const struct decoder *decoder, struct event *event)
{
    struct text type = decoder->forced_type.length ? decoder->forced_type : root->name;
    if (!type.length)
        return reader_refuse(reader, REJECT_NO_TYPE, start, "the root element has only a prefix for its name");
    struct vector members = {0};
    if (!read_members(reader, root, catalog_find(decoder->catalog, type), &members))
        return false;
    *event = (struct event){.type = type, .members = members.items, .member_count = members.count, .acl = decoder->acl};
    struct value whole = value_object(event->members, event->member_count);
    return check_limits(reader, start, &whole);
}
