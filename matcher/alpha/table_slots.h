/* Filling the slots that hold what rules look up in tables (matcher/expr/table_lookup.h). A burst's events are looked
 * up together, so that their cache misses overlap. */
#pragma once

#include "matcher/expr/table_lookup.h"
#include "matcher/region.h"

struct binding;
struct evaluator;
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

/* For the bindings from `first` up to `end`. Rows, and the text of networks, go in `arena`. A slot that would cost too
 * much stays unknown, and the lookup is then made by each rule that needs it, at that rule's cost. */
void table_slots_fill(struct binding *first, const struct binding *end, uint32_t generation,
                      struct evaluator *evaluator, struct arena *arena);
