/* Adding, replacing and removing rules, and what rules share. */
#include "tests/matcher/rig.h"

#define LOOKUP " onEvent Order o, latest Customer c getData c.id where c.id == o.who"
#define PAIR " onEvent A a -> B b getData a.k where a.k == b.k within 10s\n"

Test(changes, identical_rules_share_state_and_outlive_each_other)
{
    struct rig *rig = rig_create(rig_event_clock(), "rule one" PAIR "rule two" PAIR);
    cr_assert_eq(rig_sharing(rig, "one").test[0], 1);
    cr_assert_eq(rig_sharing(rig, "one").state[1], 1);
    rig_send(rig, "(A :ts 1 :k 7)");
    rig_send(rig, "(B :ts 2 :k 7)");
    assert_matches(rig, "one(1,2){'a.k':7} two(1,2){'a.k':7}");

    rig_remove(rig, "one");
    cr_assert_eq(rig_sharing(rig, "two").state[1], 0);
    cr_assert_eq(rig_stats(rig, "two").held, 1);
    rig_send(rig, "(B :ts 3 :k 7)");
    assert_matches(rig, "two(1,3){'a.k':7}");
    rig_remove(rig, "two");
    cr_assert_eq(rig_state_bytes(rig), 0);
    rig_destroy(rig);
}

Test(changes, a_longer_rule_shares_the_prefix_of_a_shorter)
{
    struct rig *rig = rig_create(rig_event_clock(), "rule short" PAIR "rule long onEvent A x -> B y -> C z getData z.k "
                                                    "where x.k == y.k and z.k == y.k within 10s");
    cr_assert_eq(rig_sharing(rig, "long").state[1], 1);
    cr_assert_eq(rig_sharing(rig, "long").state[2], 0);
    rig_send(rig, "(A :ts 1 :k 7)");
    rig_send(rig, "(B :ts 2 :k 7)");
    rig_send(rig, "(C :ts 3 :k 7)");
    assert_matches(rig, "long(1,2,3){'z.k':7} short(1,2){'a.k':7}");
    rig_destroy(rig);
}

Test(changes, a_later_rule_sees_nothing_held_for_an_earlier)
{
    const char *current = " onEvent T t, H h getData t.v where t.k == h.k";
    struct buffer rules = {0};
    buffer_printf(&rules, "rule old" PAIR "rule old_current%s", current);
    struct rig *rig = rig_create(rig_event_clock(), buffer_string(&rules));
    rig_send(rig, "(A :ts 1 :k 7)");
    rig_send(rig, "(T :ts 1 :k 7 :v 1)");
    buffer_clear(&rules);
    buffer_printf(&rules, "rule new" PAIR "rule new_current%s and t.other > 0", current);
    rig_add(rig, buffer_string(&rules));
    rig_send(rig, "(A :ts 2 :k 7)");
    rig_send(rig, "(B :ts 3 :k 7)");
    rig_send(rig, "(H :ts 3 :k 7)");
    assert_matches(rig, "new(3,4){'a.k':7} old(1,4){'a.k':7} old(3,4){'a.k':7} old_current(2,5){'t.v':1}");
    buffer_free(&rules);
    rig_destroy(rig);
}

static void send_customers(struct rig *rig, int first, int end)
{
    for (int id = first; id < end; id++)
        rig_send(rig, "(Customer :ts 1 :id %d)", id);
}

Test(changes, a_lookup_is_not_charged_for_current_values_that_it_cannot_see)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_state = 256 * KIB;
    struct rig *rig = rig_create(options, "rule old" LOOKUP);
    send_customers(rig, 0, 5000);
    struct rule_stats full = rig_stats(rig, "old");
    cr_assert(full.limited[RULE_LIMIT_STATE] && full.held > 600);

    rig_add(rig, "rule middle" LOOKUP);
    cr_assert(rig_stats(rig, "middle").held == 0 && rig_stats(rig, "middle").memory == 0);
    send_customers(rig, 0, 10);
    send_customers(rig, 10000, 10020);
    rig_add(rig, "rule young" LOOKUP);
    send_customers(rig, 5, 15);
    cr_assert_eq(rig_stats(rig, "old").held, full.held + 20);
    cr_assert_eq(rig_stats(rig, "middle").held, 35);
    cr_assert_eq(rig_stats(rig, "young").held, 10);
    cr_assert_eq(rig_stats(rig, "middle").limited[RULE_LIMIT_STATE], 0);

    rig_remove(rig, "old");
    cr_assert_eq(rig_stats(rig, "middle").held, 35);
    rig_send(rig, "(Order :ts 1 :who 10019)");
    assert_matches(rig, "middle(5041,5030){'c.id':10019}");
    rig_remove(rig, "middle");
    send_customers(rig, 20000, 25000);
    cr_assert_eq(rig_stats(rig, "young").held, full.held);
    rig_destroy(rig);
}

Test(changes, current_values_that_no_rule_can_see_any_more_are_freed)
{
    struct rig *rig = rig_create(rig_event_clock(), "rule old" LOOKUP);
    send_customers(rig, 0, 1000);
    rig_add(rig, "rule young" LOOKUP);
    rig_remove(rig, "old");
    cr_assert_eq(rig_state_bytes(rig), 0);
    rig_destroy(rig);
}

Test(changes, replacing_a_rule_drops_its_deadlines_and_no_others)
{
    struct rig *rig = rig_create(rig_event_clock(), "rule kept onEvent A a -> not B b getData a.k within 5s\n"
                                                    "rule swapped onEvent A a -> not B b getData a.k within 5s");
    rig_send(rig, "(A :ts 1 :k 1)");
    rig_add(rig, "rule swapped onEvent A a -> not B b getData a.k as key within 5s");
    rig_send(rig, "(A :ts 2 :k 2)");
    pipeline_finish(rig->core, true);
    assert_matches(rig, "kept(1){'a.k':1} kept(2){'a.k':2} swapped(2){'key':2}");
    rig_destroy(rig);
}

Test(changes, removing_a_rule_frees_state_of_every_kind)
{
    static const char *const rules[] = {
        "rule r onEvent A a, B b getData * where a.k == b.k within 1h suppress 1h groupBy a.k",
        "rule r onEvent A a, B b getData * where a.k == b.k",
        "rule r onEvent A a -> not C c getData * where a.k == c.k within 1h",
        ("rule r onEvent A a getData sum(a.v) as s, distinct(a.v) as d, min(a.v) as m, prev(a.v) as p groupBy a.k "
         "within 1h"),
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct pipeline_options options = rig_event_clock();
        options.shards = 3;
        struct rig *rig = rig_create(options, rules[i]);
        for (int n = 0; n < 2000; n++)
            rig_send(rig, "(%c :ts %d :k %d :v %d.5)", "AB"[n % 2], n, n / 4, n);
        cr_assert_gt(rig_stats(rig, "r").memory, 10000, "%s", rules[i]);
        rig_remove(rig, "r");
        cr_assert_eq(rig_state_bytes(rig), 0, "%s", rules[i]);
        rig_destroy(rig);
    }
}

Test(changes, a_change_that_fails_changes_nothing)
{
    struct rig *rig = rig_create(rig_event_clock(), "rule kept" PAIR);
    rig_send(rig, "(A :ts 1 :k 7)");
    struct buffer rules = {0};
    buffer_add_string(&rules, "rule kept onEvent B b getData b.k\nrule twin" PAIR);
    for (int i = 0; i <= TYPE_MAX_USED_ATTRIBUTES; i++)
        buffer_printf(&rules, "rule wide%d onEvent A a -> B b getData b.x%d within 1s\n", i, i);
    struct error error;
    cr_assert_not(rig_try_add(rig, buffer_string(&rules), &error));
    cr_assert(strstr(error.message, "at most 4096 different attributes"), "%s", error.message);
    cr_assert_eq(ruleset_rule_count(pipeline_ruleset(rig->pipeline)), 1);

    rig_add(rig, "rule later onEvent B b getData b.fresh");
    rig_send(rig, "(B :ts 2 :k 7 :fresh 1 :x0 1)");
    assert_matches(rig, "kept(1,2){'a.k':7} later(2){'b.fresh':1}");
    buffer_free(&rules);
    rig_destroy(rig);
}

Test(changes, a_declaration_may_come_after_the_rules_that_it_affects)
{
    struct rig *rig = rig_create(pipeline_default_options(), "rule any onEvent Reading r getData r.value");
    rig_send(rig, "(heat 1)");
    rig_add(rig, "event Reading (value int) event Heat as heat extends Reading ()");
    rig_send(rig, "(heat 2)");
    assert_matches(rig, "any(2){'r.value':2}");
    rig_destroy(rig);
}

Test(changes, rules_may_change_while_compaction_is_building)
{
    struct rig *rig = rig_create(pipeline_default_options(), "");
    struct buffer rule = {0};
    struct compaction *compaction = NULL;
    for (int i = 0; i < 400; i++) {
        buffer_clear(&rule);
        buffer_printf(&rule, "rule r%d onEvent A a getData a.n where a.text matches /word%d\\b/", i, i);
        rig_add(rig, buffer_string(&rule));
        if (i == 300)
            compaction = pipeline_compaction_begin(rig->pipeline);
    }
    cr_assert(compaction);
    rig_remove(rig, "r5");
    pipeline_compaction_build(compaction);
    rig_remove(rig, "r6");
    pipeline_compaction_finish(rig->pipeline, compaction);
    rig_send(rig, "(A :n 1 :text 'word5 word6 word7 word399')");
    assert_matches(rig, "r399(1){'a.n':1} r7(1){'a.n':1}");
    pipeline_compact(rig->pipeline);
    rig_send(rig, "(A :n 1 :text 'word5 word6 word7 word399')");
    assert_matches(rig, "r399(2){'a.n':1} r7(2){'a.n':1}");
    buffer_free(&rule);
    rig_destroy(rig);
}

Test(changes, unknown_keys_are_counted_for_each_rule_from_when_it_came)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule old" PAIR "rule filter onEvent A a getData a.ts groupBy a.k\n"
                                      "rule count onEvent A a getData count() as n groupBy a.k within 1s");
    rig_send(rig, "(A :ts 1)");
    rig_add(rig, "rule new" PAIR);
    rig_send(rig, "(B :ts 1 :k (set 1))");
    cr_assert_eq(rig_stats(rig, "old").skipped, 2);
    cr_assert_eq(rig_stats(rig, "new").skipped, 1);
    cr_assert_eq(rig_stats(rig, "filter").skipped, 1);
    cr_assert_eq(rig_stats(rig, "count").skipped, 1);
    assert_matches(rig, "");
    rig_destroy(rig);
}

Test(changes, aggregates_that_are_added_together_share_their_windows)
{
    struct rig *rig = rig_create(rig_event_clock(), "rule low onEvent A a getData a.v within 1h having sum(a.v) > 2\n"
                                                    "rule high onEvent A a getData a.v within 1h having sum(a.v) > 5\n"
                                                    "rule mean onEvent A a getData a.v within 1h having avg(a.v) > 3");
    rig_send(rig, "(A :ts 1 :v 3)");
    rig_add(rig, "rule later onEvent A a getData a.v within 1h having sum(a.v) > 5");
    cr_assert_eq(rig_sharing(rig, "high").state[0], 1);
    cr_assert_eq(rig_sharing(rig, "later").state[0], 0);
    rig_remove(rig, "low");
    rig_send(rig, "(A :ts 2 :v 3)");
    assert_matches(rig, "high(2){'a.v':3} low(1){'a.v':3}");
    rig_destroy(rig);
}
