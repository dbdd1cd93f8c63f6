#include "rdl/diagnostics.h"

#include "base/scope.h"
#include "base/utf8.h"

#include <stdio.h>

#define CLIP_BYTES 80
#define EXCERPT_BYTES_BEFORE 110
#define EXCERPT_BYTES_AFTER 70

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

struct text diagnostics_clip(struct text text)
{
    size_t length = LESSER(text.length, CLIP_BYTES);
    while (length && length < text.length && is_continuation(text.data[length]))
        length--;
    const char *newline = length ? memchr(text.data, '\n', length) : NULL;
    return (struct text){text.data, newline ? (size_t)(newline - text.data) : length};
}

void diagnostics_add(struct diagnostics *diagnostics, uint32_t offset, const char *format, ...)
{
    diagnostics->total++;
    if (diagnostics->muted || diagnostics_closed(diagnostics, offset))
        return;
    struct buffer message = {0};
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    error_format(&error, 0, "%s", buffer_string(&message));
    diagnostics->out_of_memory |= message.failed;
    buffer_free(&message);

    if (diagnostics->count < DIAGNOSTICS_MAX)
        diagnostics->count++;
    size_t at = diagnostics->count - 1;
    for (; at && diagnostics->offsets[at - 1] > offset; at--) {
        diagnostics->offsets[at] = diagnostics->offsets[at - 1];
        diagnostics->items[at] = diagnostics->items[at - 1];
    }
    diagnostics->offsets[at] = offset;
    snprintf(diagnostics->items[at].message, sizeof diagnostics->items[at].message, "%s", error.message);
}

void position_advance(struct position *position, struct text source, uint32_t offset)
{
    const char *at = source.data + position->offset, *end = source.data + offset;
    for (const char *nul; (nul = memchr(at, '\0', (size_t)(end - at))); at = nul + 1)
        *position = (struct position){0, 1, 1, position->file + 1};
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1) {
        position->line++;
        position->column = 1;
    }
    for (; at < end; at++)
        position->column += !is_continuation(*at);
    position->offset = offset;
}

/* The cells that a terminal gives the character. wcwidth() would depend on the locale. */
static unsigned display_width(uint32_t point)
{
    static const uint32_t wide[][2] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},  {0xf900, 0xfaff},
                                       {0xff01, 0xff60}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};
    for (size_t i = 0; i < COUNT_OF(wide); i++)
        if (point >= wide[i][0] && point <= wide[i][1])
            return 2;
    return point < 0x300 || point > 0x36f;
}

/* Never writes more bytes than it reads. Returns the width written. */
static unsigned write_shown(struct buffer *out, struct text text)
{
    unsigned width = 0;
    while (text.length) {
        uint32_t point = 0;
        size_t length = utf8_decode(text, &point);
        if (length && !utf8_is_control(point))
            buffer_add(out, text.data, length);
        else
            buffer_add_char(out, point == '\t' ? ' ' : '?');
        width += display_width(point);
        length = GREATER(length, 1);
        text = (struct text){text.data + length, text.length - length};
    }
    return width;
}

static bool ends_line(char byte)
{
    return byte == '\n' || !byte;
}

static void write_excerpt(struct buffer *out, struct text source, size_t offset)
{
    size_t start = offset, end = offset;
    while (start && !ends_line(source.data[start - 1]) && offset - start < EXCERPT_BYTES_BEFORE)
        start--;
    while (end < source.length && !ends_line(source.data[end]) && end - offset < EXCERPT_BYTES_AFTER)
        end++;
    bool cut_before = start && !ends_line(source.data[start - 1]);
    bool cut_after = end < source.length && !ends_line(source.data[end]);
    while (cut_before && start < offset && is_continuation(source.data[start]))
        start++;
    while (cut_after && end > offset && is_continuation(source.data[end]))
        end--;

    unsigned indent = write_shown(out, cut_before ? TEXT("...") : TEXT(""));
    indent += write_shown(out, (struct text){source.data + start, offset - start});
    write_shown(out, (struct text){source.data + offset, end - offset});
    buffer_printf(out, "%s\n%*s^", cut_after ? "..." : "", (int)indent, "");
}

void diagnostics_locate(struct diagnostics *diagnostics, struct text source, char *const *file_names)
{
    struct position position = POSITION_START;
    for (size_t i = 0; i < diagnostics->count; i++) {
        struct rdl_diagnostic *diagnostic = &diagnostics->items[i];
        position_advance(&position, source, diagnostics->offsets[i]);
        diagnostic->file = file_names ? file_names[position.file] : NULL;
        diagnostic->line = position.line;
        diagnostic->column = position.column;
        struct buffer excerpt = buffer_fixed(diagnostic->excerpt, sizeof diagnostic->excerpt);
        write_excerpt(&excerpt, source, position.offset);
    }
}

void rdl_write_diagnostic(struct buffer *out, const char *file, const struct rdl_diagnostic *diagnostic)
{
    utf8_write_printable(out, text_of(diagnostic->file ? diagnostic->file : file));
    buffer_printf(out, ":%u:%u: error: %s\n%s\n", diagnostic->line, diagnostic->column, diagnostic->message,
                  diagnostic->excerpt);
}

/* For a warning that is not of any rule before this one. */
static bool is_of_rule(const struct rdl_diagnostic *warning, const struct rdl_rule *rule)
{
    const struct rdl_rule *next = rule + 1;
    if (warning->file != rule->file || warning->file != next->file)
        return warning->file == rule->file;
    return warning->line < next->line || (warning->line == next->line && warning->column < next->column);
}

size_t rdl_read_warnings(const struct rdl_unit *unit, const struct rdl_warning_reader *reader)
{
    SCOPED(buffer) lines = {0};
    size_t count = 0;
    const struct rdl_diagnostic *own = unit->warnings;
    for (size_t i = 0; i < unit->rule_count; i++) {
        const struct rdl_rule *rule = &unit->rules[i];
        buffer_clear(&lines);
        reader->write_more(&lines, rule->program);
        for (struct text rest = buffer_text(&lines); rest.length;) {
            struct rdl_warning warning = {rule->name, text_take_until(&rest, "\n"), rule->line, rule->column,
                                          rule->file};
            if (count++ < RDL_MAX_WARNINGS_LISTED)
                reader->take(reader->context, &warning);
        }
        for (; own < unit->warnings + unit->warning_count && (i + 1 == unit->rule_count || is_of_rule(own, rule));
             own++)
            if (count++ < RDL_MAX_WARNINGS_LISTED)
                reader->take(reader->context, &(struct rdl_warning){rule->name, text_of(own->message), own->line,
                                                                    own->column, own->file});
    }
    return count + unit->warning_total - unit->warning_count;
}
