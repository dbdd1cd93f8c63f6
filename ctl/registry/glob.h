/* Globs over rule names, as a shell has them: *, ?, [a-z], and a backslash before a character that is meant as itself.
 * A list of them is one text, with a NUL after each. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define GLOBS_MAX 64

bool glob_is_pattern(struct text text);
/* Fails with FAILURE_BAD_REQUEST. */
bool globs_add(struct buffer *globs, struct text glob, struct error *error);
/* Takes the first from a list. NULL at its end. */
const char *globs_next(struct text *globs);
bool glob_matches(const char *glob, struct text name);
bool globs_match(struct text globs, struct text name);
