/* A replaced rule takes over the old version's state, with no replay to help it. */
#include "tests/matcher/rig.h"

#include "base/hash.h"
#include "matcher/takeover.h"
#include "rdl/rdl.h"

#include <stdio.h>

/* The rule `r` of a rig, as its versions go by. */
struct versions {
    struct rig *rig;
    struct rdl_unit *unit;
    struct rule_install install;
    bool needed_replay;
};

static struct takeover_outcome replace(struct versions *rule, const char *body)
{
    char source[300];
    snprintf(source, sizeof source, "rule r onEvent %s", body);
    struct rdl_unit *unit = rdl_compile(text_of(source), &(struct rdl_options){0});
    cr_assert(unit && !unit->diagnostic_count, "%s", source);
    struct rig *rig = rule->rig;
    struct rule_edit edit = {rule->install,
                             {hash_text(TEXT("r")), ++rig->generation, TEXT("r"), unit->rules->program, rule->unit}};
    struct error error;
    struct buffer held = {0}, state = {0};
    struct takeover *takeover = takeover_plan(&edit, 1, &error);
    pipeline_export(rig->core, -1, &held);
    cr_assert(
        takeover &&
            pipeline_change(rig->pipeline, &(struct ruleset_change){rig->generation, NULL, &edit.after, 1}, &error) &&
            takeover_merge(takeover, &(struct takeover_input){buffer_text(&held)}, &state, &error) &&
            pipeline_import(rig->core, buffer_text(&state), &error),
        "%s", error.message);
    struct takeover_outcome outcome = takeover_outcome(takeover, 0);
    bool needed_replay = takeover_needs_replay(takeover, 0);
    takeover_free(takeover);
    buffer_free(&held);
    buffer_free(&state);
    if (rule->unit)
        rdl_unit_free(rule->unit);
    *rule = (struct versions){rig, unit, edit.after, needed_replay};
    return outcome;
}

static struct versions begin(const char *body)
{
    struct pipeline_options options = rig_event_clock();
    options.shards = 3;
    struct versions rule = {rig_create(options, "rule other onEvent Z z getData z.n where z.n > 0")};
    replace(&rule, body);
    return rule;
}

static void end(struct versions *rule)
{
    rig_destroy(rule->rig);
    rdl_unit_free(rule->unit);
}

Test(takeover, deadlines_follow_a_longer_or_a_shorter_window)
{
    struct versions rule = begin("O o -> not P p getData o.id where p.id == o.id within 10s");
    rig_send(rule.rig, "(O :id 1 :ts 100)\n(O :id 2 :ts 105)\n(O :id 3 :ts 106)\n(O :id 4 :ts 111)");
    assert_matches(rule.rig, "r(1){'o.id':1}");
    cr_assert_eq(replace(&rule, "O a -> not P b getData a.id as n where b.id == a.id within 60s").kept, 3);
    cr_assert_not(rule.needed_replay);
    rig_send(rule.rig, "(P :id 2 :ts 130)");
    assert_matches(rule.rig, "");
    cr_assert_eq(replace(&rule, "O o -> not P p getData o.id where p.id == o.id within 20s").kept, 2);
    rig_send(rule.rig, "(Z :ts 131)");
    cr_assert_eq(rig_stats(rule.rig, "r").matches, 1);
    cr_assert(strstr(rig_take(rule.rig), "{'o.id':3}"));
    rig_send(rule.rig, "(Z :ts 200)");
    cr_assert(strstr(rig_take(rule.rig), "{'o.id':4}"));
    cr_assert_eq(rig_stats(rule.rig, "r").matches, 2);
    end(&rule);
}

Test(takeover, current_values_outlast_a_new_test_and_say_what_they_lack)
{
    struct versions rule = begin("A a, latest B b getData b.v where a.k == b.k and b.v > 5");
    rig_send(rule.rig, "(B :k 1 :v 3 :w 7 :ts 1)");
    cr_assert_eq(replace(&rule, "A a, latest B b getData b.v where a.k == b.k and b.v > 2").kept, 1);
    cr_assert_not(rule.needed_replay);
    cr_assert_eq(replace(&rule, "A a, latest B b getData b.v, b.w where a.k == b.k").incomplete, 1);
    cr_assert(rule.needed_replay);
    rig_send(rule.rig, "(A :k 1 :ts 2)");
    assert_matches(rule.rig, "r(2,1){'b.v':3,'b.w':null}");

    cr_assert_eq(replace(&rule, "A a, latest B b getData b.v where a.k == b.k and not exists(b.x)").dropped, 1);
    cr_assert_eq(rig_stats(rule.rig, "r").held, 0);
    end(&rule);
}

Test(takeover, windows_and_suppress_times_outlast_a_new_threshold)
{
    struct versions rule = begin("A a getData sum(a.v) as s within 60s groupBy a.k having count() > 1 suppress 10s");
    rig_send(rule.rig, "(A :k 1 :v 1 :ts 1)");
    rig_send(rule.rig, "(A :k 1 :v 2 :ts 2)");
    assert_matches(rule.rig, "r(2){'s':3}");
    replace(&rule, "A a getData avg(a.v) as m within 50s groupBy a.k having count() > 2 suppress 20s");
    cr_assert_not(rule.needed_replay);
    rig_send(rule.rig, "(A :k 1 :v 3 :ts 21)");
    rig_send(rule.rig, "(A :k 1 :v 6 :ts 22)");
    assert_matches(rule.rig, "r(4){'m':3.0}");

    struct takeover_outcome outcome = replace(&rule, "A a getData avg(a.v) as m within 50s groupBy a.j suppress 20s");
    cr_assert(outcome.rests_on_replay && outcome.dropped == 1 && outcome.suppressions == 1);
    end(&rule);
}

Test(takeover, a_sequence_keeps_its_order)
{
    struct versions rule = begin("A a -> B b -> C c getData a.k where a.k == c.k and b.j == c.j within 60s");
    rig_send(rule.rig, "(B :j 1 :ts 1)");
    rig_send(rule.rig, "(A :k 1 :ts 1)");
    rig_send(rule.rig, "(B :j 1 :ts 1)");
    replace(&rule, "A a -> B b -> C c getData b.j where a.k == c.k and b.j == c.j within 60s");
    rig_send(rule.rig, "(C :k 1 :j 1 :ts 2)");
    assert_matches(rule.rig, "r(2,3,4){'b.j':1}");
    end(&rule);
}

Test(takeover, open_windows_go_on_when_they_become_shorter)
{
    struct versions rule = begin("E e getData sum(e.v) as s within 30s every 10s having count() > 9");
    rig_send(rule.rig, "(E :v 1 :ts 100)\n(E :v 2 :ts 110)\n(E :v 4 :ts 120)");
    replace(&rule, "E e getData sum(e.v) as s within 20s every 10s having count() > 0");
    cr_assert_not(rule.needed_replay);
    rig_send(rule.rig, "(Z :ts 130)");
    cr_assert(strstr(rig_take(rule.rig), "{'s':6}"));
    replace(&rule, "E e getData sum(e.v) as s every 10s");
    rig_send(rule.rig, "(Z :ts 200)");
    assert_matches(rule.rig, "");
    replace(&rule, "E e getData sum(e.v) as s within 20s every 10s");
    cr_assert(rule.needed_replay);
    end(&rule);
}

Test(takeover, a_session_follows_its_new_gap)
{
    struct versions rule = begin("E e getData count() as n session 10s");
    rig_send(rule.rig, "(E :ts 100)");
    replace(&rule, "E e getData count() as n session 60s");
    cr_assert_not(rule.needed_replay);
    rig_send(rule.rig, "(E :ts 150)\n(Z :ts 170)");
    assert_matches(rule.rig, "");
    replace(&rule, "E e getData count() as n session 5s");
    rig_send(rule.rig, "(Z :ts 171)");
    cr_assert(strstr(rig_take(rule.rig), "{'n':2}"));
    end(&rule);
}

Test(takeover, a_window_that_kept_only_its_key_lacks_the_rest_of_its_last_event)
{
    struct versions rule = begin("E e getData e.k, sum(e.v) as s groupBy e.k every 10s");
    rig_send(rule.rig, "(E :k a :v 1 :ts 100)\n(E :k a :v 2 :ts 101)");
    cr_assert_gt(replace(&rule, "E e getData e.k, sum(e.v) as s, e.v groupBy e.k every 10s").incomplete, 0);
    cr_assert(rule.needed_replay);
    rig_send(rule.rig, "(Z :ts 110)");
    cr_assert(strstr(rig_take(rule.rig), "{'e.k':'a','s':3,'e.v':null}"));
    end(&rule);
}

Test(takeover, counted_events_and_the_warm_up_outlast_a_change_of_bounds_and_aggregates)
{
    struct versions rule = begin("F f{3,} -> S s getData count(f) as n where f.u == s.u within 10s");
    rig_send(rule.rig, "(Z :ts 90)(F :u 1 :ts 100)(F :u 1 :ts 101)");
    cr_assert_eq(replace(&rule, "F f{2,2} -> S s getData sum(f.u) as n where f.u == s.u within 10s").kept, 2);
    cr_assert_not(rule.needed_replay);
    rig_send(rule.rig, "(S :u 1 :ts 102)");
    assert_matches(rule.rig, "r(2){'n':2}");
    end(&rule);
}

Test(takeover, a_longer_span_warms_up_for_the_part_that_was_not_held)
{
    struct versions rule = begin("not F f -> S s getData s.u where f.u == s.u within 10s");
    rig_send(rule.rig, "(Z :ts 0)(F :u 1 :ts 80)(F :u 1 :ts 81)(F :u 2 :ts 100)");
    replace(&rule, "not F f -> S s getData s.u where f.u == s.u within 30s");
    cr_assert(rule.needed_replay);
    rig_send(rule.rig, "(S :u 1 :ts 101)(S :u 3 :ts 119)(S :u 2 :ts 120)(S :u 4 :ts 120)");
    assert_matches(rule.rig, "r(2){'s.u':4}");
    end(&rule);
}

Test(takeover, a_new_upper_bound_says_nothing_of_events_that_were_never_held)
{
    static const char *const edits[][2] = {
        {"A a -> B b getData a.n within 10s", "A a -> not X x -> B b getData a.n where x.n < b.n within 10s"},
        {"A a -> X x* -> B b getData a.n, b.n within 10s",
         "A a -> not X x -> B b getData a.n where x.n < b.n within 10s"},
        {"A a -> X x+ getData a.n where x.n == 7 within 2s", "A a -> X x{0,0} getData a.n, count(x) as n within 2s"},
    };
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        struct versions rule = begin(edits[i][0]);
        rig_send(rule.rig, "(A :n 1 :ts 100)(X :n 1 :ts 101)");
        cr_expect_geq(replace(&rule, edits[i][1]).kept, 1, "case %zu", i);
        rig_send(rule.rig, "(B :n 2 :ts 102)(Z :ts 200)");
        const char *matches = rig_take(rule.rig);
        cr_expect(!*matches && rig_stats(rule.rig, "r").withheld == 1, "case %zu: %s", i, matches);
        end(&rule);
    }
}

Test(takeover, what_was_consumed_stays_so)
{
    struct versions rule = begin("A a -> B b getData a.n within 10s consume a, b");
    rig_send(rule.rig, "(A :n 1 :ts 100)(A :n 2 :ts 100)(A :n 3 :ts 100)(B :ts 101)");
    assert_matches(rule.rig, "r(1,1){'a.n':1}");
    cr_assert_eq(replace(&rule, "A a -> B b getData a.n as n within 10s consume a, b").kept, 2);
    rig_send(rule.rig, "(B :ts 102)(B :ts 103)(B :ts 104)");
    assert_matches(rule.rig, "r(1,2){'n':2} r(1,2){'n':3}");
    end(&rule);
}
