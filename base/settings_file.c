#include "base/settings_file.h"

#include "base/charset.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/utf8.h"

#include <errno.h>
#include <stdlib.h>

bool settings_file_read(const char *path, struct buffer *out, struct error *error)
{
    SCOPED(buffer) bytes = {0};
    size_t start = out->length;
    bool read = file_read_all(path, SETTINGS_FILE_MAX_BYTES, &bytes)
                    ? charset_decode(buffer_text(&bytes), NULL, out, error)
                    : error_set(error, "cannot read %.200s: %s", path, strerror(errno));
    const char *text = buffer_string(out);
    if (!read || out->failed)
        return read && error_no_memory(error);
    return (bytes.length <= SETTINGS_FILE_MAX_BYTES && !memchr(text + start, '\0', out->length - start)) ||
           error_set(error, "%.200s is not UTF-8 text of at most 1 MiB", path);
}

bool settings_file_each_line(const char *path, settings_line_fn *visit, void *context, struct error *error)
{
    SCOPED(buffer) content = {0};
    bool going = settings_file_read(path, &content, error);
    const char *rest = buffer_string(&content);
    for (unsigned number = 1; going && *rest; number++) {
        size_t length = strcspn(rest, "\r\n");
        struct text line = text_trim((struct text){rest, length});
        rest += length;
        rest += *rest == '\r';
        rest += *rest == '\n';
        going = !line.length || line.data[0] == '#' ||
                (utf8_valid(line) ? visit(context, line, error)
                                  : error_set(error, "the line is not valid text; save the file as UTF-8"));
        if (!going)
            error_prefix(error, "%.200s:%u", path, number);
    }
    return going;
}

/* Takes off quotes, and a comment that follows. NULL when the quotes do not enclose all of it. */
static const char *unquote(char *text)
{
    bool quoted = *text == '"' || *text == '\'';
    char *end = quoted ? strchr(text + 1, *text) : text;
    if (!end)
        return NULL;
    if (quoted) {
        struct text after = text_trim(text_of(end + 1));
        *end = '\0';
        return !after.length || after.data[0] == '#' ? text + 1 : NULL;
    }
    while (*end && !(*end == '#' && (end == text || ascii_is_space(end[-1]))))
        end++;
    text[text_trim((struct text){text, (size_t)(end - text)}).length] = '\0';
    return text;
}

struct setting_visitor {
    setting_fn *visit;
    void *context;
};

static bool split_setting(void *context, struct text line, struct error *error)
{
    const struct setting_visitor *visitor = context;
    char *copy = strndup(line.data, line.length);
    if (!copy)
        return error_no_memory(error);
    char *name = copy + strspn(copy, " \t-"), *end = name + strcspn(name, " \t="), *rest = end + strspn(end, " \t");
    bool blank = !*name || *name == '#';
    const char *value = unquote(*rest == '=' ? rest + 1 + strspn(rest + 1, " \t") : rest);
    bool taken =
        blank || (value ? visitor->visit(visitor->context, (struct text){name, (size_t)(end - name)}, value, error)
                        : error_set(error, "the quotes must enclose the whole value"));
    free(copy);
    return taken;
}

bool settings_file_each_setting(const char *path, setting_fn *visit, void *context, struct error *error)
{
    return settings_file_each_line(path, split_setting, &(struct setting_visitor){visit, context}, error);
}
