#include "matcher/expr/eval.h"

#include "base/address.h"
#include "base/number.h"

#define SCRATCH_BYTES (256 * MIB)
#define EXTRACT_MOST_WORK 1000000 /* beside what is linear in the text */
#define EXTRACT_LINEAR_WORK 2     /* for each byte */
/* What a unit of work pays for. */
#define SEARCHED_BYTES 512
#define SCANNED_BYTES 128
#define LIST_MEMBERS 32
/* A longer text is charged as if it were this long: one pass over it costs less than decoding it did. */
#define LONGEST_CHARGED (64 * KIB)

enum truth {
    TRUTH_FALSE,
    TRUTH_TRUE,
    TRUTH_UNKNOWN,
};

bool evaluator_init(struct evaluator *evaluator, struct work_terms terms, struct error *error)
{
    evaluator->turn.terms = terms;
    evaluator->extractor = extractor_create();
    return (evaluator->extractor || error_no_memory(error)) && arena_init(&evaluator->scratch, SCRATCH_BYTES, error);
}

void evaluator_destroy(struct evaluator *evaluator)
{
    arena_destroy(&evaluator->scratch);
    hs_free_scratch(evaluator->scan_scratch);
    extractor_destroy(evaluator->extractor);
}

bool evaluator_charge(struct evaluator *evaluator, uint64_t work)
{
    bool allowed = evaluator->payer ? work_spend(evaluator->payer, &evaluator->turn, work)
                                    : (evaluator->unpaid += work) <= EVAL_FREE_WORK;
    evaluator->faulted |= !allowed;
    return allowed;
}

/* A pass too short to cost a unit is part of the code's fixed cost. */
static ALWAYS_INLINE bool charge_pass(struct evaluator *evaluator, size_t length, size_t per_unit)
{
    return LIKELY(length < per_unit) || evaluator_charge(evaluator, LESSER(length, LONGEST_CHARGED) / per_unit);
}

static ALWAYS_INLINE struct value operand_value(const struct scope *scope, const struct expr *code)
{
    return expr_is_literal(code) ? expr_literal(code) : eval_value(scope, code);
}

static ALWAYS_INLINE enum truth compare(const struct value *a, const struct value *b, unsigned orders)
{
    if (a->kind == VALUE_INT && b->kind == VALUE_INT)
        return (order_of_ints(a->integer, b->integer) & orders) != 0;
    if (a->kind == VALUE_STRING && b->kind == VALUE_STRING && orders == ORDER_EQUAL)
        return text_equal(value_text(a), value_text(b));
    enum order order = value_compare(a, b);
    if (order == ORDER_NONE || (a->kind == VALUE_BOOL && !(orders & ORDER_LESS) != !(orders & ORDER_GREATER)))
        return TRUTH_UNKNOWN;
    return (order & orders) != 0;
}

static ALWAYS_INLINE enum truth test_int(const struct scope *scope, const struct expr *code)
{
    struct value bound = value_int(code_integer(code));
    return compare(&scope->rows[code_variable(code)][code->detail], &bound, code->variable >> CODE_ORDERS_SHIFT);
}

static ALWAYS_INLINE enum truth test_comparison(const struct scope *scope, const struct expr *code)
{
    struct value left = eval_value(scope, code + 1), right = operand_value(scope, expr_next(code + 1));
    return compare(&left, &right, code->detail);
}

static enum truth test_table(const struct value *value, const struct expr *table)
{
    const uint32_t *distances = (const uint32_t *)(table + 1);
    size_t mask = (expr_size(table) - sizeof *table) / sizeof *distances - 1;
    for (size_t i = value_hash(value) & mask; distances[i]; i = (i + 1) & mask) {
        struct value literal = expr_literal(table + distances[i]);
        if (compare(value, &literal, ORDER_EQUAL) == TRUTH_TRUE)
            return TRUTH_TRUE;
    }
    return table->detail >> value->kind & 1 ? TRUTH_FALSE : TRUTH_UNKNOWN;
}

static enum truth test_in(const struct scope *scope, const struct expr *code)
{
    struct value value = eval_value(scope, code + 1);
    const struct expr *candidate = expr_next(code + 1);
    if (candidate->op == CODE_TABLE)
        return test_table(&value, candidate);
    enum truth result = TRUTH_FALSE;
    for (; candidate < expr_next(code); candidate = expr_next(candidate)) {
        struct value other = operand_value(scope, candidate);
        enum truth equal = compare(&value, &other, ORDER_EQUAL);
        if (equal == TRUTH_TRUE)
            return TRUTH_TRUE;
        result |= equal;
    }
    return result;
}

static enum truth test_text(struct evaluator *evaluator, unsigned op, const struct value *whole,
                            const struct value *part)
{
    if (op == EXPR_CONTAINS && whole->kind == VALUE_LIST && value_is_scalar(part)) {
        if (!charge_pass(evaluator, whole->length, LIST_MEMBERS))
            return TRUTH_UNKNOWN;
        for (uint32_t i = 0; i < whole->length; i++)
            if (compare(&whole->items[i], part, ORDER_EQUAL) == TRUTH_TRUE)
                return TRUTH_TRUE;
        return TRUTH_FALSE;
    }
    if (whole->kind != VALUE_STRING || part->kind != VALUE_STRING)
        return TRUTH_UNKNOWN;
    if (op == EXPR_STARTS_WITH)
        return text_starts_with(value_text(whole), value_text(part));
    if (op == EXPR_ENDS_WITH)
        return text_ends_with(value_text(whole), value_text(part));
    if (!charge_pass(evaluator, whole->length, SEARCHED_BYTES))
        return TRUTH_UNKNOWN;
    return !part->length ||
           (whole->length >= part->length && memmem(whole->string, whole->length, part->string, part->length));
}

static int stop_at_match(UNUSED unsigned id, UNUSED unsigned long long from, UNUSED unsigned long long to,
                         UNUSED unsigned flags, UNUSED void *context)
{
    return 1;
}

static enum truth test_pattern(struct evaluator *evaluator, const struct value *subject, const struct pattern *pattern)
{
    if (!charge_pass(evaluator, subject->length, SCANNED_BYTES))
        return TRUTH_UNKNOWN;
    hs_error_t result = hs_scan(pattern->database, subject->length ? subject->string : "", subject->length, 0,
                                evaluator_scan_scratch(evaluator), stop_at_match, NULL);
    if (result == HS_SUCCESS || result == HS_SCAN_TERMINATED)
        return result == HS_SCAN_TERMINATED;
    evaluator->faulted = true;
    return TRUTH_UNKNOWN;
}

static enum truth test_string(const struct scope *scope, const struct expr *code)
{
    struct value subject = eval_value(scope, code + 1);
    const struct expr *against = expr_next(code + 1);
    if (subject.kind != VALUE_STRING)
        return TRUTH_UNKNOWN;
    if (code->op == EXPR_MATCHES)
        return test_pattern(scope->evaluator, &subject, code_pattern(against));
    struct network address;
    if (!address_parse(value_text(&subject), &address))
        return TRUTH_UNKNOWN;
    return network_contains((const struct network *)(against + 1), &address);
}

static enum truth test(const struct scope *scope, const struct expr *code);

/* `and` is decided by a false operand, and `or` by a true one. */
static enum truth test_until(const struct scope *scope, const struct expr *code, enum truth deciding)
{
    enum truth result = !deciding;
    OPERAND_EACH (operand, code) {
        size_t mark = scope->evaluator->scratch.used;
        enum truth truth = test(scope, operand);
        arena_rewind(&scope->evaluator->scratch, mark);
        if (truth == deciding)
            return truth;
        if (truth == TRUTH_UNKNOWN)
            result = truth;
    }
    return result;
}

static enum truth test(const struct scope *scope, const struct expr *code)
{
    struct value left, right;
    switch (code->op) {
    case CODE_TEST_INT:
        return test_int(scope, code);
    case EXPR_AND:
    case EXPR_OR:
        return test_until(scope, code, code->op == EXPR_OR);
    case EXPR_NOT: {
        enum truth truth = test(scope, code + 1);
        return truth == TRUTH_UNKNOWN ? truth : !truth;
    }
    case EXPR_COMPARE:
        return test_comparison(scope, code);
    case EXPR_IN:
        return test_in(scope, code);
    case EXPR_CONTAINS:
    case EXPR_STARTS_WITH:
    case EXPR_ENDS_WITH:
        left = eval_value(scope, code + 1);
        right = operand_value(scope, expr_next(code + 1));
        return test_text(scope->evaluator, code->op, &left, &right);
    case EXPR_MATCHES:
    case EXPR_CIDR:
        return test_string(scope, code);
    case EXPR_EXISTS:
        return eval_value(scope, code + 1).kind != VALUE_UNKNOWN;
    default:
        left = eval_value(scope, code);
        return left.kind == VALUE_BOOL ? left.integer != 0 : TRUTH_UNKNOWN;
    }
}

bool eval_all(const struct scope *scope, const struct expr *tests)
{
    size_t mark = scope->evaluator->scratch.used;
    OPERAND_EACH (operand, tests) {
        enum truth truth = operand->op == CODE_TEST_INT  ? test_int(scope, operand)
                           : operand->op == EXPR_COMPARE ? test_comparison(scope, operand)
                                                         : test(scope, operand);
        arena_rewind(&scope->evaluator->scratch, mark);
        if (truth != TRUTH_TRUE)
            return false;
    }
    return true;
}

bool eval_key_hash_of_any(const struct scope *scope, const struct expr *keys, uint64_t *hash)
{
    size_t mark = scope->evaluator->scratch.used;
    bool known = true;
    *hash = 0;
    OPERAND_EACH (key, keys) {
        struct value value = eval_value(scope, key);
        known &= value_is_scalar(&value);
        *hash = key_hash_add(*hash, &value);
    }
    arena_rewind(&scope->evaluator->scratch, mark);
    return known;
}

static struct value narrowest(__int128 exact)
{
    return exact == (int64_t)exact ? value_int((int64_t)exact) : value_double((double)exact);
}

static struct value calculate_exactly(unsigned op, int64_t a, int64_t b)
{
    switch (op) {
    case EXPR_ADD:
        return narrowest((__int128)a + b);
    case EXPR_SUBTRACT:
        return narrowest((__int128)a - b);
    case EXPR_MULTIPLY:
        return narrowest((__int128)a * b);
    case EXPR_BITAND:
        return value_int(a & b);
    default:
        return b == 0 ? value_unknown() : value_int(b == -1 ? 0 : a % b); /* INT64_MIN % -1 would trap */
    }
}

static struct value calculate(const struct scope *scope, const struct expr *code)
{
    struct value left = operand_value(scope, code + 1), right = operand_value(scope, expr_next(code + 1));
    if (left.kind == VALUE_INT && right.kind == VALUE_INT && code->op != EXPR_DIVIDE)
        return calculate_exactly(code->op, left.integer, right.integer);
    if (!value_is_number(&left) || !value_is_number(&right))
        return value_unknown();
    double a = value_as_double(&left), b = value_as_double(&right);
    switch (code->op) {
    case EXPR_ADD:
        return value_double(a + b);
    case EXPR_SUBTRACT:
        return value_double(a - b);
    case EXPR_MULTIPLY:
        return value_double(a * b);
    case EXPR_DIVIDE:
        return b == 0 ? value_unknown() : value_double(a / b);
    default:
        return value_unknown();
    }
}

static struct value change_sign(struct value number, bool absolute)
{
    if (number.kind == VALUE_INT)
        return absolute && number.integer >= 0 ? number : narrowest(-(__int128)number.integer);
    if (number.kind == VALUE_DOUBLE)
        return value_double(absolute ? __builtin_fabs(number.real) : -number.real);
    return value_unknown();
}

static struct value lower(struct evaluator *evaluator, struct text text)
{
    char *lowered =
        charge_pass(evaluator, text.length, SCANNED_BYTES) ? arena_alloc(&evaluator->scratch, text.length) : NULL;
    if (!lowered) {
        evaluator->faulted = true;
        return value_unknown();
    }
    for (size_t i = 0; i < text.length; i++)
        lowered[i] = ascii_lower(text.data[i]);
    return value_string((struct text){lowered, text.length});
}

static struct value extract(struct evaluator *evaluator, struct text text, const struct pattern *pattern)
{
    if (!evaluator_charge(evaluator, 0))
        return value_unknown();
    uint64_t linear = text.length * EXTRACT_LINEAR_WORK;
    uint64_t most = linear + (evaluator->payer ? EXTRACT_MOST_WORK : EVAL_FREE_WORK);
    struct extraction found = extractor_run(evaluator->extractor, pattern, text, most);
    evaluator_charge(evaluator, found.work - (evaluator->repeats ? 0 : LESSER(found.work, linear)));
    evaluator->faulted |= !found.finished;
    return found.value;
}

static struct value convert_string(const struct scope *scope, const struct expr *code)
{
    struct value argument = eval_value(scope, code + 1), number;
    if (code->op == EXPR_NUMBER && value_is_number(&argument))
        return argument;
    if (argument.kind != VALUE_STRING)
        return value_unknown();
    if (code->op == EXPR_LOWER)
        return lower(scope->evaluator, value_text(&argument));
    if (code->op == EXPR_EXTRACT)
        return extract(scope->evaluator, value_text(&argument), code_pattern(expr_next(code + 1)));
    return number_parse(value_text(&argument), &number) ? number : value_unknown();
}

static struct value seconds_of(nanos time)
{
    int64_t whole = time / SECOND;
    return value_double((double)whole + (double)(time % SECOND) / SECOND);
}

struct value eval_operation(const struct scope *scope, const struct expr *code)
{
    switch (code->op) {
    case EXPR_BOOL:
    case EXPR_INT:
    case EXPR_DOUBLE:
    case EXPR_STRING:
        return expr_literal(code);
    case CODE_AGGREGATE:
        return scope->aggregates[code->detail];
    case EXPR_TIME:
        return seconds_of(scope->times[code->variable]);
    case EXPR_ADD:
    case EXPR_SUBTRACT:
    case EXPR_MULTIPLY:
    case EXPR_DIVIDE:
    case EXPR_REMAINDER:
    case EXPR_BITAND:
        return calculate(scope, code);
    case EXPR_NEGATE:
    case EXPR_ABS:
        return change_sign(eval_value(scope, code + 1), code->op == EXPR_ABS);
    case EXPR_LOWER:
    case EXPR_NUMBER:
    case EXPR_EXTRACT:
        return convert_string(scope, code);
    case EXPR_IF: {
        const struct expr *first = expr_next(code + 1);
        return eval_value(scope, test(scope, code + 1) == TRUTH_TRUE ? first : expr_next(first));
    }
    default: {
        enum truth truth = test(scope, code);
        return truth == TRUTH_UNKNOWN ? value_unknown() : value_bool(truth);
    }
    }
}
