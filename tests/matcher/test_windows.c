/* Windows that close and windows by count: outages, limits, cost, and the way from one process to another. The
 * property test checks their results against the naive evaluator. */
#include "codec/json.h"
#include "dataplane/pipeline/core.h"
#include "tests/matcher/rig.h"

#include <stdio.h>

#define AGGREGATES                                                                                                     \
    "count() as n, sum(e.v) as s, min(e.v) as lo, max(e.v) as hi, first(e.t) as f, last(e.t) as l, stddev(e.v) as d, " \
    "percentile(e.v, 30) as p, top(e.t, 2) as top, distinct(e.t) as u, collect(e.t) as c, prev(e.t, 2) as b, e.t"

struct seen {
    uint64_t count, digest; /* of the rules, times and data, in any order */
    nanos time;
    bool gap, overdue;
};

static void note(void *context, const struct notification *match)
{
    struct seen *seen = context;
    struct buffer text = {0};
    buffer_printf(&text, "%.*s %lld", TEXT_ARGS(match->rule), (long long)match->time);
    json_write_value(&text, &match->data);
    *seen = (struct seen){seen->count + 1, seen->digest + hash_text(buffer_text(&text)), match->time, match->gap,
                          match->overdue};
    buffer_free(&text);
}

static struct rig *watch(struct pipeline_options options, const char *rules, struct seen *seen)
{
    struct rig *rig = rig_create(options, rules);
    pipeline_attach(rig->pipeline, 0, &(struct pipeline_sink){seen, note}, &rig->counters);
    return rig;
}

Test(windows, an_outage_puts_off_only_the_gap_of_a_session)
{
    static const struct {
        const char *window;
        int start, end;
        enum outage_kind kind;
        nanos time;
        bool gap, overdue;
    } cases[] = {
        {"every 10s", 103, 106, OUTAGE_DELAY, 110 * SECOND - 1},
        {"every 10s", 103, 106, OUTAGE_LOSS, 110 * SECOND - 1, true},
        {"every 10s", 100, 101, OUTAGE_LOSS, 110 * SECOND - 1, true},
        {"every 10s", 95, 99, OUTAGE_DOWN, 110 * SECOND - 1},
        {"every 10s", 105, 150, OUTAGE_DOWN, 110 * SECOND - 1, true, true},
        {"every 10s", 110, 150, OUTAGE_DOWN, 110 * SECOND - 1},
        {"session 5s", 103, 106, OUTAGE_DELAY, 110 * SECOND},
        {"session 5s", 103, 120, OUTAGE_DOWN, 124 * SECOND, true, true},
        {"session 5s", 98, 99, OUTAGE_LOSS, 107 * SECOND, true},
        {"session 5s", 90, 96, OUTAGE_LOSS, 107 * SECOND},
        {"session 5s within 9s", 103, 120, OUTAGE_DOWN, 111 * SECOND, true, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct seen seen = {0};
        char rule[100];
        snprintf(rule, sizeof rule, "rule r onEvent E e getData count() as n %s", cases[i].window);
        struct rig *rig = watch(pipeline_default_options(), rule, &seen);
        rig->now = 102 * SECOND;
        rig_send(rig, "(E)");
        pipeline_add_outage(rig->core, &(struct outage){cases[i].start * SECOND, cases[i].end * SECOND, cases[i].kind});
        pipeline_poll(rig->core, 200 * SECOND);
        cr_assert(seen.count == 1 && seen.time == cases[i].time, "case %zu", i);
        cr_assert(seen.gap == cases[i].gap && seen.overdue == cases[i].overdue, "case %zu", i);
        rig_destroy(rig);
    }
}

Test(windows, one_by_count_has_a_gap_while_it_spans_a_loss)
{
    struct seen seen = {0};
    struct rig *rig =
        watch(pipeline_default_options(), "rule r onEvent E e getData count() as n within 2 events", &seen);
    pipeline_add_outage(rig->core, &(struct outage){13 * SECOND, 14 * SECOND, OUTAGE_LOSS});
    for (int second = 10; second <= 30; second += 10) {
        rig->now = second * SECOND;
        rig_send(rig, "(E)");
        cr_assert_eq(seen.gap, second == 20);
    }
    cr_assert_eq(seen.count, 3);
    rig_destroy(rig);
}

/* One in eight is up to 3 s late. */
static void send_mixed(struct rig *rig, unsigned first, unsigned end)
{
    for (unsigned n = first; n < end; n++) {
        uint64_t random = hash_word(n + 1);
        unsigned time = 10000 + n * 20 - (random % 8 ? 0 : (unsigned)(random >> 8) % 3000);
        rig_send(rig, "(E :ts %u.%03u :k %u :v %d%s :t w%u)", time / 1000, time % 1000, (unsigned)(random >> 24) % 9,
                 (int)((random >> 32) % 50) - 20, random >> 40 & 1 ? ".1" : "", (unsigned)(random >> 48) % 5);
    }
}

Test(windows, go_on_in_another_process_with_other_shards)
{
    static const char rules[] =
        "rule tumbling onEvent E e getData " AGGREGATES " groupBy e.k every 1s\n"
        "rule hopping onEvent E e getData " AGGREGATES " groupBy e.k within 2s every 100ms\n"
        "rule rare onEvent E e getData " AGGREGATES " groupBy e.k within 2s every 100ms having max(e.v) > 27\n"
        "rule visit onEvent E e getData " AGGREGATES " groupBy e.k session 300ms within 2s\n"
        "rule batch onEvent E e getData " AGGREGATES " groupBy e.k every 7 events\n"
        "rule recent onEvent E e getData " AGGREGATES " groupBy e.k within 7 events\n"
        "rule sliding onEvent E e getData " AGGREGATES " groupBy e.k within 1s\n"
        "rule before onEvent E e getData prev(e.t) as a, prev(e.v, 3) as b groupBy e.k\n";
    struct seen whole = {0}, moved = {0};
    struct pipeline_options options = rig_event_clock();
    struct rig *alone = watch(options, rules, &whole), *rig = watch(options, rules, &moved);
    for (unsigned n = 0; n < 1500; n += 150) {
        send_mixed(alone, n, n + 150);
        options.shards = 1 + n / 150 % 4;
        struct rig *next = watch(options, rules, &moved);
        rig_copy_state(rig, next);
        rig_destroy(rig);
        rig = next;
        if (n)
            rig_send(rig, "(Clock :ts %u.%03u)", (10000 + n * 20) / 1000, (10000 + n * 20) % 1000);
        send_mixed(rig, n, n + 150);
        unsigned end = 10000 + (n + 150) * 20;
        rig_send(alone, "(Clock :ts %u.%03u)", end / 1000, end % 1000);
        rig_send(rig, "(Clock :ts %u.%03u)", end / 1000, end % 1000);
    }
    rig_send(alone, "(Clock :ts 100)");
    rig_send(rig, "(Clock :ts 100)");
    cr_assert_gt(whole.count, 7000);
    cr_assert(moved.count == whole.count && moved.digest == whole.digest);
    static const char *const timed[] = {"tumbling", "hopping", "rare", "visit", "sliding"};
    for (size_t i = 0; i < COUNT_OF(timed); i++) {
        struct rule_stats stats = rig_stats(rig, timed[i]);
        cr_assert(!stats.memory && !stats.held && !rule_stats_flagged(&stats), "%s", timed[i]);
    }
    rig_destroy(alone);
    rig_destroy(rig);
}

Test(windows, memory_follows_the_panes_and_different_values_and_not_the_events)
{
#define SUMMARIES                                                                                                      \
    "sum(e.v) as s, max(e.v) as m, first(e.v) as f, last(e.v) as l, stddev(e.v) as d, prev(e.v, 3) as p, "             \
    "distinct(e.v % 7) as u"
    struct rig *rig =
        rig_create(rig_event_clock(), "rule day onEvent E e getData " SUMMARIES " every 1d\n"
                                      "rule visit onEvent E e getData " SUMMARIES " session 1h\n"
                                      "rule batch onEvent E e getData " SUMMARIES " every 99999 events\n"
                                      "rule hop onEvent E e getData " SUMMARIES " within 500s every 100s");
    static const char *const names[] = {"day", "visit", "batch", "hop"};
    uint64_t early[COUNT_OF(names)];
    for (int n = 0; n < 5000; n++) {
        rig_send(rig, "(E :ts %d :v %d)", n, n);
        for (size_t i = 0; n == 999 && i < COUNT_OF(names); i++)
            early[i] = rig_stats(rig, names[i]).memory;
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_expect_eq(rig_stats(rig, names[i]).memory, early[i], "%s", names[i]);
    rig_destroy(rig);
}

Test(windows, hopping_ones_that_nothing_changes_are_not_looked_at_again)
{
    struct rig *rig = rig_create(rig_event_clock(),
                                 "rule r onEvent E e getData count() as n within 10000s every 1s having count() > 1");
    rig_send(rig, "(E :ts 0)(Z :ts 2)");
    cr_assert_gt(shard_next_due(rig->core->shards[0]), 1000 * SECOND);
    rig_send(rig, "(E :ts 9998.5)");
    rig_send(rig, "(Z :ts 50000)");
    assert_matches(rig, "r(2){'n':2} r(2){'n':2}");
    rig_destroy(rig);
}

Test(windows, each_of_many_that_close_together_has_its_own_budget)
{
    struct seen seen = {0};
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_work = 16;
    options.limits.rule_matches = 10;
    struct rig *rig = watch(
        options, "rule r onEvent E e getData collect(e.k) as k groupBy e.k every 1m having e.t matches /a+b/", &seen);
    for (int n = 0; n < 20000; n++)
        rig_send(rig, "(E :ts 1 :k %d :t aab)", n);
    rig_send(rig, "(Z :ts 60)");
    struct rule_stats stats = rig_stats(rig, "r");
    cr_assert(seen.count == 20000 && !rule_stats_flagged(&stats) && !stats.memory);
    rig_destroy(rig);
}

Test(windows, one_that_a_limit_has_cut_short_is_silent)
{
    static const char *const windows[] = {"every 10s", "within 20s every 10s", "session 10s", "every 2000 events",
                                          "within 2000 events"};
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        char rule[200];
        snprintf(rule, sizeof rule, "rule r onEvent E e getData count() as n %s having len(collect(e.v)) != count()",
                 windows[i]);
        struct pipeline_options options = rig_event_clock();
        options.limits.rule_state = 16 * KIB;
        struct rig *rig = rig_create(options, rule);
        for (int n = 0; n < 2000; n++)
            rig_send(rig, "(E :ts 1 :v word%d)", n);
        cr_assert_leq(rig_stats(rig, "r").memory, 17 * KIB);
        rig_send(rig, "(Z :ts 100)");
        assert_matches(rig, "");
        cr_assert_gt(rig_stats(rig, "r").limited[RULE_LIMIT_STATE], 0);
        rig_send(rig, "(E :ts 101)(Z :ts 200)");
        cr_assert_eq(rig_stats(rig, "r").matches > 0, !strstr(windows[i], "events"), "%s", windows[i]);
        rig_destroy(rig);
    }
}

Test(windows, a_list_costs_only_when_it_is_sent)
{
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_work = 1;
    struct rig *rig =
        rig_create(options, "rule quiet onEvent E e getData collect(e.v) as v within 1h suppress 1h\n"
                            "rule rare onEvent E e getData collect(e.v) as v within 2h having e.v == 2999\n"
                            "rule greedy onEvent E e getData e.v within 3h having collect(e.v) contains -1");
    for (int n = 0; n < 3000; n++)
        rig_send(rig, "(E :ts 1 :v %d)", n);
    struct rule_stats quiet = rig_stats(rig, "quiet"), rare = rig_stats(rig, "rare"), greedy = rig_stats(rig, "greedy");
    cr_assert(quiet.matches == 1 && quiet.suppressed == 2999 && !rule_stats_flagged(&quiet));
    cr_assert(rare.matches == 1 && !rule_stats_flagged(&rare));
    cr_assert(rule_stats_flagged(&greedy));
    rig_destroy(rig);
}

Test(windows, a_deviation_is_exact_whatever_has_passed_through)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule r onEvent E e getData stddev(e.v) as d within 3 events having e.ts > 1");
    static const char *const cases[][2] = {
        {"(E :ts 1 :v 1e308)(E :ts 1 :v 5e-324)(E :ts 1 :v -1e308)(E :ts 1 :v 1)(E :ts 1 :v 2.0)", "3"},
        {"(E :ts 1 :v 9223372036854775805)(E :ts 1 :v 9223372036854775806)", "9223372036854775807"},
        {"(E :ts 1 :v -1000000000000.25)(E :ts 1 :v -1000000000001.25)", "-1000000000002.25"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_send(rig, "%s(E :ts 2 :v %s)", cases[i][0], cases[i][1]);
        cr_assert(strstr(rig_take(rig), "{'d':1.0}"), "case %zu", i);
    }
    rig_send(rig, "(E :ts 1 :v 0.1)(E :ts 1 :v 0.1)(E :ts 2 :v 0.1)");
    cr_assert(strstr(rig_take(rig), "{'d':0.0}"));
    rig_send(rig, "(E :ts 1 :v -1e300)(E :ts 1 :v 0)(E :ts 2 :v 1e300)");
    cr_assert(strstr(rig_take(rig), "{'d':1e+300}"));
    rig_destroy(rig);
}

Test(windows, a_percentile_takes_its_p_as_a_decimal)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule r onEvent E e getData percentile(e.v, 1.1) as a, "
                                      "percentile(e.v, 0) as b, percentile(e.v, 100) as c every 3000 events");
    for (int n = 3000; n > 0; n--)
        rig_send(rig, "(E :ts 1 :v %d)", n);
    assert_matches(rig, "r(3000){'a':33,'b':1,'c':3000}");
    rig_destroy(rig);
}

Test(windows, a_key_is_spelt_as_its_last_event_has_it)
{
    struct rig *rig =
        rig_create(rig_event_clock(), "rule r onEvent E e getData e.k, time(e) as at groupBy e.k every 3 events");
    rig_send(rig, "(E :ts 1 :k 30)(E :ts 2 :k 30)");
    rig_send(rig, "(E :ts 3 :k 30.0)");
    assert_matches(rig, "r(2){'e.k':30.0,'at':3.0}");
    rig_send(rig, "(E :ts 4 :k 30.0)(E :ts 5 :k 30)");
    rig_send(rig, "(E :ts 6 :k 30)");
    assert_matches(rig, "r(4){'e.k':30,'at':6.0}");
    rig_destroy(rig);
}

Test(windows, hopping_ones_that_fire_far_more_often_than_events_come_run_out_of_work)
{
    struct seen seen = {0};
    struct pipeline_options options = rig_event_clock();
    options.limits.rule_work = 2;
    struct rig *rig = watch(options,
                            "rule modest onEvent E e getData count() as n groupBy e.k within 3s every 1s\n"
                            "rule greedy onEvent E e getData count() as n groupBy e.k within 10000s every 1s",
                            &seen);
    for (int n = 0; n < 200; n++)
        rig_send(rig, "(E :ts 1 :k %d)", n);
    rig_send(rig, "(Z :ts 20000)");
    struct rule_stats modest = rig_stats(rig, "modest"), greedy = rig_stats(rig, "greedy");
    cr_assert(modest.matches == 600 && !rule_stats_flagged(&modest));
    cr_assert(greedy.matches < 100000 && greedy.limited[RULE_LIMIT_WORK] && !greedy.memory);
    rig_destroy(rig);
}
