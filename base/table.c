#include "base/table.h"

#include <stdlib.h>

#define RUN 16

static void place(struct table *table, uint32_t hash, void *item)
{
    size_t mask = table->capacity - 1, i = hash & mask;
    while (table->items[i])
        i = (i + 1) & mask;
    table->items[i] = item;
    table->hashes[i] = hash;
}

static bool grow(struct table *table)
{
    size_t capacity = table->capacity ? table->capacity * 2 : 8;
    struct table larger = {calloc(capacity, sizeof(void *) + sizeof(uint32_t)), NULL, table->count, capacity};
    if (!larger.items)
        return false;
    larger.hashes = (uint32_t *)(larger.items + capacity);
    for (size_t i = 0; i < table->capacity; i++)
        if (table->items[i])
            place(&larger, table->hashes[i], table->items[i]);
    free(table->items);
    *table = larger;
    return true;
}

bool table_add(struct table *table, uint64_t hash, void *item)
{
    if (table->count >= table->capacity - table->capacity / 5 - (table->capacity > 0) && !grow(table))
        return false;
    place(table, (uint32_t)hash, item);
    table->count++;
    return true;
}

void table_remove(struct table *table, uint64_t hash, const void *item)
{
    if (!table->count)
        return;
    size_t mask = table->capacity - 1, hole = hash & mask;
    for (; table->items[hole] != item; hole = (hole + 1) & mask)
        if (!table->items[hole])
            return;
    /* Later items move back over the hole unless that would put them before their home. */
    for (size_t i = (hole + 1) & mask; table->items[i]; i = (i + 1) & mask) {
        if (((i - table->hashes[i]) & mask) >= ((i - hole) & mask)) {
            table->items[hole] = table->items[i];
            table->hashes[hole] = table->hashes[i];
            hole = i;
        }
    }
    table->items[hole] = NULL;
    table->count--;
}

void table_free(struct table *table)
{
    free(table->items);
    *table = (struct table){0};
}

/* Items that came in the order of their slots would pile up in a smaller table that they were copied to, and take
 * quadratic time. So the slots are visited a few at a time, in strides of the golden section of the table. */
void *table_next(const struct table *table, size_t *position)
{
    size_t stride = table->capacity / RUN * 618 / 1000 | 1;
    while (*position < table->capacity) {
        size_t at = (*position)++;
        void *item = table->items[(at / RUN * stride * RUN + at % RUN) & (table->capacity - 1)];
        if (item)
            return item;
    }
    return NULL;
}
