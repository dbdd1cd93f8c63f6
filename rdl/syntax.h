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
    struct node *next;         /* among its parent's operands, or in its list */
    const struct field *field; /* set by the checks: the declared attribute or column that it reads, or NULL */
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
    return op_has_operands(node->op) ? node->first : NULL;
}

/* Whether it reads a value from an event or a table, rather than computing one. */
static inline bool node_is_attribute(const struct node *node)
{
    return node->op == EXPR_ATTRIBUTE || node->op == EXPR_MEMBER || node->op == EXPR_INDEX || node->op == EXPR_FIELD ||
           node->op == EXPR_LOOKUP;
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
    uint32_t counted_start; /* of `not` or the repetition */
    uint32_t least, most, related;
    struct node_list by;
    const struct declaration *declaration; /* set by the checks; NULL when the type is undeclared */
};

enum clause {
    CLAUSE_WHERE,
    CLAUSE_WITHIN,
    CLAUSE_GROUP_BY,
    CLAUSE_HAVING,
    CLAUSE_SUPPRESS,
    CLAUSE_EVERY,
    CLAUSE_SESSION,
    CLAUSE_CONSUME,
    CLAUSE_EMIT,
    CLAUSE_LABELS,
    CLAUSE_COUNT,
};

struct rule_syntax {
    struct name name;
    uint32_t start, end;
    struct variable_syntax variables[RULE_MAX_VARIABLES];
    unsigned variable_count;
    uint32_t arrow_start;
    uint8_t counted, consumed; /* a bit for each variable */
    struct node_list item_names, items, where, group_by, having;
    struct node_list emit; /* as in a program */
    bool emit_only;
    struct value labels;
    nanos within, suppress, every, session;
    uint32_t within_events, every_events; /* 0 unless written */
    uint32_t clause_start[CLAUSE_COUNT];

    /* Set by the checks. */
    enum rule_kind kind;
    enum window_kind window;
    bool uses_time;
};

static inline bool variable_is_negated(const struct variable_syntax *variable)
{
    return variable->counted_start && !variable->most;
}

/* A bit for each variable that the expression mentions. */
unsigned node_variables(const struct node *node);

struct declaration_syntax {
    struct declaration_source source;
    uint32_t name_start, parent_start;
};

#define FUNCTION_UNBOUNDED UINT32_MAX

struct function {
    const char *name;
    const char *example;
    unsigned least, most; /* arguments */
};

/* NULL when the operation is not written as a call. */
const struct function *syntax_function(enum expr_op op);
