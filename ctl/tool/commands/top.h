/* `trawlctl top`: two answers of GET /v1/monitor make a frame, which is printed as JSON or drawn. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* What happened between two answers, in the form that docs/monitoring.md gives. NULL when they are of different runs of
 * the dataplane. */
json_t *top_frame(json_t *before, json_t *after);

/* At most `rows` lines of at most `columns`. */
void top_draw(struct buffer *out, json_t *frame, size_t rows, size_t columns);
