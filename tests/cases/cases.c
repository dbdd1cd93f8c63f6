/* Each folder here has rules, events, the arguments for `trawlctl run`, and the exact result. */
#include "tests/cases/expect.h"

#include <glob.h>
#include <libgen.h>
#include <unistd.h>

#define MAX_ARGUMENTS 16

static void run_case(const char *folder, const char *shards)
{
    const char *arguments[MAX_ARGUMENTS] = {e2e_program("trawlctl"), "run", "--json", "--shards", shards, "rules.rdl"};
    size_t count = 6;
    cr_assert_eq(chdir(folder), 0);
    char *words = strdup(e2e_read("args"));
    for (char *word = strtok(words, " \n"); word && count < MAX_ARGUMENTS - 1; word = strtok(NULL, " \n"))
        arguments[count++] = word;
    struct run run = e2e_run(arguments, NULL);
    if (access("rejects-one", F_OK) == 0) {
        cr_assert(run.status == 1 && strstr(run.err, "rejected 1 of"), "%s: %s", folder, run.err);
        run.status = 0;
    }
    expect_notifications(folder, run, e2e_read("expected.jsonl"));
    free(words);
}

static void run_cases(const char *shards)
{
    glob_t found;
    cr_assert_eq(glob(TRAWL_SOURCE_DIR "/tests/cases/*/args", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        run_case(dirname(found.gl_pathv[i]), shards);
    globfree(&found);
}

Test(cases, one_shard)
{
    run_cases("1");
}

Test(cases, two_shards)
{
    run_cases("2");
}

Test(cases, seven_shards)
{
    run_cases("7");
}
