/* tcp:// and tls:// subscribers: ones that the test plays, and the real rsyslog. */
#include "tests/delivery/support.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static int subscribe_listener(struct appliance *trawl, const char *query, const char *encoding)
{
    uint16_t port = e2e_free_port();
    subscribe_with(trawl, ARGS("*", "--to", e2e_format("tcp://127.0.0.1:%u%s", port, query), "--encoding", encoding));
    return listen_at(port);
}

/* Stops trawld, which waits for the receiver to close. */
static const char *read_through_stop(struct appliance *trawl, int connection)
{
    kill(trawl->process->pid, SIGTERM);
    const char *rest = read_to_end(connection);
    cr_assert_eq(process_wait(trawl->process), 0);
    return rest;
}

Test(streams, frames_are_lines_or_counted_and_a_clean_stop_repeats_nothing)
{
    struct appliance *trawl = start_numbered();
    int lines = subscribe_listener(trawl, "", "json"),
        counted = subscribe_listener(trawl, "?framing=counted", "syslog");
    publish(trawl, "{\"type\":\"tick\",\"n\":\"a\\nb\"}");
    int connection = accept_one(lines), other = accept_one(counted);
    cr_assert_str_eq(e2e_string(e2e_json_lines(read_until(connection, "\n")), "0.data.n"), "a\nb");
    size_t length = strtoul(read_until(other, " "), NULL, 10);
    cr_assert_str_empty(read_through_stop(trawl, connection));
    const char *frame = read_to_end(other);
    cr_assert(strlen(frame) == length && text_starts_with(text_of(frame), TEXT("<132>1 ")), "%s", frame);

    /* The first receiver closed in time, and the second did not. */
    appliance_restart(trawl);
    publish_numbered(trawl, 0, 1);
    ASSERT_HAS(read_until(accept_one(lines), "\n"), "{\"n\":0}");
    ASSERT_HAS(read_until(accept_one(counted), "}"), "{\"n\":\"a\\nb\"}");
    appliance_kill(trawl);
}

Test(streams, an_events_text_cannot_end_a_line)
{
    struct appliance *trawl = start_numbered();
    int listener = subscribe_listener(trawl, "", "content");
    publish(trawl, "{\"type\":\"tick\",\"n\":\"a\\u0000b\\rc\\nd\"}");
    int connection = accept_one(listener);
    ASSERT_HAS(read_through_stop(trawl, connection), "\"a b c d\"");
}

Test(streams, what_a_receiver_left_unread_goes_again_however_long_ago_it_was_written)
{
    struct appliance *trawl = start_numbered();
    int listener = subscribe_listener(trawl, "", "json");
    publish_numbered(trawl, 0, 50);
    int stalled = accept_one(listener);
    WAIT_UNTIL(subscription_count(trawl, "delivered") == 50);
    close(stalled);
    int connection = accept_one(listener);
    struct tally tally = tally_numbered(read_until(connection, "{\"n\":49}"));
    cr_assert(tally.distinct == 50 && tally.total == 50 && tally.in_order);
    cr_assert_eq(appliance_stat(trawl, "notifications_repeated"), 50);
    cr_assert_eq(tally_numbered(read_through_stop(trawl, connection)).total, 0);
}

Test(streams, a_receiver_that_always_hangs_up_early_still_gets_every_match)
{
    struct appliance *trawl = start_numbered();
    int listener = subscribe_listener(trawl, "", "json");
    publish_numbered(trawl, 0, 200);
    const char *all = "";
    for (int connections = 0; tally_numbered(all).distinct < 200; connections++) {
        char bytes[16 * KIB];
        int connection = accept_one(listener);
        ssize_t got = recv(connection, bytes, sizeof bytes, MSG_WAITALL);
        cr_assert(got >= 0 && connections < 20);
        close(connection);
        all = e2e_format("%s\n%.*s", all, (int)got, bytes);
    }
    WAIT_UNTIL(subscription_count(trawl, "delivered") == 200);
    appliance_stop(trawl);
}

/* A stream refuses only what its template cannot write, so a retry never gets as far as the connection. */
Test(streams, a_retry_does_not_move_the_cursor_back)
{
    struct appliance *trawl = start_numbered();
    uint16_t port = e2e_free_port();
    const char *template =
        e2e_write("cubed", "{{#data.n}}{{#data.n}}{{#data.n}}<{{.}}>{{/data.n}}{{/data.n}}{{/data.n}}");
    subscribe_with(trawl, ARGS("*", "--to", e2e_format("tcp://127.0.0.1:%u", port), "--template", template));
    int listener = listen_at(port);
    const char *list = "0";
    for (int i = 0; i < 100; i++)
        list = e2e_format("%s,0", list);
    publish(trawl, e2e_format("{\"type\":\"tick\",\"n\":[%s]}", list));
    publish_numbered(trawl, 1, 2);
    int connection = accept_one(listener);
    cr_assert_str_eq(read_until(connection, "\n"), "<1>\n");
    long long failures = subscription_count(trawl, "failures");
    cr_assert_eq(appliance_ctl(trawl, ARGS("subscription", "retry", "1"), NULL).status, 0);
    WAIT_UNTIL(subscription_count(trawl, "failures") > failures);
    cr_assert_str_empty(read_through_stop(trawl, connection));

    appliance_restart(trawl);
    publish_numbered(trawl, 2, 3);
    cr_assert_str_eq(read_until(accept_one(listener), "\n"), "<2>\n");
    cr_assert_eq(subscription_count(trawl, "failed"), 1);
    appliance_kill(trawl);
}

Test(streams, wrong_settings_are_refused)
{
    struct appliance *trawl = start_numbered();
    struct certificates own = make_certificates("own"), other = make_certificates("other");
    const char *tcp = e2e_format("tcp://127.0.0.1:%u", e2e_free_port()), *tls = e2e_format("tls%s", tcp + 3);
    const char *const cases[][6] = {
        {"not a target", "tcp://127.0.0.1"},
        {"not a target", e2e_format("%s/path", tcp)},
        {"?framing=lines", e2e_format("%s?framing=nul", tcp)},
        {"own --http", e2e_format("tcp://127.0.0.1:%u", trawl->http_port)},
        {"takes no batch", tcp, "--batch", "5"},
        {"needs a target with TLS", tcp, "--to-ca", own.authority},
        {"certificates in PEM", tls, "--to-ca", own.key},
        {"given together", tls, "--to-cert", own.certificate},
        {"with its key", tls, "--to-cert", own.certificate, "--to-key", other.key},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *const *words = cases[i];
        expect_run(appliance_ctl(
                       trawl, ARGS("subscribe", "*", "--to", words[1], words[2], words[3], words[4], words[5]), NULL),
                   1, words[0]);
    }
    appliance_stop(trawl);
}

/* ---- rsyslog ---- */

static const char *write_rsyslog_config(const char *name, uint16_t port, struct certificates own, const char *clients)
{
    e2e_write("matches.log", "");
    return e2e_write(
        "rsyslog.conf",
        documented(name, ARGS("/var/log/trawl-matches.log", e2e_path("matches.log"), "/etc/rsyslog.d/ca.pem", clients,
                              "/etc/rsyslog.d/cert.pem", own.certificate, "/etc/rsyslog.d/key.pem", own.key,
                              "trawl.example.com", "localhost", "10.0.2.5", "127.0.0.1", "port=\"10514\"",
                              e2e_format("port=\"%u\"", port), "port=\"6514\"", e2e_format("port=\"%u\"", port))));
}

static struct process *start_rsyslog(const char *config)
{
    return process_start(ARGS("/usr/sbin/rsyslogd", "-n", "-i", "NONE", "-f", config), NULL);
}

static bool is_listening(uint16_t port)
{
    return strstr(e2e_read("/proc/net/tcp"), e2e_format("0100007F:%04X 00000000:0000 0A", port));
}

static struct tally logged(void)
{
    return tally_numbered(e2e_read(e2e_path("matches.log")));
}

/* rsyslog is stopped first, so that it dies with matches in its buffers. */
static void survive_kills(struct appliance *trawl, const char *config)
{
    struct process *rsyslog = start_rsyslog(config);
    publish_numbered(trawl, 0, 1000);
    WAIT_UNTIL(logged().distinct == 1000);
    cr_assert_eq(logged().total, 1000);
    ASSERT_HAS(e2e_read(e2e_path("matches.log")), " trawl {\"rule\":\"numbered\"");

    kill(rsyslog->pid, SIGSTOP);
    publish_numbered(trawl, 1000, 3000);
    process_stop(rsyslog, SIGKILL);
    publish_numbered(trawl, 3000, 4000);
    rsyslog = start_rsyslog(config);
    WAIT_UNTIL(logged().distinct == 4000);

    publish_numbered(trawl, 4000, 6000);
    appliance_kill(trawl);
    appliance_restart(trawl);
    publish_numbered(trawl, 6000, 7000);
    WAIT_UNTIL(logged().distinct == 7000);
    appliance_stop(trawl);

    int before = logged().total;
    appliance_restart(trawl);
    publish_numbered(trawl, 7000, 7001);
    WAIT_UNTIL(logged().distinct == 7001);
    cr_assert_eq(logged().total, before + 1);
    appliance_stop(trawl);
    process_stop(rsyslog, SIGTERM);
}

Test(rsyslog, gets_every_match_over_tcp_through_kills)
{
    struct appliance *trawl = start_numbered();
    uint16_t port = e2e_free_port();
    subscribe_with(trawl, ARGS("*", "--to", e2e_format("tcp://127.0.0.1:%u", port), "--encoding", "syslog"));
    survive_kills(trawl,
                  write_rsyslog_config("/etc/rsyslog.d/from-trawl.conf", port, (struct certificates){"", "", ""}, ""));
}

Test(rsyslog, gets_every_match_over_tls_once_both_ends_trust_each_other)
{
    struct certificates server = make_certificates("server"), client = make_certificates("client");
    struct appliance *trawl = start_numbered();
    uint16_t port = e2e_free_port();
    const char *config = write_rsyslog_config("/etc/rsyslog.d/from-trawl-tls.conf", port, server, client.authority);
    struct process *rsyslog = start_rsyslog(config);
    WAIT_UNTIL(is_listening(port));
    const char *to = e2e_format("tls://localhost:%u", port), *by_address = e2e_format("tls://127.0.0.1:%u", port);
    subscribe_with(trawl, ARGS("*", "--to", to));
    subscribe_with(trawl, ARGS("*", "--to", by_address, "--to-ca", server.authority));
    subscribe_with(trawl, ARGS("*", "--to", to, "--to-ca", server.authority, "--to-cert", server.certificate,
                               "--to-key", server.key));
    publish_numbered(trawl, 99999, 100000);
    WAIT_UNTIL(strstr(last_error(trawl, 0), "issuer is unknown") && strstr(last_error(trawl, 1), "does not match"));
    WAIT_UNTIL(e2e_integer(appliance_get(trawl, "/v1/subscriptions"), "subscriptions.2.failures") >= 4);
    cr_assert_null(strstr(last_error(trawl, 2), "certificate is refused"));
    cr_assert_eq(appliance_stat(trawl, "notifications_pushed"), 0);
    cr_assert_eq(logged().total, 0);
    for (const char *const *id = ARGS("1", "2", "3"); *id; id++)
        expect_run(appliance_ctl(trawl, ARGS("unsubscribe", *id), NULL), 0, "");
    process_stop(rsyslog, SIGKILL);

    subscribe_with(trawl, ARGS("*", "--to", to, "--encoding", "syslog", "--to-ca", server.authority, "--to-cert",
                               client.certificate, "--to-key", client.key));
    survive_kills(trawl, config);
}
