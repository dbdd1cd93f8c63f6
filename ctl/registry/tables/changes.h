/* What one change does to tables. All of this is for the holder of the registry's `editing`. */
#pragma once

#include "ctl/registry/tables/tables.h"

/* Zeroed, it does nothing. */
struct table_changes {
    struct buffer edits; /* stamped, for the dataplane and the cluster */
    VECTOR(struct table_change {
        struct live_table *table;
        bool is_new;
        size_t start;              /* of its edit */
        struct table_version next; /* zeroed for an edit that is only applied once it is stored */
        uint64_t base_bytes;       /* if it is stored as a base */
    })
    all;
};

/* Whether the edit would keep the tables within their limit, or at least add nothing. */
bool table_edit_fits(const struct tables *tables, const struct table_edit *edit, struct error *error);

/* Adds an edit, at most one for each table, and its writes to the batch. `first` is the table's first declaration. */
bool table_changes_add(struct table_changes *changes, struct tables *tables, const struct table_edit *edit,
                       const struct declaration *first, uint32_t generation, struct store_batch *batch,
                       struct error *error);
/* As `store_commit`, for any change, and then makes the edits in memory. */
bool table_changes_commit(struct table_changes *changes, struct tables *tables, uint32_t generation,
                          struct store_batch *batch, struct error *error);
void table_changes_free(struct table_changes *changes);
