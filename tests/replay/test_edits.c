/* `rule add --replace`: what becomes of a rule's state. */
#include "tests/replay/story.h"

#define UNPAID(items, rest) "rule unpaid onEvent Order o -> not Payment p getData " items " where p.id == o.id " rest
#define LOOKUP(items, rest) "rule look onEvent Order o, latest Customer c getData " items " where c.id == o.who " rest
#define EVENT_CLOCK "--clock", "event", "--lateness", "0s"

static json_t *replace(struct appliance *trawl, const char *rules)
{
    return e2e_at(ctl_lines(trawl, ARGS("rule", "add", "-", "--replace"), rules), "0");
}

static json_t *replace_since(struct appliance *trawl, const char *rules, const char *since)
{
    return e2e_at(ctl_lines(trawl, ARGS("rule", "add", "-", "--replace", "--since", since), rules), "0");
}

/* `outcome` is "kept", "rebuilt" or "lost". Returns the answer. */
static json_t *expect_state(struct appliance *trawl, const char *rules, const char *outcome)
{
    json_t *answer = replace(trawl, rules);
    cr_assert_eq(e2e_integer(answer, e2e_format("state.%s", outcome)), 1, "%s", e2e_json_text(answer));
    return answer;
}

static void crash(struct appliance *trawl)
{
    appliance_kill(trawl);
    appliance_restart(trawl);
}

static long long held_by(struct appliance *trawl, const char *rule)
{
    return e2e_integer(appliance_get(trawl, e2e_format("/v1/rules/%s", rule)), "held");
}

/* The same rules with one more item. */
static const char *story_rules_with(const char *item)
{
    const char *edited = "";
    for (const char *rest = STORY_RULES; *rest;) {
        const char *items = strstr(rest, "getData ") + strlen("getData "), *end = strchr(rest, '\n') + 1;
        edited = e2e_format("%s%.*s%c.%s as extra, %.*s", edited, (int)(items - rest), rest, *items, item,
                            (int)(end - items), items);
        rest = end;
    }
    return edited;
}

Test(edits, every_kind_of_rule_goes_on_through_edits_and_crashes_under_traffic)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK, "--shards", "3", "--cores", two_cores()));
    appliance_add_rules(trawl, STORY_RULES);
    publish(trawl, story(0, 500));
    struct process *publisher = process_start(ARGS(e2e_program("trawlctl"), "--server", trawl->url, "publish",
                                                   e2e_write("traffic.jsonl", story(500, 2500)), "--rate", "2000"),
                                              NULL);
    for (int edit = 0; edit < 4 || process_running(publisher); edit++) {
        json_t *answer = replace(trawl, story_rules_with(edit % 2 ? "n" : "ts"));
        cr_assert_eq(e2e_integer(answer, "state.kept"), STORY_RULE_COUNT - 1, "%s", e2e_json_text(answer));
    }
    cr_assert_eq(process_wait(publisher), 0, "%s", process_err(publisher));
    replace(trawl, story_rules_with("k"));
    crash(trawl);
    publish(trawl, story(2500, 2510));
    replace(trawl, story_rules_with("ts"));
    publish(trawl, story(2510, 2520));
    crash(trawl);
    publish(trawl, e2e_format("%s" STORY_END, story(2520, 2600)));

    json_t *found = appliance_notifications(trawl, "");
    for (size_t i = 0; i < json_array_size(found); i++) {
        json_t *data = e2e_at(json_array_get(found, i), "data");
        cr_assert_not(json_is_null(json_object_get(data, "extra")));
        json_object_del(data, "extra");
    }
    assert_same_matches(found, run_offline(STORY_RULES, e2e_format("%s" STORY_END, story(0, 2600)), NULL),
                        STORY_RULE_COUNT);
    appliance_stop(trawl);
}

Test(edits, a_deadline_gets_its_new_data_from_the_log)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, UNPAID("o.id", "within 1h"));
    publish(trawl, "(Order :id 1 :sum 10)\n(Order :id 2 :sum 20)\n(Payment :id 1)");
    expect_state(trawl, UNPAID("o.id, o.sum", "within 1h"), "kept");
    crash(trawl);
    cr_assert_eq(held_by(trawl, "unpaid"), 1);
    expect_state(trawl, UNPAID("o.id, o.sum", "within 1ms"), "kept");
    WAIT_UNTIL(*matches(trawl, ""));
    crash(trawl);
    cr_assert_str_eq(matches(trawl, ""), "unpaid=2,20");
    cr_assert_eq(held_by(trawl, "unpaid"), 0);
    appliance_stop(trawl);
}

Test(edits, events_that_have_left_a_window_are_neither_kept_nor_reported_lost)
{
    static const char pair[] = "rule pair onEvent A a -> B b getData a.%s within %s";
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    appliance_add_rules(trawl, e2e_format(pair, "n", "10s"));
    publish(trawl, "(A :n 1 :m 1 :ts 100)");
    publish(trawl, "(A :n 2 :m 2 :ts 105)");
    publish(trawl, "(A :n 3 :m 3 :ts 109)");
    expect_state(trawl, e2e_format(pair, "m", "10s"), "kept");
    publish(trawl, "(Tick :ts 112)");
    expect_state(trawl, e2e_format(pair, "n", "10s"), "kept");
    cr_assert_eq(held_by(trawl, "pair"), 2);
    expect_state(trawl, e2e_format(pair, "m", "3s"), "kept");
    cr_assert_eq(held_by(trawl, "pair"), 1);
    publish(trawl, "(B :ts 112)");
    cr_assert_str_eq(matches(trawl, ""), "pair=3");
    appliance_stop(trawl);
}

Test(edits, a_rebuilt_absence_neither_repeats_nor_misses_a_deadline)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    publish(trawl, "(Order :id 0 :sum 50 :ts 99)");
    appliance_add_rules(trawl, UNPAID("o.id", "and o.sum > 20 within 10s"));
    publish(trawl, "(Order :id 1 :sum 50 :ts 100)\n(Order :id 2 :sum 50 :ts 105)\n(Order :id 3 :sum 15 :ts 108)\n"
                   "(Order :id 4 :sum 50 :ts 109)\n(Payment :id 4 :ts 112)");
    expect_state(trawl, UNPAID("o.id", "and o.sum > 10 within 60s"), "rebuilt");
    expect_state(trawl, UNPAID("o.id", "and o.sum > 11 within 60s"), "rebuilt");
    cr_assert_eq(held_by(trawl, "unpaid"), 2);
    publish(trawl, "(Tick :ts 130)");
    cr_assert_str_eq(matches(trawl, ""), "unpaid=1");

    /* The deadline of order 2 is now in the past. */
    cr_assert_eq(
        e2e_integer(expect_state(trawl, UNPAID("o.id", "and o.sum > 12 within 24s"), "rebuilt"), "past_matches"), 1);
    crash(trawl);
    publish(trawl, "(Tick :ts 1000)");
    cr_assert_str_eq(matches(trawl, ""), "unpaid=1 unpaid=2 unpaid=3");
    appliance_stop(trawl);
}

Test(edits, a_lookup_sees_all_that_it_holds)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, LOOKUP("c.tier", ""));
    publish(trawl,
            "(Customer :id 1 :tier 1 :zone 7)\n(Customer :id 2 :tier 2 :zone 7)\n(Customer :id 1 :tier 3 :zone 8)");
    expect_state(trawl, LOOKUP("c.tier, c.zone", "and c.tier > 1"), "kept");
    cr_assert_eq(held_by(trawl, "look"), 2);
    publish(trawl, "(Order :who 1)");
    expect_state(trawl, "rule look onEvent Order o, latest Customer c getData c.id where c.tier == o.who", "rebuilt");
    crash(trawl);
    cr_assert_eq(held_by(trawl, "look"), 3);
    publish(trawl, "(Order :who 2)");
    cr_assert_str_eq(matches(trawl, ""), "look=3,8 look=2");
    appliance_stop(trawl);
}

Test(edits, only_a_match_that_was_sent_suppresses_others)
{
    static const char busy[] =
        "rule busy onEvent A a getData a.k within %s groupBy a.k having count() > %d suppress 1h";
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, e2e_format(busy, "1h", 2));
    publish(trawl, "(A :k 1)\n(A :k 1)\n(A :k 1)\n(A :k 2)\n(A :k 2)");
    expect_state(trawl, e2e_format(busy, "2h", 1), "rebuilt");
    publish(trawl, "(A :k 1)\n(A :k 2)\n(A :k 3)");
    cr_assert_str_eq(matches(trawl, ""), "busy=1 busy=2");
    appliance_stop(trawl);
}

Test(edits, without_the_log_state_is_kept_where_it_fits_and_the_answer_says_the_rest)
{
    struct appliance *trawl = appliance_start(ARGS("--no-event-log"));
    appliance_add_rules(trawl, LOOKUP("c.tier", ""));
    publish(trawl, "(Customer :id 1 :tier 1 :zone 7)");
    expect_state(trawl, LOOKUP("c.tier as t", ""), "kept");
    struct run run = appliance_ctl(trawl, ARGS("rule", "add", "-", "--replace"), LOOKUP("c.tier, c.zone", ""));
    ASSERT_HAS(run.err, "rule 'look' lost state: 1 held entries lack attributes");
    publish(trawl, "(Order :who 1)");
    cr_assert_str_eq(matches(trawl, ""), "look=1,null");

    json_t *answer =
        expect_state(trawl, "rule look onEvent Order o, latest Customer c getData c.id where c.tier == o.who", "lost");
    ASSERT_HAS(e2e_string(answer, "state.losses.0.message"), "held 1 entries");
    ASSERT_HAS(e2e_string(answer, "state.losses.0.message"), "the event log is off");
    cr_assert_eq(held_by(trawl, "look"), 0);

    appliance_stop(trawl);
    trawl->flags = ARGS("--shards", "1");
    appliance_restart(trawl);
    publish(trawl, "(Customer :id 1 :tier 1)");
    ASSERT_HAS(
        e2e_string(expect_state(trawl, "rule look onEvent Order o getData o.who", "lost"), "state.losses.0.message"),
        "1 held entries were dropped");
    appliance_stop(trawl);
}

Test(edits, the_answer_says_when_retention_has_deleted_what_a_rebuild_needs)
{
    struct appliance *trawl = appliance_start(ARGS("--retain-events", "1s"));
    appliance_add_rules(trawl, LOOKUP("c.tier", ""));
    publish(trawl, "(Customer :id 1 :tier 1 :zone 7)");
    WAIT_UNTIL(appliance_request(trawl, "GET", "/v1/history?xpath=/*&since=1h", NULL).status == 410);
    publish(trawl, "(Customer :id 2 :tier 2 :zone 8)");
    ASSERT_HAS(e2e_string(expect_state(trawl, LOOKUP("c.tier, c.zone", ""), "lost"), "state.losses.0.message"),
               "retention");
    publish(trawl, "(Order :who 1)");
    cr_assert_str_eq(matches(trawl, ""), "look=1,null");
    appliance_stop(trawl);
}

Test(edits, a_redeclared_type_and_an_agents_renewal_keep_state_too)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "rule pair onEvent heat a -> B b getData a.value within 1h");
    const char *subscribe = "(subscribe :sender ann :conversation-id c1 :content \"rule own onEvent %s\")";
    appliance_request(trawl, "POST", "/acc", e2e_format(subscribe, "heat a -> B b getData a.value within 1h"));
    publish(trawl, "(heat :value 1)");
    const char *reply =
        appliance_request(trawl, "POST", "/acc", e2e_format(subscribe, "heat a -> B b getData a.value as v within 1h"))
            .body;
    cr_assert(strstr(reply, "(agree") && !strstr(reply, "state-lost"), "%s", reply);
    cr_assert_eq(e2e_integer(replace(trawl, "event Heat as heat (value int)"), "state.rebuilt"), 2);
    crash(trawl);
    publish(trawl, "(B)");
    cr_assert_str_eq(matches(trawl, "rule=pair"), "pair=1");
    cr_assert_str_eq(matches(trawl, "owner=ann"), "own=1");
    ASSERT_HAS(appliance_request(trawl, "POST", "/acc", e2e_format(subscribe, "heat a getData a.value")).body,
               ":state-lost");
    appliance_stop(trawl);
}

Test(edits, with_since_no_match_is_stored_twice)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    appliance_add_rules(trawl, STORY_RULES);
    publish(trawl, story(0, 600));
    size_t stored = json_array_size(appliance_notifications(trawl, ""));
    /* A time within the windows takes nothing from them. */
    json_t *answer = replace_since(trawl, story_rules_with("k"), e2e_format("%lld", STORY_START + 595LL * STORY_PACE));
    cr_assert_eq(e2e_integer(answer, "past_matches"), 0);
    answer = replace_since(trawl, STORY_RULES, "start");
    cr_assert_eq(e2e_integer(answer, "past_matches"), 0);
    cr_assert_eq(e2e_integer(answer, "past_repeats"), stored);
    publish(trawl, e2e_format("%s" STORY_END, story(600, 700)));
    assert_same_matches(appliance_notifications(trawl, ""),
                        run_offline(STORY_RULES, e2e_format("%s" STORY_END, story(0, 700)), NULL), STORY_RULE_COUNT);
    appliance_stop(trawl);
}

Test(edits, with_since_only_new_matches_are_stored_even_when_the_old_ones_have_expired)
{
    static const char hot[] = "rule hot onEvent heat h getData h.value where h.value > %d";
    struct appliance *trawl = appliance_start(ARGS("--retain", "1s"));
    appliance_add_rules(trawl, e2e_format(hot, 25));
    publish(trawl, "(heat 21)\n(heat 30)");
    WAIT_UNTIL(!*matches(trawl, ""));
    json_t *answer = replace_since(trawl, e2e_format(hot, 20), "1h");
    cr_assert(e2e_integer(answer, "past_matches") == 1 && e2e_integer(answer, "past_repeats") == 1);
    appliance_stop(trawl);
}

Test(edits, events_that_wait_for_their_watermark_meet_the_new_version_even_if_it_is_a_filter)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--idle", "1s"));
    appliance_add_rules(trawl,
                        "rule quiet onEvent A a getData a.n groupBy a.n suppress 1h\n" UNPAID("o.id", "within 10s"));
    publish(trawl, "(A :n 1 :ts 90)");
    WAIT_UNTIL(*matches(trawl, "rule=quiet"));
    publish(trawl, "(A :n 2 :ts 100)\n(Order :id 1 :sum 5 :ts 100)\n(Tick :ts 200)");
    replace(trawl, "rule quiet onEvent A a getData a.n\n" UNPAID("o.sum", "within 10s"));
    WAIT_UNTIL(*matches(trawl, "rule=unpaid"));
    cr_assert_str_eq(matches(trawl, "rule=quiet"), "quiet=1 quiet=2");
    cr_assert_eq(json_array_size(appliance_notifications(trawl, "rule=unpaid")), 1);
    appliance_stop(trawl);
}

Test(edits, an_event_that_waits_for_its_watermark_matches_under_the_rules_that_it_arrived_under)
{
    for (int crashes = 0; crashes < 2; crashes++) {
        struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--idle", "1h"));
        appliance_add_rules(trawl, "rule quiet onEvent A a getData a.n\n" LOOKUP("c.id", ""));
        publish(trawl, "(A :n 1 :ts 100)\n(Order :id 1 :ts 100)\n(Payment :id 2 :ts 103)");
        replace(trawl, "rule quiet onEvent A a getData a.n suppress 1h\n" UNPAID("o.id", "within 10s"));
        publish(trawl, "(A :n 2 :ts 101)\n(Order :id 2 :ts 102)\n(Order :id 3 :ts 102)\n(Tick :ts 200)");
        if (crashes)
            crash(trawl);
        appliance_stop(trawl);
        trawl->flags = ARGS("--clock", "event", "--idle", "100ms");
        appliance_restart(trawl);
        WAIT_UNTIL(strstr(matches(trawl, ""), "unpaid=3"));
        cr_assert_str_eq(matches(trawl, ""), "quiet=1 quiet=2 unpaid=3");
        appliance_stop(trawl);
    }
}

Test(edits, a_state_of_many_parts_outlasts_a_crash)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, LOOKUP("c.note", ""));
    const char *customers = "";
    for (int id = 0; id < 50; id++)
        customers = e2e_format("%s(Customer :id %d :note \"%50000d\")\n", customers, id, id);
    publish(trawl, customers);
    expect_state(trawl, LOOKUP("c.id", "and c.note endsWith \" 49\""), "kept");
    crash(trawl);
    publish(trawl, "(Order :who 48)\n(Order :who 49)");
    cr_assert_str_eq(matches(trawl, ""), "look=49");
    appliance_stop(trawl);
}
