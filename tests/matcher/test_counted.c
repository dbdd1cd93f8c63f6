/* Counted variables and `consume`, where the naive evaluator does not reach: outages, limits, edits of state, and cost.
 */
#include "tests/matcher/rig.h"

#define CLEAN "rule r onEvent not F f -> S s getData s.u where f.u == s.u within 10s"

static struct rig *on_shards(unsigned shards, const char *rules)
{
    struct pipeline_options options = rig_event_clock();
    options.shards = shards;
    return rig_create(options, rules);
}

static void add_outage(struct rig *rig, int start, int end, enum outage_kind kind)
{
    pipeline_add_outage(rig->core, &(struct outage){start * SECOND, end * SECOND, kind});
}

static void note_gap(void *gaps, const struct notification *match)
{
    buffer_printf(gaps, "%.*s%s ", TEXT_ARGS(match->rule), match->gap ? ":gap" : "");
}

Test(counted, a_leading_upper_bound_warms_up_from_the_first_event_of_any_type)
{
    struct rig *rig = on_shards(7, CLEAN);
    struct rule_stats stats = rig_stats(rig, "r");
    cr_assert_eq(rule_stats_warm_at(&stats), NANOS_MAX);
    rig_send(rig, "(Other :ts 100)(F :u 1 :ts 101)(S :u 1 :ts 108)(S :u 2 :ts 109.999)(S :u 3 :ts 110)");
    assert_matches(rig, "r(1){'s.u':3}");
    stats = rig_stats(rig, "r");
    cr_assert_eq(stats.withheld, 1);
    cr_assert_eq(rule_stats_warm_at(&stats), 110 * SECOND);
    rig_destroy(rig);
}

Test(counted, warming_up_goes_on_in_another_process)
{
    struct rig *before = on_shards(3, CLEAN), *after = on_shards(5, CLEAN);
    rig_send(before, "(F :u 1 :ts 100)");
    rig_copy_state(before, after);
    rig_send(after, "(S :u 2 :ts 109)(S :u 1 :ts 110)(S :u 2 :ts 110)");
    assert_matches(after, "r(1){'s.u':2}");
    rig_destroy(before);
    rig_destroy(after);
}

Test(counted, unobserved_time_does_not_count_towards_a_leading_upper_bound)
{
    struct rig *rig = on_shards(3, CLEAN "\nrule least onEvent F f+ -> S s getData s.u where f.u == s.u within 10s");
    rig_send(rig, "(Other :ts 80)(F :u 1 :ts 100)");
    add_outage(rig, 105, 165, OUTAGE_DELAY);
    rig_send(rig, "(S :u 1 :ts 170)");
    assert_matches(rig, "");
    rig_send(rig, "(S :u 1 :ts 170.001)");
    assert_matches(rig, "r(3){'s.u':1}");
    rig_destroy(rig);
}

Test(counted, nor_towards_warming_up)
{
    struct rig *rig = on_shards(1, CLEAN);
    rig_send(rig, "(Other :ts 100)");
    add_outage(rig, 105, 165, OUTAGE_DELAY);
    rig_send(rig, "(S :u 1 :ts 169)(S :u 2 :ts 170)");
    assert_matches(rig, "r(2){'s.u':2}");
    struct rule_stats stats = rig_stats(rig, "r");
    cr_assert_eq(rule_stats_warm_at(&stats), 170 * SECOND);
    rig_destroy(rig);
}

Test(counted, a_deadline_that_is_put_off_keeps_the_events_of_both_its_spans)
{
    struct rig *rig =
        on_shards(1, "rule r onEvent F f+ -> S s -> G g{0,2} getData count(f) as f, count(g) as g within 10s");
    rig_send(rig, "(F :ts 90)(S :ts 100)(G :ts 101)");
    add_outage(rig, 102, 202, OUTAGE_DELAY);
    rig_send(rig, "(G :ts 210)");
    assert_matches(rig, "");
    cr_assert_eq(rig_stats(rig, "r").waiting, 1);
    rig_send(rig, "(G :ts 210.001)");
    assert_matches(rig, "r(1){'f':1,'g':2}");
    rig_send(rig, "(Other :ts 300)");
    cr_assert_eq(rig_stats(rig, "r").memory, 0);
    rig_destroy(rig);
}

Test(counted, a_loss_marks_only_what_rests_on_its_span)
{
    static const char *const cases[][2] = {
        {"not X x -> A a -> B b getData a.ts", "r "},  {"A a -> not X x -> B b getData a.ts", "r:gap "},
        {"A a -> X x* -> B b getData a.ts", "r "},     {"A a -> X x* -> B b getData count(x) as n", "r:gap "},
        {"A a -> B b -> X x{0,3} getData a.ts", "r "}, {"A a -> X x{0,3} getData a.ts", "r:gap "},
        {"X x{0,3} -> B b getData b.ts", "r:gap "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = on_shards(1, FORMATTED("rule r onEvent %s within 10s", cases[i][0]));
        struct buffer gaps = LOCAL_BUFFER(64);
        pipeline_attach(rig->pipeline, 0, &(struct pipeline_sink){&gaps, note_gap}, &rig->counters);
        rig_send(rig, "(Other :ts 50)(A :ts 100)");
        add_outage(rig, 101, 102, OUTAGE_LOSS);
        rig_send(rig, "(B :ts 105)(Other :ts 200)");
        cr_expect(text_equal(buffer_text(&gaps), text_of(cases[i][1])), "%s", cases[i][0]);
        rig_destroy(rig);
    }
}

Test(counted, an_event_that_could_not_be_held_silences_an_upper_bound_for_its_span)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_state = 4 * KIB;
    struct rig *before = rig_create(options, CLEAN), *after = on_shards(3, CLEAN);
    rig_send(before, "(Other :ts 50)");
    for (int user = 0; user < 100; user++)
        rig_send(before, "(F :u %d :ts 100)", user);
    cr_assert(rig_stats(before, "r").limited[RULE_LIMIT_STATE]);
    rig_copy_state(before, after);
    for (struct rig **rig = (struct rig *[]){before, after, NULL}; *rig; rig++) {
        rig_send(*rig, "(S :u 99 :ts 110)");
        assert_matches(*rig, "");
        rig_send(*rig, "(S :u 99 :ts 110.001)");
        cr_assert_eq(rig_stats(*rig, "r").matches, 1);
        rig_destroy(*rig);
    }
}

/* With so little work allowed, any walk that grows with the window would flag its rule. */
static struct rig *with_little_work(const char *rules)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_work = 40;
    return rig_create(options, rules);
}

#define MANY 6000

Test(counted, the_ordinary_forms_do_not_walk_the_window)
{
    static const struct {
        const char *rule;
        uint64_t matches;
    } cases[] = {
        {"F f{5,} -> S s getData count(f) as n, first(f.n) as a where f.u == s.u", MANY - 2},
        {"F f{5,} -> S s getData avg(f.n) as a, distinct(f.n) as d, percentile(f.n, 90) as p where f.u == s.u",
         MANY - 2},
        {"S a -> not S x -> S b getData a.n where x.u == b.u and a.u == b.u", MANY - 1},
        {"S a -> not F f -> S b getData a.n where f.u == a.u and a.u == b.u and b.n > a.n", 0},
        {"F f -> S s getData f.n where f.u == s.u consume f, s", MANY},
        {"F f, S s getData f.n where f.u == s.u consume f, s", MANY},
        {"F f -> S s getData f.n where f.u == s.u consume s", MANY},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = with_little_work(FORMATTED("rule r onEvent %s within 1d", cases[i].rule));
        for (int n = 0; n < MANY; n++, rig_take(rig))
            rig_send(rig, "(F :u 1 :n %d :ts %d)(F :u 1 :n %d :ts %d)(S :u 1 :n %d :ts %d)", n, n, n, n, n, n);
        struct rule_stats stats = rig_stats(rig, "r");
        cr_expect(!rule_stats_flagged(&stats) && stats.matches == cases[i].matches, "%s", cases[i].rule);
        rig_destroy(rig);
    }
}

Test(counted, a_walk_is_charged_and_never_makes_a_false_match)
{
    struct rig *rig = with_little_work("rule r onEvent not F f -> S s getData s.n where f.n >= s.n within 100000s");
    rig_send(rig, "(Other :ts 0)");
    for (int n = 0; n < MANY; n++)
        rig_send(rig, "(F :n %d :ts %d)(S :n %d :ts %d)", n, 100000 + n, n, 100000 + n);
    assert_matches(rig, "");
    cr_assert(rig_stats(rig, "r").limited[RULE_LIMIT_WORK]);
    rig_destroy(rig);
}

/* Adding 0 times a plain attribute makes an aggregate a walk, with the same value. */
Test(counted, sliding_aggregates_agree_with_walks)
{
    static const char *const patterns[][2] = {
        {"F f* -> S s", ""},          {"S s -> F f*", ""},
        {"S a -> F f+ -> S s", ""},   {"F f{30,} -> S s", "consume f"},
        {"F f* -> F s", "consume s"}, {"F f* -> S s -> S b", ""},
    };
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        struct rig *rigs[2];
        for (int walks = 0; walks < 2; walks++) {
            const char *x = walks ? "f.n + 0 * s.u" : "f.n";
            rigs[walks] = on_shards(
                1, FORMATTED("rule r onEvent %s getData sum(%s) as a, count(f) as n, min(%s) as b, distinct(%s) as c,"
                             " last(f.n) as l, top(%s, 2) as d, percentile(%s, 75) as e, max(f.n - s.n) as m"
                             " where f.u == s.u and s.n < 3 within 60s %s",
                             patterns[i][0], x, x, x, x, x, patterns[i][1]));
        }
        for (unsigned n = 0, random = 1; n < 1500; n++) {
            random = random * 1103515245 + 12345;
            for (int walks = 0; walks < 2; walks++)
                rig_send(rigs[walks], "(%s :u %u :n %u :ts %u)", random >> 8 & 3 ? "F" : "S", random >> 12 & 1,
                         (random >> 16) % 13, n / 3);
            const char *walked = rig_take(rigs[1]);
            assert_matches(rigs[0], walked);
        }
        cr_assert_gt(rig_stats(rigs[0], "r").matches, 10, "%s", patterns[i][0]);
        rig_send(rigs[0], "(Other :ts 9000)");
        cr_assert_eq(rig_stats(rigs[0], "r").memory, 0, "%s", patterns[i][0]);
        rig_destroy(rigs[0]);
        rig_destroy(rigs[1]);
    }
}

Test(consume, an_event_used_as_one_variable_is_gone_as_another_on_any_shard)
{
    struct rig *rig = on_shards(7, "rule r onEvent T a -> T b getData a.from where a.to == b.from within 1m consume b");
    for (int n = 1; n <= 4; n++)
        rig_send(rig, "(T :from %d :to %d :ts 1)", n, n + 1);
    assert_matches(rig, "r(1,2){'a.from':1} r(3,4){'a.from':3}");
    rig_destroy(rig);
}

Test(consume, a_used_event_stays_used_in_another_process_but_still_counts_against_a_not)
{
    const char *rule = "rule r onEvent A a -> not A x -> B b getData a.n where a.n < b.n within 1m consume a";
    struct rig *before = on_shards(1, rule), *after = on_shards(3, rule);
    rig_send(before, "(A :n 1 :ts 1)(A :n 2 :ts 2)(B :n 9 :ts 3)");
    assert_matches(before, "r(1,1){'a.n':2}");
    rig_copy_state(before, after);
    rig_send(after, "(B :n 9 :ts 4)");
    assert_matches(after, "");
    rig_destroy(before);
    rig_destroy(after);
}

Test(consume, another_rule_on_the_same_events_keeps_them)
{
    struct rig *rig = on_shards(1, "rule uses onEvent A a -> B b getData a.n within 1m consume a\n"
                                   "rule keeps onEvent A a -> B b getData a.n within 1m");
    rig_send(rig, "(A :n 1 :ts 1)");
    rig_send(rig, "(B :ts 2)");
    rig_send(rig, "(B :ts 3)");
    assert_matches(rig, "keeps(1,2){'a.n':1} keeps(1,3){'a.n':1} uses(1,2){'a.n':1}");
    rig_remove(rig, "uses");
    rig_remove(rig, "keeps");
    cr_assert_eq(rig_state_bytes(rig), 0);
    rig_destroy(rig);
}
