/* An alpha's tests as the scanner sees them: a formula in two-valued logic that holds exactly when the tests are true.
 *
 * Its leaves ask whether a scan of an attribute found one of some literals, what kind of value the attribute has, or
 * what the evaluator makes of a test that no scan decides. Unknown needs no value of its own: a test is false when
 * its literal was not found and the attribute is of a kind that the test can be made of. */
#pragma once

#include "matcher/expr/code.h"
#include "matcher/region.h"

enum literal_kind {
    LITERAL_EQUAL,
    LITERAL_PREFIX,
    LITERAL_SUFFIX,
    LITERAL_CONTAINED,  /* in a string; or as a whole member of a list */
    LITERAL_SEARCHED,   /* in a string at any depth */
    LITERAL_NUMBER,     /* its text is an int64_t */
    LITERAL_ARITHMETIC, /* no text: the attribute is a number, or a list whose misuse must be counted */
    /* A pattern that requires no text, on the attribute or on its lower case. Finding it only says that it may match.
     */
    LITERAL_PATTERN,
    LITERAL_LOWER_PATTERN,
};

/* Something that one attribute is scanned for. Equal ones are one object. */
struct scan_literal {
    struct text text; /* in lower case, unless it `is_cased` */
    uint16_t slot;
    uint8_t kind;
    bool is_cased;  /* or for a pattern, not caseless */
    bool of_event;  /* the slot is that of the whole event */
    uint32_t users; /* the formulas that have it */
    uint32_t last_user;
    struct text hint; /* of a pattern: text that it requires, in lower case, but too short to be a literal */

    /* For the scanner's builder. */
    uint32_t trigger_count, group_count;
    bool is_put_off;
    uint32_t mark; /* 0 while it is not scanned for */
    struct text key;
};

static inline bool literal_is_pattern(const struct scan_literal *literal)
{
    return literal->kind >= LITERAL_PATTERN;
}

static inline bool literal_is_part(const struct scan_literal *literal)
{
    return literal->kind == LITERAL_CONTAINED || literal->kind == LITERAL_SEARCHED;
}

enum formula_op {
    FORMULA_FOUND, /* one of some literals, which are of one slot */
    FORMULA_KIND,
    FORMULA_ALL,
    FORMULA_ANY,
    FORMULA_EVALUATED,
};

struct formula {
    uint8_t op;
    bool negated;   /* a leaf */
    bool evaluates; /* it, or a leaf in it, is FORMULA_EVALUATED */
    bool wanted;    /* FORMULA_EVALUATED: the truth that the code must have */
    uint8_t kinds;  /* FORMULA_KIND: a bit for each kind of value that makes it hold */
    uint16_t slot;
    uint32_t count;
    uint32_t mark; /* FORMULA_FOUND: these two are for the scanner's builder */
    bool is_put_off;
    float cost; /* from `formula_order` */
    union {
        struct formula **operands;
        struct scan_literal **literals;
        const struct expr *code;
    };
};

/* Holds the formulas that it reads, and their literals. Zeroed, it is ready. */
struct formula_reader {
    struct region region;
    struct table by_text;
    VECTOR(struct scan_literal *) literals;
    VECTOR(struct formula *) stack;
    uint32_t formula_count;
};

/* Whether these tests are of a kind that the scanner does better than the tree: they ignore case, or are about text
 * and have an `or` or a `not`, or are a very long `or`. */
bool formula_suits(const struct expr *tests);

/* Borrows from the code. NULL when out of memory. */
struct formula *formula_read(struct formula_reader *reader, const struct expr *tests);
void formula_reader_free(struct formula_reader *reader);

/* Once all are read: puts what is least likely to hold first, and the evaluator last. Then a formula's `cost` is a
 * guess at how often its triggers are found, and is infinite when it has none. */
void formula_order(struct formula *formula);

/* A formula holds only if one of its triggers was found, and with it that trigger's guard, if it has one. Both are
 * FORMULA_FOUND. */
typedef void trigger_fn(void *context, struct formula *trigger, struct formula *guard);
void formula_each_trigger(struct formula *formula, trigger_fn *visit, void *context);
