/* Filling the slots that hold what rules look up in tables. A burst's events are looked up together, so that their
 * cache misses overlap. */
#pragma once

#include "matcher/alpha/hits.h"

/* For the bindings from `first` up to `end`. Rows, and the text of networks, go in `arena`. A slot that would cost too
 * much stays unknown, and the lookup is then made by each rule that needs it, at that rule's cost. */
void table_slots_fill(struct binding *first, const struct binding *end, uint32_t generation,
                      struct evaluator *evaluator, struct arena *arena);
