/* Phrases that both the text and the drawing of a rule use. */
#pragma once

#include "matcher/explain/request.h"
#include "matcher/plan.h"

struct explainer {
    struct buffer *out;
    const struct explain_request *request;
    const struct program *program;
    struct plan plan;
};

/* Sets `out->failed` when out of memory. `plan_free` ends it. */
bool explainer_start(struct explainer *explainer, struct buffer *out, const struct explain_request *request);

void say_expr(const struct explainer *explainer, const struct expr *expr);
/* Separated by commas. */
void say_exprs(const struct explainer *explainer, const struct expr *const *exprs, size_t count);
/* "Order o". */
void say_variable(const struct explainer *explainer, unsigned variable);
/* "o.id == f.order", for each key. */
void say_keys(const struct explainer *explainer, const struct join_keys *keys);
void say_group_by(const struct explainer *explainer);

/* A paragraph on what the rule looks up in tables, if anything. In tables.c. */
void say_lookups(const struct explainer *explainer);
