/* The slots of one type that tables fill (matcher/expr/table_slot.h), in the order in which a search fills them. */
#pragma once

#include "matcher/expr/table_slot.h"
#include "matcher/region.h"

struct schema;

/* The slots of one type that read the same row, and so need one probe. */
struct table_reading {
    const struct table_slot *const *slots;
    size_t count;
};

struct table_slots {
    const struct table_reading *readings; /* one that is inside another's key comes first */
    size_t count;
    const struct table_slot *generation; /* NULL when no rule on the type has a lookup */
};

/* It borrows the slots from the linker. */
bool table_slots_create(struct region *region, const struct schema *schema, struct table_slots *slots);
