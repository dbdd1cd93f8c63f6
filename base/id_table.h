/* A table (base/table.h) of structs whose first member is a uint64_t, by which they are found. */
#pragma once

#include "base/hash.h"
#include "base/table.h"

#include <stdlib.h>

static inline bool id_table_has_id(const void *item, const void *id)
{
    return *(const uint64_t *)item == *(const uint64_t *)id;
}

static inline void *id_table_find(const struct table *table, uint64_t id)
{
    return table_find(table, hash_word(id), id_table_has_id, &id);
}

static inline bool id_table_add(struct table *table, void *item)
{
    return table_add(table, hash_word(*(const uint64_t *)item), item);
}

static inline void id_table_remove(struct table *table, const void *item)
{
    table_remove(table, hash_word(*(const uint64_t *)item), item);
}

/* For a table that owns its items: frees them too. */
static inline void id_table_free_all(struct table *table)
{
    void *item;
    TABLE_EACH (item, table)
        free(item);
    table_free(table);
}
