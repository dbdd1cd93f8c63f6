#include "matcher/expr/comparison.h"

_Static_assert(sizeof(struct scope) <= UINT8_MAX && TYPE_MAX_USED_ATTRIBUTES * sizeof(struct value) <= 1 << 16,
               "an operand's offsets fit");

static void take_slot(struct comparison *comparison, unsigned place, const struct expr *code)
{
    size_t row = offsetof(struct scope, rows) + code_variable(code) * sizeof(struct value *);
    comparison->rows[place] = (uint8_t)(code->op == CODE_AGGREGATE ? offsetof(struct scope, aggregates) : row);
    comparison->slots[place] = (uint16_t)(code->detail * sizeof(struct value));
}

static bool take_operand(struct comparison *comparison, unsigned place, const struct expr *code)
{
    if (code->op == CODE_SLOT || code->op == CODE_AGGREGATE) {
        take_slot(comparison, place, code);
        return true;
    }
    if (!expr_is_literal(code) || comparison->literal.kind != VALUE_UNKNOWN)
        return false;
    comparison->literal = expr_literal(code);
    return true;
}

static bool is_arithmetic(const struct expr *code)
{
    return code->op == EXPR_ADD || code->op == EXPR_SUBTRACT || code->op == EXPR_MULTIPLY;
}

static bool take_comparison(struct comparison *comparison, const struct expr *test)
{
    if (test->op == CODE_TEST_INT) {
        *comparison = (struct comparison){.orders = test->variable >> CODE_ORDERS_SHIFT,
                                          .literal = value_int(code_integer(test))};
        take_slot(comparison, 0, test);
        return true;
    }
    if (test->op != EXPR_COMPARE)
        return false;
    const struct expr *left = test + 1, *right = expr_next(left);
    unsigned orders = test->detail;
    if (is_arithmetic(left)) {
        left = right, right = test + 1;
        orders = (orders & ORDER_EQUAL) | (orders & ORDER_LESS ? ORDER_GREATER : 0) |
                 (orders & ORDER_GREATER ? ORDER_LESS : 0);
    }
    *comparison = (struct comparison){.orders = (uint8_t)orders, .op = is_arithmetic(right) ? right->op : 0};
    if (!comparison->op)
        return take_operand(comparison, 0, left) && take_operand(comparison, 1, right);
    return take_operand(comparison, 0, left) && take_operand(comparison, 1, right + 1) &&
           take_operand(comparison, 2, expr_next(right + 1));
}

static bool is_equality_of_events(const struct comparison *comparison)
{
    const uint8_t *rows = comparison->rows, aggregates = offsetof(struct scope, aggregates);
    return comparison->orders == ORDER_EQUAL && !comparison->op && rows[0] && rows[1] && rows[0] != rows[1] &&
           rows[0] != aggregates && rows[1] != aggregates;
}

unsigned comparisons_make(const struct expr *tests, struct comparison comparisons[static COMPARISONS_MAX])
{
    unsigned count = 0;
    for (const struct expr *test = tests; test < expr_next(tests);
         test = test->op == EXPR_AND ? test + 1 : expr_next(test))
        if (test->op != EXPR_AND && (count == COMPARISONS_MAX || !take_comparison(&comparisons[count++], test)))
            return 0;
    /* An equality between two events is the key that found them, so it seldom decides anything, and goes last. */
    for (unsigned place = count, end = count; place--;) {
        struct comparison moved = comparisons[place];
        if (!is_equality_of_events(&moved))
            continue;
        memmove(comparisons + place, comparisons + place + 1, (--end - place) * sizeof moved);
        comparisons[end] = moved;
    }
    return count;
}

static ALWAYS_INLINE const struct value *operand_of(const struct comparison *comparison, unsigned place,
                                                    const struct scope *scope)
{
    size_t row = comparison->rows[place];
    if (!row)
        return &comparison->literal;
    const struct value *values = *(const struct value *const *)((const char *)scope + row);
    return (const struct value *)((const char *)values + comparison->slots[place]);
}

/* Unknown for integers that overflow, which the evaluator widens. */
static ALWAYS_INLINE struct value calculate(unsigned op, const struct value *b, const struct value *c)
{
    if (b->kind == VALUE_INT && c->kind == VALUE_INT) {
        int64_t exact;
        bool overflows = op == EXPR_ADD        ? __builtin_add_overflow(b->integer, c->integer, &exact)
                         : op == EXPR_SUBTRACT ? __builtin_sub_overflow(b->integer, c->integer, &exact)
                                               : __builtin_mul_overflow(b->integer, c->integer, &exact);
        return overflows ? value_unknown() : value_int(exact);
    }
    if (!value_is_number(b) || !value_is_number(c))
        return value_unknown();
    double x = value_as_double(b), y = value_as_double(c);
    return value_double(op == EXPR_ADD ? x + y : op == EXPR_SUBTRACT ? x - y : x * y);
}

/* ORDER_NONE unless both are numbers. Converting an integer may round it, but not past another double. */
static ALWAYS_INLINE enum order order_of(const struct value *a, const struct value *b)
{
    if (LIKELY(a->kind == VALUE_INT && b->kind == VALUE_INT))
        return ORDER_LESS << ((a->integer >= b->integer) + (a->integer > b->integer));
    if (!value_is_number(a) || !value_is_number(b))
        return ORDER_NONE;
    double x = value_as_double(a), y = value_as_double(b);
    if (UNLIKELY(x == y))
        return __builtin_fabs(x) < 0x1p53 ? ORDER_EQUAL : ORDER_NONE;
    return x < y ? ORDER_LESS : ORDER_GREATER;
}

/* Apart, so that numbers call nothing and save no registers. */
static NO_INLINE enum finding decide_from_strings(const struct comparison *comparison, unsigned count,
                                                  const struct scope *scope)
{
    const struct value *a = operand_of(comparison, 0, scope), *b = operand_of(comparison, 1, scope);
    bool wants_equal = comparison->orders == ORDER_EQUAL;
    if (comparison->op || a->kind != VALUE_STRING || b->kind != VALUE_STRING ||
        (!wants_equal && comparison->orders != (ORDER_LESS | ORDER_GREATER)))
        return UNDECIDED;
    if (text_equal(value_text(a), value_text(b)) != wants_equal)
        return DECIDED_FALSE;
    return comparisons_decide(comparison + 1, count - 1, scope);
}

enum finding comparisons_decide(const struct comparison *comparisons, unsigned count, const struct scope *scope)
{
    for (const struct comparison *comparison = comparisons; count; comparison++, count--) {
        const struct value *a = operand_of(comparison, 0, scope), *b = operand_of(comparison, 1, scope);
        enum order order;
        if (comparison->op) {
            struct value result = calculate(comparison->op, b, operand_of(comparison, 2, scope));
            order = order_of(a, &result);
        } else {
            order = order_of(a, b);
        }
        if (!(order & comparison->orders))
            return LIKELY(order != ORDER_NONE) ? DECIDED_FALSE : decide_from_strings(comparison, count, scope);
    }
    return DECIDED_TRUE;
}
