/* Windows that close, through crashes, edits, `--since` and history. */
#include "tests/replay/story.h"

#define EVENT_CLOCK "--clock", "event", "--lateness", "0s"
#define ITEMS "count() as n, sum(a.v) as s, max(a.v) as m, first(a.n) as f, stddev(a.v) as d, top(a.v % 5, 2) as t"
#define WINDOW_RULES(more)                                                                                             \
    "rule bar onEvent A a getData " ITEMS more " groupBy a.k every 5s\n"                                               \
    "rule hop onEvent A a getData " ITEMS more " groupBy a.k within 6s every 1s\n"                                     \
    "rule visit onEvent A a getData " ITEMS more " groupBy a.k session 2s within 5s\n"                                 \
    "rule batch onEvent A a getData " ITEMS more " groupBy a.k every 4 events\n"                                       \
    "rule recent onEvent A a getData " ITEMS more " groupBy a.k within 4 events\n"
#define RULE_COUNT 5

static void expect_story(struct appliance *trawl, const char *rules, int end)
{
    json_t *expected = run_offline(rules, e2e_format("%s" STORY_END, story(0, end)), NULL);
    assert_same_matches(appliance_notifications(trawl, ""), expected, RULE_COUNT);
}

static void expect_replaced(struct appliance *trawl, const char *rules, const char *outcome, int count)
{
    json_t *answer = e2e_at(ctl_lines(trawl, ARGS("rule", "add", "-", "--replace"), rules), "0");
    cr_assert_eq(e2e_integer(answer, outcome), count, "%s", e2e_json_text(answer));
}

Test(windows, stay_open_through_crashes_and_edits)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK, "--shards", "3"));
    appliance_add_rules(trawl, WINDOW_RULES(""));
    publish(trawl, story(0, 123));
    appliance_kill(trawl);
    appliance_restart(trawl);
    publish(trawl, story(123, 234));
    expect_replaced(trawl, WINDOW_RULES(" having count() > 0"), "state.kept", RULE_COUNT);
    publish(trawl, story(234, 321));
    expect_replaced(trawl, WINDOW_RULES(" having min(a.n) >= 0"), "state.rebuilt", RULE_COUNT);
    publish(trawl, story(321, 333));
    kill_dataplane(trawl);
    publish(trawl, story(333, 345));
    expect_replaced(trawl, WINDOW_RULES(" having min(a.n) >= 0 and a.ts > 0"), "state.rebuilt", RULE_COUNT - 1);
    publish(trawl, e2e_format("%s" STORY_END, story(345, 400)));
    expect_story(trawl, WINDOW_RULES(""), 400);
}

Test(windows, begin_in_the_past_and_repeat_none)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    publish(trawl, story(0, 123));
    ctl_lines(trawl, ARGS("rule", "add", "-", "--since", "2023-01-01"), WINDOW_RULES(" having sum(a.v) > 100"));
    publish(trawl, story(123, 234));
    ctl_lines(trawl, ARGS("rule", "add", "-", "--replace", "--since", "2023-01-01"), WINDOW_RULES(""));
    publish(trawl, e2e_format("%s" STORY_END, story(234, 300)));
    expect_story(trawl, WINDOW_RULES(""), 300);
}

Test(windows, history_finds_what_run_finds)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    const char *events = e2e_format("%s" STORY_END, story(0, 300));
    publish(trawl, events);
    assert_same_matches(ctl_lines(trawl, ARGS("history", "--rule", "-", "--json"), WINDOW_RULES("")),
                        run_offline(WINDOW_RULES(""), events, NULL), RULE_COUNT);
}

Test(windows, one_that_ended_while_the_appliance_was_down_keeps_its_own_time)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "rule bar onEvent A a getData count() as n every 1s");
    WAIT_UNTIL(clock_wall() % SECOND < SECOND / 4);
    nanos end = (clock_wall() / SECOND + 1) * SECOND;
    publish(trawl, "(A 1)");
    appliance_kill(trawl);
    if (clock_wall() >= end)
        cr_skip_test("the machine is too slow to kill trawld before the window ends");
    WAIT_UNTIL(clock_wall() > end);
    appliance_restart(trawl);
    WAIT_UNTIL(json_array_size(appliance_notifications(trawl, "")));
    json_t *bar = e2e_at(appliance_notifications(trawl, ""), "0");
    nanos time;
    cr_assert(timestamp_parse(text_of(e2e_string(bar, "time")), &time) && time == end - 1);
    cr_assert(json_is_true(e2e_at(bar, "gap")) && json_is_true(e2e_at(bar, "overdue")));
}

#define BATCH(name, more) "rule " name " onEvent A a getData sum(a.v) as s, first(a.n) as f" more " every 4 events\n"

/* The second rule begins one event after the first, so their batches never end together. */
static void replace_together(const char *rules, const char *outcome)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    static const char first[] = "{\"type\":\"A\",\"ts\":1,\"n\":-1,\"v\":1}\n";
    appliance_add_rules(trawl, BATCH("old", ""));
    publish(trawl, first);
    appliance_add_rules(trawl, BATCH("young", ""));
    publish(trawl, story(0, 50));
    expect_replaced(trawl, rules, outcome, 2);
    publish(trawl, story(50, 70));
    kill_dataplane(trawl);
    publish(trawl, story(70, 100));
    assert_same_matches(appliance_notifications(trawl, "rule=old"),
                        run_offline(BATCH("old", ""), e2e_format("%s%s", first, story(0, 100)), NULL), 1);
    assert_same_matches(appliance_notifications(trawl, "rule=young"),
                        run_offline(BATCH("young", ""), story(0, 100), NULL), 1);
}

Test(windows, batches_that_are_kept_together_keep_their_own_edges)
{
    replace_together(BATCH("old", " having count() > 0") BATCH("young", " having count() > 0"), "state.kept");
}

Test(windows, batches_that_are_rebuilt_together_keep_their_own_edges)
{
    replace_together(BATCH("old", " where a.v >= 0") BATCH("young", " where a.v >= 0"), "state.rebuilt");
}

Test(windows, a_rebuild_that_moves_the_ends_of_sessions_says_so)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    appliance_add_rules(trawl, "rule visit onEvent A a getData count() as n session 5s");
    publish(trawl, story(0, 10));
    expect_replaced(trawl, "rule visit onEvent A a getData max(a.v) as m session 9s", "state.lost", 1);
}
