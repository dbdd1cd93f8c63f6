/* A file's declarations, gathered first and then added to a catalog, parents before children. */
#pragma once

#include "base/table.h"
#include "rdl/diagnostics.h"
#include "rdl/syntax.h"

/* A zeroed one is empty. */
struct declarations {
    struct pending *first, *last;
    struct table by_name; /* the types, also by alias */
    struct table tables;
    size_t count;
};

/* Borrows the names. One that did not parse (`broken`) is kept so that its children do not report it missing. */
void declarations_add(struct declarations *declarations, const struct declaration_syntax *syntax, bool broken,
                      struct diagnostics *diagnostics);

/* The known types and these. NULL when any of them is wrong, since rules cannot then be checked against them. */
struct catalog *declarations_apply(struct declarations *declarations, const struct rdl_options *options,
                                   struct diagnostics *diagnostics);

static inline const char *declarations_conflict_advice(const struct rdl_options *options)
{
    return options->conflict_advice ? options->conflict_advice : "use --replace to change it";
}

/* Where the file names the type in declaring it, or 0. */
uint32_t declarations_start_of(const struct declarations *declarations, struct text name);

void declarations_free(struct declarations *declarations);
