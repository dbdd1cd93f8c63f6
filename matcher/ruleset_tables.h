/* The tables that a ruleset's rules look up. All of this is for the writer's thread. */
#pragma once

#include "matcher/expr/table_slot.h"

struct ruleset;

/* Those that have had an edit or that some rule has read, from 0; NULL after the last. */
const struct named_table *ruleset_table_at(const struct ruleset *ruleset, size_t place);

/* Each of these is step 1 of matcher/writer.h when it returns true. */

/* Has a table include a version that was made elsewhere, and that may be in use there. It takes the place of any whose
 * store began within its own generations. */
bool ruleset_share_table(struct ruleset *ruleset, const struct table_version *version, struct error *error);
/* Lets go of the stores that no event of this generation or later needs. False when there was none. */
bool ruleset_trim_tables(struct ruleset *ruleset, uint32_t generation);

/* ---- For a change ---- */

/* Zeroed, it changes nothing. */
struct table_updates {
    VECTOR(struct table_update {
        struct named_table *table;
        struct table_history *history;
    })
    all;
};

/* `edits` are as in base/tables/table_edit.h. No reader sees them yet. */
bool table_updates_prepare(struct table_updates *updates, struct ruleset *ruleset, struct text edits,
                           uint32_t generation, struct error *error);
/* Just before the next view is published. */
void table_updates_commit(struct table_updates *updates, struct ruleset *ruleset);
void table_updates_free(struct table_updates *updates);
