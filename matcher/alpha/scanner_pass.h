/* One event's pass through a scanner, for the two files that make it. */
#pragma once

#include "matcher/alpha/descent.h"
#include "matcher/alpha/scanner.h"

/* Where a string is in its attribute. Each place has fewer tests that look at it than the one before. */
enum place {
    PLACE_ALONE,
    PLACE_IN_LIST,
    PLACE_IN_INNER_LIST,
    PLACE_IN_OBJECT,
};

struct pass {
    struct descent *descent;
    const struct scanner *scanner;
    const struct binding *binding;
    uint16_t *marks, now; /* a mark is set when it has this value */
    uint32_t *found;      /* the end of the list of the literals that are marked */
    int64_t allowance;
    bool has_given_up; /* on this attribute, since its allowance ran out */
    bool is_unsure;    /* some literals were marked unseen, so the marks only tell which alphas cannot pass */

    /* The string that is being scanned. */
    struct text text, lower;
    enum place place;
    uint32_t first_pattern;
};

static ALWAYS_INLINE void mark_literal(struct pass *pass, uint32_t mark)
{
    pass->marks[mark] = pass->now;
    __builtin_prefetch(pass->scanner->literals + mark);
    *pass->found++ = mark;
}

/* Marks the literals that the event has in the slot. */
void scanner_scan_slot(struct pass *pass, const struct scanned_slot *slot);
