/* The appliance delivers nothing to itself, and no caller takes all the room for replies. */
#include "tests/access/support.h"

#include <sys/socket.h>

#define RULE ":content \"rule r onEvent heat h getData h.value\""

static struct reply subscribe_to(struct appliance *trawl, const char *to)
{
    return appliance_request(trawl, "POST", "/v1/subscriptions", e2e_format("{\"rule\":\"*\",\"to\":\"%s\"}", to));
}

static const char *message_from(const char *url, const char *act, const char *rest)
{
    static int agents;
    return e2e_format("(%s :sender (agent-identifier :name a%d :addresses (sequence %s)) %s)", act, agents++, url,
                      rest);
}

static struct reply post_parcel(struct appliance *trawl, const char *token, const char *message)
{
    const char *body = e2e_format("--b\r\nContent-Type: application/xml\r\n\r\n<envelope><params index=\"1\"></params>"
                                  "</envelope>\r\n--b\r\nContent-Type: application/text\r\n\r\n%s\r\n--b--\r\n",
                                  message);
    return e2e_http("POST", e2e_format("%s/acc", trawl->url),
                    ARGS("Content-Type: multipart/mixed; boundary=b", e2e_format("Authorization: Bearer %s", token)),
                    text_of(body));
}

static void expect_reply(struct reply reply, long status, const char *words)
{
    expect_status(reply, status);
    ASSERT_HAS(reply.body, words);
}

/* The test holds the port, and does not listen. */
static const char *dead_platform(void)
{
    uint16_t port = e2e_free_port();
    socket_at(SOCK_STREAM, "127.0.0.1", port);
    return e2e_format("http://127.0.0.1:%u/acc", port);
}

static long long stat_of(struct appliance *trawl, const char *path)
{
    return e2e_integer(expect_status(request_as(trawl, ADMIN, "GET", "/v1/stats", NULL), 200), path);
}

Test(loops, the_api_is_no_target)
{
    struct appliance *trawl = appliance_start(NULL);
    const char *const hosts[] = {"127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const char *url = e2e_format("http://%s:%u/acc", hosts[i], trawl->http_port);
        expect_failure(subscribe_to(trawl, url), 403, "own --http");
        expect_reply(post_parcel(trawl, ADMIN, message_from(url, "subscribe", RULE)), 403, "own --http");
    }
    const char *bare = message_from(e2e_format("%s/acc", trawl->url), "subscribe", RULE);
    expect_reply(appliance_request(trawl, "POST", "/acc", bare), 200, ":not-sent");
    socket_at(SOCK_STREAM, "127.0.0.2", trawl->http_port);
    expect_status(subscribe_to(trawl, e2e_format("http://127.0.0.2:%u/", trawl->http_port)), 201);
    appliance_stop(trawl);
}

Test(loops, a_listener_on_every_address_is_no_target_at_any)
{
    enter_private_network();
    cr_assert_eq(e2e_run(ARGS("ip", "route", "add", "local", "198.51.100.0/24", "dev", "lo"), NULL).status, 0);
    struct appliance *trawl = appliance_start(
        ARGS("--http", "0.0.0.0:80", "--udp", "0.0.0.0:7400", "--allow-anonymous", "--allow-deliver", "0.0.0.0/0"));
    trawl->url = "http://127.0.0.1";
    const char *const hosts[] = {"127.0.0.9", "192.0.2.2", "198.51.100.7", "[::ffff:192.0.2.1]", "0.0.0.0"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        expect_failure(subscribe_to(trawl, e2e_format("http://%s/v1/events", hosts[i])), 403, "own --http");
    expect_status(subscribe_to(trawl, "http://192.0.2.3/"), 201);
    appliance_stop(trawl);
}

Test(loops, nor_is_a_udp_one)
{
    enter_private_network();
    struct appliance *trawl = appliance_start(ARGS("--udp", "0.0.0.0:7400", "--allow-deliver", "192.0.2.0/24"));
    ASSERT_HAS(subscribe_to(trawl, "udp://192.0.2.2:7400").body, "own --udp");
    expect_status(subscribe_to(trawl, "udp://192.0.2.2:7402"), 201);
    expect_status(subscribe_to(trawl, "udp://192.0.2.3:7400"), 201);
    appliance_stop(trawl);
}

Test(loops, a_target_that_becomes_the_api_gets_nothing)
{
    struct appliance *trawl = appliance_start(NULL);
    uint16_t port = e2e_free_port();
    const char *url = e2e_format("http://127.0.0.1:%u", port), *acc = e2e_format("%s/acc", url);
    expect_status(subscribe_to(trawl, e2e_format("%s/v1/events", url)), 201);
    expect_status(post_parcel(trawl, ADMIN, message_from(acc, "subscribe", RULE)), 200);
    appliance_stop(trawl);
    trawl->http_port = port;
    trawl->url = url;
    appliance_restart(trawl);
    publish(trawl, "(heat 30)");
    WAIT_UNTIL(strstr(last_error(trawl, 0), "own --http") && strstr(last_error(trawl, 1), "own --http"));
    cr_assert(stat_of(trawl, "agent_replies") == 0 && stat_of(trawl, "notifications_pushed") == 0);
    appliance_stop(trawl);
}

Test(replies, none_for_a_forbidden_act_or_a_publisher)
{
    struct appliance *trawl = appliance_start(ARGS("--tokens", tokens_file()));
    const char *url = dead_platform(), *event = ":content \"(heat 1)\" :reply-with r";
    expect_reply(post_parcel(trawl, SENSOR, message_from(url, "subscribe", RULE)), 403, "needs the role subscribe");
    expect_reply(post_parcel(trawl, ALICE, message_from(url, "inform", event)), 403, "needs the role publish");
    expect_reply(request_as(trawl, SENSOR, "POST", "/acc", message_from(url, "cancel", "")), 403, "(failure");
    cr_assert_eq(stat_of(trawl, "requests_refused"), 3);
    expect_reply(post_parcel(trawl, SENSOR, message_from(url, "inform", event)), 200, "(confirm");
    expect_reply(post_parcel(trawl, SENSOR, message_from(url, "cfp", "")), 200, "(not-understood");
    expect_reply(post_parcel(trawl, SENSOR, message_from(url, "query-ref", ":content \"(class a)\"")), 200, "(refuse");
    cr_assert_eq(stat_of(trawl, "agent_replies_waiting"), 0);
    appliance_stop(trawl);
}

Test(replies, a_caller_has_a_share_of_the_addresses)
{
    struct appliance *trawl = appliance_start(ARGS("--tokens", tokens_file()));
    const char *url = dead_platform(), *another = message_from(url, "cfp", "");
    for (int i = 0; i < 64; i++)
        expect_status(post_parcel(trawl, ALICE, message_from(e2e_format("%s%d", url, i), "cfp", "")), 200);
    expect_status(post_parcel(trawl, ALICE, another), 503);
    appliance_stop(trawl);
    appliance_restart(trawl);
    expect_reply(post_parcel(trawl, ALICE, message_from(url, "subscribe", RULE)), 503, "for 'alice'");
    expect_status(post_parcel(trawl, ALICE, message_from(e2e_format("%s0", url), "cfp", "")), 200);

    /* The word that a lease has run out is a reply too. */
    const char *brief = message_from(url, "subscribe", RULE " :X-lease \"1ms\"");
    expect_reply(request_as(trawl, ALICE, "POST", "/acc", brief), 200, "(agree");
    WAIT_UNTIL(stat_of(trawl, "drops.agent_reply_unsent") == 2);
    cr_assert_eq(stat_of(trawl, "agent_replies_waiting"), 65);
    expect_status(post_parcel(trawl, BOB, another), 200);
    appliance_stop(trawl);
}

Test(replies, a_caller_has_a_share_of_the_bytes)
{
    struct appliance *trawl = appliance_start(ARGS("--tokens", tokens_file()));
    const char *large = message_from(dead_platform(), "cfp", e2e_format(":reply-with r%0*d", 256 * 1024, 0));
    for (int i = 0; i < 32; i++)
        expect_status(post_parcel(trawl, ALICE, large), 200);
    cr_assert_eq(post_parcel(trawl, ALICE, large).status, 503);
    expect_status(post_parcel(trawl, BOB, large), 200);
    appliance_stop(trawl);
}
