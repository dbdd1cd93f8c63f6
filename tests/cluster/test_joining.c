/* Joining and leaving, credentials, and what a cluster refuses. */
#include "tests/cluster/site.h"

#include <signal.h>

static const char *refusal_with(const char *data, int status, const char *const *flags)
{
    const char *all[32] = {e2e_program("trawld"), "--data", data, "--http", "127.0.0.1:0", "--udp", "127.0.0.1:0"};
    for (size_t count = 7; flags && *flags; flags++)
        all[count++] = *flags;
    struct run run = e2e_run(all, NULL);
    cr_assert_eq(run.status, status, "%s", run.err);
    return run.err;
}

static void expect_refusal(int status, const char *words, const char *const *flags)
{
    const char *said = refusal_with(e2e_path("refused"), status, flags);
    cr_expect(strstr(said, words), "expected '%s' in: %s", words, said);
}

Test(joining, flags_that_cannot_work_are_refused)
{
    const char *url = "nats://127.0.0.1:1";
    expect_refusal(2, "needs --node", ARGS("--cluster", url));
    expect_refusal(2, "need --cluster", ARGS("--node", "a"));
    expect_refusal(2, "is not a name", ARGS("--cluster", url, "--node", "a.>"));
    expect_refusal(2, "takes URLs", ARGS("--cluster", "127.0.0.1", "--node", "a"));
    expect_refusal(2, "--no-event-log does not work", ARGS("--cluster", url, "--node", "a", "--no-event-log"));
    expect_refusal(2, "--lateness does not work",
                   ARGS("--cluster", url, "--node", "a", "--clock", "event", "--lateness", "1s"));
    expect_refusal(2, "cannot read", ARGS("--cluster", url, "--node", "a", "--nats-creds", e2e_path("absent")));
}

Test(joining, a_node_must_fit_the_cluster_and_its_folder)
{
    struct nats *nats = nats_start("");
    expect_refusal(1, "this one is alone", ARGS("--cluster", nats->url, "--node", "b", "--replicas", "3"));
    struct appliance *node = node_start(nats->url, "a", NULL), *single = appliance_start(NULL);
    expect_refusal(1, "--partitions " SITE_PARTITIONS,
                   ARGS("--cluster", nats->url, "--node", "b", "--partitions", "80"));
    expect_refusal(1, "--clock arrival", ARGS("--cluster", nats->url, "--node", "b", "--clock", "event"));
    expect_refusal(1, "a node named a is running", ARGS("--cluster", nats->url, "--node", "a"));
    cr_expect_eq(appliance_request(node, "POST", "/v1/rules?since=1h", "rule r onEvent T t getData *").status, 409);
    cr_expect_eq(appliance_request(node, "GET", "/v1/backup", NULL).status, 409);
    cr_expect_eq(appliance_ctl(node, ARGS("cluster", "forget", "a"), NULL).status, 1);
    cr_expect(json_is_false(e2e_at(appliance_get(single, "/v1/cluster"), "enabled")));
    appliance_stop(node);
    appliance_stop(single);
    cr_expect(strstr(refusal_with(node->data, 1, NULL), "belongs to a node"));
    cr_expect(strstr(refusal_with(node->data, 1, ARGS("--cluster", nats->url, "--node", "b")), "belongs to --node a"));
    cr_expect(
        strstr(refusal_with(single->data, 1, ARGS("--cluster", nats->url, "--node", "b")), "a single appliance's"));
}

static void make_certificate(const char *name)
{
    struct run run = e2e_run(ARGS("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                                  "-nodes", "-days", "2", "-subj", e2e_format("/CN=%s", name), "-addext",
                                  "subjectAltName=DNS:localhost,IP:127.0.0.1", "-keyout",
                                  e2e_path(e2e_format("%s.key", name)), "-out", e2e_path(e2e_format("%s.pem", name))),
                             NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
}

Test(joining, passwords_and_tls_are_checked_both_ways)
{
    make_certificate("server");
    make_certificate("client");
    const char *server = e2e_path("server.pem"), *client = e2e_path("client.pem"), *key = e2e_path("client.key");
    struct nats *nats =
        nats_start(e2e_format("authorization {user: trawl, password: sesame}\n"
                              "tls {cert_file: \"%s\", key_file: \"%s\", ca_file: \"%s\", verify: true}",
                              server, e2e_path("server.key"), client));
    const char *address = nats->url + strlen("nats://"), *url = e2e_format("tls://trawl:sesame@%s", address);
    const char *said = refusal_with(e2e_path("refused"), 1,
                                    ARGS("--cluster", e2e_format("tls://trawl:barley@%s", address), "--node", "a",
                                         "--nats-ca", server, "--nats-cert", client, "--nats-key", key));
    cr_expect(strcasestr(said, "authorization") && !strstr(said, "barley"), "%s", said);
    expect_refusal(
        1, "SSL", ARGS("--cluster", url, "--node", "a", "--nats-ca", client, "--nats-cert", client, "--nats-key", key));

    struct appliance *node = node_start(url, "a", ARGS("--nats-ca", server, "--nats-cert", client, "--nats-key", key));
    appliance_add_rules(node, "rule hot onEvent heat h getData h.value");
    post_events(node, "(heat 1)");
    await_notifications(node, "", 1);
    appliance_stop(node);
}

static void restart_with(struct nats *nats, const char *settings)
{
    process_stop(nats->process, SIGTERM);
    e2e_write(strrchr(nats->config, '/') + 1, settings);
    nats_restart(nats);
}

static bool health_is(struct appliance *node, long status, const char *word)
{
    struct reply reply = appliance_request(node, "GET", "/healthz", NULL);
    return reply.status == status && strcmp(e2e_string(reply.json, "status"), word) == 0;
}

Test(joining, a_node_that_nats_refused_says_so_and_comes_back)
{
    struct nats *nats = nats_start("authorization {user: trawl, password: sesame}");
    const char *right = e2e_read(nats->config),
               *url = e2e_format("nats://trawl:sesame@%s", nats->url + strlen("nats://"));
    const char *wrong = e2e_format("%.*sbarley}", (int)(strstr(right, "sesame") - right), right);
    struct appliance *a = node_start(url, "a", NULL), *b = node_start(url, "b", NULL);
    appliance_add_rules(a, "rule pair onEvent A a -> B b getData a.k where a.k == b.k within 1h");
    post_events(a, "{\"type\":\"A\",\"k\":1}");
    cr_assert(health_is(a, 200, "ok"));

    restart_with(nats, wrong);
    WAIT_UNTIL(strcasestr(appliance_request(a, "GET", "/v1/cluster", NULL).body, "authorization"));
    cr_assert(health_is(a, 503, "cluster_cut_off"));
    appliance_stop(b);
    appliance_restart(b); /* which is refused from the start */
    cr_assert(health_is(b, 503, "cluster_cut_off"));

    restart_with(nats, right);
    WAIT_UNTIL(health_is(a, 200, "ok") && health_is(b, 200, "ok"));
    await_settled(b, 2);
    post_events(b, "{\"type\":\"B\",\"k\":1}");
    await_notifications(a, "", 1);
}

Test(joining, a_newcomer_takes_only_its_share_and_starts_where_the_stream_does)
{
    const char *const *flags = ARGS("--retain-size", "1K");
    struct nats *nats = nats_start("");
    struct appliance *a = node_start(nats->url, "a", flags), *b = node_start(nats->url, "b", flags);
    json_t *before = e2e_at(await_settled(a, 2), "partitions");
    appliance_add_rules(a, "rule total onEvent T t getData count() as n within 1h groupBy t.k");
    struct buffer events = {0};
    for (int k = 0; k < 50; k++)
        buffer_printf(&events, "{\"type\":\"T\",\"k\":%d}\n", k);
    post_events(b, buffer_string(&events));
    WAIT_UNTIL(appliance_stat(a, "notifications_stored") == 50);
    WAIT_UNTIL(nats_sum(nats, "trawl_out", "state.first_seq") > 1);

    struct appliance *c = node_start(nats->url, "c", NULL);
    json_t *after = e2e_at(await_settled(c, 3), "partitions");
    size_t moved = 0;
    for (size_t i = 0; i < json_array_size(after); i++) {
        const char *owner = e2e_string(json_array_get(after, i), "owner");
        moved += strcmp(owner, "c") == 0;
        cr_expect(strcmp(owner, "c") == 0 || strcmp(owner, e2e_string(json_array_get(before, i), "owner")) == 0);
    }
    cr_assert_gt(moved, 0);
    post_events(c, buffer_string(&events));
    json_t *stored = await_notifications(c, "", 50);
    for (size_t i = 0; i < 50; i++)
        cr_expect_eq(e2e_integer(json_array_get(stored, i), "data.n"), 2);
    struct reply end = appliance_request(a, "GET", "/v1/notifications?from=now", NULL);
    cr_expect(strstr(end.headers, e2e_string(stored, "49.token")), "%s", end.headers);

    appliance_stop(b);
    await_settled(c, 2);
    cr_assert_eq(appliance_ctl(c, ARGS("cluster", "forget", "b"), NULL).status, 0);
    WAIT_UNTIL(json_array_size(e2e_at(appliance_get(a, "/v1/cluster"), "nodes")) == 2);
    buffer_free(&events);
}

Test(joining, a_node_keeps_out_of_a_new_cluster_with_its_name)
{
    struct nats *nats = nats_start("");
    struct appliance *old = node_start(nats->url, "a", NULL);
    appliance_add_rules(old, "rule hot onEvent heat h getData h.value");
    appliance_stop(old);
    process_stop(nats->process, SIGTERM);
    e2e_run(ARGS("rm", "-r", nats->store), NULL);
    nats_restart(nats);
    node_start(nats->url, "b", NULL);

    appliance_restart(old);
    appliance_send(old, "(heat 1)");
    WAIT_UNTIL(appliance_stat(old, "cluster_bytes_queued") > 0);
    cr_expect(strstr(e2e_string(appliance_get(old, "/v1/cluster"), "problem"), "another cluster of the same name"));
    appliance_stop(old);
    cr_expect_eq(nats_sum(nats, "trawl_in", "state.messages"), 0);
}
