/* A chain of two rules, and the same two apart. Both make the same notifications, and work out how many. */
#pragma once

#include "perf/workload/generator.h"

builtin_fn workload_chain, workload_apart;
