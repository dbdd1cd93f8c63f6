#include "tests/e2e/cleanup.h"
#include "tests/e2e/e2e.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>

static void add_arguments(struct buffer *list, const char *const *arguments)
{
    for (; arguments && *arguments; arguments++) {
        const char *copy = e2e_format("%s", *arguments);
        buffer_add(list, &copy, sizeof copy);
    }
}

static const char *const *finish_arguments(struct buffer *list)
{
    const char *end = NULL;
    buffer_add(list, &end, sizeof end);
    return cleanup_keep(list->data);
}

static const char *const *copy_arguments(const char *const *arguments)
{
    struct buffer list = {0};
    add_arguments(&list, arguments);
    return finish_arguments(&list);
}

static bool has_flag(const char *const *flags, const char *flag)
{
    for (; *flags; flags++)
        if (text_starts_with(text_of(*flags), text_of(flag)))
            return true;
    return false;
}

void appliance_restart(struct appliance *appliance)
{
    struct buffer list = {0};
    add_arguments(&list, appliance->prefix);
    add_arguments(&list, ARGS(e2e_program("trawld"), "--data", appliance->data, "--http",
                              e2e_format("127.0.0.1:%u", appliance->http_port)));
    if (!has_flag(appliance->flags, "--udp"))
        add_arguments(&list, ARGS("--udp", e2e_format("127.0.0.1:%u", appliance->udp_port)));
    add_arguments(&list, appliance->flags);
    struct process *process = appliance->process = process_start(finish_arguments(&list), NULL);
    WAIT_UNTIL(strstr(process_out(process), "trawld: ready\n") || !process_running(process));
    cr_assert(process_running(process), "trawld ended with status %d: %s", process->status, process_err(process));
}

struct appliance *appliance_start_under(const char *const *prefix, const char *const *flags)
{
    struct appliance *appliance = cleanup_keep(calloc(1, sizeof *appliance));
    appliance->http_port = e2e_free_port();
    appliance->udp_port = e2e_free_port();
    appliance->data = e2e_path(e2e_format("data-%u", appliance->http_port));
    appliance->url = e2e_format("http://127.0.0.1:%u", appliance->http_port);
    appliance->prefix = copy_arguments(prefix);
    appliance->flags = copy_arguments(flags);
    appliance_restart(appliance);
    return appliance;
}

struct appliance *appliance_start(const char *const *flags)
{
    return appliance_start_under(NULL, flags);
}

void appliance_stop(struct appliance *appliance)
{
    int status = process_stop(appliance->process, SIGTERM);
    cr_assert(status == 0, "trawld ended with status %d: %s", status, process_err(appliance->process));
}

pid_t appliance_dataplane_pid(struct appliance *appliance)
{
    pid_t pid = (pid_t)e2e_integer(appliance_get(appliance, "/v1/server"), "dataplane.pid");
    /* Tests signal it, and kill() takes 0 and less to mean many processes. */
    cr_assert_gt(pid, 1, "no dataplane is running");
    return pid;
}

void appliance_kill(struct appliance *appliance)
{
    appliance_kill_unasked(appliance, appliance_dataplane_pid(appliance));
}

void appliance_kill_unasked(struct appliance *appliance, pid_t dataplane_pid)
{
    struct pollfd dataplane = {.fd = pidfd_open(dataplane_pid, 0), .events = POLLIN};
    cr_assert(dataplane.fd >= 0);
    process_stop(appliance->process, SIGKILL);
    cr_assert(poll(&dataplane, 1, (int)(E2E_PATIENCE / MILLISECOND)) == 1, "the dataplane outlived trawld");
    close(dataplane.fd);
}

struct reply appliance_request(struct appliance *appliance, const char *method, const char *path, const char *body)
{
    return e2e_http(method, e2e_format("%s%s", appliance->url, path), NULL, body ? text_of(body) : (struct text){0});
}

static struct reply request_ok(struct appliance *appliance, const char *method, const char *path, const char *body)
{
    struct reply reply = appliance_request(appliance, method, path, body);
    if (reply.status != 200)
        cr_assert_fail("%s %s gave %ld %s\n%s", method, path, reply.status, reply.body,
                       process_err(appliance->process));
    return reply;
}

json_t *appliance_get(struct appliance *appliance, const char *path)
{
    return request_ok(appliance, "GET", path, NULL).json;
}

json_t *appliance_add_rules(struct appliance *appliance, const char *rdl)
{
    return request_ok(appliance, "POST", "/v1/rules", rdl).json;
}

long long appliance_stat(struct appliance *appliance, const char *path)
{
    return e2e_integer(appliance_get(appliance, "/v1/stats"), path);
}

json_t *appliance_notifications(struct appliance *appliance, const char *query)
{
    return e2e_json_lines(request_ok(appliance, "GET", e2e_format("/v1/notifications?%s", query), NULL).body);
}

void appliance_send(struct appliance *appliance, const char *message)
{
    e2e_udp_send(appliance->udp_port, text_of(message));
}

struct run appliance_ctl(struct appliance *appliance, const char *const *arguments, const char *input)
{
    struct buffer list = {0};
    add_arguments(&list, appliance->prefix);
    add_arguments(&list, ARGS(e2e_program("trawlctl"), "--server", appliance->url));
    add_arguments(&list, arguments);
    return e2e_run(finish_arguments(&list), input);
}
