/* A real trawld on a disk that stalls, fails or fills. */
#include "tests/dataplane/traffic.h"
#include "tests/e2e/disk.h"
#include "tests/log/disk.h"
#include "tests/log/publisher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static int subscribe_by_udp(struct appliance *trawl)
{
    uint16_t port;
    int subscriber = e2e_udp_open(&port);
    subscribe(trawl, "hot", "127.0.0.1", port, "json");
    return subscriber;
}

static void expect_live_match(struct appliance *trawl, int subscriber, int value)
{
    appliance_send(trawl, e2e_format("(heat %d)", value));
    while (!strstr(e2e_udp_receive(subscriber).data, e2e_format("\"h.value\":%d", value)))
        continue;
}

Test(disk, no_acknowledgement_precedes_its_sync)
{
    struct appliance *trawl = start_on_slow_disk(NULL);
    struct test_publisher publisher = publisher_of(trawl, 7);
    e2e_write("stall", "");
    publisher_send(&publisher, 1, "(heat 31)");
    int events = start_post(trawl, "/v1/events", "(cold 1)");
    int agent = start_post(trawl, "/acc", "(inform :content \"((cold 2))\")");
    WAIT_UNTIL(is_stalled() && appliance_stat(trawl, "events_received") == 3);
    WAIT_UNTIL(publisher_ask(&publisher).received == 1);
    /* Each round trip gives a wrong answer time to come. */
    for (int i = 0; i < 50; i++) {
        publisher_send(&publisher, 1, "(heat 31)");
        cr_assert_eq(publisher_poll(&publisher).acknowledged, 0);
        cr_assert_eq(appliance_stat(trawl, "events_logged"), 0);
        cr_assert_eq(poll((struct pollfd[]){{events, POLLIN}, {agent, POLLIN}}, 2, 0), 0);
    }
    unlink(e2e_path("stall"));
    AWAIT_ACKNOWLEDGED(&publisher, 1);
    ASSERT_HAS(read_until(events, "\r\n"), " 200 ");
    ASSERT_HAS(read_until(agent, "\r\n"), " 200 ");
    cr_assert_str_eq(matches(trawl, ""), "hot=31");
    appliance_stop(trawl);
}

Test(disk, time_in_which_a_publisher_waits_for_a_sync_does_not_count)
{
    struct appliance *trawl = start_on_slow_disk(NULL);
    appliance_add_rules(trawl,
                        "rule unpaid onEvent Order o -> not Payment p getData o.id where o.id == p.id within 2s");
    e2e_write("stall", "");
    int orders = start_post(trawl, "/v1/events", "(Order :id 1)\n(Order :id 2)");
    WAIT_UNTIL(is_stalled() && appliance_stat(trawl, "events_received") == 2);
    nanos resumed = clock_monotonic() + 2200 * MILLISECOND;
    WAIT_UNTIL(clock_monotonic() > resumed);
    unlink(e2e_path("stall"));
    ASSERT_HAS(read_until(orders, "\r\n"), " 200 ");
    publish(trawl, "(Payment :id 1)");
    if (clock_monotonic() - resumed > 3 * SECOND / 2)
        cr_skip_test("the machine is too slow to pay an order in time");
    WAIT_UNTIL(strstr(matches(trawl, ""), "unpaid=2"));
    cr_assert_str_eq(matches(trawl, ""), "unpaid=2");
    appliance_stop(trawl);
}

Test(disk, a_failed_sync_is_never_acknowledged)
{
    struct appliance *trawl = start_on_slow_disk(NULL);
    int subscriber = subscribe_by_udp(trawl);
    struct test_publisher publisher = publisher_of(trawl, 7);
    e2e_write("fail", "");
    publisher_send(&publisher, 1, "(heat 31)");
    WAIT_UNTIL(publisher_ask(&publisher).refusal == RELIABLE_STORE_FAILED);
    unlink(e2e_path("fail"));
    expect_failure(post_lines(trawl, "(heat 50)"), 500, "the events were not taken");
    expect_live_match(trawl, subscriber, 60);
    cr_assert_eq(publisher_ask(&publisher).acknowledged, 0);

    appliance_kill(trawl);
    appliance_restart(trawl);
    publisher_send(&publisher, 1, "(heat 31)");
    AWAIT_ACKNOWLEDGED(&publisher, 1);
    cr_assert_str_eq(matches(trawl, ""), "hot=31");
    appliance_stop(trawl);
}

Test(disk, a_stalled_disk_stops_logging_but_not_matching)
{
    struct appliance *trawl = start_on_slow_disk(NULL);
    int subscriber = subscribe_by_udp(trawl);
    struct test_publisher publisher = publisher_of(trawl, 7);
    e2e_write("stall", "");
    const char *bulk = e2e_format("(cold 1)%*s", 60000, "");
    for (int round = 0; round < 2000 && !publisher.status.refusal; round++) {
        appliance_send(trawl, bulk);
        appliance_send(trawl, bulk);
        expect_live_match(trawl, subscriber, 100 + round);
        publisher_ask(&publisher);
    }
    cr_assert_eq(publisher.status.refusal, RELIABLE_BUSY);
    expect_live_match(trawl, subscriber, 50);
    cr_assert_gt(appliance_stat(trawl, "drops.not_logged"), 0);

    unlink(e2e_path("stall"));
    publish(trawl, "(cold 2)");
    WAIT_UNTIL(!publisher_ask(&publisher).refusal);
    cr_assert_eq(appliance_stat(trawl, "events_logged") + appliance_stat(trawl, "drops.not_logged"),
                 appliance_stat(trawl, "events_received"));
    ASSERT_HAS(matches(trawl, ""), "hot=50");
    appliance_stop(trawl);
}

Test(disk, a_full_disk_refuses_and_then_recovers)
{
    const char *disk = mount_small_disk();
    struct appliance *trawl = start_on_slow_disk(ARGS("--data", disk, "--disk-reserve", "128M"));
    int subscriber = subscribe_by_udp(trawl);
    struct test_publisher publisher = publisher_of(trawl, 7);

    /* The second message has been matched, but not written, when the disk fills. */
    e2e_write("stall", "");
    publisher_send(&publisher, 1, "(heat 31)");
    WAIT_UNTIL(is_stalled());
    publisher_send(&publisher, 2, "(heat 32)");
    WAIT_UNTIL(publisher_ask(&publisher).received == 2);
    leave_free(disk, 4 * MIB); /* less than even an awaited cut may use */
    unlink(e2e_path("stall"));
    WAIT_UNTIL(publisher_ask(&publisher).refusal == RELIABLE_DISK_FULL);
    publisher_send(&publisher, 3, "(heat 33)");
    expect_live_match(trawl, subscriber, 60);
    WAIT_UNTIL(appliance_stat(trawl, "notifications_held") >= 2);
    cr_assert(publisher_ask(&publisher).acknowledged < 2 && publisher.status.received == 2);

    unlink(e2e_format("%s/filler", disk));
    WAIT_UNTIL(publisher_ask(&publisher).acknowledged == 2 && !publisher.status.refusal);
    /* The acknowledgement can come a moment before messages are taken again, so this resends as a real publisher does.
     */
    WAIT_UNTIL((publisher_send(&publisher, 3, "(heat 33)"), publisher_poll(&publisher).acknowledged == 3));
    cr_assert_str_eq(matches(trawl, ""), "hot=31 hot=32 hot=60 hot=33");
    appliance_stop(trawl);
}

Test(disk, state_outlasts_a_crash_on_a_full_disk)
{
    const char *disk = mount_small_disk();
    struct appliance *trawl = appliance_start(ARGS("--data", disk, "--disk-reserve", "128M"));
    appliance_add_rules(trawl, "rule pair onEvent A a -> B b getData a.value within 1h");
    publish(trawl, "(A 1)");
    /* This leaves less than the reserve, in which the checkpoint at each start must make do. */
    leave_free(disk, 16 * MIB);
    for (int crash = 0; crash < 2; crash++) {
        appliance_kill(trawl);
        appliance_restart(trawl);
        cr_assert_eq(e2e_integer(list_rules(trawl), "0.held"), 1);
        expect_failure(post_lines(trawl, "(A 2)"), 507, "disk");
    }
    unlink(e2e_format("%s/filler", disk));
    WAIT_UNTIL(post_lines(trawl, "(A 3)").status == 200);
    appliance_kill(trawl);
    appliance_restart(trawl);
    publish(trawl, "(B)");
    cr_assert_str_eq(matches(trawl, ""), "pair=3 pair=1");
    appliance_stop(trawl);
}

#define UNPAID_RULE "rule unpaid onEvent Order o -> not Payment p getData o.value where p.value == o.value within 1h"

/* Two orders are acknowledged, and then the disk fills. */
static struct appliance *start_with_orders(const char *disk, const char *flag)
{
    struct appliance *trawl =
        appliance_start(ARGS("--data", disk, "--disk-reserve", "128M", "--clock", "event", "--lateness", "0s", flag));
    appliance_add_rules(trawl, UNPAID_RULE
                        "\nrule bulk onEvent Bulk b getData b.text\nrule rare onEvent Rare r getData r.value");
    publish(trawl,
            "{\"type\":\"Order\",\"ts\":1000000000,\"value\":1}\n{\"type\":\"Order\",\"ts\":1000000001,\"value\":2}");
    leave_free(disk, 100 * MIB);
    WAIT_UNTIL(appliance_request(trawl, "GET", "/healthz", NULL).status == 503);
    return trawl;
}

#define RARE_AND_LATE "{\"type\":\"Rare\",\"ts\":1000009000,\"value\":3}"

static void expect_deadlines_to_wait_for_room(const char *flag)
{
    const char *disk = mount_small_disk();
    struct appliance *trawl = start_with_orders(disk, flag);
    appliance_send(trawl, RARE_AND_LATE);
    WAIT_UNTIL(appliance_stat(trawl, "notifications_held") == 3);
    cr_assert_str_eq(matches(trawl, ""), "");
    unlink(e2e_format("%s/filler", disk));
    WAIT_UNTIL(appliance_stat(trawl, "notifications_stored") == 3);
    cr_assert_str_eq(matches(trawl, ""), "unpaid=1 unpaid=2 rare=3");
    cr_assert(appliance_stat(trawl, "notifications_held") == 0 && appliance_stat(trawl, "drops.disk_full") == 0);
    appliance_stop(trawl);
}

Test(disk, deadlines_wait_for_room)
{
    expect_deadlines_to_wait_for_room(NULL);
}

Test(disk, deadlines_wait_for_room_without_the_event_log)
{
    expect_deadlines_to_wait_for_room("--no-event-log");
}

Test(disk, held_deadlines_are_made_again_after_a_crash)
{
    const char *disk = mount_small_disk();
    struct appliance *trawl = start_with_orders(disk, NULL);
    appliance_send(trawl, RARE_AND_LATE);
    WAIT_UNTIL(appliance_stat(trawl, "notifications_held") == 3);
    appliance_kill(trawl);
    unlink(e2e_format("%s/filler", disk));
    appliance_restart(trawl);
    publish(trawl, RARE_AND_LATE);
    cr_assert_str_eq(matches(trawl, ""), "unpaid=1 unpaid=2 rare=3");
    appliance_stop(trawl);
}

Test(disk, past_the_bound_only_a_noisy_rule_loses_matches)
{
    const char *disk = mount_small_disk();
    struct appliance *trawl = start_with_orders(disk, NULL);
    /* Enough orders that their matches are more than any rule's share. */
    unlink(e2e_format("%s/filler", disk));
    const char *order = e2e_format("{\"type\":\"Order\",\"ts\":1000000002,\"value\":\"%050000d\"}", 0);
    for (int i = 0; i < 4; i++)
        WAIT_UNTIL(post_lines(trawl, order).status == 200);
    leave_free(disk, 100 * MIB);
    const char *bulk = e2e_format("{\"type\":\"Bulk\",\"ts\":1000000002,\"text\":\"%060000d\"}", 0);
    long long sent = 0;
    while (!appliance_stat(trawl, "drops.disk_full")) {
        cr_assert_lt(sent, 2000);
        for (int i = 0; i < 3; i++, sent++)
            appliance_send(trawl, bulk);
        WAIT_UNTIL(appliance_stat(trawl, "notifications") == sent);
    }
    long long dropped = appliance_stat(trawl, "drops.disk_full");
    cr_assert_gt((sent - dropped) * 60000, 60 * (long long)MIB);
    appliance_send(trawl, RARE_AND_LATE);
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == sent + 7);
    cr_assert_eq(appliance_stat(trawl, "drops.disk_full"), dropped);

    cr_assert_eq(mount("none", disk, "tmpfs", MS_REMOUNT, "size=600M"), 0);
    WAIT_UNTIL(appliance_stat(trawl, "notifications_stored") == sent + 7 - dropped);
    cr_assert_eq(json_array_size(appliance_notifications(trawl, "rule=unpaid")), 6);
    cr_assert_str_eq(matches(trawl, "rule=rare"), "rare=3");

    WAIT_UNTIL(strstr(appliance_request(trawl, "GET", "/healthz", NULL).body, "rules_flagged"));
    json_t *limits = e2e_at(appliance_get(trawl, "/v1/rules/bulk"), "limits");
    cr_assert_str_eq(e2e_string(limits, "0.limit"), "disk");
    cr_assert_eq(e2e_integer(limits, "0.count"), dropped);
    cr_assert_eq(json_array_size(e2e_at(appliance_get(trawl, "/v1/rules/rare"), "limits")), 0);
    appliance_stop(trawl);
}

Test(disk, past_the_second_bound_input_waits_and_no_deadline_is_lost)
{
    enum {
        RULES = 40,
        ORDERS = 100,
        BYTES = 50000
    };
    const char *disk = mount_small_disk(), *rules = "";
    struct appliance *trawl =
        appliance_start(ARGS("--data", disk, "--disk-reserve", "128M", "--clock", "event", "--lateness", "0s"));
    for (int i = 0; i < RULES; i++)
        rules = e2e_format("%srule r%d onEvent Order o -> not Payment p getData o.value within 1h\n", rules, i);
    appliance_add_rules(trawl, rules);
    for (int i = 0; i < ORDERS; i++)
        publish(trawl, e2e_format("(Order :ts %d :value \"%0*d\")", 1000000000 + i, BYTES, 0));
    leave_free(disk, 100 * MIB);
    WAIT_UNTIL(appliance_request(trawl, "GET", "/healthz", NULL).status == 503);
    /* Each tick fires the deadlines of one order. They go singly up to the bound, since a commit is held whole. */
    bool is_read = true;
    for (long long i = 1; i <= ORDERS; i++) {
        appliance_send(trawl, e2e_format("(Tick :ts %lld)", 1000003600 + i));
        bool may_pause = (size_t)i * RULES * BYTES > 120 * MIB;
        nanos until = may_pause ? clock_monotonic() + SECOND / 2 : NANOS_MAX;
        if (is_read)
            WAIT_UNTIL((is_read = appliance_stat(trawl, "notifications_held") == i * RULES) ||
                       clock_monotonic() > until);
    }
    WAIT_UNTIL(appliance_stat(trawl, "input_pauses") > 0);
    cr_assert_lt(appliance_stat(trawl, "notifications_held"), (long long)RULES * ORDERS);

    cr_assert_eq(mount("none", disk, "tmpfs", MS_REMOUNT, "size=800M"), 0);
    WAIT_UNTIL(appliance_stat(trawl, "notifications_stored") == (long long)RULES * ORDERS);
    cr_assert(appliance_stat(trawl, "drops.disk_full") == 0 && appliance_stat(trawl, "dataplane_restarts") == 0);
    appliance_stop(trawl);
}

Test(disk, the_reserve_refuses_from_the_start)
{
    struct appliance *trawl = appliance_start(ARGS("--disk-reserve", "100000000G"));
    struct test_publisher publisher = publisher_of(trawl, 7);
    publisher_send(&publisher, 1, "(heat 31)");
    WAIT_UNTIL(publisher_poll(&publisher).refusal == RELIABLE_DISK_FULL);
    cr_assert_eq(appliance_stat(trawl, "events_received"), 0);
    appliance_stop(trawl);
}

/* Order 1 is paid while the disk is full, and order 2 never is. */
static struct appliance *start_with_unlogged_payment(const char *disk)
{
    struct appliance *trawl = start_with_orders(disk, NULL);
    WAIT_UNTIL((appliance_send(trawl, "(Tick :ts 1000000001)"), appliance_stat(trawl, "drops.not_logged") > 0));
    appliance_send(trawl, "(Payment :ts 1000000002 :value 1)");
    WAIT_UNTIL(e2e_integer(appliance_get(trawl, "/v1/rules/unpaid"), "held") == 1);
    WAIT_UNTIL(strstr(process_err(trawl->process), "the event log has a gap"));
    return trawl;
}

static void expect_unpaid_after_restart(struct appliance *trawl, const char *expected, bool gap)
{
    appliance_restart(trawl);
    WAIT_UNTIL(post_lines(trawl, "(Tick :ts 1000009000)").status == 200);
    cr_assert_str_eq(matches(trawl, ""), expected);
    json_t *found = appliance_notifications(trawl, "");
    for (size_t i = 0; gap && i < json_array_size(found); i++)
        cr_assert(json_is_true(json_object_get(json_array_get(found, i), "gap")));
    cr_assert_eq(strstr(process_err(trawl->process), "were not logged") != NULL, gap);

    /* The log lacks the payment either way. */
    struct run history = appliance_ctl(trawl, ARGS("history", "--rule", "-"), UNPAID_RULE);
    ASSERT_HAS(history.err, "were not logged");
    cr_assert(json_is_true(e2e_at(e2e_json_lines(history.out), "0.gap")));
    appliance_stop(trawl);
}

Test(disk, unlogged_events_are_in_a_checkpoint_once_there_is_room)
{
    const char *disk = mount_small_disk();
    struct appliance *trawl = start_with_unlogged_payment(disk);
    unlink(e2e_format("%s/filler", disk));
    WAIT_UNTIL(strstr(process_err(trawl->process), "has been saved whole"));
    appliance_kill(trawl);
    expect_unpaid_after_restart(trawl, "unpaid=2", false);
}

Test(disk, unlogged_events_outlast_a_clean_stop_on_a_full_disk)
{
    const char *disk = mount_small_disk();
    struct appliance *trawl = start_with_unlogged_payment(disk);
    appliance_stop(trawl);
    unlink(e2e_format("%s/filler", disk));
    expect_unpaid_after_restart(trawl, "unpaid=2", false);
}

Test(disk, a_crash_on_a_full_disk_marks_what_unlogged_events_may_have_changed)
{
    const char *disk = mount_small_disk();
    struct appliance *trawl = start_with_unlogged_payment(disk);
    appliance_kill(trawl);
    unlink(e2e_format("%s/filler", disk));
    expect_unpaid_after_restart(trawl, "unpaid=1 unpaid=2", true);
}
