/* `T[x].column`: how it is linked, and what it gives. table_lookup.c has the code.
 *
 * A lookup reads its table as of a generation: that of the newest event which it mentions. Where the key comes from one
 * event, the result is a slot of that event's row, which the search fills for a whole burst at once
 * (matcher/alpha/table_fill.h) and which a held event keeps. Any other lookup is made when it is evaluated, and then
 * has the generation from a slot of each of its events. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/vector.h"
#include "matcher/expr/table_history.h"
#include "rdl/program.h"

struct attribute;
struct linker;
struct pattern_set;
struct scope;

enum table_result {
    TABLE_RESULT_COLUMN,
    TABLE_RESULT_ROW,
    TABLE_RESULT_EXISTS,
};

/* What goes in a slot that no attribute fills: the result of a lookup or, with no `table`, the generation. */
struct table_slot {
    struct attribute *attribute; /* for the writer, until the slot is unused */
    struct named_table *table;
    enum table_result result;
    struct text column;
    uint32_t depth; /* greater than that of any lookup inside its key */
    uint16_t slot;
    struct expr key[]; /* code; all its variables stand for the one event */
};

/* A slot that is unknown has not been filled. This is how one says that it has, with nothing: a cell is never a list.
 */
static inline struct value table_slot_nothing(void)
{
    return value_list(NULL, 0);
}

/* The `detail` of an EXPR_LOOKUP in code, when its first operand is the slot of its result. */
#define LOOKUP_HAS_SLOT 1

/* False when the row's slot has not been filled. */
static ALWAYS_INLINE bool lookup_read_slot(const struct expr *code, const struct value *row, struct value *value)
{
    const struct value *kept = &row[code[1].detail];
    *value = kept->kind == VALUE_LIST ? value_unknown() : *kept;
    return kept->kind != VALUE_UNKNOWN;
}

/* Part of a linker. */
struct linked_tables {
    VECTOR(struct named_table *) tables;
    struct table by_name;
    VECTOR(struct table_slot *) slots;
};

/* Adds it if it is new. NULL when out of memory. */
struct named_table *linked_tables_require(struct linked_tables *linked, struct text name);
/* A slot that no rule uses any more, or NULL. Call it before the schemas are swept; views may still use the slot. */
struct table_slot *linked_tables_take_unused(struct linked_tables *linked);
void table_slot_free(struct table_slot *slot, struct pattern_set *patterns);
void linked_tables_free(struct linked_tables *linked, struct pattern_set *patterns);

/* An EXPR_LOOKUP, or an EXPR_EXISTS of a whole row. */
static inline bool expr_is_lookup(const struct expr *expr)
{
    if (expr->op != EXPR_EXISTS)
        return expr->op == EXPR_LOOKUP;
    return expr[1].op == EXPR_LOOKUP && !expr_text(expr_next(expr_next(expr + 2))).length;
}

/* Whether an EXPR_LOOKUP's result is a slot, in a rule with or without state. */
bool lookup_has_slot(const struct expr *lookup, bool has_state);

/* The path of the attribute that has an EXPR_LOOKUP's result. It is the same in every process, and for any variable. */
struct lookup_path {
    char bytes[17];
};

bool lookup_path_of(const struct expr *lookup, enum table_result result, struct lookup_path *path);

/* `link` adds the code of the key. */
void link_lookup(struct linker *linker, const struct expr *expr,
                 void (*link)(struct linker *linker, const struct expr *expr));
struct value eval_lookup(const struct scope *scope, const struct expr *code);

/* What a finished probe gives. False when the arena has no room for it. */
bool table_probe_value(const struct table_probe *probe, enum table_result result, struct text column,
                       struct arena *arena, struct value *value);
