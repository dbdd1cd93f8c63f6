#include "ctl/input/key_list.h"

#include "base/address.h"
#include "ctl/input/columns.h"

struct list_state {
    const struct declaration *type;
    bool key_is_text; /* any line could be one, a misspelt header too */
    struct columns columns;
    struct row row;
};

static bool start(struct input *input, struct error *error)
{
    struct list_state *list = input->state;
    list->type = catalog_find(input->options.catalog, input->options.type);
    list->key_is_text = input->options.table_key == TABLE_EXACT && list->type->fields[0].kind == FIELD_STRING;
    struct row *header = &list->row;
    header->count = header->reach = list->type->field_count;
    for (size_t i = 0; i < header->count; i++)
        header->cells[i] = (struct cell){list->type->fields[i].name};
    struct layout layout = {',', input->options.decimal_mark};
    return columns_init(&list->columns, input, header, &layout, error);
}

/* Returns the delimiter after the line's first cell, and cuts off any comment that comes before it. */
static char find_delimiter(struct text *line, char given)
{
    bool quoted = false;
    for (size_t i = 0; i < line->length; i++) {
        char c = line->data[i];
        quoted ^= c == '"' && line->data[0] == '"';
        if (quoted)
            continue;
        if (ascii_is_space(c) && key_list_ignores(text_trim(text_after(*line, i)))) {
            line->length = i;
            break;
        }
        if (given ? c == given : c && strchr(KEY_LIST_DELIMITERS, c))
            return c;
        while (c == ' ' && i + 1 < line->length && line->data[i + 1] == ' ')
            i++;
    }
    return given ? given : ',';
}

static bool check_cells(const struct input *input, const struct list_state *list, struct error *error)
{
    const struct row *row = &list->row;
    struct text key = row->cells[0].text, name = list->type->fields[0].name;
    bool may_be_ordered = input->options.is_typed || !list->key_is_text;
    if (row->reach > 1 && (!may_be_ordered || row->reach > list->columns.count || row->count < list->columns.count))
        return error_set(error,
                         "this line has %zu cells, and no header says which is the table's key; begin with a line of "
                         "column names that has '%.*s' among them",
                         row->reach, BRIEFLY(name));
    size_t word = 0;
    while (list->key_is_text && word < key.length && !ascii_is_space(key.data[word]))
        word++;
    return !word || word == key.length || !address_parse(text_first(key, word), &(struct network){0}) ||
           error_set(error, "this looks like a hosts file; keep only its names, as `awk '!/^#/ {print $2}'` does");
}

static enum input_result next(struct input *input, struct input_record *record, struct error *error)
{
    struct list_state *list = input->state;
    struct text line;
    do {
        enum input_result result = input_next_line(input, record, &line, error);
        if (result != INPUT_EVENT)
            return result;
        line = text_trim(line);
        text_take(&line, BYTE_ORDER_MARK); /* as where files have been joined */
        if (record->line <= input->options.header_line || key_list_ignores(line))
            line.length = 0;
        list->columns.delimiter = find_delimiter(&line, input->options.delimiter);
        if (row_split(line, list->columns.delimiter, true, &list->row) != ROW_WHOLE) {
            error_format(error, 0, "a quoted cell is not closed, or has text after its closing quote");
            return INPUT_REJECTED;
        }
    } while (!list->row.reach);
    if (!input_check_text(input, line, error) || !check_cells(input, list, error))
        return INPUT_REJECTED;
    bool is_first = !input->number && !input->options.header_line && !input->options.is_typed;
    if (is_first && list->key_is_text && input->format == INPUT_FORMAT_CSV)
        input_note(input, record->line, "'%.*s' is read as a key; if it is a header, write '%.*s' in its place",
                   BRIEFLY(list->row.cells[0].text), BRIEFLY(list->type->fields[0].name));
    return columns_make_event(&list->columns, input, &list->row, record, error) ? INPUT_EVENT : INPUT_REJECTED;
}

const struct format_reader key_list_reader = {sizeof(struct list_state), start, next, NULL};
