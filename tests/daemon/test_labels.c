/* A rule's labels, on every way out. */
#include "tests/daemon/webhook.h"

#define LABELLED(severity) "rule hot onEvent heat h getData h.value labels severity = '" severity "', tags = ('<a>', 7)"
#define AS_JSON(severity) "\"labels\":{\"severity\":\"" severity "\",\"tags\":[\"<a>\",7]}"

static void subscribe(struct appliance *trawl, const char *to, const char *encoding)
{
    const char *body = e2e_format("{\"rule\":\"hot\",\"to\":\"%s\",\"encoding\":\"%s\"}", to, encoding);
    cr_assert_eq(appliance_request(trawl, "POST", "/v1/subscriptions", body).status, 201);
}

static int subscribe_over_udp(struct appliance *trawl, const char *encoding)
{
    uint16_t port;
    int subscriber = e2e_udp_open(&port);
    subscribe(trawl, e2e_format("udp://127.0.0.1:%u", port), encoding);
    return subscriber;
}

static void replace(struct appliance *trawl, const char *rule)
{
    struct reply reply = appliance_request(trawl, "POST", "/v1/rules?replace=true", rule);
    cr_assert_eq(e2e_integer(reply.json, "replaced"), 1, "%s", reply.body);
}

Test(labels, reach_every_kind_of_subscriber)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, LABELLED("high"));
    int hook, json = subscribe_over_udp(trawl, "json"), syslog = subscribe_over_udp(trawl, "syslog");
    int acl = subscribe_over_udp(trawl, "acl");
    subscribe(trawl, open_http(&hook, "127.0.0.1"), "xml");
    publish(trawl, "(heat 27)");
    ASSERT_HAS(e2e_udp_receive(json).data, AS_JSON("high"));
    ASSERT_HAS(e2e_udp_receive(syslog).data, AS_JSON("high"));
    ASSERT_HAS(e2e_udp_receive(acl).data,
               ":X-labels \"(object :severity \\\"high\\\" :tags (sequence \\\"<a>\\\" 7))\"");
    ASSERT_HAS(take_delivery(hook, "200 OK"), "(sequence \"&lt;a&gt;\" 7))</X-labels>");
    ASSERT_HAS(appliance_request(trawl, "POST", "/v1/history?since=start", LABELLED("past")).body, AS_JSON("past"));
    ASSERT_HAS(appliance_ctl(trawl, ARGS("watch", "--from", "start", "--count", "1", "--table"), NULL).out,
               "h.value=27  [severity=\"high\" tags=[\"<a>\",7]]");
    appliance_stop(trawl);
}

Test(labels, stay_with_a_match_when_its_rule_changes_or_goes)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, LABELLED("low") " rule plain onEvent other o getData *");
    publish(trawl, "(heat 1)");
    replace(trawl, LABELLED("high"));
    publish(trawl, "(heat 2)");
    appliance_stop(trawl);
    appliance_restart(trawl);
    cr_expect_str_eq(e2e_string(appliance_get(trawl, "/v1/rules/hot"), "labels.severity"), "high");
    cr_expect_null(json_object_get(appliance_get(trawl, "/v1/rules/plain"), "labels"));
    ASSERT_HAS(appliance_ctl(trawl, ARGS("rule", "list", "--table"), NULL).out, "severity=high tags=<a>,7");

    replace(trawl, "rule hot onEvent heat h getData h.value");
    publish(trawl, "(heat 3)");
    cr_expect_null(json_object_get(appliance_get(trawl, "/v1/rules/hot"), "labels"));
    cr_assert_eq(appliance_request(trawl, "DELETE", "/v1/rules/hot", NULL).status, 200);
    json_t *stored = appliance_notifications(trawl, "");
    cr_expect_str_eq(e2e_string(stored, "0.labels.severity"), "low");
    cr_expect_str_eq(e2e_string(stored, "1.labels.severity"), "high");
    cr_expect_null(json_object_get(e2e_at(stored, "2"), "labels"));
    appliance_stop(trawl);
}

Test(labels, a_change_of_them_keeps_what_the_rule_holds)
{
    struct appliance *trawl = appliance_start(ARGS("--no-event-log"));
    const char *rule = "rule hot onEvent heat h getData count() as n within 1h having count() == 2 labels team = ";
    appliance_add_rules(trawl, e2e_format("%s'a'", rule));
    publish(trawl, "(heat 1)");
    replace(trawl, e2e_format("%s'b'", rule));
    publish(trawl, "(heat 2)");
    cr_expect_str_eq(e2e_string(appliance_notifications(trawl, ""), "0.labels.team"), "b");
    appliance_stop(trawl);
}
