/* Rule files on this machine. Each function says what went wrong before it fails. */
#pragma once

#include "base/vector.h"
#include "rdl/rdl.h"

#include <jansson.h>

/* How a path is named in messages. */
const char *file_label(const char *path);

/* Reads all of a file, or of standard input for "-", up to the limit for a rule file. */
bool file_read(const char *path, struct buffer *content);

/* Whether the name ends in .rdl, in any case. */
bool is_rule_file(const char *path);

/* Files that are compiled as one set. A zeroed one is empty. */
struct rule_files {
    VECTOR(struct rdl_file) list; /* it owns their names and sources */
};

bool rule_files_add(struct rule_files *files, const char *path);
void rule_files_free(struct rule_files *files);

/* NULL when they cannot be read or have errors. */
struct rdl_unit *rule_files_compile(char *const *paths, size_t count);
struct rdl_unit *rule_file_compile(const char *path);
struct rdl_unit *rule_file_compile_source(const char *path, struct text source, const struct rdl_options *options);

/* Frees all of the unit but its declarations. The unit may be NULL. */
struct catalog *rule_file_take_catalog(struct rdl_unit *unit);
/* Says what is doubtful about the rules, and returns how many warnings there are. */
size_t rule_file_warn(const char *path, const struct rdl_unit *unit);

/* Here and below, `path` is for a message that names no file. */
void rule_file_say_error(const char *path, const struct rdl_diagnostic *diagnostic);
/* Shows the warnings in a server's answer. */
void rule_file_say_warnings(const char *path, const json_t *answer);
/* Shows the compile errors in a server's answer. False when it has none. */
bool rule_file_say_refusal(const char *path, const json_t *answer);
