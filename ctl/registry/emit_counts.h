/* A rule with `emit only` stores no matches, so the store cannot count them. The matchers' own counts, which begin
 * again with each run, are read now and then, and what they have gained is added to the store's. A crash loses the
 * rest. */
#pragma once

#include "ctl/registry/registry.h"

/* For one rule, or with 0 for all. With `changing` or `state` held. `clock` stands for the time of any new match. */
void emit_counts_update(struct registry *registry, uint64_t id, nanos clock);
