/* One test: the rules, events and options that lie beside a file of expected matches. */
#pragma once

#include "ctl/tool/output.h"

#include <glob.h>
#include <sys/types.h>

#define EXPECTED_NAME "expected.jsonl"

/* What one test has learnt of its folder, for the next. A zeroed one is empty. */
struct test_folder {
    dev_t device;
    ino_t inode;
    glob_t names;
    bool *only_declares; /* for each name */
};

void test_folder_free(struct test_folder *folder);

/* Runs the test whose files, in the current folder, start with `prefix`, which is empty or ends in a dot. The capture
 * gets its matches and all that is said. False if the matches are not the whole answer. */
bool test_run(const char *prefix, struct test_folder *folder, struct capture *capture);

/* Whether it is named as a copy that an editor, a merge or a patch leaves behind. */
bool is_backup_file(const char *name);
