/* The command line, `check` and `decode`. */
#include "tests/tool/trawlctl.h"

#include <glob.h>

Test(usage, help_and_version)
{
    EXPECT_HAS(EXPECT_EXIT(CTL(NULL, "--help"), 0, "").out, "subscription list");
    EXPECT_HAS(EXPECT_EXIT(CTL(NULL, "run", "-h"), 0, "").out, "--lateness DURATION");
    EXPECT_HAS(EXPECT_EXIT(CTL(NULL, "help", "rule", "add"), 0, "").out, "Examples:\n  trawlctl rule add");
    cr_expect_str_eq(CTL(NULL, "--version").out, "trawlctl " TRAWL_VERSION "\n");
}

Test(usage, mistakes_say_what_to_write)
{
    EXPECT_EXIT(CTL(NULL, "pubilsh"), 2, "did you mean `publish`?");
    EXPECT_EXIT(CTL(NULL, "rule", "delete", "x"), 2, "did you mean `rule rm`?");
    EXPECT_EXIT(CTL(NULL, "rule"), 2, "rule explain NAME");
    EXPECT_EXIT(CTL(NULL, "run", "a", "b", "--shard", "2"), 2, "did you mean --shards?");
    EXPECT_EXIT(CTL(NULL, "run", "a", "b", "--shards=0"), 2, "from 1 to 256");
    EXPECT_EXIT(CTL(NULL, "run", "a", "b", "--lateness", "5"), 2, "a number and a unit");
    EXPECT_EXIT(CTL(NULL, "run", "a", "b", "--type"), 2, "--type needs a value");
    EXPECT_EXIT(CTL(NULL, "run", "a", "b", "--clock", "arrival", "--time", "t"), 2, "for the event clock");
    EXPECT_EXIT(CTL(NULL, "run", "a"), 2, "RULES... EVENTS...");
    EXPECT_EXIT(CTL(NULL, "check", "a", "--drain"), 2, "`check` has no option --drain");
    EXPECT_EXIT(CTL(NULL, "\033[2J"), 2, "'\\x1b[2J'");
}

Test(check, errors_have_a_place_and_a_caret)
{
    struct run run = CTL("event T (value int)\nrule r onEvent T t getData t.valeu", "check", "-");
    EXPECT_EXIT(run, 1, "<stdin>:2:28: error:");
    EXPECT_HAS(run.err, "^");
    cr_expect_str_empty(run.out);
    EXPECT_EXIT(CTL(NULL, "check", e2e_path("absent.rdl")), 1, "absent.rdl: cannot be opened");
}

Test(check, a_join_with_no_key_is_a_warning)
{
    struct run run = CTL("\nrule r onEvent A a, B b getData a.x within 1s", "check", "-");
    EXPECT_EXIT(run, 0, "<stdin>:2:");
    EXPECT_HAS(run.err, "warning: rule r:");
    cr_expect_str_eq(each_member(run.out, "rules"), "1");
}

Test(check, a_test_that_can_never_hold_is_a_warning_of_its_rule)
{
    struct run run = CTL("rule a onEvent E e getData * rule b onEvent E e getData *\n where lower(e.x) == 'A'\n"
                         "rule c onEvent E e getData e.x + 'x' as y",
                         "check", "-");
    EXPECT_EXIT(run, 0, "<stdin>:2:22: warning: rule b: lower(e.x) has no capital letters");
    EXPECT_HAS(run.err, "<stdin>:3:34: warning: rule c:");
    cr_expect_str_eq(each_member(run.out, "warnings"), "2");
}

Test(check, files_share_their_declarations_and_names)
{
    const char *rules = e2e_write("rules.rdl", "event B extends A ()\nrule r onEvent B b getData T[b.x].v as v");
    const char *types = e2e_write("types.rdl", "event A (x int) table T (k int, v int)");
    cr_expect_str_eq(each_member(EXPECT_EXIT(CTL(NULL, "check", rules, types), 0, "").out, "rules"), "1 0");

    struct run run = CTL("rule q onEvent E e getData * rule r onEvent E e getData *", "check", types, rules, "-");
    EXPECT_EXIT(run, 1, "<stdin>:1:30: error: the rule name 'r' is repeated from");
    EXPECT_HAS(run.err, "rules.rdl:2;");
    EXPECT_EXIT(CTL("", "run", types, "-", rules, "--type", "T"), 2, "give the rule files first");
    EXPECT_EXIT(CTL("event A (x int)", "check", types, "-"), 0, "");
    EXPECT_EXIT(CTL("event A (y int)", "check", types, "-"), 1, "make the files agree");
    EXPECT_EXIT(CTL("table T (k string)", "check", types, "-"), 1, "make the files agree");
}

#define INFORM "(inform :sender (agent-identifier :name a@b) :ontology o :content \"((heat 27) (heat 28))\")"

Test(decode, shows_the_act_parameters_and_events)
{
    struct run run = CTL(INFORM, "decode", "-", "--rules", e2e_write("r.rdl", "event Heat as heat (t int)"));
    EXPECT_EXIT(run, 0, "");
    cr_expect_str_eq(each_member(run.out, "act"), "\"inform\"");
    cr_expect_str_eq(each_member(run.out, "sender.name"), "\"a@b\"");
    cr_expect_str_eq(each_member(run.out, "parameters"), "{\"ontology\":\"o\"}");
    cr_expect_str_eq(each_member(run.out, "events"), "[{\"type\":\"Heat\",\"t\":27},{\"type\":\"Heat\",\"t\":28}]");
    EXPECT_HAS(CTL(INFORM, "decode", "-", "--table").out, "event           heat  value=28\n");
}

Test(decode, other_talk_is_not_a_failure_but_damage_is)
{
    EXPECT_HAS(each_member(EXPECT_EXIT(CTL("(cancel :conversation-id c)", "decode", "-"), 0, "").out, "no_events"),
               "only inform");
    EXPECT_HAS(EXPECT_EXIT(CTL("(inform :content hello)", "decode", "-"), 0, "").out, "no_events");
    EXPECT_EXIT(CTL("(inform :content \"(heat", "decode", "-"), 1, "<stdin>:1: error:");
    EXPECT_EXIT(CTL(INFORM, "decode", "-", "--rules", e2e_write("r.rdl", "event heat (t bool)")), 1, "declared bool");
    EXPECT_EXIT(CTL("", "decode", "-"), 1, "no message");
}

#define REQUEST                                                                                                        \
    "POST /acc HTTP/1.1\r\nContent-Type: multipart/mixed ; boundary=\"b0und\"\r\n\r\npreamble\r\n"                     \
    "--b0und\r\nContent-Type: application/xml\r\n\r\n<envelope/>\r\n"                                                  \
    "--b0und\r\nContent-Type: application/text\r\n\r\n" INFORM "\r\n"

Test(decode, finds_the_message_in_an_http_request)
{
    struct run run = EXPECT_EXIT(CTL(REQUEST "--b0und--\r\n", "decode", "-"), 0, "");
    cr_expect_str_eq(each_member(run.out, "events.1.value"), "28");
    EXPECT_EXIT(CTL(REQUEST, "decode", "-"), 1, "cut short");
}

Test(decode, real_messages)
{
    glob_t found;
    if (glob(TRAWL_SOURCE_DIR "/../shared/data/acl/*/*.{acl,xml,raw}", GLOB_BRACE, NULL, &found) != 0)
        cr_skip_test("../shared/data is absent");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct run run = CTL(NULL, "decode", found.gl_pathv[i]);
        cr_expect(run.status == 0 && json_array_size(e2e_json_lines(run.out)) == 1, "%s: %s", found.gl_pathv[i],
                  run.err);
    }
    globfree(&found);
}
