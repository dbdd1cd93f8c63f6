/* The two clocks, lateness, and sums that slide. */
#include "tests/matcher/rig.h"

Test(time, a_deadline_fires_on_an_idle_lane_once_it_is_past)
{
    struct rig *rig =
        rig_create(pipeline_default_options(), "rule silent onEvent A a -> not A b getData time(a) as t within 2s");
    rig->now = 100 * SECOND;
    rig_send(rig, "(A 1)");
    pipeline_poll(rig->core, 102 * SECOND);
    assert_matches(rig, "");
    pipeline_poll(rig->core, 102 * SECOND + 1);
    assert_matches(rig, "silent(1){'t':100.0}");
    cr_assert_eq(pipeline_progress(rig->core).time, 102 * SECOND + 1);
    cr_assert_eq(pipeline_progress(rig->core).datagrams, 1);
    rig_destroy(rig);
}

Test(time, idleness_does_not_move_the_event_clock)
{
    struct rig *rig = rig_create(rig_event_clock(), "rule silent onEvent A a -> not A b getData a.ts within 2s");
    rig_send(rig, "(A :ts 100)");
    pipeline_poll(rig->core, 1000 * SECOND);
    assert_matches(rig, "");
    rig_send(rig, "(Unwanted :ts 103)");
    assert_matches(rig, "silent(1){'a.ts':100}");
    rig_destroy(rig);
}

Test(time, the_arrival_clock_never_reads_less_than_its_start)
{
    struct pipeline_options options = pipeline_default_options();
    options.start_time = 50 * SECOND;
    struct rig *rig = rig_create(options, "rule late onEvent A a getData time(a) as t where time(a) > 49");
    rig->now = 10 * SECOND;
    rig_send(rig, "(A 1)");
    assert_matches(rig, "late(1){'t':50.0}");
    rig_destroy(rig);
}

Test(time, events_with_no_time_or_one_far_ahead_are_rejected_and_leave_the_clock)
{
    struct pipeline_options options = rig_event_clock();
    options.max_ahead = SECOND;
    struct rig *rig = rig_create(options, "rule all onEvent A a getData time(a) as t");
    rig->now = 100 * SECOND;
    rig_send(rig, "(A :value 1)");
    cr_assert_eq(rig->last_rejection.code, REJECT_NO_TIME);
    rig_send(rig, "(A :ts yesterday)");
    cr_assert(strstr(rig->last_rejection.message, "yesterday"));
    rig_send(rig, "(A :ts 101.5)");
    cr_assert_eq(rig->last_rejection.code, REJECT_TIME_AHEAD);
    rig_send(rig, "(A :ts 101)");
    assert_matches(rig, "all(4){'t':101.0}");
    cr_assert_eq(counter_read(&rig->counters.events_rejected), 3);
    cr_assert_eq(counter_read(&rig->counters.events_received), 4);
    cr_assert_eq(counter_read(&rig->counters.events_late), 0);
    rig_destroy(rig);
}

Test(time, lateness_releases_in_order_of_time_then_arrival)
{
    struct pipeline_options options = rig_event_clock();
    options.lateness = 5 * SECOND;
    struct rig *rig = rig_create(options, "rule step onEvent A a getData prev(a.n) as before, a.n");
    rig_send(rig, "(A :ts 3 :n x)");
    rig_send(rig, "(A :ts 1 :n y)");
    rig_send(rig, "(A :ts 3 :n z)");
    assert_matches(rig, "");
    rig_send(rig, "(Other :ts 8)");
    assert_matches(rig,
                   "step(1){'before':'y','a.n':'x'} step(2){'before':null,'a.n':'y'} step(3){'before':'x','a.n':'z'}");
    rig_send(rig, "(A :ts 2 :n late)");
    assert_matches(rig, "");
    cr_assert_eq(counter_read(&rig->counters.events_late), 1);
    rig_destroy(rig);
}

Test(time, sums_are_exact_and_do_not_drift)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule total onEvent A a getData sum(a.v) as s within 1s having a.show");
    rig_send(rig, "(A :ts 0 :v 1e300)");
    rig_send(rig, "(A :ts 1 :v 0.1)");
    rig_send(rig, "(A :ts 2 :v 0.25 :show true)");
    rig_send(rig, "(A :ts 10 :v 9223372036854775807)");
    rig_send(rig, "(A :ts 10 :v 1 :show true)");
    rig_send(rig, "(A :ts 10 :v -2 :show true)");
    assert_matches(rig, "total(3){'s':0.35} total(5){'s':9.223372036854776e+18} total(6){'s':9223372036854775806}");
    rig_destroy(rig);
}
