/* How to decode an event of one type straight into the row that its rules read: a value for each attribute in use, at
 * a fixed slot. The matcher compiles plans when rules change (matcher/alpha/row_plans.h), and decoders follow them.
 *
 * A decoder still checks the attributes that no rule reads. It leaves an event that is at all wrong or unusual to be
 * decoded into members, so a plan never decides whether, or why, an event is rejected. */
#pragma once

#include "base/bounds.h"
#include "base/events/declaration.h"
#include "base/table.h"

#define ROW_NAME_MIX 0x9e3779b97f4a7c15U

struct row_field {
    uint16_t slot;
    uint8_t kind; /* an `enum field_kind`, or ROW_FIELD_TIME */
};

/* A number that is the event's time, and that no rule reads. A decoder may leave it in the row as a value of the kind
 * ROW_VALUE_TIME, whose `integer` is in nanoseconds. */
#define ROW_FIELD_TIME (FIELD_BOOL + 1)
#define ROW_VALUE_TIME (VALUE_OBJECT + 1)

/* A member of an object that rules read, or that is declared. */
struct row_name {
    uint64_t word;    /* from `row_name_word` */
    const char *name; /* NULL in a free cell */
    uint32_t length;
    uint16_t slot;
    uint8_t kinds;                  /* a bit for each kind of value that it may have */
    uint8_t number;                 /* among those that have an `inside`, modulo 64 */
    const struct row_names *inside; /* NULL unless paths lead on from it */
};

struct row_names {
    uint32_t mask;
    struct row_name cells[];
};

struct row_plan {
    uint32_t fingerprint;
    uint32_t field_count;           /* 0 for an undeclared type */
    const struct row_field *fields; /* in the declaration's order */
    const struct row_names *names;
    uint16_t full_bitmap; /* of a binary event that fills every slot, if that is one byte; otherwise no byte's value */
    uint16_t spare;       /* the row's last slot, which takes whatever no rule reads */
    uint16_t time_slot;   /* under the event clock */
    uint16_t source_slot; /* where an attribute names the event's source */
    uint16_t whole_slot;  /* of `getData *` and `search`, or else the spare one. See `row_source` */
    bool has_gaps;        /* some slots are not those of a declared attribute */
    bool has_paths;       /* so a key with a dot in it may stand for one */
};

struct named_plan {
    struct text type;
    const struct row_plan *plan;
};

/* The plans of the types that have one. */
struct row_plans {
    const struct row_plan **by_declaration;
    const struct row_plan **by_fingerprint; /* a hash table, with NULL in its free cells */
    uint32_t fingerprint_mask;
    struct table by_name; /* of struct named_plan */
};

#define ROW_PLAN_MAX_BYTES ((TYPE_MAX_USED_ATTRIBUTES + 3) * sizeof(struct value))

static inline size_t row_plan_bytes(const struct row_plan *plan)
{
    return (plan->spare + (size_t)1) * sizeof(struct value);
}

static inline void row_plan_clear(const struct row_plan *plan, struct value *row)
{
    for (size_t slot = 0, spare = plan->spare; slot < spare; slot += 2)
        row[slot].kind = row[slot + 1].kind = VALUE_UNKNOWN;
}

/* Until something needs the whole event, its slot has the JSON that the row was read from, if it was. */
static inline struct text row_source(const struct row_plan *plan, const struct value *row)
{
    bool has_source = plan->whole_slot != plan->spare && row[plan->whole_slot].kind == VALUE_STRING;
    return has_source ? value_text(&row[plan->whole_slot]) : (struct text){0};
}

/* The cell of the fingerprint's plan, or the free one where it belongs. */
static ALWAYS_INLINE const struct row_plan **row_plans_cell(const struct row_plans *plans, uint32_t fingerprint)
{
    for (uint32_t i = fingerprint;; i++) {
        const struct row_plan **cell = &plans->by_fingerprint[i & plans->fingerprint_mask];
        if (!*cell || LIKELY((*cell)->fingerprint == fingerprint))
            return cell;
    }
}

static inline bool named_plan_is_for(const void *named, const void *type)
{
    return text_equal(((const struct named_plan *)named)->type, *(const struct text *)type);
}

static ALWAYS_INLINE const struct named_plan *row_plans_find(const struct row_plans *plans, struct text type)
{
    return table_find(&plans->by_name, hash_text(type), named_plan_is_for, &type);
}

/* Different for names of one length, up to ROW_NAME_EXACT_BYTES. */
#define ROW_NAME_EXACT_BYTES 8

static ALWAYS_INLINE uint64_t row_name_word(struct text name)
{
    const unsigned char *bytes = (const unsigned char *)name.data;
    uint64_t head = 0, tail = 0;
    if (name.length > 16)
        return hash_text(name);
    if (name.length > 8) {
        memcpy(&head, bytes, 8);
        memcpy(&tail, bytes + name.length - 8, 8);
        return head * ROW_NAME_MIX + tail;
    }
    if (name.length < 4)
        return name.length ? bytes[0] | bytes[name.length / 2] << 8 | bytes[name.length - 1] << 16 : 0;
    memcpy(&head, bytes, 4);
    memcpy(&tail, bytes + name.length - 4, 4);
    return head + (tail << 32 | tail >> 32);
}

/* The name's cell, or the free one where it belongs. */
static ALWAYS_INLINE const struct row_name *row_names_find(const struct row_names *names, struct text name)
{
    uint64_t word = row_name_word(name);
    for (uint64_t i = (word ^ word >> 32) * ROW_NAME_MIX >> 40;; i++) {
        const struct row_name *cell = &names->cells[i & names->mask];
        if (!cell->name ||
            (cell->word == word && cell->length == name.length &&
             (name.length <= ROW_NAME_EXACT_BYTES || text_equal((struct text){cell->name, name.length}, name))))
            return cell;
    }
}
