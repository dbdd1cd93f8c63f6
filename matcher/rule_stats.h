/* The limits on rules, and what is counted for each rule. */
#pragma once

#include "rdl/program.h"

struct matcher_limits {
    size_t total_state;    /* bytes, divided equally among the shards */
    size_t rule_state;     /* bytes in any one memory of a rule, on one shard */
    uint32_t rule_work;    /* what one part of a rule may do for each event, on average; see expr/work.h */
    uint32_t rule_matches; /* notifications that one rule may make for one event */
};

#define MATCHER_DEFAULT_LIMITS ((struct matcher_limits){4 * GIB, GIB, 1024, 100000})

/* The limits that a rule can run into. It may then miss matches, but makes no false one. */
#define RULE_LIMITS(X)                                                                                                 \
    X(STATE, state, "it holds more than --rule-state or its share of --total-state")                                   \
    X(WORK, work, "a join examines more held events than --rule-work allows")                                          \
    X(MATCHES, matches, "one event made more notifications than --rule-matches allows")                                \
    X(EVALUATION, evaluation,                                                                                          \
      "its patterns or expressions need more work than --rule-work allows, a rule that feeds it is flagged, or a "     \
      "notification was too large to store")                                                                           \
    X(DISK, disk, "the disk was full, and too many of its notifications were waiting for room")

enum rule_limit {
#define X(upper, lower, advice) RULE_LIMIT_##upper,
    RULE_LIMITS(X)
#undef X
    RULE_LIMIT_COUNT
};

const char *rule_limit_name(enum rule_limit limit);
const char *rule_limit_advice(enum rule_limit limit);

/* Since the rule was installed. State that rules share counts for each of them. */
struct rule_stats {
    uint64_t id;
    uint64_t matches;
    uint64_t suppressed;                /* those that were found; a large join does not look for them */
    uint64_t held;                      /* events, partial matches and groups */
    uint64_t memory;                    /* bytes */
    uint64_t skipped;                   /* events or matches whose key was unknown */
    uint64_t limited[RULE_LIMIT_COUNT]; /* how often each limit was hit; any makes the rule flagged */
    uint64_t late;                      /* events that it passed over for being late */
    uint64_t misused_lists;             /* how often it met a list where one value is wanted */
    uint64_t withheld;                  /* matches whose span it had not seen whole */
    uint64_t waiting;                   /* matches and windows that wait for a deadline */
    uint64_t warm_at;                   /* for `rule_stats_warm_at`; of several, the greatest counts */
    uint64_t unfit;                     /* events that it emitted, and that did not fit their declaration */
};

/* When a rule with a leading upper bound will have seen a whole span: NANOS_MAX until its clock has begun, and
 * NANOS_MIN for any other rule. */
static inline nanos rule_stats_warm_at(const struct rule_stats *stats)
{
    return (nanos)(stats->warm_at ^ (uint64_t)NANOS_MIN);
}

static inline bool rule_stats_flagged(const struct rule_stats *stats)
{
    for (int limit = 0; limit < RULE_LIMIT_COUNT; limit++)
        if (stats->limited[limit])
            return true;
    return false;
}

/* For each variable of a rule, how many other rules use the same test, and the same memory or join. */
struct rule_sharing {
    uint32_t test[RULE_MAX_VARIABLES];
    uint32_t state[RULE_MAX_VARIABLES];
    /* Equal in the rules that share them, until the next change; 0 for none. */
    uint64_t test_identity[RULE_MAX_VARIABLES], state_identity[RULE_MAX_VARIABLES];
};
