/* A subscriber can change only its own subscriptions. */
#include "tests/access/support.h"

#include <sys/socket.h>
#include <unistd.h>

#define SUBSCRIBE(agent, rdl)                                                                                          \
    "(subscribe :sender (agent-identifier :name " agent ") :conversation-id c :content \"" rdl "\")"
#define CANCEL(agent) "(cancel :sender (agent-identifier :name " agent ") :conversation-id c)"
#define RULE "rule r onEvent heat h getData h.value"

static size_t count_listed(struct appliance *trawl, const char *token)
{
    return json_array_size(
        e2e_at(expect_status(request_as(trawl, token, "GET", "/v1/subscriptions", NULL), 200), "subscriptions"));
}

static const char *say(struct appliance *trawl, const char *token, const char *message)
{
    return request_as(trawl, token, "POST", "/acc", message).body;
}

Test(ownership, holds_in_the_api_across_a_restart)
{
    uint16_t port;
    e2e_udp_open(&port);
    const char *body = e2e_format("{\"rule\":\"*\",\"to\":\"udp://127.0.0.1:%u\"}", port);
    struct appliance *trawl = appliance_start(NULL);
    expect_status(request_as(trawl, NULL, "POST", "/v1/subscriptions", body), 201);
    appliance_stop(trawl);
    trawl->flags = ARGS("--tokens", tokens_file());
    appliance_restart(trawl);
    json_t *made = expect_status(request_as(trawl, ALICE, "POST", "/v1/subscriptions", body), 201);
    cr_assert_str_eq(e2e_string(made, "by"), "alice");
    expect_status(request_as(trawl, ADMIN, "POST", "/v1/subscriptions/2/renew", "{\"lease\":\"1h\"}"), 200);
    appliance_stop(trawl);
    appliance_restart(trawl);

    expect_failure(request_as(trawl, BOB, "DELETE", "/v1/subscriptions/2", NULL), 403, "someone else's");
    expect_failure(request_as(trawl, BOB, "POST", "/v1/subscriptions/2/renew", "{\"lease\":\"1ms\"}"), 403, "else's");
    expect_failure(request_as(trawl, ALICE, "DELETE", "/v1/subscriptions/1", NULL), 403, "someone else's");
    cr_assert(count_listed(trawl, BOB) == 0 && count_listed(trawl, ALICE) == 1 && count_listed(trawl, ADMIN) == 2);
    expect_status(request_as(trawl, ALICE, "POST", "/v1/subscriptions/2/renew", ""), 200);
    expect_status(request_as(trawl, ALICE, "DELETE", "/v1/subscriptions/2", NULL), 200);
    expect_status(request_as(trawl, ADMIN, "DELETE", "/v1/subscriptions/1", NULL), 200);
    appliance_stop(trawl);
}

Test(ownership, a_forged_sender_changes_nothing)
{
    struct appliance *trawl = appliance_start(ARGS("--tokens", tokens_file()));
    ASSERT_HAS(say(trawl, ALICE, SUBSCRIBE("a@p", RULE)), "(agree");
    ASSERT_HAS(say(trawl, ADMIN, SUBSCRIBE("a@p", RULE)), "(agree");
    appliance_stop(trawl);
    appliance_restart(trawl);
    const char *const forgeries[] = {CANCEL("a@p"), "(unsubscribe :sender (agent-identifier :name a@p) :content \"r\")",
                                     SUBSCRIBE("a@p", RULE " where h.value > 99"),
                                     SUBSCRIBE("a@p", "rule other onEvent heat h getData h.value")};
    for (size_t i = 0; i < COUNT_OF(forgeries); i++)
        ASSERT_HAS(say(trawl, BOB, forgeries[i]), "made with another token");
    expect_failure(request_as(trawl, BOB, "GET", "/v1/subscriptions/1/messages", NULL), 403, "someone else's");
    ASSERT_HAS(say(trawl, SENSOR, CANCEL("a@p")), "needs the role subscribe");
    ASSERT_HAS(say(trawl, SENSOR, SUBSCRIBE("s@p", RULE)), "needs the role subscribe");
    ASSERT_HAS(say(trawl, ALICE, "(inform :content \"((heat :value 1))\")"), "needs the role publish");
    ASSERT_HAS(say(trawl, SENSOR, "(inform :content \"((heat :value 2))\")"), "(confirm");
    const char *pulled = request_as(trawl, ALICE, "GET", "/v1/subscriptions/1/messages", NULL).body;
    cr_assert(strstr(pulled, "(r :value 2)") && !strstr(pulled, "(r :value 1)"), "%s", pulled);

    ASSERT_HAS(say(trawl, BOB, SUBSCRIBE("b@p", "rule e onEvent A a getData a.n emit heat")), "only an admin may add");
    const char *declaring = SUBSCRIBE("b@p", "event heat (value string) " RULE);
    ASSERT_HAS(say(trawl, BOB, declaring), "only an admin may declare");
    expect_status(request_as(trawl, ADMIN, "POST", "/v1/rules", "event heat (value string)"), 200);
    ASSERT_HAS(say(trawl, BOB, declaring), "(agree");
    ASSERT_HAS(say(trawl, ALICE, CANCEL("a@p")), "((done))");
    appliance_stop(trawl);
}

static const char *send_from(struct appliance *trawl, const char *address, const char *line, const char *host,
                             const char *body)
{
    int connection = socket_at(SOCK_STREAM, address, 0);
    connect_to_loopback(connection, trawl->http_port);
    send_text(connection,
              e2e_format("%s HTTP/1.0\r\nHost: %s\r\nContent-Length: %zu\r\n\r\n%s", line, host, strlen(body), body));
    char answer[4096];
    ssize_t length = recv(connection, answer, sizeof answer, MSG_WAITALL);
    close(connection);
    return e2e_format("%.*s", (int)GREATER(length, 0), answer);
}

Test(ownership, an_agent_with_no_token_is_known_by_its_address)
{
    enter_private_network();
    struct appliance *trawl = appliance_start(ARGS("--tokens", tokens_file(), "--allow-agents", "192.0.2.0/24"));
    const char *one = "192.0.2.1", *two = "192.0.2.2", *pull = "GET /v1/subscriptions/1/messages";
    ASSERT_HAS(send_from(trawl, "127.0.0.1", "POST /acc", "localhost", SUBSCRIBE("a@p", RULE)), " 401 ");
    ASSERT_HAS(send_from(trawl, one, "POST /acc", "rebound.example", SUBSCRIBE("a@p", RULE)), "--allow-host");
    ASSERT_HAS(send_from(trawl, one, "POST /acc", "localhost", SUBSCRIBE("a@p", RULE)), "(agree");
    ASSERT_HAS(send_from(trawl, two, "POST /acc", "localhost", "(inform :content \"((heat :value 3))\")"), "(confirm");
    ASSERT_HAS(send_from(trawl, two, "POST /acc", "localhost", CANCEL("a@p")), "from another address");
    ASSERT_HAS(send_from(trawl, two, pull, "localhost", ""), " 403 ");
    ASSERT_HAS(send_from(trawl, one, pull, "localhost", ""), "(r :value 3)");
    ASSERT_HAS(send_from(trawl, one, "GET /v1/notifications", "localhost", ""), " 401 ");
    ASSERT_HAS(send_from(trawl, one, "POST /v1/rules", "localhost", HOT_RULE), " 401 ");
    ASSERT_HAS(send_from(trawl, one, "POST /acc", "localhost", CANCEL("a@p")), "((done))");
    appliance_stop(trawl);
}
