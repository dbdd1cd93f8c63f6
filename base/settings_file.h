/* Small text files: trawld's configuration, tokens, headers and keys. No message from here quotes their contents. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define SETTINGS_FILE_MAX_BYTES MIB

/* Appends the whole file, which is UTF-8 unless a byte order mark says otherwise. A pipe will do. */
bool settings_file_read(const char *path, struct buffer *out, struct error *error);

/* Visits each line, trimmed, unless it is blank or starts with #. A failure is given the file's name and line. */
typedef bool settings_line_fn(void *context, struct text line, struct error *error);
bool settings_file_each_line(const char *path, settings_line_fn *visit, void *context, struct error *error);

/* The same for lines of `name = value`. The `=` and hyphens before the name are optional, the value may be in quotes or
 * missing, and a comment may follow. */
typedef bool setting_fn(void *context, struct text name, const char *value, struct error *error);
bool settings_file_each_setting(const char *path, setting_fn *visit, void *context, struct error *error);
