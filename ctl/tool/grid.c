#include "ctl/tool/grid.h"

#include "base/utf8.h"
#include "ctl/tool/output.h"

#include <locale.h>
#include <wchar.h>

size_t display_width(struct text text)
{
    static bool locale_set;
    if (!locale_set)
        setlocale(LC_CTYPE, "C.UTF-8");
    locale_set = true;
    size_t width = 0;
    for (size_t at = 0, length; at < text.length; at += GREATER(length, 1)) {
        uint32_t code_point = 0;
        length = utf8_decode(text_after(text, at), &code_point);
        int columns = wcwidth((wchar_t)code_point);
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

void grid_add(struct grid *grid, struct text text)
{
    size_t start = grid->cells.length;
    utf8_write_printable(&grid->cells, text);
    size_t width = display_width(text_of(buffer_string(&grid->cells) + (grid->cells.failed ? 0 : start)));
    buffer_add_char(&grid->cells, '\t');
    grid->widths[grid->column] = GREATER(grid->widths[grid->column], width);
    grid->column++;
}

void grid_end_row(struct grid *grid)
{
    buffer_add_char(&grid->cells, '\n');
    grid->column = 0;
}

void grid_add_row(struct grid *grid, const struct text *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        grid_add(grid, cells[i]);
    grid_end_row(grid);
}

/* Returns what follows the row. */
static const char *print_row(const struct grid *grid, const char *cell)
{
    size_t owed = 0; /* spaces, written only when something comes after them */
    for (size_t column = 0; *cell != '\n'; column++) {
        struct text text = {cell, strcspn(cell, "\t")};
        size_t padding = grid->widths[column] - display_width(text);
        owed += grid->right_aligned[column] ? padding : 0;
        if (text.length) {
            output_printf("%*s%.*s", (int)owed, "", TEXT_ARGS(text));
            owed = 0;
        }
        owed += 2 + (grid->right_aligned[column] ? 0 : padding);
        cell += text.length + 1;
    }
    output_end_line();
    return cell + 1;
}

void grid_print(struct grid *grid)
{
    const char *row = buffer_string(&grid->cells);
    output_buffer()->failed |= grid->cells.failed;
    while (*row && !grid->cells.failed)
        row = print_row(grid, row);
    buffer_free(&grid->cells);
    *grid = (struct grid){0};
}
