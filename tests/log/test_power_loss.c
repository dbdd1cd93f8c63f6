/* A real trawld after a power cut, and after damage to what it had synced. */
#include "tests/log/disk.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE_BYTES 4096
#define PAIR_RULE "rule pair onEvent A a -> B b getData a.value within 1h"

enum fate {
    DISCARDED,
    GARBLED,
    FIRST_PAGE_ZEROED, /* and the later ones written */
    LAST_PAGE_GARBLED,
    FATES
};

static struct text map_file(const char *path)
{
    struct stat facts = {0};
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return TEXT("");
    cr_assert_eq(fstat(file, &facts), 0);
    char *bytes = facts.st_size ? mmap(NULL, (size_t)facts.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : "";
    cr_assert_neq(bytes, MAP_FAILED);
    close(file);
    return (struct text){bytes, (size_t)facts.st_size};
}

/* Returns how many of the file's bytes had not been synced. */
static size_t lose_unsynced(const char *path, enum fate fate)
{
    struct stat facts;
    cr_assert_eq(stat(path, &facts), 0);
    struct text now = map_file(path), synced = map_file(e2e_path(e2e_format("synced/%lu", facts.st_ino)));
    char *bytes = (char *)now.data;
    size_t count = 0;
    for (size_t i = 0; i < now.length; i++) {
        if (i < synced.length && bytes[i] == synced.data[i])
            continue;
        count++;
        if (fate == DISCARDED && i < synced.length)
            bytes[i] = synced.data[i];
        else if (fate == GARBLED || (fate == LAST_PAGE_GARBLED && now.length - i <= PAGE_BYTES))
            bytes[i] = (char)(bytes[i] + 1 + i % 251);
        else if (fate == FIRST_PAGE_ZEROED && i / PAGE_BYTES == synced.length / PAGE_BYTES)
            bytes[i] = 0;
    }
    cr_assert(fate != DISCARDED || truncate(path, (off_t)synced.length) == 0);
    return count;
}

/* While a sync is under way. Returns how many bytes of the write-ahead log had not been synced. */
static size_t cut_power(struct appliance *trawl, enum fate fate)
{
    WAIT_UNTIL(is_stalled());
    appliance_kill(trawl);
    cr_assert(unlink(e2e_path("stall")) == 0 && unlink(e2e_path("stalled")) == 0);
    glob_t files;
    size_t of_log = 0;
    cr_assert_eq(glob(e2e_format("%s/store/*", trawl->data), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        size_t count = lose_unsynced(files.gl_pathv[i], fate);
        of_log += strstr(files.gl_pathv[i], ".log") ? count : 0;
    }
    globfree(&files);
    return of_log;
}

Test(power_loss, leaves_all_that_was_acknowledged)
{
    cr_assert_eq(mkdir(e2e_path("synced"), 0700), 0);
    struct appliance *trawl = start_on_slow_disk(NULL);
    appliance_add_rules(trawl, PAIR_RULE);
    const char *unanswered = e2e_format("(heat 99 :padding \"%s\")", e2e_noise(100000, 0)), *expected = "";
    int rounds = 0;
    /* A round is repeated when the cut fell in some smaller write than that one. */
    for (enum fate fate = 0; fate < FATES; rounds++) {
        cr_assert_lt(rounds, 30);
        publish(trawl, e2e_format("(heat %d)\n(A %d)", 30 + rounds, rounds));
        expected = e2e_format("%s%shot=%d", expected, rounds ? " " : "", 30 + rounds);
        e2e_write("stall", "");
        int request = start_post(trawl, "/v1/events", unanswered);
        bool was_cut = cut_power(trawl, fate) > 100000;
        close(request);
        appliance_restart(trawl);
        cr_assert_str_eq(matches(trawl, "rule=hot"), expected);
        if (was_cut && fate == LAST_PAGE_GARBLED)
            ASSERT_HAS(process_err(trawl->process), "torn");
        fate += was_cut;
    }
    publish(trawl, "(B)");
    cr_assert_eq(json_array_size(appliance_notifications(trawl, "rule=pair")), (size_t)rounds);
    appliance_stop(trawl);
}

Test(power_loss, damage_further_back_stops_start_up_and_can_be_salvaged)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, HOT_RULE PAIR_RULE);
    publish(trawl, "(A 1)");
    /* Each write spans blocks of the write-ahead log, so that one fault costs just that write. */
    for (int value = 30; value < 35; value++)
        publish(trawl, e2e_format("(heat %d :padding \"%s\")", value, e2e_noise(100000, 0)));
    const char *token = e2e_string(appliance_notifications(trawl, ""), "0.token");
    appliance_kill(trawl);
    glob_t logs;
    cr_assert_eq(glob(e2e_format("%s/store/*.log", trawl->data), 0, NULL, &logs), 0);
    struct text log = map_file(logs.gl_pathv[logs.gl_pathc - 1]);
    globfree(&logs);
    char *third = memmem(log.data, log.length, "(heat 32", 8);
    cr_assert(third);
    third[50000] ^= 1;

    const char *trawld = e2e_program("trawld"), *salvaged = e2e_path("salvaged");
    const char *http = e2e_format("127.0.0.1:%u", trawl->http_port), *udp = e2e_format("127.0.0.1:%u", trawl->udp_port);
    struct run run = e2e_run(ARGS(trawld, "--data", trawl->data, "--http", http, "--udp", udp), NULL);
    cr_assert_eq(run.status, 1);
    ASSERT_HAS(run.err, "trawld --data DIR --salvage NEW-DIR");
    run = e2e_run(ARGS(trawld, "--data", trawl->data, "--salvage", salvaged), NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    ASSERT_HAS(run.err, "notifications lost: 1; messages lost from the event log: 1");

    trawl->data = salvaged;
    appliance_restart(trawl);
    publish(trawl, "(B)");
    cr_assert_str_eq(matches(trawl, e2e_format("from=%s", token)), "hot=31 hot=33 hot=34 pair=1");
    const char *history = appliance_request(trawl, "POST", "/v1/history", HOT_RULE).body;
    ASSERT_HAS(history, "\"h.value\":31");
    ASSERT_HAS(history, "\"h.value\":34");
    appliance_stop(trawl);
}
