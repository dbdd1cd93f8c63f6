/* What `rule explain` says of the windows of an aggregate rule. */
#pragma once

#include "matcher/explain/words.h"

/* The rest of the first line, after the rule's name, for any window but one that slides by time. */
void say_window_kind(const struct explainer *explainer);
/* What a group holds, for those and for a rule with no window. */
void say_window_state(const struct explainer *explainer);
