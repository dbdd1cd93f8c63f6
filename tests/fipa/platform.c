#include "tests/fipa/platform.h"

#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

const char *string_of(struct text text)
{
    return e2e_format("%.*s", TEXT_ARGS(text));
}

const char *parameter(const struct received *received, const char *name)
{
    return string_of(acl_find(&received->message, text_of(name)));
}

struct platform platform_create(void)
{
    uint16_t port = e2e_free_port();
    return (struct platform){port, e2e_format("http://127.0.0.1:%u/acc", port), -1, -1};
}

void platform_listen(struct platform *platform)
{
    struct sockaddr_in address = {AF_INET, htons(platform->port), {htonl(INADDR_LOOPBACK)}};
    platform->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(bind(platform->listener, (struct sockaddr *)&address, sizeof address), 0);
    cr_assert_eq(listen(platform->listener, 16), 0);
}

const char *platform_agent(const struct platform *platform, const char *name)
{
    return e2e_format("( agent-identifier :name %s  :addresses (sequence %s ))", name, platform->url);
}

/* Reads the body that a head announces. */
static const char *read_body(int connection, const char *head)
{
    ASSERT_HAS(head, "\r\nContent-Length: ");
    int length = (int)strtol(strstr(head, "Content-Length: ") + strlen("Content-Length: "), NULL, 10);
    char *body = (char *)e2e_format("%*s", length, "");
    cr_assert(!length || recv(connection, body, (size_t)length, MSG_WAITALL) == length);
    return body;
}

int platform_send_raw(struct platform *platform, const struct appliance *trawl, const char *request, const char **body)
{
    if (platform->connection < 0)
        platform->connection = connect_to(trawl->http_port);
    send_text(platform->connection, request);
    const char *head = read_until(platform->connection, "\r\n\r\n"), *answer = read_body(platform->connection, head);
    cr_assert(!*answer || text_ends_with(text_of(answer), TEXT("\r\n")), "the next status line would be lost");
    if (body)
        *body = answer;
    else
        cr_assert_str_empty(answer);
    return (int)strtol(head + strlen("HTTP/1.1 "), NULL, 10);
}

static const char *envelope_agent(const char *role, const char *name, const char *url)
{
    return e2e_format(
        "<%s><agent-identifier><name>%s</name><addresses><url>%s</url></addresses></agent-identifier></%s>", role, name,
        url, role);
}

const char *platform_request(const struct platform *platform, const struct appliance *trawl, const char *envelope,
                             const char *message)
{
    const char *url = e2e_format("%s/acc", trawl->url);
    const char *body = e2e_format(
        "A preamble.\r\n--5e1f\r\nContent-Type: application/xml\r\n\r\n<?xml version=\"1.0\"?>\n"
        "<envelope><params index=\"1\">%s%s%s<date>20260105Z093000000</date>%s</params></envelope>\r\n"
        "--5e1f\r\nContent-Type: application/text\r\n\r\n%s\r\n--5e1f--\r\n",
        envelope_agent("to", "other@far", "http://127.0.0.1:1/acc"), envelope_agent("from", "ann@lab", platform->url),
        envelope, envelope_agent("intended-receiver", "news@box", url), message);
    return e2e_format("POST %s HTTP/1.1\r\nMime-Version: 1.0\r\nHost: 127.0.0.1:%u\r\n"
                      "Content-Type: multipart/mixed ; boundary=\"5e1f\"\r\nContent-Length: %zu\r\n"
                      "Connection: Keep-Alive\r\n\r\n%s\r\n",
                      url, trawl->http_port, strlen(body), body);
}

void platform_send(struct platform *platform, const struct appliance *trawl, const char *act, const char *rest)
{
    const char *message = e2e_format("(%s\n :sender  %s\n %s )", act, platform_agent(platform, "ann@lab"), rest);
    cr_assert_eq(platform_send_raw(platform, trawl, platform_request(platform, trawl, "", message), NULL), 200);
}

static bool has_caller(const struct platform *platform, nanos wait)
{
    return poll(&(struct pollfd){platform->listener, POLLIN}, 1, (int)(wait / MILLISECOND)) == 1;
}

bool platform_is_called(const struct platform *platform)
{
    return has_caller(platform, 0);
}

static const char *between(const char *text, const char *before, const char *after)
{
    ASSERT_HAS(text, before);
    const char *start = strstr(text, before) + strlen(before);
    ASSERT_HAS(start, after);
    return string_of((struct text){start, (size_t)(strstr(start, after) - start)});
}

/* Apart from Trawl's own reader, which takes more than JADE does. Gives the message. */
static const char *check_as_jade(const struct platform *platform, const char *head, const char *body)
{
    const char *boundary = between(head, "\r\nContent-Type: multipart/mixed; boundary=\"", "\"\r\n");
    const char *opening = e2e_format("--%s\r\nContent-Type: ", boundary);
    const char *envelope = strchr(between(body, opening, opening), '\n');
    const char *message = between(strstr(body + 1, opening), "\r\n\r\n", e2e_format("\r\n--%s--", boundary));
    for (const char *at = envelope; *at; at++)
        cr_assert_lt((unsigned char)*at, 0x80, "an envelope is read as Latin-1: %s", envelope);
    ASSERT_HAS(between(envelope, "<intended-receiver>", "</intended-receiver>"),
               e2e_format("</name><addresses><url>%s</url>", platform->url));
    ASSERT_HAS(envelope, "<payload-encoding>UTF-8</payload-encoding>");
    ASSERT_HAS(envelope, e2e_format("<payload-length>%zu<", strlen(message)));
    ASSERT_HAS(envelope, *message == '<' ? ">fipa.acl.rep.xml.std<" : ">fipa.acl.rep.string.std<");
    cr_assert_eq(strlen(between(envelope, "<date>", "Z</date>")), strlen("20260105T093000000"));
    return message;
}

struct received platform_answer(struct platform *platform, int status)
{
    static struct arena arena;
    struct error error;
    cr_assert(arena.base || arena_init(&arena, DECODE_ARENA_BYTES, &error));
    cr_assert(has_caller(platform, E2E_PATIENCE), "no message came");
    int caller = accept4(platform->listener, NULL, NULL, SOCK_CLOEXEC);
    const char *head = read_until(caller, "\r\n\r\n"), *body = read_body(caller, head);
    const char *message = check_as_jade(platform, head, body);
    send_text(caller, e2e_format("HTTP/1.1 %d X\r\nContent-Type: text/html\r\nConnection: Keep-Alive\r\n\r\n"
                                 "<html></html>\r\n",
                                 status));
    cr_assert_eq(poll(&(struct pollfd){caller, POLLRDHUP}, 1, 20000), 1, "trawld waits for the answer to end");
    close(caller);

    struct received received;
    cr_assert(
        mtp_read(text_of(between(head, "Content-Type: ", "\r\n")), text_of(body), &arena, &received.mtp, &error) &&
            acl_parse(text_of(message), &arena, &received.message, &error),
        "%s: %s", error.message, body);
    cr_assert(text_equal(received.mtp.to.name, received.message.receivers[0].name));
    received.content = string_of(received.message.content);
    return received;
}

struct received platform_expect(struct platform *platform, const char *act, const char *words)
{
    struct received received = platform_answer(platform, 200);
    cr_assert_str_eq(string_of(received.message.act), act, "not %s: %s", act, string_of(received.mtp.payload));
    ASSERT_HAS(received.content, words);
    return received;
}
