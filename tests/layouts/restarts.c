/* A feed's sequence numbers across restarts of the real appliance. */
#include "storage/checkpoint.h"
#include "tests/cluster/site.h"
#include "tests/dataplane/traffic.h"
#include "tests/layouts/lines.h"

#include <signal.h>

static void stop_cleanly(struct appliance *trawl)
{
    appliance_stop(trawl);
    appliance_restart(trawl);
}

static void kill_trawld(struct appliance *trawl)
{
    appliance_kill(trawl);
    appliance_restart(trawl);
}

static void kill_dataplane(struct appliance *trawl)
{
    long long before = appliance_stat(trawl, "dataplane_restarts");
    kill(appliance_dataplane_pid(trawl), SIGKILL);
    WAIT_UNTIL(appliance_stat(trawl, "dataplane_restarts") > before);
}

/* A match that can be read is on disk, and so is its datagram. */
static void expect_ticks(struct appliance *trawl, size_t count, const char *expected)
{
    cr_assert_str_eq(column(await_matches(trawl, "each", count), "data.n"), expected);
}

static void begin_feed(struct lines lines, const char *rules)
{
    appliance_add_rules(lines.trawl, rules);
    deliver(lines.trawl, lines.a, ticks(1, 3));
    deliver(lines.trawl, lines.b, ticks(1, 2));
    deliver(lines.trawl, lines.a, ticks(5, 2));
    expect_ticks(lines.trawl, 5, "1 2 3 5 6 ");
}

static void go_on_with_feed(struct lines lines)
{
    long long missed = appliance_stat(lines.trawl, "sequence_missed");
    deliver(lines.trawl, lines.b, ticks(3, 1));
    deliver(lines.trawl, lines.b, ticks(4, 3));
    deliver(lines.trawl, lines.a, ticks(10, 1));
    expect_ticks(lines.trawl, 7, "1 2 3 5 6 4 10 ");
    cr_expect_eq(appliance_stat(lines.trawl, "sequence_missed") - missed, 3);
    cr_expect_eq(appliance_stat(lines.trawl, "sequence_restarts"), 0);
}

static void check_restarts(struct lines lines, const char *rules, void (*restart)(struct appliance *))
{
    begin_feed(lines, rules);
    restart(lines.trawl);
    go_on_with_feed(lines);
    restart(lines.trawl);
    /* The sender has started again, and its first messages were missed. */
    deliver(lines.trawl, lines.a, mold_packet("ONE", 3, 1, 100));
    deliver(lines.trawl, lines.b, mold_packet("ONE", 3, 2, 100));
    expect_ticks(lines.trawl, 9, "1 2 3 5 6 4 10 103 104 ");
    cr_expect_eq(appliance_stat(lines.trawl, "sequence_restarts"), 1);
    appliance_stop(lines.trawl);
}

Test(restarts, a_clean_stop_with_a_rule_that_has_state)
{
    check_restarts(start_lines("", NULL, NULL), MOLD_LAYOUT EACH_TICK COUNTER, stop_cleanly);
}

Test(restarts, trawld_is_killed)
{
    check_restarts(start_lines("", NULL, NULL), MOLD_LAYOUT EACH_TICK, kill_trawld);
}

Test(restarts, a_dataplane_with_two_lanes_is_killed)
{
    check_restarts(start_lines("", two_cpus(), "2"), MOLD_LAYOUT EACH_TICK, kill_dataplane);
}

static const char *listener(uint16_t port)
{
    return e2e_format("127.0.0.1:%u,format=feed", port);
}

Test(restarts, on_a_node_of_a_cluster)
{
    struct lines lines = {NULL, e2e_free_port(), e2e_free_port()};
    lines.trawl = node_start(nats_start("")->url, "a", ARGS("--udp", listener(lines.a), "--udp", listener(lines.b)));
    await_settled(lines.trawl, 1);
    check_restarts(lines, MOLD_LAYOUT EACH_TICK, stop_cleanly);
}

Test(restarts, listeners_may_change_or_be_absent_for_a_run)
{
    struct lines lines = start_lines("", NULL, NULL);
    struct appliance *trawl = lines.trawl;
    begin_feed(lines, MOLD_LAYOUT EACH_TICK);
    trawl->flags = (const char *const[]){NULL};
    kill_trawld(trawl);
    deliver(trawl, trawl->udp_port, TEXT("(heat 27)"));
    lines.b = e2e_free_port();
    trawl->flags = ARGS("--udp", "127.0.0.1:0", "--udp", listener(lines.b), "--udp", listener(lines.a));
    stop_cleanly(trawl);
    go_on_with_feed(lines);
    appliance_stop(trawl);
}

Test(restarts, each_datagram_is_followed_by_the_layout_that_it_met)
{
    struct lines lines = start_lines("", NULL, NULL);
    deliver(lines.trawl, lines.a, ticks(4, 20));
    begin_feed(lines, MOLD_LAYOUT EACH_TICK);
    const char *narrower = "layout feed bigEndian header 20 count u16 at 18 sequence u64 at 10 per message by text(10) "
                           "at 0 as seq length u16 prefix type text(1) at 0 message \"T\" Tick (n u8 at 4)";
    ctl(lines.trawl, ARGS("rule", "add", "--replace", e2e_write("second.rdl", narrower)));
    kill_trawld(lines.trawl);
    go_on_with_feed(lines);
    appliance_stop(lines.trawl);
}

Test(restarts, the_numbers_outlast_the_log)
{
    struct lines lines = {NULL, e2e_free_port(), e2e_free_port()};
    lines.trawl =
        appliance_start(ARGS("--udp", listener(lines.a), "--udp", listener(lines.b), "--retain-events", "1s"));
    begin_feed(lines, MOLD_LAYOUT EACH_TICK);
    WAIT_UNTIL(appliance_stat(lines.trawl, "log_messages_kept") == 0);
    kill_trawld(lines.trawl);
    go_on_with_feed(lines);
    appliance_stop(lines.trawl);
}

/* As in a store from a release that kept no numbers. */
Test(restarts, with_no_checkpoint_of_them_the_log_gives_the_numbers)
{
    struct lines lines = start_lines("", NULL, NULL);
    begin_feed(lines, MOLD_LAYOUT EACH_TICK);
    stop_cleanly(lines.trawl);
    appliance_stop(lines.trawl);
    struct error error;
    struct store *store = store_open(lines.trawl->data, &STORE_DEFAULT_OPTIONS, &error);
    cr_assert(store && feed_checkpoint_commit(store, &(struct checkpoint){LOG_CUT_START}, &error), "%s", error.message);
    store_close(store);
    appliance_restart(lines.trawl);
    go_on_with_feed(lines);
    appliance_stop(lines.trawl);
}
