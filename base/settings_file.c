#include "base/settings_file.h"

#include "base/charset.h"
#include "base/utf8.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

bool settings_file_read(const char *path, struct buffer *out, struct error *error)
{
    char *room = malloc(SETTINGS_FILE_MAX_BYTES + 1);
    FILE *file = room ? fopen(path, "re") : NULL;
    size_t length = file ? fread(room, 1, SETTINGS_FILE_MAX_BYTES + 1, file) : 0, start = out->length;
    bool read = (file && !ferror(file)) || error_set(error, "cannot read %.200s: %s", path, strerror(errno));
    read = read && charset_decode((struct text){room, length}, NULL, out, error);
    if (file)
        fclose(file);
    free(room);
    const char *text = buffer_string(out);
    if (!read || out->failed)
        return read && error_no_memory(error);
    return (length <= SETTINGS_FILE_MAX_BYTES && !memchr(text + start, '\0', out->length - start)) ||
           error_set(error, "%.200s is not UTF-8 text of at most 1 MiB", path);
}

bool settings_file_each_line(const char *path, settings_line_fn *visit, void *context, struct error *error)
{
    struct buffer content = {0};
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
    buffer_free(&content);
    return going;
}
