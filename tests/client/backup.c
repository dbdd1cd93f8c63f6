#include "tests/client/numbered.h"

#include <time.h>

static struct run restore(const char *backup, const char *folder)
{
    return CTL(NULL, "restore", backup, "--data", folder);
}

static void start_from(struct appliance *trawl, const char *backup)
{
    trawl->data = e2e_path("restored/data");
    EXPECT_EXIT(restore(backup, trawl->data), 0, "");
    appliance_restart(trawl);
}

static struct reply read_from(struct appliance *trawl, const char *token)
{
    return appliance_request(trawl, "GET", e2e_format("/v1/notifications?from=%s", token), NULL);
}

Test(backup, brings_back_rules_matches_state_and_tokens)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, ALL_RULE "rule pair onEvent A a -> B b getData a.value, b.value within 1h");
    publish(trawl, "(n 1)\n(n 2)\n(A 7)");
    const char *backup = e2e_path("backup"), *before = read_from(trawl, "start").body;
    EXPECT_EXIT(appliance_ctl(trawl, ARGS("backup", backup), NULL), 0, "");
    publish(trawl, "(n 8)");
    json_t *original = appliance_notifications(trawl, "");
    EXPECT_EXIT(restore(backup, trawl->data), 1, "in use");
    appliance_stop(trawl);
    EXPECT_EXIT(restore(backup, trawl->data), 1, "not empty");
    cr_assert_str_eq(e2e_run(ARGS("ls", trawl->data), NULL).out, "store\n");

    start_from(trawl, backup);
    cr_assert_str_eq(read_from(trawl, "start").body, before);
    publish(trawl, "(n 3)\n(B 9)");
    const char *after = read_from(trawl, "start").body;
    appliance_stop(trawl);
    appliance_restart(trawl);
    cr_assert_str_eq(read_from(trawl, "start").body, after);
    cr_assert_str_eq(matches(trawl, e2e_format("from=%s", e2e_string(original, "1.token"))), "all=3 pair=7,9");
    expect_failure(read_from(trawl, e2e_string(original, "2.token")), 400, "after the backup");
    appliance_stop(trawl);
}

Test(backup, no_id_from_after_it_is_given_out_again)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, ALL_RULE);
    const char *backup = e2e_path("backup");
    EXPECT_EXIT(appliance_ctl(trawl, ARGS("backup", backup), NULL), 0, "");
    json_t *ids = json_object();
    for (size_t life = 0; life < 3; life++) {
        appliance_stop(trawl);
        time_t stopped = time(NULL);
        if (life) {
            WAIT_UNTIL(time(NULL) > stopped);
            trawl->data = e2e_path(e2e_format("restored%zu", life));
            EXPECT_EXIT(restore(backup, trawl->data), 0, "");
        }
        appliance_restart(trawl);
        publish(trawl, "(n 1)");
        json_t *match = e2e_at(appliance_notifications(trawl, ""), "0");
        json_object_set_new(ids, e2e_string(match, "id"), json_true());
        json_object_set_new(ids, e2e_string(match, "events.0"), json_true());
        cr_assert_eq(json_object_size(ids), 2 * (life + 1), "%s came again", e2e_string(match, "events.0"));
    }
    json_decref(ids);
    appliance_stop(trawl);
}

Test(backup, is_of_one_instant_while_events_flow)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, ALL_RULE);
    const char *backup = e2e_path("backup");
    struct process *publisher = process_start(
        ARGS(e2e_program("trawlctl"), "publish", "-", "--reliable", "--rate", "20000", "--server", trawl->url),
        numbered_events(1, 20000));
    WAIT_UNTIL(appliance_stat(trawl, "notifications") > 1000);
    struct process *piped = shell_start(e2e_format("\"$1\" --server %s backup - | cat > \"$2\"", trawl->url), backup);
    cr_assert(process_wait(piped) == 0 && !*process_err(piped), "%s", process_err(piped));
    process_stop(publisher, SIGKILL);
    appliance_stop(trawl);

    start_from(trawl, backup);
    size_t count = json_array_size(appliance_notifications(trawl, ""));
    cr_assert_gt(count, 1000);
    expect_numbered(trawl, count);
    struct run history = appliance_ctl(trawl, ARGS("history", "--rule", "-"), ALL_RULE);
    cr_assert_eq(json_array_size(e2e_json_lines(history.out)), count, "the log and the matches differ");
    appliance_stop(trawl);
}

Test(backup, a_bad_one_is_refused_and_leaves_nothing)
{
    struct appliance *trawl = appliance_start(NULL);
    const char *backup = e2e_path("backup"), *folder = e2e_path("data");
    EXPECT_EXIT(appliance_ctl(trawl, ARGS("backup", backup), NULL), 0, "");
    EXPECT_EXIT(appliance_ctl(trawl, ARGS("backup", e2e_path("absent/backup")), NULL), 1, "cannot write");
    appliance_stop(trawl);
    off_t size = file_size(backup);
    EXPECT_EXIT(appliance_ctl(trawl, ARGS("backup", backup), NULL), 1, "cannot reach");
    cr_assert_eq(file_size(backup), size);

    const struct {
        off_t offset;
        unsigned char bits;
        const char *words;
    } faults[] = {{0, 1, "not a Trawl backup"}, {16, 3, "newer"},          {20, 4, "newer"},
                  {24, 0x80, "malformed"},      {24 + 62, 1, "cut short"}, {size / 2, 1, "damaged"},
                  {size - 20, 1, "checksum"},   {size - 1, 1, "checksum"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        flip_bits(backup, faults[i].offset, faults[i].bits);
        EXPECT_EXIT(restore(backup, folder), 1, faults[i].words);
        cr_assert_neq(access(folder, F_OK), 0);
        flip_bits(backup, faults[i].offset, faults[i].bits);
    }
    EXPECT_EXIT(restore(backup, e2e_path("good")), 0, "");
    cr_assert_eq(truncate(backup, size + 1), 0);
    EXPECT_EXIT(restore(backup, folder), 1, "more after its end");
    cr_assert_eq(truncate(backup, size - 64), 0);
    EXPECT_EXIT(restore(backup, folder), 1, "cut short");
    EXPECT_EXIT(restore(e2e_write("empty", ""), folder), 1, "not a Trawl backup");
}
