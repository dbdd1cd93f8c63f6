/* A rule or declaration as it was parsed. It borrows from the source and from the parser's arena, and lasts until the
 * next one is parsed. `start` and `end` are offsets into the source. */
#pragma once

#include "base/address.h"
#include "base/events/catalog.h"
#include "rdl/program.h"

/* A `struct expr` before it is laid out. */
struct node {
    uint8_t op, variable;
    uint16_t detail;
    uint16_t height; /* levels of operators, this one included */
    uint32_t start, end;
    struct node *next; /* among its parent's operands, or in its list */
    union {
        struct {
            struct node *first, *last;
        };
        struct text text; /* a pattern's has a NUL after it */
        struct value number;
        struct network network;
    };
};

static inline struct node *node_operands(const struct node *node)
{
    return node->op >= EXPR_AND ? node->first : NULL;
}

struct node_list {
    struct node *first, *last;
    uint32_t count;
};

static inline void node_list_add(struct node_list *list, struct node *node)
{
    *(list->last ? &list->last->next : &list->first) = node;
    list->last = node;
    list->count++;
}

struct name {
    struct text text; /* without backticks */
    uint32_t start;
};

/* An optional word's offset is 0 when it was not written, which no word inside a rule can be. */
struct variable_syntax {
    struct name type, name;
    uint32_t latest_start, by_start;
    struct node_list by;
    const struct declaration *declaration; /* set by the checks; NULL when the type is undeclared */
};

enum clause {
    CLAUSE_WHERE,
    CLAUSE_WITHIN,
    CLAUSE_GROUP_BY,
    CLAUSE_HAVING,
    CLAUSE_SUPPRESS,
    CLAUSE_COUNT,
};

struct rule_syntax {
    struct name name;
    uint32_t start, end;
    struct variable_syntax variables[RULE_MAX_VARIABLES];
    unsigned variable_count;
    uint32_t arrow_start;
    bool negated; /* the last variable */
    struct node_list item_names, items, where, group_by, having;
    nanos within, suppress;
    uint32_t clause_start[CLAUSE_COUNT];

    /* Set by the checks. */
    enum rule_kind kind;
    bool uses_time;
};

struct declaration_syntax {
    struct declaration_source source;
    uint32_t name_start, parent_start;
};

struct function {
    const char *name;
    const char *example;
    unsigned arity;
};

/* NULL when the operation is not written as a call. */
const struct function *syntax_function(enum expr_op op);
