/* A rule that runs away is flagged, harms no other, and makes no false match. */
#include "tests/matcher/rig.h"

#include <stdio.h>

#define MODEST "rule modest onEvent A a -> B b getData a.k where a.k == b.k within 1s\n"
#define UNINDEXED "if(a.k > b.k, true, false)"
#define BACKTRACKS "/(?:x+x+)+y|id=(\\d+)/"
#define POISON "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"

static void send_pairs(struct rig *rig, int count)
{
    for (int n = 0; n < count; n++) {
        rig_send(rig, "(A :ts %d :k %d)", n, n);
        rig_send(rig, "(B :ts %d :k %d)", n, n);
        buffer_clear(&rig->matches);
    }
}

static void assert_only_greedy_hit(struct rig *rig, enum rule_limit limit, uint64_t pairs)
{
    struct rule_stats modest = rig_stats(rig, "modest");
    cr_assert_gt(rig_stats(rig, "greedy").limited[limit], 0);
    cr_assert_gt(counter_read(&rig->counters.rule_limit), 0);
    cr_assert_not(rule_stats_flagged(&modest));
    cr_assert_eq(modest.matches, pairs);
}

Test(limits, state_of_one_rule)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_state = 64 * KIB;
    struct rig *rig =
        rig_create(options, MODEST "rule greedy onEvent A a -> B b getData a.k where a.k == b.k within 9d");
    send_pairs(rig, 3000);
    assert_only_greedy_hit(rig, RULE_LIMIT_STATE, 3000);
    cr_assert_leq(rig_stats(rig, "greedy").memory, 65 * KIB);
    rig_destroy(rig);
}

Test(limits, state_in_all_stops_the_largest_first)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.total_state = 2 * MIB;
    struct rig *rig = rig_create(options, MODEST "rule greedy onEvent A a getData count() as n groupBy a.k within 9d\n"
                                                 "rule also onEvent A a, B b getData a.k where a.k == b.k");
    send_pairs(rig, 20000);
    assert_only_greedy_hit(rig, RULE_LIMIT_STATE, 20000);
    cr_assert_leq(rig_state_bytes(rig), 2 * MIB);
    rig_destroy(rig);
}

Test(limits, work_of_a_keyless_join)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_work = 16;
    struct rig *rig =
        rig_create(options, MODEST "rule greedy onEvent A a -> B b getData a.k where " UNINDEXED " within 1h");
    send_pairs(rig, 3000);
    assert_only_greedy_hit(rig, RULE_LIMIT_WORK, 3000);

    /* Once the window has emptied and it has rested, the rule works again. */
    for (int n = 0; n < 100; n++) {
        rig_send(rig, "(A :ts %d :k 2)", 10000 * (n + 1));
        rig_send(rig, "(B :ts %d :k 1)", 10000 * (n + 1));
    }
    cr_assert_gt(rig_stats(rig, "greedy").matches, 0);
    rig_destroy(rig);
}

Test(limits, the_time_that_a_join_takes_does_not_pay_for_its_work)
{
    struct pipeline_options options = pipeline_default_options();
    options.epoch = 1;
    options.limits.rule_work = 16;
    struct rig *rig =
        rig_create(options, MODEST "rule greedy onEvent A a -> B b getData a.k where " UNINDEXED " within 1h");
    for (int n = 0; n < 1000; n++) {
        rig_send(rig, "(A :k %d)", n);
        rig_send(rig, "(B :k %d)", n);
        rig->now += n * (nanos)100; /* about what examining n held events takes */
        buffer_clear(&rig->matches);
    }
    assert_only_greedy_hit(rig, RULE_LIMIT_WORK, 1000);
    rig_destroy(rig);
}

Test(limits, matches_for_one_event)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_matches = 5;
    struct rig *rig = rig_create(options, MODEST "rule greedy onEvent A a -> B b getData a.k within 1h");
    send_pairs(rig, 10);
    assert_only_greedy_hit(rig, RULE_LIMIT_MATCHES, 10);
    cr_assert_eq(rig_stats(rig, "greedy").matches, 1 + 2 + 3 + 4 + 6 * 5);
    rig_destroy(rig);
}

Test(limits, an_aggregate_that_lacks_an_event_stays_silent_for_a_window)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_state = 4 * KIB;
    struct rig *rig =
        rig_create(options, "rule few onEvent A a getData count() as n within 10s having a.last and count() < 900");
    for (int n = 0; n < 1000; n++)
        rig_send(rig, "(A :ts 1)");
    rig_send(rig, "(A :ts 5)");
    rig_send(rig, "(A :ts 12 :last true)"); /* there is room again, but the event at 5 is missing */
    assert_matches(rig, "");
    rig_send(rig, "(A :ts 16 :last true)");
    assert_matches(rig, "few(1003){'n':2}");
    rig_destroy(rig);
}

Test(limits, an_absence_that_missed_a_cancellation_does_not_fire)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_work = 1;
    struct rig *rig =
        rig_create(options, "rule greedy onEvent A a -> not B b getData a.k where not a.k != b.k within 1h");
    for (int n = 0; n < 1000; n++)
        rig_send(rig, "(A :ts 1 :k %d)", n);
    for (int n = 0; n < 1000; n++)
        rig_send(rig, "(B :ts 2 :k %d)", n);
    pipeline_finish(rig->core, true);
    cr_assert_gt(rig_stats(rig, "greedy").limited[RULE_LIMIT_WORK], 0);
    assert_matches(rig, "");
    rig_destroy(rig);
}

Test(limits, a_pattern_that_backtracks_without_end_flags_its_rules)
{
    struct rig *rig = rig_create(pipeline_default_options(),
                                 "rule slow onEvent A a getData a.n where extract(a.s, /^(a+)+$/) == 'x'\n"
                                 "rule slow_too onEvent A a getData a.n where extract(a.s, /^(a+)+$/) == 'y'\n"
                                 "rule plain onEvent A a getData a.n");
    rig_send(rig, "(A :n 1 :s aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab)");
    assert_matches(rig, "plain(1){'a.n':1}");
    cr_assert_eq(rig_stats(rig, "slow").limited[RULE_LIMIT_EVALUATION], 1);
    cr_assert_eq(rig_stats(rig, "slow_too").limited[RULE_LIMIT_EVALUATION], 1);
    cr_assert_eq(rig_stats(rig, "plain").limited[RULE_LIMIT_EVALUATION], 0);
    rig_destroy(rig);
}

/* A live appliance, at 2,000 events a second. */
static struct rig *live_rig(const char *rules)
{
    struct pipeline_options options = pipeline_default_options();
    options.epoch = 1;
    struct rig *rig = rig_create(options, rules);
    rig->now = SECOND;
    return rig;
}

Test(limits, backtracking_is_charged_wherever_it_stands)
{
    static const char *const rules[] = {
        "A a getData a.k where extract(a.s, " BACKTRACKS ") == '1'",
        "A a getData extract(a.s, " BACKTRACKS ") as id",
        "A a getData count() as n groupBy extract(a.s, " BACKTRACKS ") within 1s",
        "A a getData distinct(extract(a.s, " BACKTRACKS ")) as n within 1s",
        "A a getData count() as n within 1s having extract(a.s, " BACKTRACKS ") == '1'",
        "A a -> B b getData a.k where a.k == b.k and extract(if(b.k < 0, '', a.s), " BACKTRACKS ") == '1' within 1s",
        "A a, B b getData a.k where a.k == b.k and extract(a.s, " BACKTRACKS ") == '1'",
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        char source[512];
        snprintf(source, sizeof source, MODEST "rule greedy onEvent %s", rules[i]);
        struct rig *rig = live_rig(source);
        for (int n = 0; n < 500; n++, rig->now += SECOND / 2000) {
            /* Each is within the limit on one `extract`, so only a budget can flag the rule. */
            rig_send(rig, "(A :k %d :s %.18sid=1.%d)", n, POISON, n);
            rig_send(rig, "(B :k %d)", n);
            buffer_clear(&rig->matches);
        }
        struct rule_stats greedy = rig_stats(rig, "greedy"), modest = rig_stats(rig, "modest");
        cr_expect(greedy.matches > 0 && greedy.matches < 100, "%d of %s", (int)greedy.matches, rules[i]);
        cr_expect(rule_stats_flagged(&greedy), "%s", rules[i]);
        cr_expect(!rule_stats_flagged(&modest) && modest.matches == 500, "%s", rules[i]);
        rig_destroy(rig);
    }
}

/* PCRE2's own limit starts again at each place in the text, and does not count a run over it. */
Test(limits, a_pattern_that_is_slow_without_backtracking_is_charged)
{
    static char text[20000];
    memset(text, 'a', sizeof text - 1);
    struct rig *rig = live_rig("rule greedy onEvent A a getData extract(a.s, /a\\w*+[=:]/) as found");
    rig_send(rig, "(A :s %s)", text);
    assert_matches(rig, "");
    cr_assert_eq(rig_stats(rig, "greedy").limited[RULE_LIMIT_EVALUATION], 1);
    rig_destroy(rig);
}

Test(limits, a_long_text_is_no_fault)
{
    static char text[500000];
    memset(text, '.', sizeof text - 1);
    struct rig *rig =
        live_rig("rule found onEvent A a getData extract(a.s, /(\\w+)=1/) as key"
                 " where lower(a.s) contains 'id' and a.s matches /d=\\d/ and extract(a.s, /\\d/) == '1'");
    rig_send(rig, "{'type':'A','s':'%sid=1'}", text);
    cr_assert_eq(rig_stats(rig, "found").matches, 1);
    rig_destroy(rig);
}

Test(limits, a_linear_pattern_keeps_up_with_any_rate_of_long_lines)
{
    char line[2000] = "";
    for (size_t at = 0; at + 1 < sizeof line; at++)
        line[at] = "some words "[at % 11];
    struct rig *rig = live_rig("rule data onEvent A a getData extract(a.s, /(\\w+)=1/) as key\n"
                               "rule keys onEvent A a getData count() as n groupBy extract(a.s, /(\\w+)=1/) within 1s");
    for (int n = 0; n < 10000; n++) {
        rig_send(rig, "{'type':'A','s':'%s k%d=1'}", line, n);
        buffer_clear(&rig->matches);
    }
    cr_assert(rig_stats(rig, "data").matches == 10000 && rig_stats(rig, "keys").matches == 10000);
    rig_destroy(rig);
}

Test(limits, what_could_not_be_evaluated_makes_no_match)
{
    struct pipeline_options options = rig_event_clock();
    options.shards = 4;
    struct rig *rig = rig_create(
        options,
        "rule by_test onEvent O o -> not P p getData o.k where p.k == o.k and extract(p.s, " BACKTRACKS
        ") == '7' within 5s\n"
        "rule by_key onEvent O o -> not P p getData o.k where extract(p.s, " BACKTRACKS ") == o.k within 5s\n"
        "rule by_pair onEvent O o -> not P p getData o.k where extract(p.s, " BACKTRACKS ") startsWith o.k within 5s\n"
        "rule few onEvent P p getData count() as n where extract(p.s, " BACKTRACKS
        ") == '7' within 5s having count() < 2\n"
        "rule before onEvent P p getData prev(p.ts) as t groupBy extract(p.s, " BACKTRACKS ")\n"
        "rule other onEvent P p getData p.ts where if(extract(p.s, " BACKTRACKS ") == '7', false, true)\n"
        "rule data onEvent P p getData extract(p.s, " BACKTRACKS ") as id where p.ts == 2");
    rig_send(rig, "{'type':'O','ts':1,'k':'7'}");
    rig_send(rig, "{'type':'P','ts':2,'k':'7','s':'" POISON " id=7'}");
    rig_send(rig, "{'type':'P','ts':7,'k':'8','s':'id=7'}");
    assert_matches(rig, "");

    rig_send(rig, "{'type':'O','ts':20,'k':'9'}");
    rig_send(rig, "{'type':'P','ts':30,'k':'8','s':'id=7'}");
    assert_matches(rig,
                   "before(5){'t':7} by_key(4){'o.k':'9'} by_pair(4){'o.k':'9'} by_test(4){'o.k':'9'} few(5){'n':1}");
    rig_destroy(rig);
}

Test(limits, an_event_too_large_for_another_core_makes_no_false_match)
{
    struct pipeline_options options = rig_event_clock();
    options.cores = 2;
    struct rig *rig = rig_create(options, "rule unpaid onEvent O o -> not P p getData o.k where p.k == o.k within 5s\n"
                                          "rule last onEvent T t, latest P p getData p.list where p.k == t.k");
    struct buffer list = {0};
    for (int n = 0; n < 300000; n++)
        buffer_add_string(&list, "1,");
    rig_send(rig, "{'type':'P','ts':1,'k':1,'list':[]}");
    rig_send(rig, "{'type':'P','ts':1,'k':2,'list':[]}");
    rig_send(rig, "{'type':'O','ts':1,'k':1}");
    rig_send(rig, "{'type':'P','ts':2,'k':1,'list':[%s1]}", buffer_string(&list));
    rig_send(rig, "{'type':'T','ts':9,'k':1}");
    rig_send(rig, "{'type':'T','ts':9,'k':2}");
    assert_matches(rig, "last(6,2){'p.list':[]}");
    cr_assert_eq(counter_read(&rig->counters.event_too_costly), 1);
    cr_assert_gt(rig_stats(rig, "last").limited[RULE_LIMIT_EVALUATION], 0);
    buffer_free(&list);
    rig_destroy(rig);
}

Test(limits, a_lost_event_is_remembered_in_saved_state)
{
    const char *rules = "rule unpaid onEvent O o -> not P p getData o.k where p.k == o.k and extract(p.s, " BACKTRACKS
                        ") == '7' within 5s\n"
                        "rule sum onEvent P p getData count() as n where extract(p.s, " BACKTRACKS ") == '7' within 5s";
    struct rig *before = rig_create(rig_event_clock(), rules), *after = rig_create(rig_event_clock(), rules);
    rig_send(before, "{'type':'P','ts':1,'k':0,'s':'id=7'}");
    rig_send(before, "{'type':'O','ts':1,'k':1}");
    rig_send(before, "{'type':'P','ts':2,'k':1,'s':'" POISON " id=7'}");
    rig_copy_state(before, after);
    rig_send(after, "{'type':'P','ts':7,'k':0,'s':'id=7'}");
    assert_matches(after, "");
    cr_assert_gt(rig_stats(after, "unpaid").limited[RULE_LIMIT_WORK], 0);
    rig_destroy(before);
    rig_destroy(after);
}

Test(limits, a_costly_join_does_not_spend_the_budget_of_one_that_shares_its_memory)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_work = 16;
    struct rig *rig = rig_create(options, MODEST "rule greedy onEvent A a -> B b getData a.k where a.k == b.k and"
                                                 " extract(if(a.k < 0, '', b.s), " BACKTRACKS ") == '1' within 1s");
    for (int n = 0; n < 50; n++) {
        rig_send(rig, "(A :ts %d :k %d)", n, n);
        rig_send(rig, "(B :ts %d :k %d :s " POISON ")", n, n);
    }
    assert_only_greedy_hit(rig, RULE_LIMIT_WORK, 50);
    rig_destroy(rig);
}

Test(limits, memory_is_flat_while_windows_slide)
{
    struct rig *rig =
        rig_create(rig_event_clock(),
                   "rule pair onEvent A a, A b getData a.k where a.k == b.j within 100s\n"
                   "rule quiet onEvent A a -> not B b getData a.k where a.k == b.k within 100s\n"
                   "rule stats onEvent A a getData distinct(a.j) as d, avg(a.k / 2) as m groupBy a.k within 100s"
                   " suppress 50s");
    size_t early = 0;
    for (int n = 0; n < 40000; n++) {
        rig_send(rig, "(A :ts %d.%d :k %d :j %d)", n / 10, n % 10, n / 3, n / 3 - 5);
        buffer_clear(&rig->matches);
        if (n < 4000)
            early = GREATER(early, rig_state_bytes(rig));
    }
    cr_assert_gt(rig_stats(rig, "pair").matches, 100000);
    cr_assert_leq(rig_state_bytes(rig), early + early / 4);
    pipeline_finish(rig->core, true);
    cr_assert_eq(rig_state_bytes(rig), 0);
    rig_destroy(rig);
}
