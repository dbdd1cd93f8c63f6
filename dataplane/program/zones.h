/* The matcher reads no files, so the time zones that rules name are loaded before it gets them. In a process that
 * compiles the rules, the compiler has done that. */
#pragma once

#include "base/error.h"
#include "matcher/change.h"

bool zones_load_for(const struct ruleset_change *change, struct error *error);
