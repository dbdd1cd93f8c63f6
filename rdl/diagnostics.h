/* Collects a compile's errors, or its warnings, in the file's order, whatever order they are found in. Positions are
 * byte offsets into the source until `diagnostics_locate`. */
#pragma once

#include "rdl/rdl.h"

#define DIAGNOSTICS_MAX 20

struct diagnostics {
    struct rdl_diagnostic items[DIAGNOSTICS_MAX];
    uint32_t offsets[DIAGNOSTICS_MAX];
    size_t count, total; /* kept, and reported */
    bool muted, out_of_memory;
};

void diagnostics_add(struct diagnostics *diagnostics, uint32_t offset, const char *format, ...) PRINTF_LIKE(3)
    __attribute__((cold));

/* False, so that a function can `return report(...)`. */
#define report(diagnostics, offset, ...) (diagnostics_add(diagnostics, offset, __VA_ARGS__), error_false())

static inline bool report_no_memory(struct diagnostics *diagnostics)
{
    diagnostics->out_of_memory = true;
    return false;
}

/* Whether nothing at or after `offset` could still be reported. */
static inline bool diagnostics_closed(const struct diagnostics *diagnostics, uint32_t offset)
{
    return diagnostics->out_of_memory ||
           (diagnostics->count == DIAGNOSTICS_MAX && offset >= diagnostics->offsets[DIAGNOSTICS_MAX - 1]);
}

/* Fills in each file, line, column and excerpt. `file_names` may be NULL. */
void diagnostics_locate(struct diagnostics *diagnostics, struct text source, char *const *file_names);

/* As much of the user's text as a message should quote. */
struct text diagnostics_clip(struct text text);
#define QUOTED(text) TEXT_ARGS(diagnostics_clip(text))

/* Turns rising offsets into lines and columns, reading the source once. A NUL ends each of its files. */
struct position {
    uint32_t offset, line, column, file;
};

#define POSITION_START ((struct position){0, 1, 1})

void position_advance(struct position *position, struct text source, uint32_t offset);
