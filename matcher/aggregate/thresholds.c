#include "matcher/aggregate/thresholds.h"

#include "base/vector.h"
#include "matcher/rete/state.h"

#include <math.h>
#include <xxhash.h>

#define SERIES_LEAST_RULES 4
#define MOST_CONSTANTS_IN_RULE 16
/* Below this, integers stay exact and doubles finite, so arithmetic keeps the order of what it is given. */
#define SAFE_MAGNITUDE 0x1p62

/* One constant by which a rule could join a series. */
struct candidate {
    unsigned __int128 signature; /* of all of `having` but that constant */
    struct threshold threshold;
    struct threshold_site site;
    const struct expr *leaf;
    size_t rule;
};

struct finder {
    VECTOR(struct candidate) candidates;
    struct node *terminal;
    size_t rule, first; /* its number, and that of its first candidate */
    bool failed;
};

/* ---- The constants of one rule ---- */

static void add_candidate(struct finder *finder, const struct expr *leaf, const struct threshold_site *site)
{
    struct value constant = leaf->op == CODE_TEST_INT ? value_int(code_integer(leaf)) : expr_literal(leaf);
    if (finder->candidates.count - finder->first < MOST_CONSTANTS_IN_RULE)
        finder->failed |= !VECTOR_ADD(&finder->candidates,
                                      ((struct candidate){0, {finder->terminal, constant}, *site, leaf, finder->rule}));
}

static bool is_constant(const struct expr *code)
{
    return expr_is_literal(code) && code->op != EXPR_BOOL;
}

static void find_in_side(struct finder *finder, const struct expr *code, struct threshold_site site)
{
    if (is_constant(code) && (code->op != EXPR_STRING || !site.step_count))
        add_candidate(finder, code, &site);
    bool keeps_order = code->op == EXPR_ADD || code->op == EXPR_SUBTRACT || code->op == EXPR_MULTIPLY ||
                       code->op == EXPR_DIVIDE || code->op == EXPR_NEGATE;
    if (!keeps_order || site.step_count == THRESHOLD_MAX_STEPS)
        return;
    const struct expr *left = code + 1, *right = code->op == EXPR_NEGATE ? NULL : expr_next(left);
    unsigned step = site.step_count++;
    site.ends = HOLDS_AT_EITHER;
    site.operations[step] = code;
    site.operands[step] = right;
    find_in_side(finder, left, site);
    site.operands[step] = left;
    if (right && code->op != EXPR_DIVIDE)
        find_in_side(finder, right, site);
}

static void find_in_test(struct finder *finder, const struct expr *code, bool must_hold, bool is_negated)
{
    if (code->op == EXPR_AND || code->op == EXPR_OR || code->op == EXPR_NOT) {
        OPERAND_EACH (operand, code)
            find_in_test(finder, operand, must_hold && code->op == EXPR_AND, is_negated != (code->op == EXPR_NOT));
        return;
    }
    if (code->op != CODE_TEST_INT && code->op != EXPR_COMPARE)
        return;
    unsigned orders = code->op == CODE_TEST_INT ? code->variable >> CODE_ORDERS_SHIFT : code->detail;
    bool is_inequality = !(orders & ORDER_LESS) != !(orders & ORDER_GREATER);
    bool wants_less_on_right = !(orders & ORDER_GREATER) == is_negated;
    struct threshold_site left = {.ends = wants_less_on_right ? HOLDS_AT_GREATEST : HOLDS_AT_LEAST};
    struct threshold_site right = {.ends = wants_less_on_right ? HOLDS_AT_LEAST : HOLDS_AT_GREATEST};
    if (is_inequality && code->op == EXPR_COMPARE) {
        find_in_side(finder, code + 1, left);
        find_in_side(finder, expr_next(code + 1), right);
    } else if (is_inequality || (orders == ORDER_EQUAL && must_hold)) {
        const struct expr *leaf = code->op == CODE_TEST_INT ? code : expr_next(code + 1);
        if (leaf == code || is_constant(leaf))
            add_candidate(finder, leaf, is_inequality ? &right : &(struct threshold_site){code});
    }
}

static unsigned __int128 hash_at(const void *bytes, size_t size, uint64_t place)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, place);
    return (unsigned __int128)hash.high64 << 64 | hash.low64;
}

/* Without its size, which would tell of a string below it. */
static unsigned __int128 hash_of_head(const struct expr *code, uint64_t place)
{
    struct expr head = {code->op, code->variable, code->op == EXPR_STRING ? 0 : code->detail};
    if (expr_has_operands(code))
        OPERAND_EACH (operand, code)
            head.words++;
    return hash_at(&head, sizeof head, place);
}

/* A signature is a sum over the nodes, so leaving out each constant in turn takes one pass. */
static void sign_candidates(struct finder *finder)
{
    struct candidate *first = finder->candidates.items + finder->first;
    struct candidate *end = finder->candidates.items + finder->candidates.count;
    const struct expr *tests = finder->terminal->tests;
    uint64_t place = 0;
    for (const struct expr *code = tests; code < expr_next(tests); code = code_step(code), place += 2) {
        unsigned __int128 head = hash_of_head(code, place);
        unsigned __int128 leaf = expr_has_operands(code) ? 0 : hash_at(code, expr_size(code), place + 1);
        for (struct candidate *candidate = first; candidate < end; candidate++)
            candidate->signature += head + (candidate->leaf == code ? 0 : leaf);
    }
}

/* ---- Series ---- */

static int by_signature_then_constant(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    if (a->signature != b->signature)
        return a->signature < b->signature ? -1 : 1;
    enum order order = value_compare(&a->threshold.constant, &b->threshold.constant);
    return (order == ORDER_GREATER) - (order == ORDER_LESS);
}

static size_t run_length(const struct candidate *candidates, size_t count)
{
    size_t length = 1;
    while (length < count && candidates[length].signature == candidates->signature)
        length++;
    return length;
}

/* What is known of each rule while the index is built. */
struct choice {
    struct node *terminal; /* NULL once it is in a series */
    size_t best, length;   /* the candidate that it shares with the most rules, and how many */
};

/* Leaves each rule one candidate at most, and returns how many are left. */
static size_t choose(struct candidate *candidates, size_t count, struct choice *choices)
{
    for (size_t start = 0, length; start < count; start += length) {
        length = run_length(&candidates[start], count - start);
        for (size_t i = start; i < start + length; i++) {
            struct choice *choice = &choices[candidates[i].rule];
            if (length > choice->length)
                *choice = (struct choice){choice->terminal, i, length};
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (choices[candidates[i].rule].best == i)
            candidates[kept++] = candidates[i];
    return kept;
}

static struct thresholds *assemble(const struct candidate *candidates, size_t count, struct choice *choices,
                                   size_t rule_count)
{
    size_t series_count = 0;
    for (size_t start = 0, length; start < count; start += length) {
        length = run_length(&candidates[start], count - start);
        series_count += length >= SERIES_LEAST_RULES;
    }
    struct thresholds *index =
        series_count
            ? calloc(1, sizeof *index + series_count * sizeof *index->series + rule_count * sizeof(struct threshold))
            : NULL;
    if (!index)
        return NULL;
    struct threshold *next = (struct threshold *)&index->series[series_count];
    for (size_t start = 0, length; start < count; start += length) {
        length = run_length(&candidates[start], count - start);
        if (length < SERIES_LEAST_RULES)
            continue;
        index->series[index->series_count++] = (struct series){{next, next + length}, candidates[start].site};
        for (size_t i = start; i < start + length; i++) {
            *next++ = candidates[i].threshold;
            choices[candidates[i].rule].terminal = NULL;
        }
    }
    index->loose.first = next;
    for (size_t i = 0; i < rule_count; i++)
        if (choices[i].terminal)
            *next++ = (struct threshold){choices[i].terminal};
    index->loose.end = next;
    return index;
}

struct thresholds *thresholds_build(struct node *node)
{
    struct finder finder = {0};
    VECTOR(struct choice) choices = {0};
    CHAIN_EACH (outlet, &node->outlets)
        finder.failed |= !VECTOR_ADD(&choices, (struct choice){node_of(outlet)});
    for (; choices.count >= SERIES_LEAST_RULES && finder.rule < choices.count && !finder.failed; finder.rule++) {
        finder.terminal = choices.items[finder.rule].terminal;
        finder.first = finder.candidates.count;
        find_in_test(&finder, finder.terminal->tests, true, false);
        if (finder.candidates.count > finder.first)
            sign_candidates(&finder);
    }
    struct thresholds *index = NULL;
    struct candidate *candidates = finder.candidates.items;
    if (!finder.failed && finder.candidates.count) {
        qsort(candidates, finder.candidates.count, sizeof *candidates, by_signature_then_constant);
        size_t count = choose(candidates, finder.candidates.count, choices.items);
        index = assemble(candidates, count, choices.items, choices.count);
    }
    free(candidates);
    free(choices.items);
    return index;
}

/* ---- Searching ---- */

static double magnitude_of(const struct value *number)
{
    return fabs(value_as_double(number));
}

static bool arithmetic_keeps_order(const struct series *series, const struct scope *scope)
{
    const struct threshold_site *site = &series->site;
    double most = GREATER(magnitude_of(&series->rules.first->constant), magnitude_of(&series->rules.end[-1].constant));
    for (unsigned step = site->step_count; step-- > 0 && most < SAFE_MAGNITUDE;) {
        if (!site->operands[step])
            continue;
        struct value operand = eval_value(scope, site->operands[step]);
        unsigned op = site->operations[step]->op;
        if (!value_is_number(&operand) || (op == EXPR_DIVIDE && magnitude_of(&operand) == 0))
            return true; /* the side is unknown in every rule */
        double size = magnitude_of(&operand);
        most = op == EXPR_MULTIPLY ? most * size : op == EXPR_DIVIDE ? most / size : most + size;
    }
    return most < SAFE_MAGNITUDE;
}

static struct threshold_range find_equal(struct threshold_range rules, const struct expr *equality,
                                         const struct scope *scope)
{
    struct value subject = equality->op == CODE_TEST_INT ? scope->rows[code_variable(equality)][equality->detail]
                                                         : eval_value(scope, equality + 1);
    if (subject.kind == VALUE_LIST)
        return rules;
    const struct threshold *low = rules.first, *high = rules.end;
    while (low < high) {
        const struct threshold *middle = low + (high - low) / 2;
        if (value_compare(&middle->constant, &subject) == ORDER_LESS)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < rules.end && value_compare(&high->constant, &subject) == ORDER_EQUAL)
        high++;
    return (struct threshold_range){low, high};
}

/* The first rule pays. Whatever goes wrong here is left for each rule to find and report by itself. */
struct threshold_range series_narrow(const struct shard *shard, const struct series *series, const struct scope *scope,
                                     enum series_ends *ends)
{
    const struct threshold_site *site = &series->site;
    *ends = site->ends;
    if (LIKELY(!site->equality && !site->step_count))
        return series->rules;
    size_t mark = scope->evaluator->scratch.used;
    node_pays(shard, series->rules.first->terminal);
    struct threshold_range rules = site->equality ? find_equal(series->rules, site->equality, scope) : series->rules;
    if (site->step_count && !arithmetic_keeps_order(series, scope))
        *ends = HOLDS_ANYWHERE;
    arena_rewind(&scope->evaluator->scratch, mark);
    if (!evaluator_take_fault(scope->evaluator))
        return rules;
    *ends = HOLDS_ANYWHERE;
    return series->rules;
}
