/* What rules with state do without the evaluator, or in one block, must not show in their results. */
#include "tests/matcher/rig.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const values[] = {"0",
                                     "1",
                                     "-1",
                                     "2",
                                     "3",
                                     "2.5",
                                     "3.0",
                                     "9007199254740992.0",
                                     "9007199254740993",
                                     "9223372036854775807",
                                     "-9223372036854775808",
                                     "1.7e308",
                                     "'a'",
                                     "'b'",
                                     "true",
                                     "[3]",
                                     "null"};

static char *match_all_pairs(const char *format, const char *test)
{
    char condition[128], rule[256];
    snprintf(condition, sizeof condition, format, test);
    snprintf(rule, sizeof rule, "rule r onEvent A a -> B b getData a.k where a.k == b.k and %s within 1s", condition);
    struct rig *rig = rig_create(rig_event_clock(), rule);
    for (size_t i = 0; i < 2 * COUNT_OF(values); i++)
        rig_send(rig, "{'type':'%c','ts':1,'k':1,'x':%s}", "AB"[i / COUNT_OF(values)], values[i % COUNT_OF(values)]);
    char *matches = strdup(rig_take(rig));
    rig_destroy(rig);
    return matches;
}

Test(shortcuts, a_flat_comparison_decides_as_the_evaluator_does)
{
    static const char *const tests[] = {"a.x == b.x",      "a.x != b.x",     "a.x < b.x",      "a.x >= b.x + 1",
                                        "a.x - b.x > 0.5", "a.x * 2 <= b.x", "a.x == 3 - b.x", "a.x * b.x > a.x"};
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        char *flat = match_all_pairs("%s", tests[i]), *evaluated = match_all_pairs("if(%s, 1, 0) == 1", tests[i]);
        cr_expect_str_neq(flat, "", "%s", tests[i]);
        cr_expect_str_eq(flat, evaluated, "%s", tests[i]);
        free(flat);
        free(evaluated);
    }
}

Test(shortcuts, a_block_lasts_as_long_as_its_event_or_its_bucket_is_needed)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule long onEvent A a -> C c getData a.s where a.k == c.k within 10s\n"
                                      "rule short onEvent A a -> B b getData a.s where a.k == b.k within 2s\n"
                                      "rule longer onEvent A a -> D d getData a.s where a.k == d.k within 11s");
    rig_send(rig, "(A :ts 1 :k 1 :s first)");
    rig_send(rig, "(A :ts 2.5 :k 1 :s second)");
    rig_send(rig, "(A :ts 4 :k 2 :s third)");
    rig_send(rig, "(B :ts 4 :k 1)");
    rig_send(rig, "(C :ts 5 :k 1)");
    assert_matches(rig, "long(1,5){'a.s':'first'} long(2,5){'a.s':'second'} short(2,4){'a.s':'second'}");
    rig_send(rig, "(A :ts 12.5 :k 3 :s fourth)");
    rig_send(rig, "(D :ts 13 :k 1)");
    assert_matches(rig, "longer(2,7){'a.s':'second'}");
    rig_send(rig, "(E :ts 100)");
    cr_assert_eq(rig_stats(rig, "long").memory + rig_stats(rig, "short").memory + rig_stats(rig, "longer").memory, 0);
    cr_assert_eq(rig_state_bytes(rig), 0);
    rig_destroy(rig);
}
