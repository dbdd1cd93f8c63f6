/* What each release stored, as tests/formats/capture saved it, opens whole and carries on. */
#include "tests/replay/story.h"

#include <arpa/inet.h>
#include <unistd.h>

#define FOLDER TRAWL_SOURCE_DIR "/tests/formats/"
#define RULE_COUNT 7

static const char *unpack(const char *release, const char *name)
{
    const char *path = e2e_path(name);
    struct run run =
        e2e_run(ARGS("sh", "-c", "gzip -dc \"$0\" > \"$1\"", e2e_format(FOLDER "%s/%s.gz", release, name), path), NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    return path;
}

static struct appliance *start_from(const char *release, bool backup)
{
    static const char *const flags[] = {"--clock",         "event",  "--lateness", "1s", "--retain", "36500d",
                                        "--retain-events", "36500d", "--shards",   "3",  NULL};
    struct appliance *trawl = appliance_start(flags);
    appliance_stop(trawl);
    trawl->data = e2e_path(backup ? "restored" : "data");
    if (backup)
        ctl_lines(trawl, ARGS("restore", unpack(release, "backup"), "--data", trawl->data), NULL);
    else
        cr_assert_eq(e2e_run(ARGS("tar", "-C", e2e_path("."), "-xf", unpack(release, "data.tar")), NULL).status, 0);
    appliance_restart(trawl);
    cr_assert_str_neq(e2e_read(e2e_format("%s/store/TRAWL_FORMAT", trawl->data)), "trawl store format 1\n");
    return trawl;
}

/* Later releases may add members, but none may go or change. */
static bool still_says(json_t *now, json_t *then)
{
    if (json_is_object(then)) {
        for (void *item = json_object_iter(then); item; item = json_object_iter_next(then, item))
            if (!still_says(json_object_get(now, json_object_iter_key(item)), json_object_iter_value(item)))
                return false;
        return json_is_object(now);
    }
    if (!json_is_array(then))
        return json_equal(now, then);
    for (size_t i = 0; i < json_array_size(then); i++)
        if (!still_says(json_array_get(now, i), json_array_get(then, i)))
            return false;
    return json_array_size(now) == json_array_size(then);
}

static void expect_same_answer(struct appliance *trawl, const char *release, const char *route)
{
    const char *now = appliance_request(trawl, "GET", e2e_format("/v1/%s", route), NULL).body;
    const char *then = e2e_read(e2e_format(FOLDER "%s/%s.json", release, route));
    cr_assert(*then && still_says(e2e_json_lines(now), e2e_json_lines(then)), "/v1/%s now gives %s", route, now);
}

static const char *lines_after(const char *lines, int count)
{
    while (count--)
        lines = strchr(lines, '\n') + 1;
    return lines;
}

static void carry_on(struct appliance *trawl, const char *release)
{
    expect_same_answer(trawl, release, "types");
    expect_same_answer(trawl, release, "subscriptions");
    expect_same_answer(trawl, release, "notifications");
    cr_assert_eq(json_array_size(list_rules(trawl)), RULE_COUNT + 1, "with the agent's");

    /* The store has all that the first spool holds, and none of the second. */
    ctl_lines(trawl, ARGS("publish", "-", "--reliable", "--spool", unpack(release, "sent.spool")), "");
    cr_assert_eq(appliance_stat(trawl, "events_received"), 0);
    ctl_lines(trawl, ARGS("publish", "-", "--reliable", "--spool", unpack(release, "unsent.spool")), "");
    cr_assert_eq(appliance_stat(trawl, "events_received"), 20);
    const char *events = e2e_format("%s" STORY_END, e2e_read(FOLDER "events.jsonl"));
    publish(trawl, lines_after(events, 160));

    const char *rules = e2e_format("%s%s", e2e_read(FOLDER "rules.rdl"), e2e_read(FOLDER "since.rdl"));
    json_t *expected = run_offline(rules, events, "1s");
    assert_same_matches(appliance_notifications(trawl, ""), expected, RULE_COUNT);
    assert_same_matches(ctl_lines(trawl, ARGS("history", "--rule", "-"), rules), expected, RULE_COUNT);
}

Test(formats, the_first_store_backup_and_spool)
{
    struct appliance *trawl = start_from("1", true);
    carry_on(trawl, "1");
    appliance_stop(trawl);
}

/* Where the stored subscriptions point. */
static int bind_subscriber(int type)
{
    struct sockaddr_in address = {AF_INET, htons(17402), {htonl(0x7f00004d)}};
    int subscriber = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    cr_assert_eq(setsockopt(subscriber, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    cr_assert_eq(bind(subscriber, (struct sockaddr *)&address, sizeof address), 0);
    cr_assert(type == SOCK_DGRAM || listen(subscriber, 8) == 0);
    return subscriber;
}

Test(formats, the_data_folder_and_backup_of_50195a0)
{
    for (int backup = 0; backup < 2; backup++) {
        int hook = bind_subscriber(SOCK_STREAM), udp = bind_subscriber(SOCK_DGRAM);
        struct appliance *trawl = start_from("50195a0", backup);
        cr_assert_eq(appliance_stat(trawl, "recovery_events"), 20, "the rest are in the checkpoint");
        cr_assert(json_is_true(e2e_at(appliance_get(trawl, "/v1/channels/A%2Fv%3C10"), "channels.0.pinned")));
        carry_on(trawl, "50195a0");

        int delivery = accept4(hook, NULL, NULL, SOCK_CLOEXEC);
        ASSERT_HAS(read_until(delivery, "\r\n\r\n"), "X-Team: ops");
        ASSERT_HAS(read_until(delivery, "\"token\""), e2e_string(appliance_notifications(trawl, "rule=high"), "1.id"));
        ASSERT_HAS(e2e_udp_receive(udp).data, "(pair ");
        close(delivery);
        close(hook);
        appliance_stop(trawl);
        close(udp);
    }
}
