/* What a node and its NATS server stored in each released format, as tests/cluster/capture saved it, opens whole. */
#include "tests/cluster/site.h"
#include "tests/dataplane/namespaces.h"

#include <netinet/in.h>
#include <signal.h>

#define KEYS 20

Test(formats, a_cluster_of_format_1_carries_on)
{
    enter_new_namespace(); /* for the port of the subscriber */
    int subscriber = listen_on(INADDR_LOOPBACK, 17480);
    struct nats *nats = nats_start("");
    struct appliance *node = node_start(nats->url, "a", ARGS("--retain", "36500d", "--retain-events", "36500d"));
    appliance_stop(node);
    process_stop(nats->process, SIGTERM);
    struct run run = e2e_run(ARGS("sh", "-c", "cd \"$0\" && tar -xzf \"$1\" && rm -r \"$2\" && mv nats \"$2\"",
                                  e2e_path(""), (TRAWL_SOURCE_DIR "/tests/cluster/format-1.tar.gz"), nats->store),
                             NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    node->data = e2e_path("data");
    nats_restart(nats);
    appliance_restart(node);

    /* Half of the keys are in checkpoints, and half only in the input. */
    post_events(node, keyed_events("B", 1, KEYS));
    await_notifications(node, "rule=pair", KEYS);
    await_notifications(node, "rule=lookup", KEYS);
    post_events(node, keyed_events("A", 1, KEYS));
    json_t *totals = await_notifications(node, "rule=total", (size_t)2 * KEYS);
    for (size_t i = KEYS; i < json_array_size(totals); i++)
        cr_expect_eq(e2e_integer(json_array_get(totals, i), "data.n"), 2);
    cr_expect(json_is_true(e2e_at(await_notifications(node, "rule=unpaid", 1), "0.gap")));

    post_events(node, keyed_events("Heat", KEYS + 1, KEYS + 1));
    cr_expect_eq(take_push(subscriber), KEYS + 1);

    /* A new node has nothing but what is in NATS. */
    struct appliance *fresh = node_start(nats->url, "b", ARGS("--retain", "36500d", "--retain-events", "36500d"));
    json_t *then = e2e_json_lines(e2e_read(e2e_path("notifications.json"))), *now = appliance_notifications(node, "");
    cr_assert_eq(json_array_size(then), (size_t)2 * KEYS);
    for (size_t i = 0; i < json_array_size(then); i++)
        cr_expect(json_equal(json_array_get(then, i), json_array_get(now, i)));
    cr_expect(json_equal(now, await_notifications(fresh, "", json_array_size(now))));
    run = appliance_ctl(fresh, ARGS("history", "--rule", e2e_write("a.rdl", "rule a onEvent A a getData a.k")), NULL);
    cr_expect_eq(json_array_size(e2e_json_lines(run.out)), (size_t)2 * KEYS, "%s", run.err);
}
