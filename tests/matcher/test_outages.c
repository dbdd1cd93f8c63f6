/* What outages do to deadlines and to the marks of matches. */
#include "matcher/rete/outages.h"
#include "tests/matcher/rig.h"

#define UNPAID "rule unpaid onEvent Order o -> not Payment p getData o.id where o.id == p.id within 5s"

struct seen {
    unsigned count;
    nanos time;
    bool gap, overdue;
};

static void note(void *context, const struct notification *match)
{
    struct seen *seen = context;
    *seen = (struct seen){seen->count + 1, match->time, match->gap, match->overdue};
}

static struct rig *start(const char *rules, struct seen *seen)
{
    struct pipeline_options options = pipeline_default_options();
    options.shards = 3;
    struct rig *rig = rig_create(options, rules);
    pipeline_attach(rig->pipeline, 0, &(struct pipeline_sink){seen, note}, &rig->counters);
    rig->now = 100 * SECOND;
    return rig;
}

static void add(struct rig *rig, int start, int end, enum outage_kind kind)
{
    pipeline_add_outage(rig->core, &(struct outage){start * SECOND, end * SECOND, kind});
}

Test(outages, each_kind_puts_off_or_marks_a_deadline)
{
    static const struct {
        int start, end;
        enum outage_kind kind;
        int deadline;
        bool gap, overdue;
    } cases[] = {
        {101, 103, OUTAGE_DELAY, 107},
        {101, 103, OUTAGE_LOSS, 105, true},
        {101, 103, OUTAGE_DOWN, 107, true},
        {101, 110, OUTAGE_DOWN, 114, true, true},
        {104, 110, OUTAGE_DOWN, 112, true, true}, /* one second was left, but publishers get two to come back */
        {90, 99, OUTAGE_DOWN, 105},
        {98, 102, OUTAGE_DELAY, 107},
        {106, 110, OUTAGE_DOWN, 105},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct seen seen = {0};
        struct rig *rig = start(UNPAID, &seen);
        rig_send(rig, "(Order :id 1)");
        add(rig, cases[i].start, cases[i].end, cases[i].kind);
        add(rig, cases[i].start, cases[i].end, cases[i].kind);
        pipeline_poll(rig->core, 200 * SECOND);
        cr_assert_eq(seen.count, 1, "case %zu", i);
        cr_assert_eq(seen.time, cases[i].deadline * SECOND, "case %zu", i);
        cr_assert(seen.gap == cases[i].gap && seen.overdue == cases[i].overdue, "case %zu", i);
        rig_destroy(rig);
    }
}

Test(outages, an_event_after_down_time_still_cancels_in_another_process)
{
    struct seen seen = {0};
    struct rig *before = start(UNPAID, &seen), *after = start(UNPAID, &seen);
    rig_send(before, "(Order :id 1)(Order :id 2)");
    add(before, 101, 131, OUTAGE_DOWN);
    struct buffer state = {0};
    struct error error;
    pipeline_export(before->core, -1, &state);
    cr_assert(pipeline_import(after->core, buffer_text(&state), &error), "%s", error.message);
    after->now = 134 * SECOND;
    rig_send(after, "(Payment :id 1)");
    pipeline_poll(after->core, 200 * SECOND);
    cr_assert(seen.count == 1 && seen.time == 135 * SECOND && seen.gap);
    buffer_free(&state);
    rig_destroy(before);
    rig_destroy(after);
}

Test(outages, a_window_is_marked_until_the_loss_has_left_it)
{
    struct seen seen = {0};
    struct rig *rig = start("rule few onEvent A a getData count() as n within 10s", &seen);
    add(rig, 97, 98, OUTAGE_LOSS);
    rig_send(rig, "(A 1)");
    cr_assert(seen.count == 1 && seen.gap);
    rig->now = 109 * SECOND;
    rig_send(rig, "(A 1)");
    cr_assert(seen.count == 2 && !seen.gap);
    rig_destroy(rig);
}

Test(outages, a_suppressed_absence_keeps_its_mark_and_a_join_has_none)
{
    struct seen seen = {0};
    struct rig *rig = start("rule both onEvent A a -> B b -> not C c getData a.id within 5s groupBy a.id suppress 1s\n"
                            "rule pair onEvent A a -> B b getData a.id within 5s",
                            &seen);
    rig_send(rig, "(A :id 1)");
    add(rig, 100, 101, OUTAGE_LOSS);
    rig_send(rig, "(B :id 1)");
    cr_assert(seen.count == 1 && !seen.gap);
    pipeline_poll(rig->core, 200 * SECOND);
    cr_assert(seen.count == 2 && seen.gap);
    rig_destroy(rig);
}

Test(outages, many_short_delays_add_up_to_their_length_alone)
{
    static struct outages outages;
    for (nanos at = 0; at < 1000 * SECOND; at += SECOND)
        outages_add(&outages, &(struct outage){at, at + 10 * MILLISECOND, OUTAGE_DELAY});
    cr_assert_eq(outages.delays.count, OUTAGES_KEPT);
    cr_assert_eq(outages_deadline(&outages, 0, 3600 * SECOND), 3610 * SECOND);
}
