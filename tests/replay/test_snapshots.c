/* Checkpoints that are taken while events and changes of rules keep coming. */
#include "tests/replay/story.h"

/* A small limit makes one due for each MiB of the log. */
#define OFTEN "--retain-events-size", "1M"

static void crash(struct appliance *trawl)
{
    appliance_kill(trawl);
    appliance_restart(trawl);
}

/* Events that no rule reads, so that the log grows. */
static const char *padding(const char *time)
{
    const char *line = e2e_format("(Padding :ts %s :text \"%0*d\")\n", time, 400000, 0);
    return e2e_format("%s%s%s", line, line, line);
}

static void carry_on(const char *const *flags, const char *lateness)
{
    struct appliance *trawl = appliance_start(flags);
    appliance_add_rules(trawl, STORY_RULES);
    int sent = 0;
    for (int round = 0; round < 3; round++) {
        long long before = appliance_stat(trawl, "checkpoints");
        publish(trawl, jumbled_story(sent, sent + 300));
        sent += 300;
        publish(trawl, padding(e2e_format("%lld", STORY_START / 1000)));
        for (int change = 0; appliance_stat(trawl, "checkpoints") == before; change++, sent++) {
            cr_assert_lt(change, 5000, "no checkpoint was taken");
            appliance_add_rules(trawl,
                                e2e_format("rule r%d onEvent A a -> Never z getData a.v%d within 3s", sent, sent));
            publish(trawl, jumbled_story(sent, sent + 1));
            cr_assert_eq(appliance_request(trawl, "DELETE", e2e_format("/v1/rules/r%d", sent), NULL).status, 200);
        }
        publish(trawl, jumbled_story(sent, sent + 20));
        sent += 20;
        crash(trawl);
    }
    publish(trawl, STORY_END);
    assert_same_matches(appliance_notifications(trawl, ""),
                        run_offline(STORY_RULES, e2e_format("%s" STORY_END, jumbled_story(0, sent)), lateness),
                        STORY_RULE_COUNT);
    appliance_stop(trawl);
}

Test(snapshots, they_are_exact_on_several_shards_while_rules_change)
{
    carry_on(ARGS(OFTEN, "--clock", "event", "--lateness", "0s", "--shards", "5", "--cores", two_cores()), "0s");
}

Test(snapshots, they_have_the_events_that_are_held)
{
    carry_on(ARGS(OFTEN, "--clock", "event", "--lateness", "2s", "--shards", "2", "--cores", two_cores()), "2s");
}

/* An event on the wrong side of a snapshot's place would be counted twice, or not at all. */
Test(snapshots, with_two_lanes_each_event_is_in_the_snapshot_or_after_it)
{
    enum {
        PUBLISHERS = 4,
        EACH = 40000
    };
    struct appliance *trawl = appliance_start(
        ARGS(OFTEN, "--shards", "3", "--cores", two_cores(), "--lanes", strchr(two_cores(), ',') ? "2" : "1"));
    appliance_add_rules(trawl, "rule all onEvent A a getData count() as n groupBy a.k within 1d having a.v < 0");
    struct buffer lines = {0};
    for (int n = 0; n < EACH; n++)
        buffer_printf(&lines, "{\"type\":\"A\",\"k\":%d,\"v\":1,\"text\":\"%040d\"}\n", n % 8, n);
    const char *path = e2e_write("events.jsonl", buffer_string(&lines));
    buffer_free(&lines);
    struct process *publishers[PUBLISHERS];
    for (int i = 0; i < PUBLISHERS; i++)
        publishers[i] = process_start(
            ARGS(e2e_program("trawlctl"), "--server", trawl->url, "publish", path, "--reliable", "--rate", "20000"),
            NULL);
    WAIT_UNTIL(appliance_stat(trawl, "checkpoints") >= 2);
    kill_dataplane(trawl);
    for (int i = 0; i < PUBLISHERS; i++)
        cr_assert_eq(process_wait(publishers[i]), 0, "%s", process_err(publishers[i]));
    crash(trawl);
    const char *expected = "";
    for (int k = 0; k < 8; k++) {
        publish(trawl, e2e_format("(A :k %d :v -1)", k));
        expected = e2e_format("%s%sall=%d", expected, k ? " " : "", PUBLISHERS * EACH / 8 + 1);
    }
    cr_assert_str_eq(matches(trawl, ""), expected);
    WAIT_UNTIL(appliance_stat(trawl, "log_bytes") < 3 * (long long)MIB);
    appliance_stop(trawl);
}
