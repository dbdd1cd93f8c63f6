/* A late event never displaces a newer one, and each rule counts those that it passes over. */
#include "tests/matcher/rig.h"

#define OFF "onEvent Trade t, latest Quote q by (s) getData q.ask where t.k == q.k\n"
#define JUMP "rule jump onEvent Quote q getData prev(q.ask) as before groupBy q.s having q.ask == 0\n"

Test(late, each_rule_counts_what_it_passes_over)
{
    struct rig *rig =
        rig_create(rig_event_clock(),
                   "rule off " OFF JUMP "rule pair onEvent Quote a -> Quote b getData a.s where a.s == b.s within 2s\n"
                   "rule wide onEvent Quote a -> Quote b getData a.s where a.s == b.s within 1m\n"
                   "rule quiet onEvent Trade t -> not Quote q getData t.k within 2s\n"
                   "rule busy onEvent Quote q getData count() as n within 2s\n"
                   "rule all onEvent Quote q getData q.s");
    rig_send(rig, "(Quote :ts 10 :s a :k 1 :ask 1)");
    rig_send(rig, "(Quote :ts 9 :s a :k 1 :ask 2)");
    rig_send(rig, "(Quote :ts 5 :s a :k 1 :ask 3)");
    rig_send(rig, "(Quote :ts 9 :s b :k 2 :ask 4)");
    static const struct {
        const char *rule;
        uint64_t late;
    } expected[] = {{"off", 2}, {"jump", 2}, {"pair", 1}, {"wide", 0}, {"quiet", 1}, {"busy", 1}, {"all", 0}};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        cr_expect_eq(rig_stats(rig, expected[i].rule).late, expected[i].late, "%s", expected[i].rule);
    cr_expect_gt(counter_read(&rig->counters.rule_late), 0);
    rig_destroy(rig);
}

Test(late, own_times_are_kept_in_saved_state)
{
    struct rig *before = rig_create(rig_event_clock(), "rule off " OFF JUMP);
    struct rig *after = rig_create(rig_event_clock(), "rule off " OFF JUMP);
    rig_send(before, "(Other :ts 20)");
    rig_send(before, "(Quote :ts 10 :s a :k 1 :ask 1)");
    rig_send(before, "(Quote :ts 10 :s b :k 2 :ask 2)");
    rig_copy_state(before, after);
    rig_send(after, "(Other :ts 20)");
    rig_send(after, "(Quote :ts 9 :s a :k 1 :ask 3)");
    rig_send(after, "(Quote :ts 11 :s b :k 2 :ask 4)");
    rig_send(after, "(Trade :ts 20 :k 1)");
    rig_send(after, "(Trade :ts 20 :k 2)");
    rig_send(after, "(Quote :ts 20 :s a :ask 0)");
    rig_send(after, "(Quote :ts 20 :s b :ask 0)");
    assert_matches(after, "jump(6){'before':1} jump(7){'before':4} off(4,2){'q.ask':1} off(5,3){'q.ask':4}");
    rig_destroy(before);
    rig_destroy(after);
}

Test(late, a_newer_event_that_joins_nothing_still_keeps_a_late_one_out)
{
    struct rig *rig = rig_create(rig_event_clock(), "rule off " OFF);
    rig_send(rig, "(Quote :ts 10 :s a :ask 1)");
    rig_send(rig, "(Quote :ts 9 :s a :k 1 :ask 2)");
    rig_send(rig, "(Trade :ts 11 :k 1)");
    assert_matches(rig, "");
    rig_destroy(rig);
}

Test(late, a_rule_that_never_saw_the_newer_event_takes_the_late_one)
{
    struct rig *rig = rig_create(rig_event_clock(), "rule old " OFF);
    rig_send(rig, "(Quote :ts 10 :s a :k 1 :ask 1)");
    rig_add(rig, "rule new " OFF);
    rig_send(rig, "(Quote :ts 9 :s a :k 1 :ask 2)");
    rig_send(rig, "(Trade :ts 11 :k 1)");
    assert_matches(rig, "new(3,2){'q.ask':2} old(3,1){'q.ask':1}");
    rig_send(rig, "(Quote :ts 12 :s a :k 1 :ask 3)");
    cr_assert_eq(rig_stats(rig, "old").held, 1);
    rig_destroy(rig);
}

Test(late, the_oldest_match_is_the_one_whose_events_were_matched_first)
{
    struct pipeline_options options = rig_event_clock();
    options.lateness = 5 * SECOND;
    struct rig *rig = rig_create(options, "rule r onEvent A a -> B b getData a.ts within 1m suppress 1m");
    rig_send(rig, "(A :ts 2)");
    rig_send(rig, "(A :ts 1)");
    rig_send(rig, "(B :ts 3)");
    pipeline_finish(rig->core, false);
    assert_matches(rig, "r(2,3){'a.ts':1}");
    rig_destroy(rig);
}
