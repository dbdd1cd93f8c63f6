/* The workloads of aggregate rules. Each works out how many notifications it must make. */
#pragma once

#include "perf/workload/generator.h"

builtin_fn workload_bars, workload_hops, workload_spreads, workload_levels;
