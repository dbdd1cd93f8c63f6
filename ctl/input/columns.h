/* The columns of a table: their names, and how their cells become an event's attributes. */
#pragma once

#include "ctl/input/layout.h"
#include "ctl/input/reader.h"

#define COLUMN_UNDECLARED (-1)

struct column {
    struct text heading; /* as the header has it */
    struct text name;    /* never empty, and unlike any other */
    int kind;            /* an `enum field_kind`, or COLUMN_UNDECLARED */
    bool nested;         /* the name is a path, geo.lat, that leads into an object */
    bool numeric;        /* mostly numbers */
    bool warned;
    struct value value; /* in the current row */
};

struct columns {
    struct column *all;
    size_t count;
    size_t named;        /* columns after these have no heading, and a row may leave them out */
    struct column *type; /* NULL with --type */
    bool any_nested;
    const struct declaration *declaration; /* that `kind` is set for */
    char delimiter, decimal_mark;
};

/* Takes what it keeps from the input's arena. */
bool columns_init(struct columns *columns, struct input *input, const struct row *header, const struct layout *layout,
                  struct error *error);

/* The row has at least `named` cells. */
bool columns_make_event(struct columns *columns, struct input *input, const struct row *row,
                        struct input_record *record, struct error *error);

/* For a reader that sets each column's `value` itself: the first sets each `kind`, and the second makes the members of
 * an event that has its type. */
void columns_use_declaration(struct columns *columns, const struct declaration *declaration);
bool columns_gather_values(const struct columns *columns, struct input *input, struct event *event,
                           struct error *error);

/* Sets the column's value from a cell that is not missing. */
bool column_read_cell(struct columns *columns, struct column *column, struct input *input, uint64_t line,
                      struct text text, struct error *error);
