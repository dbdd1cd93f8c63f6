/* The matcher against a naive evaluator. TRAWL_PROPERTY_SEED and TRAWL_PROPERTY_ROUNDS choose the rounds, each of which
 * has the next seed; TRAWL_PROPERTY_VERBOSE adds every event to a failure's report. */
#include "tests/property/round.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define PLAIN_ROUNDS 200
#define LAYERED_ROUNDS 512 /* four for each set of layers */

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void expect_everything_exercised(const struct coverage *coverage, enum kind last_kind)
{
    for (enum kind kind = KIND_FILTER; kind <= last_kind; kind++)
        cr_expect_gt(coverage->matches[kind], 1000, "rules of kind %d hardly fired", kind);
    for (size_t i = 0; i < COUNT_OF(coverage->encodings); i++)
        cr_expect_gt(coverage->encodings[i], 200, "encoding %zu was hardly used", i);
    cr_expect_gt(coverage->prefiltered, 0);
    cr_expect(coverage->late && coverage->removed && coverage->replaced);
    cr_expect(coverage->passed_over && coverage->exact_beside_flagged);
    for (enum rule_limit limit = 0; limit < RULE_LIMIT_COUNT; limit++)
        if (limit != RULE_LIMIT_DISK) /* trawld counts that one, and not the matcher */
            cr_expect_gt(coverage->limited[limit], 0, "no rule hit the limit on %s", rule_limit_name(limit));
}

/* Returns whether there were enough rounds to expect everything to be exercised. */
static bool run_rounds(unsigned layers, uint64_t enough, struct coverage *coverage)
{
    uint64_t seed = setting("TRAWL_PROPERTY_SEED", 1), rounds = setting("TRAWL_PROPERTY_ROUNDS", enough);
    struct buffer report = {0};
    for (uint64_t i = 0; i < rounds; i++) {
        if (!round_run(seed + i, layers, PLANT_NOTHING, coverage, &report)) {
            fputs(buffer_string(&report), stderr);
            cr_assert_fail("the round with seed %llu differs", (unsigned long long)(seed + i));
        }
    }
    return rounds >= enough;
}

Test(property, the_matcher_agrees_with_a_naive_evaluator)
{
    struct coverage coverage = {0};
    if (run_rounds(0, PLAIN_ROUNDS, &coverage))
        expect_everything_exercised(&coverage, KIND_AGGREGATE);
}

Test(property, layers_of_lists_functions_tables_windows_counts_and_chains_agree)
{
    struct coverage coverage = {0};
    if (!run_rounds(setting("TRAWL_PROPERTY_LAYERS", LAYER_ALL), LAYERED_ROUNDS, &coverage))
        return;
    expect_everything_exercised(&coverage, KIND_COUNTED);
    for (enum op op = 0; op < OP_LIMIT; op++)
        cr_expect_gt(coverage.operations[op], 100, "rules with operation %d hardly fired", op);
    for (size_t i = 0; i < COUNT_OF(coverage.depths); i++)
        cr_expect_gt(coverage.depths[i], 100, "chains of %zu rules hardly fired", i + 1);
    cr_expect(coverage.consumed > 1000 && coverage.table_changes > 100);
}

Test(property, a_planted_fault_is_found)
{
    struct coverage coverage = {0};
    for (enum plant plant = PLANT_LOSS; plant <= PLANT_WRONG_TIME; plant++) {
        struct buffer report = {0};
        cr_expect_not(round_run(1, 0, plant, &coverage, &report));
        cr_expect(strstr(buffer_string(&report), "SEED=1 ") && strstr(buffer_string(&report), " onEvent "));
        buffer_free(&report);
    }
}
