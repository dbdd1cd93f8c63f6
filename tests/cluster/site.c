#include "tests/cluster/site.h"

#include "ctl/cluster/membership.h"
#include "tests/e2e/cleanup.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

void nats_restart(struct nats *nats)
{
    nats->process = process_start(ARGS("/usr/sbin/nats-server", "--config", nats->config), NULL);
    WAIT_UNTIL(strstr(process_err(nats->process), "Server is ready") || !process_running(nats->process));
    cr_assert(process_running(nats->process), "%s", process_err(nats->process));
}

struct nats *nats_start(const char *settings)
{
    struct nats *nats = cleanup_keep(calloc(1, sizeof *nats));
    uint16_t port = e2e_free_port(), monitor = e2e_free_port();
    nats->url = e2e_format("nats://127.0.0.1:%u", port);
    nats->monitor = e2e_format("http://127.0.0.1:%u", monitor);
    nats->store = e2e_path(e2e_format("nats-%u", port));
    nats->config = e2e_write(e2e_format("nats-%u.conf", port),
                             e2e_format("listen: 127.0.0.1:%u\nhttp: 127.0.0.1:%u\njetstream {store_dir: \"%s\"}\n%s\n",
                                        port, monitor, nats->store, settings));
    nats_restart(nats);
    return nats;
}

long long nats_sum(const struct nats *nats, const char *prefix, const char *path)
{
    const char *url = e2e_format("%s/jsz?streams=1&accounts=1", nats->monitor);
    /* Some of its numbers are too large for Jansson's integers. */
    json_t *report = json_loads(e2e_http("GET", url, NULL, (struct text){0}).body, JSON_DECODE_INT_AS_REAL, NULL);
    json_t *stream, *streams = e2e_at(report, "account_details.0.stream_detail");
    long long sum = 0;
    size_t index;
    json_array_foreach (streams, index, stream)
        if (text_starts_with(text_of(e2e_string(stream, "name")), text_of(prefix)))
            sum += (long long)json_number_value(e2e_at(stream, path));
    json_decref(report);
    return sum;
}

struct appliance *node_start(const char *url, const char *name, const char *const *flags)
{
    const char *all[32] = {"--cluster", url, "--node", name, "--partitions", SITE_PARTITIONS};
    for (size_t count = 6; flags && *flags; flags++)
        all[count++] = *flags;
    return appliance_start(all);
}

static bool is_settled(json_t *status, unsigned up)
{
    static struct members members;
    memset(&members, 0, sizeof members);
    json_t *item;
    size_t index;
    json_array_foreach (e2e_at(status, "nodes"), index, item) {
        if (strcmp(e2e_string(item, "state"), "up") != 0)
            continue;
        struct member_state *member = &members.of[e2e_integer(item, "number")];
        member->number = (uint8_t)e2e_integer(item, "number");
        snprintf(member->name, sizeof member->name, "%s", e2e_string(item, "name"));
        up--;
    }
    json_array_foreach (e2e_at(status, "partitions"), index, item)
        if (!json_is_integer(json_object_get(item, "lag")) || e2e_integer(item, "lag") ||
            strcmp(e2e_string(item, "owner"), members.of[members_choose(&members, index)].name) != 0)
            return false;
    return !up && json_is_true(e2e_at(status, "connected"));
}

json_t *await_settled(struct appliance *node, unsigned up)
{
    json_t *status;
    WAIT_UNTIL(is_settled(status = appliance_get(node, "/v1/cluster"), up));
    return status;
}

struct site site_start(const char *const *flags)
{
    struct site site = {nats_start("")};
    site.a = node_start(site.nats->url, "a", flags);
    site.b = node_start(site.nats->url, "b", flags);
    site.c = node_start(site.nats->url, "c", flags);
    json_t *node, *status = await_settled(site.a, SITE_NODES);
    size_t index;
    json_array_foreach (e2e_at(status, "nodes"), index, node)
        cr_assert_gt(e2e_integer(node, "partitions"), 0, "%s holds nothing; choose other names",
                     e2e_string(node, "name"));
    return site;
}

json_t *await_notifications(struct appliance *node, const char *query, size_t count)
{
    json_t *stored;
    WAIT_UNTIL(json_array_size(stored = appliance_notifications(node, query)) >= count);
    cr_assert_eq(json_array_size(stored), count, "there are %zu notifications, not %zu", json_array_size(stored),
                 count);
    return stored;
}

const char *keyed_events(const char *type, int first, int last)
{
    struct buffer events = {0};
    for (int k = first; k <= last; k++)
        buffer_printf(&events, "{\"type\":\"%s\",\"k\":%d}\n", type, k);
    const char *lines = e2e_format("%s", buffer_string(&events));
    buffer_free(&events);
    return lines;
}

void post_events(struct appliance *node, const char *lines)
{
    struct reply reply = e2e_http("POST", e2e_format("%s/v1/events", node->url),
                                  ARGS("Content-Type: application/x-ndjson"), text_of(lines));
    cr_assert_eq(reply.status, 200, "%s\n%s", reply.body, process_err(node->process));
}

int listen_on(uint32_t address, uint16_t port)
{
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in local = {AF_INET, htons(port), {htonl(address)}};
    struct timeval patience = {E2E_PATIENCE / SECOND};
    cr_assert(bind(listener, (struct sockaddr *)&local, sizeof local) == 0 && listen(listener, 8) == 0);
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return listener;
}

long long take_push(int listener)
{
    static const char answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    char request[4096] = "";
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    cr_assert_geq(connection, 0);
    for (size_t length = 0; !strstr(request, "\"token\":");) {
        ssize_t more = read(connection, request + length, sizeof request - 1 - length);
        cr_assert_gt(more, 0);
        length += (size_t)more;
    }
    cr_assert_eq(write(connection, answer, sizeof answer - 1), (ssize_t)sizeof answer - 1);
    close(connection);
    return e2e_integer(e2e_json_lines(strstr(request, "\r\n\r\n") + 4), "0.data.value");
}
