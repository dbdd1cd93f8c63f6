#include "ctl/delta/query.h"

#include <stdio.h>

void bytes_add(struct budget *budget, byte_list *bytes, struct text text)
{
    if (!text.length)
        return;
    GROW(budget, bytes, text.length);
    memcpy(bytes->items + bytes->count, text.data, text.length);
    bytes->count += text.length;
    budget_spend(budget, 1 + text.length / 16);
}

void query_warn(struct delta *delta, const char *format, ...)
{
    struct error line; /* for its promise of printable text */
    char message[sizeof line.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error_format(&line, 0, "%s", message);
    bytes_add(&delta->budget, &delta->warnings, text_of(line.message));
    bytes_add(&delta->budget, &delta->warnings, TEXT("\n"));
}
