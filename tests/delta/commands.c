/* `trawlctl delta` on files: the manual's examples, results and mistakes. */
#include "tests/tool/trawlctl.h"

#include <unistd.h>

#define LINK(from, label, to) "{\"type\":\"Link\",\"from\":\"" from "\",\"label\":\"" label "\",\"to\":\"" to "\"}\n"
#define SMALL LINK("a", "x", "b") LINK("b", "y", "a") LINK("b", "z", "c")
#define DELTA(events, ...) CTL(events, "delta", "--file", "-", __VA_ARGS__)

/* Each `sh example` block must print the `text` block after it, or nothing. */
Test(delta, the_manual_s_examples)
{
    const char *at = e2e_read(TRAWL_SOURCE_DIR "/docs/delta.md");
    static const char opening[] = "```sh example\n", output[] = "```\n```text\n";
    static const char prelude[] = "set -e -o pipefail; ctl=$1; trawlctl() { \"$ctl\" --table \"$@\"; }; "
                                  "eval \"${2//\\/tmp\\//$3/}\"";
    cr_assert_eq(chdir(TRAWL_SOURCE_DIR "/examples/delta"), 0);
    unsigned shown = 0;
    while ((at = strstr(at, opening))) {
        const char *script = at + strlen(opening), *expected = "";
        at = strstr(script, "```");
        script = e2e_format("%.*s", (int)(at - script), script);
        if (text_starts_with(text_of(at), TEXT("```\n```text\n"))) {
            at += strlen(output);
            expected = e2e_format("%.*s", (int)(strstr(at, "```") - at), at);
            shown++;
        }
        struct run run =
            e2e_run(ARGS("bash", "-c", prelude, "-", e2e_program("trawlctl"), script, e2e_path(".")), NULL);
        cr_expect_str_eq(EXPECT_EXIT(run, 0, "").out, expected, "%s gave:\n%s", script, run.out);
        cr_expect_null(strstr(run.err, "warning"), "%s", run.err);
    }
    cr_expect_eq(shown, 7);
}

Test(delta, results_as_json)
{
    static const char *const cases[][2] = {
        {"\"b\"", "{\"in\":0,\"label\":\"y\",\"vertex\":\"a\"}\n{\"in\":0,\"label\":\"z\",\"vertex\":\"c\"}\n"},
        {"{}", ""},
        {"{7: <\"a\", \"c\">, k: {\"a\"}}", "{\"in\":0,\"label\":\"k\",\"set\":1}\n"
                                            "{\"in\":0,\"label\":\"7\",\"pair\":[\"a\",\"c\"]}\n"
                                            "{\"in\":1,\"label\":\"\",\"vertex\":\"a\"}\n"},
        {"D({k: <\"c\", \"c\">}, \"c\")", "{\"in\":0,\"label\":\"k\",\"set\":0,\"copy_of\":\"c\"}\n"},
        {"{x | x in All & Occur(\"c\", x)} # a comment", "{\"in\":0,\"label\":\"\",\"vertex\":\"c\"}\n"},
        {"\"c\" = {} and \"c\" is not {}", "{\"value\":true}\n"},
        {"\"a\" == {x: {y: \"a\", z: {}}}", "{\"value\":true}\n"},
        {"D({k: <1, 1>}, 1) = D({k: <1, 2>, k: <2, 1>}, 1)", "{\"value\":true}\n"},
        {"y: \"a\" not in \"b\"", NULL},
        {"\"y\": \"a\" not in \"b\"", "{\"value\":false}\n"},
        {"Local(\"http://u@Host:80/a\", \"https://host?b\") & not Local(\"http://host.org/\", \"http://host/\") & "
         "not Local(\"http://[::1]/\", \"http://[::2]/\") & Local(\"db:5432\", \"web\")",
         "{\"value\":true}\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run = DELTA(SMALL, cases[i][0]);
        EXPECT_EXIT(run, cases[i][1] ? 0 : 1, "");
        cr_expect_str_eq(run.out, cases[i][1] ? cases[i][1] : "", "%s gave %s", cases[i][0], run.out);
    }
    cr_expect_str_eq(DELTA(SMALL, "{}", "--table").out, "the empty set\n");
    cr_expect_str_eq(CTL("\"a\" # old Mac\r!= {}\r\n", "delta", "-", "--file", e2e_write("l.jsonl", SMALL)).out,
                     "{\"value\":true}\n");
}

Test(delta, mistakes_have_a_place_and_a_caret)
{
    static const char *const cases[][2] = {
        {"", "query:1:1: error: expected a term"},
        {"TC(\"a\"", "query:1:7: error: expected ')', but the query ends here\nTC(\"a\"\n      ^"},
        {"TC(a)", "1:4: error: unknown variable 'a'; a vertex's name goes in double quotes"},
        {"TC('a')", "1:4: error: strings take double quotes"},
        {"TC(\"a)", "1:4: error: this string has no closing quote"},
        {"TC(\"a\\q\")", "1:4: error: write this string as in JSON"},
        {"tc(\"a\")", "did you mean TC?"},
        {"let home = \"a\";\n  TC(hom)", "2:6: error: unknown variable 'hom'; did you mean home?"},
        {"{k: x | l: x in All}", "1:2: error: unknown variable 'k'; a label goes in double quotes"},
        {"{l | l: x in All}", "1:2: error: 'l' is a label, but a set is needed here"},
        {"{x | x in All & exists x in x}", "1:24: error: 'x' is a variable already"},
        {"{x | x in All & x}", "1:17: error: this is a set, but a test is needed"},
        {"{x | x in All & x = {} or x is \"a\"}", "put tests with 'or' in parentheses"},
        {"{x | fst: x in <\"a\", \"b\">}", "write \"fst\""},
        {"TC((\"a\" = \"b\"))", "1:5: error: this is true or false, but a set is needed"},
        {"fix q. (r = q + All)", "1:9: error: expected the form `fix q. (q = q + TERM)`"},
        {"\xff", "not valid UTF-8"},
        {"D(\"a\", \"a\")", "D takes a set of pairs, such as {l: <x, y>}, but the member labelled 'x' is not"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_empty(EXPECT_EXIT(DELTA(SMALL, cases[i][0]), 1, cases[i][1]).out);
    static char long_query[70000];
    memset(long_query, '{', 60000);
    EXPECT_EXIT(DELTA(SMALL, long_query), 1, "limit of 200 levels");
    memset(long_query, ' ', sizeof long_query - 1);
    EXPECT_EXIT(DELTA(SMALL, long_query), 1, "limit of 64 KiB");
    const char *lets = "All";
    for (int i = 0; i < 65; i++)
        lets = e2e_format("let v%d = {}; %s", i, lets);
    EXPECT_EXIT(DELTA(SMALL, lets), 1, "limit of 64 variables");
}

Test(delta, wrong_options_and_limits)
{
    EXPECT_EXIT(DELTA(SMALL, "All", "--edges", "Link(from)"), 2, "expected ',' at ')'");
    EXPECT_EXIT(DELTA(SMALL, "All", "--since", "1h"), 2, "give --file or --since, not both");
    EXPECT_EXIT(DELTA(SMALL, "-"), 2, "cannot both come from standard input");
    EXPECT_EXIT(CTL(NULL, "delta", "All", "--format", "dot"), 2, "give --dot");
    EXPECT_EXIT(CTL(NULL, "delta", "All", "--records", "Records"), 2, "need --file");
    EXPECT_EXIT(CTL(NULL, "delta", "All", "--file", e2e_path("absent")), 1, "absent: cannot be opened");
    EXPECT_EXIT(DELTA(SMALL, "fix q. (q = q + {q})", "--memory", "4M"), 1, "memory limit of 4 MiB");
    EXPECT_EXIT(DELTA(SMALL, "fix q. (q = q + {q})", "--timeout", "20ms"), 1, "time limit of 20ms");
}

Test(delta, events_become_edges)
{
    const char *events = "{\"type\":\"Call\",\"by\":{\"id\":1.0},\"of\":[2,\"3\",true]}\n"
                         "{\"type\":\"Call\",\"by.id\":\"2\",\"of\":4.5}\n"
                         "{\"type\":\"Call\",\"of\":9}\n"
                         "{\"type\":\"Fast\",\"host\":3,\"service\":\"s\"}\n"
                         "{\"type\":\"Other\",\"host\":3,\"service\":\"no\"}\n";
    const char *rules = e2e_write("r.rdl", "event Runs (host int, service string) event Fast extends Runs ()");
    struct run run = DELTA(events, "TC(1) + \"typo\"", "--rules", rules, "--edges",
                           "Call(by.id, lable, of), Runs(host, \"runs, or ran\", service), Absent(a, b)");
    EXPECT_EXIT(run, 0, "1 of 3 Call events lack a string or number in 'by.id' or 'of'");
    EXPECT_HAS(run.err, "no Call event has a string or number in 'lable'");
    EXPECT_HAS(run.err, "there are no Absent events");
    EXPECT_HAS(run.err, "no edge has the vertex \"typo\"");
    cr_expect_str_eq(each_member(run.out, "vertex"), "\"2\" \"3\" \"4.5\" \"s\" \"true\"");
    cr_expect_str_eq(each_member(run.out, "label"), "\"\" \"\" \"\" \"runs, or ran\" \"\"");

    run = DELTA("Source Host,Target\na,b\nb,c\n", "TC(\"a\")", "--type", "T", "--format", "csv", "--edges",
                "T(Source Host, Target)");
    cr_expect_str_eq(each_member(EXPECT_EXIT(run, 0, "").out, "vertex"), "\"b\" \"c\"");
    run = DELTA(SMALL "{broken\n", "\"a\"");
    cr_expect_str_eq(each_member(EXPECT_EXIT(run, 1, "rejected 1 of 4").out, "vertex"), "\"b\"");
}

Test(delta, repeated_edges_take_no_memory)
{
    struct process *query = shell_start("yes \"$2\" | head -n 100000 | $1 delta All --file - --memory 256K",
                                        "{\"type\":\"Link\",\"from\":1,\"label\":2,\"to\":3}");
    cr_assert_eq(process_wait(query), 0, "%s", process_err(query));
    cr_expect_str_eq(each_member(process_out(query), "vertex"), "\"1\" \"3\"");
}

Test(delta, users_text_stays_text)
{
    const char *events = LINK("a", "\\\\N&lt;<b>\\u001b[2J\\\\", "\\\"]; evil [label=\\\"x");
    struct run run = DELTA(events, "\"a\"");
    cr_expect_str_eq(e2e_string(e2e_json_lines(run.out), "0.label"), "\\N&lt;<b>\033[2J\\");
    cr_expect_null(strchr(DELTA(events, "\"a\"", "--table").out, '\033'));

    struct run drawn = e2e_run(ARGS("dot", "-Tsvg"), DELTA(events, "\"a\"", "--dot").out);
    EXPECT_HAS(EXPECT_EXIT(drawn, 0, "").out, ">\\N&amp;lt;&lt;b&gt;\\x1b[2J\\</text>");
    EXPECT_HAS(drawn.out, ">&quot;]; evil [label=&quot;x</text>");
    cr_expect_null(strstr(drawn.out, "<title>evil"));

    events = e2e_format(LINK("a", "%020000d", "b"), 0);
    EXPECT_EXIT(e2e_run(ARGS("nop"), DELTA(events, "{\"a\" + {}, <\"a\", {}>}", "--dot").out), 0, "");
}
