/* Snapshots of state that takes many slices, while it changes on both sides of the cursor. */
#include "tests/matcher/rig.h"
#include "tests/matcher/snapshot_check.h"

#include <time.h>

#define RULES                                                                                                          \
    "rule pair onEvent A a -> B b getData a.n, a.text where a.k == b.k within 4s\n"                                    \
    "rule quiet onEvent A a -> not B b getData a.n where a.k == b.k within 3s\n"                                       \
    "rule now onEvent A a, B b getData a.n, b.text where a.k == b.k and a.n == b.n + 1\n"                              \
    "rule few onEvent B b getData distinct(b.text) as d, min(b.n) as least groupBy b.k % 5 within 2s suppress 1s\n"    \
    "rule many onEvent A a getData sum(a.n) as n groupBy a.k within 1s suppress 2s\n"                                  \
    "rule bar onEvent A a getData first(a.text) as f, stddev(a.n) as d, a.n groupBy a.k % 500 every 1s\n"              \
    "rule hop onEvent B b getData max(b.n) as m, top(b.text, 2) as t, prev(b.n, 2) as p groupBy b.k % 70"              \
    " within 2s every 50ms having count() > 20\n"                                                                      \
    "rule visit onEvent A a getData collect(a.text) as c groupBy a.k % 300 session 500ms\n"                            \
    "rule batch onEvent B b getData percentile(b.n, 50) as p groupBy b.k % 9 every 100 events\n"                       \
    "rule recent onEvent B b getData last(b.text) as l groupBy b.k % 9 within 100 events\n"                            \
    "rule last onEvent A a getData prev(a.text) as before groupBy a.k\n"

static void send_events(struct rig *rig, unsigned *n, unsigned count)
{
    for (unsigned end = *n + count; *n < end; ++*n) {
        unsigned random = (unsigned)hash_word(*n + 1), time = *n + random / 7 % 50;
        rig->now = 1000 * SECOND + *n * MILLISECOND;
        rig_send(rig, "(%c :ts %u.%03u :n %u :k %u :text word%u)", "AB"[random % 2], 1000 + time / 1000, time % 1000,
                 *n, random / 2 % 3000, random / 9000 % 40);
        buffer_clear(&rig->matches);
    }
}

/* Returns how many slices it took. */
static unsigned snapshot_under_load(struct rig *rig, unsigned *n, unsigned events_per_slice, bool changes)
{
    struct snapshot_check check;
    unsigned slices = 0;
    for (snapshot_check_begin(&check, rig->pipeline, rig->core); check.running; slices++) {
        send_events(rig, n, events_per_slice);
        pipeline_poll(rig->core, rig->now);
        if (changes && slices == 3) {
            rig_remove(rig, "pair");
            rig_remove(rig, "few");
            rig_remove(rig, "hop");
            rig_add(rig, "rule now onEvent A a, B b getData a.other, b.more where a.k == b.k");
        }
        cr_assert(snapshot_check_read(&check, rig->pipeline), "the snapshot differs from the state at its start");
    }
    return slices;
}

Test(snapshot, it_is_the_state_at_its_start_whatever_happens_meanwhile)
{
    for (unsigned round = 0; round < 4; round++) {
        struct pipeline_options options = round ? rig_event_clock() : pipeline_default_options();
        options.shards = 1 + round % 2 * 4;
        options.lateness = round == 2 ? 2 * SECOND : 0;
        options.watermarks = (struct watermark_settings){round == 3, round == 3 ? 3 * SECOND : 0, "k"};
        struct rig *rig = rig_create(options, RULES);
        unsigned n = 0;
        send_events(rig, &n, 10000);
        cr_assert_gt(snapshot_under_load(rig, &n, 20, false), 20);
        cr_assert_gt(snapshot_under_load(rig, &n, 500, false), 2);
        cr_assert_gt(snapshot_under_load(rig, &n, 50, true), 3);
        snapshot_under_load(rig, &n, 50, false);
        rig_destroy(rig);
    }
}

static nanos cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* --verbose shows the longest pause; TRAWL_SNAPSHOT_EVENTS sets the size. */
Test(snapshot, one_group_or_one_key_is_written_in_many_slices)
{
    static const char *const rules[] = {
        "rule r onEvent A a getData sum(a.n) as n within 1h having count() < 0",
        "rule r onEvent A a -> B b getData a.n within 1h",
        "rule r onEvent A a getData sum(a.n) as n groupBy a.n within 1h having count() < 0",
    };
    const char *wanted = getenv("TRAWL_SNAPSHOT_EVENTS");
    unsigned events = wanted ? (unsigned)strtoul(wanted, NULL, 10) : 50000;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct pipeline_options options = pipeline_default_options();
        options.limits.rule_state = options.limits.total_state = 4 * GIB;
        struct rig *rig = rig_create(options, rules[i]);
        for (unsigned n = 0; n < events; n++)
            rig_send(rig, "(A :n %u)", n);
        struct snapshot_check check;
        snapshot_check_begin(&check, rig->pipeline, rig->core);
        size_t bytes = check.expected.length, slices = 0, slow = 0;
        nanos longest = 0, total = 0;
        for (; pipeline_is_writing_snapshot(rig->core); slices++) {
            rig_send(rig, "(A :n %zu)", slices);
            nanos start = cpu_time();
            cr_assert_not(pipeline_poll(rig->core, rig->now), "holding input would wait for the snapshot");
            nanos pause = cpu_time() - start;
            longest = GREATER(longest, pause);
            total += pause;
            slow += pause > MILLISECOND;
        }
        while (check.running)
            cr_assert(snapshot_check_read(&check, rig->pipeline));
        cr_log_info("%zu KiB in %zu slices and %ld ms; the longest took %ld us, and %zu over 1 ms", bytes / KIB, slices,
                    total / MILLISECOND, longest / MICROSECOND, slow);
        cr_assert_gt(bytes, MIB);
        cr_assert_gt(slices, bytes / (20 * KIB));
        rig_destroy(rig);
    }
}
