#include "ctl/tool/rule_file.h"

#include "base/file.h"
#include "base/utf8.h"
#include "client/api.h"
#include "ctl/tool/output.h"
#include "matcher/explain/explain.h"

#include <errno.h>
#include <stdio.h>

const char *file_label(const char *path)
{
    return strcmp(path, "-") == 0 ? "<stdin>" : path;
}

bool file_read(const char *path, struct buffer *content)
{
    if (!file_read_all(strcmp(path, "-") == 0 ? NULL : path, RULE_FILE_MAX_BYTES, content))
        return say_error("%s: cannot be opened: %s", file_label(path), strerror(errno));
    return content->length <= RULE_FILE_MAX_BYTES ||
           say_error("%s: is over the limit of 256 MiB; split it", file_label(path));
}

bool is_rule_file(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && text_equal_caseless(text_of(dot), TEXT(".rdl"));
}

bool rule_files_add(struct rule_files *files, const char *path)
{
    SCOPED(buffer) source = {0};
    if (!file_read(path, &source))
        return false;
    SCOPED(buffer) name = {0};
    utf8_write_printable(&name, text_of(file_label(path)));
    buffer_string(&name);
    buffer_string(&source);
    if (name.failed || source.failed || !VECTOR_ADD(&files->list, (struct rdl_file){name.data, buffer_text(&source)}))
        return say_error("out of memory");
    name = source = (struct buffer){0};
    return true;
}

void rule_files_free(struct rule_files *files)
{
    for (size_t i = 0; i < files->list.count; i++) {
        free((char *)files->list.items[i].name);
        free((char *)files->list.items[i].source.data);
    }
    free(files->list.items);
}

void rule_file_say_error(const char *path, const struct rdl_diagnostic *diagnostic)
{
    SCOPED(buffer) lines = {0}, printable = {0};
    rdl_write_diagnostic(&lines, file_label(path), diagnostic);
    write_printable_lines(&printable, text_trim(buffer_text(&lines)));
    say_verbatim(buffer_text(&printable));
}

static void say_rule_warning(const char *path, const struct rdl_warning *warning)
{
    say("%s:%" PRIu32 ":%" PRIu32 ": warning: rule %.*s: %.*s", warning->file ? warning->file : file_label(path),
        warning->line, warning->column, TEXT_ARGS(warning->rule), TEXT_ARGS(warning->message));
}

static void say_more_warnings(const char *path, uint64_t count, uint64_t said)
{
    if (count > said)
        say("%s: %" PRIu64 " more warning%s", file_label(path), COUNTED(count - said));
}

static bool looks_like_events(struct text source)
{
    source = text_trim(source);
    return text_starts_with(source, TEXT("{")) || text_starts_with(source, TEXT("["));
}

static struct rdl_unit *compile(const char *path, const struct rdl_file *files, size_t count,
                                const struct rdl_options *options)
{
    for (size_t i = 0; i < count; i++) {
        if (looks_like_events(files[i].source)) {
            say("trawlctl: %s: this looks like JSON, where a file of RDL rules is expected",
                files[i].name ? files[i].name : file_label(path));
            return NULL;
        }
    }
    struct rdl_unit *unit = rdl_compile_files(files, count, options);
    if (!unit)
        say("trawlctl: %s: out of memory", file_label(path));
    if (!unit || (!unit->diagnostic_count && !rdl_unit_is_empty(unit)))
        return unit;
    if (!unit->diagnostic_count)
        say("trawlctl: %s: " RDL_EMPTY_MESSAGE, file_label(path));
    for (size_t i = 0; i < unit->diagnostic_count; i++)
        rule_file_say_error(path, &unit->diagnostics[i]);
    rdl_unit_free(unit);
    return NULL;
}

struct rdl_unit *rule_file_compile_source(const char *path, struct text source, const struct rdl_options *options)
{
    return compile(path, &(struct rdl_file){NULL, source}, 1, options);
}

struct rdl_unit *rule_files_compile(char *const *paths, size_t count)
{
    SCOPED(rule_files) files = {0};
    for (size_t i = 0; i < count; i++)
        if (!rule_files_add(&files, paths[i]))
            return NULL;
    return compile(paths[0], files.list.items, files.list.count, NULL);
}

struct rdl_unit *rule_file_compile(const char *path)
{
    SCOPED(buffer) source = {0};
    return file_read(path, &source) ? rule_file_compile_source(path, buffer_text(&source), NULL) : NULL;
}

struct catalog *rule_file_take_catalog(struct rdl_unit *unit)
{
    if (!unit)
        return NULL;
    struct catalog *catalog = unit->catalog;
    unit->catalog = NULL;
    rdl_unit_free(unit);
    return catalog;
}

struct warned_file {
    const char *path;
    size_t said;
};

static void say_one_warning(void *context, const struct rdl_warning *warning)
{
    struct warned_file *file = context;
    say_rule_warning(file->path, warning);
    file->said++;
}

size_t rule_file_warn(const char *path, const struct rdl_unit *unit)
{
    struct warned_file file = {path};
    size_t count = rdl_read_warnings(unit, &(struct rdl_warning_reader){explain_warnings, say_one_warning, &file});
    say_more_warnings(path, count, file.said);
    return count;
}

static struct rdl_diagnostic read_diagnostic(const json_t *sent)
{
    struct rdl_diagnostic diagnostic = {(uint32_t)member_count(sent, "line"), (uint32_t)member_count(sent, "column")};
    snprintf(diagnostic.message, sizeof diagnostic.message, "%s", member_text(sent, "message").data);
    snprintf(diagnostic.excerpt, sizeof diagnostic.excerpt, "%s", member_text(sent, "excerpt").data);
    diagnostic.file = json_string_value(json_object_get(sent, "file"));
    return diagnostic;
}

void rule_file_say_warnings(const char *path, const json_t *answer)
{
    const json_t *warnings = json_object_get(answer, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *sent = json_array_get(warnings, i);
        struct rdl_diagnostic place = read_diagnostic(sent);
        say_rule_warning(path, &(struct rdl_warning){member_text(sent, "rule"), member_text(sent, "message"),
                                                     place.line, place.column, place.file});
    }
    say_more_warnings(path, member_count(answer, "warning_count"), json_array_size(warnings));
}

bool rule_file_say_refusal(const char *path, const json_t *answer)
{
    const json_t *diagnostics = json_object_get(json_object_get(answer, "error"), "diagnostics");
    for (size_t i = 0; i < json_array_size(diagnostics); i++) {
        struct rdl_diagnostic diagnostic = read_diagnostic(json_array_get(diagnostics, i));
        rule_file_say_error(path, &diagnostic);
    }
    return json_array_size(diagnostics);
}
