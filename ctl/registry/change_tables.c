/* Working out what a change does to tables. */
#include "base/scope.h"
#include "ctl/registry/change.h"
#include "ctl/registry/tables/expiry.h"

/* Each edit takes a generation. The rest are left for rules. */
#define LAST_GENERATION_FOR_ROWS 0xff000000

static const struct catalog *catalog_after(const struct change *change)
{
    return change->new_catalog ? change->unit->catalog : change->registry->catalog;
}

static bool add_edit(struct change *change, const struct table_edit *edit, struct error *error)
{
    if (!change->batch)
        return error_no_memory(error);
    change_take_generation(change);
    const struct declaration *first = catalog_find_first_table(catalog_after(change), edit->name);
    return first ? table_changes_add(&change->tables, change->registry->tables, edit, first, change->generation,
                                     change->batch, error)
                 : failure_no_table(edit->name, error);
}

bool change_adopt_table_edits(struct change *change, struct text edits, struct error *error)
{
    for (struct table_edit edit; edits.length;)
        if (!table_edit_read(&edits, &edit, error) || !add_edit(change, &edit, error))
            return false;
    return true;
}

static bool adds_rows(const struct table_edit *edit)
{
    for (struct byte_reader in = {edit->rows}; in.rest.length;)
        if (!table_row_read(&in).removed)
            return true;
    return false;
}

bool change_edit_table(struct change *change, const struct table_edit *edit, struct error *error)
{
    const struct declaration *declared = catalog_find_table(catalog_after(change), edit->name);
    if (!declared)
        return failure_no_table(edit->name, error);
    struct table_columns columns = table_columns_of(declared);
    if (!table_columns_equal(&columns, &edit->columns))
        return error_set_code(error, FAILURE_CONFLICT, "the table '%.*s' has just been given other columns; try again",
                              BRIEFLY(edit->name));
    change->grows = adds_rows(edit);
    if (change->grows && change->registry->generation >= LAST_GENERATION_FOR_ROWS)
        return error_set_code(
            error, FAILURE_CONFLICT,
            "this store has had its limit of 4 billion changes; move the rules and tables to a new one");
    return table_edit_fits(change->registry->tables, edit, error) && add_edit(change, edit, error);
}

/* Values are never converted or thrown away unless their column is. */
static bool check_rows_still_fit(const struct table_columns *old, const struct declaration *table, struct error *error)
{
    struct table_columns columns = table_columns_of(table);
    for (uint32_t i = 0; i < columns.count; i++) {
        int was = i ? table_columns_find(old, columns.fields[i].name) : 0;
        enum field_kind kind = columns.fields[i].kind;
        bool fits = was < 0 || old->fields[was].kind == kind ||
                    (i && old->fields[was].kind == FIELD_INT && kind == FIELD_NUMBER);
        if (!i)
            fits &= old->key == columns.key && table_columns_find(old, columns.fields[0].name) <= 0;
        if (!fits)
            return error_set_code(error, FAILURE_CONFLICT,
                                  "the rows of the table '%.*s' would not fit its %s '%.*s'; remove them first, with "
                                  "`trawlctl table clear`",
                                  BRIEFLY(table->source.name), i ? "column" : "key", BRIEFLY(columns.fields[i].name));
    }
    return true;
}

/* An edit with no rows gives the table its new columns, or empties one that is dropped. */
static bool follow_declaration(struct change *change, const struct declaration *table, struct error *error)
{
    const struct live_table *live = tables_find(change->registry->tables, table->source.name);
    if (!live)
        return true;
    bool is_dropped = table->source.table == TABLE_DROPPED;
    const struct table_columns *old = table_columns(&live->version);
    if (!is_dropped && live->version.rows && !check_rows_still_fit(old, table, error))
        return false;
    SCOPED(buffer) edit = {0};
    struct table_editor editor = table_edit_begin(
        &edit, table->source.name, is_dropped ? *old : table_columns_of(table), is_dropped ? TABLE_EDIT_REPLACES : 0);
    return table_edit_end(&editor, error) && change_adopt_table_edits(change, buffer_text(&edit), error);
}

bool change_follow_table_declarations(struct change *change, struct error *error)
{
    const struct catalog *catalog = change->unit->catalog;
    for (size_t i = catalog_count(change->registry->catalog); i < catalog_count(catalog); i++) {
        const struct declaration *declared = catalog_at(catalog, i);
        if (declared->source.table && declared->current == declared && !follow_declaration(change, declared, error))
            return false;
    }
    return true;
}

bool change_drop_table(struct change *change, struct text name, struct error *error)
{
    if (!catalog_find_table(change->registry->catalog, name))
        return failure_no_table(name, error);
    if (!change_compile(change, TEXT(""), false, error) ||
        !catalog_declare(change->unit->catalog, &(struct declaration_source){name, .table = TABLE_DROPPED}, error))
        return false;
    bool dropped = change_add_rules(change, TEXT(""), false, error);
    const struct rule *reader = change->recompiler.broken;
    if (reader)
        error_format(error, FAILURE_CONFLICT, "the rule '%.*s'%s%.*s reads the table '%.*s'; remove that rule first",
                     BRIEFLY(rule_name(reader)), rule_owner(reader).length ? " of agent " : "",
                     BRIEFLY(rule_owner(reader)), BRIEFLY(name));
    return dropped;
}

bool change_expire_rows(struct change *change, nanos now, nanos *next, struct error *error)
{
    const struct tables *tables = change->registry->tables;
    SCOPED(buffer) edits = {0};
    for (size_t i = 0; i < tables->all.count; i++)
        if (!table_write_expired(tables->all.items[i], now, &edits, next, error))
            return false;
    return change_adopt_table_edits(change, buffer_text(&edits), error);
}
