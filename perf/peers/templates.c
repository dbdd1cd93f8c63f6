#include "perf/peers/templates.h"

int templates_find(const struct templates *schema, struct text type)
{
    for (unsigned i = 0; i < schema->count; i++)
        if (text_equal(schema->templates[i].type, type))
            return (int)i;
    return -1;
}

int fact_type_find_slot(const struct fact_type *type, struct text path)
{
    for (unsigned i = 0; i < type->slot_count; i++)
        if (text_equal(type->slots[i].path, path))
            return (int)i;
    return -1;
}

static bool add_slots(struct templates *schema, const struct program *program, const struct expr *expr,
                      struct error *error)
{
    if (expr_has_operands(expr)) {
        OPERAND_EACH (operand, expr)
            if (!add_slots(schema, program, operand, error))
                return false;
    }
    schema->fractions |= expr_is_literal(expr) && slot_normalise(expr_literal(expr)).kind == VALUE_DOUBLE;
    if (expr->op != EXPR_ATTRIBUTE)
        return true;
    struct fact_type *type = &schema->templates[templates_find(schema, program_type(program, expr->variable))];
    if (fact_type_find_slot(type, expr_text(expr)) >= 0)
        return true;
    if (type->slot_count == TEMPLATE_MAX_SLOTS)
        return error_set(error, "the limit is %d tested attributes of one type", TEMPLATE_MAX_SLOTS);
    type->slots[type->slot_count++].path = expr_text(expr);
    return true;
}

bool templates_add_rule(struct templates *schema, const struct program *program, struct error *error)
{
    if (program->kind != RULE_FILTER && program->kind != RULE_WINDOW)
        return error_set(error, "its kind is %s, and only filters, windows and sequences are translated",
                         rule_kind_name(program->kind));
    if (program->suppress != PROGRAM_NO_DURATION || program->group_by.count || program->having.count)
        return error_set(error, "suppress, groupBy and having are not translated");
    if (program->consumed || program->emit.count)
        return error_set(error, "consume and emit are not translated");
    for (unsigned variable = 0; variable < program->variable_count; variable++) {
        struct text name = program_type(program, variable);
        if (templates_find(schema, name) < 0) {
            if (schema->count == MAX_TEMPLATES)
                return error_set(error, "the limit is %d types", MAX_TEMPLATES);
            schema->templates[schema->count++] = (struct fact_type){.type = name, .hold = PROGRAM_NO_DURATION};
        }
        struct fact_type *type = &schema->templates[templates_find(schema, name)];
        bool ends_sequence = program->ordered && variable + 1 == program->variable_count;
        type->timed |= program->kind == RULE_WINDOW;
        if (program->kind == RULE_WINDOW && !ends_sequence)
            type->hold = GREATER(type->hold, program->within);
    }
    const struct expr *where = program_first(program, program->where);
    return !where || add_slots(schema, program, where, error);
}

enum slot_kind slot_kind_of(const struct value *value)
{
    if (value->kind == VALUE_STRING)
        return value->length && memchr(value->string, '\0', value->length) ? SLOT_OTHER : SLOT_STRING;
    return value_is_number(value) ? SLOT_NUMBER : value->kind == VALUE_BOOL ? SLOT_BOOL : SLOT_OTHER;
}

struct value slot_normalise(struct value value)
{
    int64_t whole;
    return value.kind == VALUE_DOUBLE && double_to_int(value.real, &whole) ? value_int(whole) : value;
}

struct value slot_take(struct slot *slot, const struct event *event)
{
    struct value attributes = value_object(event->members, event->member_count);
    const struct value *value = &attributes;
    const char *end = slot->path.data + slot->path.length;
    for (const char *name = slot->path.data; value && name < end; name += strlen(name) + 1)
        value = value_member(value, text_of(name));
    if (!value || value->kind == VALUE_UNKNOWN) {
        slot->sometimes_missing = true;
        return value_unknown();
    }
    slot->kinds |= slot_kind_of(value);
    return slot_normalise(*value);
}
