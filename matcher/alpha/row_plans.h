/* Compiles the plans by which decoders fill rows (base/events/row_plan.h). */
#pragma once

#include "base/events/row_plan.h"
#include "matcher/alpha/binder.h"

/* The attributes that the event clock reads of every event. Each is empty if there is none. */
struct clock_paths {
    struct text time, source;
};

/* Whether a row is all that the binder's rules need of an event. `declaration` is NULL for an undeclared type. */
bool row_plan_is_possible(const struct binder *binder, const struct declaration *declaration, struct clock_paths paths);

/* False when out of memory. The plan borrows from all that it is given. */
bool row_plan_compile(struct region *region, const struct binder *binder, const struct declaration *declaration,
                      struct clock_paths paths, struct row_plan *plan);
