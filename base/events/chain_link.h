/* A rule's place among those that feed one another. base/events/chain.h makes a graph of them. */
#pragma once

#include "base/bounds.h"
#include "base/text.h"
#include "base/timestamp.h"

/* A rule that emits. It borrows its texts. */
struct chain_link {
    struct text name, emits;
    struct text reads[RULE_MAX_VARIABLES];
    uint8_t read_count;
    uint8_t unlisted; /* a bit for each of `reads` that is not among a match's `events` */
    nanos span;       /* how long an event that it reads can go on affecting what it emits */
    unsigned depth;   /* set by `chain_solve`, from 1 */
};
