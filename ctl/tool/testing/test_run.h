/* One test: the rules, events and options that lie beside a file of expected matches. */
#pragma once

#include "ctl/tool/output.h"

#define EXPECTED_NAME "expected.jsonl"

/* Runs the test whose files, in the current folder, start with `prefix`, which is empty or ends in a dot. The capture
 * gets its matches and all that is said. False if the matches are not the whole answer. */
bool test_run(const char *prefix, struct capture *capture);

/* Whether it is named as a copy that an editor, a merge or a patch leaves behind. */
bool is_backup_file(const char *name);
