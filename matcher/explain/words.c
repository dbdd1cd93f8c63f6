#include "matcher/explain/words.h"

#include "base/utf8.h"

#define LONGEST_EXPR 160

bool explainer_start(struct explainer *explainer, struct buffer *out, const struct explain_request *request)
{
    *explainer = (struct explainer){out, request, request->program};
    if (plan_make(&explainer->plan, request->program))
        return true;
    plan_free(&explainer->plan);
    out->failed = true;
    return false;
}

void say_expr(const struct explainer *explainer, const struct expr *expr)
{
    struct buffer whole = {0};
    explainer->request->write_expr(&whole, explainer->program, expr);
    size_t shown = utf8_valid_length((struct text){whole.data, LESSER(whole.length, LONGEST_EXPR)});
    utf8_write_printable(explainer->out, (struct text){whole.data, shown});
    buffer_add_string(explainer->out, shown < whole.length ? "..." : "");
    buffer_free(&whole);
}

void say_exprs(const struct explainer *explainer, const struct expr *const *exprs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_add_string(explainer->out, i ? ", " : "");
        say_expr(explainer, exprs[i]);
    }
}

void say_variable(const struct explainer *explainer, unsigned variable)
{
    utf8_write_printable(explainer->out, program_type(explainer->program, variable));
    buffer_add_char(explainer->out, ' ');
    utf8_write_printable(explainer->out, program_variable_name(explainer->program, variable));
}

void say_keys(const struct explainer *explainer, const struct join_keys *keys)
{
    for (unsigned i = 0; i < keys->count; i++) {
        buffer_add_string(explainer->out, i ? ", " : "");
        say_expr(explainer, keys->known[i]);
        buffer_add_string(explainer->out, " == ");
        say_expr(explainer, keys->sought[i]);
    }
}

void say_group_by(const struct explainer *explainer)
{
    const struct expr *key = program_first(explainer->program, explainer->program->group_by);
    for (uint32_t i = 0; i < explainer->program->group_by.count; i++, key = expr_next(key)) {
        buffer_add_string(explainer->out, i ? ", " : "");
        say_expr(explainer, key);
    }
}
