/* A table for people, with columns as wide as their cells. A zeroed grid is empty. */
#pragma once

#include "base/buffer.h"

#define GRID_MAX_COLUMNS 16

struct grid {
    struct buffer cells; /* printable; a tab follows each, and a line feed each row */
    size_t column;
    size_t widths[GRID_MAX_COLUMNS];
    bool right_aligned[GRID_MAX_COLUMNS];
};

void grid_add(struct grid *grid, struct text text);
void grid_end_row(struct grid *grid);
void grid_add_row(struct grid *grid, const struct text *cells, size_t count);
#define GRID_ROW(grid, ...) grid_add_row(grid, (struct text[]){__VA_ARGS__}, COUNT_OF(((struct text[]){__VA_ARGS__})))
/* Adds the table to the results, and empties it. */
void grid_print(struct grid *grid);

/* The columns that printable text takes on a terminal. */
size_t display_width(struct text text);
