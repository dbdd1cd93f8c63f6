/* When a COUNTER began to see events. A span that reaches further back has not been seen whole. Lanes say when, since
 * only they see every move of the clock. */
#pragma once

#include "base/timestamp.h"

#include <stdbool.h>

struct ruleset;

/* Whether any rule with a counted variable was installed after this generation. */
bool warm_up_is_due(const struct ruleset *ruleset, uint32_t after);

/* For each lane, once: it has been matching the rules of the generations after `after`, up to `until`, since `time`.
 * That is news to the snapshot with this number, which has been marked already. */
void warm_up_begin(const struct ruleset *ruleset, uint32_t after, uint32_t until, nanos time, uint32_t snapshot);
