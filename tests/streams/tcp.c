/* --tcp, with senders that the tests play. */
#include "base/scope.h"
#include "tests/e2e/disk.h"
#include "tests/streams/support.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

static void send_all(uint16_t port, const char *text)
{
    AUTO_CLOSE int socket = connect_to(port);
    send_text(socket, text);
}

Test(tcp, each_listener_has_its_format_and_history_reads_it_so_without_the_listener)
{
    uint16_t text = e2e_free_port(), json = e2e_free_port(), syslog = e2e_free_port();
    struct appliance *trawl = start_tcp(text, "format=text,type=Log,charset=windows-1252", NULL,
                                        ARGS("--tcp", listener_on(json, "type=Log,records=all"), "--tcp",
                                             e2e_format("[::]:%u,format=syslog,type=Log,zone=+02:00", syslog)));
    const char *rule = "rule who onEvent Log l getData l.udp.source as s, l.ts as ts where l.severity == 5";
    appliance_add_rules(trawl, rule);
    send_all(text, "caf\xe9\r\nlast");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == 2);
    send_all(text, "12 <1>two\nlines");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == 3);
    send_all(json, "{\"all\":[{\"text\":\"a\"},{\"text\":\"b\"}]}\n");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == 5);
    send_all(syslog, "<13>2026-01-02T03:04:05 h app: c\n");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == 7);
    const char *texts =
        "r {`t`:`café`}\nr {`t`:`last`}\nr {`t`:`<1>two\\nlines`}\nr {`t`:`a`}\nr {`t`:`b`}\nr {`t`:`c`}\n";
    expect_matches(appliance_notifications(trawl, "rule=r"), texts);
    cr_expect_eq(json_array_size(e2e_at(appliance_get(trawl, "/v1/server"), "tcp")), 3);
    appliance_stop(trawl);
    trawl->flags = (const char *const[]){NULL};
    appliance_restart(trawl);
    expect_matches(ctl_output(trawl, ARGS("history", "--rule", "-"), TEXT_RULE), texts);
    expect_matches(ctl_output(trawl, ARGS("history", "--rule", "-"), rule),
                   "who {`s`:`127.0.0.1`,`ts`:`2026-01-02T03:04:05+02:00`}\n");
    appliance_stop(trawl);
}

/* Sends long lines, of which every hundredth has the next number, until the socket is full or `last` has been sent. */
struct flood {
    int socket;
    long sent, last;
    struct buffer unsent;
};

static bool flood_until_full(struct flood *flood)
{
    for (;;) {
        if (!flood->unsent.length && flood->sent == flood->last)
            return false;
        if (!flood->unsent.length) {
            for (int i = 0; i < 99; i++)
                buffer_printf(&flood->unsent, "(Other %d)%100s\n", i, "");
            buffer_printf(&flood->unsent, "(Log :text \"%ld\")\n", ++flood->sent);
        }
        ssize_t taken = send(flood->socket, flood->unsent.data, flood->unsent.length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (taken < 0 && errno == EAGAIN)
            return true;
        if (taken < 0)
            cr_assert_fail("cannot send: %s", strerror(errno));
        memmove(flood->unsent.data, flood->unsent.data + taken, flood->unsent.length -= (size_t)taken);
    }
}

static void flood_through(struct flood *flood, long last)
{
    flood->last = last;
    while (flood_until_full(flood))
        usleep(200);
}

static void flood_through_kills(const char *const *flags)
{
    uint16_t port = e2e_free_port();
    struct appliance *trawl = start_tcp(port, "format=auto", NULL, flags);
    struct flood flood = {connect_to(port), .last = 100000};
    pid_t hung = appliance_dataplane_pid(trawl);
    kill(hung, SIGSTOP);
    WAIT_UNTIL(flood_until_full(&flood) && e2e_integer(appliance_get(trawl, "/v1/monitor"), "stats.tcp_pauses") > 0);
    cr_assert_lt(flood.sent, 10000);
    kill(hung, SIGKILL);
    flood_through(&flood, flood.sent + 3000);
    kill(appliance_dataplane_pid(trawl), SIGKILL);
    flood_through(&flood, flood.sent + 3000);
    send_text(flood.socket, e2e_format("(Log :text \"%ld\")", flood.sent + 1));
    appliance_stop(trawl);
    appliance_restart(trawl);
    expect_numbered(trawl, flood.sent + 1);
    cr_assert_eq(appliance_stat(trawl, "log_messages_kept") / 100, flags ? 0 : flood.sent);
    buffer_free(&flood.unsent);
    appliance_stop(trawl);
}

Test(tcp, a_sender_waits_for_a_dataplane_that_hangs_or_dies_and_a_stop_loses_nothing)
{
    flood_through_kills(NULL);
}

Test(tcp, likewise_with_the_event_log_off)
{
    flood_through_kills(ARGS("--no-event-log"));
}

Test(tcp, a_sender_waits_while_the_disk_is_full)
{
    const char *disk = mount_small_disk();
    uint16_t port = e2e_free_port();
    struct appliance *trawl =
        start_tcp(port, "format=auto", NULL, ARGS("--data", e2e_format("%s/data", disk), "--disk-reserve", "128M"));
    leave_free(disk, 32 * MIB);
    struct flood flood = {connect_to(port), .last = 100000};
    WAIT_UNTIL(flood_until_full(&flood) && appliance_stat(trawl, "tcp_pauses") > 0);
    unlink(e2e_format("%s/filler", disk));
    flood_through(&flood, flood.sent + 100);
    expect_numbered(trawl, flood.sent);
    cr_assert_eq(appliance_stat(trawl, "drops.not_logged"), 0);
    buffer_free(&flood.unsent);
    appliance_stop(trawl);
}

Test(tcp, what_waits_for_room_outlasts_the_dataplane)
{
    const char *disk = mount_small_disk();
    uint16_t port = e2e_free_port();
    struct appliance *trawl =
        start_tcp(port, "format=auto", NULL, ARGS("--data", e2e_format("%s/data", disk), "--disk-reserve", "128M"));
    struct flood flood = {connect_to(port), .last = 100000};
    pid_t dataplane = appliance_dataplane_pid(trawl);
    kill(dataplane, SIGSTOP);
    WAIT_UNTIL(flood_until_full(&flood) && e2e_integer(appliance_get(trawl, "/v1/monitor"), "stats.tcp_pauses") > 0);
    leave_free(disk, 4 * MIB); /* less than even an awaited cut may use */
    kill(dataplane, SIGCONT);
    WAIT_UNTIL(appliance_stat(trawl, "notifications_held") > 0);
    kill(dataplane, SIGKILL);
    WAIT_UNTIL(strstr(process_err(trawl->process), "cannot start the dataplane"));
    unlink(e2e_format("%s/filler", disk));
    flood_through(&flood, flood.sent + 100);
    expect_numbered(trawl, flood.sent);
    buffer_free(&flood.unsent);
    appliance_stop(trawl);
}

static long resident_kib(const struct appliance *trawl)
{
    const char *status = e2e_read(e2e_format("/proc/%d/status", trawl->process->pid));
    return strtol(strstr(status, "VmRSS:") + strlen("VmRSS:"), NULL, 10);
}

Test(tcp, ten_thousand_connections_are_open_at_once)
{
    enum {
        SENDERS = 10000
    };
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max < SENDERS + 2048)
        cr_skip_test("the limit on open files is too low");
    uint16_t port = e2e_free_port();
    struct appliance *trawl = start_tcp(port, "format=text,type=Log", NULL, NULL);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    long before = resident_kib(trawl);
    static int sockets[SENDERS];
    for (int i = 0; i < SENDERS; i++) {
        send_text(sockets[i] = connect_to(port), "hel");
        if (i % 1000 == 999)
            WAIT_UNTIL(appliance_stat(trawl, "tcp_connections") == i + 1);
    }
    cr_expect_lt(resident_kib(trawl) - before, 64 * 1024);
    for (int i = 0; i < SENDERS; i++)
        send_text(sockets[i], "lo\n");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == SENDERS);
    for (int i = 0; i < SENDERS; i++)
        close(sockets[i]);
    WAIT_UNTIL(appliance_stat(trawl, "tcp_connections") == 0);
    cr_assert_eq(appliance_stat(trawl, "events_received"), SENDERS);
    appliance_stop(trawl);
}

Test(tcp, more_large_messages_than_memory_allows_take_turns)
{
    enum {
        SENDERS = 200,
        BYTES = 900000
    };
    uint16_t port = e2e_free_port();
    struct appliance *trawl = start_tcp(port, "format=text,type=Other", NULL, NULL);
    static char line[BYTES];
    memset(line, 'x', BYTES - 1);
    line[BYTES - 1] = '\n';
    int sockets[SENDERS];
    size_t sent[SENDERS] = {0};
    for (int i = 0; i < SENDERS; i++)
        sockets[i] = connect_to(port);
    for (size_t end = BYTES - 1; appliance_stat(trawl, "events_received") < SENDERS;) {
        for (int i = 0; i < SENDERS; i++) {
            ssize_t taken = send(sockets[i], line + sent[i], end - sent[i], MSG_DONTWAIT | MSG_NOSIGNAL);
            cr_assert(taken >= 0 || errno == EAGAIN);
            sent[i] += (size_t)GREATER(taken, 0);
        }
        end = appliance_stat(trawl, "tcp_bytes") > 128 * (long long)MIB ? BYTES : end;
    }
    cr_assert_eq(appliance_stat(trawl, "events_rejected"), 0);
    appliance_stop(trawl);
}

Test(tcp, bad_senders_are_counted_and_harm_no_other)
{
    uint16_t port = e2e_free_port();
    struct appliance *trawl = start_tcp(port, "format=syslog,type=Log", NULL, NULL);
    int good = connect_to(port), endless = connect_to(port), broken = connect_to(port);
    send_text(good, "<13>app: 1\n<13>app");
    const char *noise = e2e_noise(2 * MIB, 1);
    send_text(endless, noise);
    WAIT_UNTIL(appliance_stat(trawl, "drops.over_limit") == 1);
    for (int i = 0; send(endless, noise, 2 * MIB, MSG_NOSIGNAL) > 0; i++)
        cr_assert_lt(i, 100);
    send_text(broken, "99999999999 <13>app: 9\n");
    WAIT_UNTIL(is_closed(broken));
    send_all(port, "50 <13>app: 9");
    WAIT_UNTIL(appliance_stat(trawl, "drops.bad_frame") == 3);
    json_t *latest = e2e_at(appliance_get(trawl, "/v1/rejects"), "rejects.3");
    ASSERT_HAS(e2e_string(latest, "sender"), "127.0.0.1:");
    cr_expect_str_eq(e2e_string(latest, "excerpt"), "50 <13>app: 9");
    send_text(good, ": 2\n");
    expect_numbered(trawl, 2);
    cr_expect_eq(appliance_stat(trawl, "tcp_connections_broken"), 2);
    appliance_stop(trawl);
}

Test(tcp, an_event_with_no_type_gets_the_advice_for_the_way_that_it_came)
{
    uint16_t port = e2e_free_port();
    struct appliance *trawl = start_tcp(port, "format=auto", NULL, NULL);
    send_all(port, "{\"a\":1}\n");
    appliance_send(trawl, "{\"a\":1}");
    WAIT_UNTIL(json_array_size(e2e_at(appliance_get(trawl, "/v1/rejects"), "rejects")) == 2);
    json_t *rejects = appliance_get(trawl, "/v1/rejects");
    ASSERT_HAS(e2e_string(rejects, "rejects.0.error"), "add one, or give its listener type=NAME");
    ASSERT_HAS(e2e_string(rejects, "rejects.1.error"), "add one, or give its listener type=NAME");
    ASSERT_HAS(appliance_request(trawl, "POST", "/v1/events", "{\"a\":1}").body, "or give the request type=NAME");
    ASSERT_HAS(appliance_ctl(trawl, ARGS("decode", "-"), "{\"a\":1}").err, "add one, or give --type");
    appliance_stop(trawl);
}

Test(tcp, allow_publish_holds_for_connections)
{
    uint16_t port = e2e_free_port();
    struct appliance *trawl = start_tcp(port, "format=text,type=Log", NULL, ARGS("--allow-publish", "127.0.0.2/32"));
    int stranger = connect_to(port), known = socket_at(SOCK_STREAM, "127.0.0.2", 0);
    connect_to_loopback(known, port);
    send_text(known, "1\n");
    WAIT_UNTIL(is_closed(stranger));
    expect_numbered(trawl, 1);
    cr_expect_eq(appliance_stat(trawl, "tcp_connections_refused"), 1);
    appliance_stop(trawl);
}

Test(tcp, matches_cannot_be_sent_to_a_listener_of_the_same_appliance)
{
    uint16_t first = e2e_free_port(), second = e2e_free_port();
    struct appliance *trawl =
        start_tcp(first, "format=text,type=Log", NULL, ARGS("--tcp", e2e_format("[::]:%u", second)));
    for (const char *const *to = ARGS(e2e_format("tcp://127.0.0.1:%u", first), e2e_format("tls://localhost:%u", first),
                                      e2e_format("tcp://127.0.0.2:%u", second));
         *to; to++)
        expect_run(appliance_ctl(trawl, ARGS("subscribe", "r", "--to", *to), NULL), 1, "own --tcp address");
    expect_run(appliance_ctl(trawl, ARGS("subscribe", "r", "--to", e2e_format("tcp://127.0.0.2:%u", first)), NULL), 0,
               "");
    appliance_stop(trawl);
}

Test(tcp, each_connection_is_a_source_for_the_event_clock)
{
    uint16_t port = e2e_free_port();
    struct appliance *trawl = start_tcp(port, "format=json", NULL, ARGS("--clock", "event"));
    send_all(port, "{\"type\":\"Log\",\"ts\":100,\"text\":\"1\"}\n");
    send_all(port, "{\"type\":\"Log\",\"ts\":101,\"text\":\"1\"}\n");
    WAIT_UNTIL(appliance_stat(trawl, "notifications") == 2);
    json_t *sources = appliance_get(trawl, "/v1/sources");
    cr_assert_eq(e2e_integer(sources, "total"), 2);
    cr_expect_str_eq(e2e_string(sources, "sources.0.kind"), "tcp");
    ASSERT_HAS(e2e_string(sources, "sources.0.name"), "127.0.0.1:");
    appliance_stop(trawl);
}

static void send_over_tls(uint16_t port, const char *version, const struct certificates *as, const char *text)
{
    e2e_run(ARGS("openssl", "s_client", "-connect", e2e_format("127.0.0.1:%u", port), version, as ? "-cert" : NULL,
                 as ? as->certificate : NULL, "-key", as ? as->key : NULL),
            text);
}

Test(tcp, client_ca_lets_in_only_those_that_it_has_signed)
{
    struct certificates own = make_certificates("own"), other = make_certificates("other");
    uint16_t port = e2e_free_port();
    struct appliance *trawl =
        start_tcp(port, e2e_format("format=text,type=Log,tls,client-ca=%s", own.authority), &own, NULL);
    send_over_tls(port, "-tls1_3", &other, "9\n");
    send_over_tls(port, "-tls1_3", NULL, "9\n");
    send_over_tls(port, "-tls1_2", NULL, "9\n");
    send_all(port, "this is not TLS\n");
    WAIT_UNTIL(appliance_stat(trawl, "tcp_connections_refused") == 4);
    ASSERT_HAS(process_err(trawl->process), "issuer is unknown");
    send_over_tls(port, "-tls1_2", &own, e2e_format("1 %s\r\n2", e2e_noise(100000, 1)));
    expect_numbered(trawl, 2);
    send_over_tls(port, "-tls1_3", &own, "3\n");
    expect_numbered(trawl, 3);
    appliance_stop(trawl);
}

Test(tcp, wrong_options_say_what_to_write)
{
    const char *const cases[][2] = {{"tls", "needs --tls-cert"},
                                    {"feed=1", "the options are"},
                                    {"format=Quotes", "over TCP use"},
                                    {"format=text", "needs type="},
                                    {"framing=octets", "lines or counted"},
                                    {"charset=UTF-16LE", "needs framing=counted"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_no_start(ARGS("--tcp", listener_on(0, cases[i][0])), 2, cases[i][1]);
    const char *taken = listener_on(e2e_free_port(), "format=json");
    expect_no_start(ARGS("--tcp", taken, "--tcp", taken), 1, "already in use");
}

Test(tcp, senders_that_stall_in_large_messages_make_way_for_one_that_does_not)
{
    enum {
        STALLERS = 250
    };
    uint16_t port = e2e_free_port();
    struct appliance *trawl = start_tcp(port, "format=text,type=Log", NULL, NULL);
    const char *noise = e2e_noise(900000, 1);
    int sockets[STALLERS];
    size_t sent[STALLERS] = {0};
    for (int i = 0; i < STALLERS; i++)
        sockets[i] = connect_to(port);
    for (nanos start = clock_monotonic(); !appliance_stat(trawl, "tcp_connections_broken");) {
        for (int i = 0; i < STALLERS; i++) {
            ssize_t taken = send(sockets[i], noise + sent[i], 900000 - sent[i], MSG_DONTWAIT | MSG_NOSIGNAL);
            sent[i] += (size_t)GREATER(taken, 0);
        }
        cr_assert(appliance_stat(trawl, "tcp_bytes") < 200 * (long long)MIB ||
                  appliance_stat(trawl, "tcp_connections_broken"));
        e2e_pause(start, "a staller is closed", __FILE__, __LINE__);
    }
    send_all(port, e2e_format("1 %s\n", noise));
    expect_numbered(trawl, 1);
    cr_assert_gt(appliance_stat(trawl, "drops.bad_frame"), 0);
    appliance_kill(trawl);
}
