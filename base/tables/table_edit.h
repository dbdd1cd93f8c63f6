/* A change to one table, as the bytes that are stored, replicated and given to a pipeline. Edits may follow each other
 * in one buffer.
 *
 *     struct table_editor editor = table_edit_begin(&bytes, name, columns, 0);
 *     bool done = table_edit_put(&editor, values, 0, error) && table_edit_end(&editor, error);
 */
#pragma once

#include "base/error.h"
#include "base/tables/table_row.h"

/* For a load over HTTP. */
#define TABLE_EDIT_MEDIA_TYPE "application/vnd.trawl.table"
#define TABLE_LOAD_MAX_BYTES (768 * MIB)
/* Beside the columns of a row that is shown as JSON. */
#define TABLE_EXPIRES_MEMBER "trawl:expires"

enum table_edit_flag {
    TABLE_EDIT_REPLACES = 1, /* its rows take the place of all that the table had */
    TABLE_EDIT_FOLLOWS = 2,  /* the table has had an edit before this one */
};

struct table_editor {
    struct buffer *out;
    struct text name;
    struct table_columns columns;
    size_t start, rows_start; /* in `out` */
    uint64_t row_count;
    struct buffer cells;
};

/* Appends to `out`. The name and the columns are borrowed until `table_edit_end`. */
struct table_editor table_edit_begin(struct buffer *out, struct text name, struct table_columns columns,
                                     unsigned flags);
/* `values` has one for each column, which is unknown or of that column's kind. A later row with its key wins. */
bool table_edit_put(struct table_editor *editor, const struct value *values, nanos expires, struct error *error);
bool table_edit_remove(struct table_editor *editor, const struct value *key, struct error *error);
void table_edit_add_row(struct table_editor *editor, const struct table_row *row);
/* Due even after a failure. */
bool table_edit_end(struct table_editor *editor, struct error *error);

/* Says why `table_key_of` does not take the value. Always false. */
bool table_refuse_key(const struct table_columns *columns, const struct value *key, struct error *error);

/* Gives an edit, which starts at `edit`, its generation and flags. One that replaces goes on doing so. */
void table_edit_stamp(char *edit, uint32_t generation, unsigned flags);

/* It borrows from its bytes, and `columns` from `fields`, so it must not be copied. */
struct table_edit {
    struct text bytes; /* all of it */
    unsigned flags;
    uint32_t generation; /* 0 until it is stamped, which a pipeline takes for that of the change */
    struct text name;
    struct table_columns columns;
    uint64_t row_count;
    struct text rows;
    struct field fields[TABLE_MAX_COLUMNS];
};

/* Takes the next edit off `rest`, and checks all but its rows. */
bool table_edit_read(struct text *rest, struct table_edit *edit, struct error *error);
bool table_edit_check_rows(const struct table_edit *edit, struct error *error);
