/* Finds the rules that have matched most in the last few seconds, in fixed memory and time, however many rules there
 * are. Each second has a Misra-Gries summary in many small sets. A count is exact while no more than BUSIEST_WAYS rules
 * of its set match in one second. Otherwise it is too low by at most a fifth of the set's matches, and never too high.
 *
 * A zeroed one is empty. Times are monotonic. Nothing here locks. */
#pragma once

#include "base/timestamp.h"

#define BUSIEST_SECONDS 6 /* the last of which is under way */
#define BUSIEST_SETS 1024
#define BUSIEST_WAYS 4

struct rule_tally {
    uint64_t id, matches;
};

struct busiest {
    struct busiest_second {
        int64_t number;
        struct rule_tally sets[BUSIEST_SETS][BUSIEST_WAYS];
    } seconds[BUSIEST_SECONDS];
};

void busiest_count(struct busiest *busiest, uint64_t rule, nanos now);

/* Fills `top` with up to `most` rules, the busiest first, and returns how many. */
size_t busiest_list(const struct busiest *busiest, nanos now, struct rule_tally *top, size_t most);

/* The time that those counts cover. */
static inline nanos busiest_span(nanos now)
{
    return (BUSIEST_SECONDS - 1) * SECOND + now % SECOND;
}
