/* Starting, stopping and crashing. */
#include "tests/daemon/support.h"
#include "tests/e2e/disk.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static struct run run_trawld(const char *data, uint16_t http, uint16_t udp)
{
    return e2e_run(ARGS(e2e_program("trawld"), "--data", data, "--http", e2e_format("127.0.0.1:%u", http), "--udp",
                        e2e_format("127.0.0.1:%u", udp)),
                   NULL);
}

Test(lifecycle, help_version_and_wrong_usage)
{
    struct run run = e2e_run(ARGS(e2e_program("trawld"), "--help"), NULL);
    cr_assert_eq(run.status, 0);
    ASSERT_HAS(run.out, "Examples:");
    cr_assert_str_eq(e2e_run(ARGS(e2e_program("trawld"), "--version"), NULL).out, "trawld " TRAWL_VERSION "\n");
    run = e2e_run(ARGS(e2e_program("trawld"), "--nonsense"), NULL);
    cr_assert(run.status == 2 && !*run.out);
}

Test(lifecycle, what_is_taken_ends_start_up_with_the_reason)
{
    struct appliance *trawl = appliance_start(NULL);
    struct run runs[] = {run_trawld(trawl->data, e2e_free_port(), e2e_free_port()),
                         run_trawld(e2e_path("second"), trawl->http_port, e2e_free_port()),
                         run_trawld(e2e_path("second"), e2e_free_port(), trawl->udp_port)};
    const char *reasons[] = {"in use by another trawld", "--http", "--udp"};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        cr_assert(runs[i].status == 1 && !*runs[i].out, "%d %s", runs[i].status, runs[i].err);
        ASSERT_HAS(runs[i].err, reasons[i]);
    }
    appliance_stop(trawl);
}

static int subscribe_udp(struct appliance *trawl)
{
    uint16_t port;
    int subscriber = e2e_udp_open(&port);
    const char *body = e2e_format("{\"rule\":\"hot\",\"to\":\"udp://127.0.0.1:%u\"}", port);
    cr_assert_eq(appliance_request(trawl, "POST", "/v1/subscriptions", body).status, 201);
    return subscriber;
}

Test(lifecycle, everything_is_back_after_trawld_is_killed)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl,
                        "event HeatEvent as heat (value number)\n" HOT_RULE "rule gone onEvent heat h getData *");
    cr_assert_eq(appliance_request(trawl, "DELETE", "/v1/rules/gone", NULL).status, 200);
    int subscriber = subscribe_udp(trawl);
    publish(trawl, "(heat 27)");
    ASSERT_HAS(e2e_udp_receive(subscriber).data, "\"h.value\":27");
    json_t *before = appliance_notifications(trawl, "");

    appliance_kill(trawl);
    appliance_restart(trawl);
    appliance_send(trawl, "(heat 28)");
    ASSERT_HAS(e2e_udp_receive(subscriber).data, "\"h.value\":28");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == 1);
    json_t *after = appliance_notifications(trawl, "");
    cr_assert(json_equal(e2e_at(before, "0"), e2e_at(after, "0")));
    cr_assert_str_neq(e2e_string(after, "0.events.0"), e2e_string(after, "1.events.0"));
    cr_assert_str_eq(matches(trawl, e2e_format("from=%s", e2e_string(before, "0.token"))), "hot=28");
    cr_assert_str_eq(e2e_string(appliance_get(trawl, "/v1/types/heat"), "name"), "HeatEvent");
    appliance_add_rules(trawl, "rule next onEvent heat h getData *");
    cr_assert_eq(json_array_size(list_rules(trawl)), 2);
    cr_assert_eq(e2e_integer(list_rules(trawl), "1.id"), 3, "ids are never used again");
    appliance_stop(trawl);
}

Test(lifecycle, a_killed_dataplane_comes_back_and_counters_add_up)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT_RULE);
    int subscriber = subscribe_udp(trawl);
    for (int round = 1; round <= 2; round++) {
        publish(trawl, "(heat 30)");
        ASSERT_HAS(e2e_udp_receive(subscriber).data, "\"h.value\":30");
        pid_t dataplane = appliance_dataplane_pid(trawl);
        cr_assert_eq(getpgid(dataplane), trawl->process->pid);
        kill(dataplane, SIGKILL);
        WAIT_UNTIL(appliance_stat(trawl, "dataplane_restarts") == round);
    }
    publish(trawl, "(heat 31)");
    ASSERT_HAS(e2e_udp_receive(subscriber).data, "\"h.value\":31");
    cr_assert(appliance_stat(trawl, "events_received") == 3 && appliance_stat(trawl, "notifications") == 3);
    cr_assert_str_eq(matches(trawl, ""), "hot=30 hot=30 hot=31");
    ASSERT_HAS(process_err(trawl->process), "killed by signal 9");
    appliance_stop(trawl);
}

Test(lifecycle, a_hung_dataplane_is_replaced_even_while_a_change_waits_for_it)
{
    struct appliance *trawl = appliance_start(ARGS("--watchdog", "2s"));
    appliance_add_rules(trawl, HOT_RULE);
    WAIT_UNTIL(appliance_stat(trawl, "uptime_s") >= 4);
    cr_assert_eq(appliance_stat(trawl, "dataplane_restarts"), 0, "an idle dataplane has not hung");
    kill(appliance_dataplane_pid(trawl), SIGSTOP);
    cr_assert_eq(appliance_request(trawl, "POST", "/v1/rules", "rule r onEvent T t getData *").status, 503);
    WAIT_UNTIL(appliance_stat(trawl, "dataplane_restarts") == 1);
    publish(trawl, "(heat 31)");
    cr_assert_str_eq(matches(trawl, ""), "hot=31");
    ASSERT_HAS(process_err(trawl->process), "--watchdog");
    appliance_stop(trawl);
}

Test(lifecycle, interrupting_the_whole_group_stores_what_was_matched)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT_RULE);
    int subscriber = subscribe_udp(trawl);
    appliance_send(trawl, "(heat 40)");
    e2e_udp_receive(subscriber);
    kill(-trawl->process->pid, SIGINT);
    cr_assert_eq(process_wait(trawl->process), 0, "%s", process_err(trawl->process));
    cr_assert_null(strstr(process_err(trawl->process), "again"));
    appliance_restart(trawl);
    cr_assert_str_eq(matches(trawl, ""), "hot=40");
    appliance_stop(trawl);
}

Test(lifecycle, a_full_disk_refuses_new_rules_but_matching_goes_on)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT_RULE);
    int subscriber = subscribe_udp(trawl);
    appliance_stop(trawl);
    trawl->flags = ARGS("--disk-reserve", "100000000G");
    appliance_restart(trawl);
    expect_failure(post_lines(trawl, "(heat 50)"), 507, "the disk is full");
    appliance_send(trawl, "(heat 51)");
    ASSERT_HAS(e2e_udp_receive(subscriber).data, "\"h.value\":51");
    WAIT_UNTIL(appliance_stat(trawl, "notifications_held") == 1);
    cr_assert_eq(appliance_stat(trawl, "drops.not_logged"), 1);
    expect_failure(appliance_request(trawl, "POST", "/v1/rules", "rule more onEvent T t getData *"), 507, "free some");
    cr_assert_eq(appliance_request(trawl, "DELETE", "/v1/rules/hot", NULL).status, 200);
    cr_assert_eq(appliance_stat(trawl, "rules"), 0);
    appliance_stop(trawl);
    appliance_restart(trawl);
    cr_assert_str_eq(matches(trawl, ""), "hot=51", "a stop writes what is held into the reserve");
    appliance_stop(trawl);
}

/* On a small file system of the test's own, which something else then fills to the last byte. */
Test(lifecycle, survives_a_disk_with_no_space_at_all_and_recovers)
{
    const char *disk = mount_small_disk(), *filler = e2e_path("disk/filler");
    struct appliance *trawl = appliance_start(ARGS("--data", disk, "--disk-reserve", "128M"));
    appliance_add_rules(trawl, HOT_RULE);
    leave_free(disk, 0);

    expect_failure(post_lines(trawl, "(heat 50)"), 507, "the disk is full");
    expect_failure(appliance_request(trawl, "DELETE", "/v1/rules/hot", NULL), 507, "the disk is full");
    cr_assert_eq(unlink(filler), 0);
    WAIT_UNTIL(appliance_request(trawl, "GET", "/healthz", NULL).status == 200);
    publish(trawl, "(heat 51)");
    cr_assert_str_eq(matches(trawl, ""), "hot=51");
    cr_assert_eq(appliance_stat(trawl, "dataplane_restarts"), 0);
    appliance_stop(trawl);
}

Test(lifecycle, bad_requests_get_clear_errors)
{
    struct appliance *trawl = appliance_start(NULL);
    expect_failure(appliance_request(trawl, "GET", "/stats", NULL), 404, "/v1/");
    expect_failure(appliance_request(trawl, "PUT", "/v1/stats", NULL), 405, "try GET");
    expect_failure(appliance_request(trawl, "GET", "/v1/notifications?rules=a", NULL), 400, "'rules'");
    expect_failure(appliance_request(trawl, "GET", "/v1/notifications?limit=-1", NULL), 400, "whole number");
    expect_failure(appliance_request(trawl, "GET", "/v1/notifications?follow=maybe", NULL), 400, "true or false");
    expect_failure(appliance_request(trawl, "GET", "/v1/rules/%ff", NULL), 400, "UTF-8");
    expect_failure(appliance_request(trawl, "POST", "/v1/rules/remove", "{\"names\":[1]}"), 400, "list of rule names");
    expect_failure(appliance_request(trawl, "POST", "/v1/subscriptions", "{"), 400, "not JSON");
    const char *url = e2e_format("%s/v1/subscriptions", trawl->url);
    expect_failure(e2e_http("POST", url, ARGS("Transfer-Encoding: chunked"), text_of(e2e_format("%70000s", ""))), 413,
                   "64 KiB");
    expect_failure(e2e_http("GET", url, ARGS("Origin: null"), (struct text){0}), 403, "web page");
    cr_assert_eq(e2e_http("GET", url, ARGS(e2e_format("Origin: %s", trawl->url)), (struct text){0}).status, 200);

    int client = connect_to(trawl->http_port);
    send_text(
        client,
        "POST /v1/rules HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 268435457\r\n\r\n");
    ASSERT_HAS(read_until(client, "256 MiB"), " 413 ");
    appliance_stop(trawl);
}
