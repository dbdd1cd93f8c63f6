/* Rules that feed rules, on an appliance: changes, crashes, history and --since. */
#include "tests/replay/story.h"

#define EVENT_CLOCK "--clock", "event", "--lateness", "0s"

#define FEEDERS                                                                                                        \
    "rule high onEvent A a getData a.n, a.k, a.v where a.v > 40 emit only High\n"                                      \
    "rule lone onEvent High h -> not B b getData h.n, h.v % 7 as k where h.k == b.k within 1s emit Lone\n"
#define READERS                                                                                                        \
    "rule after onEvent Lone l -> B b getData l.n, b.n as m where l.k == b.k within 5s\n"                              \
    "rule runs onEvent Lone l getData l.n, count() as c groupBy l.k within 20s having count() > 1\n"                   \
    "rule each onEvent Lone l getData l.n\n"

static void crash(struct appliance *trawl)
{
    appliance_kill(trawl);
    appliance_restart(trawl);
}

static json_t *add(struct appliance *trawl, const char *rules, const char *flag, const char *value)
{
    return e2e_at(ctl_lines(trawl, ARGS("rule", "add", "-", flag, value), rules), "0");
}

static json_t *without(json_t *matches, const char *rule)
{
    json_t *rest = json_array(), *match;
    size_t i;
    json_array_foreach (matches, i, match)
        if (strcmp(e2e_string(match, "rule"), rule) != 0)
            json_array_append(rest, match);
    json_array_clear(matches);
    json_array_extend(matches, rest);
    json_decref(rest);
    return matches;
}

static json_t *offline(const char *rules, int end)
{
    return run_offline(rules, e2e_format("%s" STORY_END, story(0, end)), "0s");
}

Test(chains, a_chain_outlasts_kills_edits_and_other_shards)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK, "--shards", "7", "--cores", two_cores()));
    appliance_add_rules(trawl, READERS);
    appliance_add_rules(trawl, FEEDERS);
    publish(trawl, story(0, 200));
    crash(trawl);
    publish(trawl, story(200, 400));
    /* These mean the same. The old versions have emitted since the last checkpoint. */
    add(trawl,
        "rule high onEvent A a getData a.n, a.k, a.v where a.v >= 41 emit only High\n"
        "rule lone onEvent High h -> not B b getData h.n, h.v % 7 + 0 as k where h.k == b.k within 1s emit Lone",
        "--replace", NULL);
    publish(trawl, story(400, 420));
    kill_dataplane(trawl);
    publish(trawl, story(420, 600));
    appliance_stop(trawl);
    trawl->flags = ARGS(EVENT_CLOCK);
    appliance_restart(trawl);
    publish(trawl, story(600, 800));
    publish(trawl, STORY_END);
    assert_same_matches(appliance_notifications(trawl, ""), offline(FEEDERS READERS, 800), 4);
    appliance_stop(trawl);
}

/* No input comes between a deadline and the change after it, so only the logged time of the change tells them apart. */
static void keep_what_was_emitted(const char *const *flags)
{
    struct appliance *trawl = appliance_start(flags);
    appliance_add_rules(trawl, "rule down onEvent Ping p -> not Pong q getData p.id within 20ms emit Down\n"
                               "rule early onEvent Down d -> Ask a getData d.id within 1h");
    publish(trawl, "(Ping :id 1)");
    WAIT_UNTIL(strstr(matches(trawl, ""), "down=1"));
    appliance_add_rules(trawl, "rule late onEvent Down d -> Ask a getData d.id within 1h");
    publish(trawl, "(Ping :id 2)");
    WAIT_UNTIL(strstr(matches(trawl, ""), "down=2"));
    ctl_lines(trawl, ARGS("rule", "rm", "down"), NULL);
    publish(trawl, "(Ping :id 3)");
    crash(trawl);
    publish(trawl, "(Ask :id 0)");
    cr_assert_eq(json_array_size(appliance_notifications(trawl, "rule=early")), 2);
    cr_assert_str_eq(matches(trawl, "rule=late"), "late=2");
    crash(trawl);
    cr_assert_eq(e2e_integer(appliance_get(trawl, "/v1/rules/early"), "held"), 2);
    appliance_stop(trawl);
}

Test(chains, recovery_has_what_a_removed_rule_emitted)
{
    keep_what_was_emitted(NULL);
}

Test(chains, and_so_it_has_on_several_cores)
{
    keep_what_was_emitted(ARGS("--cores", two_cores()));
}

Test(chains, history_and_since_see_what_live_rules_emit)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    appliance_add_rules(trawl, FEEDERS);
    publish(trawl, story(0, 300));
    add(trawl, READERS, "--since", "2020-01-01");
    publish(trawl, story(300, 400));
    crash(trawl);
    publish(trawl, STORY_END);
    assert_same_matches(appliance_notifications(trawl, ""), offline(FEEDERS READERS, 400), 4);
    assert_same_matches(ctl_lines(trawl, ARGS("history", "--rule", "-"), READERS),
                        without(offline(FEEDERS READERS, 400), "lone"), 3);
    assert_same_matches(ctl_lines(trawl, ARGS("history", "--rule", "-"), FEEDERS READERS),
                        offline(FEEDERS READERS, 400), 4);
    appliance_stop(trawl);
}

Test(chains, an_edit_rebuilds_its_state_through_the_rules_that_feed_it)
{
    static const char longer[] = "rule after onEvent Lone l -> C c getData l.n, l.k within 30s";
    static const char last[] = "{\"type\":\"C\",\"ts\":1700000040}\n";
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    appliance_add_rules(trawl, FEEDERS "rule after onEvent Lone l -> C c getData l.n within 5s");
    publish(trawl, story(0, 400));
    json_t *answer = add(trawl, longer, "--replace", NULL);
    cr_assert_eq(e2e_integer(answer, "state.rebuilt"), 1, "%s", e2e_json_text(answer));
    publish(trawl, last);
    assert_same_matches(appliance_notifications(trawl, ""),
                        run_offline(e2e_format("%s%s", FEEDERS, longer), e2e_format("%s%s", story(0, 400), last), "0s"),
                        2);

    add(trawl, "rule high onEvent A a getData a.n, a.k, a.v where a.v > 90 emit only High", "--replace", NULL);
    answer = add(trawl, "rule after onEvent Lone l -> C c getData l.n, l.k within 1h", "--replace", NULL);
    ASSERT_HAS(e2e_json_text(answer), "a rule that feeds it has been added or changed since");
    appliance_stop(trawl);
}

Test(chains, a_cycle_with_the_live_rules_is_refused)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, FEEDERS "event A (n int, k int, v int)  event Lone (n int, k int)");
    struct run back = appliance_ctl(trawl, ARGS("rule", "add", "-"), "\nrule back onEvent Lone l getData l.n emit A");
    cr_assert_neq(back.status, 0);
    ASSERT_HAS(back.err, ":2:1: error: with the live rules: there is a cycle");
    expect_failure(appliance_request(trawl, "POST", "/v1/rules?replace=true", "event Lone extends A ()"), 409, "cycle");
    crash(trawl);
    cr_assert_neq(appliance_ctl(trawl, ARGS("rule", "add", "-"), "rule back onEvent Lone l getData l.n emit A").status,
                  0);
    ctl_lines(trawl, ARGS("rule", "rm", "high"), NULL);
    appliance_add_rules(trawl, "rule back onEvent Lone l getData l.n emit A");
    appliance_stop(trawl);
}

Test(chains, explain_gives_a_rule_its_place)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, FEEDERS);
    const char *text = e2e_string(appliance_get(trawl, "/v1/rules/lone/explain"), "text");
    ASSERT_HAS(text, "Fed: by high, so its depth is 2.\nEmits: Lone (n, k), beside each notification.\n");
    appliance_stop(trawl);
}

#define BARS(more) "rule bar onEvent A a getData count() as n" more " every 2s emit only Bar\n"
#define ASKED(within) "rule asked onEvent Bar b -> C c getData b.n within " within "\n"
#define BARS_SEEN(more) "rule seen onEvent Bar b getData collect(b.n) as ns" more " within 5s\n"
#define QUESTION "{\"type\":\"C\",\"ts\":1700000021}\n"

/* The edits, which are separate commands, must leave no trace in the matches. */
static void edit_chain(const char *const *edits, const char *since)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    appliance_add_rules(trawl, BARS("") ASKED("7s") BARS_SEEN(""));
    publish(trawl, story(0, 200));
    for (; *edits; edits++)
        add(trawl, *edits, "--replace", since);
    publish(trawl, QUESTION);
    assert_same_matches(appliance_notifications(trawl, ""),
                        run_offline(BARS("") ASKED("8s") BARS_SEEN(""), e2e_format("%s" QUESTION, story(0, 200)), "0s"),
                        2);
    appliance_stop(trawl);
}

Test(chains, a_chain_that_is_rebuilt_together_has_each_emitted_event_once_and_whole)
{
    edit_chain(ARGS(BARS(", max(a.v) as m") ASKED("8s") BARS_SEEN(" where b.n > 0")), NULL);
}

Test(chains, and_so_has_one_that_is_rebuilt_rule_by_rule)
{
    edit_chain(ARGS(BARS(", max(a.v) as m"), ASKED("8s")), NULL);
}

Test(chains, and_one_that_is_rebuilt_with_since)
{
    edit_chain(ARGS(BARS(", max(a.v) as m") ASKED("8s") BARS_SEEN(" where b.n > 0")), "--since=1700000018");
}

#define DOWN(rest) "rule down onEvent Ping p -> not Pong q getData p.id where p.id == q.id " rest " emit only Down\n"

Test(chains, a_rebuild_does_not_emit_again_what_was_only_emitted)
{
    struct appliance *trawl = appliance_start(ARGS(EVENT_CLOCK));
    appliance_add_rules(trawl, DOWN("within 10s") "rule told onEvent Down d getData d.id");
    publish(trawl, "(Ping :id 1 :ts 100)\n(Ping :id 2 :ts 115)");
    cr_assert_eq(e2e_integer(add(trawl, DOWN("and p.id > 0 within 20s"), "--replace", NULL), "state.rebuilt"), 1);
    publish(trawl, "(Ping :id 3 :ts 200)");
    cr_assert_str_eq(matches(trawl, ""), "told=1 told=2");
    ASSERT_HAS(e2e_json_text(add(trawl, DOWN("within 5s"), "--replace", NULL)), "is not emitted");
    appliance_stop(trawl);
}
