/* The rows of tables, through time. A table is stored as *bases*, each of which has all its rows as of one generation,
 * and as the edits that followed each. Both are in the form of base/tables/table_edit.h. A table's `id` is the place of
 * its first declaration in the catalog. */
#pragma once

#include "storage/store.h"

#define STORE_MAX_TABLE_ID 0xfffff

/* A base, and the generations that it and its edits cover. */
struct table_span {
    uint32_t first, until; /* the next base's generation, or UINT32_MAX */
    uint64_t base_bytes;
    nanos ended; /* by the wall clock, when the next base was stored */
};

bool store_has_room_for_table(struct store *store, size_t bytes, struct error *error);
/* Writes a base's rows at once, in small commits so that the event log's go on between them, and has the batch make it
 * count. Rows that never come to count are deleted with the bases before the next. */
bool store_put_table_base(struct store_batch *batch, uint32_t id, uint32_t generation, struct text base,
                          struct error *error);
void store_put_table_edit(struct store_batch *batch, uint32_t id, uint32_t generation, struct text edit);

/* The span that has the generation, or else the first after it. `span->first` is 0 when the table has none. */
bool store_find_table_span(struct store *store, uint32_t id, uint32_t generation, struct table_span *span,
                           struct error *error);
/* Appends its base and its edits. Fails with STORE_EXPIRED if they have been deleted meanwhile. */
bool store_read_table_span(struct store *store, uint32_t id, const struct table_span *span, struct buffer *edits,
                           struct error *error);
/* Deletes all from before the base of this generation. */
bool store_delete_table_past(struct store *store, uint32_t id, uint32_t generation, struct error *error);
