/* CSV and TSV: a header, then an event in each row. */
#include "ctl/input/columns.h"

#include <inttypes.h>

struct table_state {
    struct layout layout;
    struct columns columns;
    struct row row;
    bool told_of_total;
};

/* Splits the row at the start of the window, reading as much as that takes. ROW_PARTIAL means that it is too long. */
static enum row_result read_row(struct stream *stream, char delimiter, struct row *row)
{
    for (;;) {
        struct text window = stream_window(stream);
        bool last = stream->ended && !stream_failure(stream);
        enum row_result result = row_split(window, delimiter, last, row);
        if (result == ROW_WHOLE && row->length > EVENT_MAX_BYTES + 2)
            return ROW_PARTIAL;
        if (result != ROW_PARTIAL || window.length > 2 * EVENT_MAX_BYTES || stream->ended)
            return result;
        stream_fill(stream);
    }
}

static void add_heading_for_row_names(struct input *input, struct table_state *table)
{
    struct row *header = &table->row;
    memmove(header->cells + 1, header->cells, header->count * sizeof *header->cells);
    header->cells[0] = (struct cell){TEXT("")};
    header->reach = ++header->count;
    input_note(input, table->layout.header_line,
               "each row has one cell more than the header, so its first is taken for the row's name, column_1");
}

static bool start(struct input *input, struct error *error)
{
    struct table_state *table = input->state;
    struct layout *layout = &table->layout;
    struct input_options options = input->options;
    options.format = input->format;
    struct text sample = stream_window(input->stream);
    layout_find(sample, input->stream->ended, &options, &table->row, layout);
    if (layout->header_offset == sample.length)
        return error_set(error, "found no header row; a table starts with a line of column names, of at most 1 MiB");
    if (layout->header_is_data)
        return error_set(error,
                         "line %" PRIu64 " looks like data rather than column names; add a header row, or say which "
                         "line has the names with --header-line",
                         layout->header_line);
    if (layout->has_title)
        input_note(input, layout->header_line,
                   "taking this line for the header and what is above it for a title; give --header-line if not");
    stream_consume(input->stream, layout->header_offset);
    read_row(input->stream, layout->delimiter, &table->row);
    stream_consume(input->stream, table->row.length);
    input->line = layout->header_line + table->row.lines;
    if (layout->has_row_names)
        add_heading_for_row_names(input, table);
    return columns_init(&table->columns, input, &table->row, layout, error);
}

/* As when files have been joined. */
static bool repeats_header(const struct columns *columns, const struct row *row)
{
    if (row->reach != columns->named || columns->named < 2)
        return false;
    for (size_t i = 0; i < columns->named; i++) {
        struct text text = row->cells[i].text;
        if (!i)
            text_take(&text, BYTE_ORDER_MARK);
        if (!text_equal(text, columns->all[i].heading))
            return false;
    }
    return true;
}

static bool fits_header(const struct columns *columns, const struct row *row)
{
    return row->count >= columns->named && row->reach <= columns->count;
}

static void mention_total(struct input *input, struct table_state *table, uint64_t line)
{
    const struct text words[] = {TEXT("total"), TEXT("totals"), TEXT("total:"), TEXT("grand total"), TEXT("sum")};
    for (size_t i = 0; i < COUNT_OF(words) && !table->told_of_total; i++) {
        table->told_of_total = text_equal_caseless(table->row.cells[0].text, words[i]);
        if (table->told_of_total)
            input_note(input, line, "this looks like a row of totals, and is read as an event; delete it if it is one");
    }
}

static enum input_result reject_ragged(const struct table_state *table, struct error *error)
{
    const struct row *row = &table->row;
    bool more = row->count > table->columns.named;
    size_t count = more ? row->reach : row->count;
    return input_reject(error, REJECT_BAD_CONTENT, "the row has %zu cell%s and the header has %zu; %s", count,
                        count == 1 ? "" : "s", table->columns.named,
                        more ? "put quotes around a cell that holds the delimiter or a decimal comma"
                             : "give every column a cell, empty when its value is missing");
}

/* A stray quote can draw good lines into a bad row, so only the row's first line is passed over. */
static enum input_result reject_line(struct input *input, enum row_result result, struct error *error)
{
    struct text window = stream_window(input->stream);
    size_t length = row_first_line(window);
    if (length < window.length)
        stream_consume(input->stream, length);
    else
        stream_skip_line(input->stream);
    input->line++;
    if (length > EVENT_MAX_BYTES)
        return input_reject_long(error);
    if (result == ROW_WHOLE)
        return reject_ragged(input->state, error);
    return input_reject(error, REJECT_BAD_CONTENT, "%s; write a quote inside a quoted cell as \"\"",
                        result == ROW_PARTIAL ? "a quoted cell is not closed within the limit of 1 MiB for an event"
                                              : "a quoted cell is not closed, or has text after its closing quote");
}

static enum input_result next(struct input *input, struct input_record *record, struct error *error)
{
    struct table_state *table = input->state;
    struct row *row = &table->row;
    while (stream_need(input->stream, 1)) {
        record->line = input->line;
        row->length = 0;
        enum row_result result = read_row(input->stream, table->layout.delimiter, row);
        if (result == ROW_PARTIAL && stream_failure(input->stream))
            break;
        if (result == ROW_PARTIAL && row->length) {
            stream_consume(input->stream, row->length);
            input->line += row->lines;
            return input_reject_long(error);
        }
        if (result != ROW_WHOLE)
            return reject_line(input, result, error);
        bool fits = fits_header(&table->columns, row);
        bool remark = row->count == 1 && (fits ? line_is_fence : line_is_comment)(row->cells[0].text);
        bool ignored = !row->reach || remark || repeats_header(&table->columns, row);
        if (!ignored && !fits)
            return reject_line(input, result, error);
        stream_consume(input->stream, row->length);
        input->line += row->lines;
        if (ignored)
            continue;
        if (!input_check_text(input, (struct text){stream_window(input->stream).data - row->length, row->length},
                              error))
            return INPUT_REJECTED;
        if (record->line <= table->layout.last_units_line)
            return input_reject(
                error, REJECT_BAD_CONTENT,
                "this row has words where the rows below have numbers or times, as a row of units does, and "
                "is no event; delete it, or write NA for a missing value");
        mention_total(input, table, record->line);
        return columns_make_event(&table->columns, input, row, record, error) ? INPUT_EVENT : INPUT_REJECTED;
    }
    return INPUT_END;
}

const struct format_reader table_reader = {sizeof(struct table_state), start, next, NULL};
