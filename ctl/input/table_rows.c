/* The rows are read as events of a type that has the table's columns, under the names that the file gives them. */
#include "ctl/input/table_rows.h"

#include "base/tables/table_version.h"
#include "ctl/input/key_list.h"

#define MAX_TITLE_LINES 12

struct reading {
    struct input *input;
    const struct row_options *options;
    struct table_editor *editor;
    struct field fields[TABLE_MAX_COLUMNS];
    struct catalog *catalog;
    uint64_t seen; /* a bit for each column that any row has had */
};

/* ---- Finding the header ---- */

static bool is_heading_of(struct text heading, struct text name)
{
    text_take(&heading, TEXT("#"));
    return text_equal_caseless(text_trim(heading), name);
}

static const struct cell *find_heading(const struct row *row, struct text name)
{
    const struct cell *found = NULL;
    for (const struct cell *cell = row->cells; cell < row->cells + LESSER(row->count, ROW_MAX_CELLS); cell++)
        if (text_equal(cell->text, name) || (!found && is_heading_of(cell->text, name)))
            found = cell;
    return found;
}

/* How many of the table's columns the line names, with the delimiter that gives the most; 0 without the key. */
static unsigned count_headings(const struct reading *reading, struct text line, char *delimiter, struct row *row)
{
    const struct table_columns *columns = &reading->editor->columns;
    char given[] = {reading->input->options.delimiter, '\0'};
    unsigned most = 0;
    for (const char *candidate = *given ? given : KEY_LIST_DELIMITERS; *candidate; candidate++) {
        unsigned count = 0;
        if (row_split(line, *candidate, true, row) == ROW_WHOLE && find_heading(row, columns->fields[0].name))
            for (uint32_t i = 0; i < columns->count; i++)
                count += find_heading(row, columns->fields[i].name) != NULL;
        if (count > most)
            *delimiter = *candidate;
        most = GREATER(most, count);
    }
    if (most)
        row_split(line, *delimiter, true, row);
    return most;
}

/* Its line, or 0. Below a title it must show more than the key's name, which could as well be a key. */
static uint64_t find_header(const struct reading *reading, char *delimiter, struct row *row)
{
    uint64_t wanted = reading->input->options.header_line, number = 1;
    unsigned passed = 0;
    struct text rest = stream_window(reading->input->stream);
    for (; rest.length && passed <= MAX_TITLE_LINES; rest = text_after(rest, row_first_line(rest)), number++) {
        struct text line = text_first(rest, row_first_line(rest));
        if (wanted ? number != wanted : key_list_ignores(text_trim(line)))
            continue;
        unsigned count = count_headings(reading, line, delimiter, row);
        if (count && (!passed || count > 1 || (row->reach > 1 && reading->editor->columns.count == 1)))
            return number;
        passed++;
    }
    return 0;
}

static void take_headings(struct reading *reading, const struct row *header)
{
    const struct table_columns *columns = &reading->editor->columns;
    for (uint32_t i = 0; i < columns->count; i++) {
        const struct cell *cell = find_heading(header, columns->fields[i].name);
        if (cell && table_columns_find(columns, cell->text) < 0)
            reading->fields[i].name = cell->text;
    }
}

static bool choose_reader(struct reading *reading, struct error *error)
{
    struct input *input = reading->input;
    struct text sample = stream_window(input->stream), first = text_trim(sample);
    bool is_said = input->options.format;
    if (reading->options->needs_text && !first.length && input->stream->ended && !stream_failure(input->stream))
        return error_set(error, "it is empty; to remove all of a table's rows, use `trawlctl table clear`");
    if (text_starts_with(first, TEXT("[")) && text_starts_with(text_trim(text_after(first, 1)), TEXT("\"")))
        return error_set(error, "this is a JSON list of strings; give an object for each row, or a key on each line, "
                                "as `jq -r '.[]'` makes of it");
    if (input->format == INPUT_FORMAT_JSON && (is_said || !first.length || strchr("[{#/`\x1e", first.data[0]))) {
        input->reader = &message_reader;
        return true;
    }
    if (input->format == INPUT_FORMAT_PCAP || input->format == INPUT_FORMAT_BINARY ||
        input->format == INPUT_FORMAT_ZEEK || input->format == INPUT_FORMAT_XML)
        return error_set(error, "a table's rows must be CSV, JSON, or a list with a key on each line");
    struct row header;
    char delimiter = '\0';
    uint64_t line = find_header(reading, &delimiter, &header);
    if (!line && input->options.header_line)
        return error_set(error, "line %" PRIu64 " does not name the table's key, '%.*s'", input->options.header_line,
                         BRIEFLY(reading->fields[0].name));
    input->options.header_line = line;
    input->options.is_typed = reading->options->is_typed;
    input->reader = line && header.reach > 1 ? &table_reader : &key_list_reader;
    if (input->reader == &table_reader) {
        input->format = INPUT_FORMAT_CSV;
        input->options.delimiter = delimiter;
        take_headings(reading, &header);
    }
    return true;
}

static bool begin(struct reading *reading, struct error *error)
{
    struct input *input = reading->input;
    const struct table_editor *editor = reading->editor;
    memcpy(reading->fields, editor->columns.fields, editor->columns.count * sizeof *reading->fields);
    input->options.type = input->decoder.forced_type = editor->name;
    input->options.table_key = editor->columns.key;
    input->options.is_plain = reading->options->is_plain;
    /* What is detected says nothing here of how CSV is read, so it needs no remark. */
    void (*note)(void *context, const char *message) = input->options.note;
    input->options.note = NULL;
    bool chosen = input_detect(input, error) && choose_reader(reading, error);
    input->options.note = note;
    if (!chosen) {
        if (stream_failure(input->stream))
            *error = *stream_failure(input->stream);
        error_prefix(error, "%s", input->name);
        return false;
    }
    struct declaration_source type = {editor->name, .fields = reading->fields, editor->columns.count};
    input->options.catalog = input->decoder.catalog = reading->catalog = catalog_copy(NULL, error);
    return reading->catalog && catalog_declare(reading->catalog, &type, error);
}

/* ---- Rows ---- */

static bool refuse_column(const struct table_editor *editor, struct text name, struct error *error)
{
    struct buffer names = {0};
    for (uint32_t i = 0; i < editor->columns.count; i++)
        buffer_printf(&names, "%s%.*s", i ? ", " : "", TEXT_ARGS(editor->columns.fields[i].name));
    error_format(error, 0, "the table has no column '%.*s'; it has %.300s", BRIEFLY(name), buffer_string(&names));
    buffer_free(&names);
    return false;
}

static bool add_row(struct reading *reading, const struct event *event, struct error *error)
{
    struct table_editor *editor = reading->editor;
    struct value values[TABLE_MAX_COLUMNS];
    memset(values, 0, editor->columns.count * sizeof *values);
    for (const struct member *member = event->members; member < event->members + event->member_count; member++) {
        if (member->field != MEMBER_UNDECLARED) {
            values[member->field] = member->value;
            reading->seen |= (uint64_t)1 << member->field;
        } else if (reading->options->is_typed) {
            return refuse_column(editor, member_name(member), error);
        }
    }
    if (editor->columns.key == TABLE_NETWORK && values[0].kind == VALUE_STRING)
        values[0] = value_string(text_trim(value_text(&values[0])));
    if (!table_edit_put(editor, values, reading->options->expires, error))
        return false;
    return table_edit_memory(editor) <= reading->options->memory ||
           error_set_code(error, ROWS_OVER_BUDGET,
                          "the rows up to here need more than the %.1f MiB that are left for tables; raise "
                          "--table-memory, or load fewer rows",
                          (double)reading->options->memory / MIB);
}

static bool read_rows(struct reading *reading, struct error *error)
{
    struct input_record record;
    enum input_result result;
    while ((result = input_next(reading->input, &record, error)) == INPUT_EVENT)
        if (!add_row(reading, &record.event, error))
            break;
    if (result < INPUT_END) {
        struct buffer place = {0};
        input_write_place(&place, reading->input, &record);
        error_prefix(error, "%s", buffer_string(&place));
        buffer_free(&place);
    }
    if (result != INPUT_END && result != INPUT_EVENT)
        error->code = 0;
    return result == INPUT_END;
}

static void mention_missing_columns(const struct reading *reading)
{
    const struct table_editor *editor = reading->editor;
    for (uint32_t i = 1; editor->row_count && !reading->options->is_typed && i < editor->columns.count; i++)
        if (!(reading->seen >> i & 1))
            input_note(reading->input, 0, "no row has a '%.*s', so that column of %.*s is unknown in all",
                       BRIEFLY(editor->columns.fields[i].name), BRIEFLY(editor->name));
}

bool input_read_rows(struct input *input, const struct row_options *options, struct table_editor *editor,
                     struct error *error)
{
    struct reading reading = {input, options, editor};
    bool read = begin(&reading, error) && read_rows(&reading, error);
    if (read)
        mention_missing_columns(&reading);
    catalog_free(reading.catalog);
    return read;
}

bool input_read_file_of_rows(const char *path, const struct input_options *file, const struct row_options *options,
                             struct table_editor *editor, struct error *error)
{
    struct input *input = input_open(path, file, error);
    bool read = input && input_read_rows(input, options, editor, error);
    input_close(input);
    return read;
}
