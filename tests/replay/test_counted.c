/* Counted variables and `consume`, through crashes, edits, `--since` and history. */
#include "tests/replay/story.h"

#define EVENT_CLOCK "--clock", "event", "--lateness", "0s"
#define COUNTED_RULES(items, test)                                                                                     \
    "rule run onEvent A a{2,} -> B b getData b.n, sum(a.v) as s" items " where a.k == b.k" test                        \
    " within 4s consume a\n"                                                                                           \
    "rule calm onEvent not A a -> B b getData b.n" items " where a.k == b.k" test " within 1s\n"                       \
    "rule next onEvent B c -> not A a -> B b getData c.n" items " where a.k == b.k and c.k == b.k" test " within 3s\n" \
    "rule few onEvent A x+ -> B b -> A a{0,2} getData count(x) as x, count(a) as a" items                              \
    " where a.k == b.k and x.k == b.k" test " within 2s\n"                                                             \
    "rule pair onEvent A a -> B b getData a.n, b.n" items " where a.k == b.k" test " within 3s consume a, b\n"
#define RULE_COUNT 5

static json_t *story_matches(int end)
{
    return run_offline(COUNTED_RULES("", ""), e2e_format("%s" STORY_END, story(0, end)), NULL);
}

static void expect_story(struct appliance *trawl, int end)
{
    json_t *expected = story_matches(end);
    assert_same_matches(appliance_notifications(trawl, ""), expected, RULE_COUNT);
}

static void expect_replaced(struct appliance *trawl, const char *rules, const char *outcome)
{
    json_t *answer = e2e_at(ctl_lines(trawl, ARGS("rule", "add", "-", "--replace"), rules), "0");
    cr_assert_eq(e2e_integer(answer, outcome), RULE_COUNT, "%s", e2e_json_text(answer));
}

Test(counted, go_on_through_crashes_and_edits)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK, "--shards", "3"));
    appliance_add_rules(trawl, COUNTED_RULES("", ""));
    publish(trawl, story(0, 4));
    appliance_kill(trawl);
    appliance_restart(trawl);
    publish(trawl, story(4, 123));
    kill_dataplane(trawl);
    publish(trawl, story(123, 234));
    expect_replaced(trawl, COUNTED_RULES(" groupBy 1 + b.k", ""), "state.kept");
    publish(trawl, story(234, 321));
    expect_replaced(trawl, COUNTED_RULES("", " and a.v >= 0"), "state.rebuilt");
    publish(trawl, story(321, 333));
    kill_dataplane(trawl);
    publish(trawl, e2e_format("%s" STORY_END, story(333, 400)));
    expect_story(trawl, 400);
}

Test(counted, begin_in_the_past_and_repeat_none)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    publish(trawl, story(0, 123));
    ctl_lines(trawl, ARGS("rule", "add", "-", "--since", "2023-01-01"), COUNTED_RULES("", " and a.v >= 0"));
    publish(trawl, story(123, 234));
    ctl_lines(trawl, ARGS("rule", "add", "-", "--replace", "--since", "2023-01-01"), COUNTED_RULES("", ""));
    publish(trawl, e2e_format("%s" STORY_END, story(234, 300)));
    expect_story(trawl, 300);
    assert_same_matches(
        ctl_lines(trawl, ARGS("history", "--rule", "-", "--since", "2023-01-01"), COUNTED_RULES("", "")),
        story_matches(300), RULE_COUNT);
}

static json_t *show(struct appliance *trawl)
{
    return appliance_request(trawl, "GET", "/v1/rules/calm", NULL).json;
}

static nanos warming_until(struct appliance *trawl)
{
    nanos time;
    WAIT_UNTIL(json_is_string(json_object_get(show(trawl), "warming_until")));
    cr_assert(timestamp_parse(text_of(e2e_string(show(trawl), "warming_until")), &time));
    return time;
}

Test(counted, an_idle_rule_warms_up_from_when_it_was_added_and_not_from_a_restart)
{
    struct appliance *trawl = appliance_start(NULL);
    nanos before = clock_wall();
    appliance_add_rules(trawl, "rule calm onEvent not A a -> B b getData b.n within 1h");
    nanos until = warming_until(trawl);
    cr_assert(until > before + 3599 * SECOND && until < clock_wall() + 3601 * SECOND);
    cr_assert(strstr(appliance_ctl(trawl, ARGS("rule", "list"), NULL).out, e2e_string(show(trawl), "warming_until")));
    publish(trawl, "(B :n 1)");
    WAIT_UNTIL(e2e_integer(show(trawl), "withheld") == 1);
    nanos killed = clock_wall();
    appliance_kill(trawl);
    appliance_restart(trawl);
    cr_assert(warming_until(trawl) >= until && warming_until(trawl) < killed + 3600 * SECOND);
    cr_assert_eq(json_array_size(appliance_notifications(trawl, "")), 0);
}

Test(counted, under_the_event_clock_warming_up_waits_for_an_event)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    appliance_add_rules(trawl, "rule calm onEvent not A a -> B b getData b.n within 10s");
    cr_assert(json_is_true(e2e_at(show(trawl), "warming_up")) && json_is_null(e2e_at(show(trawl), "warming_until")));
    publish(trawl, "(Z :ts 100)");
    cr_assert_eq(warming_until(trawl), 110 * SECOND);
    publish(trawl, "(Z :ts 110)");
    WAIT_UNTIL(json_is_false(e2e_at(show(trawl), "warming_up")));
}

Test(counted, run_says_what_it_has_not_sent)
{
    const char *rules = e2e_write("rules.rdl", "rule calm onEvent not A a -> B b getData b.ts within 10s\n"
                                               "rule few onEvent B b -> A a{0,2} getData b.ts within 10s");
    const char *events = "{\"type\":\"B\",\"ts\":1}\n{\"type\":\"B\",\"ts\":5}\n{\"type\":\"B\",\"ts\":12}\n";
    struct run run = e2e_run(ARGS(e2e_program("trawlctl"), "run", rules, "-"), events);
    cr_assert(!run.status && strstr(run.err, "2 matches were withheld") && strstr(run.err, "2 deadlines still wait"),
              "%s", run.err);
    run = e2e_run(ARGS(e2e_program("trawlctl"), "run", rules, "-", "--drain"), events);
    cr_assert(strstr(run.err, "2 matches were withheld") && !strstr(run.err, "deadline"), "%s", run.err);
}
