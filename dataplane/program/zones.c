#include "dataplane/program/zones.h"

#include "matcher/expr/code.h"

static bool load_for_list(const struct program *program, struct program_list list, struct error *error)
{
    const struct expr *expr = program_first(program, list);
    for (uint32_t i = 0; i < list.count; i++, expr = expr_next(expr)) {
        for (const struct expr *node = expr; node < expr_next(expr); node = code_step(node)) {
            char name[ZONE_NAME_MAX_BYTES + 1];
            if (code_names_zone(node, name) && !zone_load(name, error))
                return false;
        }
    }
    return true;
}

bool zones_load_for(const struct ruleset_change *change, struct error *error)
{
    for (size_t i = 0; i < change->install_count; i++) {
        const struct program *program = change->installs[i].program;
        const struct program_list lists[] = {program->where, program->having, program->group_by, program->items};
        for (size_t list = 0; list < COUNT_OF(lists); list++)
            if (!load_for_list(program, lists[list], error))
                return false;
    }
    return true;
}
