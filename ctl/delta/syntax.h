/* A query as a tree. `syntax_parse` reads the text, and `syntax_resolve` binds its names, checks that terms, labels and
 * formulas stand where they may, and rewrites the tree to the smaller language that the evaluator runs. */
#pragma once

#include "ctl/delta/closure.h"

#define QUERY_MAX_BYTES (64 * KIB)
#define QUERY_MAX_DEPTH 200
#define QUERY_MAX_VARIABLES 64 /* in scope at once; a set of them is a mask */

/* The parts are `label`, `left` and `right`; a list is `left` and its `next`s. */
enum form_kind {
    /* Only before resolving. */
    FORM_WORD,
    FORM_STRING, /* or a number */
    FORM_IN,     /* label: left in right, where the label is optional. With `by_name`, `is in` */
    FORM_FORALL,

    FORM_CONSTANT, /* a vertex or a label */
    FORM_VARIABLE,
    FORM_LET, /* slot = left; right */

    FORM_ALL,
    FORM_SET,           /* a list of items */
    FORM_ITEM,          /* label: left */
    FORM_PLUS,          /* a list */
    FORM_UNION,         /* U(left) */
    FORM_CLOSURE,       /* TC(left) */
    FORM_LOCAL_CLOSURE, /* LTC(left) */
    FORM_DECORATION,    /* D(left, right) */
    FORM_COMPREHENSION, /* the item `right`, for each way through a list of steps, of which the first generates */
    FORM_FIX,           /* slot = slot + a list */

    /* A step is a formula, or this: each member of `left` whose label is `label`, if there is one. */
    FORM_GENERATOR,

    FORM_EXISTS, /* a list of steps */
    FORM_AND,    /* a list */
    FORM_OR,     /* a list */
    FORM_NOT,
    FORM_EQUAL, /* with `by_name`, `is` */
    FORM_SAME_LABEL,
    FORM_OCCUR, /* the label `left` within `right`, which is a label or, with `by_name`, a vertex */
    FORM_LOCAL,
    FORM_REACHES, /* left in TC(right), where left varies less */
};

/* Something that later steps demand of a generator's variable, and that an index can find. */
struct index_hint {
    const struct form *term; /* NULL when there is none */
    bool by_name;
    enum {
        HINT_MATCHES, /* the variable matches the term */
        HINT_HOLDS,   /* one of its members does */
        HINT_WITHIN,  /* it matches one of the term's members */
    } kind;
};

#define NO_SLOT UINT8_MAX
#define SLOT_BIT(slot) ((slot) == NO_SLOT ? 0 : (uint64_t)1 << (slot))

struct form {
    enum form_kind kind;
    uint32_t offset, number;
    struct text text; /* a word, a string's content, or the name that it binds */
    struct form *label, *left, *right, *next;
    bool by_name;

    uint32_t constant;
    uint8_t slot, label_slot; /* deeper variables have higher slots */
    bool label_used;          /* of a generator: whether anything reads its label */
    uint64_t free;            /* the variables that it reads and does not bind */
    uint64_t growing;         /* those of them that a `fix` binds */
    struct index_hint hint;
};

struct syntax {
    struct graph *graph;
    struct text source;
    struct form *root;
    bool is_formula;
    uint32_t form_count;
    uint32_t error_offset;
    id_list vertices; /* that it names */
};

#define syntax_fail(syntax, at, ...)                                                                                   \
    ((syntax)->error_offset = (at), budget_fail((syntax)->graph->budget, DELTA_BAD_QUERY, __VA_ARGS__))

struct form *syntax_make(struct syntax *syntax, enum form_kind kind, uint32_t offset, struct form *left);
void syntax_parse(struct syntax *syntax);
void syntax_resolve(struct syntax *syntax);

/* Chooses the generator's hint, from the steps after it. */
void index_hint_choose(struct form *generator);
