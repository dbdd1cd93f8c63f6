#include "ctl/delta/query.h"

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
    struct buffer words = LOCAL_BUFFER(4 * KIB);
    BUFFER_ADD_ARGUMENTS(&words, format);
    struct error line; /* for its promise of printable text */
    error_format(&line, 0, "%s", buffer_string(&words));
    bytes_add(&delta->budget, &delta->warnings, text_of(line.message));
    bytes_add(&delta->budget, &delta->warnings, TEXT("\n"));
}
