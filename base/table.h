/* A hash set of pointers, for the control side: it grows with malloc. The caller hashes and compares, and owns the
 * items. A zeroed table is empty. Any number of threads may read one that nobody changes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table {
    void **items;
    uint32_t *hashes;
    size_t count, capacity;
};

typedef bool table_equal_fn(const void *item, const void *key);

static inline void *table_find(const struct table *table, uint64_t hash, table_equal_fn *equal, const void *key)
{
    if (!table->count)
        return NULL;
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask; table->items[i]; i = (i + 1) & mask)
        if (table->hashes[i] == (uint32_t)hash && equal(table->items[i], key))
            return table->items[i];
    return NULL;
}

/* Does not look for an equal item. False when out of memory. */
bool table_add(struct table *table, uint64_t hash, void *item);
void table_remove(struct table *table, uint64_t hash, const void *item);
void table_free(struct table *table);

/* The next item, in no particular order; NULL at the end. `*position` starts at 0. */
void *table_next(const struct table *table, size_t *position);

/* Sets the variable `item` to each item in turn. The table must not change meanwhile. */
#define TABLE_EACH(item, table) for (size_t at_##item = 0; ((item) = table_next(table, &at_##item));)
