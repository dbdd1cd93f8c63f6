/* A program's messages to its operator. Any thread may write one, except a polling core. */
#pragma once

#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* A line on standard error, after the program's name. */
PRINTF_LIKE(1) static inline void log_line(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}
