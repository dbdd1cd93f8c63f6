#include "tests/daemon/support.h"

#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

void assert_has(const char *text, const char *part, const char *file, int line)
{
    cr_assert(strstr(text, part), "%s:%d: no '%s' in: %.3000s", file, line, part, text);
}

json_t *expect_failure(struct reply reply, long status, const char *words)
{
    cr_assert_eq(reply.status, status, "%ld %s", reply.status, reply.body);
    ASSERT_HAS(e2e_string(reply.json, "error.message"), words);
    return e2e_at(reply.json, "error");
}

struct reply post_lines(struct appliance *trawl, const char *lines)
{
    return e2e_http("POST", e2e_format("%s/v1/events", trawl->url), ARGS("Content-Type: application/x-ndjson"),
                    text_of(lines));
}

void publish(struct appliance *trawl, const char *lines)
{
    struct reply reply = post_lines(trawl, lines);
    cr_assert_eq(reply.status, 200, "%ld %s", reply.status, reply.body);
}

const char *matches(struct appliance *trawl, const char *query)
{
    struct buffer out = {0};
    json_t *all = appliance_notifications(trawl, query);
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *match = json_array_get(all, i), *data = e2e_at(match, "data");
        buffer_printf(&out, "%s%s", i ? " " : "", e2e_string(match, "rule"));
        char separator = '=';
        for (void *item = json_object_iter(data); item; item = json_object_iter_next(data, item), separator = ',') {
            char *value = json_dumps(json_object_iter_value(item), JSON_ENCODE_ANY | JSON_COMPACT);
            buffer_printf(&out, "%c%s", separator, value);
            free(value);
        }
    }
    const char *kept = e2e_format("%s", buffer_string(&out));
    buffer_free(&out);
    return kept;
}

json_t *list_rules(struct appliance *trawl)
{
    return e2e_json_lines(appliance_request(trawl, "GET", "/v1/rules", NULL).body);
}

int connect_to(uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(connect(connection, (struct sockaddr *)&address, sizeof address), 0);
    return connection;
}

void send_text(int socket, const char *text)
{
    cr_assert_eq(send(socket, text, strlen(text), MSG_NOSIGNAL), (ssize_t)strlen(text));
}

const char *read_until(int socket, const char *marker)
{
    char seen[16384];
    size_t length = 0;
    while (!text_ends_with((struct text){seen, length}, text_of(marker))) {
        struct pollfd readable = {socket, POLLIN};
        if (length == sizeof seen || poll(&readable, 1, (int)(E2E_PATIENCE / MILLISECOND)) != 1 ||
            read(socket, seen + length, 1) != 1)
            cr_assert_fail("no '%s' in: %.*s", marker, (int)length, seen);
        length++;
    }
    return e2e_format("%.*s", (int)length, seen);
}

int start_post(const struct appliance *trawl, const char *path, const char *body)
{
    int connection = connect_to(trawl->http_port);
    send_text(connection, e2e_format("POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %zu\r\n\r\n%s", path,
                                     strlen(body), body));
    return connection;
}

void enter_network_with(const char *address)
{
    if (unshare(CLONE_NEWNET) != 0)
        cr_skip_test("making a network namespace needs root");
    cr_assert_eq(e2e_run(ARGS("ip", "link", "set", "lo", "up"), NULL).status, 0);
    cr_assert_eq(e2e_run(ARGS("ip", "address", "add", e2e_format("%s/32", address), "dev", "lo"), NULL).status, 0);
}

struct appliance *start_preloaded(const char *library, const char *variable, const char *const *flags)
{
    const char *sanitizer = getenv("ASAN_OPTIONS");
    return appliance_start_under(
        ARGS("env", e2e_format("LD_PRELOAD=%s", e2e_program(library)), e2e_format("%s=%s", variable, e2e_path(".")),
             e2e_format("ASAN_OPTIONS=%s:verify_asan_link_order=0", sanitizer ? sanitizer : "")),
        flags);
}
