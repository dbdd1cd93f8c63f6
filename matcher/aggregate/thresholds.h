/* An index of the rules that share a window, so that the cost of `having` follows the matches and not the rules.
 *
 * Rules whose `having` differs in just one constant form a *series*, in the order of that constant. If it is on one
 * side of an inequality, the rules that hold are a run at one end of the series, so a walk in from there can stop at
 * the first that fails. With arithmetic around the constant, the events decide which end that is. If it is in an
 * equality that must hold, a binary search finds them. Every rule that is found is still tested in full.
 *
 * The writer builds an index, and it never changes. */
#pragma once

#include "matcher/rete/node.h"

struct shard;

#define THRESHOLD_MAX_STEPS 4

/* Where in a series the rules that hold may be. */
enum series_ends {
    HOLDS_ANYWHERE,
    HOLDS_AT_LEAST,
    HOLDS_AT_GREATEST,
    HOLDS_AT_EITHER,
};

/* Where a constant stands in a rule's code. */
struct threshold_site {
    const struct expr *equality; /* the test, if it is one */
    enum series_ends ends;
    /* The arithmetic between the constant and its inequality, outermost first: each operation, and its other operand,
     * which is NULL for a negation. */
    unsigned step_count;
    const struct expr *operations[THRESHOLD_MAX_STEPS], *operands[THRESHOLD_MAX_STEPS];
};

struct threshold {
    struct node *terminal;
    struct value constant;
};

struct threshold_range {
    const struct threshold *first, *end;
};

struct series {
    struct threshold_range rules;
    struct threshold_site site; /* in the first of them */
};

struct thresholds {
    struct thresholds *next_stale; /* the writer's */
    struct threshold_range loose;  /* the rules in no series */
    size_t series_count;
    struct series series[];
};

/* Of the terminals below a node; one block, for `free`. NULL when they form no series, or memory has run out. */
struct thresholds *thresholds_build(struct node *node);

/* The rules of a series that may hold. */
struct threshold_range series_narrow(const struct shard *shard, const struct series *series, const struct scope *scope,
                                     enum series_ends *ends);
