/* Zeek's tab-separated logs. Lines that start with '#' give the names and types of the columns, and may come again
 * further on, as when the logs of several hours have been joined. */
#include "base/number.h"
#include "codec/reader.h"
#include "ctl/input/columns.h"

struct marker {
    char bytes[NAME_MAX_BYTES];
    size_t length;
};

enum zeek_kind {
    ZEEK_TEXT,
    ZEEK_NUMBER,
    ZEEK_BOOL,
};

struct zeek {
    struct marker separator, set_separator, empty, unset, path;
    struct text given_type;
    struct columns columns;
    struct {
        enum zeek_kind kind;
        bool is_list;
    } types[ROW_MAX_CELLS];
    bool has_types;
    struct row row;
};

static struct text marker_text(const struct marker *marker)
{
    return (struct text){marker->bytes, marker->length};
}

/* Zeek writes a byte as \xNN, and a backslash as two. */
static struct text unescape(struct arena *arena, struct text text)
{
    char *copy = memchr(text.data, '\\', text.length) ? arena_alloc(arena, text.length) : NULL, *out = copy;
    if (!copy)
        return text;
    for (const char *at = text.data, *end = at + text.length; at < end; at++) {
        if (end - at >= 4 && *at == '\\' && at[1] == 'x' && hex_digit_value(at[2]) >= 0 &&
            hex_digit_value(at[3]) >= 0) {
            *out++ = (char)(hex_digit_value(at[2]) * 16 + hex_digit_value(at[3]));
            at += 3;
        } else {
            *out++ = *at;
            at += *at == '\\' && end - at > 1 && at[1] == '\\';
        }
    }
    return text_between(copy, out);
}

static void set_marker(struct marker *marker, struct text text)
{
    marker->length = LESSER(text.length, sizeof marker->bytes);
    memcpy(marker->bytes, text.data, marker->length);
}

/* After the last part, `rest` has no data. */
static struct text take_part(struct text *rest, const struct marker *separator)
{
    const char *end = separator->length ? memmem(rest->data, rest->length, separator->bytes, separator->length) : NULL;
    struct text part = end ? text_between(rest->data, end) : *rest;
    *rest = end ? text_after(*rest, part.length + separator->length) : (struct text){0};
    return part;
}

static void split(struct zeek *zeek, struct text line)
{
    struct row *row = &zeek->row;
    for (row->count = 0; line.data; row->count++) {
        struct text cell = take_part(&line, &zeek->separator);
        if (row->count < ROW_MAX_CELLS)
            row->cells[row->count] = (struct cell){cell};
    }
    row->reach = row->count;
}

static bool read_names(struct input *input, struct zeek *zeek, struct text names, struct error *error)
{
    split(zeek, names);
    zeek->has_types = false;
    input->options.type = zeek->given_type.length ? zeek->given_type : marker_text(&zeek->path);
    if (!input->options.type.length || !utf8_valid(input->options.type))
        return error_set(error, "the log has no #path to name its events' type; give --type");
    arena_rewind(&input->arena, 0);
    bool made =
        columns_init(&zeek->columns, input, &zeek->row, &(struct layout){.header_line = input->line - 1}, error);
    input->arena_kept = input->arena.used;
    return made;
}

static void read_types(struct zeek *zeek, struct text types)
{
    split(zeek, types);
    zeek->has_types = zeek->row.count == zeek->columns.count;
    for (size_t i = 0; zeek->has_types && i < zeek->row.count; i++) {
        struct text type = zeek->row.cells[i].text;
        const char *bracket = memchr(type.data, '[', type.length);
        zeek->types[i].is_list = bracket && text_ends_with(type, TEXT("]"));
        if (zeek->types[i].is_list)
            type = text_between(bracket + 1, type.data + type.length - 1);
        bool is_number = text_is_among(type, "count int double time interval port");
        zeek->types[i].kind = is_number ? ZEEK_NUMBER : text_equal(type, TEXT("bool")) ? ZEEK_BOOL : ZEEK_TEXT;
    }
}

static bool read_directive(struct input *input, struct zeek *zeek, struct text line, struct error *error)
{
    const struct {
        struct text name;
        struct marker *marker;
    } markers[] = {{TEXT("#set_separator"), &zeek->set_separator},
                   {TEXT("#empty_field"), &zeek->empty},
                   {TEXT("#unset_field"), &zeek->unset},
                   {TEXT("#path"), &zeek->path}};
    const struct text separator = TEXT("#separator ");
    while (text_ends_with(line, TEXT(" ")))
        line.length--;
    if (text_starts_with(line, separator))
        set_marker(&zeek->separator, unescape(&input->arena, text_after(line, separator.length)));
    struct text name = take_part(&line, &zeek->separator);
    if (!line.data)
        return true;
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        if (text_equal(name, markers[i].name))
            set_marker(markers[i].marker, unescape(&input->arena, line));
    if (text_equal(name, TEXT("#types")))
        read_types(zeek, line);
    return !text_equal(name, TEXT("#fields")) || read_names(input, zeek, line, error);
}

static struct value read_scalar(struct input *input, const struct zeek *zeek, enum zeek_kind kind, struct text cell)
{
    struct value number;
    if (text_equal(text_trim(cell), marker_text(&zeek->unset)))
        return value_unknown();
    cell = kind == ZEEK_TEXT ? cell : text_trim(cell);
    if (kind == ZEEK_NUMBER && !number_is_long_id(cell) && number_parse(cell, &number))
        return number;
    if (kind == ZEEK_BOOL && (text_equal(cell, TEXT("T")) || text_equal(cell, TEXT("F"))))
        return value_bool(*cell.data == 'T');
    if (text_equal(cell, marker_text(&zeek->empty)))
        return value_string(TEXT(""));
    /* Where the bytes are no text, Zeek's own spelling of them is the most useful. */
    struct text plain = unescape(&input->arena, cell);
    return value_string(utf8_valid(plain) ? plain : cell);
}

static struct value read_list(struct input *input, const struct zeek *zeek, enum zeek_kind kind, struct text cell)
{
    if (text_equal(cell, marker_text(&zeek->unset)))
        return value_unknown();
    size_t count = 0;
    for (struct text rest = cell; rest.data && !text_equal(cell, marker_text(&zeek->empty)); count++)
        take_part(&rest, &zeek->set_separator);
    struct value *items = arena_alloc(&input->arena, count * sizeof *items); /* a record is a small part of the arena */
    for (size_t i = 0; items && i < count; i++)
        items[i] = read_scalar(input, zeek, kind, take_part(&cell, &zeek->set_separator));
    return items ? value_list(items, count) : value_unknown();
}

static bool make_event(struct input *input, struct zeek *zeek, struct text line, struct event *event,
                       struct error *error)
{
    struct columns *columns = &zeek->columns;
    split(zeek, line);
    if (zeek->row.count != columns->count)
        return error_set_code(error, REJECT_BAD_CONTENT, "the line has %zu field%s, and #fields names %zu",
                              zeek->row.count, zeek->row.count == 1 ? "" : "s", columns->count);
    event->type = input->options.type;
    columns_use_declaration(columns, catalog_find(input->options.catalog, event->type));
    for (size_t i = 0; i < columns->count; i++) {
        struct column *column = &columns->all[i];
        enum zeek_kind kind = column->kind == FIELD_STRING ? ZEEK_TEXT : zeek->types[i].kind;
        bool is_list = zeek->types[i].is_list && column->kind != FIELD_STRING;
        column->value = (is_list ? read_list : read_scalar)(input, zeek, kind, zeek->row.cells[i].text);
    }
    return columns_gather_values(columns, input, event, error);
}

static bool start(struct input *input, UNUSED struct error *error)
{
    struct zeek *zeek = input->state;
    zeek->given_type = input->options.type;
    set_marker(&zeek->separator, TEXT("\t"));
    set_marker(&zeek->set_separator, TEXT(","));
    set_marker(&zeek->empty, TEXT("(empty)"));
    set_marker(&zeek->unset, TEXT("-"));
    return true;
}

static enum input_result next(struct input *input, struct input_record *record, struct error *error)
{
    struct zeek *zeek = input->state;
    struct text line;
    enum input_result result;
    while ((result = input_next_line(input, record, &line, error)) == INPUT_EVENT && *line.data == '#') {
        if (!read_directive(input, zeek, line, error))
            return INPUT_FAILED;
        arena_rewind(&input->arena, input->arena_kept);
    }
    if (result != INPUT_EVENT)
        return result;
    if (!utf8_valid(marker_text(&zeek->separator)) || !utf8_valid(marker_text(&zeek->set_separator)))
        return input_fail(error, "a separator of the log is not text, so it could split a character");
    if (zeek->has_types)
        return input_check_text(input, line, error) && make_event(input, zeek, line, &record->event, error)
                   ? INPUT_EVENT
                   : INPUT_REJECTED;
    return input_fail(error,
                      "a Zeek log has #fields and #types lines of one length before its records; for Zeek's JSON, "
                      "leave out --format");
}

const struct format_reader zeek_reader = {sizeof(struct zeek), start, next, NULL};
