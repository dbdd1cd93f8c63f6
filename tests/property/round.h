/* One round: random settings, rules and events go through the real pipeline and through the naive evaluator. */
#pragma once

#include "codec/decode.h"
#include "matcher/ruleset.h"
#include "tests/property/model.h"

/* What the rounds so far have exercised. */
struct coverage {
    uint64_t matches[KIND_COUNT], operations[OP_LIMIT]; /* by the kind of their rule, and by what it uses */
    uint64_t depths[4], consumed, table_changes;
    uint64_t encodings[ENCODING_BINARY + 1];
    uint64_t prefiltered, late, removed, replaced;
    uint64_t passed_over, limited[RULE_LIMIT_COUNT]; /* rules that did so, or hit each limit */
    uint64_t exact_beside_flagged;
};

/* A fault to put among the pipeline's notifications, to show that it would be seen. */
enum plant {
    PLANT_NOTHING,
    PLANT_LOSS,
    PLANT_REPEAT,
    PLANT_WRONG_DATA,
    PLANT_WRONG_TIME
};

/* Whether the two agree. If not, `report` gets the seed, the rule and the first difference. Of the
 * `layers`, it uses those that the low bits of its seed name. */
bool round_run(uint64_t seed, unsigned layers, enum plant plant, struct coverage *coverage, struct buffer *report);
