#include "base/buffer.h"
#include "tests/perf/perf_test.h"

static void expect_agreement(json_t *result)
{
    cr_expect_eq(e2e_integer(result, "clips.events"), e2e_integer(result, "events"));
    cr_expect_gt(e2e_integer(result, "clips.notifications"), 0);
    cr_expect_eq(e2e_integer(result, "clips.notifications"), e2e_integer(result, "notifications"));
}

Test(clips, agrees_on_the_workloads)
{
    static const char *const workloads[][2] = {
        {"quotes", "2000"}, {"fences", "2000"}, {"logs", "5000"}, {"fills", "20000"}};
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        expect_agreement(perf_result(ARGS("match", "--workload", workloads[i][0], "--rule-count", "20", "--event-count",
                                          workloads[i][1], "--passes", "1", "--peer", "clips", "--seconds", "60")));
}

/* Few values, so that they collide, and with gaps. */
static const char *write_events(void)
{
    static const char *const words[] = {"ab", "abc", "B\\\"c", "ac", ""};
    struct buffer lines = {0};
    for (unsigned i = 0; i < 300; i++) {
        buffer_printf(&lines, "{\"type\":\"%c\",\"ts\":%u,\"k\":%u%s,\"s\":\"%s\",\"on\":%s", "AB"[i * i / 7 % 2],
                      i / 2, i % 3, i % 4 ? "" : ".0", words[i % 5], i % 11 < 5 ? "true" : "false");
        buffer_printf(&lines, i % 7 ? ",\"n\":%u,\"geo\":{\"x\":1.5}}\n" : "}\n", i * 5 % 13);
    }
    const char *path = e2e_write("events.jsonl", buffer_string(&lines));
    buffer_free(&lines);
    return path;
}

Test(clips, agrees_on_other_shapes)
{
    const char *rules = e2e_write(
        "rules.rdl",
        "rule r1 onEvent A a getData * where not (a.n > 5 or a.k == 1)\n"
        "rule r2 onEvent A a getData * where a.s in ('ab', 'B\"c') and a.n - a.k >= 2.5 and a.on\n"
        "rule r3 onEvent B b getData * where b.s startsWith 'a' and not b.s endsWith 'bc' and not exists b.n\n"
        "rule r4 onEvent B b getData * where b.s matches /^ab?c/ and b.geo.x / 2 < 1\n"
        "rule r5 onEvent B b getData * where b.k == 2.0 and lower(b.s) >= 'ac' and b.s != 'ac'\n"
        "rule r6 onEvent A a, B b getData * where a.k == b.k and a.n == b.n within 20s\n"
        "rule r7 onEvent A a, A b getData * where a.s == b.s and a.n < b.n within 5s\n"
        "rule r8 onEvent A a -> B b -> A c getData * where b.k == c.k and a.k == b.k and c.on == true within 4s\n"
        "rule r9 onEvent A a -> B b getData * where a.k == b.k and b.k > 0 and b.k + b.n > 4 within 3s\n");
    expect_agreement(
        perf_result(ARGS("match", "--rules", rules, "--events", write_events(), "--peer", "clips", "--seconds", "60")));
}

Test(clips, refuses_what_it_cannot_translate)
{
    static const char *const cases[][2] = {
        {"rule gone onEvent A a -> not B b getData a.k within 1s", "rule gone (line 1) cannot be given to CLIPS"},
        {"rule r onEvent A a getData a.k where bitand(a.k, 1) == 1", "`bitand(a.k, 1)` has no exact equivalent"},
        {"rule r onEvent A a getData a.k where a.s > 1", "is not always of the kind"},
    };
    const char *events = write_events();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        perf_expect_failure(
            ARGS("match", "--rules", e2e_write("rules.rdl", cases[i][0]), "--events", events, "--peer", "clips"), 1,
            cases[i][1]);
}

/* Trawl passes over an event that is later than the window is long, and the translation does not. */
Test(clips, a_different_count_fails)
{
    const char *rules = e2e_write("rules.rdl", "rule r onEvent A a -> B b getData * within 1s");
    const char *events = e2e_write("events.jsonl", "{\"type\":\"A\",\"ts\":100}\n{\"type\":\"B\",\"ts\":1}\n");
    perf_expect_failure(ARGS("match", "--rules", rules, "--events", events, "--peer", "clips"), 1,
                        "Trawl made 0 and CLIPS 1");
}

Test(esper, agrees_on_filters_and_sequences)
{
    const char *rules = e2e_write(
        "rules.rdl",
        "rule r1 onEvent A a getData * where not (a.n > 5 or a.k == 1)\n"
        "rule r2 onEvent A a getData * where a.s in ('ab', 'B\"c', 'it\\'s') and a.n - a.k >= 2.5 and a.on\n"
        "rule r3 onEvent B b getData * where b.s startsWith 'a' and not b.s endsWith 'bc' and not exists b.n\n"
        "rule r4 onEvent B b getData * where b.s matches /^A\\w?c/i and b.geo.x / 2 < 1\n"
        "rule r5 onEvent B b getData * where b.k == 2.0 and lower(b.s) contains 'c'\n"
        "rule r6 onEvent A a getData * where a.n >= 3 and a.n < 8 and a.k > 0 and a.k <= 2\n"
        "rule r7 onEvent A a getData * where a.n > 8 and a.n < 3\n"
        "rule r8 onEvent A a -> B b -> A c getData * where b.k == c.k and a.k == b.k and c.on == true within 4s\n"
        "rule r9 onEvent A a -> B b getData * where a.k == b.k and b.k > 0 and b.k + b.n > 4 within 3s\n");
    struct run run = e2e_run(ARGS(e2e_program("trawl-perf"), "match", "--rules", rules, "--events", write_events(),
                                  "--passes", "1", "--peer", "esper", "--seconds", "2"),
                             NULL);
    if (strstr(run.err, "needs Maven Central"))
        cr_skip_test("Maven cannot fetch Esper");
    cr_assert_eq(run.status, 0, "%s", run.err);
    json_t *result = e2e_at(e2e_json_lines(run.out), "0");
    cr_expect_gt(e2e_integer(result, "esper.notifications"), 0);
    cr_expect_eq(e2e_integer(result, "esper.notifications"), e2e_integer(result, "esper.trawl_notifications"));
}

Test(esper, refuses_what_it_cannot_translate)
{
    static const char *const cases[][2] = {
        {"rule near onEvent A a, B b getData a.k within 1s", "rule near (line 1) cannot be given to Esper"},
        {"rule r onEvent A a getData a.k where bitand(a.k, 1) == 1", "`bitand(a.k, 1)` is not translated"},
    };
    const char *events = write_events();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        perf_expect_failure(
            ARGS("match", "--rules", e2e_write("rules.rdl", cases[i][0]), "--events", events, "--peer", "esper"), 1,
            cases[i][1]);
}
