/* Works out how a table is laid out, from a sample of its start. */
#pragma once

#include "ctl/input/input.h"
#include "ctl/input/row.h"

struct layout {
    char delimiter;
    char decimal_mark;    /* 0 when the sample does not show it */
    size_t header_offset; /* the sample's length when it has no header */
    uint64_t header_line;
    bool has_title;              /* rows above the header were passed over on a guess */
    bool header_is_data;         /* the header has numbers wherever the row below it has */
    bool has_row_names;          /* each row starts with a cell that has no heading, as R writes them */
    uint64_t last_units_line;    /* the rows from the header down to this one describe the columns; 0 for none */
    bool convincing;             /* it is a table, whatever the file's name: even rows under a header of plain names */
    bool numeric[ROW_MAX_CELLS]; /* the column is mostly numbers */
};

/* `whole` says that the sample is the whole file. Options that are set are obeyed. `row` is working space. */
void layout_find(struct text sample, bool whole, const struct input_options *options, struct row *row,
                 struct layout *layout);

/* Whether the cell stands for a missing value. */
static inline bool cell_is_missing(struct text text)
{
    return !text.length || text_equal(text, TEXT("NA"));
}
