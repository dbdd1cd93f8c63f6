/* Matches that a subscriber has refused, as the subscription moves between nodes. */
#include "tests/cluster/site.h"
#include "tests/daemon/webhook.h"

#define FAILED "/v1/subscriptions/1/failed"

Test(cluster, a_refused_match_is_listed_and_retried_from_any_node)
{
    struct site site = site_start(NULL);
    int old_hook, new_hook;
    appliance_add_rules(site.a, HOT_RULE);
    const char *request = e2e_format("{\"rule\":\"hot\",\"to\":\"%s\"}", open_http(&old_hook, "127.0.0.1"));
    cr_assert_eq(appliance_request(site.a, "POST", "/v1/subscriptions", request).status, 201);
    post_events(site.b, "(heat 26)\n(heat 27)");
    for (int i = 0; i < 3; i++)
        ASSERT_HAS(take_delivery(old_hook, "400 Bad"), "\"h.value\":26");
    ASSERT_HAS(take_delivery(old_hook, "200 OK"), "\"h.value\":27");
    json_t *list = appliance_get(site.c, FAILED);
    cr_assert(json_array_size(e2e_at(list, "failed")) == 1 && json_is_true(e2e_at(list, "complete")));

    request = e2e_format("{\"to\":\"%s\",\"from\":\"now\"}", open_http(&new_hook, "127.0.0.1"));
    cr_assert_eq(appliance_request(site.b, "POST", "/v1/subscriptions/1/renew", request).status, 200);
    post_events(site.b, "(heat 28)");
    while (!strstr(take_delivery(new_hook, "200 OK"), "\"h.value\":28"))
        continue;
    struct reply reply = appliance_request(site.c, "POST", "/v1/subscriptions/1/retry", "");
    cr_assert_eq(e2e_integer(reply.json, "retrying"), 1, "%s", reply.body);
    ASSERT_HAS(take_delivery(new_hook, "200 OK"), e2e_string(list, "failed.0.id"));
    WAIT_UNTIL(!json_array_size(e2e_at(appliance_get(site.c, FAILED), "failed")));

    appliance_stop(site.a);
    cr_assert(json_is_false(e2e_at(appliance_get(site.c, FAILED), "complete")));
}
