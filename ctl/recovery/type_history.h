/* The declarations that each generation had. A catalog only grows, so each is a first part of the newest. */
#pragma once

#include "storage/checkpoint.h"

struct type_history {
    /* The caller sets these, and zeroes the rest. */
    const struct catalog *newest;
    size_t stored_count; /* any declarations after these come from a rule file, and hold for all time */
    bool hindsight;      /* a type that had no declaration yet gets its newest */

    struct buffer marks;
    struct catalog *built;
};

bool type_history_load(struct type_history *types, struct store *store, struct error *error);
void type_history_free(struct type_history *types);

/* The latest generation up to this one that changed the declarations, or 0; and the first after it, or UINT32_MAX. */
uint32_t type_history_last_change(const struct type_history *types, uint32_t generation);
uint32_t type_history_next_change(const struct type_history *types, uint32_t generation);

/* It lasts until the next call. */
const struct catalog *type_history_at(struct type_history *types, uint32_t generation, struct error *error);
