/* What `rule explain` says of counted variables and `consume`. */
#pragma once

#include "matcher/explain/words.h"

/* "at least 5", "none" or "from 2 to 4". */
void say_bounds(const struct explainer *explainer, unsigned variable);
/* The lines on how a counted variable is held and counted. */
void say_span(const struct explainer *explainer, unsigned variable);
/* Whether it is walked for each match of the plain variables, with no key to narrow it. */
bool span_lacks_key(const struct plan *plan, unsigned variable);
/* A line, if the rule has `consume`. */
void say_consumed(const struct explainer *explainer);
