/* Every partition warms up from the cluster's first event, though most are never sent it. */
#include "tests/cluster/site.h"

#define KEYS 30

static const char *visits(int first, int second)
{
    const char *lines = "";
    for (int k = first; k < first + KEYS; k++)
        lines = e2e_format("%s{\"type\":\"Visit\",\"k\":%d,\"ts\":%d}\n", lines, k, second);
    return lines;
}

static void expect_one_warm_up(const char *const *flags)
{
    struct site site = site_start(flags);
    appliance_add_rules(site.a, "rule first onEvent not Visit e -> Visit v getData v.k where e.k == v.k within 10s");
    post_events(site.a, e2e_format("{\"type\":\"Other\",\"ts\":100}\n%s", visits(0, 109)));
    WAIT_UNTIL(e2e_integer(appliance_get(site.c, "/v1/rules/first"), "withheld") == KEYS);
    appliance_kill(site.b);
    await_settled(site.a, 2);
    post_events(site.a, visits(KEYS / 2, 110));
    await_notifications(site.c, "rule=first", KEYS / 2);
}

Test(counted, under_a_single_event_clock)
{
    expect_one_warm_up(ARGS("--clock", "event", "--lateness", "0s"));
}

Test(counted, under_watermarks)
{
    expect_one_warm_up(ARGS("--clock", "event", "--idle", "500ms"));
}
