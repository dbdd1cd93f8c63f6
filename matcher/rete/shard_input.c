#include "matcher/rete/shard_input.h"

static bool matters(const struct row *row, uint32_t slot)
{
    return !row->held || row->held[slot];
}

size_t row_copy_size(const struct row *row)
{
    size_t size = row->width * sizeof *row->values;
    for (uint32_t slot = 0; slot < row->width; slot++)
        if (row->values[slot].kind >= VALUE_STRING && matters(row, slot))
            size += value_borrowed_size(&row->values[slot]);
    return size;
}

const struct value *row_copy(const struct row *row, char **room)
{
    struct value *values = (struct value *)*room;
    *room += row->width * sizeof *values;
    for (uint32_t slot = 0; slot < row->width; slot++) {
        const struct value *value = &row->values[slot];
        if (!matters(row, slot))
            values[slot] = value_unknown();
        else
            values[slot] = value->kind >= VALUE_STRING ? value_copy(value, room) : *value;
    }
    return values;
}
