#include "matcher/alpha/table_slots.h"

#include "matcher/expr/schema.h"

static int compare_readings(const struct table_slot *a, const struct table_slot *b)
{
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    int order = text_compare(a->table->name, b->table->name);
    return order ? order
                 : text_compare((struct text){(const char *)a->key, expr_size(a->key)},
                                (struct text){(const char *)b->key, expr_size(b->key)});
}

static int by_reading(const void *a, const void *b)
{
    return compare_readings(*(const struct table_slot *const *)a, *(const struct table_slot *const *)b);
}

bool table_slots_create(struct region *region, const struct schema *schema, struct table_slots *slots)
{
    const struct attribute *attribute;
    size_t count = 0;
    *slots = (struct table_slots){0};
    TABLE_EACH (attribute, &schema->by_path) {
        if (attribute->lookup && attribute->lookup->table)
            count++;
        else if (attribute->lookup)
            slots->generation = attribute->lookup;
    }
    if (!count)
        return true;
    const struct table_slot **all = REGION_NEW(region, const struct table_slot *, count);
    struct table_reading *readings = REGION_NEW(region, struct table_reading, count);
    if (!all || !readings)
        return false;
    count = 0;
    TABLE_EACH (attribute, &schema->by_path)
        if (attribute->lookup && attribute->lookup->table)
            all[count++] = attribute->lookup;
    qsort(all, count, sizeof *all, by_reading);
    for (size_t i = 0; i < count; i++) {
        if (!i || compare_readings(all[i - 1], all[i]))
            readings[slots->count++].slots = &all[i];
        readings[slots->count - 1].count++;
    }
    slots->readings = readings;
    return true;
}
