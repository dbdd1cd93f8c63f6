#include "rdl/patterns.h"

#include "base/hyperscan/database.h"
#include "rdl/pattern_flags.h"

#include <stdlib.h>

struct passed {
    enum expr_op use;
    bool caseless;
    struct text text;
};

static bool is_same(const void *item, const void *key)
{
    const struct passed *a = item, *b = key;
    return a->use == b->use && a->caseless == b->caseless && text_equal(a->text, b->text);
}

static const char *advice_for(const char *fault)
{
    if (strstr(fault, "large") || strstr(fault, "limit"))
        return "Shorten it, or lower its counted repeats such as {200}";
    if (strstr(fault, "support"))
        return "Rewrite it, or test 'extract(...)', which takes PCRE2's whole syntax";
    return "Write \\ before a character that is meant literally";
}

static bool check_for_matches(const struct node *pattern, struct diagnostics *diagnostics)
{
    struct error fault;
    hs_database_t *database =
        database_compile_pattern(pattern->text.data, pattern_hyperscan_flags(pattern->variable), &fault);
    if (database) {
        hs_free_database(database);
        return true;
    }
    struct text why = text_of(fault.message);
    const char *advice = advice_for(why.data);
    why.length -= text_ends_with(why, TEXT("."));
    diagnostics_add(diagnostics, pattern->start, "'matches' cannot use this pattern: %.*s. %s", TEXT_ARGS(why), advice);
    return false;
}

static bool check_for_extract(const struct node *pattern, struct diagnostics *diagnostics)
{
    int fault;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern->text.data, pattern->text.length,
                                     pattern_pcre2_flags(pattern->variable), &fault, &offset, NULL);
    if (code) {
        pcre2_code_free(code);
        return true;
    }
    PCRE2_UCHAR why[200];
    pcre2_get_error_message(fault, why, sizeof why);
    return report(diagnostics, pattern->start, "extract() cannot use this pattern: %s at index %zu", (char *)why,
                  offset);
}

bool patterns_check(struct patterns *patterns, enum expr_op use, const struct node *pattern,
                    struct diagnostics *diagnostics)
{
    struct passed key = {use, pattern->variable, pattern->text};
    uint64_t hash = hash_text(key.text);
    if (table_find(&patterns->passed, hash, is_same, &key))
        return true;
    if (!(use == EXPR_MATCHES ? check_for_matches(pattern, diagnostics) : check_for_extract(pattern, diagnostics)))
        return false;
    struct passed *passed = malloc(sizeof *passed + key.text.length);
    if (!passed || !table_add(&patterns->passed, hash, passed)) {
        free(passed);
        return report_no_memory(diagnostics);
    }
    *passed = key;
    passed->text.data = memcpy(passed + 1, key.text.data, key.text.length);
    return true;
}

void patterns_free(struct patterns *patterns)
{
    struct passed *passed;
    TABLE_EACH (passed, &patterns->passed)
        free(passed);
    table_free(&patterns->passed);
}
