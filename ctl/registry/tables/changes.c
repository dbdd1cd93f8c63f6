#include "ctl/registry/tables/changes.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "ctl/registry/failure.h"

/* A table gets a new base once its edits have outgrown the last one, so that starting up stays quick. */
#define LEAST_EDIT_BYTES MIB

static size_t memory_after(const struct live_table *table, const struct table_edit *edit)
{
    if (!table || edit->flags & TABLE_EDIT_REPLACES)
        return table_memory(edit->columns.key, edit->row_count, edit->rows.length);
    struct table_state state = table_latest(&table->version);
    uint64_t rows = table->version.rows, bytes = table->version.bytes;
    for (struct byte_reader in = {edit->rows}; in.rest.length;) {
        struct table_row old, row = table_row_read(&in);
        size_t size = row.key.length + row.cells.length;
        if (row.removed)
            continue;
        if (table_get(&state, row.key, &old)) {
            bytes += size - LESSER(size, old.key.length + old.cells.length);
        } else {
            rows++;
            bytes += size;
        }
    }
    return table_memory(edit->columns.key, rows, bytes);
}

bool table_edit_fits(const struct tables *tables, const struct table_edit *edit, struct error *error)
{
    const struct live_table *table = tables_find(tables, edit->name);
    size_t needed = memory_after(table, edit), others = tables_memory(tables, table);
    return needed + others <= tables->memory_limit || needed <= (table ? table_version_memory(&table->version) : 0) ||
           error_set_code(error, FAILURE_TOO_LARGE,
                          "the tables would take %.1f MiB, and their limit is %.1f MiB; remove rows, or start trawld "
                          "with a larger --table-memory",
                          (double)(needed + others) / MIB, (double)tables->memory_limit / MIB);
}

/* The table's rows, and then the edit's. */
static bool write_base(struct buffer *base, const struct table_version *version, const struct table_edit *edit,
                       struct error *error)
{
    struct table_editor editor = table_edit_begin(base, edit->name, edit->columns, TABLE_EDIT_REPLACES);
    struct table_state state = table_latest(version);
    struct table_row row;
    for (uint64_t position = 0; table_next_row(&state, &position, &row);)
        table_edit_add_row(&editor, &row);
    buffer_add_text(base, edit->rows);
    editor.row_count += edit->row_count;
    if (!table_edit_end(&editor, error))
        return false;
    table_edit_stamp(base->data, edit->generation, TABLE_EDIT_FOLLOWS);
    return true;
}

static bool store_edit(struct table_change *change, const struct table_edit *edit, struct store *store,
                       struct store_batch *batch, struct error *error)
{
    const struct live_table *table = change->table;
    if (edit->flags & TABLE_EDIT_REPLACES) {
        change->base_bytes = edit->bytes.length;
        return store_put_table_base(batch, table->id, edit->generation, edit->bytes, error);
    }
    SCOPED(buffer) base = {0};
    struct error obstacle; /* the edit by itself will do: rows must expire on a full disk too */
    if (!change->next.store && table->edit_bytes > GREATER(table->base_bytes, LEAST_EDIT_BYTES) &&
        store_has_room_for_table(store, table->version.bytes, &obstacle) &&
        write_base(&base, &table->version, edit, &obstacle) &&
        store_put_table_base(batch, table->id, edit->generation, buffer_text(&base), &obstacle))
        change->base_bytes = base.length;
    else
        store_put_table_edit(batch, table->id, edit->generation, edit->bytes);
    return true;
}

static struct table_edit *edit_of(const struct table_changes *changes, const struct table_change *change,
                                  struct table_edit *edit)
{
    table_edit_read(&(struct text){changes->edits.data + change->start, changes->edits.length - change->start}, edit,
                    &(struct error){0});
    return edit;
}

bool table_changes_add(struct table_changes *changes, struct tables *tables, const struct table_edit *edit,
                       const struct declaration *first, uint32_t generation, struct store_batch *batch,
                       struct error *error)
{
    if (first->index > STORE_MAX_TABLE_ID)
        return error_set(error, "too much has been declared before this table for it to be stored");
    struct table_change added = {tables_find(tables, edit->name), .start = changes->edits.length};
    added.is_new = !added.table;
    buffer_add_text(&changes->edits, edit->bytes);
    if (changes->edits.failed || !VECTOR_RESERVE(&changes->all, 1))
        return error_no_memory(error);
    if (added.is_new && !(added.table = NEW(struct live_table, error, first->index)))
        return false;
    struct table_change *change = &changes->all.items[changes->all.count++];
    *change = added;
    table_edit_stamp(changes->edits.data + change->start, generation,
                     change->is_new ? TABLE_EDIT_REPLACES : TABLE_EDIT_FOLLOWS);
    struct table_edit stamped;
    edit_of(changes, change, &stamped);
    /* What makes a new store is slow, and is done now. The rest would leave its rows behind if the change failed. */
    const struct table_version *version = &change->table->version;
    bool is_slow =
        stamped.flags & TABLE_EDIT_REPLACES || !table_columns_equal(table_columns(version), &stamped.columns);
    return (is_slow ? table_apply(version, &stamped, generation, &change->next, error)
                    : table_edit_check_rows(&stamped, error)) &&
           store_edit(change, &stamped, tables->store, batch, error);
}

static bool make_edit(struct table_changes *changes, struct table_change *change, struct tables *tables)
{
    struct live_table *table = change->table;
    struct table_edit edit;
    edit_of(changes, change, &edit);
    if ((!change->next.store &&
         !table_apply(&table->version, &edit, edit.generation, &change->next, &(struct error){0})) ||
        (change->is_new && !tables_add(tables, table, edit.name)))
        return false;
    change->is_new = false;
    /* What it takes the place of is released with the change, outside the lock. */
    struct table_version replaced = table->version;
    table->version = change->next;
    tables->memory += table_version_memory(&table->version) - table_version_memory(&replaced);
    change->next = replaced;
    if (replaced.store != table->version.store) {
        change->next = table->previous;
        table->previous = replaced;
        table->superseded = clock_monotonic();
    }
    table->edit_bytes = change->base_bytes ? 0 : table->edit_bytes + edit.bytes.length;
    table->base_bytes = change->base_bytes ? change->base_bytes : table->base_bytes;
    for (struct byte_reader in = {edit.rows}; in.rest.length;) {
        nanos expires = table_row_read(&in).expires;
        if (expires && expires < tables->next_expiry)
            tables->next_expiry = expires;
    }
    return true;
}

bool table_changes_commit(struct table_changes *changes, struct tables *tables, uint32_t generation,
                          struct store_batch *batch, struct error *error)
{
    HOLD_LOCK(&tables->lock);
    if (!store_commit(batch, error))
        return false;
    for (size_t i = 0; i < changes->all.count; i++)
        require_memory(make_edit(changes, &changes->all.items[i], tables), "every change is on disk");
    tables->reached = generation;
    return true;
}

void table_changes_free(struct table_changes *changes)
{
    for (size_t i = 0; i < changes->all.count; i++) {
        table_release(&changes->all.items[i].next);
        if (changes->all.items[i].is_new)
            free(changes->all.items[i].table);
    }
    free(changes->all.items);
    buffer_free(&changes->edits);
}
