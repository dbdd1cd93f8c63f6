/* Finding where a bad event ends, so that those after it are still read; private to codec/. */
#pragma once

#include "codec/decoder.h"

/* The end of the JSON value at `at`, judged only by its brackets and quotes. NULL when they do not balance. */
const char *resync_skip_json(const char *at, const char *end);

/* Moves the cursor from the start of a bad event, or of something that is no event, to what follows it. `stopped` is
 * how far the failed attempt read. Returns whether the end was found exactly. The work for all of a message's bad
 * events is linear in its length. */
bool resync(struct decode_cursor *cursor, const char *stopped);
