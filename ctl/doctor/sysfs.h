/* Reads the kernel's small files under a root folder. What is missing or unreadable is empty. */
#pragma once

#include "base/buffer.h"

#include <glob.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Puts `separator` first unless the phrase is empty. */
void phrase_add(struct phrase *phrase, const char *separator, const char *format, ...) PRINTF_LIKE(3);

/* Each takes a path from the root, as a format. */
bool sysfs_exists(const char *root, const char *format, ...) PRINTF_LIKE(2);
FILE *sysfs_open(const char *root, const char *format, ...) PRINTF_LIKE(2);
/* The first line, trimmed. */
struct phrase sysfs_line(const char *root, const char *format, ...) PRINTF_LIKE(2);
/* Decimal or 0x; -1 when there is none. */
long sysfs_number(const char *root, const char *format, ...) PRINTF_LIKE(2);
/* The last part of where a symbolic link points. */
struct phrase sysfs_link(const char *root, const char *format, ...) PRINTF_LIKE(2);
/* A list such as "0-3,8". */
cpu_set_t sysfs_cpus(const char *root, const char *format, ...) PRINTF_LIKE(2);
/* The paths that match a pattern, in order. Free them with `globfree`. */
glob_t sysfs_list(const char *root, const char *format, ...) PRINTF_LIKE(2);
size_t sysfs_count(const char *root, const char *format, ...) PRINTF_LIKE(2);

static inline const char *listed_name(const glob_t *list, size_t index)
{
    return strrchr(list->gl_pathv[index], '/') + 1;
}
