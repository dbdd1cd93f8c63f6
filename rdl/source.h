/* Rule files as editors save them. */
#pragma once

#include "rdl/diagnostics.h"

/* Appends `file` as UTF-8 with no byte order mark and with '\n' between lines, followed by a NUL that the length does
 * not count. When the file is not text, reports why and leaves in `out` what the report points into. */
bool source_normalize(struct text file, struct buffer *out, struct diagnostics *diagnostics);
