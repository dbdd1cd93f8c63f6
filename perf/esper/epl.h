/* Rules in Esper's language. */
#pragma once

#include "perf/peers/facts.h"

/* Writes a module with a schema for each template and a statement for each rule. */
bool epl_write_module(struct buffer *out, const struct facts *facts, struct error *error);
