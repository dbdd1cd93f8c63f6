/* Compiled patterns, shared by every rule that spells them alike. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/text.h"
#include "rdl/pattern_flags.h"

struct compiled_extract {
    pcre2_code *code;
    bool has_jit;
};

struct pattern {
    struct text source; /* ends in NUL */
    bool caseless;
    bool extracts;
    uint32_t references;
    hs_database_t *database; /* for `matches` */
    /* For `extract`: as written, and with a callout before each item unless that is too large. */
    struct compiled_extract quick, counted;
    bool has_group;
    uint64_t serial;     /* from 1, and never used again */
    struct text literal; /* every match holds this; may be empty */
    bool literal_is_caseless;
};

struct pattern_set {
    struct table patterns;
    hs_scratch_t *scratch; /* large enough for every database so far; cores scan with clones of it */
    bool scratch_changed;
    uint64_t serial;
};

/* Adds a reference. */
struct pattern *pattern_acquire(struct pattern_set *set, struct text source, bool caseless, bool extracts,
                                struct error *error);
void pattern_release(struct pattern_set *set, struct pattern *pattern);

/* Grows the scratch for a database that some core is going to scan. */
bool pattern_set_admit(struct pattern_set *set, const hs_database_t *database, struct error *error);
void pattern_set_free(struct pattern_set *set);

/* Takes options such as (?i) or (?si) off the start of a pattern, and says whether they make it ignore case. */
bool pattern_take_options(struct text *source);
/* The longest run of plain characters that any match must hold. `out` has room for `source.length` bytes.
 * `*caseless` says whether the pattern ignores case, and then whether the run does, for the letters of ASCII. */
size_t pattern_required_literal(struct text source, bool *caseless, char *out);
