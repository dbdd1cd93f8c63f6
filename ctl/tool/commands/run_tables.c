#include "ctl/tool/commands/run_tables.h"

#include "base/tables/table_version.h"
#include "ctl/input/table_rows.h"
#include "ctl/tool/output.h"
#include "rdl/suggest.h"

static struct text name_in(const char *load)
{
    return (struct text){load, strcspn(load, "=")};
}

static const char *path_in(const char *load)
{
    return load + name_in(load).length + 1;
}

bool run_tables_read_options(struct run_tables *tables, const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->load_count; i++) {
        const char *load = arguments->loads[i];
        if (!name_in(load).length || !strchr(load, '=') || !*path_in(load))
            return say_error("--load takes a table and a file, as in Blocked=blocked.csv, not '%s'", load);
        tables->from_stdin += strcmp(path_in(load), "-") == 0;
    }
    tables->memory = TABLE_DEFAULT_MEMORY;
    return option_size(arguments, OPTION_TABLE_MEMORY, &tables->memory);
}

static bool refuse_undeclared(const struct catalog *catalog, struct text name)
{
    struct suggestion near = suggestion_for(name);
    for (size_t i = 0; i < catalog_count(catalog); i++)
        if (catalog_at(catalog, i)->source.table)
            suggestion_offer(&near, catalog_at(catalog, i)->source.name);
    if (near.best.length)
        return say_error("--load: the rules declare no table '%.*s'; did you mean '%.*s'?", BRIEFLY(name),
                         BRIEFLY(near.best));
    return say_error("--load: the rules declare no table '%.*s'; add a line such as: table %.*s (key string)",
                     BRIEFLY(name), BRIEFLY(name));
}

/* Several files for one table add up. */
static bool load_table(struct run_tables *tables, const struct arguments *arguments, const struct declaration *table,
                       const struct input_options *options)
{
    struct text name = table->source.name;
    struct table_editor editor = table_edit_begin(&tables->edits, name, table_columns_of(table), TABLE_EDIT_REPLACES);
    struct error error;
    bool read = true, is_given = false;
    for (size_t i = 0; read && i < arguments->load_count; i++) {
        if (!text_equal(name_in(arguments->loads[i]), name))
            continue;
        read = input_read_file_of_rows(path_in(arguments->loads[i]), options, &(struct row_options){tables->memory},
                                       &editor, &error);
        is_given = true;
    }
    if (!table_edit_end(&editor, &error) || !read)
        return say_error("%s", error.message);
    tables->memory -= table_edit_memory(&editor);
    if (!is_given)
        say_warning("the table %.*s is empty; fill it with --load %.*s=FILE", BRIEFLY(name), BRIEFLY(name));
    else if (!editor.row_count)
        say_warning("the table %.*s is empty, because its file has no rows", BRIEFLY(name));
    return true;
}

bool run_tables_load(struct run_tables *tables, const struct arguments *arguments, const struct rdl_unit *unit,
                     const struct input_options *of_events)
{
    for (size_t i = 0; i < arguments->load_count; i++)
        if (!catalog_find_table(unit->catalog, name_in(arguments->loads[i])))
            return refuse_undeclared(unit->catalog, name_in(arguments->loads[i]));
    struct input_options options = {
        .charset = of_events->charset, .decimal_mark = of_events->decimal_mark, .note = of_events->note};
    for (size_t i = 0; i < catalog_count(unit->catalog); i++) {
        const struct declaration *declared = catalog_at(unit->catalog, i);
        if (declared->source.table && !load_table(tables, arguments, declared, &options))
            return false;
    }
    return true;
}
