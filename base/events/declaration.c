#include "base/events/declaration.h"

const char *field_kind_name(enum field_kind kind)
{
    static const char *const names[] = {"int", "number", "string", "bool"};
    return names[kind];
}

int declaration_find_field(const struct declaration *declaration, struct text name, uint32_t guess)
{
    if (guess < declaration->field_count && text_equal(declaration->fields[guess].name, name))
        return (int)guess;
    for (uint32_t i = 0; i < declaration->field_count; i++)
        if (text_equal(declaration->fields[i].name, name))
            return (int)i;
    return -1;
}

bool declaration_is_a(const struct declaration *type, const struct declaration *ancestor)
{
    for (; type; type = type->parent)
        if (type->current == ancestor->current)
            return true;
    return false;
}

bool fields_equal(const struct field *a, const struct field *b, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (a[i].kind != b[i].kind || !text_equal(a[i].name, b[i].name))
            return false;
    return true;
}

bool declaration_source_equal(const struct declaration_source *a, const struct declaration_source *b)
{
    return text_equal(a->name, b->name) && text_equal(a->alias, b->alias) && text_equal(a->parent, b->parent) &&
           a->field_count == b->field_count && fields_equal(a->fields, b->fields, a->field_count) &&
           text_equal(a->layout, b->layout) && a->table == b->table;
}
