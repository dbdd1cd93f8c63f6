/* Which events decide the moment at which each lookup reads its table. */
#pragma once

#include "rdl/program.h"

/* Sets the `variable` of every EXPR_LOOKUP in a program that is otherwise whole. */
void program_set_lookup_moments(struct program *program);
