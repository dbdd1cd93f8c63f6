/* Events in, and stored notifications out. */
#include "tests/daemon/support.h"

#include <signal.h>

Test(events, the_papers_two_message_shapes_fire_rules)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "event HeatEvent as heat (value number)\n"
                               "rule warm onEvent HeatEvent h getData h.value, h.acl.sender where (h.value > 25)");
    appliance_send(trawl, "(inform\n  : sender   probe@roof\n  : receiver hub@site@net\n  : content  (heat 31)\n"
                          "  : language sl\n)\n");
    appliance_send(trawl, "<?xml version=\"1.0\" ?>\n<!DOCTYPE fipa SYSTEM \"fipa.dtd\">\n<message>\n"
                          "<fipa-message>inform</fipa-message>\n"
                          "<messageparameter>\n<sender>\nprobe@cellar\n</sender>\n</messageparameter>\n"
                          "<messageparameter>\n<content>\n(heat 32)\n</content>\n</messageparameter>\n</message>\n");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == 2);
    cr_assert_str_eq(matches(trawl, ""), "warm=31,\"probe@roof\" warm=32,\"probe@cellar\"");
    appliance_stop(trawl);
}

Test(events, malformed_datagrams_are_counted_and_shown)
{
    struct appliance *trawl = appliance_start(ARGS("--no-prefilter"));
    appliance_add_rules(trawl, "event heat (value number)\n" HOT_RULE);
    appliance_send(trawl, "{\"type\":\x1b[2J");
    appliance_send(trawl, "(heat warm)");
    appliance_send(trawl, "");
    appliance_send(trawl, "(heat 26)");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == 1);
    cr_assert(appliance_stat(trawl, "events_rejected") == 3 && appliance_stat(trawl, "drops.wrong_kind") == 1);
    json_t *rejects = e2e_at(appliance_get(trawl, "/v1/rejects"), "rejects");
    cr_assert_eq(json_array_size(rejects), 3);
    cr_assert_str_eq(e2e_string(rejects, "0.reason"), "bad_json");
    cr_assert_str_eq(e2e_string(rejects, "0.excerpt"), "{\"type\":\\x1b[2J");
    ASSERT_HAS(e2e_string(rejects, "1.sender"), "127.0.0.1:");
    ASSERT_HAS(e2e_string(rejects, "1.error"), "value");
    appliance_stop(trawl);
}

Test(events, a_post_reports_each_rejected_event_and_matches_the_rest)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "event heat (value number)\n" HOT_RULE);
    const char *huge = e2e_format("(heat %1100000d)", 99);
    struct reply reply =
        post_lines(trawl, e2e_format("(heat 26)\r\n\n((heat 27) (heat x))\n%s\n{oops\n(heat 28)", huge));
    cr_assert_eq(reply.status, 422);
    cr_assert(e2e_integer(reply.json, "messages") == 5 && e2e_integer(reply.json, "rejected_count") == 3, "%s",
              reply.body);
    cr_assert(e2e_integer(reply.json, "rejected.0.line") == 3 && e2e_integer(reply.json, "rejected.0.index") == 1);
    cr_assert_str_eq(e2e_string(reply.json, "rejected.1.reason"), "over_limit");
    cr_assert_eq(e2e_integer(reply.json, "rejected.2.line"), 5);
    cr_assert_eq(appliance_stat(trawl, "notifications_stored"), 3);
    expect_failure(appliance_request(trawl, "POST", "/v1/events", huge), 413, "1 MiB");
    cr_assert_eq(appliance_request(trawl, "POST", "/v1/events", "{\"type\": \"heat\",\n\"value\": 29}").status, 200);
    cr_assert_str_eq(matches(trawl, ""), "hot=26 hot=27 hot=28 hot=29");
    cr_assert_eq(e2e_integer(appliance_get(trawl, "/v1/flow"), "datagrams_received"), 0);
    appliance_stop(trawl);
}

Test(events, deadlines_fire_on_an_idle_appliance)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "rule unpaid onEvent Order o -> not Payment p getData o.id where p.order == o.id "
                               "within 100ms");
    appliance_send(trawl, "((Order :id 1) (Order :id 2) (Payment :order 1))");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == 1);
    cr_assert_str_eq(matches(trawl, ""), "unpaid=2");
    appliance_stop(trawl);
}

Test(events, the_event_clock_reads_the_time_path_and_refuses_the_future)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--time", "at"));
    appliance_add_rules(trawl, HOT_RULE);
    struct reply reply =
        post_lines(trawl, "(heat :value 30 :at 86400)\n(heat :value 31 :at \"2250-01-01\")\n(heat 32)");
    cr_assert_str_eq(e2e_string(reply.json, "rejected.0.reason"), "time_ahead");
    cr_assert_str_eq(e2e_string(reply.json, "rejected.1.reason"), "no_time");
    cr_assert_str_eq(e2e_string(appliance_notifications(trawl, ""), "0.time"), "1970-01-02T00:00:00Z");
    appliance_stop(trawl);
}

static void publish_many(struct appliance *trawl, int count, int width)
{
    struct buffer lines = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&lines, "(Big :text \"%*d\")\n", width, i);
    publish(trawl, buffer_string(&lines));
    buffer_free(&lines);
}

Test(notifications, are_picked_by_rule_token_and_limit)
{
    struct appliance *trawl = appliance_start(ARGS("--retain-size", "64K"));
    appliance_add_rules(trawl, HOT_RULE "rule cold onEvent heat h getData h.value where h.value < 5\n"
                                        "rule big onEvent Big b getData b.text");
    publish(trawl, "(heat 30)\n(heat 1)\n(heat 31)");
    cr_assert_str_eq(matches(trawl, "rule=hot"), "hot=30 hot=31");
    cr_assert_str_eq(matches(trawl, "rule=cold&rule=hot&limit=2"), "hot=30 cold=1");
    cr_assert_str_eq(matches(trawl, "from=now"), "");
    const char *resume = e2e_format("from=%s", e2e_string(appliance_notifications(trawl, ""), "0.token"));
    cr_assert_str_eq(matches(trawl, resume), "cold=1 hot=31");
    expect_failure(appliance_request(trawl, "GET", "/v1/notifications?from=12", NULL), 400, "not a token");

    publish_many(trawl, 300, 1000);
    WAIT_UNTIL(appliance_stat(trawl, "notifications_expired") > 3);
    expect_failure(appliance_request(trawl, "GET", e2e_format("/v1/notifications?%s", resume), NULL), 410, "retention");
    cr_assert_str_eq(matches(trawl, "rule=hot"), "hot=30 hot=31");
    appliance_stop(trawl);
}

static int follow(struct appliance *trawl, const char *query, const char *headers)
{
    int watcher = connect_to(trawl->http_port);
    send_text(watcher, e2e_format("GET /v1/notifications?follow=true&%s HTTP/1.0\r\n%s\r\n", query, headers));
    ASSERT_HAS(read_until(watcher, "event: start"), "text/event-stream");
    return watcher;
}

Test(notifications, a_watcher_follows_resumes_and_is_not_delayed_by_a_stalled_one)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT_RULE "rule big onEvent Big b getData b.text");
    publish(trawl, "(heat 26)");
    int watcher = follow(trawl, "rule=hot", "");
    follow(trawl, "rule=big", "");
    publish_many(trawl, 20000, 600);
    publish(trawl, "(heat 27)");
    cr_assert_null(strstr(read_until(watcher, "\"h.value\":27"), "\"h.value\":26"));

    const char *first = e2e_string(appliance_notifications(trawl, "limit=1"), "0.token");
    int resumed = follow(trawl, "rule=hot&from=start", e2e_format("Last-Event-ID: %s\r\n", first));
    cr_assert_null(strstr(read_until(resumed, "\"h.value\":27"), "\"h.value\":26"));
    kill(trawl->process->pid, SIGTERM);
    ASSERT_HAS(read_until(watcher, "stopping"), "event: error");
    appliance_stop(trawl);
}
