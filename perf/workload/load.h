/* Makes a workload from a built-in one or from a user's files. */
#pragma once

#include "perf/workload/workload.h"

/* `default_rule_count` stands in for --rule-count. Free the workload even after a failure. */
bool workload_load(struct workload *workload, const struct options *options, uint64_t default_rule_count,
                   struct error *error);
