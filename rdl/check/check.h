/* What the grammar cannot say: which kind a rule is, what may stand where, and whether names and kinds agree with the
 * declarations. */
#pragma once

#include "rdl/patterns.h"

struct checker {
    struct text source;
    const struct catalog *catalog; /* NULL when the file's declarations are wrong */
    struct diagnostics *diagnostics;
    struct diagnostics *warnings; /* NULL when nobody will read them */
    struct patterns patterns;

    /* Of the rule being checked. */
    struct rule_syntax *rule;
    unsigned aggregate_count;
    const struct node *first_aggregate; /* `prev` included */
    const struct node *first_windowed;  /* an aggregate other than `prev` */
    const struct node *window_start;
};

/* Completes the rule for `emit_program`. */
bool check_rule(struct checker *checker, struct rule_syntax *rule);

/* The rest is for the checker's own files. */

/* Checks every expression, and notes the aggregates and time(). */
bool check_expressions(struct checker *checker);
/* The shape of a sequence with counted variables, and how its `where` uses them. */
bool check_counted(struct checker *checker);
/* Settles the window of a rule with one variable. */
bool check_window(struct checker *checker);
/* An EXPR_ATTRIBUTE or EXPR_LOOKUP against the declarations. */
bool check_attribute(struct checker *checker, struct node *attribute);
bool check_lookup(struct checker *checker, struct node *lookup);

/* For a rule with no errors: what it can never do, though it seems to. */
void warn_of_rule(struct checker *checker);
/* Of an EXPR_STRING whose escapes look like the backslashes of a path. */
void warn_if_meant_raw(struct checker *checker, const struct node *string);

static inline struct text checker_written(const struct checker *checker, const struct node *node)
{
    return (struct text){checker->source.data + node->start, node->end - node->start};
}

/* The name of the first variable in a mask that is not empty. */
static inline struct text checker_variable(const struct checker *checker, unsigned variables)
{
    return checker->rule->variables[__builtin_ctz(variables)].name.text;
}
