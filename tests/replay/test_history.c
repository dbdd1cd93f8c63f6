/* `trawlctl history --rule`. */
#include "tests/replay/story.h"

#include <unistd.h>

#define HISTORY(trawl, rules, ...) ctl_lines(trawl, ARGS("history", "--rule", "-", __VA_ARGS__), rules)

static const char *time_of(int event)
{
    return e2e_format("%lld", STORY_START + (long long)event * STORY_PACE);
}

Test(history, finds_what_run_finds_with_the_ids_that_the_events_had)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "0s"));
    appliance_add_rules(trawl, "rule high onEvent A a getData a.n where a.v > 90");
    publish(trawl, jumbled_story(0, 400));
    kill_dataplane(trawl);
    publish(trawl, jumbled_story(400, 800));
    assert_same_matches(HISTORY(trawl, STORY_RULES, "--json"), run_offline(STORY_RULES, jumbled_story(0, 800), NULL),
                        STORY_RULE_COUNT);
    json_t *live = appliance_notifications(trawl, "");
    json_t *past = HISTORY(trawl, "rule high onEvent A a getData a.n where a.v > 90", "--json");
    assert_same_matches(past, live, 1);
    for (size_t i = 0; i < json_array_size(live); i++)
        cr_assert(json_equal(e2e_at(json_array_get(live, i), "events"), e2e_at(json_array_get(past, i), "events")));
    cr_assert_eq(appliance_stat(trawl, "rules"), 1);
    appliance_stop(trawl);
}

Test(history, a_range_is_as_if_no_other_events_had_come)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "2s"));
    publish(trawl, story(0, 800));
    assert_same_matches(HISTORY(trawl, STORY_RULES, "--since", time_of(205), "--until", time_of(601)),
                        run_offline(STORY_RULES, story(205, 602), NULL), STORY_RULE_COUNT);
    assert_same_matches(HISTORY(trawl, STORY_RULES, "--since", "2023-11-14T22:14:20Z"),
                        run_offline(STORY_RULES, story(600, 800), NULL), STORY_RULE_COUNT);
    cr_assert_eq(json_array_size(HISTORY(trawl, STORY_RULES, "--since", "1h")), 0);
    appliance_stop(trawl);
}

Test(history, under_the_arrival_clock_ranges_and_deadlines_follow_the_wall)
{
    static const char lone[] = "rule lone onEvent heat h -> not cold c getData h.value within 1ms";
    struct appliance *trawl = appliance_start(NULL);
    publish(trawl, "(heat 30)\n(heat 31)");
    appliance_send(trawl, "(heat 32)");
    WAIT_UNTIL(json_array_size(HISTORY(trawl, lone, "--since", "1h")) == 3);
    publish(trawl, "(heat 33)");
    const char *third = e2e_string(HISTORY(trawl, HOT_RULE, "--json"), "2.time");
    cr_assert_eq(json_array_size(HISTORY(trawl, HOT_RULE, "--since", third)), 2);
    cr_assert_eq(json_array_size(HISTORY(trawl, HOT_RULE, "--until", third)), 3);
    cr_assert_eq(json_array_size(HISTORY(trawl, lone, "--since", third, "--until", third)), 0);
    cr_assert_eq(json_array_size(HISTORY(trawl, HOT_RULE, "--until", "1h")), 0);
    appliance_stop(trawl);
}

static void check_pages(struct appliance *trawl, const char *rules, int page_size)
{
    const char *path = e2e_format("/v1/history?since=%s", time_of(10)), *from = "";
    const char *whole = appliance_request(trawl, "POST", path, rules).body, *rest = whole;
    cr_assert_gt(json_array_size(e2e_json_lines(whole)), 3 * (size_t)page_size, "%s", whole);
    for (;;) {
        struct reply page = appliance_request(trawl, "POST", e2e_format("%s&limit=%d%s", path, page_size, from), rules);
        json_t *lines = e2e_json_lines(page.body);
        cr_assert(text_starts_with(text_of(rest), text_of(page.body)), "%s", page.body);
        rest += strlen(page.body);
        if (json_array_size(lines) < (size_t)page_size)
            break;
        from = e2e_format("&from=%s", e2e_string(json_array_get(lines, (size_t)page_size - 1), "token"));
    }
    cr_assert_str_eq(rest, "");
}

Test(history, pages_add_up_to_the_whole)
{
    const char *const *settings[] = {ARGS("--clock", "arrival"), ARGS("--clock", "event", "--lateness", "0s"),
                                     ARGS("--clock", "event", "--lateness", "2s")};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct appliance *trawl = appliance_start(settings[i]);
        publish(trawl, jumbled_story(0, 300));
        check_pages(trawl, i ? STORY_RULES : "rule p onEvent A a, B b getData * where a.k == b.k", 37);
        check_pages(trawl, "rule a onEvent A a getData a.n rule b onEvent A a getData a.v", 29);
        appliance_stop(trawl);
    }
}

Test(history, events_keep_their_declarations_and_undeclared_ones_take_the_files)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "event P (x int, y int)");
    publish(trawl, "(P 1 2)\n(heat 27)");
    ctl_lines(trawl, ARGS("rule", "add", "-", "--replace"), "event P (y int, x int)");
    publish(trawl, "(P 3 4)");
    json_t *found = HISTORY(trawl,
                            "event Heat as heat (degrees int)\nrule p onEvent P p getData p.x as v\n"
                            "rule h onEvent Heat h getData h.degrees as v",
                            "--json");
    cr_assert_eq(json_array_size(found), 3);
    cr_assert_eq(e2e_integer(found, "0.data.v"), 1);
    cr_assert_eq(e2e_integer(found, "1.data.v"), 27);
    cr_assert_eq(e2e_integer(found, "2.data.v"), 4);
    cr_assert_eq(appliance_stat(trawl, "types"), 1);
    appliance_stop(trawl);
}

static void expect_refusal(struct run run, int status, const char *words)
{
    cr_assert_eq(run.status, status, "%s", run.err);
    ASSERT_HAS(run.err, words);
}

Test(history, bad_queries_say_what_is_wrong)
{
    struct appliance *trawl = appliance_start(NULL);
    cr_assert_eq(json_array_size(HISTORY(trawl, HOT_RULE, "--json")), 0);
    publish(trawl, "(heat 30)");
    const char *token = e2e_string(HISTORY(trawl, HOT_RULE, "--json"), "0.token");
    expect_refusal(appliance_ctl(trawl, ARGS("history"), NULL), 2, "--rule FILE or --xpath");
    expect_refusal(appliance_ctl(trawl, ARGS("history", "--xpath", "/", "--since", "soon"), NULL), 2, "1h");
    expect_refusal(appliance_ctl(trawl, ARGS("history", "--rule", "-"), "rule r onEvent"), 1, ":1:15: error");
    expect_refusal(appliance_ctl(trawl, ARGS("history", "--rule", "-"), "event E ()"), 1, "no rule");
    expect_refusal(appliance_ctl(trawl, ARGS("history", "--xpath", "/", "--from", token), NULL), 1,
                   "not a token of this query");
    expect_failure(appliance_request(trawl, "POST", "/v1/history?from=h00", HOT_RULE), 400, "not a token");
    expect_failure(appliance_request(trawl, "POST", "/v1/history?from=", HOT_RULE), 400, "not a token");
    expect_failure(appliance_request(trawl, "POST", "/v1/history?since=1s&until=1h", HOT_RULE), 400, "later than");
    expect_failure(appliance_request(trawl, "POST", "/v1/history?xpath=/", HOT_RULE), 400, "either");
    cr_assert_eq(appliance_stat(trawl, "history_queries"), 0);
    appliance_stop(trawl);
}

Test(history, a_rule_at_a_limit_gets_a_warning)
{
    struct appliance *trawl = appliance_start(ARGS("--rule-matches", "2"));
    publish(trawl, "(A 1)\n(A 2)\n(A 3)\n(B 1)");
    struct run run =
        appliance_ctl(trawl, ARGS("history", "--rule", "-"), "rule r onEvent A a -> B b getData * within 1h");
    expect_refusal(run, 0, "may miss matches");
    cr_assert_eq(json_array_size(e2e_json_lines(run.out)), 2);
    appliance_stop(trawl);
}

Test(history, a_range_or_token_older_than_retention_says_what_was_lost)
{
    struct appliance *trawl = appliance_start(NULL);
    publish(trawl, "(heat 30)\n(heat 31)");
    const char *token = e2e_string(HISTORY(trawl, HOT_RULE, "--json"), "0.token");
    appliance_stop(trawl);
    trawl->flags = ARGS("--retain-events", "1ms");
    appliance_restart(trawl);
    WAIT_UNTIL(appliance_request(trawl, "POST", "/v1/history?since=1h", HOT_RULE).status == 410);
    expect_refusal(appliance_ctl(trawl, ARGS("history", "--rule", "-", "--since", "1h"), HOT_RULE), 1,
                   "the first 2 logged");
    expect_refusal(appliance_ctl(trawl, ARGS("history", "--rule", "-", "--from", token), HOT_RULE), 1,
                   "deleted 2 logged");
    expect_refusal(appliance_ctl(trawl, ARGS("rule", "add", "-", "--since", "1h"), HOT_RULE), 1, "the first 2 logged");
    cr_assert_eq(appliance_stat(trawl, "rules"), 0);
    cr_assert_eq(json_array_size(HISTORY(trawl, HOT_RULE, "--since", "start")), 0);
    appliance_stop(trawl);
}

Test(history, a_long_query_delays_nobody_and_stops_when_its_client_goes)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT_RULE);
    publish(trawl, story(0, 50000));
    /* It selects nothing, and would take a minute or more. */
    const char *slow = "false()";
    for (int depth = 0; depth < 5; depth++)
        slow = e2e_format("//node()%%5B%s%%5D", slow);
    int client = connect_to(trawl->http_port);
    send_text(client, e2e_format("GET /v1/history?xpath=%s HTTP/1.1\r\nHost: localhost\r\n\r\n", slow));
    read_until(client, "200 OK");
    publish(trawl, "(heat 30)");
    cr_assert_eq(json_array_size(HISTORY(trawl, HOT_RULE, "--json")), 1);
    WAIT_UNTIL(appliance_stat(trawl, "history_queries") == 1);
    close(client);
    WAIT_UNTIL(appliance_stat(trawl, "history_queries") == 0);
    appliance_stop(trawl);
}

static void expect_no_less_from_a_wider_range(const char *const *flags)
{
    struct appliance *trawl = appliance_start(flags);
    publish(trawl, "{\"type\":\"Z\",\"ts\":1700009000}");
    for (int first = 600; first >= 0; first -= 300)
        publish(trawl, story(first, first + 300));
    const char *sorted = e2e_format("%s{\"type\":\"Z\",\"ts\":1700009000}", story(0, 900));
    json_t *expected = run_offline(STORY_RULES, sorted, NULL);
    publish(trawl, "{\"type\":\"Z\",\"ts\":1700009001}");
    assert_same_matches(HISTORY(trawl, STORY_RULES, "--since", "start"), expected, STORY_RULE_COUNT);
    assert_same_matches(HISTORY(trawl, STORY_RULES, "--since", time_of(205), "--until", time_of(601)),
                        run_offline(STORY_RULES, story(205, 602), NULL), STORY_RULE_COUNT);
    ctl_lines(trawl, ARGS("rule", "add", "-", "--since", "start"), STORY_RULES);
    WAIT_UNTIL(json_array_size(appliance_notifications(trawl, "")) >= json_array_size(expected));
    assert_same_matches(appliance_notifications(trawl, ""), expected, STORY_RULE_COUNT);
    appliance_stop(trawl);
}

Test(history, events_that_were_logged_late_are_matched_in_order_of_time)
{
    expect_no_less_from_a_wider_range(ARGS("--clock", "event", "--lateness", "0s"));
}

Test(history, so_they_are_with_a_watermark_for_each_source)
{
    expect_no_less_from_a_wider_range(ARGS("--clock", "event", "--idle", "200ms"));
}

#define UNPAID_RULE "rule unpaid onEvent Order o -> not Payment p getData o.id where p.id == o.id within 10s"

/* The ids of the unpaid orders, with a ? after each that has a gap. */
static const char *unpaid_orders(struct appliance *trawl, const char *until)
{
    const char *ids = "";
    json_t *found = HISTORY(trawl, UNPAID_RULE, "--until", until);
    for (size_t i = 0; i < json_array_size(found); i++) {
        json_t *match = json_array_get(found, i);
        ids = e2e_format("%s%lld%s ", ids, json_integer_value(json_object_get(e2e_at(match, "data"), "o.id")),
                         json_is_true(json_object_get(match, "gap")) ? "?" : "");
    }
    return ids;
}

static void restart_with(struct appliance *trawl, const char *const *flags)
{
    appliance_stop(trawl);
    trawl->flags = flags;
    appliance_restart(trawl);
}

Test(history, an_absence_across_a_run_without_the_log_has_a_gap)
{
    const char *const *flags = ARGS("--clock", "event", "--lateness", "0s");
    struct appliance *trawl = appliance_start(flags);
    publish(trawl, "(Order :id 1 :ts 100)\n(Order :id 2 :ts 200)");
    restart_with(trawl, ARGS("--clock", "event", "--lateness", "0s", "--no-event-log"));
    publish(trawl, "(Payment :id 2 :ts 201)");
    restart_with(trawl, flags);
    publish(trawl, "(Order :id 3 :ts 300)");
    restart_with(trawl, flags);
    publish(trawl, "(Order :id 4 :ts 305)\n(Tick :ts 400)");
    cr_assert_str_eq(unpaid_orders(trawl, "now"), "1 2? 3? 4 ");
    cr_assert_str_eq(unpaid_orders(trawl, "250"), "1 2? ");
    appliance_stop(trawl);
}

Test(history, so_has_one_whose_partner_retention_by_type_may_have_deleted)
{
    struct appliance *trawl =
        appliance_start(ARGS("--clock", "event", "--lateness", "0s", "--retain-type", "Noise=1ms"));
    publish(trawl, "(Order :id 1 :ts 100)");
    publish(trawl, "(Noise :ts 101)");
    publish(trawl, "(Order :id 2 :ts 200)");
    publish(trawl, "(Payment :id 2 :ts 201)");
    publish(trawl, "(Tick :ts 300)");
    WAIT_UNTIL(!json_array_size(HISTORY(trawl, "rule noise onEvent Noise n getData n.ts", "--json")));
    cr_assert_str_eq(unpaid_orders(trawl, "now"), "1 ");
    restart_with(trawl, ARGS("--clock", "event", "--lateness", "0s", "--retain-type", "Payment=1ms"));
    WAIT_UNTIL(strstr(unpaid_orders(trawl, "now"), "2"));
    ASSERT_HAS(unpaid_orders(trawl, "now"), "2? ");
    appliance_stop(trawl);
}
