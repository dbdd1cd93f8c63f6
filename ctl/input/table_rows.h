/* Reads the rows of a table that rules look up: from JSON, from CSV with a header, or from a list with a key on each
 * line. docs/tables.md describes them. One bad row fails it all. */
#pragma once

#include "base/tables/table_edit.h"
#include "ctl/input/input.h"

struct row_options {
    size_t memory;   /* that the table may take */
    nanos expires;   /* for every row, or 0 */
    bool is_typed;   /* the rows were written for this table, so there need be no header, and no other column */
    bool needs_text; /* input with nothing at all in it is more likely a failed download than an empty table */
    bool is_plain;   /* the input is not unpacked */
};

/* The `code` of an error when the rows do not fit in `memory`. */
#define ROWS_OVER_BUDGET (-1)

/* Adds the rows to the editor. The input must be newly opened, and is then fit only to be closed. */
bool input_read_rows(struct input *input, const struct row_options *options, struct table_editor *editor,
                     struct error *error);
/* The same for a path, as `input_open` takes it. */
bool input_read_file_of_rows(const char *path, const struct input_options *file, const struct row_options *options,
                             struct table_editor *editor, struct error *error);
