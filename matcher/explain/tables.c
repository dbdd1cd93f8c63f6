#include "matcher/explain/words.h"
#include "matcher/expr/code.h"

static void say_moment(const struct explainer *explainer, const struct expr *lookup)
{
    const char *joint = lookup->variable & (lookup->variable - 1) ? "the newest of " : "";
    for (unsigned variable = 0; variable < explainer->program->variable_count; variable++) {
        if (lookup->variable >> variable & 1) {
            buffer_printf(explainer->out, "%s%.*s", joint,
                          TEXT_ARGS(program_variable_name(explainer->program, variable)));
            joint = ", ";
        }
    }
}

static void say_lookup(const struct explainer *explainer, const struct expr *lookup)
{
    bool has_state = program_has_state(explainer->program);
    buffer_add_string(explainer->out, "  Looked up: ");
    say_expr(explainer, lookup);
    buffer_add_string(explainer->out, ", as the table stood when ");
    say_moment(explainer, lookup);
    const char *how = has_state ? "each time that it is needed, in rows that are kept through a few loads"
                                : "each time that it is needed";
    if (lookup_has_slot(lookup, has_state))
        how = has_state ? "once for each event of the type, which then holds the result"
                        : "once for each event of the type";
    buffer_printf(explainer->out, " arrived; %s.\n", how);
}

void say_lookups(const struct explainer *explainer)
{
    const struct program *program = explainer->program;
    const struct program_list lists[] = {program->where, program->group_by, program->having, program->items};
    expr_list said = {0};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        const struct expr *node = program_first(program, lists[list]), *end = node;
        for (uint32_t i = 0; i < lists[list].count; i++)
            end = expr_next(end);
        for (; node != end; node = code_step(node)) {
            bool is_new = node->op == EXPR_LOOKUP;
            for (size_t i = 0; is_new && i < said.count; i++)
                is_new = !expr_equal(said.items[i], node);
            if (!is_new)
                continue;
            buffer_add_string(explainer->out, said.count ? "" : "\nTables\n");
            explainer->out->failed |= !VECTOR_ADD(&said, node);
            say_lookup(explainer, node);
        }
    }
    free(said.items);
}
