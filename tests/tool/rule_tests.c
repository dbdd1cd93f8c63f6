/* `trawlctl test`. */
#include "tests/tool/trawlctl.h"

#include <stdio.h>
#include <sys/stat.h>

#define HOT "rule hot onEvent Heat h getData h.value, h.room where h.value > 25\n"
#define EVENTS "{\"type\":\"Heat\",\"value\":20}\n{\"type\":\"Heat\",\"value\":27}\n{\"type\":\"Heat\",\"value\":30}\n"

static struct run test_hot(const char *expected)
{
    e2e_write("hot.rdl", HOT);
    e2e_write("hot.events.jsonl", EVENTS);
    return CTL(NULL, "test", e2e_write("hot.expected.jsonl", expected), "--json");
}

Test(rule_tests, what_run_prints_is_a_passing_test)
{
    test_hot("");
    struct run printed = CTL(NULL, "run", e2e_path("hot.rdl"), e2e_path("hot.events.jsonl"));
    cr_expect_str_eq(each_member(EXPECT_EXIT(test_hot(printed.out), 0, "1 passed, 0 failed").out, "passed"), "true");
}

Test(rule_tests, order_and_what_is_left_out_do_not_count)
{
    EXPECT_EXIT(test_hot("{\"rule\":\"hot\"}\n{\"rule\":\"hot\",\"data\":{\"h.value\":27.0,\"h.room\":null}}"), 0, "");
    EXPECT_EXIT(test_hot("\xef\xbb\xbf[{\"rule\":\"hot\",\r\n\"events\":[3],\"gap\":false},{\"rule\":\"hot\"}]\r\n"), 0,
                "");
    EXPECT_EXIT(test_hot("{\"rule\":\"hot\"}{\"rule\":\"hot\"}{\"rule\":\"hot\"}"), 1,
                "missing:    {\"rule\":\"hot\"}");
    EXPECT_EXIT(test_hot(""), 1, "unexpected: {\"rule\":\"hot\",\"events\":[3]");
}

Test(rule_tests, the_difference_names_the_member)
{
    struct run run = test_hot("{\"rule\":\"hot\",\"events\":[2],\"data\":{\"h.value\":28}}\n"
                              "{\"rule\":\"hot\",\"events\":[1]}\n");
    EXPECT_EXIT(run, 1, "differs in: data.h.value");
    EXPECT_HAS(run.err, "but got:    {\"rule\":\"hot\",\"events\":[2],\"data\":{\"h.value\":27");
    EXPECT_HAS(run.err, "missing:    {\"rule\":\"hot\",\"events\":[1]}");
    EXPECT_HAS(run.err, "unexpected: {\"rule\":\"hot\",\"events\":[3]");
    EXPECT_HAS(run.err, "0 passed, 1 failed");
    cr_expect_eq(json_array_size(json_object_get(json_array_get(e2e_json_lines(run.out), 0), "missing")), 2);
}

Test(rule_tests, a_test_that_could_not_fail_is_refused)
{
    EXPECT_EXIT(test_hot("{\"rule\":\"hot\"}\n{\"rule\":\"hot\",\"date\":{}}"), 1,
                "expected.jsonl:2: a match may have");
    EXPECT_EXIT(test_hot("\n{\"rule\":"), 1, "expected.jsonl:2: ");
    EXPECT_EXIT(CTL(NULL, "test", e2e_write("cold.rdl", HOT)), 1, "has no tests");
    EXPECT_EXIT(CTL(NULL, "test", e2e_write("cold.expected.jsonl", "")), 1, "no events for this test");
    EXPECT_EXIT(CTL(NULL, "test", e2e_write("warm.expected.jsonl", "")), 1, "no rules for this test");
    e2e_write("cold.events.jsonl", "{\"type\":");
    EXPECT_EXIT(CTL(NULL, "test", e2e_path("cold.rdl")), 1, "cold.events.jsonl:1: error");
    e2e_write("hot.late.events.csv", "");
    EXPECT_HAS(CTL(NULL, "test", e2e_path("hot.rdl")).err, "hot.late.events.csv is in no test");
    EXPECT_EXIT(CTL(NULL, "test", e2e_path("absent")), 1, "absent: cannot be opened");
}

Test(rule_tests, a_folder_shares_its_declarations_and_each_test_has_its_options)
{
    cr_assert_eq(mkdir(e2e_path("rules"), 0700), 0);
    e2e_write("rules/types.rdl", "event Order as order (id int, at int)");
    e2e_write("rules/other.rdl", "rule other onEvent Order o getData o.id");
    e2e_write("big.rdl", "rule big onEvent Order o getData o.id where o.id > 5 emit only Big");
    e2e_write("rules/unpaid.rdl", "rule unpaid onEvent Big b -> not Paid p getData b.id where p.id == b.id within 1m");
    e2e_write("rules/unpaid.no pay.events.acl", "(order 7 100)\n(order 1 100)");
    e2e_write("rules/unpaid.no pay.args", "# The last order waits.\r\n--drain --time 'at'\r\n../big.rdl\r\n");
    const char *expected = "{\"rule\":\"unpaid\",\"time\":\"1970-01-01T01:02:%s+01:00\"}";
    e2e_write("rules/unpaid.no pay.expected.jsonl", e2e_format(expected, "40"));
    EXPECT_HAS(EXPECT_EXIT(CTL(NULL, "test", e2e_path("rules"), "--table"), 0, "1 passed").out, "ok     ");
    e2e_write("rules/unpaid.no pay.expected.jsonl", e2e_format(expected, "41"));
    EXPECT_EXIT(CTL(NULL, "test", e2e_path("rules/unpaid.rdl")), 1, "differs in: time");
    e2e_write("big.rdl", "\nrule big onEvent Order o getData o.idd");
    EXPECT_EXIT(CTL(NULL, "test", e2e_path("rules")), 1, "../big.rdl:2:");
}

Test(rule_tests, declarations_may_rest_on_one_another_and_backups_are_left_out)
{
    e2e_write("a.rdl", "\xef\xbb\xbf"
                       "event Heat extends Reading (value int)\r\n");
    e2e_write("b.rdl", "event Reading extends Thing (room string) # no line end");
    e2e_write("c.rdl", "event Thing (id int)");
    e2e_write("things.rdl", "rule things onEvent Thing t getData t.id where t.id == 1");
    const char *event = "{\"type\":\"Heat\",\"id\":1}";
    e2e_write("things.events.jsonl", event);
    e2e_write("things.events.jsonl.bak", event);
    e2e_write("things.events.jsonl.orig", event);
    const char *test = e2e_write("things.expected.jsonl", "{\"rule\":\"things\"}");
    EXPECT_EXIT(CTL(NULL, "test", test), 0, "1 passed");
    EXPECT_EXIT(CTL(NULL, "check", e2e_path("a.rdl"), e2e_path("b.rdl"), e2e_path("c.rdl")), 0, "");
    struct run run =
        CTL(event, "run", e2e_path("things.rdl"), e2e_path("a.rdl"), e2e_path("b.rdl"), e2e_path("c.rdl"), "-");
    cr_expect_str_eq(each_member(run.out, "data"), "{\"t.id\":1}");
    e2e_write("d.rdl", "event Broken (");
    EXPECT_EXIT(CTL(NULL, "test", test), 1, "d.rdl:1:15: error");
}

Test(rule_tests, the_cases_are_tests)
{
    struct run run = CTL(NULL, "test", TRAWL_SOURCE_DIR "/tests/cases");
    EXPECT_EXIT(run, 1, "passed, 1 failed");
    EXPECT_HAS(run.err, "file-units-row/expected.jsonl");
    cr_expect_gt(json_array_size(e2e_json_lines(run.out)), 40);
}
