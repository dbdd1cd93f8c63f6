/* An absence fires only on time that the whole cluster has seen. Order 0 is never paid, and is the last to be made:
 * once it has fired, so has any false one. */
#include "tests/cluster/site.h"

#include <signal.h>

#define ORDERS 40

static const char rules[] = "rule unpaid onEvent Order o -> not Payment p getData o.k as k where p.k == o.k within 3s\n"
                            "rule paid onEvent Order o -> Payment p getData o.k as k where p.k == o.k within 1h";

static void send_events(struct appliance *node, const char *type, int first, int last)
{
    long long before = appliance_stat(node, "events_received");
    appliance_send(node, keyed_events(type, first, last));
    WAIT_UNTIL(appliance_stat(node, "events_received") == before + last - first + 1);
}

static void let_pass(nanos duration)
{
    WAIT_UNTIL(clock_monotonic() - wait_start > duration);
}

static void expect_only_unpaid(struct appliance *node, bool has_gap)
{
    json_t *match = e2e_at(await_notifications(node, "rule=unpaid", 1), "0");
    cr_expect_eq(e2e_integer(match, "data.k"), 0);
    cr_expect_eq(json_is_true(json_object_get(match, "gap")), has_gap);
}

Test(absence, events_of_different_nodes_are_matched_in_order_of_time_though_nats_pauses)
{
    struct site site = site_start(NULL);
    appliance_add_rules(site.c, rules);
    kill(site.nats->process->pid, SIGSTOP);
    /* Each node has orders and payments, so no order of their batches is right. */
    send_events(site.a, "Order", 1, ORDERS / 2);
    send_events(site.b, "Order", ORDERS / 2 + 1, ORDERS);
    send_events(site.b, "Payment", 1, ORDERS / 2);
    send_events(site.a, "Payment", ORDERS / 2 + 1, ORDERS);
    send_events(site.a, "Order", 0, 0);
    let_pass(4 * SECOND);
    kill(site.nats->process->pid, SIGCONT);
    expect_only_unpaid(site.c, false);
    json_t *paid = await_notifications(site.c, "rule=paid", ORDERS);
    cr_expect_str_gt(e2e_string(appliance_get(site.c, "/v1/cluster"), "nodes.1.watermark"), e2e_string(paid, "0.time"));
}

/* After 3 s a node refuses reliable messages, so these payments arrive long after their deadlines. */
Test(absence, time_in_which_a_reliable_publisher_was_turned_away_does_not_count)
{
    struct nats *nats = nats_start("");
    struct appliance *node = node_start(nats->url, "a", NULL);
    appliance_add_rules(node,
                        "rule unpaid onEvent Order o -> not Payment p getData o.k as k where p.k == o.k within 2s");
    kill(nats->process->pid, SIGSTOP);
    WAIT_UNTIL(appliance_stat(node, "cluster_connected") == 0);
    let_pass(1500 * MILLISECOND);
    send_events(node, "Order", 0, ORDERS);
    struct process *publisher =
        process_start(ARGS(e2e_program("trawlctl"), "--server", node->url, "publish", "--reliable", "-"),
                      keyed_events("Payment", 1, ORDERS));
    WAIT_UNTIL(appliance_stat(node, "reliable_refused") > 0);
    let_pass(2500 * MILLISECOND);
    kill(nats->process->pid, SIGCONT);
    cr_assert_eq(process_wait(publisher), 0, "%s", process_err(publisher));
    expect_only_unpaid(node, false);
}

Test(absence, a_node_that_is_slow_holds_the_clock)
{
    struct site site = site_start(NULL);
    appliance_add_rules(site.c, rules);
    post_events(site.a, keyed_events("Order", 1, ORDERS));
    kill(site.b->process->pid, SIGSTOP); /* its dataplane goes on */
    appliance_send(site.b, keyed_events("Payment", 1, ORDERS));
    post_events(site.a, keyed_events("Order", 0, 0));
    let_pass(3500 * MILLISECOND);
    kill(site.b->process->pid, SIGCONT);
    expect_only_unpaid(site.c, false);
}

Test(absence, a_dead_node_lets_the_clock_go_and_leaves_a_gap_until_it_is_forgotten)
{
    struct site site = site_start(NULL);
    appliance_add_rules(site.c,
                        "rule unpaid onEvent Order o -> not Payment p getData o.k as k where p.k == o.k within 100ms");
    appliance_kill(site.b);
    post_events(site.a, keyed_events("Order", 0, 0));
    expect_only_unpaid(site.c, true);

    await_settled(site.c, 2);
    cr_assert_eq(appliance_ctl(site.c, ARGS("cluster", "forget", "b"), NULL).status, 0);
    WAIT_UNTIL(json_array_size(e2e_at(appliance_get(site.a, "/v1/cluster"), "nodes")) == 2 &&
               json_array_size(e2e_at(appliance_get(site.c, "/v1/cluster"), "nodes")) == 2);
    let_pass(200 * MILLISECOND);
    post_events(site.a, keyed_events("Order", 1, 1));
    cr_expect_null(json_object_get(e2e_at(await_notifications(site.c, "", 2), "1"), "gap"));
}

Test(absence, a_dataplane_that_restarts_leaves_a_gap_but_puts_off_no_deadline)
{
    struct site site = site_start(NULL);
    appliance_add_rules(site.c, e2e_format("%s\nrule made onEvent Order o getData o.k", rules));
    post_events(site.a, keyed_events("Order", 0, 0));
    kill(appliance_dataplane_pid(site.b), SIGKILL);
    expect_only_unpaid(site.c, true);
    json_t *both = await_notifications(site.c, "", 2);
    nanos made, fired;
    cr_assert(timestamp_parse(text_of(e2e_string(both, "0.time")), &made) &&
              timestamp_parse(text_of(e2e_string(both, "1.time")), &fired));
    cr_expect_eq(fired - made, 3 * SECOND);
}

Test(absence, time_in_which_every_node_was_down_does_not_count)
{
    struct nats *nats = nats_start("");
    struct appliance *a = node_start(nats->url, "a", NULL), *b = node_start(nats->url, "b", NULL);
    await_settled(a, 2);
    appliance_add_rules(a, rules);
    post_events(a, keyed_events("Order", 1, ORDERS));
    post_events(a, keyed_events("Order", 0, 0));
    appliance_stop(b);
    appliance_kill(a);
    let_pass(3500 * MILLISECOND);
    appliance_restart(a);
    post_events(a, keyed_events("Payment", 1, ORDERS));
    expect_only_unpaid(a, true);

    struct run run = appliance_ctl(a, ARGS("history", "--rule", e2e_write("unpaid.rdl", rules)), NULL);
    json_t *found = e2e_json_lines(run.out);
    cr_assert_eq(json_array_size(found), ORDERS + 1, "%s", run.err);
    cr_expect(json_is_true(e2e_at(json_array_get(found, ORDERS), "gap")));
    run = appliance_ctl(a, ARGS("history", "--xpath", "/fipa-message"), NULL);
    cr_expect_eq(json_array_size(e2e_json_lines(run.out)), 2 * ORDERS + 1, "%s", run.err);
}

/* ---- NATS denies the node b some subjects to publish on. It reads the configuration only by asking. ---- */

#define NO_CONFIG "\"$JS.API.STREAM.MSG.GET.KV_trawl_config\""
#define NO_WATERMARKS "\"trawl.watermark\""
#define NOTHING "\"nothing\""

static void write_users(const char *denied)
{
    e2e_write("users.conf",
              e2e_format("authorization {users: [{user: a, password: a}, {user: b, password: b, "
                         "permissions: {publish: {deny: [%s]}, subscribe: {deny: \"trawl.copy.config.>\"}}}]}\n",
                         denied));
}

static void deny(const struct site *site, const char *subjects)
{
    struct process *server = site->nats->process;
    size_t before = strlen(process_err(server));
    write_users(subjects);
    kill(server->pid, SIGHUP);
    WAIT_UNTIL(strstr(process_err(server) + before, "Reloaded server configuration"));
}

/* Every order is paid, at a node that does not know that payments matter. */
static struct site pay_without_the_rule(const char *denied)
{
    write_users(NOTHING);
    struct site site = {nats_start("include users.conf")};
    const char *address = site.nats->url + strlen("nats://");
    site.a = node_start(e2e_format("nats://a:a@%s", address), "a", NULL);
    site.b = node_start(e2e_format("nats://b:b@%s", address), "b", NULL);
    await_settled(site.a, 2);
    deny(&site, denied);
    appliance_add_rules(site.a,
                        "rule unpaid onEvent Order o -> not Payment p getData o.k as k where p.k == o.k within 2s");
    appliance_send(site.a, keyed_events("Order", 1, ORDERS));
    appliance_send(site.b, keyed_events("Payment", 1, ORDERS));
    WAIT_UNTIL(appliance_stat(site.b, "events_received") == ORDERS);
    cr_assert_eq(appliance_stat(site.b, "rules"), 0);
    return site;
}

static void expect_gaps_but_for_order_0(const struct site *site, size_t count)
{
    json_t *match, *all = await_notifications(site->a, "", count);
    size_t index;
    json_array_foreach (all, index, match) {
        long long order = e2e_integer(match, "data.k");
        cr_expect_eq(json_is_true(json_object_get(match, "gap")), order != 0, "order %lld", order);
    }
}

Test(absence, a_node_that_takes_events_without_the_latest_rules_leaves_a_gap)
{
    struct site site = pay_without_the_rule(NO_CONFIG);
    WAIT_UNTIL(appliance_stat(site.a, "notifications_stored") > 0);
    send_events(site.a, "Order", 0, 0); /* b takes nothing meanwhile, and so loses nothing */
    deny(&site, NOTHING);
    expect_gaps_but_for_order_0(&site, ORDERS + 1);
}

Test(absence, a_node_that_gets_the_rules_late_leaves_a_gap_though_it_never_heard_that_it_was_behind)
{
    struct site site = pay_without_the_rule(NO_CONFIG "," NO_WATERMARKS);
    deny(&site, NO_WATERMARKS);
    WAIT_UNTIL(appliance_stat(site.b, "rules") == 1 && appliance_stat(site.b, "cluster_connected"));
    deny(&site, NOTHING);
    expect_gaps_but_for_order_0(&site, ORDERS);
}
