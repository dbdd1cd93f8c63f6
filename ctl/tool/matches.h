/* Prints matches. */
#pragma once

#include "base/events/notification.h"

/* A match in JSON: passed on unchanged, or shown as a row of a table. */
void match_print(struct text json);

/* `name=value` for each member, as a table shows data. */
void write_members(struct buffer *out, const struct member *members, size_t count);

/* The matches of one step of a run. Shards make them in any order, so they are sorted before they are printed. A
 * zeroed batch is empty. */
struct match_batch {
    struct buffer entries, events, json;
};

void match_batch_add(struct match_batch *batch, const struct notification *notification);
/* Prints by time, then rule, then events, and empties the batch. */
void match_batch_print(struct match_batch *batch);
void match_batch_free(struct match_batch *batch);
