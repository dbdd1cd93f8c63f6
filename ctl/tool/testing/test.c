/* `trawlctl test`: finds the tests, and reports on each. */
#include "base/utf8.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/rule_file.h"
#include "ctl/tool/testing/expected.h"
#include "ctl/tool/testing/test_run.h"
#include "ctl/tool/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

struct tally {
    uint64_t passed, failed;
    struct test_folder folder;
};

static void print_result(const char *path, bool passed, json_t *missing, json_t *unexpected, struct text error)
{
    struct buffer *out = output_buffer();
    if (output_wants_json()) {
        SCOPED(buffer) name = {0};
        utf8_write_printable(&name, text_of(path));
        json_auto_t *result =
            json_pack("{s:s,s:b,s:O*,s:O*,s:o*}", "test", buffer_string(&name), "passed", passed, "missing", missing,
                      "unexpected", unexpected, "error", error.length ? json_stringn(error.data, error.length) : NULL);
        AUTO_FREE char *line = json_dumps(result, JSON_COMPACT);
        out->failed |= !line;
        buffer_add_string(out, line ? line : "");
        output_end_line();
    } else if (passed) {
        buffer_add_string(out, "ok     ");
        utf8_write_printable(out, text_of(path));
        output_end_line();
    }
    output_flush();
}

static bool enter_and_run(const char *path, const char *name, struct test_folder *known, struct capture *capture)
{
    SCOPED(buffer) folder = {0}, prefix = {0};
    buffer_printf(&folder, "%.*s.", (int)(name - path), path);
    buffer_printf(&prefix, "%.*s", (int)(strlen(name) - strlen(EXPECTED_NAME)), name);
    AUTO_CLOSE int before = open(".", O_PATH | O_CLOEXEC);
    bool entered = before >= 0 && chdir(buffer_string(&folder)) == 0;
    bool whole = entered && test_run(buffer_string(&prefix), known, capture);
    if (entered && fchdir(before) == 0)
        return whole;
    buffer_printf(&capture->messages, "cannot change folders: %s\n", strerror(errno));
    return false;
}

static json_t *read_expected(const char *path, struct capture *capture)
{
    output_capture(capture);
    json_t *expected = matches_read(path);
    output_capture(NULL);
    return expected;
}

static bool run_test(const char *path, const char *name, struct test_folder *folder)
{
    SCOPED(capture) capture = {0};
    json_auto_t *missing = read_expected(path, &capture);
    bool whole = missing && enter_and_run(path, name, folder, &capture) && !capture.results.failed;
    json_auto_t *unexpected = whole ? matches_parse("the matches", buffer_text(&capture.results)) : NULL;
    /* The arrival clock's times differ from run to run. */
    for (size_t i = 0; capture.has_arrival_times && i < json_array_size(unexpected); i++)
        json_object_del(json_array_get(unexpected, i), "time");
    whole = unexpected && matches_pair_off(missing, unexpected);
    bool passed = whole && !json_array_size(missing) && !json_array_size(unexpected);
    print_result(path, passed, whole && !passed ? missing : NULL, whole && !passed ? unexpected : NULL,
                 whole ? TEXT("") : text_trim(buffer_text(&capture.messages)));
    if (!passed) {
        say("FAILED %s", path);
        if (whole)
            matches_say_difference(missing, unexpected);
        say_verbatim(buffer_text(&capture.messages));
    }
    return passed;
}

/* Where `word` starts in a file's name, at the start or after a dot. NULL if it does not. */
static const char *find_part(const char *name, const char *word)
{
    const char *found = strstr(name, word);
    while (found && found != name && found[-1] != '.')
        found = strstr(found + 1, word);
    return found;
}

static bool visit_file(void *context, const char *path)
{
    struct tally *tally = context;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *expected = find_part(name, "expected."), *events = find_part(name, "events.");
    if (is_rule_file(name) || is_backup_file(name))
        return true;
    if (expected && strcmp(expected, EXPECTED_NAME) == 0) {
        *(run_test(path, name, &tally->folder) ? &tally->passed : &tally->failed) += 1;
        return true;
    }
    /* A test with a misspelt name would otherwise never fail. */
    const char *part = expected ? expected : events;
    SCOPED(buffer) wanted = {0};
    buffer_printf(&wanted, "%.*s" EXPECTED_NAME, part ? (int)(part - path) : 0, path);
    if (part && access(buffer_string(&wanted), F_OK) != 0)
        say_warning("%s is in no test, because there is no %s", path, buffer_string(&wanted));
    return true;
}

static bool visit_operand(char *path, struct tally *tally)
{
    if (!is_rule_file(path) || access(path, F_OK) != 0)
        return walk_files(path, TEXT(""), visit_file, tally);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", slash ? (int)(name - path) : 1, slash ? path : ".");
    return walk_files(folder, (struct text){name, strlen(name) - strlen("rdl")}, visit_file, tally) &&
           walk_files(folder, TEXT(EXPECTED_NAME), visit_file, tally);
}

enum exit_status command_test(const struct arguments *arguments)
{
    struct tally tally = {0};
    bool found = true;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        uint64_t before = tally.passed + tally.failed;
        found &= visit_operand(arguments->operands[i], &tally) &&
                 (tally.passed + tally.failed > before ||
                  say_error("%s has no tests; beside NAME.rdl, write NAME.events.jsonl and NAME." EXPECTED_NAME,
                            arguments->operands[i]));
    }
    test_folder_free(&tally.folder);
    say("%" PRIu64 " passed, %" PRIu64 " failed", tally.passed, tally.failed);
    return status_of(found && !tally.failed);
}
