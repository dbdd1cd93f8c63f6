/* `trawlctl table ...`. */
#include "ctl/input/table_rows.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/feed.h"
#include "ctl/tool/listing.h"
#include "ctl/tool/rule_file.h"

#define TABLE_PATH "/v1/tables/{}"
#define ROWS_PATH TABLE_PATH "/rows"
#define MOST_ROWS_FOR_PEOPLE 1000

static void write_columns(struct buffer *out, const json_t *columns)
{
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        buffer_printf(out, "%s%.*s %.*s", i ? ", " : "", TEXT_ARGS(member_text(column, "name")),
                      TEXT_ARGS(member_text(column, "kind")));
    }
}

enum exit_status command_table_list(const struct arguments *arguments)
{
    static const struct listing_column columns[] = {
        {"NAME", "name"},
        {"ROWS", "rows"},
        {"MEMORY", "memory", write_bytes},
        {"COLUMNS", "columns", write_columns},
        {0},
    };
    return show_listing(client_ask(arguments, "GET", "/v1/tables", NULL), "tables", columns,
                        "no tables; a rule file declares them with `table`");
}

/* With a `key` parameter for each operand after the table's name. */
static const char *path_with_keys(struct buffer *path, const struct arguments *arguments)
{
    buffer_add_string(path, ROWS_PATH);
    for (size_t i = 1; i < arguments->operand_count; i++)
        url_add_parameter(path, "key", arguments->operands[i]);
    return buffer_string(path);
}

struct showing {
    json_t *rows; /* kept for a person */
    bool has_more;
};

static bool take_row(void *context, struct text line)
{
    struct showing *showing = context;
    if (output_wants_json()) {
        buffer_add_text(output_buffer(), line);
        output_end_line();
        return true;
    }
    showing->has_more = json_array_size(showing->rows) == MOST_ROWS_FOR_PEOPLE;
    return !showing->has_more &&
           (json_array_append_new(showing->rows, json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL)) == 0 ||
            client_refuse_line(line, "rows"));
}

static void write_cell(struct buffer *out, const json_t *value)
{
    if (json_is_boolean(value))
        buffer_add_string(out, json_is_true(value) ? "true" : "false");
    else
        write_scalar(out, value);
}

static void print_rows(json_t *rows)
{
    struct listing_column columns[GRID_MAX_COLUMNS + 1] = {0};
    size_t count = 0, hidden = 0;
    json_t *first = json_array_get(rows, 0);
    for (void *member = json_object_iter(first); member; member = json_object_iter_next(first, member)) {
        const char *name = json_object_iter_key(member);
        if (strcmp(name, TABLE_EXPIRES_MEMBER) == 0)
            continue;
        if (count < GRID_MAX_COLUMNS - 1)
            columns[count++] = (struct listing_column){name, name, write_cell};
        else
            hidden++;
    }
    columns[count] = (struct listing_column){"(expires)", TABLE_EXPIRES_MEMBER, .optional = true};
    print_listing(rows, columns, "no rows; add some with `trawlctl table load` or `trawlctl table put`");
    if (hidden)
        say("--json shows %" PRIu64 " more column%s", COUNTED(hidden));
}

enum exit_status command_table_show(const struct arguments *arguments)
{
    if (!option_integer(arguments, OPTION_LIMIT, 1, UINT64_MAX, &(uint64_t){0}))
        return STATUS_USAGE;
    SCOPED(buffer) path = {0};
    json_auto_t *rows = json_array();
    struct showing showing = {rows};
    struct request request = {"GET", path_with_keys(&path, arguments), .on_line = take_row, &showing};
    if (!client_stream(arguments, request, OPTION_BIT(LIMIT), NULL) && !showing.has_more)
        return STATUS_FAILED;
    if (!output_wants_json())
        print_rows(rows);
    if (showing.has_more)
        say("these are the first %d rows; --json shows all", MOST_ROWS_FOR_PEOPLE);
    return STATUS_OK;
}

static enum exit_status send_rows(const struct arguments *arguments, const char *method, struct text body,
                                  const char *type)
{
    SCOPED(answer) answer;
    if (!client_send(arguments, (struct request){method, ROWS_PATH, body, type}, OPTION_BIT(TTL), &answer))
        return status_of(say_error("%s", answer.failure.message));
    const json_t *warnings = json_object_get(answer.json, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            say_warning("%s", json_string_value(json_array_get(warnings, i)));
    if (!print_if_json(answer.json))
        output_printf("read %" PRIu64 " row%s; the table has %" PRIu64 "\n", COUNTED(member_count(answer.json, "read")),
                      member_count(answer.json, "rows"));
    return STATUS_OK;
}

/* The files are read here, where an error can name them, and go to the appliance as one edit. */
static bool read_files(const struct arguments *arguments, const struct input_options *options,
                       const struct declaration *table, size_t memory, struct buffer *edit)
{
    struct table_editor editor =
        table_edit_begin(edit, table->source.name, table_columns_of(table), TABLE_EDIT_REPLACES);
    struct error error;
    bool read = true;
    for (size_t i = 1; read && i < arguments->operand_count; i++)
        read = input_read_file_of_rows(arguments->operands[i], options,
                                       &(struct row_options){memory, .needs_text = true}, &editor, &error);
    if (!table_edit_end(&editor, &error) || !read)
        return say_error("%s; nothing was loaded", error.message);
    return edit->length <= TABLE_LOAD_MAX_BYTES ||
           say_error("the rows are over the limit of %zu MiB for one load; add the rest with `trawlctl table put`",
                     TABLE_LOAD_MAX_BYTES / MIB);
}

enum exit_status command_table_load(const struct arguments *arguments)
{
    struct input_options options;
    if (!feed_read_options(arguments, &options))
        return STATUS_USAGE;
    json_auto_t *described = client_ask(arguments, "GET", TABLE_PATH, NULL);
    if (!described)
        return STATUS_FAILED;
    struct rdl_unit *unit = rdl_compile(member_text(described, "source"), &(struct rdl_options){0});
    const struct declaration *table = unit ? catalog_find_table(unit->catalog, text_of(arguments->operands[0])) : NULL;
    SCOPED(buffer) edit = {0};
    bool read = table ? read_files(arguments, &options, table, member_count(described, "memory_limit"), &edit)
                      : say_error("cannot use the server's declaration of the table");
    if (unit)
        rdl_unit_free(unit);
    return read ? send_rows(arguments, "PUT", buffer_text(&edit), TABLE_EDIT_MEDIA_TYPE) : STATUS_FAILED;
}

enum exit_status command_table_clear(const struct arguments *arguments)
{
    return send_rows(arguments, "PUT", TEXT("[]"), "application/json");
}

enum exit_status command_table_put(const struct arguments *arguments)
{
    if (!option_duration(arguments, OPTION_TTL, &(nanos){0}))
        return STATUS_USAGE;
    SCOPED(buffer) rows = {0};
    for (size_t i = 1; i < arguments->operand_count; i++) {
        if (strcmp(arguments->operands[i], "-") != 0)
            buffer_printf(&rows, "%s\n", arguments->operands[i]);
        else if (!file_read("-", &rows))
            return STATUS_FAILED;
    }
    return rows.failed ? status_of(say_error("out of memory"))
                       : send_rows(arguments, "POST", buffer_text(&rows), "text/plain");
}

enum exit_status command_table_rm(const struct arguments *arguments)
{
    SCOPED(buffer) path = {0};
    json_auto_t *answer = client_ask(arguments, "DELETE", path_with_keys(&path, arguments), NULL);
    if (answer && !print_if_json(answer))
        output_printf("removed %" PRIu64 " row%s\n", COUNTED(member_count(answer, "removed")));
    return status_of(answer);
}

enum exit_status command_table_drop(const struct arguments *arguments)
{
    json_auto_t *answer = client_ask(arguments, "DELETE", TABLE_PATH, NULL);
    if (answer && !print_if_json(answer))
        output_printf("dropped the table\n");
    return status_of(answer);
}
