/* A rule that has missed matches says so until that can no longer matter. */
#include "ctl/registry/rule_flags.h"
#include "tests/daemon/support.h"

#define HOUR_LONG (3600 * SECOND)

static const char *health(struct appliance *trawl)
{
    return e2e_string(appliance_get(trawl, "/healthz"), "status");
}

Test(flags, outlast_a_restart_and_go_with_their_rule)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "rule slow onEvent A a getData a.s where extract(a.s, /^(a+)+$/) == 'a'\n" HOT_RULE);
    cr_assert_str_eq(health(trawl), "ok");
    publish(trawl, "(A :s aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab)");
    WAIT_UNTIL(strcmp(health(trawl), "rules_flagged") == 0);

    appliance_stop(trawl);
    appliance_restart(trawl);
    cr_assert_str_eq(health(trawl), "rules_flagged");
    json_t *slow = appliance_get(trawl, "/v1/rules/slow"), *stats = appliance_get(trawl, "/v1/stats");
    cr_assert_str_eq(e2e_string(slow, "limits.0.limit"), "evaluation");
    cr_assert_eq(e2e_integer(slow, "limits.0.count"), 1);
    cr_assert_eq(e2e_integer(stats, "rules_flagged"), 1);
    cr_assert_str_eq(e2e_string(stats, "flagged_rules.0.name"), "slow");

    cr_assert_lt(appliance_request(trawl, "DELETE", "/v1/rules/slow", NULL).status, 300);
    WAIT_UNTIL(strcmp(health(trawl), "ok") == 0);
    appliance_stop(trawl);
}

Test(flags, late_events_are_shown_for_each_rule)
{
    struct appliance *trawl = appliance_start(ARGS("--clock", "event", "--lateness", "0s"));
    appliance_add_rules(trawl, "rule step onEvent A a getData prev(a.ts) as before");
    publish(trawl, "(A :ts 10)\n(A :ts 9)");
    cr_assert_eq(e2e_integer(appliance_get(trawl, "/v1/rules/step"), "late"), 1);
    cr_assert_eq(e2e_integer(appliance_get(trawl, "/v1/stats"), "drops.rule_late"), 1);
    ASSERT_HAS(appliance_request(trawl, "GET", "/metrics", NULL).body, "{reason=\"rule_late\"} 1\n");
    ASSERT_HAS(appliance_ctl(trawl, ARGS("rule", "list", "--table"), NULL).out, "LATE");
    cr_assert_str_eq(health(trawl), "ok");
    appliance_stop(trawl);
}

Test(flags, a_list_in_place_of_one_value_is_shown_with_advice)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "rule same onEvent A a getData a.n where a.l == a.n");
    publish(trawl, "(A :l (set 1 2) :n 1)\n(A :l 1 :n 2)");
    cr_assert_eq(e2e_integer(appliance_get(trawl, "/v1/rules/same"), "misused_lists"), 1);
    ASSERT_HAS(appliance_ctl(trawl, ARGS("rule", "list", "--table"), NULL).err,
               "rule same met a list where it needs one value 1 time; test the members with any(");
    cr_assert_str_eq(health(trawl), "ok");
    appliance_stop(trawl);
}

static size_t raised_at(struct rule_flags *flags, nanos wall, nanos clock)
{
    rule_flags_expire(flags, (struct flag_time){wall, clock});
    return rule_flags_count(flags);
}

static struct rule_flags *reopen(struct rule_flags *flags, struct store *store, const struct rule_index *rules)
{
    struct error error;
    rule_flags_free(flags);
    store_settle(store);
    flags = rule_flags_open(store, rules, &error);
    cr_assert(flags, "%s", error.message);
    return flags;
}

Test(flags, are_lowered_once_the_missed_events_have_left_the_window)
{
    static const struct rule_digest digests[] = {
        {.kind = RULE_FILTER}, {.kind = RULE_WINDOW, .reach = HOUR_LONG}, {.kind = RULE_CURRENT}};
    struct rule_index rules = {0};
    struct rule_stats stats[COUNT_OF(digests)];
    for (size_t i = 0; i < COUNT_OF(digests); i++) {
        struct rule *rule = rule_index_create(&rules, i + 1, (struct text){&"abc"[i], 1}, TEXT(""));
        cr_assert(rule);
        rule->digest = digests[i];
        stats[i] = (struct rule_stats){rule->id, .limited[RULE_LIMIT_STATE] = 5};
    }
    struct error error;
    struct store *store = store_open(e2e_path("flags"), &STORE_DEFAULT_OPTIONS, &error);
    cr_assert(store, "%s", error.message);
    struct rule_flags *flags = reopen(NULL, store, &rules);

    rule_flags_raise(flags, 1, stats, COUNT_OF(stats), (struct flag_time){0, 0});
    cr_assert_eq(raised_at(flags, FLAG_LEAST_DURATION - 1, 2 * HOUR_LONG), 3);
    cr_assert_eq(raised_at(flags, FLAG_LEAST_DURATION, SECOND), 2);

    /* The same counts are no news. */
    rule_flags_raise(flags, 1, stats, COUNT_OF(stats), (struct flag_time){HOUR_LONG, HOUR_LONG});
    flags = reopen(flags, store, &rules);
    cr_assert_eq(raised_at(flags, 9 * HOUR_LONG, NANOS_MIN), 2);
    cr_assert_eq(raised_at(flags, 9 * HOUR_LONG, HOUR_LONG), 2);
    cr_assert_eq(raised_at(flags, 9 * HOUR_LONG, HOUR_LONG + 1), 1);
    flags = reopen(flags, store, &rules);
    cr_assert_eq(rule_flags_count(flags), 1);

    rule_flags_raise(flags, 2, stats, 1, (struct flag_time){9 * HOUR_LONG, 9 * HOUR_LONG});
    cr_assert_eq(rule_flags_count(flags), 2);
    rule_flags_free(flags);
    store_close(store);
    rule_index_free(&rules);
}

Test(flags, a_notification_too_large_to_store_flags_its_rule)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "rule all onEvent A a getData collect(a.s) as texts every 20 events\n"
                               "rule some onEvent A a getData len(collect(a.s)) as n every 20 events");
    for (int i = 0; i < 20; i++)
        publish(trawl, e2e_format("{\"type\":\"A\",\"s\":\"%0*d\"}", 500000, i));
    WAIT_UNTIL(strcmp(health(trawl), "rules_flagged") == 0);
    json_t *stats = appliance_get(trawl, "/v1/stats");
    cr_assert_eq(e2e_integer(stats, "rules_flagged"), 1);
    cr_assert_str_eq(e2e_string(stats, "flagged_rules.0.name"), "all");
    cr_assert_str_eq(matches(trawl, ""), "some=20");
    appliance_stop(trawl);
}
