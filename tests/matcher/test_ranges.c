/* Joins by inequalities, and joins that end in `suppress`, do little work however much they hold. Each rule here would
 * be flagged if it looked at a tenth of its window for each event. */
#include "tests/matcher/rig.h"

#include <stdio.h>

#define EVENTS 30000

static struct rig *tight_rig(const char *rule)
{
    struct pipeline_options options = pipeline_default_options();
    options.epoch = 1;
    options.limits.rule_work = 256;
    struct rig *rig = rig_create(options, rule);
    rig->now = SECOND;
    return rig;
}

static void expect_exact(struct rig *rig, const char *rule, uint64_t matches)
{
    struct rule_stats stats = rig_stats(rig, "r");
    cr_expect_not(rule_stats_flagged(&stats), "flagged: %s", rule);
    cr_expect_eq(stats.matches, matches, "%d matches, not %d: %s", (int)stats.matches, (int)matches, rule);
    pipeline_finish(rig->core, true);
    cr_expect_eq(rig_state_bytes(rig), 0, "%s", rule);
    rig_destroy(rig);
}

/* Prices stay within 100 to 105, so that many just fail the test, but for one tick at 94 in each 1.5 s. */
static void send_ticks(struct rig *rig, int rate, int count)
{
    for (int n = 1; n <= count; n++, rig->now += SECOND / rate)
        rig_send(rig, "(T :s X :v venue%d :n %d :p %d)", n % 3, n,
                 n % (rate * 3 / 2) ? 100 + (int)(hash_word(n) % 6) : 94);
}

Test(ranges, every_drop_is_found_at_200000_ticks_a_second)
{
    struct pipeline_options options = pipeline_default_options();
    options.epoch = 1;
    const char *rule = "rule r onEvent T a -> T c getData a.n, c.n where a.s == c.s and c.p < a.p - 5"
                       " within 5s groupBy c.s suppress 1s";
    struct rig *rig = rig_create(options, rule);
    send_ticks(rig, 200000, 1200000);
    const char *matches = rig_take(rig);
    cr_expect(strstr(matches, "{'a.n':1,'c.n':900000}") && strstr(matches, "{'a.n':200000,'c.n':1200000}"), "%s",
              matches);
    expect_exact(rig, rule, 4);
}

Test(ranges, any_way_to_write_a_drop_is_indexed)
{
    static const struct {
        const char *pattern, *rest;
        int matches;
    } rules[] = {
        {"T a -> T c", "a.s == c.s and a.p - c.p > 5 groupBy a.s", 10},
        {"T a -> T c", "c.p / a.p < 0.945", 10},
        {"T a -> T c", "(a.p - c.p) / a.p > 0.055", 10},
        {"T a -> T c", "not c.p * 2 >= a.p * 2 - 10", 10},
        {"T a -> T c", "(c.p < a.p - 5 or c.p > a.p + 50)", 10},
        {"T a -> T c", "c.p < a.p - 5 and time(c) - time(a) > 1", 10},
        {"T a -> T c", "c.p < a.p - 5 groupBy a.v", 30},
        {"T a -> T c", "c.p < a.p - 5 groupBy a.v, c.s", 30},
        {"T a, T c", "c.p < a.p - 5 and c.n > a.n", 10},
        {"T a -> T c", "a.s == c.s", 15},
        {"T a -> T c", "c.p <= a.p + 20 groupBy a.v", 45},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        char rule[256];
        snprintf(rule, sizeof rule, "rule r onEvent %s getData c.n where %s within 5s suppress 1s", rules[i].pattern,
                 rules[i].rest);
        struct rig *rig = tight_rig(rule);
        send_ticks(rig, 2000, EVENTS);
        expect_exact(rig, rule, (uint64_t)rules[i].matches);
    }
}

/* Each B lies in the band of exactly one A, and they come in no order. */
Test(ranges, bands_are_indexed_in_each_kind_of_join)
{
    static const struct {
        const char *rule;
        int matches;
    } rules[] = {
        {"A a -> B b getData a.p where abs(a.p - b.p) < 3 within 1h", EVENTS},
        {"A a, B b getData a.p where b.p > a.p - 3 and b.p <= a.p + 3 within 1h", EVENTS},
        {"A a -> B b getData a.p where a.p <= b.p and b.p < a.top within 1h", EVENTS},
        {"A a -> B b getData a.p where a.name <= b.name and b.name <= a.name within 1h", EVENTS},
        {"A a -> not B b getData a.p where abs(a.p - b.p) < 3 within 1h", 0},
        {"B b, latest A a by (p) getData a.p where a.p <= b.p and b.p < a.top", EVENTS},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        char rule[256];
        snprintf(rule, sizeof rule, "rule r onEvent %s", rules[i].rule);
        struct rig *rig = tight_rig(rule);
        for (int n = 0, p = 0; n < EVENTS; n++, p = (p + 7919) % EVENTS)
            rig_send(rig, "(A :p %d :top %d :name n%d)", p * 10, p * 10 + 5, p);
        for (int n = 0, p = 0; n < EVENTS; n++, p = (p + 10007) % EVENTS)
            rig_send(rig, "(B :p %d.5 :name n%d)", p * 10 + 1, p);
        pipeline_finish(rig->core, true);
        struct rule_stats stats = rig_stats(rig, "r");
        cr_expect(!rule_stats_flagged(&stats) && stats.matches == (uint64_t)rules[i].matches, "%s", rule);
        rig_remove(rig, "r");
        cr_expect_eq(rig_state_bytes(rig), 0, "%s", rule);
        rig_destroy(rig);
    }
}

Test(ranges, an_index_is_made_again_from_saved_state)
{
    const char *rule = "rule r onEvent T a -> T c getData a.n where c.p < a.p - 5 within 5s suppress 1s";
    struct rig *before = tight_rig(rule), *after = tight_rig(rule);
    send_ticks(before, 2000, 2000);
    rig_copy_state(before, after);
    after->now = before->now;
    rig_send(after, "(T :p 90)");
    cr_expect(strstr(rig_take(after), "{'a.n':1}"));
    expect_exact(after, rule, 1);
    rig_destroy(before);
}

Test(ranges, integers_that_one_double_stands_for_are_told_apart)
{
    const char *rule = "rule r onEvent A a -> B b getData a.n where b.n > a.n and b.n - a.n < 3 within 1h";
    struct rig *rig = tight_rig(rule);
    for (int n = 0; n < 100; n++)
        rig_send(rig, "(A :n %lld)", (1LL << 62) + n);
    rig_send(rig, "(B :n %lld)", (1LL << 62) + 50);
    expect_exact(rig, rule, 2);
}

Test(ranges, the_next_variable_decides_between_matches_with_one_oldest_event)
{
    const char *rule = "rule r onEvent A a -> B b -> C c getData b.p where c.p < b.p within 1h suppress 1h";
    struct rig *rig = tight_rig(rule);
    rig_send(rig, "(A)");
    for (int p = 100; p > 0; p--)
        rig_send(rig, "(B :p %d)", p);
    rig_send(rig, "(C :p 0)");
    cr_expect(strstr(rig_take(rig), "{'b.p':100}"));
    expect_exact(rig, rule, 1);
}
