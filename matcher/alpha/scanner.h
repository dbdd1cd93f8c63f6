/* The scanner: the part of an index for alphas that are long `and`s, `or`s and `not`s of tests of text.
 *
 * It scans each attribute of an event once, in lower case, for the literals of all its alphas: anywhere (substrings.h),
 * and at its start and its end (trie.h). Each literal that is found is marked, as is each group of literals (an `or`)
 * that has it. A few of an alpha's literals are its triggers, without one of which it cannot pass. Only the alphas of
 * the triggers that were found are visited, and a chain of branches on the marks then decides each (formula.h).
 *
 * A value that comes again in the same burst is not scanned again (scan_memo.h).
 *
 * Literals that are no triggers, and would make the scan much slower, are put off: the attribute is scanned for them
 * when a branch first asks about one, which is seldom. */
#pragma once

#include "matcher/alpha/formula.h"
#include "matcher/alpha/index.h"
#include "matcher/alpha/substrings.h"

/* Literals, groups, alphas and attributes each have a mark, in one array. Mark 0 is always set. */
#define SCANNER_MAX_MARKS ((size_t)1 << 22)

/* They are in the order of their marks, which puts those with one key side by side. */
struct scanned_literal {
    const char *text;
    uint32_t length;
    uint32_t first_group, first_trigger; /* each list ends where the next literal's begins */
    uint32_t same_key;                   /* in the first with a key: how many have it */
    uint8_t kind;
    bool is_cased;
    bool is_key; /* so finding the key in the lower case of a string is finding it */
};

struct trigger {
    uint32_t guard; /* a mark */
    uint32_t alpha;
};

/* Those that require no text, and are triggers. Their marks are consecutive. */
struct scanned_patterns {
    hs_database_t *database;        /* NULL while they are not compiled, or if Hyperscan refuses them together */
    const struct substrings *hints; /* none matches a string that has none of these. NULL if one has no hint */
    uint32_t first_mark, count;
};

struct scanned_slot {
    uint16_t slot;
    bool is_event;                   /* whose strings are scanned as one */
    uint32_t first_mark, mark_count; /* of its literals */
    uint32_t arithmetic_mark;        /* or 0 */
    const struct trie *starts, *ends, *numbers;
    const struct substrings *parts;
    struct scanned_patterns patterns, lower_patterns;
};

enum branch_op {
    BRANCH_MARK,
    BRANCH_KIND,     /* `operand` is a slot */
    BRANCH_SCAN,     /* `operand` is a place in `slots`. It is always taken */
    BRANCH_EVALUATE, /* `operand` is a place in `evaluations` */
};

/* The places of two branches that are never run. */
#define BRANCH_FAILS 0
#define BRANCH_PASSES 1

struct branch {
    uint32_t next[2]; /* if it does not hold, and if it does */
    uint32_t operand;
    uint8_t op;
    uint8_t kinds;
};

struct evaluation {
    const struct expr *code;
    uint32_t work; /* more than is free if it must wait for the lane */
    bool wanted;
    bool reads_event;
};

struct scanner {
    index_ref rest;
    uint32_t alpha_count, untriggered_count; /* those come first, and are visited for every event */
    uint32_t slot_count, triggering_count;   /* likewise */
    uint32_t first_alpha_mark, first_slot_mark, mark_count;
    struct alpha **alphas;
    uint32_t *entries; /* the first branch of each alpha */
    struct scanned_slot *slots;
    uint16_t *slot_numbers;           /* of those, side by side */
    bool scans_event;                 /* for triggers. It is then the slot after the other triggering ones */
    struct scanned_literal *literals; /* by mark, with one more at the end */
    uint32_t *groups;
    struct trigger *triggers;
    struct branch *branches;
    struct evaluation *evaluations;
};
