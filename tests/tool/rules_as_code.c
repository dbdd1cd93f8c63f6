/* `trawlctl rule apply`, `disable` and `enable`, and the counts that outlast a restart. */
#include "tests/tool/trawlctl.h"

#include <sys/stat.h>
#include <unistd.h>

#define HOT(limit) "rule hot\n  onEvent Heat h\n  getData h.value\n  where h.value > " #limit "\n  labels team = 'a'\n"
#define PAIR "rule pair onEvent A a -> B b getData a.k where a.k == b.k within 1h\n"
#define ON(trawl, ...) appliance_ctl(trawl, ARGS(__VA_ARGS__), NULL)

static void post(struct appliance *trawl, const char *events)
{
    cr_assert_eq(appliance_request(trawl, "POST", "/v1/events", events).status, 200);
}

static long long count_of(struct appliance *trawl, const char *rule)
{
    return (long long)json_array_size(appliance_notifications(trawl, e2e_format("rule=%s", rule)));
}

static const char *make_folder(void)
{
    cr_assert(mkdir(e2e_path("rules"), 0700) == 0 && mkdir(e2e_path("rules/z"), 0700) == 0);
    e2e_write("rules/hot.rdl", "\xef\xbb\xbf" HOT(25));
    e2e_write("rules/pair.rdl", PAIR "# no line end");
    e2e_write("rules/hot.rdl~", "not rules");
    e2e_write("rules/z/TYPES.RDL", "event Heat as heat (value number)\r\n");
    e2e_write("rules/.hidden.rdl", "not rules");
    e2e_write("rules/README", "not rules");
    return e2e_path("rules");
}

Test(apply, changes_only_what_differs)
{
    struct appliance *trawl = appliance_start(NULL);
    const char *folder = make_folder();
    appliance_add_rules(trawl, "rule old onEvent Old o getData *");
    struct run run = EXPECT_EXIT(ON(trawl, "rule", "apply", folder, "--table"), 0, "1 more rule, which --prune");
    cr_expect_str_eq(run.out, "add declaration Heat\nadd rule hot\nadd rule pair\nmade 3 changes\n");
    cr_expect_str_eq(ON(trawl, "rule", "apply", folder, "--table").out, "nothing differs\n");
    long long version = e2e_integer(appliance_get(trawl, "/v1/rules/pair"), "version");
    post(trawl, "(A :k 1)");

    e2e_write("rules/hot.rdl", HOT(30));
    const char *difference = "change rule hot\n      onEvent Heat h\n      getData h.value\n  -   where h.value > 25\n"
                             "  +   where h.value > 30\n      labels team = 'a'\nremove rule old\n%s 2 changes\n";
    cr_expect_str_eq(ON(trawl, "rule", "apply", folder, "--prune", "--dry-run", "--table").out,
                     e2e_format(difference, "would make"));
    post(trawl, "(heat 27)");
    cr_expect_str_eq(ON(trawl, "rule", "apply", folder, "--prune", "--table").out, e2e_format(difference, "made"));
    post(trawl, "(heat 27) (B :k 1)");
    cr_expect(count_of(trawl, "hot") == 1 && count_of(trawl, "pair") == 1 && appliance_stat(trawl, "rules") == 2);
    cr_expect_eq(e2e_integer(appliance_get(trawl, "/v1/rules/pair"), "version"), version);
    EXPECT_EXIT(ON(trawl, "rule", "add", e2e_path("rules/hot.rdl")), 0, "");
    appliance_stop(trawl);
}

Test(apply, is_all_or_nothing_and_names_the_file)
{
    struct appliance *trawl = appliance_start(NULL);
    const char *folder = make_folder();
    appliance_add_rules(trawl, "rule old onEvent Old o getData *");
    e2e_write("rules/z/zz.rdl", "\r\nrule bad onEvent heat h getData h.valeu");
    EXPECT_EXIT(ON(trawl, "rule", "apply", folder, "--prune"), 1, "rules/z/zz.rdl:2:33: error");
    e2e_write("rules/z/zz.rdl", PAIR);
    EXPECT_EXIT(ON(trawl, "rule", "apply", folder, "--prune"), 1, e2e_format("line 1 of %s/pair.rdl", folder));
    e2e_write("rules/z/zz.rdl", "");
    e2e_write("rules/q.rdl", "# This would go on from the rule before.\nsuppress 1h");
    EXPECT_EXIT(ON(trawl, "rule", "apply", folder, "--prune"), 1, "rules/q.rdl:2:1: error");
    e2e_write("rules/q.rdl", "rule cut onEvent A a getData");
    EXPECT_EXIT(ON(trawl, "rule", "apply", folder), 1, "rules/q.rdl:1:29: error: expected a value, but the text ends");
    e2e_write("rules/q.rdl", "\n# caf\xe9");
    EXPECT_EXIT(ON(trawl, "rule", "apply", folder), 1, "rules/q.rdl:2:6: error: byte 0xe9");
    e2e_write("rules/q.rdl", "\nrule odd onEvent A a getData * where a.x == 1 and a.x == 2");
    EXPECT_HAS(EXPECT_EXIT(ON(trawl, "rule", "apply", folder, "--dry-run"), 0, "rules/q.rdl:2:").err,
               "warning: rule odd");
    cr_assert_eq(mkdir(e2e_path("empty"), 0700), 0);
    EXPECT_EXIT(ON(trawl, "rule", "apply", e2e_path("empty"), "--prune"), 1, "has no .rdl files");
    cr_assert(unlink(e2e_path("rules/q.rdl")) == 0 && symlink("gone", e2e_path("rules/q.rdl")) == 0);
    EXPECT_EXIT(ON(trawl, "rule", "apply", folder, "--prune"), 1, "q.rdl: cannot be opened");
    cr_expect(appliance_stat(trawl, "rules") == 1 && appliance_stat(trawl, "types") == 0);
    appliance_stop(trawl);
}

Test(apply, a_rule_that_goes_is_no_obstacle)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "event T (a int) rule up onEvent T t getData t.a emit U");
    const char *next = e2e_write("next.rdl", "event T (b int) rule down onEvent U u getData u.b emit T");
    EXPECT_EXIT(ON(trawl, "rule", "apply", next), 1, "cycle");
    EXPECT_EXIT(ON(trawl, "rule", "apply", next, "--prune"), 0, "");
    post(trawl, "(U :b 1)");
    appliance_kill(trawl);
    appliance_restart(trawl);
    cr_expect(count_of(trawl, "down") == 1 && appliance_stat(trawl, "rules") == 1);
    appliance_stop(trawl);
}

Test(disabling, keeps_the_text_and_subscriptions_through_edits_and_a_kill)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT(25) PAIR);
    EXPECT_EXIT(ON(trawl, "subscribe", "hot", "--to", "udp://127.0.0.1:9"), 0, "");
    post(trawl, "(Heat :value 27) (A :k 1)");
    EXPECT_EXIT(ON(trawl, "rule", "disable", "hot", "nobody"), 1, "nobody");
    cr_expect_str_eq(ON(trawl, "rule", "disable", "hot", "pair", "hot", "--table").out, "disabled 2 rules\n");
    post(trawl, "(Heat :value 28) (A :k 2) (B :k 1)");
    EXPECT_EXIT(ON(trawl, "rule", "add", e2e_write("pair.rdl", PAIR)), 0, "");
    EXPECT_EXIT(ON(trawl, "rule", "add", e2e_write("hot.rdl", HOT(30))), 1, "already exists");
    EXPECT_EXIT(ON(trawl, "rule", "apply", e2e_path("hot.rdl")), 0, "");
    appliance_kill(trawl);
    appliance_restart(trawl);
    post(trawl, "(Heat :value 31)");
    json_t *hot = appliance_get(trawl, "/v1/rules/hot");
    cr_expect(json_is_false(json_object_get(hot, "enabled")) && e2e_integer(hot, "matches") == 0);
    cr_expect_str_eq(e2e_format("%s\n", e2e_string(hot, "source")), HOT(30));
    cr_expect_str_eq(e2e_string(hot, "labels.team"), "a");
    EXPECT_HAS(ON(trawl, "rule", "list", "--table").out, "window, disabled");
    cr_expect_null(strstr(ON(trawl, "channel", "tree").out, "trawl:"));
    post(trawl, "{\"type\":\"trawl:disabled\"}");

    EXPECT_EXIT(ON(trawl, "rule", "enable", "hot", "pair"), 0, "");
    post(trawl, "(Heat :value 29) (Heat :value 32) (B :k 1) (B :k 2) (A :k 3) (B :k 3)");
    cr_expect(count_of(trawl, "hot") == 2 && count_of(trawl, "pair") == 1);
    cr_expect_eq(appliance_stat(trawl, "subscriptions"), 1);
    appliance_stop(trawl);
}

Test(disabling, a_rule_that_no_longer_compiles_stays_disabled)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "event T (a int) rule r onEvent T t getData t.a");
    EXPECT_EXIT(ON(trawl, "rule", "disable", "r"), 0, "");
    EXPECT_EXIT(ON(trawl, "rule", "add", "--replace", e2e_write("t.rdl", "event T (b int)")), 0, "");
    appliance_kill(trawl);
    appliance_restart(trawl);
    const char *files[] = {"rule s onEvent `trawl:disabled` s getData *", "event Z as `trawl:disabled` (a int)",
                           "event `trawl:disabled` (a int)", "rule s onEvent S s getData s.a emit `trawl:disabled`"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        EXPECT_EXIT(ON(trawl, "rule", "add", e2e_write("s.rdl", files[i])), 1, "reserved");
    EXPECT_EXIT(ON(trawl, "rule", "enable", "r"), 1, "no attribute 'a'");
    appliance_stop(trawl);
}

static const char *guarded_route(struct appliance *trawl, const char *text)
{
    json_t *verdict = appliance_request(trawl, "POST", "/v1/rules/check", text).json;
    return e2e_format("/v1/rules?replace=true&if_digest=%s", e2e_string(verdict, "digest"));
}

Test(editing, a_stale_digest_is_a_conflict)
{
    const char *mine = "event E (a int)\ntable T (k int)\nrule a onEvent A x getData *\nrule b onEvent B x getData *";
    const char *theirs[] = {"rule b onEvent C x getData *", "rule a onEvent A x # note\ngetData *", "event E (b int)",
                            "table T (k int, v int)"};
    struct appliance *trawl = appliance_start(NULL);
    for (size_t i = 0; i < COUNT_OF(theirs); i++) {
        const char *route = guarded_route(trawl, mine);
        cr_assert_eq(appliance_request(trawl, "POST", "/v1/rules?replace=true", theirs[i]).status, 200);
        cr_expect_eq(appliance_request(trawl, "POST", route, mine).status, 409, "%s", theirs[i]);
        route = guarded_route(trawl, mine);
        appliance_add_rules(trawl, e2e_format("rule other%zu onEvent D x getData *", i));
        cr_expect_eq(appliance_request(trawl, "POST", route, mine).status, 200, "%s", theirs[i]);
    }
    const char *route = guarded_route(trawl, mine);
    cr_assert_eq(appliance_request(trawl, "DELETE", "/v1/rules/b", NULL).status, 200);
    cr_expect_eq(appliance_request(trawl, "POST", route, mine).status, 409);
    appliance_stop(trawl);
}

#define QUIET "rule quiet onEvent Heat h getData h.value as v emit only Seen\n"

static void expect_counts(struct appliance *trawl, long long count)
{
    json_t *quiet = appliance_get(trawl, "/v1/rules/quiet");
    cr_expect_eq(e2e_integer(quiet, "matches"), count);
    cr_expect(json_is_string(json_object_get(quiet, "last_match")));
    cr_expect_eq(e2e_integer(appliance_get(trawl, "/v1/rules/hot"), "matches"), count);
}

Test(counts, go_on_through_disabling_and_restarts_even_for_a_rule_that_only_emits)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT(25) QUIET);
    for (int round = 1; round <= 2; round++) {
        post(trawl, "(Heat :value 27)");
        EXPECT_EXIT(ON(trawl, "rule", "disable", "hot", "quiet"), 0, "");
        post(trawl, "(Heat :value 28)");
        EXPECT_EXIT(ON(trawl, "rule", "enable", "hot", "quiet"), 0, "");
        expect_counts(trawl, round);
    }
    post(trawl, "(Heat :value 29)");
    appliance_stop(trawl);
    appliance_restart(trawl);
    expect_counts(trawl, 3);
    post(trawl, "(Heat :value 30)");
    expect_counts(trawl, 4);
    EXPECT_EXIT(ON(trawl, "rule", "apply", e2e_write("both.rdl", HOT(26) QUIET "where h.value > 0")), 0, "");
    expect_counts(trawl, 0);
    appliance_stop(trawl);
}

Test(counts, outlast_kills_exactly_and_begin_again_at_an_edit)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT(25));
    cr_expect(json_is_null(json_object_get(appliance_get(trawl, "/v1/rules/hot"), "last_match")));
    for (int round = 1; round <= 3; round++) {
        post(trawl, "(Heat :value 27) (Heat :value 28)");
        post(trawl, "(Heat :value 29) (Heat :value 1)");
        appliance_kill(trawl);
        appliance_restart(trawl);
        json_t *hot = appliance_get(trawl, "/v1/rules/hot"), *stored = appliance_notifications(trawl, "rule=hot");
        cr_assert_eq(e2e_integer(hot, "matches"), 3LL * round);
        cr_assert_str_eq(e2e_string(hot, "last_match"), e2e_string(stored, e2e_format("%d.time", 3 * round - 1)));
    }
    EXPECT_EXIT(ON(trawl, "rule", "apply", e2e_write("hot.rdl", HOT(30))), 0, "");
    cr_expect_eq(e2e_integer(appliance_get(trawl, "/v1/rules/hot"), "matches"), 0);
    post(trawl, "(Heat :value 31)");
    appliance_kill(trawl);
    appliance_restart(trawl);
    cr_expect_eq(e2e_integer(appliance_get(trawl, "/v1/rules/hot"), "matches"), 1);
    appliance_stop(trawl);
}
