/* The rule that is to be explained. */
#pragma once

#include "base/buffer.h"
#include "matcher/rule_stats.h"

/* The matcher cannot use the compiler, so the caller supplies `rdl_write_expr`. */
typedef void expr_writer_fn(struct buffer *out, const struct program *program, const struct expr *expr);

struct explain_request {
    struct text name;
    const struct program *program;
    expr_writer_fn *write_expr;
    const struct rule_sharing *sharing; /* NULL when the rule is not live */
    /* Its place in a chain. */
    unsigned depth;
    struct text feeders; /* their names, as a list for the reader */
    bool has_home;
    unsigned home; /* among the cluster's partitions */
};
