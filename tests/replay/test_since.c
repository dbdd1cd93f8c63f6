/* `rule add --since`, and :X-since. */
#include "tests/replay/story.h"

#include <signal.h>
#include <unistd.h>

static json_t *add_since(struct appliance *trawl, const char *rules, const char *since)
{
    return e2e_at(ctl_lines(trawl, ARGS("rule", "add", "-", "--since", since), rules), "0");
}

/* Sends the events from another process, and returns once the first have come. */
static struct process *start_traffic(struct appliance *trawl, const char *events)
{
    long long before = appliance_stat(trawl, "events_received");
    struct process *publisher = process_start(ARGS(e2e_program("trawlctl"), "--server", trawl->url, "publish",
                                                   e2e_write("traffic.jsonl", events), "--rate", "4000"),
                                              NULL);
    WAIT_UNTIL(appliance_stat(trawl, "events_received") > before);
    return publisher;
}

static void join_under_traffic(const char *(*events)(int first, int end), const char *lateness)
{
    struct appliance *trawl =
        appliance_start(ARGS("--clock", "event", "--lateness", lateness, "--shards", "3", "--cores", two_cores()));
    publish(trawl, events(0, 1000));
    struct process *publisher = start_traffic(trawl, events(1000, 4000));
    cr_assert_gt(e2e_integer(add_since(trawl, STORY_RULES, "start"), "past_matches"), 100);
    cr_assert_eq(process_wait(publisher), 0, "%s", process_err(publisher));
    publish(trawl, events(4000, 4100));
    appliance_kill(trawl);
    appliance_restart(trawl);
    publish(trawl, e2e_format("%s" STORY_END, events(4100, 4300)));
    assert_same_matches(appliance_notifications(trawl, ""),
                        run_offline(STORY_RULES, e2e_format("%s" STORY_END, events(0, 4300)), lateness),
                        STORY_RULE_COUNT);
    appliance_stop(trawl);
}

Test(since, every_kind_of_rule_joins_under_traffic_and_outlasts_a_crash)
{
    join_under_traffic(story, "0s");
}

Test(since, so_it_does_while_lateness_holds_events)
{
    join_under_traffic(jumbled_story, "2s");
}

/* Kills land before, during and after the replay. The command is safe to repeat. */
Test(since, a_kill_part_way_leaves_all_or_nothing)
{
    const char *events = e2e_format("%s" STORY_END, story(0, 6000));
    json_t *expected = run_offline(STORY_RULES, events, NULL);
    for (unsigned round = 0; round < 6; round++) {
        struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "0s"));
        publish(trawl, story(0, 5900));
        pid_t dataplane = appliance_dataplane_pid(trawl);
        int request = start_post(trawl, "/v1/rules?since=start", STORY_RULES);
        usleep(round * round * 1500);
        if (round % 2) {
            cr_assert_eq(kill(dataplane, SIGKILL), 0);
            WAIT_UNTIL(appliance_stat(trawl, "dataplane_restarts") == 1);
            read_until(request, "}");
        } else {
            appliance_kill(trawl);
            appliance_restart(trawl);
        }
        close(request);
        size_t rules = json_array_size(list_rules(trawl));
        cr_assert(rules == 0 || rules == STORY_RULE_COUNT, "%zu rules are left", rules);
        cr_assert_eq(json_array_size(appliance_notifications(trawl, "")) > 0, rules > 0);
        ctl_lines(trawl, ARGS("rule", "add", "-", "--replace", "--since", "start"), STORY_RULES);
        publish(trawl, e2e_format("%s" STORY_END, story(5900, 6000)));
        assert_same_matches(appliance_notifications(trawl, ""), expected, STORY_RULE_COUNT);
        appliance_stop(trawl);
    }
}

/* Times are the appliance's own here, so the judge is the same rules, live all along. They would share every node. */
Test(since, under_the_arrival_clock_it_matches_as_a_rule_that_was_always_there)
{
    static const char *const bodies[] = {
        "onEvent A a -> B b getData a.n, b.n where a.k == b.k and a.v > 90 and b.v > 90 within 1h",
        "onEvent A a -> not B b getData a.n where a.k == b.k and b.v > 90 within 20ms",
        "onEvent A a, B b getData a.n, b.n where a.k == b.k and a.v > 80",
        "onEvent A a getData a.n, count() as c within 50ms groupBy a.k",
        "onEvent A a getData a.n groupBy a.k suppress 30ms",
    };
    const char *old = "", *young = "";
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        old = e2e_format("%srule old%zu %s\n", old, i, bodies[i]);
        young = e2e_format("%srule young%zu %s\n", young, i, bodies[i]);
    }
    struct appliance *trawl =
        appliance_start(ARGS("--shards", "2", "--cores", two_cores(), "--lanes", strchr(two_cores(), ',') ? "2" : "1"));
    appliance_add_rules(trawl, old);
    struct process *publisher = start_traffic(trawl, story(0, 3000));
    add_since(trawl, young, "1h");
    cr_assert_eq(process_wait(publisher), 0, "%s", process_err(publisher));
    publish(trawl, story(3000, 3100));
    kill_dataplane(trawl);
    publish(trawl, story(3100, 3300));
    publish(trawl, "(A :k 99 :n -1 :v 0)");
    WAIT_UNTIL(strstr(matches(trawl, "rule=old1"), "=-1") && strstr(matches(trawl, "rule=young1"), "=-1"));
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        json_t *found = appliance_notifications(trawl, e2e_format("rule=young%zu", i));
        for (size_t match = 0; match < json_array_size(found); match++)
            json_object_set_new(json_array_get(found, match), "rule", json_sprintf("old%zu", i));
        assert_same_matches(found, appliance_notifications(trawl, e2e_format("rule=old%zu", i)), 1);
    }
    appliance_stop(trawl);
}

Test(since, its_past_is_its_own_and_is_kept_when_no_event_follows)
{
    static const char pair[] = "onEvent A a -> B b getData a.value within 1h";
    struct appliance *trawl = appliance_start(NULL);
    publish(trawl, "(A 1)");
    appliance_add_rules(trawl, e2e_format("rule before %s", pair));
    publish(trawl, "(A 2)");
    add_since(trawl, e2e_format("rule past %s", pair), "1h");
    add_since(trawl, e2e_format("rule present %s", pair), "now");
    appliance_add_rules(trawl, e2e_format("rule after %s", pair));
    json_t *again =
        ctl_lines(trawl, ARGS("rule", "add", "-", "--replace", "--since", "1h"), e2e_format("rule past %s", pair));
    cr_assert_eq(e2e_integer(again, "0.unchanged"), 1);
    for (int crash = 0; crash < 2; crash++) {
        appliance_kill(trawl);
        appliance_restart(trawl);
    }
    publish(trawl, "(B 0)");
    cr_assert_str_eq(matches(trawl, "rule=past"), "past=2 past=1");
    cr_assert_str_eq(matches(trawl, "rule=before"), "before=2");
    cr_assert_str_eq(matches(trawl, "rule=after&rule=present"), "");
    appliance_stop(trawl);
}

Test(since, it_begins_at_the_time_given_and_uses_the_files_declarations)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "0s"));
    publish(trawl, "(heat :value 1 :ts 10)\n(heat :value 2 :ts 20)\n(heat :value 3 :ts 30)");
    add_since(trawl, "event Heat as heat (value int) rule total onEvent Heat h getData sum(h.value) as s within 1h",
              "20");
    publish(trawl, "(heat :value 4 :ts 40)");
    cr_assert_str_eq(matches(trawl, ""), "total=2 total=5 total=9");
    expect_failure(appliance_request(trawl, "POST", "/v1/rules?since=soon", HOT_RULE), 400, "since takes");
    appliance_stop(trawl);
}

Test(since, an_agent_pulls_past_matches_and_then_new_ones)
{
    struct appliance *trawl = appliance_start(NULL);
    publish(trawl, "(heat 30)");
    const char *subscribe = "(subscribe :sender ann :conversation-id c1 :X-since %s :content \"" HOT_RULE "\")";
    ASSERT_HAS(appliance_request(trawl, "POST", "/acc", e2e_format(subscribe, "soon")).body, "(refuse");
    for (int renewal = 0; renewal < 2; renewal++)
        ASSERT_HAS(appliance_request(trawl, "POST", "/acc", e2e_format(subscribe, "\"1h\"")).body, "(agree");
    publish(trawl, "(heat 31)");
    cr_assert_str_eq(matches(trawl, "owner=ann"), "hot=30 hot=31");
    const char *pulled = appliance_request(trawl, "GET", "/v1/subscriptions/1/messages", NULL).body;
    ASSERT_HAS(pulled, "30)))");
    ASSERT_HAS(pulled, "31)))");
    appliance_stop(trawl);
}
