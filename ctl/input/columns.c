#include "ctl/input/columns.h"

#include "codec/formats.h"

#include <inttypes.h>

static struct column *find_column(const struct columns *columns, size_t count, struct text name)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(columns->all[i].name, name))
            return &columns->all[i];
    return NULL;
}

static struct text keep(struct arena *arena, struct text text, const char *suffix)
{
    size_t length = text.length + strlen(suffix);
    char *copy = arena_alloc(arena, length + 1);
    if (!copy)
        return TEXT("");
    memcpy(copy, text.data, text.length);
    memcpy(copy + text.length, suffix, strlen(suffix) + 1);
    return (struct text){copy, length};
}

/* An empty heading becomes column_N, and a repeated one NAME_N, where N is the column's number. */
static void make_name_unique(struct columns *columns, size_t index, struct input *input, uint64_t line)
{
    struct column *column = &columns->all[index];
    struct text written = column->name;
    if (written.length && !find_column(columns, index, written))
        return;
    struct text name = written.length ? written : TEXT("column");
    do
        name = keep(&input->arena, name, FORMATTED("_%zu", index + 1));
    while (name.length && find_column(columns, columns->count, name));
    column->name = name;
    if (written.length)
        input_note(input, line, "the header repeats '%.*s', so column %zu is named %.*s", TEXT_ARGS(written), index + 1,
                   TEXT_ARGS(name));
}

/* Whether a rule could write the name as a path, with no backticks. */
static bool is_path(struct text name)
{
    size_t depth = 1;
    for (size_t i = 0; i < name.length; i++) {
        char c = name.data[i];
        bool starts_name = !i || name.data[i - 1] == '.';
        if (!(ascii_is_word(c) || c & 0x80 || c == '.') || (starts_name && (ascii_is_digit(c) || c == '.')))
            return false;
        depth += c == '.';
    }
    return depth > 1 && depth < EVENT_MAX_DEPTH && !text_ends_with(name, TEXT("."));
}

/* With columns `geo` and `geo.lat`, geo cannot be an object. */
static bool passes_through_column(const struct columns *columns, struct text path)
{
    for (size_t i = 0; i < path.length; i++)
        if (path.data[i] == '.' && find_column(columns, columns->count, (struct text){path.data, i}))
            return true;
    return false;
}

static bool find_type_column(struct columns *columns, struct error *error)
{
    columns->type = find_column(columns, columns->count, TEXT("type"));
    for (size_t i = 0; !columns->type && i < columns->count; i++)
        if (text_equal_caseless(columns->all[i].name, TEXT("type")))
            columns->type = &columns->all[i];
    return columns->type || error_set(error, "the table has no `type` column; give --type T to make each row a T");
}

bool columns_init(struct columns *columns, struct input *input, const struct row *header, const struct layout *layout,
                  struct error *error)
{
    if (header->reach > EVENT_MAX_ATTRIBUTES + !input->options.type.length)
        return error_set(error, "the table has %zu columns, and the limit is %d attributes for an event", header->reach,
                         EVENT_MAX_ATTRIBUTES);
    *columns = (struct columns){.count = LESSER(header->count, ROW_MAX_CELLS),
                                .named = header->reach,
                                .delimiter = layout->delimiter,
                                .decimal_mark = layout->decimal_mark};
    if (!(columns->all = arena_alloc(&input->arena, columns->count * sizeof *columns->all)))
        return error_no_memory(error);
    for (size_t i = 0; i < columns->count; i++) {
        struct text heading = keep(&input->arena, cell_text(&header->cells[i], &input->arena), "");
        if (!utf8_valid(heading) || memchr(heading.data, '\0', heading.length))
            return error_set(error, "the header, on line %" PRIu64 ", is not valid %s text; " NAME_THE_CHARSET,
                             layout->header_line, input->charset);
        struct text name = text_trim(heading);
        columns->all[i] = (struct column){heading, name, COLUMN_UNDECLARED, .numeric = layout->numeric[i]};
    }
    for (size_t i = 0; i < columns->count; i++)
        make_name_unique(columns, i, input, layout->header_line);
    for (struct column *column = columns->all; column < columns->all + columns->count; column++) {
        column->nested = is_path(column->name) && !passes_through_column(columns, column->name);
        columns->any_nested |= column->nested;
    }
    return input->options.type.length || find_type_column(columns, error);
}

void columns_use_declaration(struct columns *columns, const struct declaration *declaration)
{
    if (declaration == columns->declaration)
        return;
    columns->declaration = declaration;
    for (size_t i = 0; i < columns->count; i++) {
        int field = declaration ? declaration_find_field(declaration, columns->all[i].name, (uint32_t)i) : -1;
        columns->all[i].kind = field < 0 ? COLUMN_UNDECLARED : (int)declaration->fields[field].kind;
    }
}

/* Gathers the members a.x and a.y into one object a, in place, and returns how many are left. `nested` marks those
 * whose names are paths. */
static size_t nest(struct member *members, bool *nested, size_t count, struct arena *arena)
{
    for (size_t i = 0; i < count; i++) {
        const char *dot = nested[i] ? memchr(members[i].name, '.', members[i].name_length) : NULL;
        if (!dot)
            continue;
        struct text prefix = {members[i].name, (size_t)(dot + 1 - members[i].name)};
        size_t size = 0, kept = i + 1;
        for (size_t j = i; j < count; j++)
            size += nested[j] && text_starts_with(member_name(&members[j]), prefix);
        struct member *inner = arena_alloc(arena, size * (sizeof *inner + sizeof(bool)));
        if (!inner)
            continue;
        bool *inner_nested = memset(inner + size, true, size);
        for (size_t j = i, taken = 0; j < count; j++) {
            if (nested[j] && text_starts_with(member_name(&members[j]), prefix)) {
                inner[taken++] = member_of(text_after(member_name(&members[j]), prefix.length), members[j].value);
            } else {
                members[kept] = members[j];
                nested[kept++] = nested[j];
            }
        }
        count = kept;
        prefix.length--;
        members[i] = member_of(prefix, value_object(inner, nest(inner, inner_nested, size, arena)));
    }
    return count;
}

bool columns_gather_values(const struct columns *columns, struct input *input, struct event *event, struct error *error)
{
    bool nested[ROW_MAX_CELLS];
    size_t count = 0;
    if (!(event->members = arena_alloc(&input->arena, columns->count * sizeof *event->members)))
        return error_no_memory(error);
    for (const struct column *column = columns->all; column < columns->all + columns->count; column++) {
        if (column->value.kind == VALUE_UNKNOWN)
            continue;
        nested[count] = column->nested && column->kind == COLUMN_UNDECLARED;
        event->members[count++] = member_of(column->name, column->value);
    }
    event->member_count = (uint32_t)(columns->any_nested ? nest(event->members, nested, count, &input->arena) : count);
    return decoder_conform(&input->decoder, event, error) == DECODE_EVENT;
}

bool columns_make_event(struct columns *columns, struct input *input, const struct row *row,
                        struct input_record *record, struct error *error)
{
    struct event *event = &record->event;
    event->type = input->options.type;
    if (columns->type)
        event->type = text_trim(cell_text(&row->cells[columns->type - columns->all], &input->arena));
    if (!event->type.length)
        return error_set_code(error, REJECT_NO_TYPE, "the `type` cell is empty; fill it in, or give --type");
    columns_use_declaration(columns, catalog_find(input->options.catalog, event->type));
    for (size_t i = 0; i < columns->count; i++) {
        struct column *column = &columns->all[i];
        /* In a table that rules look up, NA is more likely Namibia. */
        bool is_text = input->options.table_key && column->kind == FIELD_STRING;
        if (i >= row->reach || (columns->type && column == columns->type) ||
            (is_text ? !row->cells[i].text.length : cell_is_missing(row->cells[i].text)))
            column->value = value_unknown();
        else if (!column_read_cell(columns, column, input, record->line, cell_text(&row->cells[i], &input->arena),
                                   error))
            return false;
    }
    return columns_gather_values(columns, input, event, error);
}
