/* What the matcher will do with a rule, for people. These need no ruleset. */
#pragma once

#include "matcher/explain/request.h"

/* Lines of plain words: the kind of rule, what is indexed, held, sharded and shared, and any warnings. */
void explain_rule(struct buffer *out, const struct explain_request *request);

/* The rule's network as a Graphviz digraph. */
void explain_rule_dot(struct buffer *out, const struct explain_request *request);

/* One line for each join or current-value variable that has no key; nothing for most rules. */
void explain_warnings(struct buffer *out, const struct program *program);
