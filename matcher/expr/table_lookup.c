/* In code, an EXPR_LOOKUP has these operands: the slot of its result, if its `detail` is LOOKUP_HAS_SLOT; the key; an
 * EXPR_TABLE that points to the table, with an `enum table_result` as its `variable`; the column's EXPR_PATH; and the
 * slot of the generation, for each of its events. */
#include "matcher/expr/eval.h"
#include "matcher/expr/table_slot.h"

/* The paths of real attributes end in NUL. */
#define GENERATION_PATH TEXT("table generation")
#define LOOKUP_PATH_END 'T'

static bool has_name(const void *table, const void *name)
{
    return text_equal(((const struct named_table *)table)->name, *(const struct text *)name);
}

struct named_table *linked_tables_require(struct linked_tables *linked, struct text name)
{
    struct named_table *table = table_find(&linked->by_name, hash_text(name), has_name, &name);
    if (table)
        return table;
    table = VECTOR_RESERVE(&linked->tables, 1) ? calloc(1, sizeof *table + name.length) : NULL;
    if (!table || !table_add(&linked->by_name, hash_text(name), table)) {
        free(table);
        return NULL;
    }
    table->name = (struct text){memcpy(table + 1, name.data, name.length), name.length};
    return linked->tables.items[linked->tables.count++] = table;
}

struct table_slot *linked_tables_take_unused(struct linked_tables *linked)
{
    for (size_t i = linked->slots.count; i-- > 0;) {
        struct table_slot *slot = linked->slots.items[i];
        if (!slot->attribute->users) {
            linked->slots.items[i] = linked->slots.items[--linked->slots.count];
            return slot;
        }
    }
    return NULL;
}

void table_slot_free(struct table_slot *slot, struct pattern_set *patterns)
{
    if (slot->table)
        code_release(slot->key, patterns);
    free(slot);
}

void linked_tables_free(struct linked_tables *linked, struct pattern_set *patterns)
{
    for (size_t i = 0; i < linked->slots.count; i++)
        table_slot_free(linked->slots.items[i], patterns);
    for (size_t i = 0; i < linked->tables.count; i++) {
        table_history_free(linked->tables.items[i]->history);
        free(linked->tables.items[i]);
    }
    free(linked->slots.items);
    free(linked->tables.items);
    table_free(&linked->by_name);
}

/* ---- Linking ---- */

bool lookup_path_of(const struct expr *lookup, enum table_result result, struct lookup_path *path)
{
    struct expr *copy = malloc(expr_size(lookup));
    if (!copy)
        return false;
    memcpy(copy, lookup, expr_size(lookup));
    for (const struct expr *node = lookup; node < expr_next(lookup); node = code_step(node))
        if (node->op == EXPR_ATTRIBUTE || node->op == EXPR_LOOKUP)
            copy[node - lookup].variable = 0;
    XXH128_hash_t hash = XXH3_128bits_withSeed(copy, expr_size(lookup), result);
    *le_store(le_store(path->bytes, hash.low64, 8), hash.high64, 8) = LOOKUP_PATH_END;
    free(copy);
    return true;
}

static struct text column_of(const struct expr *path)
{
    struct text name = expr_text(path);
    return (struct text){name.data, name.length - (name.length > 0)};
}

/* A filter is through with an event at once, so it needs a slot only for speed. A slot is filled for every event of the
 * type, which is too much for a pattern, or for the constant keys of many rules. */
bool lookup_has_slot(const struct expr *lookup, bool has_state)
{
    bool reads_event = false, has_pattern = false;
    for (const struct expr *node = lookup + 1; node < expr_next(lookup + 1); node = code_step(node)) {
        if (node->op == EXPR_MEMBER || node->op == EXPR_TIME || expr_is_aggregate(node))
            return false;
        reads_event |= node->op == EXPR_ATTRIBUTE;
        has_pattern |= node->op == EXPR_PATTERN;
    }
    return !(lookup->variable & (lookup->variable - 1)) && (has_state || (reads_event && !has_pattern));
}

static void fail_for_memory(struct linker *linker)
{
    if (!linker->failed)
        error_no_memory(linker->error);
    linker->failed = true;
}

static void add_code(struct linker *linker, const void *bytes, size_t size)
{
    buffer_add(&linker->code, bytes, size);
    if (linker->code.failed)
        fail_for_memory(linker);
}

/* `draft` and `key` are for an attribute that is new. */
static struct expr slot_code(struct linker *linker, unsigned variable, struct text path, const struct table_slot *draft,
                             const struct expr *key)
{
    struct attribute *attribute =
        linker->failed ? NULL : schema_require(linker->schemas[variable], path, linker->error);
    if (!attribute) {
        linker->failed = true;
        return (struct expr){0};
    }
    size_t key_size = key ? expr_size(key) : 0;
    struct table_slot *slot = attribute->lookup || !VECTOR_RESERVE(&linker->tables.slots, 1)
                                  ? NULL
                                  : malloc(sizeof *slot + key_size + draft->column.length);
    if (slot) {
        *slot = *draft;
        slot->attribute = attribute;
        slot->slot = attribute->slot;
        if (key) {
            code_retain(memcpy(slot->key, key, key_size));
            slot->column.data = memcpy((char *)slot->key + key_size, draft->column.data, draft->column.length);
        }
        attribute->lookup = linker->tables.slots.items[linker->tables.slots.count++] = slot;
    }
    if (!attribute->lookup || !VECTOR_ADD(&linker->attributes, attribute))
        fail_for_memory(linker);
    return (struct expr){CODE_SLOT, linker->places[variable] | CODE_ENVELOPE, attribute->slot, 1};
}

static struct expr *code_at(struct linker *linker, size_t offset)
{
    return (struct expr *)(linker->code.data + offset);
}

void link_lookup(struct linker *linker, const struct expr *expr,
                 void (*link)(struct linker *linker, const struct expr *expr))
{
    const struct expr *lookup = expr->op == EXPR_LOOKUP ? expr : expr + 1;
    const struct expr *name = expr_next(lookup + 1), *column = expr_next(name);
    enum table_result result = lookup != expr             ? TABLE_RESULT_EXISTS
                               : expr_text(column).length ? TABLE_RESULT_COLUMN
                                                          : TABLE_RESULT_ROW;
    struct named_table *table = linked_tables_require(&linker->tables, expr_text(name));
    struct lookup_path path;
    if (!table || !lookup_path_of(lookup, result, &path)) {
        fail_for_memory(linker);
        return;
    }
    bool has_slot = lookup_has_slot(lookup, linker->spells);
    table->is_read = true;

    /* As a comparison with `true`, the index can find a rule by `exists`. */
    size_t start = linker->code.length, node = start + (result == TABLE_RESULT_EXISTS) * sizeof *expr;
    const struct expr heads[] = {{EXPR_COMPARE, 0, ORDER_EQUAL}, {EXPR_LOOKUP, 0, has_slot ? LOOKUP_HAS_SLOT : 0}, {0}};
    add_code(linker, heads + (node == start), node - start + (1 + has_slot) * sizeof *expr);
    size_t key = linker->code.length;
    link(linker, lookup + 1);
    /* A slot stays unfilled where its key proves too costly to work out for free. */
    table->looks_back |= linker->spells && !linker->failed && (!has_slot || code_needs_budget(code_at(linker, key)));
    if (has_slot && !linker->failed)
        *code_at(linker, key - sizeof *expr) = slot_code(
            linker, (unsigned)__builtin_ctz(lookup->variable), (struct text){path.bytes, sizeof path.bytes},
            &(struct table_slot){NULL, table, result, column_of(column), lookup[1].words}, code_at(linker, key));
    add_code(linker, &(struct expr){EXPR_TABLE, result, 0, 2}, sizeof *expr);
    add_code(linker, &table, sizeof *expr);
    add_code(linker, column, expr_size(column));
    for (unsigned left = lookup->variable; left; left &= left - 1) {
        struct expr generation =
            slot_code(linker, (unsigned)__builtin_ctz(left), GENERATION_PATH, &(struct table_slot){0}, NULL);
        add_code(linker, &generation, sizeof generation);
    }
    size_t end = linker->code.length;
    if (node > start)
        add_code(linker, &(struct expr){EXPR_BOOL, 0, true, 1}, sizeof *expr);
    if (linker->failed)
        return;
    code_at(linker, start)->words = (uint32_t)((linker->code.length - start) / sizeof *expr);
    code_at(linker, node)->words = (uint32_t)((end - node) / sizeof *expr);
}

/* ---- Evaluating ---- */

bool table_probe_value(const struct table_probe *probe, enum table_result result, struct text column,
                       struct arena *arena, struct value *value)
{
    *value = result == TABLE_RESULT_EXISTS ? value_bool(probe->found) : value_unknown();
    if (result == TABLE_RESULT_EXISTS || !probe->found)
        return true;
    const struct table_columns *columns = probe->table.columns;
    int place = result == TABLE_RESULT_ROW ? 0 : table_columns_find(columns, column);
    if (place < 0)
        return true;
    size_t member_bytes = result == TABLE_RESULT_ROW ? columns->count * sizeof(struct member) : 0;
    char unused[NETWORK_TEXT_BYTES], *room = place ? unused : arena_alloc(arena, NETWORK_TEXT_BYTES + member_bytes);
    if (!room)
        return false;
    if (result == TABLE_RESULT_COLUMN) {
        *value = table_row_cell(columns, &probe->row, (unsigned)place, room);
        return true;
    }
    struct member *members = (struct member *)(room + NETWORK_TEXT_BYTES);
    table_row_members(columns, &probe->row, members, room);
    *value = value_object(members, columns->count);
    return true;
}

static NO_INLINE struct value look_up_now(const struct scope *scope, const struct expr *key, const struct expr *end)
{
    const struct expr *table = expr_next(key), *column = expr_next(table);
    const struct named_table *named;
    memcpy(&named, table + 1, sizeof *table);
    struct table_probe probe;
    probe.key = eval_one(scope, key);
    if (!value_is_scalar(&probe.key))
        return table->variable == TABLE_RESULT_EXISTS ? value_bool(false) : value_unknown();
    /* An event has no generation when it was held for an earlier version of the rule, which had no lookup. */
    bool is_known = true;
    uint32_t generation = 0;
    for (const struct expr *slot = expr_next(column); slot < end; slot++) {
        struct value own = eval_value(scope, slot);
        is_known &= own.kind == VALUE_INT;
        generation = own.kind == VALUE_INT ? GREATER(generation, (uint32_t)own.integer) : generation;
    }
    is_known &= named_table_as_of(named, generation, &probe.table);
    table_look_up(&probe, 1);
    struct value value;
    is_known &= table_probe_value(&probe, table->variable, column_of(column), &scope->evaluator->scratch, &value);
    scope->evaluator->faulted |= !is_known;
    return value;
}

struct value eval_lookup(const struct scope *scope, const struct expr *code)
{
    struct value kept;
    if (code->detail == LOOKUP_HAS_SLOT && LIKELY(lookup_read_slot(code, scope->rows[code_variable(code + 1)], &kept)))
        return kept;
    return look_up_now(scope, code + 1 + (code->detail == LOOKUP_HAS_SLOT), expr_next(code));
}
