#include "ctl/recovery/why/conditions.h"

#include "base/scope.h"
#include "ctl/recovery/why/words.h"

#define MAX_PARTS 8  /* of one `and` or `or` that are all shown */
#define SOME_PARTS 3 /* of more than that */
#define MAX_VALUES 8
#define MAX_DEPTH 8

enum truth {
    IS_FALSE,
    IS_TRUE,
    IS_UNKNOWN
};

static const char *const truth_names[] = {"false", "true", "unknown"};

static enum truth truth_of(struct evaluation *evaluation, const struct expr *test)
{
    struct value value = evaluation_value(evaluation, test);
    return value.kind != VALUE_BOOL ? IS_UNKNOWN : value.integer ? IS_TRUE : IS_FALSE;
}

static bool is_logic(const struct expr *expr)
{
    return expr->op == EXPR_AND || expr->op == EXPR_OR || expr->op == EXPR_NOT;
}

static bool is_quantifier(const struct expr *expr)
{
    return expr->op == EXPR_ANY || expr->op == EXPR_ALL;
}

/* ---- Causes ---- */

static struct phrase kinds_cause(struct evaluation *evaluation, const struct expr *expr)
{
    struct buffer kinds = LOCAL_BUFFER(1024);
    unsigned count = 0;
    OPERAND_EACH (operand, expr) {
        if ((!expr_is_computed(operand) && !expr_is_literal(operand)) || count == 2)
            continue;
        struct value value = evaluation_value(evaluation, operand);
        buffer_printf(&kinds, "%s%s is %s", count++ ? " and " : "", expr_phrase(evaluation->program, operand).string,
                      value_kind_phrase(value.kind));
        if (is_quantifier(expr))
            return phrase_of("%s, and %s", buffer_string(&kinds),
                             value.kind == VALUE_LIST ? "the test is unknown for a member" : "not a list");
    }
    if (expr->op == EXPR_COMPARE || expr->op == EXPR_IN)
        return phrase_of("%s, which cannot be compared", buffer_string(&kinds));
    return phrase_of("%s has no result, where %s", expr_phrase(evaluation->program, expr).string,
                     buffer_string(&kinds));
}

/* The operand that an unknown node is unknown for, or NULL. */
static const struct expr *unknown_operand(struct evaluation *evaluation, const struct expr *expr)
{
    if (!expr_has_operands(expr) || expr_is_aggregate(expr) || evaluation_value(evaluation, expr).kind != VALUE_UNKNOWN)
        return NULL;
    OPERAND_EACH (operand, expr) {
        if (expr->op == EXPR_IF && operand == expr + 1 && truth_of(evaluation, operand) != IS_UNKNOWN)
            return truth_of(evaluation, operand) == IS_TRUE ? expr_next(operand) : expr_next(expr_next(operand));
        if (is_logic(expr) ? truth_of(evaluation, operand) == IS_UNKNOWN
                           : expr_is_computed(operand) && evaluation_value(evaluation, operand).kind == VALUE_UNKNOWN)
            return operand;
        if (is_quantifier(expr))
            break;
    }
    return NULL;
}

struct phrase unknown_cause(struct evaluation *evaluation, const struct expr *expr)
{
    const struct program *program = evaluation->program;
    for (const struct expr *operand; (operand = unknown_operand(evaluation, expr));)
        expr = operand;
    struct value value = evaluation_value(evaluation, expr);
    if (value.kind != VALUE_UNKNOWN)
        return phrase_of("%s is %s", expr_phrase(program, expr).string, value_kind_phrase(value.kind));
    if (expr->op == EXPR_ATTRIBUTE)
        return phrase_of("%s is missing or null", expr_phrase(program, expr).string);
    if (expr_is_aggregate(expr) || !expr_has_operands(expr))
        return phrase_of("%s has no value yet", expr_phrase(program, expr).string);
    if (expr->op == EXPR_LOOKUP)
        return phrase_of("the table %.*s has nothing for the key %s", TEXT_ARGS(expr_text(expr_next(expr + 1))),
                         value_phrase(evaluation_value(evaluation, expr + 1)).string);
    if (expr->op == EXPR_DIVIDE || expr->op == EXPR_REMAINDER) {
        struct value divisor = evaluation_value(evaluation, expr_next(expr + 1));
        if (value_is_number(&divisor) && value_as_double(&divisor) == 0)
            return phrase_of("%s divides by zero", expr_phrase(program, expr).string);
    }
    return kinds_cause(evaluation, expr);
}

/* ---- Values ---- */

/* Apart, so that its phrase is in no frame of a deep recursion. */
static NO_INLINE void add_value(struct evaluation *evaluation, const struct expr *expr, json_t *values)
{
    struct phrase name = expr_phrase(evaluation->program, expr);
    if (json_object_size(values) < MAX_VALUES && !json_object_get(values, name.string))
        json_object_set_new(values, name.string, value_json(evaluation_value(evaluation, expr)));
}

/* What it reads from events, windows and tables. The inside of a quantifier's condition has no value of its own. */
static void add_inputs(struct evaluation *evaluation, const struct expr *expr, bool is_quantified, json_t *values)
{
    if (expr->op == EXPR_ATTRIBUTE
            ? expr_text(expr).length > 0
            : expr->op == EXPR_TIME || expr_is_aggregate(expr) || (expr->op == EXPR_LOOKUP && !is_quantified))
        add_value(evaluation, expr, values);
    if (!expr_has_operands(expr) || expr_is_aggregate(expr))
        return;
    OPERAND_EACH (operand, expr) {
        bool is_condition = is_quantifier(expr) && operand > expr + 1;
        if (json_object_size(values) < MAX_VALUES && !(is_condition && evaluation->recorded))
            add_inputs(evaluation, operand, is_quantified || is_condition, values);
    }
}

static json_t *values_of(struct evaluation *evaluation, const struct expr *test)
{
    json_t *values = json_object();
    add_inputs(evaluation, test, false, values);
    if (is_logic(test) || is_quantifier(test) || expr_is_aggregate(test) || !expr_has_operands(test))
        return values;
    OPERAND_EACH (operand, test)
        if (expr_has_operands(operand))
            add_value(evaluation, operand, values);
    return values;
}

/* ---- Rows ---- */

struct row_owner {
    struct text variable;
    const struct event_id *event;
};

static json_t *add_row(struct conditions *conditions, const struct row_owner *owner, const struct expr *test,
                       unsigned depth);

/* Of a long list, only parts with the result of the whole have decided it. */
static void add_parts(struct conditions *conditions, const struct row_owner *owner, const struct expr *test,
                      unsigned depth, json_t *row)
{
    enum truth whole = truth_of(conditions->evaluation, test);
    json_int_t count = 0, shown = 0;
    OPERAND_EACH (part, test)
        count++;
    OPERAND_EACH (part, test)
        if (json_array_size(conditions->rows) < MAX_CONDITIONS && depth < MAX_DEPTH &&
            (count <= MAX_PARTS || (shown < SOME_PARTS && truth_of(conditions->evaluation, part) == whole))) {
            add_row(conditions, owner, part, depth + 1);
            shown++;
        }
    if (shown < count)
        json_object_update_new(row, json_pack("{s:I,s:I}", "parts", count, "parts_omitted", count - shown));
}

/* The row is borrowed from the list. */
static json_t *add_row(struct conditions *conditions, const struct row_owner *owner, const struct expr *test,
                       unsigned depth)
{
    struct evaluation *evaluation = conditions->evaluation;
    enum truth truth = truth_of(evaluation, test);
    json_t *row = json_pack("{s:s%,s:s,s:s,s:o,s:i}", "variable", owner->variable.data, owner->variable.length, "test",
                            expr_phrase(evaluation->program, test).string, "result", truth_names[truth], "values",
                            values_of(evaluation, test), "depth", (int)depth);
    if (truth == IS_UNKNOWN)
        json_object_set_new(row, "cause", json_string(unknown_cause(evaluation, test).string));
    if (owner->event)
        json_object_set_new(row, "event", json_string(id_phrase(owner->event).string));
    if (json_array_append_new(conditions->rows, row) != 0)
        return error_set_null(&evaluation->failure, "out of memory");
    evaluation_rewind(evaluation);
    if (test->op == EXPR_AND || test->op == EXPR_OR || (test->op == EXPR_NOT && test[1].op != EXPR_IN))
        add_parts(conditions, owner, test, depth, row);
    return row;
}

static struct phrase failure_of(struct evaluation *evaluation, const struct expr *test, enum truth truth)
{
    struct phrase spelling = expr_phrase(evaluation->program, test);
    if (truth == IS_UNKNOWN)
        return phrase_of("%s is unknown, because %s", spelling.string, unknown_cause(evaluation, test).string);
    struct buffer clause = LOCAL_BUFFER(2048);
    buffer_printf(&clause, "%s is false", spelling.string);
    json_auto_t *values = values_of(evaluation, test);
    const char *name;
    json_t *value;
    unsigned count = 0;
    json_object_foreach (values, name, value) {
        AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
        if (text && count < 4 && strlen(text) < 600 && clause.length < clause.capacity / 2)
            buffer_printf(&clause, "%s %s = %s", count++ ? " and" : ", with", name, text);
    }
    return phrase_of("%s", buffer_string(&clause));
}

bool conditions_add(struct conditions *conditions, const struct expr *test, struct text variable,
                    const struct event_id *event, struct phrase *failure)
{
    enum truth truth = truth_of(conditions->evaluation, test);
    bool is_first_failure = truth != IS_TRUE && !failure->string[0];
    if (is_first_failure)
        *failure = failure_of(conditions->evaluation, test, truth);
    if (is_first_failure || json_array_size(conditions->rows) < MAX_CONDITIONS)
        add_row(conditions, &(struct row_owner){variable, event}, test, 0);
    else
        conditions->omitted++;
    evaluation_rewind(conditions->evaluation);
    return truth == IS_TRUE;
}
