/* A table's rows in memory, through any number of edits.
 *
 * Rows are only ever appended, to a *store* with one hash index. A row that replaces or removes another points back to
 * it, so the table as it stood at any moment is just the length that the store had then. One thread appends while any
 * number read, and nobody waits. An edit costs what its own rows do, until the store is full; the rows that are left
 * then move to a new one with half as much room again.
 *
 * For the longest prefix, each length of prefix has its own keys in the index. A filter tells which are worth trying:
 * for each byte of an address, one cache line has a bit for every prefix that ends within that byte. */
#pragma once

#include "base/tables/table_edit.h"

#define TABLE_DEFAULT_MEMORY (2 * GIB) /* for all tables together */

/* A zeroed version is a table that has had no edit. Any other holds a reference to its store. */
struct table_version {
    struct row_store *store;
    uint32_t first, last; /* the generations of its store's first edit, and of its own last */
    uint32_t edits;       /* in its store */
    uint64_t end;         /* of its rows there */
    uint64_t rows, bytes; /* of those that are in effect */
};

/* Sets `*next`, and leaves `old` as it is. One thread at a time may edit the versions of a store. */
bool table_apply(const struct table_version *old, const struct table_edit *edit, uint32_t generation,
                 struct table_version *next, struct error *error);

/* For any thread. */
struct table_version table_retain(const struct table_version *version);
void table_release(struct table_version *version);

/* These three need a version that is not zeroed. */
struct text table_name(const struct table_version *version);
const struct table_columns *table_columns(const struct table_version *version);
/* Whether the table had any edit before `first`. */
bool table_has_past(const struct table_version *version);

/* The memory that a table of so many rows, of so many bytes as an edit has them, takes once it is loaded. */
size_t table_memory(enum table_key key, uint64_t rows, uint64_t bytes);

/* The same for the rows that an editor has been given. */
static inline size_t table_edit_memory(const struct table_editor *editor)
{
    return table_memory(editor->columns.key, editor->row_count, editor->out->length - editor->rows_start);
}

/* ---- Reading. Nothing here locks or allocates. ---- */

/* A table at one moment. It borrows from a version, and is empty when zeroed. */
struct table_state {
    const struct row_store *store;
    const struct table_columns *columns;
    uint64_t end;
};

/* As of the version's last edit up to `generation`, or of its first if all are later. */
struct table_state table_as_of(const struct table_version *version, uint32_t generation);

static inline struct table_state table_latest(const struct table_version *version)
{
    return table_as_of(version, version->last);
}

/* The row that has exactly this key. */
bool table_get(const struct table_state *table, struct text key, struct table_row *row);

/* Walks the rows in the order in which they were put. `*position` starts at 0, and stays good for the whole store. */
bool table_next_row(const struct table_state *table, uint64_t *position, struct table_row *row);
/* The same for those that expire. `*start` is set to a position from which the same row comes next. */
bool table_next_expiring(const struct table_state *table, uint64_t *position, uint64_t *start, struct table_row *row);
/* The row at such a start, unless it has been replaced or removed since. */
bool table_row_at(const struct table_state *table, uint64_t start, struct table_row *row);

#define TABLE_MAX_PROBES 64

struct table_probe {
    struct table_state table;
    struct value key; /* an address, for a table of networks */

    bool found;
    struct table_row row;

    /* The search's own. */
    struct network address; /* its prefix is the length that is being tried */
    struct key_room room;
    struct text sought;
    uint64_t hash;
};

/* Looks up as many as TABLE_MAX_PROBES keys together, so that their cache misses overlap. */
void table_look_up(struct table_probe *probes, size_t count);
