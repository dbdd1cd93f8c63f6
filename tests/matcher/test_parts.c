/* The matcher's small data structures, each against an obvious model. */
#include "matcher/aggregate/exact_sum.h"
#include "matcher/alpha/literals.h"
#include "matcher/expr/pattern.h"
#include "matcher/rete/pool.h"
#include "matcher/rete/records.h"
#include "matcher/rete/wheel.h"

#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

static uint64_t next_random(void)
{
    static uint64_t state;
    return hash_word(++state);
}

Test(wheel, fires_exactly_what_is_due_in_order)
{
    static struct wheel wheel;
    static struct timer timers[200];
    size_t fired = 0;
    nanos now = -SECOND;
    for (int round = 0; round < 20000; round++) {
        struct timer *timer = &timers[next_random() % COUNT_OF(timers)];
        wheel_cancel(timer);
        wheel_add(&wheel, timer, now + (nanos)(next_random() >> (24 + next_random() % 40)));
        cr_assert_leq(wheel_earliest(&wheel), timer->due);
        now += (nanos)(next_random() >> (30 + next_random() % 34));
        for (nanos last = NANOS_MIN; (timer = wheel_pop(&wheel, now)); last = timer->due, fired++)
            cr_assert(timer->due < now && timer->due >= last);
        nanos earliest = NANOS_MAX;
        for (size_t i = 0; i < COUNT_OF(timers); i++)
            earliest = timers[i].link ? LESSER(earliest, timers[i].due) : earliest;
        cr_assert(earliest >= now && earliest >= wheel_earliest(&wheel));
    }
    cr_assert_gt(fired, 5000);
}

Test(pool, blocks_never_overlap_and_all_pages_come_back)
{
    struct pool pool;
    struct error error;
    cr_assert(pool_init(&pool, 64 * MIB, &error));
    unsigned char *blocks[251] = {0};
    size_t sizes[COUNT_OF(blocks)];
    for (size_t round = 0; round < 10000 + COUNT_OF(blocks); round++) {
        size_t i = round < 10000 ? next_random() % COUNT_OF(blocks) : round - 10000;
        if (blocks[i]) {
            cr_assert(blocks[i][0] == i && memcmp(blocks[i], blocks[i] + 1, sizes[i] - 1) == 0);
            pool_free(&pool, blocks[i]);
        }
        sizes[i] = 1 + (next_random() >> (47 + next_random() % 16));
        blocks[i] = round < 10000 ? pool_alloc(&pool, sizes[i]) : NULL;
        cr_assert(round >= 10000 || (blocks[i] && pool_block_size(&pool, blocks[i]) >= sizes[i]));
        if (blocks[i])
            memset(blocks[i], (int)i, sizes[i]);
    }
    cr_assert_eq(pool_free_bytes(&pool), 64 * MIB);
    cr_assert_null(pool_alloc(&pool, 64 * MIB + 1));
    pool_destroy(&pool);
}

Test(records, finds_by_owner_and_key_while_it_grows)
{
    static struct record items[20000];
    struct records records;
    struct error error;
    cr_assert(records_init(&records, COUNT_OF(items), &error));
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        records_add(&records, &items[i], &items[i % 2], i / 2);
        if (i % 3 == 2)
            records_remove(&records, &items[i - 1]);
    }
    for (size_t i = 0; i + 1 < COUNT_OF(items); i++)
        cr_assert_eq(records_find(&records, &items[i % 2], i / 2), i % 3 == 1 ? NULL : &items[i]);
    records_destroy(&records);
}

static size_t count_records(const struct records *records, const void *owner, uint64_t key)
{
    size_t count = 0;
    for (const struct record *record = records_find(records, owner, key); record;
         record = records_find_next(records, record))
        count++;
    return count;
}

/* Forty records to a key overflow their line, and the table is too small to grow as far as it would like. */
Test(records, finds_each_of_many_with_one_key_while_they_come_and_go)
{
    enum {
        KEYS = 200,
        EACH = 40
    };
    static struct record items[EACH][KEYS];
    struct records records;
    struct error error;
    cr_assert(records_init(&records, KEYS * EACH / 2, &error));
    for (size_t i = 0; i < EACH; i++)
        for (size_t key = 0; key < KEYS; key++)
            records_add(&records, &items[i][key], items, key);
    for (size_t gone = 0; gone < EACH; gone++) {
        for (size_t key = 0; key < KEYS; key++) {
            cr_assert_eq(count_records(&records, items, key), EACH - gone);
            records_remove(&records, &items[(gone * 7 + key) % EACH][key]);
        }
    }
    for (size_t key = 0; key < KEYS; key++)
        cr_assert_null(records_find(&records, items, key));
    cr_assert_eq(records.count, 0);
    records_destroy(&records);
}

Test(exact_sum, rounds_once_and_forgets_exactly)
{
    struct exact_sum sum = {0};
    const double terms[] = {DBL_MAX, DBL_MAX, -1e-300, 0x1p-1074, 0.1};
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        exact_sum_add(&sum, terms[i]);
    cr_assert(isinf(exact_sum_round(&sum, 0)));
    for (size_t i = 0; i < 3; i++)
        exact_sum_add(&sum, -terms[i]);
    cr_assert_eq(exact_sum_round(&sum, -1), -0.9);
    exact_sum_add(&sum, -0.1);
    cr_assert_eq(exact_sum_round(&sum, 0), 0x1p-1074);
    /* The least double is all that lifts this off a tie. */
    cr_assert_eq(exact_sum_round(&sum, ((__int128)1 << 53) + 1), 0x1p53 + 2);
    cr_assert_eq(exact_sum_round(&sum, -((__int128)1 << 100)), -0x1p100);
}

Test(pattern, required_literal)
{
    static const struct {
        const char *pattern, *literal;
        bool caseless, becomes_caseless;
    } cases[] = {
        {"^Failed password", "Failed password"},
        {"abc code=[45][0-9]+", "abc code="},
        {"ab+cde", "cde"},
        {"abcd?e", "abc"},
        {"abcd{0,2}e", "abc"},
        {"x(abcdef)?yz", "yz"},
        {"a\\.b\\dcd", "a.b"},
        {"(a|b)[])]long", "long"},
        {"caf\u00e9*", "caf"},
        {"abc|def", ""},
        {"(?i)abc", ""},
        {"abc\\x41def", ""},
        {"\\Qab\\E?", ""},
        {"(?x) a b c", ""},
        {"[[:alpha:]|]abc", ""},
        {"kelvins", "elvin", true},
        {"[Ff]ailed", "ailed"},
        {"[Rr][uU][Nn]32[Xx]?", "RuN32", false, true},
        {"[Dd][Ii][Ss][Cc]", "DI", true},
        {"[Aa][Bc][@`][^>][Dd]", "A", false, true},
        {"a\\r\\n\\tb", "a\r\n\tb"},
        {"\\s-\\s*<", "<"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char literal[64] = "";
        bool caseless = cases[i].caseless;
        literal[pattern_required_literal(text_of(cases[i].pattern), &caseless, literal)] = '\0';
        cr_assert_eq(caseless, cases[i].caseless || cases[i].becomes_caseless, "/%s/", cases[i].pattern);
        cr_assert_str_eq(literal, cases[i].literal, "/%s/ gave <%s>", cases[i].pattern, literal);
    }
}

Test(literals, those_that_end_alike_are_cut_where_they_differ)
{
    static char spellings[1000][40];
    struct text literals[COUNT_OF(spellings) + 1] = {[COUNT_OF(spellings)] = TEXT("a phrase of its own")};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        literals[i] = (struct text){spellings[i], (size_t)sprintf(spellings[i], "host-%03zu.cdn.example.com", i)};
    cr_assert(literals_vary_endings(literals, COUNT_OF(literals)));
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        cr_assert(literals[i].data >= spellings[i] && literals[i].length >= 8);
        cr_assert_lt(literals[i].data + literals[i].length - 8, spellings[i] + 8, "the ending must hold a digit");
    }
    cr_assert(text_equal(literals[COUNT_OF(spellings)], TEXT("a phrase of its own")));
}
