/* A table's rows with no header, as blocklists are published: a key on each line, among comments. A line may also have
 * all of the table's columns, in the order of their declaration. Private to this folder. */
#pragma once

#include "ctl/input/reader.h"
#include "ctl/input/row.h"

#include <inttypes.h>

#define KEY_LIST_DELIMITERS ",;\t|"

extern const struct format_reader key_list_reader;

/* For a line that has been trimmed. */
static inline bool key_list_ignores(struct text line)
{
    return !line.length || line_is_comment(line) || line.data[0] == ';';
}
