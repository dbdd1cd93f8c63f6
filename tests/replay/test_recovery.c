/* Rule state across crashes and restarts. */
#include "storage/checkpoint.h"
#include "storage/internal.h"
#include "tests/replay/story.h"

static void crash(struct appliance *trawl)
{
    appliance_kill(trawl);
    appliance_restart(trawl);
}

static void restart_with(struct appliance *trawl, const char *const *flags)
{
    appliance_stop(trawl);
    trawl->flags = flags;
    appliance_restart(trawl);
}

static void survive(const char *(*events)(int first, int end), const char *lateness)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", lateness));
    appliance_add_rules(trawl, STORY_RULES);
    publish(trawl, events(0, 300));
    crash(trawl);
    publish(trawl, events(300, 500));
    kill_dataplane(trawl);
    publish(trawl, events(500, 510));
    restart_with(trawl, ARGS("--clock", "event", "--lateness", lateness, "--shards", "7", "--cores", two_cores()));
    publish(trawl, events(510, 800));
    crash(trawl);
    restart_with(trawl, ARGS("--clock", "event", "--lateness", lateness, "--shards", "3"));
    publish(trawl, events(800, 1000));
    publish(trawl, STORY_END);
    assert_same_matches(appliance_notifications(trawl, ""),
                        run_offline(STORY_RULES, e2e_format("%s" STORY_END, events(0, 1000)), lateness),
                        STORY_RULE_COUNT);
    appliance_stop(trawl);
}

Test(recovery, every_kind_of_state_outlasts_kills_and_other_shards)
{
    survive(story, "0s");
}

Test(recovery, the_clock_outlasts_them_so_late_events_stay_late)
{
    survive(jumbled_story, "0s");
}

Test(recovery, events_held_for_lateness_outlast_them)
{
    survive(jumbled_story, "2s");
}

Test(recovery, held_events_are_matched_once_when_lateness_is_dropped)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "1h"));
    appliance_add_rules(trawl, STORY_RULES);
    publish(trawl, story(0, 200));
    cr_assert_str_eq(matches(trawl, ""), "");
    restart_with(trawl, ARGS("--clock", "event", "--lateness", "0s"));
    publish(trawl, story(200, 300));
    crash(trawl);
    assert_same_matches(appliance_notifications(trawl, ""), run_offline(STORY_RULES, story(0, 300), NULL),
                        STORY_RULE_COUNT);
    appliance_stop(trawl);
}

Test(recovery, the_event_clock_is_kept_when_no_rule_has_state)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "0s"));
    appliance_add_rules(trawl, HOT_RULE);
    publish(trawl, "(heat :value 1 :ts 2000)");
    crash(trawl);
    publish(trawl, "(heat :value 30 :ts 1000)");
    cr_assert_str_eq(e2e_string(appliance_notifications(trawl, ""), "0.time"), "1970-01-01T00:33:20Z");
    cr_assert_eq(appliance_stat(trawl, "recovery_events"), 0);
    appliance_stop(trawl);
}

Test(recovery, a_deadline_that_passed_meanwhile_is_put_off_and_fires_once_with_its_marks)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl,
                        "rule quick onEvent Ping p -> not Pong q getData p.id within 1ms\n"
                        "rule unpaid onEvent Order o -> not Payment p getData o.id where p.id == o.id within 2s\n"
                        "rule paid onEvent Order o -> Payment p getData o.id where p.id == o.id within 1h");
    publish(trawl, "(Ping :id 9)");
    WAIT_UNTIL(strstr(matches(trawl, ""), "quick=9"));
    nanos before = clock_wall();
    publish(trawl, "(Order :id 1)\n(Order :id 2)\n(Payment :id 2)");
    nanos after = clock_wall();
    appliance_kill(trawl);
    bool killed_in_time = clock_wall() < before + 2 * SECOND;
    WAIT_UNTIL(clock_wall() > after + 2 * SECOND);
    appliance_restart(trawl);
    WAIT_UNTIL(strstr(matches(trawl, ""), "unpaid"));
    crash(trawl);
    publish(trawl, "(Payment :id 1)");

    cr_assert_str_eq(matches(trawl, ""), "quick=9 paid=2 unpaid=1 paid=1");
    json_t *all = appliance_notifications(trawl, "");
    nanos time;
    cr_assert(timestamp_parse(text_of(e2e_string(all, "2.time")), &time));
    cr_assert(!killed_in_time || time > after + 4 * SECOND, "down time does not count");
    cr_assert(!killed_in_time || (json_is_true(e2e_at(all, "2.overdue")) && json_is_true(e2e_at(all, "2.gap"))));
    cr_assert_null(json_object_get(e2e_at(all, "0"), "overdue"));
    cr_assert_null(json_object_get(e2e_at(all, "3"), "overdue"));
    appliance_stop(trawl);
}

Test(recovery, an_agent_is_told_that_a_deadline_is_overdue)
{
    struct appliance *trawl = appliance_start(NULL);
    const char *subscribe =
        "(subscribe :sender ann :content \"rule r onEvent A a -> not B b getData a.value within 1s\")";
    ASSERT_HAS(appliance_request(trawl, "POST", "/acc", subscribe).body, "(agree");
    nanos before = clock_wall();
    publish(trawl, "(A 7)");
    nanos after = clock_wall();
    appliance_kill(trawl);
    if (clock_wall() >= before + SECOND)
        cr_skip_test("the machine is too slow to kill trawld before the deadline");
    WAIT_UNTIL(clock_wall() > after + SECOND);
    appliance_restart(trawl);
    ASSERT_HAS(appliance_request(trawl, "GET", "/v1/subscriptions/1/messages?wait=60s", NULL).body,
               ":X-overdue \"true\"  :X-gap \"true\"");
    appliance_stop(trawl);
}

Test(recovery, a_rule_gets_back_only_what_it_saw_under_the_declarations_of_the_time)
{
    static const char pair[] = "onEvent A a -> B b getData a.x where a.x > 0 within 1h";
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, e2e_format("event A (x int, y int) rule old %s\nrule gone %s", pair, pair));
    publish(trawl, "(A 1 2)");
    appliance_add_rules(trawl, e2e_format("rule young %s", pair));
    publish(trawl, "(A 3 4)");
    ctl_lines(trawl, ARGS("rule", "add", "-", "--replace"), "event A (y int, x int)");
    ctl_lines(trawl, ARGS("rule", "rm", "gone"), NULL);
    publish(trawl, "(A 5 6)");
    appliance_add_rules(trawl, e2e_format("rule gone %s", pair));
    crash(trawl);
    crash(trawl);
    publish(trawl, "(B)");
    cr_assert_str_eq(matches(trawl, "rule=old"), "old=6 old=3 old=1");
    cr_assert_str_eq(matches(trawl, "rule=young"), "young=6 young=3");
    cr_assert_str_eq(matches(trawl, "rule=gone"), "");
    appliance_stop(trawl);
}

Test(recovery, checkpoints_shorten_it_and_retention_waits_for_them)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "0s", "--retain-events", "1ms"));
    appliance_add_rules(trawl, STORY_RULES);
    publish(trawl, story(0, 500));
    WAIT_UNTIL(appliance_stat(trawl, "log_messages_kept") == 0);
    expect_failure(appliance_request(trawl, "GET", "/v1/history?xpath=/&since=0", NULL), 410, "the first 500");
    cr_assert_gt(appliance_stat(trawl, "checkpoint_bytes"), 0);
    publish(trawl, story(500, 600));
    crash(trawl);
    cr_assert_leq(appliance_stat(trawl, "recovery_events"), 100);
    publish(trawl, story(600, 700));
    assert_same_matches(appliance_notifications(trawl, ""), run_offline(STORY_RULES, story(0, 700), NULL),
                        STORY_RULE_COUNT);
    appliance_stop(trawl);
}

Test(recovery, a_state_of_many_parts_comes_back_whole)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "0s"));
    appliance_add_rules(trawl, "rule same onEvent A a -> C c getData a.n where a.n == c.n within 1d\n"
                               "rule total onEvent A a getData count() as c within 1d having a.n < 0");
    publish(trawl, story(0, 40000));
    long long held = e2e_integer(list_rules(trawl), "0.held");
    crash(trawl);
    crash(trawl);
    cr_assert_gt(appliance_stat(trawl, "checkpoint_bytes"), 2 * (long long)MIB);
    cr_assert_eq(e2e_integer(list_rules(trawl), "0.held"), held);
    publish(trawl, "(A :n -1 :ts 1700005000)");
    cr_assert_str_eq(matches(trawl, ""), e2e_format("total=%lld", held + 1));
    appliance_stop(trawl);
}

Test(recovery, with_the_log_off_or_another_clock_state_starts_empty)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "rule seen onEvent A a getData count() as c within 1d");
    publish(trawl, "(A)\n(A)");
    restart_with(trawl, ARGS("--no-event-log"));
    publish(trawl, "(A)");
    expect_failure(appliance_request(trawl, "GET", "/v1/history?xpath=/", NULL), 409, "the event log is off");
    expect_failure(appliance_request(trawl, "POST", "/v1/rules?since=1h", HOT_RULE), 409, "the event log is off");
    restart_with(trawl, ARGS("--shards", "2"));
    publish(trawl, "(A)");
    restart_with(trawl, ARGS("--clock", "event", "--lateness", "0s"));
    ASSERT_HAS(process_err(trawl->process), "--clock has changed");
    publish(trawl, "(A :ts 5)");
    crash(trawl);
    publish(trawl, "(A :ts 6)");
    cr_assert_str_eq(matches(trawl, ""), "seen=1 seen=2 seen=1 seen=1 seen=1 seen=2");
    cr_assert_eq(appliance_stat(trawl, "events_late"), 0);
    appliance_stop(trawl);
}

static void refuse_damage(enum key_kind kind)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "0s"));
    appliance_add_rules(trawl, STORY_RULES);
    publish(trawl, story(0, 50));
    crash(trawl);
    appliance_stop(trawl);
    struct error error;
    struct store *store = store_open(trawl->data, &STORE_DEFAULT_OPTIONS, &error);
    cr_assert(store, "%s", error.message);
    struct store_batch *batch = store_batch_create(store);
    for (SCOPED(scan) scan = scan_from(store, key_of(kind, 0)); scan_next(&scan);) {
        buffer_add_text(&batch->scratch, scan.fields.rest);
        batch->scratch.data[batch->scratch.length - 1] ^= 1;
        store_put_scratch(batch, key_of(kind, scan.id));
    }
    cr_assert(store_commit(batch, &error));
    store_close(store);
    for (int attempt = 0; attempt < 2; attempt++) {
        struct run run = e2e_run(ARGS(e2e_program("trawld"), "--data", trawl->data, "--clock", "event", "--http",
                                      "127.0.0.1:0", "--udp", "127.0.0.1:0"),
                                 NULL);
        cr_assert_eq(run.status, 1);
        ASSERT_HAS(run.err, "checkpoint of rule state");
    }
}

Test(recovery, a_damaged_checkpoint_stops_start_up)
{
    refuse_damage(KEY_CHECKPOINT);
    refuse_damage(KEY_STATE_PART);
}
