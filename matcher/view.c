#include "matcher/view.h"

static bool is_named(const void *item, const void *key)
{
    return text_equal(((const struct named_route *)item)->name, *(const struct text *)key);
}

struct routes view_undeclared_routes(const struct view *view, struct text type)
{
    const struct named_route *named = table_find(&view->by_name, hash_text(type), is_named, &type);
    return (struct routes){named ? &named->route : NULL, named != NULL};
}
