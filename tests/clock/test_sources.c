/* The event clock's defaults, on the real appliance. */
#include "tests/daemon/support.h"
#include "tests/log/publisher.h"

#define UNPAID "rule unpaid onEvent Order o -> not Payment p getData o.id where o.id == p.id within 1s\n"

static const char *event_at(const char *type, int id, nanos time)
{
    return e2e_format("(%s :id %d :ts %lld)", type, id, (long long)time);
}

Test(sources, a_fast_publisher_is_taken_and_a_slow_one_awaited_and_silence_still_alerts)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--idle", "3s"));
    appliance_add_rules(trawl, UNPAID);
    struct test_publisher fast = publisher_of(trawl, 7);
    nanos start = clock_wall();
    publisher_send(&fast, 1, e2e_format("%s%s", event_at("Order", 1, start), event_at("Order", 2, start)));
    publisher_send(&fast, 2, event_at("Order", 3, start + 10 * SECOND));
    publish(trawl, event_at("Payment", 1, start + SECOND / 2));

    json_t *sources = e2e_json_lines(appliance_ctl(trawl, ARGS("sources"), NULL).out);
    double lag = json_number_value(e2e_at(appliance_get(trawl, "/v1/stats"), "source_lag_s"));
    if (clock_wall() > start + 2 * SECOND)
        cr_skip_test("the machine is too slow to ask before the sources are idle");
    cr_assert_eq(json_array_size(sources), 2);
    cr_assert_str_eq(e2e_string(sources, "0.kind"), "http");
    ASSERT_HAS(e2e_string(sources, "0.name"), "127.0.0.1:");
    cr_assert(json_number_value(e2e_at(sources, "0.lag_s")) == 9.5 && lag == 9.5);
    cr_assert_str_eq(e2e_string(sources, "1.name"), "7");
    cr_assert_eq(e2e_integer(sources, "1.events"), 3);

    WAIT_UNTIL(strstr(matches(trawl, ""), "unpaid=3"));
    cr_assert_str_eq(matches(trawl, ""), "unpaid=2 unpaid=3");
    cr_assert_eq(appliance_stat(trawl, "events_rejected") + appliance_stat(trawl, "events_late"), 0);
    appliance_kill(trawl);
    appliance_restart(trawl);
    publish(trawl, event_at("Other", 0, start));
    cr_assert_str_eq(matches(trawl, ""), "unpaid=2 unpaid=3");
    appliance_stop(trawl);
}
