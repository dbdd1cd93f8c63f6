/* A table as the matcher has it: its present rows, and those of the past that events may still need. */
#pragma once

#include "base/tables/table_version.h"

#include <stdatomic.h>

/* The stores of a table that may still be read, oldest first. It never changes, and holds a reference to each. */
struct table_history {
    size_t count;
    struct table_version versions[];
};

void table_history_free(struct table_history *history);

/* Code points to this, so it lasts as long as the linker does. */
struct named_table {
    struct table_history *_Atomic history; /* NULL while the table has had no edit */
    struct text name;
    bool is_read;        /* some rule has looked it up */
    bool looks_back;     /* and may do so for events that it has held, without a filled slot */
    size_t update_place; /* the writer's: among the updates of the last change that had one for it */
};

/* False when that moment is no longer kept, and `*state` is then the earliest that is. */
bool named_table_as_of(const struct named_table *table, uint32_t generation, struct table_state *state);
