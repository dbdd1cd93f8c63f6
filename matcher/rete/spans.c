#include "matcher/rete/spans.h"

#include "matcher/alpha/terms.h"

/* Rounding never changes the order of results, so doubles bound doubles exactly, and ties are told from near misses.
 * Only integers from here up are more exact than a double, and need room on both sides. */
#define LEAST_INEXACT 0x1p53

static double slack(double bound)
{
    return __builtin_fabs(bound) >= LEAST_INEXACT ? __builtin_fabs(bound) * DBL_EPSILON : 0;
}

static double finite_bound(double bound)
{
    return LESSER(GREATER(bound, -DBL_MAX), DBL_MAX);
}

static NO_INLINE struct span widen_large(struct span span)
{
    double low = finite_bound(span.low), high = finite_bound(span.high);
    return (struct span){finite_bound(low - slack(low)), finite_bound(high + slack(high))};
}

static ALWAYS_INLINE struct span widen(struct span span)
{
    bool is_exact = span.low > -LEAST_INEXACT && span.high < LEAST_INEXACT && span.low <= span.high;
    return LIKELY(is_exact) ? span : widen_large(span);
}

struct span span_of_value(const struct value *value)
{
    double key;
    if (!range_key(value, &key))
        return value->kind == VALUE_LIST ? SPAN_ALL : SPAN_NONE; /* a list can pass a test against a literal */
    return widen((struct span){key, value->kind == VALUE_STRING ? key + 1 : key});
}

static struct span span_of_four(double a, double b, double c, double d)
{
    return (struct span){LESSER(LESSER(a, b), LESSER(c, d)), GREATER(GREATER(a, b), GREATER(c, d))};
}

static ALWAYS_INLINE struct span calculate(unsigned op, struct span a, struct span b)
{
    switch (op) {
    case EXPR_ADD:
        return (struct span){a.low + b.low, a.high + b.high};
    case EXPR_SUBTRACT:
        return (struct span){a.low - b.high, a.high - b.low};
    case EXPR_MULTIPLY:
        return span_of_four(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high);
    case EXPR_DIVIDE:
        if ((b.low > 0 && b.high > 0) || (b.low < 0 && b.high < 0))
            return span_of_four(a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high);
        return SPAN_ALL;
    case EXPR_NEGATE:
        return (struct span){-a.high, -a.low};
    default:
        return (struct span){GREATER(GREATER(a.low, -a.high), 0), GREATER(-a.low, a.high)};
    }
}

struct inputs {
    const struct spans *dimensions;
    const struct span *known;
    unsigned count;
};

/* Clears the bits of the slots in which the expression has no value. What `out` has for those means nothing. */
static void evaluate(const struct inputs *in, const struct expr *code, struct span *out, unsigned *slots)
{
    if (code->op == CODE_KNOWN) {
        struct span known = in->known[code->detail];
        *slots = known.low <= known.high ? *slots : 0;
        for (unsigned i = 0; i < in->count; i++)
            out[i] = known;
        return;
    }
    if (code->op == CODE_DIMENSION) {
        const struct spans *dimension = &in->dimensions[code->detail];
        for (unsigned i = 0; i < in->count; i++) {
            out[i] = (struct span){dimension->low[i], dimension->high[i]};
            *slots &= ~((unsigned)(out[i].low > out[i].high) << i);
        }
        return;
    }
    struct span right[SPAN_SLOTS];
    bool is_binary = expr_next(code + 1) < expr_next(code);
    evaluate(in, code + 1, out, slots);
    if (is_binary)
        evaluate(in, expr_next(code + 1), right, slots);
    for (unsigned i = 0; i < in->count; i++)
        out[i] = widen(calculate(code->op, out[i], is_binary ? right[i] : out[i]));
}

static unsigned compare(const struct inputs *in, const struct expr *code, unsigned slots)
{
    struct span less[SPAN_SLOTS], greater[SPAN_SLOTS];
    bool rising = code->detail & ORDER_LESS, or_equal = code->detail & ORDER_EQUAL;
    evaluate(in, code + 1, rising ? less : greater, &slots);
    evaluate(in, expr_next(code + 1), rising ? greater : less, &slots);
    unsigned passing = 0;
    for (unsigned i = 0; i < in->count; i++)
        passing |= (unsigned)(or_equal ? less[i].low <= greater[i].high : less[i].low < greater[i].high) << i;
    return slots & passing;
}

static unsigned test(const struct inputs *in, const struct expr *code, unsigned slots)
{
    if (code->op == EXPR_COMPARE)
        return compare(in, code, slots);
    unsigned passing = code->op == EXPR_AND ? slots : 0;
    OPERAND_EACH (operand, code) {
        if (code->op == EXPR_OR)
            passing |= test(in, operand, slots);
        else if (passing)
            passing = test(in, operand, passing);
    }
    return passing;
}

unsigned spans_may_pass(const struct expr *bounds, const struct spans *dimensions, const struct span *known,
                        unsigned count)
{
    return test(&(struct inputs){dimensions, known, count}, bounds, (1U << count) - 1);
}
