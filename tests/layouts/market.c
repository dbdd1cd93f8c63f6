/* examples/market/rules.rdl, fed by examples/market/send. */
#include "tests/dataplane/namespaces.h"

static const char rules[] = TRAWL_SOURCE_DIR "/examples/market/rules.rdl";
static const char generator[] = TRAWL_SOURCE_DIR "/examples/market/send";

static json_t *succeeded(struct run run)
{
    cr_assert_eq(run.status, 0, "%s", run.err);
    return e2e_json_lines(run.out);
}

static long long data_integer(json_t *match, const char *name)
{
    return json_integer_value(json_object_get(e2e_at(match, "data"), name));
}

static void expect_heavy_cancels(json_t *matches, json_t *planted)
{
    cr_assert_eq(json_array_size(matches), 1);
    cr_expect_eq(data_integer(json_array_get(matches, 0), "m.locate"), e2e_integer(planted, "0.mostly_cancelled"));
    cr_expect_eq(e2e_integer(matches, "0.data.cancels"), 20);
}

Test(market, over_multicast_on_af_xdp)
{
    struct network_pair pair = connect_namespaces(1);
    struct appliance *trawl =
        appliance_start(ARGS("--port", "af_xdp:near0", "--udp", "239.1.1.1:31001,format=itch", "--udp",
                             "239.1.1.2:31001,format=itch", "--udp", "239.1.1.3:31003,format=bbo"));
    appliance_add_rules(trawl, e2e_read(rules));
    enter(pair.far);
    struct run generated = e2e_run(
        ARGS(generator, "--a", "239.1.1.1:31001", "--b", "239.1.1.2:31001", "--quotes", "239.1.1.3:31003"), NULL);
    enter(pair.near);
    json_t *planted = succeeded(generated), *trades = e2e_at(planted, "0.trades_outside");
    WAIT_UNTIL(appliance_stat(trawl, "events_received") + appliance_stat(trawl, "messages_ignored") ==
               e2e_integer(planted, "0.messages") + e2e_integer(planted, "0.quotes"));
    WAIT_UNTIL(appliance_stat(trawl, "notifications_stored") == appliance_stat(trawl, "notifications"));

    json_t *outside = appliance_notifications(trawl, "rule=outside_quote");
    cr_assert(json_array_size(trades) > 0 && json_array_size(outside) == json_array_size(trades));
    for (size_t i = 0; i < json_array_size(trades); i++)
        cr_expect_eq(data_integer(json_array_get(outside, i), "t.match"),
                     json_integer_value(json_array_get(trades, i)));
    expect_heavy_cancels(appliance_notifications(trawl, "rule=cancel_to_trade"), planted);
    cr_expect(appliance_stat(trawl, "sequence_duplicates") > 0 && appliance_stat(trawl, "sequence_gaps") > 0);
    cr_expect_eq(appliance_stat(trawl, "sequence_recovered"), appliance_stat(trawl, "sequence_missed"));
    cr_expect_eq(appliance_stat(trawl, "events_rejected"), 0);
    appliance_stop(trawl);
}

Test(market, from_a_capture)
{
    const char *trawlctl = e2e_program("trawlctl"), *capture = e2e_path("day.pcap");
    json_t *planted = succeeded(e2e_run(ARGS(generator, "--pcap", capture, "--b", "127.0.0.2:31001"), NULL));
    struct run run =
        e2e_run(ARGS(trawlctl, "run", rules, capture, "--format", "itch", "--capture-port", "31001"), NULL);
    expect_heavy_cancels(succeeded(run), planted);
    cr_expect(strstr(run.err, "had come already") && !strstr(run.err, "never came"), "%s", run.err);
    json_t *decoded = succeeded(e2e_run(
        ARGS(trawlctl, "decode", capture, "--rules", rules, "--format", "bbo", "--capture-port", "31003"), NULL));
    cr_expect_str_eq(e2e_string(decoded, "0.events.1.stock"), "GLOBEX");
    run = e2e_run(ARGS(trawlctl, "run", rules, capture, "--format", "ich"), NULL);
    cr_expect(run.status == 1 && strstr(run.err, "'ich' is neither"), "%s", run.err);
    run = e2e_run(ARGS(trawlctl, "run", rules, e2e_write("notes.txt", e2e_read(rules)), "--format", "itch"), NULL);
    cr_expect(run.status == 1 && strstr(run.err, "not a pcap"), "%s", run.err);

    struct appliance *trawl = appliance_start(ARGS("--udp", e2e_format("127.0.0.1:%u,format=itch", e2e_free_port())));
    appliance_add_rules(trawl, e2e_read(rules));
    json_t *sent =
        succeeded(appliance_ctl(trawl, ARGS("publish", capture, "--format", "itch", "--capture-port", "31001"), NULL));
    cr_expect_eq(e2e_integer(sent, "0.published") + 1, e2e_integer(planted, "0.messages"));
    cr_expect_eq(appliance_stat(trawl, "events_received"), e2e_integer(sent, "0.published"));
    cr_expect_eq(appliance_stat(trawl, "sequence_recovered"), appliance_stat(trawl, "sequence_missed"));
    WAIT_UNTIL(appliance_stat(trawl, "notifications_stored") == 1);
    expect_heavy_cancels(appliance_notifications(trawl, ""), planted);
    appliance_stop(trawl);
}
