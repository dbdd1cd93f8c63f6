/* Nodes that die or stall, and a NATS that goes away. */
#include "tests/cluster/site.h"
#include "tests/crash/plot.h"
#include "tests/dataplane/namespaces.h"
#include "tests/e2e/relay.h"

#include <signal.h>

static struct process *publish_through(struct relay *relay, struct appliance *node, const struct plot *plot)
{
    return process_start(ARGS(e2e_program("trawlctl"), "publish", plot->path, "--reliable", "--spool",
                              e2e_path("spool"), "--rate", "2000", "--server", node->url, "--udp",
                              e2e_format("127.0.0.1:%u", relay->port)),
                         NULL);
}

/* The network loses some acknowledgements, so the next node may get messages that the cluster has already. */
Test(outage, a_publisher_that_resends_at_another_node_is_matched_once)
{
    struct site site = site_start(ARGS("--clock", "event", "--lateness", "0s"));
    appliance_add_rules(site.a, plot_rules);
    struct plot plot = {.random = 2};
    plot_add_part(&plot, 1500, true);
    struct relay *relay = relay_start(site.a->udp_port, (struct relay_faults){5, 10, 15}, 1);
    struct process *publisher = publish_through(relay, site.a, &plot);
    WAIT_UNTIL(appliance_stat(site.a, "reliable_messages") >= 5);
    process_stop(publisher, SIGKILL);
    appliance_kill(site.a);
    relay_stop(relay);

    relay = relay_start(site.b->udp_port, (struct relay_faults){5, 10, 15}, 2);
    publisher = publish_through(relay, site.b, &plot);
    WAIT_UNTIL(appliance_stat(site.b, "reliable_messages") >= 5 || !process_running(publisher));
    kill(appliance_dataplane_pid(site.b), SIGKILL);
    cr_assert_eq(process_wait(publisher), 0, "%s", process_err(publisher));
    relay_stop(relay);

    await_settled(site.c, 2);
    json_t *stored = await_notifications(site.c, "", json_array_size(plot_expected(&plot, "0s")));
    plot_compare(&plot, "0s", stored, process_err(site.c->process));
    appliance_restart(site.a);
    await_settled(site.a, 3);
    cr_assert(json_equal(stored, await_notifications(site.a, "", json_array_size(stored))));
    struct run run = appliance_ctl(site.a, ARGS("history", "--rule", e2e_write("rules.rdl", plot_rules)), NULL);
    plot_compare(&plot, "0s", e2e_json_lines(run.out), run.err);
    buffer_free(&plot.events);
}

Test(outage, an_owner_that_stalled_is_fenced)
{
    struct site site = site_start(NULL);
    appliance_add_rules(site.a, "rule pair onEvent A a -> B b getData a.k where a.k == b.k within 1h");
    struct buffer firsts = {0}, seconds = {0};
    for (int k = 0; k < 100; k++) {
        buffer_printf(&firsts, "{\"type\":\"A\",\"k\":%d}\n", k);
        buffer_printf(&seconds, "{\"type\":\"B\",\"k\":%d}\n", k);
    }
    post_events(site.a, buffer_string(&firsts));
    await_settled(site.a, 3);
    kill(site.b->process->pid, SIGSTOP);
    post_events(site.a, buffer_string(&seconds));
    await_settled(site.a, 2);
    await_notifications(site.a, "", 100);

    /* It wakes with the same input before it, and believes that it is still the owner. */
    kill(site.b->process->pid, SIGCONT);
    WAIT_UNTIL(strstr(process_err(site.b->process), "another node has taken partition"));
    await_settled(site.a, 3);
    post_events(site.c, buffer_string(&seconds));
    await_notifications(site.b, "", 200);
    buffer_free(&firsts);
    buffer_free(&seconds);
}

Test(outage, without_nats_filters_match_changes_are_refused_and_publishers_wait)
{
    struct nats *nats = nats_start("");
    struct appliance *node = node_start(nats->url, "a", NULL);
    appliance_add_rules(
        node,
        "rule hot onEvent heat h getData h.value as value\nrule many onEvent bulk b getData count() as n within 1h");
    uint16_t port;
    int subscriber = e2e_udp_open(&port);
    appliance_request(node, "POST", "/v1/subscriptions",
                      e2e_format("{\"rule\":\"hot\",\"to\":\"udp://127.0.0.1:%u\"}", port));
    process_stop(nats->process, SIGTERM);
    appliance_stop(node);
    appliance_restart(node);

    appliance_send(node, "(heat 1)");
    cr_assert(strstr(e2e_udp_receive(subscriber).data, "\"value\":1"));
    struct reply reply = appliance_request(node, "POST", "/v1/rules", "rule cold onEvent cold c getData *");
    cr_assert_eq(reply.status, 503);
    cr_assert(strstr(reply.body, "cut off from the cluster"), "%s", reply.body);
    struct run status = appliance_ctl(node, ARGS("cluster", "status"), NULL);
    cr_assert(status.status == 1 && strstr(status.err, "no NATS server can be reached"), "%s", status.err);
    struct process *publisher =
        process_start(ARGS(e2e_program("trawlctl"), "--server", node->url, "publish", "--reliable", "-"), "(heat 2)\n");
    WAIT_UNTIL(appliance_stat(node, "reliable_refused") > 0);
    cr_assert_eq(appliance_stat(node, "reliable_messages"), 0);

    const char *bulk = e2e_format("{\"type\":\"bulk\",\"text\":\"%060000d\"}", 0);
    long long sent = 0;
    for (long long before = appliance_stat(node, "events_received"); !appliance_stat(node, "drops.cluster_backlog");) {
        for (int i = 0; i < 16; i++, sent++)
            appliance_send(node, bulk);
        WAIT_UNTIL(appliance_stat(node, "events_received") + appliance_stat(node, "drops.port_overflow") - before ==
                   sent);
        cr_assert_lt(sent, 4000);
    }
    cr_assert_lt(appliance_stat(node, "cluster_bytes_queued"), 66 * (long long)MIB);

    nats_restart(nats);
    cr_assert_eq(process_wait(publisher), 0, "%s", process_err(publisher));
    await_notifications(node, "rule=hot", 2);
    await_notifications(
        node, "rule=many",
        (size_t)(sent - appliance_stat(node, "drops.cluster_backlog") - appliance_stat(node, "drops.port_overflow")));
    post_events(node, "{\"type\":\"bulk\"}");
    json_t *counts = appliance_notifications(node, "rule=many");
    cr_expect(json_is_true(e2e_at(json_array_get(counts, json_array_size(counts) - 1), "gap")));
    appliance_add_rules(node, "rule cold onEvent cold c getData *");
    appliance_stop(node);
}

Test(outage, another_node_stands_in_for_a_home_which_repeats_nothing_on_its_return)
{
    enter_new_namespace();
    shell("ip address add 10.79.0.1/32 dev lo");
    struct site site = site_start(ARGS("--allow-deliver", "10.79.0.1/32"));
    int listener = listen_on(0x0a4f0001, 8080);
    appliance_add_rules(site.a, "rule hot onEvent heat h getData h.value as value");
    cr_assert_eq(
        appliance_request(site.b, "POST", "/v1/subscriptions", "{\"rule\":\"hot\",\"to\":\"http://10.79.0.1:8080/\"}")
            .status,
        201);
    cr_assert_eq(
        appliance_request(site.b, "POST", "/v1/subscriptions", "{\"rule\":\"hot\",\"to\":\"udp://10.79.0.1:9000\"}")
            .status,
        201);
    post_events(site.a, "(heat 1)\n(heat 2)");
    cr_assert_eq(take_push(listener), 1);
    cr_assert_eq(take_push(listener), 2);
    WAIT_UNTIL(appliance_stat(site.b, "notifications_pushed") == 2);

    appliance_stop(site.b);
    await_settled(site.a, 2);
    await_settled(site.c, 2);
    post_events(site.c, "(heat 3)");
    cr_assert_eq(take_push(listener), 3);
    WAIT_UNTIL(appliance_stat(site.a, "notifications_pushed") + appliance_stat(site.c, "notifications_pushed") == 1);
    WAIT_UNTIL(appliance_stat(site.a, "notifications_sent") + appliance_stat(site.c, "notifications_sent") == 1);

    WAIT_UNTIL(clock_monotonic() - wait_start > 1500 * MILLISECOND); /* the last second's may come again */
    appliance_restart(site.b);
    WAIT_UNTIL(appliance_stat(site.b, "drops.notification_not_sent") == 1);
    cr_assert_eq(appliance_stat(site.b, "notifications_sent"), 0);
    await_settled(site.a, 3);
    post_events(site.c, "(heat 4)");
    cr_assert_eq(take_push(listener), 4);
}
