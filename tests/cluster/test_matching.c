/* Three nodes that stay up. */
#include "tests/cluster/site.h"
#include "tests/crash/plot.h"

Test(cluster, all_kinds_of_rule_match_as_in_a_file_and_so_does_history)
{
    struct site site = site_start(ARGS("--clock", "event", "--lateness", "0s"));
    appliance_add_rules(site.c, plot_rules);
    struct plot plot = {.random = 1};
    plot_add_part(&plot, 600, false);
    cr_assert_eq(appliance_ctl(site.a, ARGS("publish", plot.path), NULL).status, 0);
    WAIT_UNTIL(appliance_stat(site.a, "events_logged") == 600);
    appliance_notifications(site.a, "limit=1"); /* which waits for what that node has queued */
    size_t plain = plot.events.length;
    plot_add_part(&plot, 600, true);
    struct run run = appliance_ctl(site.b, ARGS("publish", "--reliable", "-"), buffer_string(&plot.events) + plain);
    cr_assert_eq(run.status, 0, "%s", run.err);

    json_t *stored = await_notifications(site.c, "", json_array_size(plot_expected(&plot, "0s")));
    plot_compare(&plot, "0s", stored, "live");
    cr_assert(json_equal(stored, await_notifications(site.a, "", json_array_size(stored))),
              "the tokens or the order differ");
    json_t *rest = appliance_notifications(site.b, e2e_format("from=%s", e2e_string(stored, "99.token")));
    cr_assert_eq(json_array_size(rest), json_array_size(stored) - 100);
    cr_assert(json_equal(e2e_at(rest, "0"), e2e_at(stored, "100")));

    const char *rules = e2e_write("rules.rdl", plot_rules);
    json_t *whole = e2e_json_lines(appliance_ctl(site.c, ARGS("history", "--rule", rules), NULL).out);
    plot_compare(&plot, "0s", whole, "history");
    run = appliance_ctl(
        site.a, ARGS("history", "--rule", rules, "--from", e2e_string(whole, "499.token"), "--limit", "3"), NULL);
    cr_assert(json_equal(e2e_at(e2e_json_lines(run.out), "2"), e2e_at(whole, "502")), "%s%s", run.out, run.err);
    run = appliance_ctl(site.c, ARGS("history", "--xpath", "/fipa-message"), NULL);
    cr_assert_eq(json_array_size(e2e_json_lines(run.out)), (size_t)plot.count, "%s", run.err);

    size_t windows = json_array_size(appliance_notifications(site.a, "rule=window"));
    cr_assert_eq(e2e_integer(appliance_get(site.b, "/v1/rules/window"), "matches"), (long long)windows);

    appliance_stop(site.a);
    await_settled(site.c, 2);
    run = appliance_ctl(site.c, ARGS("history", "--xpath", "/fipa-message"), NULL);
    cr_assert_eq(json_array_size(e2e_json_lines(run.out)), (size_t)plot.count - 600);
    cr_assert(strstr(run.err, "node a is not running"), "%s", run.err);
    buffer_free(&plot.events);
}

Test(cluster, a_join_across_nodes_fires_once_and_reaches_subscribers_anywhere)
{
    struct site site = site_start(NULL);
    appliance_add_rules(site.a,
                        "rule paid onEvent Order o, Payment p getData o.id where o.id == p.id within 1h\n"
                        "rule unpaid onEvent Bill b -> not Payment p getData b.id where b.id == p.id within 300ms\n"
                        "rule large onEvent Refund r getData r.id");
    uint16_t port;
    int subscriber = e2e_udp_open(&port);
    const char *request = e2e_format("{\"rule\":\"*\",\"to\":\"udp://127.0.0.1:%u\"}", port);
    cr_assert_eq(appliance_request(site.c, "POST", "/v1/subscriptions", request).status, 201);
    cr_assert_eq(json_array_size(e2e_at(appliance_get(site.b, "/v1/subscriptions"), "subscriptions")), 1);

    enum {
        ORDERS = 20
    };
    for (int id = 0; id < ORDERS; id++) {
        appliance_send(site.a, e2e_format("{\"type\":\"Order\",\"id\":%d}", id));
        appliance_send(site.b, e2e_format("{\"type\":\"Payment\",\"id\":%d}", id));
    }
    appliance_send(site.a, "{\"type\":\"Bill\",\"id\":100}");
    appliance_send(site.b, "{\"type\":\"Refund\",\"id\":101}");
    appliance_send(site.c, "{\"type\":\"Refund\",\"id\":102}");
    json_t *stored = await_notifications(site.c, "", ORDERS + 3), *heard = json_object();
    await_notifications(site.b, "rule=paid", ORDERS);
    await_notifications(site.a, "rule=unpaid", 1);

    uint64_t sequences = 0;
    for (size_t i = 0; i < json_array_size(stored); i++) {
        json_t *match = e2e_at(e2e_json_lines(e2e_udp_receive(subscriber).data), "0");
        json_object_set_new(heard, e2e_string(match, "id"), json_true());
        sequences |= (uint64_t)1 << (e2e_integer(match, "sequence") - 1);
    }
    for (size_t i = 0; i < json_array_size(stored); i++)
        cr_assert(json_object_get(heard, e2e_string(json_array_get(stored, i), "id")));
    cr_assert_eq(sequences, ((uint64_t)1 << (ORDERS + 3)) - 1);
    WAIT_UNTIL(appliance_stat(site.c, "notifications_sent") == ORDERS + 3);
    cr_assert_eq(appliance_stat(site.a, "notifications_sent") + appliance_stat(site.b, "notifications_sent"), 0);
    json_decref(heard);
}

Test(cluster, only_what_a_rule_needs_leaves_its_node)
{
    struct nats *nats = nats_start("");
    struct appliance *node = node_start(nats->url, "a", NULL);
    appliance_add_rules(node, "rule dear onEvent Quote q getData q.price where q.symbol == \"ACME\" and q.price > 100");
    struct buffer quotes = {0};
    for (int i = 0; i < 5000; i++)
        buffer_printf(&quotes, "{\"type\":\"Quote\",\"symbol\":\"%s\",\"price\":%d}\n", i % 2 ? "ACME" : "OTHER",
                      i % 100);
    cr_assert_eq(appliance_ctl(node, ARGS("publish", "-"), buffer_string(&quotes)).status, 0);
    WAIT_UNTIL(appliance_stat(node, "events_logged") == 5000);
    await_notifications(node, "", 0);
    cr_assert_eq(nats_sum(nats, "trawl_in", "state.messages"), 0);

    /* Of a datagram with many events, just the two that are wanted go. */
    appliance_add_rules(node,
                        "rule rising onEvent Trade t getData t.price groupBy t.symbol having t.price > prev(t.price)");
    quotes.length = strchr(quotes.data + 2000, '\n') + 1 - quotes.data;
    appliance_send(node, e2e_format("%s{\"type\":\"Trade\",\"symbol\":\"X\",\"price\":1}\n"
                                    "{\"type\":\"Quote\",\"symbol\":\"ACME\",\"price\":101}",
                                    buffer_string(&quotes)));
    await_notifications(node, "", 1);
    cr_assert_eq(appliance_stat(node, "cluster_events_forwarded"), 1);
    cr_assert_eq(appliance_stat(node, "cluster_matches_forwarded"), 1);
    cr_assert_lt(appliance_stat(node, "cluster_bytes_forwarded"), 500);
    cr_assert_gt(nats_sum(nats, "trawl_in", "state.messages"), 0);
    buffer_free(&quotes);
}

Test(cluster, a_change_of_rules_holds_on_every_node_once_it_is_answered)
{
    struct site site = site_start(NULL);
    struct appliance *nodes[] = {site.a, site.b, site.c};
    struct process *adders[SITE_NODES];
    for (int i = 0; i < SITE_NODES; i++) {
        const char *rule = e2e_format(
            "event T%d (k int) rule r%d onEvent T%d a -> T%d b getData a.k where a.k == b.k within 1h", i, i, i, i);
        adders[i] = process_start(ARGS(e2e_program("trawlctl"), "--server", nodes[i]->url, "rule", "add", "-"), rule);
    }
    for (int i = 0; i < SITE_NODES; i++)
        cr_assert_eq(process_wait(adders[i]), 0, "%s", process_err(adders[i]));
    for (int i = 0; i < SITE_NODES; i++) {
        cr_assert_eq(appliance_stat(nodes[i], "rules"), SITE_NODES);
        post_events(nodes[i], "(T0 1)\n(T1 1)\n(T2 1)");
    }
    await_notifications(site.a, "", 9);

    /* The replacement has the old version's events, the removed rule is silent, and the third goes on. */
    cr_assert_eq(appliance_request(site.b, "POST", "/v1/rules?replace=1",
                                   "rule r0 onEvent T0 a -> T0 b getData b.k where a.k == b.k within 2h")
                     .status,
                 200);
    cr_assert_eq(appliance_request(site.c, "DELETE", "/v1/rules/r1", NULL).status, 200);
    post_events(site.a, "(T0 1)\n(T0 1)\n(T1 1)\n(T2 1)");
    await_notifications(site.b, "rule=r2", 6);
    await_notifications(site.b, "rule=r0", 10);
    await_notifications(site.b, "rule=r1", 3);
}

Test(cluster, records_may_be_larger_than_a_nats_message)
{
    struct nats *nats = nats_start("");
    struct appliance *a = node_start(nats->url, "a", NULL);
    struct buffer rules = {0}, event = {0};
    buffer_add_string(&rules, "rule pair onEvent Big a -> Big b getData a.text, b.text where a.k == b.k within 1h\n");
    for (int i = 0; rules.length < 3 * MIB / 2; i++)
        buffer_printf(&rules, "rule filler%d onEvent Other o getData o.k where o.name == \"%0400d\"\n", i, i);
    appliance_add_rules(a, buffer_string(&rules));
    buffer_printf(&event, "{\"type\":\"Big\",\"k\":1,\"text\":\"%0900000d\"}", 7);
    post_events(a, buffer_string(&event));
    long long count = appliance_stat(a, "rules");
    appliance_stop(a); /* which leaves the event in a checkpoint */

    struct appliance *b = node_start(nats->url, "b", NULL);
    post_events(b, buffer_string(&event));
    cr_assert_eq(appliance_stat(b, "rules"), count);
    json_t *data = e2e_at(await_notifications(b, "", 1), "0.data");
    cr_assert_eq(json_string_length(json_object_get(data, "a.text")), 900000);
    cr_assert_eq(appliance_stat(b, "cluster_events_matched"), 1, "it did not start from the checkpoint");
    appliance_stop(b);
    buffer_free(&rules);
    buffer_free(&event);
}

static struct process *start_publishing(struct appliance *node, int first, int last)
{
    const char *events = e2e_write(e2e_format("from-%d.jsonl", first), keyed_events("T", first, last));
    return process_start(
        ARGS(e2e_program("trawlctl"), "--server", node->url, "publish", "--reliable", "--rate", "2000", events), NULL);
}

/* The versions have different keys, so they need an event in different partitions, and every third is a filter. */
Test(cluster, each_event_meets_one_version_of_a_rule_that_is_replaced)
{
    enum {
        EVENTS = 8000
    };
    struct site site = site_start(NULL);
    const char *rule = "rule each onEvent T t getData t.k as k, count() as n within 1h groupBy t.k + %d";
    appliance_add_rules(site.a, e2e_format(rule, 1));
    struct process *first = start_publishing(site.a, 1, EVENTS / 2),
                   *second = start_publishing(site.b, EVENTS / 2 + 1, EVENTS);
    for (int version = 2; version == 2 || process_running(first); version++) {
        const char *next = version % 3 ? e2e_format(rule, version) : "rule each onEvent T t getData t.k as k";
        cr_assert_eq(appliance_request(version % 2 ? site.b : site.c, "POST", "/v1/rules?replace=1", next).status, 200);
        appliance_get(site.c, "/v1/rules/each");
    }
    cr_assert_eq(process_wait(first), 0, "%s", process_err(first));
    cr_assert_eq(process_wait(second), 0, "%s", process_err(second));
    json_t *stored = await_notifications(site.c, "", EVENTS);
    bool met[EVENTS + 1] = {0};
    for (size_t i = 0; i < EVENTS; i++) {
        long long k = e2e_integer(json_array_get(stored, i), "data.k");
        cr_assert_not(met[k], "event %lld met two versions", k);
        met[k] = true;
    }
}

Test(cluster, a_replaced_rule_keeps_its_deadlines_and_current_values_wherever_its_partitions_go)
{
    enum {
        KEYS = 20
    };
    struct site site = site_start(NULL);
    const char *rules = "rule unpaid onEvent Order o -> not Payment p getData o.k as %s where p.k == o.k within %s\n"
                        "rule lookup onEvent Query q, latest Order o getData o.k as %s where q.k == o.k";
    appliance_add_rules(site.a, e2e_format(rules, "old", "1h", "old"));
    post_events(site.a, keyed_events("Order", 1, KEYS));
    struct reply reply =
        appliance_request(site.b, "POST", "/v1/rules?replace=1", e2e_format(rules, "new", "2h", "new"));
    cr_assert_eq(e2e_integer(reply.json, "state.kept"), 2, "%s", reply.body);
    post_events(site.c, keyed_events("Payment", 2, KEYS));
    await_notifications(site.c, "", 0);
    appliance_stop(site.a); /* the others load its checkpoints */
    appliance_stop(site.b);

    post_events(site.c, keyed_events("Query", 1, KEYS));
    cr_expect(json_object_get(e2e_at(await_notifications(site.c, "rule=lookup", KEYS), "0.data"), "new"));
    reply = appliance_request(site.c, "POST", "/v1/rules?replace=1", e2e_format(rules, "last", "1ms", "new"));
    cr_assert_eq(reply.status, 200);
    cr_expect_eq(e2e_integer(await_notifications(site.c, "rule=unpaid", 1), "0.data.last"), 1);
}

Test(cluster, the_answer_says_what_an_edit_loses)
{
    struct appliance *node = node_start(nats_start("")->url, "a", NULL);
    const char *const edits[][2] = {
        {"A a -> not B b getData a.k, a.more where a.k == b.k within 1h", "lack attributes"},
        {"A a -> not B b getData a.k where a.other == b.k within 1h", "without the earlier events"},
        {"A a getData a.k", "are dropped"},
    };
    appliance_add_rules(node, "rule r onEvent A a -> not B b getData a.k where a.k == b.k within 1h");
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        struct reply reply =
            appliance_request(node, "POST", "/v1/rules?replace=1", e2e_format("rule r onEvent %s", edits[i][0]));
        cr_expect(strstr(e2e_string(reply.json, "state.losses.0.message"), edits[i][1]), "%s", reply.body);
    }
}

static bool forwards_an_event(struct appliance *node)
{
    long long before = appliance_stat(node, "cluster_events_forwarded");
    post_events(node, keyed_events("T", 1, 1));
    return appliance_stat(node, "cluster_events_forwarded") > before;
}

Test(cluster, a_rule_that_is_removed_soon_costs_no_forwarding)
{
    struct appliance *node = node_start(nats_start("")->url, "a", NULL);
    appliance_add_rules(node, "rule each onEvent T t getData count() as n within 1h");
    cr_assert(forwards_an_event(node));
    cr_assert_eq(appliance_request(node, "DELETE", "/v1/rules/each", NULL).status, 200);
    WAIT_UNTIL(!forwards_an_event(node));
    appliance_add_rules(node, "rule again onEvent T t getData count() as n within 1h");
    cr_assert(forwards_an_event(node));
    await_notifications(node, "", 2);
}

static unsigned count_health(const struct site *site, const char *word)
{
    struct appliance *nodes[] = {site->a, site->b, site->c};
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        count += strcmp(e2e_string(appliance_get(nodes[i], "/healthz"), "status"), word) == 0;
    return count;
}

Test(cluster, a_rule_at_a_limit_shows_in_the_health_of_its_partitions_node_and_in_the_stats_of_all)
{
    struct site site = site_start(ARGS("--rule-matches", "3"));
    appliance_add_rules(site.a, "rule every onEvent A a, B b getData a.value within 1h");
    cr_assert_eq(count_health(&site, "ok"), SITE_NODES);
    post_events(site.b, "(A 1)\n(A 2)\n(A 3)\n(A 4)\n(A 5)\n(B 1)");
    WAIT_UNTIL(count_health(&site, "rules_flagged") == 1);
    cr_expect(appliance_stat(site.a, "rules_flagged") == 1 && appliance_stat(site.b, "rules_flagged") == 1 &&
              appliance_stat(site.c, "rules_flagged") == 1);
    cr_assert_eq(appliance_request(site.c, "DELETE", "/v1/rules/every", NULL).status, 200);
    WAIT_UNTIL(count_health(&site, "ok") == SITE_NODES);
}
