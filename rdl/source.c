#include "rdl/source.h"

#include "base/charset.h"
#include "base/utf8.h"

static void unify_line_ends(struct buffer *text, size_t start)
{
    const char *first = text->length > start ? memchr(text->data + start, '\r', text->length - start) : NULL;
    if (!first)
        return;
    size_t kept = (size_t)(first - text->data);
    for (size_t at = kept; at < text->length; at++) {
        char c = text->data[at];
        if (c == '\r' && at + 1 < text->length && text->data[at + 1] == '\n')
            continue;
        text->data[kept++] = c == '\r' ? '\n' : c;
    }
    text->length = kept;
}

static bool check_text(struct text all, size_t start, const char *charset, struct diagnostics *diagnostics)
{
    struct text text = text_after(all, start);
    size_t valid = utf8_valid_length(text), before_nul = strlen(text.data);
    if (before_nul < valid)
        return report(diagnostics, (uint32_t)(start + before_nul),
                      "a NUL byte: the file is binary, or UTF-16 with no byte order mark; save it as UTF-8");
    if (valid < text.length && strcmp(charset, "UTF-8") != 0)
        return report(diagnostics, (uint32_t)(start + valid), "the %s text is damaged here; save the file as UTF-8",
                      charset);
    if (valid < text.length)
        return report(diagnostics, (uint32_t)(start + valid),
                      "byte 0x%02x is not valid UTF-8: the file may be in Latin-1 or a Windows code page; save it as "
                      "UTF-8",
                      (unsigned char)text.data[valid]);
    return true;
}

bool source_normalize(struct text file, struct buffer *out, struct diagnostics *diagnostics)
{
    size_t start = out->length;
    bool too_large = start + file.length > RULE_FILE_MAX_BYTES;
    const char *charset = charset_choose(&(struct text){file.data, file.length}, NULL);
    out->failed |= !too_large && !charset_decode(file, NULL, out, &(struct error){0});
    unify_line_ends(out, start);
    buffer_string(out);

    if (out->failed)
        return report_no_memory(diagnostics);
    if (too_large)
        return report(diagnostics, (uint32_t)start,
                      start ? "with this file, they come to more than the limit of %zu MiB"
                            : "the file is larger than the limit of %zu MiB; split it",
                      RULE_FILE_MAX_BYTES / MIB);
    return check_text(buffer_text(out), start, charset, diagnostics);
}
