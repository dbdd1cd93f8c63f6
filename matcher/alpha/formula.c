#include "matcher/alpha/formula.h"

#include "matcher/expr/recase.h"

#include <math.h>

#define LONG_OR_WORDS 1024
#define LEAST_PATTERN_LITERAL 3

#define TEXT_KINDS (1U << VALUE_STRING | 1U << VALUE_LIST)
#define NUMBER_KINDS (1U << VALUE_INT | 1U << VALUE_DOUBLE | 1U << VALUE_LIST)
#define ALL_KINDS UINT8_MAX
#define KNOWN_KINDS (ALL_KINDS & ~(1U << VALUE_UNKNOWN))

static bool is_text_test(unsigned op)
{
    return op == EXPR_CONTAINS || op == EXPR_STARTS_WITH || op == EXPR_ENDS_WITH || op == EXPR_MATCHES;
}

bool formula_suits(const struct expr *tests)
{
    bool has_text = false, branches = false;
    for (const struct expr *node = tests; node < expr_next(tests); node = code_step(node)) {
        if (node->op == EXPR_LOWER || node->op == EXPR_UPPER || node->op == EXPR_SEARCH ||
            (node->op == EXPR_OR && node->words > LONG_OR_WORDS))
            return true;
        has_text |= is_text_test(node->op);
        branches |= node->op == EXPR_OR || node->op == EXPR_NOT || node->op == EXPR_COALESCE || node->op == EXPR_IF;
    }
    return has_text && branches;
}

/* ---- Making formulas. After memory has run out, these give NULL and take it. ---- */

static struct formula *make(struct formula_reader *reader, struct formula formula)
{
    return reader->region.failed ? NULL : region_copy(&reader->region, &formula, sizeof formula);
}

static void push(struct formula_reader *reader, struct formula *formula)
{
    reader->region.failed |= !formula || !VECTOR_ADD(&reader->stack, formula);
}

static void push_operand(struct formula_reader *reader, bool all, struct formula *operand)
{
    bool is_alike = operand && operand->op == (all ? FORMULA_ALL : FORMULA_ANY);
    for (uint32_t i = 0; is_alike && i < operand->count; i++)
        push(reader, operand->operands[i]);
    if (!is_alike)
        push(reader, operand);
}

/* Whether any of its literals decides the junction. Such leaves on one slot become one. */
static bool merges(const struct formula *formula, bool all)
{
    return formula->op == FORMULA_FOUND && formula->negated == all;
}

/* Leaves that may merge come together. While operands are sorted, `mark` has their places, which keeps the order of
 * the others. */
static int by_slot(const void *first, const void *second)
{
    const struct formula *a = *(struct formula *const *)first, *b = *(struct formula *const *)second;
    const uint32_t left[] = {a->op > FORMULA_KIND, a->slot, a->op > FORMULA_KIND ? 0 : a->op * 2U + a->negated,
                             a->mark};
    const uint32_t right[] = {b->op > FORMULA_KIND, b->slot, b->op > FORMULA_KIND ? 0 : b->op * 2U + b->negated,
                              b->mark};
    for (size_t i = 0; i < COUNT_OF(left); i++)
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    return 0;
}

static void sort_operands(struct formula **operands, size_t count, int (*compare)(const void *, const void *))
{
    for (size_t i = 0; i < count; i++)
        operands[i]->mark = (uint32_t)i;
    if (count > 1)
        qsort(operands, count, sizeof *operands, compare);
    for (size_t i = 0; i < count; i++)
        operands[i]->mark = 0;
}

static void merge_literals(struct formula_reader *reader, struct formula **leaves, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += leaves[i]->count;
    struct scan_literal **literals = REGION_NEW(&reader->region, struct scan_literal *, total), **next = literals;
    if (!literals)
        return;
    for (size_t i = 0; i < count; i++)
        next = mempcpy(next, leaves[i]->literals, leaves[i]->count * sizeof *literals);
    leaves[0]->literals = literals;
    leaves[0]->count = (uint32_t)total;
}

/* Whether a leaf is of no use beside the one before it, which it may change. */
static bool absorb(struct formula *before, const struct formula *leaf, bool all)
{
    if (leaf->op != FORMULA_KIND || before->slot != leaf->slot)
        return false;
    if (before->op == FORMULA_KIND)
        before->kinds = all ? before->kinds & leaf->kinds : before->kinds | leaf->kinds;
    /* Nothing is found in an attribute that is missing. */
    return before->op == FORMULA_KIND ||
           (before->negated != all && leaf->kinds == (all ? KNOWN_KINDS : 1U << VALUE_UNKNOWN));
}

/* Of the operands on the stack from `first` on. */
static struct formula *pop_junction(struct formula_reader *reader, bool all, size_t first)
{
    size_t count = reader->stack.count - first, kept = 0;
    struct formula **operands = count ? reader->stack.items + first : NULL;
    reader->stack.count = first;
    sort_operands(operands, count, by_slot);
    bool evaluates = false;
    for (size_t i = 0, end; i < count; i = end) {
        for (end = i + 1; end < count && merges(operands[i], all) && merges(operands[end], all) &&
                          operands[end]->slot == operands[i]->slot;)
            end++;
        if (end > i + 1)
            merge_literals(reader, operands + i, end - i);
        evaluates |= operands[i]->evaluates;
        if (!kept || !absorb(operands[kept - 1], operands[i], all))
            operands[kept++] = operands[i];
    }
    if (kept == 1)
        return operands[0];
    return make(reader,
                (struct formula){all ? FORMULA_ALL : FORMULA_ANY, .evaluates = evaluates, .count = (uint32_t)kept,
                                 .operands = region_copy(&reader->region, operands, kept * sizeof *operands)});
}

static struct formula *join(struct formula_reader *reader, bool all, struct formula *a, struct formula *b)
{
    size_t first = reader->stack.count;
    push_operand(reader, all, a);
    push_operand(reader, all, b);
    return pop_junction(reader, all, first);
}

static bool is_same_literal(const void *item, const void *key)
{
    const struct scan_literal *a = item, *b = key;
    return a->slot == b->slot && a->kind == b->kind && a->is_cased == b->is_cased && text_equal(a->text, b->text);
}

static struct formula *make_found(struct formula_reader *reader, struct scan_literal wanted, bool negated)
{
    uint64_t hash = hash_combine(hash_text(wanted.text), (uint64_t)wanted.slot << 8 | wanted.kind);
    struct scan_literal *literal = table_find(&reader->by_text, hash, is_same_literal, &wanted);
    if (!literal) {
        literal = region_copy(&reader->region, &wanted, sizeof wanted);
        reader->region.failed |=
            !literal || !VECTOR_ADD(&reader->literals, literal) || !table_add(&reader->by_text, hash, literal);
    }
    if (reader->region.failed)
        return NULL;
    literal->users += literal->last_user != reader->formula_count;
    literal->last_user = reader->formula_count;
    return make(reader, (struct formula){FORMULA_FOUND, negated, .slot = wanted.slot, .count = 1,
                                         .literals = region_copy(&reader->region, &literal, sizeof literal)});
}

static struct formula *make_kind(struct formula_reader *reader, uint16_t slot, unsigned kinds, bool negated)
{
    return make(reader, (struct formula){FORMULA_KIND, .kinds = (uint8_t)(negated ? ~kinds : kinds), .slot = slot});
}

/* ---- Reading code ---- */

/* That a test has this truth; or if `negated`, that it has any other, unknown included. */
struct claim {
    bool truth, negated;
};

static struct claim opposite(struct claim claim)
{
    return (struct claim){!claim.truth, claim.negated};
}

static struct formula *make_evaluated(struct formula_reader *reader, const struct expr *code, struct claim claim)
{
    return make(reader, (struct formula){FORMULA_EVALUATED, claim.negated, true, claim.truth, .code = code});
}

/* The slot of `concat(e.x + 0, "")` and its likes, which make text of a number and are unknown for anything else. */
static const struct expr *slot_of_number_as_text(const struct expr *subject)
{
    if (subject->op != EXPR_CONCAT)
        return NULL;
    const struct expr *sum = subject + 1;
    return sum->op >= EXPR_ADD && sum->op <= EXPR_NEGATE && sum[1].op == CODE_SLOT ? sum + 1 : NULL;
}

/* For a test that no scan decides. */
static struct formula *read_other(struct formula_reader *reader, const struct expr *code, struct claim claim)
{
    const struct expr *slot = is_text_test(code->op) || code->op == EXPR_ANY ? slot_of_number_as_text(code + 1) : NULL;
    if (!slot)
        return make_evaluated(reader, code, claim);
    struct formula *is_number =
        make_found(reader, (struct scan_literal){TEXT(""), slot->detail, LITERAL_ARITHMETIC}, claim.negated);
    return join(reader, !claim.negated, is_number, make_evaluated(reader, code, claim));
}

/* For a test that is never unknown of these kinds of value. `is_true` was read as negated if `negates_true(claim)`. */
static bool negates_true(struct claim claim)
{
    return claim.truth == claim.negated;
}

static struct formula *with_kinds(struct formula_reader *reader, struct formula *is_true, uint16_t slot, unsigned kinds,
                                  struct claim claim)
{
    if (claim.truth || kinds == ALL_KINDS)
        return is_true;
    return join(reader, !claim.negated, is_true, make_kind(reader, slot, kinds, claim.negated));
}

/* The slot that the code gives, as it is or in one case; or NULL. */
static const struct expr *slot_under(const struct expr *subject)
{
    subject += subject->op == EXPR_LOWER || subject->op == EXPR_UPPER;
    return subject->op == CODE_SLOT ? subject : NULL;
}

static struct text in_lower_case(struct formula_reader *reader, struct text text)
{
    char *lower = region_alloc(&reader->region, text.length, 1);
    if (lower)
        recase_into(lower, text, false);
    return lower ? (struct text){lower, text.length} : text;
}

static bool has_letter_from(struct text text, char first)
{
    for (size_t i = 0; i < text.length; i++)
        if ((uint8_t)(text.data[i] - first) < 26)
            return true;
    return false;
}

static struct formula *read_text_test(struct formula_reader *reader, const struct expr *subject, enum literal_kind kind,
                                      struct text text, struct claim claim)
{
    uint16_t slot = slot_under(subject)->detail;
    bool has_lower = has_letter_from(text, 'a'), has_upper = has_letter_from(text, 'A');
    struct scan_literal literal = {text, slot, kind, subject->op == CODE_SLOT && (has_lower || has_upper)};
    if (subject->op == EXPR_UPPER)
        literal.text = in_lower_case(reader, text);
    bool is_never_true = (subject->op == EXPR_LOWER && has_upper) || (subject->op == EXPR_UPPER && has_lower);
    struct formula *is_true = is_never_true ? make_kind(reader, slot, 0, negates_true(claim))
                                            : make_found(reader, literal, negates_true(claim));
    return with_kinds(reader, is_true, slot, TEXT_KINDS, claim);
}

static struct formula *read_number_test(struct formula_reader *reader, uint16_t slot, const struct expr *payload,
                                        struct claim claim)
{
    struct scan_literal literal = {{(const char *)payload, sizeof(int64_t)}, slot, LITERAL_NUMBER};
    return with_kinds(reader, make_found(reader, literal, negates_true(claim)), slot, NUMBER_KINDS, claim);
}

static bool is_scanned_equality(const struct expr *subject, const struct expr *literal)
{
    return literal->op == EXPR_STRING ? slot_under(subject) != NULL
                                      : literal->op == EXPR_INT && subject->op == CODE_SLOT;
}

static struct formula *read_equality(struct formula_reader *reader, const struct expr *subject,
                                     const struct expr *literal, struct claim claim)
{
    return literal->op == EXPR_INT ? read_number_test(reader, subject->detail, literal + 1, claim)
                                   : read_text_test(reader, subject, LITERAL_EQUAL, expr_text(literal), claim);
}

static struct formula *read_in(struct formula_reader *reader, const struct expr *in, struct claim claim)
{
    const struct expr *candidates = code_candidates(in), *end = expr_next(in);
    for (const struct expr *candidate = candidates; candidate < end; candidate = expr_next(candidate))
        if (!is_scanned_equality(in + 1, candidate))
            return make_evaluated(reader, in, claim);
    size_t first = reader->stack.count;
    for (const struct expr *candidate = candidates; candidate < end; candidate = expr_next(candidate))
        push_operand(reader, negates_true(claim), read_equality(reader, in + 1, candidate, claim));
    return pop_junction(reader, negates_true(claim), first);
}

/* The scan finds text that the pattern requires, or else the pattern among others, and the evaluator has the last word.
 */
static struct formula *read_matches(struct formula_reader *reader, const struct expr *code, struct claim claim)
{
    const struct pattern *pattern = code_pattern(expr_next(code + 1));
    uint16_t slot = slot_under(code + 1)->detail;
    struct scan_literal literal = {in_lower_case(reader, pattern->literal), slot, LITERAL_SEARCHED};
    if (literal.text.length < LEAST_PATTERN_LITERAL) {
        if (code[1].op == EXPR_UPPER)
            return make_evaluated(reader, code, claim);
        literal = (struct scan_literal){pattern->source, slot,
                                        code[1].op == EXPR_LOWER ? LITERAL_LOWER_PATTERN : LITERAL_PATTERN,
                                        !pattern->caseless, .hint = literal.text};
    }
    bool negated = negates_true(claim);
    struct formula *is_true = join(reader, !negated, make_found(reader, literal, negated),
                                   make_evaluated(reader, code, (struct claim){true, negated}));
    return with_kinds(reader, is_true, slot, TEXT_KINDS, claim);
}

static struct formula *read_test(struct formula_reader *reader, const struct expr *code, struct claim claim);

static struct formula *read_junction(struct formula_reader *reader, const struct expr *code, struct claim claim)
{
    bool all = (code->op == EXPR_AND) != negates_true(claim);
    size_t first = reader->stack.count;
    OPERAND_EACH (operand, code)
        push_operand(reader, all, read_test(reader, operand, claim));
    return pop_junction(reader, all, first);
}

static bool gives_truth(const struct expr *code)
{
    return (code->op >= EXPR_AND && code->op <= EXPR_EXISTS) || code->op == EXPR_CIDR || code->op == EXPR_SEARCH ||
           code->op == CODE_TEST_INT || code->op == EXPR_ANY || code->op == EXPR_ALL;
}

/* `coalesce(test, false)` and `if(test, true, false)`, and their likes, are how rules say what unknown should count as.
 * Each has one truth when the test has the truth `deciding`, and otherwise the other. NULL for any other use. */
static const struct expr *test_with_default(const struct expr *code, bool *deciding, bool *then)
{
    const struct expr *test = code + 1, *second = expr_next(test), *end = expr_next(code);
    if (second == end || second->op != EXPR_BOOL)
        return NULL;
    const struct expr *third = expr_next(second);
    if (code->op == EXPR_COALESCE) {
        *deciding = *then = !second->detail;
        return gives_truth(test) || (test->op == EXPR_COALESCE && test_with_default(test, &(bool){0}, &(bool){0}))
                   ? test
                   : NULL;
    }
    *deciding = true;
    *then = second->detail;
    return third->op == EXPR_BOOL && third->detail != second->detail ? test : NULL;
}

static enum literal_kind kind_of_text_test(unsigned op)
{
    return op == EXPR_CONTAINS ? LITERAL_CONTAINED : op == EXPR_STARTS_WITH ? LITERAL_PREFIX : LITERAL_SUFFIX;
}

static bool is_equality(unsigned orders)
{
    return orders == ORDER_EQUAL || orders == (ORDER_LESS | ORDER_GREATER);
}

static struct formula *read_test(struct formula_reader *reader, const struct expr *code, struct claim claim)
{
    const struct expr *subject = code + 1, *inner;
    unsigned orders = code->op == CODE_TEST_INT ? code->variable >> CODE_ORDERS_SHIFT : code->detail;
    struct claim of_equality = orders == ORDER_EQUAL ? claim : opposite(claim);
    bool deciding, then;
    switch (code->op) {
    case EXPR_AND:
    case EXPR_OR:
        return read_junction(reader, code, claim);
    case EXPR_NOT:
        return read_test(reader, subject, opposite(claim));
    case EXPR_COALESCE:
    case EXPR_IF:
        if (!(inner = test_with_default(code, &deciding, &then)))
            break;
        return read_test(reader, inner, (struct claim){deciding, claim.negated == (claim.truth == then)});
    case EXPR_EXISTS:
        if (subject->op != CODE_SLOT)
            break;
        return make_kind(reader, subject->detail, KNOWN_KINDS, negates_true(claim));
    case CODE_TEST_INT:
        if (!is_equality(orders))
            break;
        return read_number_test(reader, code->detail, code + 1, of_equality);
    case EXPR_COMPARE:
        if (!is_equality(orders) || !is_scanned_equality(subject, expr_next(subject)))
            break;
        return read_equality(reader, subject, expr_next(subject), of_equality);
    case EXPR_IN:
        return read_in(reader, code, claim);
    case EXPR_CONTAINS:
    case EXPR_STARTS_WITH:
    case EXPR_ENDS_WITH:
        inner = expr_next(subject);
        if (!slot_under(subject) || inner->op != EXPR_STRING || (code->op == EXPR_CONTAINS && !expr_text(inner).length))
            break;
        return read_text_test(reader, subject, kind_of_text_test(code->op), expr_text(inner), claim);
    case EXPR_MATCHES:
        if (!slot_under(subject))
            break;
        return read_matches(reader, code, claim);
    case EXPR_SEARCH:
        if (subject->op != CODE_SLOT || !expr_text(expr_next(subject)).length)
            break;
        return make_found(reader,
                          (struct scan_literal){expr_text(expr_next(subject)), subject->detail, LITERAL_SEARCHED,
                                                .of_event = code->detail == CODE_SEARCHES_EVENT},
                          negates_true(claim));
    default:
        break;
    }
    return read_other(reader, code, claim);
}

struct formula *formula_read(struct formula_reader *reader, const struct expr *tests)
{
    reader->formula_count++;
    struct formula *formula = read_test(reader, tests, (struct claim){true, false});
    return reader->region.failed ? NULL : formula;
}

void formula_reader_free(struct formula_reader *reader)
{
    region_free(&reader->region);
    table_free(&reader->by_text);
    free(reader->literals.items);
    free(reader->stack.items);
}

/* ---- Triggers. No events are at hand, so a literal is taken to be common if it is short or many rules have it. ----
 */

#define SHORT_BYTES 6       /* each byte less doubles the cost of a literal that may be anywhere */
#define PATTERN_COST 16     /* it must also be compiled, and scanned for apart from the literals */
#define EVENT_COST 300      /* the whole event must be scanned */
#define MORE_LITERALS 0.02F /* how much all of a leaf's literals count, beside the commonest */

static float cost_of_literal(const struct scan_literal *literal)
{
    size_t length = literal->kind == LITERAL_EQUAL || literal->kind == LITERAL_ARITHMETIC
                        ? SHORT_BYTES
                        : literal->text.length + !literal_is_part(literal);
    unsigned weight = literal_is_pattern(literal) ? PATTERN_COST : 1U << (SHORT_BYTES - LESSER(length, SHORT_BYTES));
    return (float)literal->users * (float)weight;
}

static float cost_of_found(const struct formula *leaf)
{
    float most = 0, sum = 0;
    for (uint32_t i = 0; i < leaf->count; i++) {
        most = GREATER(most, cost_of_literal(leaf->literals[i]));
        sum += cost_of_literal(leaf->literals[i]);
    }
    return most + MORE_LITERALS * sum + (leaf->literals[0]->of_event ? EVENT_COST : 0);
}

static int by_cost(const void *first, const void *second)
{
    const struct formula *a = *(struct formula *const *)first, *b = *(struct formula *const *)second;
    if (a->evaluates != b->evaluates)
        return a->evaluates - b->evaluates;
    if (a->cost != b->cost && !a->evaluates)
        return a->cost < b->cost ? -1 : 1;
    return (a->mark > b->mark) - (a->mark < b->mark);
}

void formula_order(struct formula *formula)
{
    formula->cost = formula->op == FORMULA_FOUND && !formula->negated ? cost_of_found(formula) : INFINITY;
    if (formula->op == FORMULA_ANY || (formula->op == FORMULA_KIND && !formula->kinds))
        formula->cost = 0;
    if (formula->op != FORMULA_ALL && formula->op != FORMULA_ANY)
        return;
    for (uint32_t i = 0; i < formula->count; i++) {
        formula_order(formula->operands[i]);
        float cost = formula->operands[i]->cost;
        formula->cost = formula->op == FORMULA_ALL ? LESSER(formula->cost, cost) : formula->cost + cost;
    }
    sort_operands(formula->operands, formula->count, by_cost);
}

static void each_trigger(struct formula *formula, struct formula *guard, trigger_fn *visit, void *context)
{
    if (formula->op == FORMULA_FOUND)
        visit(context, formula, guard);
    for (uint32_t i = 0; formula->op == FORMULA_ANY && i < formula->count; i++)
        each_trigger(formula->operands[i], guard, visit, context);
    if (formula->op != FORMULA_ALL)
        return;
    struct formula *best = NULL;
    for (uint32_t i = 0; !best; i++)
        best = formula->operands[i]->cost == formula->cost ? formula->operands[i] : NULL;
    for (uint32_t i = 0; i < formula->count; i++) {
        struct formula *other = formula->operands[i];
        if (other != best && other->op == FORMULA_FOUND && !other->negated && (!guard || other->cost < guard->cost))
            guard = other;
    }
    each_trigger(best, guard, visit, context);
}

void formula_each_trigger(struct formula *formula, trigger_fn *visit, void *context)
{
    if (formula->cost < INFINITY)
        each_trigger(formula, NULL, visit, context);
}
