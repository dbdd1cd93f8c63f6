#include "ctl/tool/rule_file.h"

#include "base/file.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "matcher/explain.h"

#include <errno.h>
#include <stdio.h>

#define MAX_WARNINGS_SHOWN 100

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

void rule_file_say_error(const char *path, const struct rdl_diagnostic *diagnostic)
{
    SCOPED(buffer) lines = {0}, printable = {0};
    rdl_write_diagnostic(&lines, file_label(path), diagnostic);
    write_printable_lines(&printable, text_trim(buffer_text(&lines)));
    say_verbatim(buffer_text(&printable));
}

void rule_file_say_warning(const char *path, uint32_t line, uint32_t column, struct text rule, struct text message)
{
    say("%s:%" PRIu32 ":%" PRIu32 ": warning: rule %.*s: %.*s", file_label(path), line, column, TEXT_ARGS(rule),
        TEXT_ARGS(message));
}

static bool looks_like_events(struct text source)
{
    source = text_trim(source);
    return text_starts_with(source, TEXT("{")) || text_starts_with(source, TEXT("["));
}

struct rdl_unit *rule_file_compile(const char *path)
{
    struct buffer source = {0};
    struct rdl_unit *unit = NULL;
    if (!file_read(path, &source))
        ;
    else if (looks_like_events(buffer_text(&source)))
        say("trawlctl: %s: this looks like JSON, where a file of RDL rules is expected", file_label(path));
    else if (!(unit = rdl_compile(buffer_text(&source), &(struct rdl_options){0})))
        say("trawlctl: %s: out of memory", file_label(path));
    buffer_free(&source);
    if (!unit || (!unit->diagnostic_count && !rdl_unit_is_empty(unit)))
        return unit;
    if (!unit->diagnostic_count)
        say("trawlctl: %s: " RDL_EMPTY_MESSAGE, file_label(path));
    for (size_t i = 0; i < unit->diagnostic_count; i++)
        rule_file_say_error(path, &unit->diagnostics[i]);
    rdl_unit_free(unit);
    return NULL;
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

size_t rule_file_warn(const char *path, const struct rdl_unit *unit)
{
    SCOPED(buffer) lines = {0};
    size_t count = 0;
    for (const struct rdl_rule *rule = unit->rules; rule < unit->rules + unit->rule_count; rule++) {
        buffer_clear(&lines);
        explain_warnings(&lines, rule->program);
        for (struct text rest = buffer_text(&lines); rest.length; count++) {
            struct text line = text_take_until(&rest, "\n");
            if (count < MAX_WARNINGS_SHOWN)
                rule_file_say_warning(path, rule->line, rule->column, rule->name, line);
        }
    }
    if (count > MAX_WARNINGS_SHOWN)
        say("%s: %" PRIu64 " more warning%s", file_label(path), COUNTED(count - MAX_WARNINGS_SHOWN));
    return count;
}

static void print_verdict(const char *path, const struct rdl_unit *unit, size_t warnings)
{
    struct buffer *out = output_buffer();
    if (output_wants_json()) {
        buffer_add_string(out, "{\"file\":");
        json_write_string(out, text_of(path));
        buffer_printf(out, ",\"rules\":%zu,\"types\":%zu,\"warnings\":%zu}\n", unit->rule_count,
                      unit->declaration_count, warnings);
        return;
    }
    utf8_write_printable(out, text_of(file_label(path)));
    buffer_printf(out, ": %" PRIu64 " rule%s and %" PRIu64 " declared type%s, with no errors\n",
                  COUNTED(unit->rule_count), COUNTED(unit->declaration_count));
}

enum exit_status command_check(const struct arguments *arguments)
{
    bool all_good = true;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const char *path = arguments->operands[i];
        struct rdl_unit *unit = rule_file_compile(path);
        all_good &= unit != NULL;
        if (!unit)
            continue;
        print_verdict(path, unit, rule_file_warn(path, unit));
        rdl_unit_free(unit);
    }
    return status_of(all_good);
}

bool rule_file_say_refusal(const char *path, const json_t *answer)
{
    const json_t *diagnostics = json_object_get(json_object_get(answer, "error"), "diagnostics");
    for (size_t i = 0; i < json_array_size(diagnostics); i++) {
        const json_t *sent = json_array_get(diagnostics, i);
        struct rdl_diagnostic diagnostic = {(uint32_t)member_count(sent, "line"),
                                            (uint32_t)member_count(sent, "column")};
        snprintf(diagnostic.message, sizeof diagnostic.message, "%s", member_text(sent, "message").data);
        snprintf(diagnostic.excerpt, sizeof diagnostic.excerpt, "%s", member_text(sent, "excerpt").data);
        rule_file_say_error(path, &diagnostic);
    }
    return json_array_size(diagnostics);
}
