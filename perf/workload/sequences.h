/* The built-in workloads for counted variables, `consume`, and joins that differ only in a constant. */
#pragma once

#include "perf/workload/generator.h"

builtin_fn workload_logins, workload_jumps;
