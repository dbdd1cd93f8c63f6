/* Rules that feed rules, in a cluster. */
#include "tests/cluster/site.h"
#include "tests/daemon/support.h"

#define KEYS 40

static long long held_by(struct appliance *node, const char *rule)
{
    return e2e_integer(appliance_get(node, e2e_format("/v1/rules/%s", rule)), "held");
}

/* The number in "Sharded: in the cluster's partition N". */
static long home_of(struct appliance *node, const char *rule)
{
    static const char lead[] = "cluster's partition ";
    const char *at = strstr(e2e_string(appliance_get(node, e2e_format("/v1/rules/%s/explain", rule)), "text"), lead);
    return at ? strtol(at + strlen(lead), NULL, 10) : -1;
}

static void expect_each_key_once(struct appliance *node, const char *rule, const char *item, size_t events)
{
    bool seen[KEYS + 1] = {0};
    json_t *found = await_notifications(node, e2e_format("rule=%s", rule), KEYS), *match;
    size_t i;
    json_array_foreach (found, i, match) {
        json_int_t key = json_integer_value(json_object_get(e2e_at(match, "data"), item));
        cr_assert(key >= 1 && key <= KEYS && !seen[key], "%s has key %lld twice", rule, key);
        cr_assert_eq(json_array_size(e2e_at(match, "events")), events);
        seen[key] = true;
    }
}

static struct appliance *owner_of(struct site site, long partition)
{
    json_t *status = await_settled(site.a, SITE_NODES);
    const char *owner = e2e_string(status, e2e_format("partitions.%ld.owner", partition));
    return *owner == 'a' ? site.a : *owner == 'b' ? site.b : site.c;
}

Test(chains, a_rule_brings_its_state_to_a_chain_which_outlasts_its_node)
{
    struct site site = site_start(NULL);
    struct appliance *a = site.a;
    appliance_add_rules(a, "rule paid onEvent Order o -> Paid p getData o.k where o.k == p.k within 1h\n"
                           "rule told onEvent Paid p getData p.k");
    post_events(a, keyed_events("Order", 1, KEYS));
    WAIT_UNTIL(held_by(a, "paid") == KEYS);
    cr_assert_eq(home_of(a, "paid"), -1);

    appliance_add_rules(site.b,
                        "rule settles onEvent Bill b -> Cash c getData b.k where b.k == c.k within 1h emit only Paid");
    long home = home_of(a, "settles");
    cr_assert(home >= 0 && home_of(a, "paid") == home && home_of(site.c, "told") == home);
    struct appliance *doomed = owner_of(site, home), *left = doomed == a ? site.b : a;
    post_events(left, keyed_events("Bill", 1, KEYS));
    post_events(left, keyed_events("Cash", 1, KEYS / 2));
    await_notifications(left, "rule=paid", KEYS / 2);
    appliance_kill(doomed);
    post_events(left, keyed_events("Cash", KEYS / 2 + 1, KEYS));
    expect_each_key_once(left, "paid", "o.k", 3);
    expect_each_key_once(left, "told", "p.k", 2);
    await_notifications(left, "rule=settles", 0);
}

Test(chains, two_chains_become_one_and_a_cycle_is_refused_at_any_node)
{
    const char *url = nats_start("")->url;
    struct appliance *a = node_start(url, "a", NULL), *b = node_start(url, "b", NULL);
    await_settled(a, 2);
    appliance_add_rules(a, "rule xs onEvent A a -> Go g getData a.k where a.k == g.k within 1h emit only X\n"
                           "rule ys onEvent B b -> Go g getData b.k where b.k == g.k within 1h emit only Y");
    cr_assert_neq(home_of(b, "xs"), home_of(b, "ys"));
    post_events(a, keyed_events("A", 1, KEYS));
    post_events(b, keyed_events("B", 1, KEYS));
    appliance_add_rules(b, "rule both onEvent X x, Y y getData x.k where x.k == y.k within 1h emit Both");
    cr_assert_eq(home_of(a, "xs"), home_of(a, "ys"));
    expect_failure(appliance_request(a, "POST", "/v1/rules", "rule back onEvent Both b getData b.k emit A"), 409,
                   "cycle");
    post_events(a, keyed_events("Go", 1, KEYS));
    expect_each_key_once(b, "both", "x.k", 4);

    struct run history = appliance_ctl(a, ARGS("history", "--rule", "-"), "rule asks onEvent Both b getData b.k");
    cr_assert_eq(json_array_size(e2e_json_lines(history.out)), KEYS, "%s", history.err);
}

static const char *pings(int seconds)
{
    const char *lines = "";
    for (int k = 1; k <= KEYS; k++)
        lines = e2e_format("%s{\"type\":\"Ping\",\"k\":%d,\"ts\":%d.%02d}\n", lines, k, seconds, k);
    return lines;
}

Test(chains, waiting_deadlines_move_with_a_rule_that_begins_to_emit)
{
    static const char silent[] = "rule silent onEvent Ping p -> not Pong q getData p.k where p.k == q.k within 10s";
    struct appliance *node = node_start(nats_start("")->url, "a", ARGS("--clock", "event", "--lateness", "0s"));
    await_settled(node, 1);
    appliance_add_rules(node, silent);
    post_events(node, pings(100));
    WAIT_UNTIL(held_by(node, "silent") == KEYS);
    struct reply reply = appliance_request(
        node, "POST", "/v1/rules?replace=true",
        e2e_format("%s emit Down  rule ignored onEvent Down d -> not Ack k getData d.k where k.k == d.k within 5s",
                   silent));
    cr_assert_eq(e2e_integer(reply.json, "state.kept"), 1, "%s", reply.body);
    post_events(node, "{\"type\":\"Ack\",\"k\":0,\"ts\":200}\n");
    expect_each_key_once(node, "silent", "p.k", 1);
    expect_each_key_once(node, "ignored", "d.k", 1);
    appliance_stop(node);
    appliance_restart(node);
    post_events(node, pings(300));
    post_events(node, "{\"type\":\"Ack\",\"k\":0,\"ts\":400}\n");
    await_notifications(node, "rule=ignored", 2 * KEYS);
}
