/* Counters of rules' matches, for a ruleset that several cores use. A rule has one for each core, among that core's
 * others, so that counting writes no cache line that another core reads or writes. Only the ruleset's writer calls
 * these. */
#pragma once

#include "base/vector.h"

#include <stdatomic.h>
#include <stdint.h>

/* From one core's counter of a rule to the next core's. */
#define MATCH_COUNT_STRIDE 512

struct match_counts {
    unsigned cores;
    VECTOR(_Atomic uint64_t *) chunks, unused;
};

/* The first core's counter, with all at 0; or NULL when out of memory. */
_Atomic uint64_t *match_counts_take(struct match_counts *counts);
/* Once no core can count in it. */
void match_counts_give_back(struct match_counts *counts, _Atomic uint64_t *first);
uint64_t match_counts_sum(const struct match_counts *counts, const _Atomic uint64_t *first);
void match_counts_free(struct match_counts *counts);
