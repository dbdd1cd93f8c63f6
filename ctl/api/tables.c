/* Listing tables, and reading and changing their rows. */
#include "base/alloc.h"
#include "base/number.h"
#include "base/scope.h"
#include "codec/json.h"
#include "ctl/api/internal.h"
#include "ctl/input/table_rows.h"
#include "ctl/registry/change.h"

/* In a cluster, a change fails when another node's comes first. */
#define MOST_ATTEMPTS 100
#define MOST_WARNINGS 20

/* ---- Declarations ---- */

static json_t *table_json(struct tables *tables, const struct declaration *table)
{
    json_t *columns = json_array();
    for (uint32_t i = 0; i < table->field_count; i++) {
        bool is_network = !i && table->source.table == TABLE_NETWORK;
        json_array_append_new(columns, json_pack("{s:o,s:s}", "name", json_text(table->fields[i].name), "kind",
                                                 is_network ? "network" : field_kind_name(table->fields[i].kind)));
    }
    SCOPED(buffer) source = {0};
    rdl_write_declaration(&source, table);
    HOLD_LOCK(&tables->lock);
    const struct live_table *live = tables_find(tables, table->source.name);
    struct table_version version = live ? live->version : (struct table_version){0};
    size_t others = tables_memory(tables, live), memory = table_version_memory(&version);
    size_t limit = GREATER(tables->memory_limit - LESSER(others, tables->memory_limit), memory);
    return json_pack("{s:o,s:o,s:I,s:I,s:I,s:o}", "name", json_text(table->source.name), "columns", columns, "rows",
                     (json_int_t)version.rows, "memory", (json_int_t)memory, "memory_limit", (json_int_t)limit,
                     "source", json_text(text_trim(buffer_text(&source))));
}

bool route_list_tables(struct request *request, struct error *error)
{
    struct registry *registry = registry_of(request);
    json_t *tables = json_array();
    HOLD_READ_LOCK(&registry->state);
    for (size_t i = 0; i < catalog_count(registry->catalog); i++) {
        const struct declaration *first = catalog_at(registry->catalog, i);
        if (first->source.table && first->version == 1 && first->current->source.table != TABLE_DROPPED)
            json_array_append_new(tables, table_json(registry->tables, first->current));
    }
    return respond_json(request, 200, json_pack("{s:o}", "tables", tables), error);
}

bool route_show_table(struct request *request, struct error *error)
{
    struct registry *registry = registry_of(request);
    HOLD_READ_LOCK(&registry->state);
    const struct declaration *table = catalog_find_table(registry->catalog, request->name);
    return table ? respond_json(request, 200, table_json(registry->tables, table), error)
                 : failure_no_table(request->name, error);
}

bool route_drop_table(struct request *request, struct error *error)
{
    struct change change;
    change_begin(&change, registry_of(request));
    bool dropped = change_drop_table(&change, request->name, error) && change_commit(&change, error);
    change_end(&change);
    return dropped && respond_removed(request, 1, error);
}

/* The table that the path names, as it is declared just now. */
struct target {
    struct catalog *copy;
    struct table_columns columns;
};

static void target_free(struct target *target)
{
    catalog_free(target->copy);
}

static bool find_target(const struct request *request, struct target *target, struct error *error)
{
    struct registry *registry = registry_of(request);
    HOLD_READ_LOCK(&registry->state);
    const struct declaration *table = catalog_find_table(registry->catalog, request->name);
    if (!table)
        return failure_no_table(request->name, error);
    if (!(target->copy = catalog_copy(NULL, error)) || !catalog_declare(target->copy, &table->source, error))
        return false;
    target->columns = table_columns_of(catalog_at(target->copy, 0));
    return true;
}

static bool as_bad_request(struct error *error)
{
    error->code = error->code == ROWS_OVER_BUDGET ? FAILURE_TOO_LARGE : FAILURE_BAD_REQUEST;
    return false;
}

static bool parse_key(const struct table_columns *columns, struct text text, struct key_room *room, struct text *key,
                      struct error *error)
{
    struct value value = value_string(text), number;
    enum field_kind kind = columns->fields[0].kind;
    if (kind == FIELD_BOOL && text_is_among(text, "true false"))
        value = value_bool(text.data[0] == 't');
    else if (kind != FIELD_STRING && number_parse(text, &number))
        value = number;
    return table_key_of(columns, &value, room, key) || table_refuse_key(columns, &value, error) ||
           as_bad_request(error);
}

static bool refuse_missing_row(const struct request *request, struct error *error)
{
    return error_set_code(error, FAILURE_NOT_FOUND, "the table '%.*s' has no row for '%.*s'", BRIEFLY(request->name),
                          BRIEFLY(request_query(request, "key")));
}

/* ---- Reading rows ---- */

static void write_row(struct buffer *out, const struct table_columns *columns, const struct table_row *row)
{
    struct member members[TABLE_MAX_COLUMNS + 1];
    char network[NETWORK_TEXT_BYTES], time[64];
    struct buffer expires = buffer_fixed(time, sizeof time);
    table_row_members(columns, row, members, network);
    if (row->expires)
        timestamp_write(&expires, row->expires);
    members[columns->count] = member_of(TEXT(TABLE_EXPIRES_MEMBER), value_string(buffer_text(&expires)));
    struct value object = value_object(members, columns->count + (row->expires != 0));
    json_write_value(out, &object);
    buffer_add_char(out, '\n');
}

struct listing {
    struct stream stream;
    struct table_version version;
    uint64_t position, left;
};

static bool fill_listing(struct stream *stream, struct buffer *out)
{
    struct listing *listing = CONTAINER_OF(stream, struct listing, stream);
    struct table_state table = table_latest(&listing->version);
    for (struct table_row row; out->length < STREAM_PART_BYTES && !out->failed; listing->left--) {
        if (!listing->left || !table_next_row(&table, &listing->position, &row))
            return false;
        write_row(out, table.columns, &row);
    }
    return true;
}

static void free_listing(struct stream *stream)
{
    struct listing *listing = CONTAINER_OF(stream, struct listing, stream);
    table_release(&listing->version);
    free(listing);
}

/* An address finds what a rule would. A network finds only its own row. */
static bool respond_row(struct request *request, const struct target *target, struct text text, struct error *error)
{
    struct table_probe probe = {.key = value_string(text)};
    struct text key;
    if (!parse_key(&target->columns, text, &probe.room, &key, error))
        return false;
    struct table_version version = tables_latest(registry_of(request)->tables, request->name);
    probe.table = table_latest(&version);
    if (target->columns.key == TABLE_NETWORK && !text_contains(text, "/"))
        table_look_up(&probe, 1);
    else
        probe.found = table_get(&probe.table, key, &probe.row);
    SCOPED(buffer) line = {0};
    if (probe.found)
        write_row(&line, probe.table.columns, &probe.row);
    table_release(&version);
    return probe.found ? respond_bytes(request, 200, JSON_LINES_TYPE, &line, error)
                       : refuse_missing_row(request, error);
}

bool route_show_rows(struct request *request, struct error *error)
{
    SCOPED(target) target = {0};
    uint64_t limit = UINT64_MAX;
    if (!find_target(request, &target, error) || !request_count(request, "limit", &limit, error))
        return false;
    if (request_query(request, "key").data)
        return respond_row(request, &target, request_query(request, "key"), error);
    struct listing *listing = NEW(struct listing, error, {fill_listing, free_listing},
                                  tables_latest(registry_of(request)->tables, request->name), .left = limit);
    return listing && respond_stream(request, JSON_LINES_TYPE, &listing->stream, error);
}

/* ---- Changing rows ---- */

struct outcome {
    uint64_t before, after; /* rows */
};

static uint64_t count_rows(const struct registry *registry, struct text name)
{
    const struct live_table *table = tables_find(registry->tables, name);
    return table ? table->version.rows : 0;
}

static bool commit_edit(struct registry *registry, const struct table_edit *edit, struct outcome *outcome,
                        struct error *error)
{
    for (int attempt = 1;; attempt++) {
        struct change change;
        change_begin(&change, registry);
        outcome->before = count_rows(registry, edit->name);
        bool made = change_edit_table(&change, edit, error) && change_commit(&change, error);
        outcome->after = count_rows(registry, edit->name);
        change_end(&change);
        if (made || error->code != FAILURE_RACED || attempt == MOST_ATTEMPTS)
            return made;
    }
}

static void add_warning(void *warnings, const char *message)
{
    if (json_array_size(warnings) < MOST_WARNINGS)
        json_array_append_new(warnings, json_string(message));
}

static bool read_body(const struct request *request, struct row_options options, struct buffer *bytes, json_t *warnings,
                      struct error *error)
{
    SCOPED(target) target = {0};
    if (!find_target(request, &target, error))
        return false;
    struct input *input = input_open_memory("rows", request->body,
                                            &(struct input_options){.context = warnings, .note = add_warning}, error);
    if (!input)
        return false;
    options.memory = registry_of(request)->tables->memory_limit;
    options.is_plain = true;
    struct table_editor editor =
        table_edit_begin(bytes, request->name, target.columns, options.is_typed ? 0 : TABLE_EDIT_REPLACES);
    bool read = input_read_rows(input, &options, &editor, error) || as_bad_request(error);
    input_close(input);
    return table_edit_end(&editor, error) && read;
}

static bool respond_edited(struct request *request, const struct table_edit *edit, json_t *warnings,
                           struct error *error)
{
    struct outcome outcome;
    return commit_edit(registry_of(request), edit, &outcome, error) &&
           respond_json(request, 200,
                        json_pack("{s:I,s:I,s:O}", "read", (json_int_t)edit->row_count, "rows",
                                  (json_int_t)outcome.after, "warnings", warnings),
                        error);
}

bool route_load_rows(struct request *request, struct error *error)
{
    SCOPED(buffer) bytes = {0};
    json_auto_t *warnings = json_array();
    bool is_edit = request_type_is(request, TABLE_EDIT_MEDIA_TYPE);
    if (!is_edit && !read_body(request, (struct row_options){.needs_text = true}, &bytes, warnings, error))
        return false;
    struct text rest = is_edit ? request->body : buffer_text(&bytes);
    struct table_edit edit;
    if (!table_edit_read(&rest, &edit, error) || (is_edit && !table_edit_check_rows(&edit, error)))
        return as_bad_request(error);
    if (rest.length || !(edit.flags & TABLE_EDIT_REPLACES) || !text_equal(edit.name, request->name))
        return error_set_code(error, FAILURE_BAD_REQUEST, "the body must be one edit that replaces this table's rows");
    return respond_edited(request, &edit, warnings, error);
}

bool route_put_rows(struct request *request, struct error *error)
{
    struct text ttl = request_query(request, "ttl");
    nanos lifetime = 0;
    if (ttl.data && (!duration_parse(ttl, &lifetime) || lifetime <= 0))
        return error_set_code(error, FAILURE_BAD_REQUEST, "ttl must be a duration above 0, such as 15m, not '%.*s'",
                              BRIEFLY(ttl));
    SCOPED(buffer) bytes = {0};
    json_auto_t *warnings = json_array();
    struct row_options options = {.expires = lifetime ? nanos_add(clock_wall(), lifetime) : 0, .is_typed = true};
    struct table_edit edit;
    if (!read_body(request, options, &bytes, warnings, error) ||
        !table_edit_read(&(struct text){bytes.data, bytes.length}, &edit, error))
        return false;
    if (!edit.row_count)
        return error_set_code(error, FAILURE_BAD_REQUEST, "there is no row to put; write one such as {\"%.*s\": ...}",
                              BRIEFLY(edit.fields[0].name));
    return respond_edited(request, &edit, warnings, error);
}

bool route_remove_rows(struct request *request, struct error *error)
{
    SCOPED(target) target = {0};
    if (!find_target(request, &target, error))
        return false;
    if (!request_query(request, "key").data)
        return error_set_code(error, FAILURE_BAD_REQUEST, "give the key of each row to remove; to remove all, PUT []");
    SCOPED(buffer) bytes = {0};
    struct table_editor editor = table_edit_begin(&bytes, request->name, target.columns, 0);
    struct text text;
    bool valid = true;
    for (size_t position = 0; valid && request_next(request, "key", &position, &text);) {
        struct key_room room;
        struct table_row row = {.removed = true};
        if ((valid = parse_key(&target.columns, text, &room, &row.key, error)))
            table_edit_add_row(&editor, &row);
    }
    struct table_edit edit;
    struct outcome outcome;
    if (!table_edit_end(&editor, error) || !valid ||
        !table_edit_read(&(struct text){bytes.data, bytes.length}, &edit, error) ||
        !commit_edit(registry_of(request), &edit, &outcome, error))
        return false;
    return outcome.after < outcome.before ? respond_removed(request, outcome.before - outcome.after, error)
                                          : refuse_missing_row(request, error);
}
