#include "ctl/recovery/busiest.h"

#include <criterion/criterion.h>

#define START (1000 * SECOND)

static struct busiest busiest;

static void count(uint64_t rule, unsigned times, nanos now)
{
    while (times--)
        busiest_count(&busiest, rule, now);
}

Test(busiest, is_exact_for_a_few_thousand_rules)
{
    for (uint64_t rule = 1; rule <= 4096; rule++)
        count(rule, rule % 1000, START + (nanos)rule * MILLISECOND);
    struct rule_tally top[5];
    cr_assert_eq(busiest_list(&busiest, START + 5 * SECOND, top, 5), 5);
    const struct rule_tally expected[] = {{999, 999}, {1999, 999}, {2999, 999}, {3999, 999}, {998, 998}};
    cr_assert_arr_eq(top, expected, sizeof expected);
    cr_assert_eq(busiest_list(&busiest, START, top, 0), 0);
}

Test(busiest, adds_up_seconds_and_forgets_old_ones)
{
    struct rule_tally top[3];
    for (int second = 0; second < 20; second++)
        count(7, 10, START + second * SECOND);
    count(8, 1, START + 19 * SECOND);
    cr_assert_eq(busiest_list(&busiest, START + 19 * SECOND, top, 3), 2);
    cr_assert(top[0].id == 7 && top[0].matches == 60 && top[1].id == 8 && top[1].matches == 1);
    cr_assert_eq(busiest_list(&busiest, START + 24 * SECOND, top, 3), 2);
    cr_assert_eq(top[0].matches, 10);
    cr_assert_eq(busiest_list(&busiest, START + 25 * SECOND, top, 3), 0);
}

Test(busiest, finds_the_heavy_among_a_million)
{
    for (uint64_t rule = 1; rule <= 1000000; rule++) {
        count(rule, 1, START);
        count(500000, rule % 500 == 0, START);
        count(77, rule % 1000 == 0, START);
    }
    struct rule_tally top[2];
    cr_assert_eq(busiest_list(&busiest, START, top, 2), 2);
    cr_assert(top[0].id == 500000 && top[0].matches <= 2001 && top[0].matches >= 2001 - 2977 / 5);
    cr_assert(top[1].id == 77 && top[1].matches <= 1001 && top[1].matches >= 1001 - 1977 / 5);
}
