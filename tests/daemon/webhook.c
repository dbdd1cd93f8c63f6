#include "tests/daemon/webhook.h"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

const char *open_http(int *listener, const char *host)
{
    uint16_t port = e2e_free_port();
    struct sockaddr_in address = {AF_INET, htons(port)};
    cr_assert_eq(inet_pton(AF_INET, host, &address.sin_addr), 1);
    *listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(*listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(*listener, 8) == 0);
    return e2e_format("http://%s:%u/hook", host, port);
}

bool is_readable(int socket, nanos patience)
{
    return poll(&(struct pollfd){socket, POLLIN}, 1, (int)(patience / MILLISECOND)) == 1;
}

const char *take_delivery(int listener, const char *answer)
{
    cr_assert(is_readable(listener, E2E_PATIENCE), "nothing was delivered");
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    const char *head = read_until(connection, "\r\n\r\n");
    ASSERT_HAS(head, "POST /hook ");
    ASSERT_HAS(head, "Content-Length: ");
    char body[4096];
    size_t length = LESSER(strtoul(strstr(head, "Content-Length: ") + 16, NULL, 10), sizeof body);
    cr_assert_eq(recv(connection, body, length, MSG_WAITALL), (ssize_t)length);
    send_text(connection, e2e_format("HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", answer));
    close(connection);
    return e2e_format("%.*s", (int)length, body);
}
