/* The rows of the appliance's tables, as trawld has them: to show, to expire, and to lend to replays and to a cluster's
 * partitions. The dataplane has a copy of its own, which it keeps up with the same edits.
 *
 * Any thread may call these. A change's edits go through ctl/registry/change.h, and then through changes.h here. */
#pragma once

#include "base/table.h"
#include "base/tables/table_version.h"
#include "base/vector.h"
#include "storage/tables.h"

#include <pthread.h>
#include <stdatomic.h>

/* The rows that will expire, soonest first. It is filled from the table's store as that grows. */
struct expiry_queue {
    uint32_t store_first; /* the `first` of the versions that it is for */
    uint64_t scanned;
    VECTOR(struct expiring_row {
        nanos time;
        uint64_t start;
    })
    heap;
};

/* A table that has had an edit. */
struct live_table {
    uint32_t id;
    struct table_version version;
    struct table_version previous; /* from the store before, for a short while */
    nanos superseded;              /* when that was, by the monotonic clock */

    /* For the holder of the registry's `editing`. */
    uint64_t base_bytes, edit_bytes; /* of its last span in the store */
    struct expiry_queue expiring;
};

struct tables {
    struct store *store;
    size_t memory_limit;
    nanos least_age;           /* of superseded rows that are deleted. On a node, the other nodes' logs need them too */
    _Atomic uint32_t reached;  /* they have every change up to this generation */
    _Atomic nanos next_expiry; /* no row expires before this */

    /* Guards the list and the versions, which the holder of `editing` alone changes, and may read without it. It is
     * held while a change is committed to the store, so that nobody finds the store ahead of memory. */
    pthread_mutex_t lock;
    VECTOR(struct live_table *) all;
    struct table by_name;
    size_t memory; /* what their versions take of the limit */
};

/* Reads them from the store, which has reached this generation. */
struct tables *tables_open(struct store *store, const struct catalog *catalog, uint32_t generation,
                           struct error *error);
void tables_free(struct tables *tables);

/* With `lock` held. The table must have its version before anything is looked for. False when out of memory. */
bool tables_add(struct tables *tables, struct live_table *table, struct text name);
/* With either lock held. NULL for one that has had no edit. */
struct live_table *tables_find(const struct tables *tables, struct text name);
/* Likewise. What all but `except`, which may be NULL, take of the limit. */
size_t tables_memory(const struct tables *tables, const struct live_table *except);

static inline size_t table_version_memory(const struct table_version *version)
{
    return version->store ? table_memory(table_columns(version)->key, version->rows, version->bytes) : 0;
}

/* The caller releases it. */
struct table_version tables_latest(struct tables *tables, struct text name);

/* A version, and the generations for which it is right. */
struct table_loan {
    struct table_version version; /* the caller releases it. Zeroed when the table had had no edit */
    uint32_t from, until;
    bool is_too_new; /* the rows of that generation have been deleted, and these are the oldest that are left */
};

/* From memory if it can, and otherwise from the store, which takes as long as loading the table. */
bool tables_borrow(struct tables *tables, struct text name, uint32_t generation, struct table_loan *loan,
                   struct error *error);

/* With the registry's `changing` held: appends the edits that a new dataplane starts from. */
bool tables_write_all(struct tables *tables, struct buffer *edits, struct error *error);

/* Lets go of the old rows in memory that have been kept long enough. False when there are no tables with rows. */
bool tables_forget_previous(struct tables *tables);
/* Deletes from the store what is of no use from this generation on. */
bool tables_delete_past(struct tables *tables, uint32_t generation, struct error *error);
