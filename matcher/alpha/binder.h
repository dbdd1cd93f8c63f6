/* Copies the attributes that rules read from an event into a row of slots. A binder never changes. */
#pragma once

#include "base/arena.h"
#include "base/events/event.h"
#include "matcher/alpha/table_slots.h"
#include "matcher/expr/schema.h"
#include "matcher/region.h"

#define NO_SLOT UINT16_MAX

struct binder_step {
    const struct binder_step *parent;
    struct text name; /* NULL in a free cell */
    uint16_t slot;    /* or NO_SLOT */
    bool leads_on;
    uint32_t offset; /* of the name in a copy of its path, which ends with it */
};

struct binder {
    uint16_t width;      /* of a row */
    uint16_t held_width; /* of the start of it that holds every slot marked in `held` */
    const bool *held;    /* NULL when all of that start is held */
    uint16_t whole_slot; /* for `getData *` and `search`; or NO_SLOT */
    bool reads_udp;
    bool has_paths;        /* of more than one name */
    uint32_t longest_name; /* in any path */
    const struct binder_step *acl;
    uint32_t mask;
    struct binder_step *steps; /* a hash table of the names along every path */
    struct table_slots tables;
};

/* The binder as it applies to one declaration, whose attributes need no look-up by name. */
struct declared_slots {
    const uint16_t *by_field; /* NULL when rules read more than those */
};

const struct binder *binder_create(struct region *region, const struct schema *schema);
/* Of one of the event's own attributes; NO_SLOT when no rule reads it. */
uint16_t binder_find_slot(const struct binder *binder, struct text name);
bool binder_declare(struct region *region, const struct binder *binder, const struct declaration *declaration,
                    struct declared_slots *slots);

/* Finishes a row that `binder_fill` could not. What paths find in lists goes in `lists`; false when that is full. */
bool binder_fill_by_name(const struct binder *binder, const struct event *event, struct value *row,
                         struct arena *lists);

/* Adds `udp` to a row that was decoded without it. */
void binder_fill_sender(const struct binder *binder, const struct value *udp, struct value *row);

/* A row needs room for this many values past its width: for the attributes that no rule reads, and for clearing.
 * The next row may take that room once this one is filled. */
#define ROW_SLACK 4

/* `declared` is for the event's declaration, and is zeroed when it has none. False when the row has only been
 * cleared, since its attributes cannot be placed by number. */
static ALWAYS_INLINE bool binder_fill(const struct binder *binder, const struct declared_slots *declared,
                                      const struct event *event, struct value *row)
{
    for (uint32_t slot = 0, width = binder->width; slot < width; slot += ROW_SLACK)
        row[slot].kind = row[slot + 1].kind = row[slot + 2].kind = row[slot + 3].kind = VALUE_UNKNOWN;
    const uint16_t *by_field = declared->by_field;
    if (!by_field)
        return false;
    for (const struct member *member = event->members, *end = member + event->member_count; member < end; member++)
        row[by_field[member->field]] = member->value;
    return true;
}

/* Whether rules with state keep this slot of an event. */
static inline bool binder_holds(const struct binder *binder, size_t slot)
{
    return slot < binder->held_width && (!binder->held || binder->held[slot]);
}
