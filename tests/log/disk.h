/* A real trawld with slow_disk.c, which takes its orders from files in the test's folder. */
#pragma once

#include "tests/daemon/support.h"

/* With HOT_RULE. */
struct appliance *start_on_slow_disk(const char *const *flags);
bool is_stalled(void);
