#include "ctl/recovery/type_history.h"

bool type_history_load(struct type_history *types, struct store *store, struct error *error)
{
    return store_get_catalog_marks(store, &types->marks, error);
}

void type_history_free(struct type_history *types)
{
    buffer_free(&types->marks);
    catalog_free(types->built);
}

/* The marks on either side of a generation. */
static void find_marks(const struct type_history *types, uint32_t generation, struct catalog_mark *last,
                       struct catalog_mark *next)
{
    const struct catalog_mark *marks = (const struct catalog_mark *)types->marks.data;
    size_t count = types->marks.length / sizeof *marks, passed = 0;
    while (passed < count && marks[passed].generation <= generation)
        passed++;
    *last = passed ? marks[passed - 1] : (struct catalog_mark){0};
    *next = passed < count ? marks[passed] : (struct catalog_mark){UINT32_MAX};
}

uint32_t type_history_last_change(const struct type_history *types, uint32_t generation)
{
    struct catalog_mark last, next;
    find_marks(types, generation, &last, &next);
    return last.generation;
}

uint32_t type_history_next_change(const struct type_history *types, uint32_t generation)
{
    struct catalog_mark last, next;
    find_marks(types, generation, &last, &next);
    return next.generation;
}

static bool add_later_types(struct type_history *types, size_t count)
{
    struct error conflict;
    for (size_t i = count; i < catalog_count(types->newest); i++) {
        const struct declaration *later = catalog_at(types->newest, i);
        bool wanted = !later->layout && !later->source.table && later->current == later &&
                      (i >= types->stored_count || !catalog_find(types->built, later->source.name));
        if (wanted && !catalog_declare(types->built, &later->source, &conflict))
            return false;
    }
    return true;
}

/* A layout never reads what came before it, since no repeats were told apart by it then. */
static bool adds_layout(const struct catalog *catalog, size_t from)
{
    while (from < catalog_count(catalog) && !catalog_at(catalog, from)->layout)
        from++;
    return from < catalog_count(catalog);
}

const struct catalog *type_history_at(struct type_history *types, uint32_t generation, struct error *error)
{
    struct catalog_mark last, next;
    find_marks(types, generation, &last, &next);
    if (last.count >= types->stored_count && !adds_layout(types->newest, last.count))
        return types->newest;
    catalog_free(types->built);
    types->built = catalog_copy(NULL, error);
    for (size_t i = 0; types->built && i < last.count; i++)
        if (!catalog_declare(types->built, &catalog_at(types->newest, i)->source, error))
            return NULL;
    /* A later type can conflict with the old ones, by having taken over an alias. */
    return types->built && types->hindsight && !add_later_types(types, last.count) ? types->newest : types->built;
}
