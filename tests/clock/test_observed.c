/* Under the arrival clock, the real appliance fires an absence only on time that it observed. */
#include "tests/daemon/support.h"
#include "tests/dataplane/namespaces.h"
#include "tests/log/publisher.h"

#include <arpa/inet.h>
#include <signal.h>
#include <unistd.h>

#define WITHIN (2 * SECOND)
#define UNPAID "rule unpaid onEvent Order o -> not Payment p getData o.id where o.id == p.id within 2s\n"

static void sleep_until(nanos time)
{
    WAIT_UNTIL(clock_monotonic() > time);
}

/* The test's own steps must fit in the window. */
static void require_within(nanos start)
{
    if (clock_monotonic() - start > WITHIN * 3 / 4)
        cr_skip_test("the machine is too slow to pay an order in time");
}

/* A signal stops one thread after another. */
static bool is_stopped(pid_t pid)
{
    const char *command = e2e_format("! grep ^State /proc/%d/task/*/status | grep -v stopped", pid);
    return e2e_run(ARGS("sh", "-c", command), NULL).status == 0;
}

static bool has_gap(struct appliance *trawl)
{
    return json_object_get(e2e_at(appliance_notifications(trawl, ""), "0"), "gap");
}

Test(observed, a_backlog_is_matched_at_the_times_when_it_came_to_each_listener)
{
    uint16_t orders = e2e_free_port(), payments = e2e_free_port();
    struct appliance *trawl = appliance_start(
        ARGS("--udp", e2e_format("127.0.0.1:%u", payments), "--udp", e2e_format("127.0.0.1:%u", orders)));
    appliance_add_rules(trawl, UNPAID);
    pid_t dataplane = appliance_dataplane_pid(trawl);
    nanos start = clock_monotonic();
    publish(trawl, "(Order :id 1)");
    kill(dataplane, SIGSTOP);
    for (int id = 2; id < 100; id++)
        e2e_udp_send(orders, text_of(e2e_format("(Order :id %d)", id)));
    for (int id = 4; id < 100; id++)
        e2e_udp_send(payments, text_of(e2e_format("(Payment :id %d)", id)));
    e2e_udp_send(payments, TEXT("(Payment :id 1)"));
    e2e_udp_send(orders, TEXT("(Payment :id 2)"));
    require_within(start);
    sleep_until(clock_monotonic() + WITHIN + 100 * MILLISECOND);
    e2e_udp_send(payments, TEXT("(Payment :id 3)")); /* too late, though it is read with the others */
    kill(dataplane, SIGCONT);
    publish(trawl, "(Other)");
    cr_assert_str_eq(matches(trawl, ""), "unpaid=3");
    cr_assert_not(has_gap(trawl));
    appliance_stop(trawl);
}

Test(observed, time_in_which_a_publisher_waits_for_a_stalled_dataplane_does_not_count)
{
    for (int is_reliable = 0; is_reliable < 2; is_reliable++) {
        struct appliance *trawl = appliance_start(NULL);
        struct test_publisher publisher = publisher_of(trawl, 7);
        appliance_add_rules(trawl, UNPAID);
        pid_t dataplane = appliance_dataplane_pid(trawl);
        kill(dataplane, SIGSTOP);
        WAIT_UNTIL(is_stopped(dataplane));
        const char *orders = "(Order :id 1)\n(Order :id 2)";
        int request = is_reliable ? -1 : start_post(trawl, "/v1/events", orders);
        if (is_reliable)
            publisher_send(&publisher, 1, orders);
        sleep_until(clock_monotonic() + WITHIN + 200 * MILLISECOND);
        nanos start = clock_monotonic();
        kill(dataplane, SIGCONT);
        if (is_reliable)
            AWAIT_ACKNOWLEDGED(&publisher, 1);
        else
            read_until(request, "200 OK");
        publish(trawl, "(Payment :id 1)");
        require_within(start);
        WAIT_UNTIL(strstr(matches(trawl, ""), "unpaid=2"));
        cr_assert_str_eq(matches(trawl, ""), "unpaid=2");
        cr_assert_not(has_gap(trawl));
        appliance_stop(trawl);
    }
}

Test(observed, a_stall_of_a_port_with_no_time_stamps_puts_deadlines_off)
{
    struct network_pair pair = connect_namespaces(1);
    struct appliance *trawl = appliance_start(ARGS("--port", "af_packet:near0", "--udp", "10.77.0.2:7400"));
    struct sockaddr_in to = {AF_INET, htons(7400), {inet_addr("10.77.0.2")}};
    const struct text orders = TEXT("(Order :id 1)(Order :id 2)"), payment = TEXT("(Payment :id 1)");
    appliance_add_rules(trawl, UNPAID);
    pid_t dataplane = appliance_dataplane_pid(trawl);
    nanos start = clock_monotonic();
    sendto(pair.udp, orders.data, orders.length, 0, (struct sockaddr *)&to, sizeof to);
    WAIT_UNTIL(appliance_stat(trawl, "events_received") == 2);
    kill(dataplane, SIGSTOP);
    sendto(pair.udp, payment.data, payment.length, 0, (struct sockaddr *)&to, sizeof to);
    require_within(start);
    sleep_until(clock_monotonic() + WITHIN);
    kill(dataplane, SIGCONT);
    WAIT_UNTIL(strstr(matches(trawl, ""), "unpaid=2"));
    cr_assert_str_eq(matches(trawl, ""), "unpaid=2");
    appliance_stop(trawl);
}

Test(observed, time_with_the_link_down_does_not_count)
{
    connect_namespaces(1);
    struct appliance *trawl = appliance_start(ARGS("--port", "af_packet:near0", "--udp", "10.77.0.2:7400"));
    appliance_add_rules(trawl, UNPAID);
    nanos start = clock_monotonic();
    publish(trawl, "(Order :id 1)\n(Order :id 2)");
    shell("ip link set near0 down");
    require_within(start);
    sleep_until(clock_monotonic() + WITHIN);
    publish(trawl, "(Payment :id 1)");
    shell("ip link set near0 up");
    WAIT_UNTIL(strstr(matches(trawl, ""), "unpaid=2"));
    cr_assert_str_eq(matches(trawl, ""), "unpaid=2");
    cr_assert(has_gap(trawl));
    appliance_stop(trawl);
}

Test(observed, a_stall_of_trawld_waits_for_events_over_http)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, UNPAID);
    nanos start = clock_monotonic();
    publish(trawl, "(Order :id 1)\n(Order :id 2)");
    kill(trawl->process->pid, SIGSTOP);
    int payment = start_post(trawl, "/v1/events", "(Payment :id 1)");
    require_within(start - SECOND / 2); /* it takes that long to notice */
    sleep_until(clock_monotonic() + WITHIN);
    kill(trawl->process->pid, SIGCONT);
    read_until(payment, "200 OK");
    WAIT_UNTIL(strstr(matches(trawl, ""), "unpaid=2"));
    cr_assert_str_eq(matches(trawl, ""), "unpaid=2");
    appliance_stop(trawl);
}

Test(observed, a_sensor_that_comes_back_with_the_appliance_is_not_dead)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "rule dead onEvent Beat a -> not Beat b getData a.id where a.id == b.id within 2s");
    nanos start = clock_monotonic();
    publish(trawl, "(Beat :id 1)\n(Beat :id 2)");
    appliance_kill(trawl);
    require_within(start);
    sleep_until(clock_monotonic() + WITHIN);
    start = clock_monotonic();
    appliance_restart(trawl);
    appliance_kill(trawl); /* the next recovery has the first outage from the log */
    appliance_restart(trawl);
    appliance_send(trawl, "(Beat :id 1)");
    require_within(start);
    WAIT_UNTIL(strstr(matches(trawl, ""), "dead=1"));
    cr_assert_str_eq(matches(trawl, ""), "dead=2 dead=1");
    cr_assert_str_eq(e2e_string(appliance_notifications(trawl, ""), "1.events.0"), "0.3.0.1.0", "outages take no id");
    cr_assert(has_gap(trawl));
    cr_assert_null(json_object_get(e2e_at(appliance_notifications(trawl, ""), "1"), "gap"));
    json_t *again =
        e2e_json_lines(appliance_ctl(trawl, ARGS("history", "--rule", "-"),
                                     "rule dead onEvent Beat a -> not Beat b getData a.id where a.id == b.id within 2s")
                           .out);
    cr_assert_eq(json_array_size(again), 2);
    cr_assert_str_eq(e2e_string(again, "0.time"), e2e_string(appliance_notifications(trawl, ""), "0.time"));
    appliance_stop(trawl);
}

Test(observed, an_absence_over_counted_drops_has_a_gap)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, UNPAID);
    long long room = e2e_integer(appliance_get(trawl, "/v1/flow"), "window_bytes") * 2;
    const char *noise = e2e_format("(Noise %60000d)", 1);
    pid_t dataplane = appliance_dataplane_pid(trawl);
    publish(trawl, "(Order :id 1)");
    kill(dataplane, SIGSTOP);
    for (long long sent = 0; sent < 2 * room; sent += 60000)
        appliance_send(trawl, noise);
    kill(dataplane, SIGCONT);
    WAIT_UNTIL(strstr(matches(trawl, ""), "unpaid=1"));
    cr_assert_gt(appliance_stat(trawl, "drops.port_overflow"), 0);
    cr_assert(has_gap(trawl));
    appliance_stop(trawl);
}

Test(observed, a_match_of_reliable_events_that_is_made_again_keeps_its_id)
{
    struct appliance *trawl = appliance_start(NULL);
    uint16_t port;
    int subscriber = e2e_udp_open(&port);
    appliance_add_rules(trawl, "rule pair onEvent A a -> B b getData a.n as n within 1h");
    appliance_request(trawl, "POST", "/v1/subscriptions",
                      e2e_format("{\"rule\":\"pair\",\"to\":\"udp://127.0.0.1:%u\"}", port));
    struct test_publisher publisher = publisher_of(trawl, 7);
    publisher_send(&publisher, 1, "(A :n 1)(A :n 2)");
    AWAIT_ACKNOWLEDGED(&publisher, 1);

    pid_t dataplane = appliance_dataplane_pid(trawl);
    const char *ids[2][2], *events[2];
    for (int run = 0; run < 2; run++) {
        if (!run)
            kill(trawl->process->pid, SIGSTOP); /* so that the match is sent, and never stored */
        publisher_send(&publisher, 2, "(B)");
        for (int i = 0; i < 2; i++) {
            json_t *match = e2e_at(e2e_json_lines(e2e_udp_receive(subscriber).data), "0");
            ids[run][e2e_integer(match, "data.n") - 1] = e2e_string(match, "id");
            events[run] = e2e_string(match, "events.1");
        }
        if (!run) {
            appliance_kill_unasked(trawl, dataplane);
            appliance_restart(trawl);
        }
    }
    cr_assert_str_neq(events[0], events[1]);
    cr_assert_str_eq(ids[0][0], ids[1][0]);
    cr_assert_str_eq(ids[0][1], ids[1][1]);
    cr_assert_str_neq(ids[0][0], ids[0][1]);
    appliance_stop(trawl);
}
