/* What several routes say of rules. */
#pragma once

#include "dataplane/link/link.h"
#include "rdl/rdl.h"

#include <jansson.h>

json_t *diagnostics_json(const struct rdl_diagnostic *diagnostics, size_t count);
/* Sets `warnings` and `warning_count`. */
void add_rule_warnings(json_t *answer, const struct rdl_unit *unit);
/* [{"limit":...,"count":...,"advice":...}] */
void write_rule_limits(struct buffer *out, const struct rule_stats *stats);
