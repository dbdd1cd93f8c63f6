/* Compiles the plans by which decoders fill rows (base/events/row_plan.h). */
#pragma once

#include "base/events/row_plan.h"
#include "matcher/alpha/binder.h"

/* Whether a row is all that the binder's rules need of an event. `declaration` is NULL for an undeclared type, and
 * `time_path` is empty under the arrival clock. */
bool row_plan_is_possible(const struct binder *binder, const struct declaration *declaration, struct text time_path);

/* False when out of memory. The plan borrows from all that it is given. */
bool row_plan_compile(struct region *region, const struct binder *binder, const struct declaration *declaration,
                      struct text time_path, struct row_plan *plan);
