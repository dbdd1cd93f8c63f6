/* Every node has a table's changes, at the same place in the input. */
#include "tests/cluster/site.h"

#define ROWS "/v1/tables/Zones/rows"
#define KEYS 20

static void change_rows(struct appliance *node, const char *method, const char *zone, int count)
{
    struct buffer rows = {0};
    buffer_add_string(&rows, "k,zone\n");
    for (int k = 1; k <= count; k++)
        buffer_printf(&rows, "%d,%s\n", k, zone);
    struct reply reply = appliance_request(node, method, ROWS, buffer_string(&rows));
    cr_assert_eq(reply.status, 200, "%s", reply.body);
    buffer_free(&rows);
}

static long long rows_on(struct appliance *node)
{
    return e2e_integer(appliance_get(node, "/v1/tables/Zones"), "rows");
}

Test(tables, changes_reach_every_node_and_outlast_one)
{
    struct site site = site_start(NULL);
    appliance_add_rules(site.a, "table Zones (k int, zone string)\n"
                                "rule each onEvent B b getData Zones[b.k].zone as zone\n"
                                "rule pair onEvent A a -> B b getData Zones[a.k].zone as was, Zones[b.k].zone as now\n"
                                "  where a.k == b.k within 1h");
    /* This is more than one message of NATS. */
    change_rows(site.a, "PUT", "the zone that the keys had at first", 60000);
    WAIT_UNTIL(appliance_stat(site.b, "rules") == 2 && rows_on(site.b) == 60000);
    post_events(site.b, keyed_events("A", 1, KEYS));
    appliance_kill(site.c);
    change_rows(site.b, "POST", "new", KEYS);
    await_settled(site.a, 2);
    post_events(site.b, keyed_events("B", 1, KEYS));
    json_t *pairs = await_notifications(site.a, "rule=pair", KEYS);
    json_t *singles = await_notifications(site.a, "rule=each", KEYS);
    for (size_t i = 0; i < KEYS; i++) {
        cr_assert_str_eq(e2e_string(json_array_get(pairs, i), "data.was"), "the zone that the keys had at first");
        cr_assert_str_eq(e2e_string(json_array_get(pairs, i), "data.now"), "new");
        cr_assert_str_eq(e2e_string(json_array_get(singles, i), "data.zone"), "new");
    }

    cr_assert_eq(appliance_request(site.a, "POST", ROWS "?ttl=200ms", "1,brief").status, 200);
    appliance_restart(site.c);
    WAIT_UNTIL(rows_on(site.a) == 59999 && rows_on(site.b) == 59999 && rows_on(site.c) == 59999);
}
