/* Every conjunct goes into the filter of the last variable that it mentions, which is where Esper indexes it. A
 * sequence is a pattern: as a join it would be visited once for each rule. */
#include "perf/esper/epl.h"

#include "rdl/rdl.h"

#include <inttypes.h>

struct statement {
    struct buffer *out;
    const struct templates *schema;
    const struct program *program;
    unsigned variable; /* whose filter is being written */
    struct error *error;
};

static void write_string(struct buffer *out, const char *before, struct text text, const char *after)
{
    buffer_printf(out, "'%s", before);
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '\'' || text.data[i] == '\\')
            buffer_add_char(out, '\\');
        buffer_add_char(out, text.data[i]);
    }
    buffer_printf(out, "%s'", after);
}

static void write_literal(struct buffer *out, struct value value)
{
    value = slot_normalise(value);
    if (value.kind == VALUE_STRING)
        write_string(out, "", value_text(&value), "");
    else if (value.kind == VALUE_BOOL)
        buffer_add_string(out, value.integer ? "true" : "false");
    else if (value.kind == VALUE_INT)
        buffer_printf(out, "%" PRId64 "L", value.integer);
    else
        buffer_printf(out, "%.17e", value.real);
}

static void write_attribute(const struct statement *s, const struct expr *attribute)
{
    int type = templates_find(s->schema, program_type(s->program, attribute->variable));
    if (attribute->variable != s->variable)
        buffer_printf(s->out, "v%u.", attribute->variable);
    buffer_printf(s->out, "s%d", fact_type_find_slot(&s->schema->templates[type], expr_text(attribute)));
}

struct form {
    const char *before, *second, *others, *after; /* before the first operand, the second and the others */
};

static struct form form_of(const struct expr *expr)
{
    static const struct form forms[EXPR_OP_COUNT] = {[EXPR_AND] = {"(", " and ", " and ", ")"},
                                                     [EXPR_OR] = {"(", " or ", " or ", ")"},
                                                     [EXPR_NOT] = {"(not ", .after = ")"},
                                                     [EXPR_IN] = {"(", " in (", ", ", "))"},
                                                     [EXPR_CONTAINS] = {"", ".contains(", .after = ")"},
                                                     [EXPR_STARTS_WITH] = {"", ".startsWith(", .after = ")"},
                                                     [EXPR_ENDS_WITH] = {"", ".endsWith(", .after = ")"},
                                                     [EXPR_MATCHES] = {"(", " regexp ", .after = ")"},
                                                     [EXPR_EXISTS] = {"(not java.util.Objects.isNull(", .after = "))"},
                                                     [EXPR_ADD] = {"(", " + ", .after = ")"},
                                                     [EXPR_SUBTRACT] = {"(", " - ", .after = ")"},
                                                     [EXPR_MULTIPLY] = {"(", " * ", .after = ")"},
                                                     [EXPR_DIVIDE] = {"(", " / ", .after = ")"},
                                                     [EXPR_NEGATE] = {"(0 - ", .after = ")"},
                                                     [EXPR_ABS] = {"Math.abs(", .after = ")"},
                                                     [EXPR_LOWER] = {"", .after = ".toLowerCase()"}};
    if (expr->op != EXPR_COMPARE)
        return forms[expr->op];
    static const char *const signs[] = {"", " < ", " = ", " <= ", " > ", " != ", " >= ", ""};
    return (struct form){"(", signs[expr->detail & (ORDER_LESS | ORDER_EQUAL | ORDER_GREATER)], .after = ")"};
}

static bool write_expr(const struct statement *s, const struct expr *expr)
{
    struct form form = form_of(expr);
    if (expr_is_literal(expr)) {
        write_literal(s->out, expr_literal(expr));
    } else if (expr->op == EXPR_ATTRIBUTE) {
        write_attribute(s, expr);
    } else if (expr->op == EXPR_PATTERN) {
        write_string(s->out, expr->variable ? "(?s:.*?)(?i:" : "(?s:.*?)(?:", expr_text(expr), ")(?s:.*)");
    } else if (form.before) {
        const char *next = form.before;
        OPERAND_EACH (operand, expr) {
            buffer_add_string(s->out, next);
            next = operand == expr + 1 ? form.second : form.others;
            if (!write_expr(s, operand))
                return false;
        }
        buffer_add_string(s->out, form.after);
    } else {
        char room[200];
        struct buffer text = buffer_fixed(room, sizeof room);
        rdl_write_expr(&text, s->program, expr);
        return error_set(s->error, "`%.*s` is not translated", TEXT_ARGS(buffer_text(&text)));
    }
    return true;
}

static unsigned last_variable(const struct expr *expr)
{
    unsigned last = expr->op == EXPR_ATTRIBUTE ? expr->variable : 0;
    if (expr_has_operands(expr))
        OPERAND_EACH (operand, expr) {
            unsigned own = last_variable(operand);
            last = GREATER(last, own);
        }
    return last;
}

/* Whether it is `attribute SIGN number`, where the sign has that order and not the opposite one. */
static bool is_bound(const struct expr *test, enum order order)
{
    return test->op == EXPR_COMPARE && (test->detail & (ORDER_LESS | ORDER_GREATER)) == order &&
           test[1].op == EXPR_ATTRIBUTE &&
           (expr_next(test + 1)->op == EXPR_INT || expr_next(test + 1)->op == EXPR_DOUBLE);
}

/* Esper indexes a lower and an upper bound together only when they are written as a range. */
static bool write_as_range(const struct statement *s, const struct expr *low, const struct expr *end)
{
    const struct expr *high = expr_next(low);
    if (high >= end || !is_bound(low, ORDER_GREATER) || !is_bound(high, ORDER_LESS) || !expr_equal(low + 1, high + 1))
        return false;
    struct value from = expr_literal(expr_next(low + 1)), to = expr_literal(expr_next(high + 1));
    if (value_as_double(&from) >= value_as_double(&to)) /* Esper would turn it round */
        return false;
    write_attribute(s, low + 1);
    buffer_add_string(s->out, low->detail & ORDER_EQUAL ? " in [" : " in (");
    write_literal(s->out, from);
    buffer_add_char(s->out, ':');
    write_literal(s->out, to);
    buffer_add_char(s->out, high->detail & ORDER_EQUAL ? ']' : ')');
    return true;
}

static bool write_filter(const struct statement *s)
{
    const struct expr *where = program_first(s->program, s->program->where);
    bool first = true;
    buffer_printf(s->out, "t%d(", templates_find(s->schema, program_type(s->program, s->variable)));
    for (const struct expr *test = where ? where + (where->op == EXPR_AND) : NULL; test && test < expr_next(where);
         test = expr_next(test)) {
        if (last_variable(test) != s->variable)
            continue;
        buffer_add_string(s->out, first ? "" : ", ");
        first = false;
        if (write_as_range(s, test, expr_next(where)))
            test = expr_next(test);
        else if (!write_expr(s, test))
            return false;
    }
    buffer_add_char(s->out, ')');
    return true;
}

static bool write_sequence(struct statement *s)
{
    if (!s->program->ordered)
        return error_set(s->error, "a window without -> is not translated");
    for (s->variable = 0; s->variable < s->program->variable_count; s->variable++) {
        buffer_printf(s->out, "%severy v%u=",
                      s->variable == 0   ? "pattern ["
                      : s->variable == 1 ? " -> ("
                                         : " -> ",
                      s->variable);
        if (!write_filter(s))
            return false;
    }
    /* Esper's guard ends as its time is reached, and Trawl's window includes that instant. */
    buffer_printf(s->out, ") where timer:within(%" PRId64 " usec)]", s->program->within / MICROSECOND + 1);
    return true;
}

/* Esper's filters do not compare a long with a double, so all numbers are of one kind. */
static bool write_schema(struct buffer *out, const struct templates *schema, unsigned number, struct error *error)
{
    const struct fact_type *type = &schema->templates[number];
    buffer_printf(out, "@public @buseventtype create objectarray schema t%u (", number);
    for (unsigned i = 0; i < type->slot_count; i++) {
        const struct slot *slot = &type->slots[i];
        if (slot->kinds & (slot->kinds - 1) || slot->kinds == SLOT_OTHER)
            return error_set(error,
                             "Esper cannot be given %.*s: its attribute %s is not always a number, always a string or "
                             "always a boolean",
                             TEXT_ARGS(type->type), slot->path.data);
        const char *kind = slot->kinds == SLOT_STRING ? "string"
                           : slot->kinds == SLOT_BOOL ? "boolean"
                           : schema->fractions        ? "double"
                                                      : "long";
        buffer_printf(out, "%ss%u %s", i ? ", " : "", i, kind);
    }
    buffer_add_string(out, ");\n");
    return true;
}

bool epl_write_module(struct buffer *out, const struct facts *facts, struct error *error)
{
    const struct rdl_unit *unit = facts->workload->unit;
    for (unsigned i = 0; i < facts->schema.count; i++)
        if (!write_schema(out, &facts->schema, i, error))
            return false;
    for (const struct rdl_rule *rule = unit->rules; rule < unit->rules + unit->rule_count; rule++) {
        struct statement statement = {out, &facts->schema, rule->program, .error = error};
        buffer_add_string(out, "select 1 as n from ");
        if (!(rule->program->kind == RULE_FILTER ? write_filter(&statement) : write_sequence(&statement)))
            return facts_refuse_rule(facts, rule, error);
        buffer_add_string(out, ";\n");
    }
    return true;
}
