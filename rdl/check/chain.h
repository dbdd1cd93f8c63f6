/* The checks across the rules of a file that feed one another. */
#pragma once

#include "rdl/diagnostics.h"

/* The unit has its rules and catalog. Their sources lie in `source`. */
void check_chains(const struct rdl_unit *unit, struct text source, struct diagnostics *errors,
                  struct diagnostics *warnings);
