/* The supervisor and /healthz go on while something else is slow. */
#include "tests/daemon/webhook.h"

#include "base/buffer.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <time.h>
#include <unistd.h>

static long health(struct appliance *trawl)
{
    return appliance_request(trawl, "GET", "/healthz", NULL).status;
}

static void kill_and_await_restart(struct appliance *trawl, pid_t dataplane)
{
    cr_assert_eq(kill(dataplane, SIGKILL), 0);
    WAIT_UNTIL(strstr(process_err(trawl->process), "running again"));
    cr_assert_eq(health(trawl), 200);
}

static nanos processor_time(const struct appliance *trawl)
{
    clockid_t clock;
    struct timespec time;
    cr_assert(clock_getcpuclockid(trawl->process->pid, &clock) == 0 && clock_gettime(clock, &time) == 0);
    return time.tv_sec * SECOND + time.tv_nsec;
}

Test(supervisor, restarts_the_dataplane_while_rules_compile)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT_RULE);
    pid_t dataplane = appliance_dataplane_pid(trawl);
    struct buffer rules = {0};
    for (int i = 0; i < 100000; i++)
        buffer_printf(&rules, "rule l%d onEvent Log l getData l.host where l.text matches /w%dx c=[45][0-9]+/\n", i, i);
    int adding = start_post(trawl, "/v1/rules", buffer_string(&rules));
    buffer_free(&rules);
    nanos before = processor_time(trawl);
    WAIT_UNTIL(processor_time(trawl) > before + 300 * MILLISECOND);

    kill_and_await_restart(trawl, dataplane);
    publish(trawl, "(heat 27)");
    cr_assert_str_eq(matches(trawl, ""), "hot=27");
    cr_assert_not(is_readable(adding, 0), "the compile ended first");
    appliance_kill(trawl);
}

Test(supervisor, health_is_never_ok_without_a_dataplane)
{
    struct appliance *trawl = appliance_start(NULL);
    for (size_t restarts = 0; restarts < 3; restarts++) {
        WAIT_UNTIL(health(trawl) == 200);
        pid_t dataplane = appliance_dataplane_pid(trawl);
        int ended = pidfd_open(dataplane, 0);
        cr_assert_eq(kill(dataplane, SIGKILL), 0);
        cr_assert(is_readable(ended, E2E_PATIENCE));
        close(ended);
        cr_assert(health(trawl) == 503 || appliance_stat(trawl, "dataplane_restarts") > (long long)restarts);
    }
    appliance_stop(trawl);
}

Test(supervisor, nothing_waits_for_a_name_lookup)
{
    struct appliance *trawl = start_preloaded("tests/daemon/libslow-resolver.so", "SLOW_RESOLVER", NULL);
    appliance_add_rules(trawl, HOT_RULE);
    const char *request = e2e_format("{\"rule\":\"hot\",\"to\":\"http://hook.test:%u/\"}", e2e_free_port());
    for (int i = 0; i < 3; i++)
        cr_assert_eq(appliance_request(trawl, "POST", "/v1/subscriptions", request).status, 201);
    pid_t dataplane = appliance_dataplane_pid(trawl);
    e2e_write("stall", "");
    publish(trawl, "(heat 27)");
    WAIT_UNTIL(access(e2e_path("stalled"), F_OK) == 0);

    for (size_t left = 2; left > 0; left--) {
        const char *path = e2e_format("/v1/subscriptions/%zu/renew", left);
        cr_assert_eq(appliance_request(trawl, "POST", path, "{\"lease\":\"100ms\"}").status, 200);
        WAIT_UNTIL(json_array_size(e2e_at(appliance_get(trawl, "/v1/subscriptions"), "subscriptions")) == left);
    }
    kill_and_await_restart(trawl, dataplane);
    appliance_stop(trawl);
}
