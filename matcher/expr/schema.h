/* The attributes that rules read from one type. Each has a slot: its place in the row of values that an event is
 * bound to before it is matched. Only the ruleset's writer uses this; readers use the binder made from it. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/text.h"
#include "base/vector.h"

struct attribute {
    struct text path; /* as in EXPR_ATTRIBUTE */
    uint16_t slot;
    uint32_t users;
    uint32_t holders;                /* the users that have state, and so need it kept with held events */
    const struct table_slot *lookup; /* NULL unless a table fills the slot, rather than the event */
};

struct schema {
    struct table by_path;
    VECTOR(struct attribute *) slots; /* NULL where free. It never shrinks, so a slot in a stale index stays in range */
};

struct attribute *schema_find(const struct schema *schema, struct text path);
/* Finds it, or adds it with no users. */
struct attribute *schema_require(struct schema *schema, struct text path, struct error *error);
/* Frees the attributes that have no users. True when there were any. */
bool schema_sweep(struct schema *schema);
void schema_free(struct schema *schema);
