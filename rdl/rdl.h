/* The RDL compiler: text to checked programs and declarations. */
#pragma once

#include "base/buffer.h"
#include "base/events/catalog.h"
#include "rdl/program.h"

struct rdl_diagnostic {
    uint32_t line, column; /* from 1; the column counts characters */
    char message[512];     /* says what to write, with a "did you mean" where a name is close */
    char excerpt[512];     /* the line, cut around the column and safe for a terminal; a newline; then the caret */
    const char *file;      /* its name, if it was given one */
};

struct rdl_rule {
    struct text name;
    struct text source; /* from `rule` to its last token; compiles by itself */
    uint32_t line, column;
    const struct program *program;
    const char *file; /* as in a diagnostic */
};

struct rdl_file {
    const char *name; /* for messages; may be NULL */
    struct text source;
};

struct rdl_options {
    const struct catalog *known; /* types declared earlier; may be NULL */
    bool replace_types;          /* whether a declaration may differ from the known one */
    bool only_declarations;      /* rules are passed over, and so are errors of syntax */
    bool without_warnings;       /* which is quicker */
    const char *conflict_advice; /* what to do about a declaration that differs; NULL for "use --replace" */
};

/* With any diagnostic, there are no rules, no catalog and no warnings. */
struct rdl_unit {
    struct catalog *catalog;  /* the known types and the file's. To keep it, take it and leave NULL */
    size_t declaration_count; /* written in the file, new or not */
    struct rdl_rule *rules;
    size_t rule_count;
    struct rdl_diagnostic *diagnostics; /* in the file's order; at most 20 */
    size_t diagnostic_count;
    struct rdl_diagnostic *warnings;     /* likewise, of rules that compile but cannot do what they seem to */
    size_t warning_count, warning_total; /* those that were kept, and all */
};

/* The unit borrows nothing. NULL only when out of memory. */
struct rdl_unit *rdl_compile(struct text source, const struct rdl_options *options);
/* The files are one set: each may use what another declares, and nothing runs on from one into the next. */
struct rdl_unit *rdl_compile_files(const struct rdl_file *files, size_t count, const struct rdl_options *options);
void rdl_unit_free(struct rdl_unit *unit);

/* Whether it is text in which a rule begins, well written or not. */
bool rdl_has_rule(struct text source);

#define RDL_MAX_WARNINGS_LISTED 100

struct rdl_warning {
    struct text rule, message;
    uint32_t line, column;
    const char *file;
};

struct rdl_warning_reader {
    void (*write_more)(struct buffer *out, const struct program *program); /* a line for each further warning */
    void (*take)(void *context, const struct rdl_warning *warning);
    void *context;
};

/* Gives the first warnings, rule by rule, and returns how many there are in all. */
size_t rdl_read_warnings(const struct rdl_unit *unit, const struct rdl_warning_reader *reader);

/* "FILE:LINE:COLUMN: error: MESSAGE", then the excerpt and a newline. `file` is for one that names none. */
void rdl_write_diagnostic(struct buffer *out, const char *file, const struct rdl_diagnostic *diagnostic);

/* RDL that compiles to this declaration. */
void rdl_write_declaration(struct buffer *out, const struct declaration *declaration);

/* RDL for an expression of `program`. */
void rdl_write_expr(struct buffer *out, const struct program *program, const struct expr *expr);

/* What follows `labels`, for an object of them. */
void rdl_write_labels(struct buffer *out, const struct value *labels);

/* A source of only spaces and comments compiles, but a user who gives one has made a mistake. */
#define RDL_EMPTY_MESSAGE "the rule file is empty; write a rule, as in: rule r onEvent T t getData *"

static inline bool rdl_unit_is_empty(const struct rdl_unit *unit)
{
    return !unit->rule_count && !unit->declaration_count;
}
