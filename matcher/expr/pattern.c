#include "matcher/expr/pattern.h"

#include "base/hash.h"
#include "base/hyperscan/database.h"

#include <stdlib.h>

static bool same_pattern(const void *item, const void *key)
{
    const struct pattern *a = item, *b = key;
    return a->caseless == b->caseless && a->extracts == b->extracts && text_equal(a->source, b->source);
}

bool pattern_set_admit(struct pattern_set *set, const hs_database_t *database, struct error *error)
{
    set->scratch_changed = true;
    return hs_alloc_scratch(database, &set->scratch) == HS_SUCCESS ||
           error_set(error, "Hyperscan cannot allocate its scratch space");
}

static bool compile_matcher(struct pattern_set *set, struct pattern *pattern, struct error *error)
{
    pattern->database =
        database_compile_pattern(pattern->source.data, pattern_hyperscan_flags(pattern->caseless), error);
    return pattern->database ? pattern_set_admit(set, pattern->database, error)
                             : error_wrap(error, "Hyperscan refuses /%.100s/", pattern->source.data);
}

static bool compile_extract(const struct pattern *pattern, uint32_t flags, struct compiled_extract *compiled,
                            struct error *error)
{
    int problem;
    PCRE2_SIZE offset;
    compiled->code = pcre2_compile((PCRE2_SPTR)pattern->source.data, pattern->source.length,
                                   pattern_pcre2_flags(pattern->caseless) | flags, &problem, &offset, NULL);
    if (!compiled->code) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(problem, reason, sizeof reason);
        return error_set(error, "PCRE2 refuses /%.100s/: %s", pattern->source.data, (const char *)reason);
    }
    size_t jit_size = 0;
    pcre2_jit_compile(compiled->code, PCRE2_JIT_COMPLETE);
    pcre2_pattern_info(compiled->code, PCRE2_INFO_JITSIZE, &jit_size);
    compiled->has_jit = jit_size > 0;
    return true;
}

static bool compile_extractor(struct pattern *pattern, struct error *error)
{
    if (!compile_extract(pattern, 0, &pattern->quick, error))
        return false;
    uint32_t groups = 0;
    pcre2_pattern_info(pattern->quick.code, PCRE2_INFO_CAPTURECOUNT, &groups);
    pattern->has_group = groups > 0;
    struct error too_large; /* callouts can take a long pattern past PCRE2's size */
    compile_extract(pattern, PCRE2_AUTO_CALLOUT, &pattern->counted, &too_large);
    return true;
}

static void pattern_free(struct pattern *pattern)
{
    hs_free_database(pattern->database);
    pcre2_code_free(pattern->quick.code);
    pcre2_code_free(pattern->counted.code);
    free(pattern);
}

struct pattern *pattern_acquire(struct pattern_set *set, struct text source, bool caseless, bool extracts,
                                struct error *error)
{
    struct pattern key = {.source = source, .caseless = caseless, .extracts = extracts, .references = 1};
    struct pattern *pattern = table_find(&set->patterns, hash_text(source), same_pattern, &key);
    if (pattern) {
        pattern->references++;
        return pattern;
    }
    pattern = calloc(1, sizeof *pattern + 2 * source.length + 1);
    if (!pattern) {
        error_no_memory(error);
        return NULL;
    }
    char *spelling = (char *)(pattern + 1), *literal = spelling + source.length + 1;
    *pattern = key;
    pattern->serial = ++set->serial;
    pattern->source.data = memcpy(spelling, source.data, source.length);
    struct text body = source;
    pattern->literal_is_caseless = pattern_take_options(&body) || caseless;
    pattern->literal = (struct text){literal, pattern_required_literal(body, &pattern->literal_is_caseless, literal)};
    if ((extracts ? compile_extractor(pattern, error) : compile_matcher(set, pattern, error)) &&
        (table_add(&set->patterns, hash_text(source), pattern) || error_no_memory(error)))
        return pattern;
    pattern_free(pattern);
    return NULL;
}

void pattern_release(struct pattern_set *set, struct pattern *pattern)
{
    if (--pattern->references)
        return;
    table_remove(&set->patterns, hash_text(pattern->source), pattern);
    pattern_free(pattern);
}

void pattern_set_free(struct pattern_set *set)
{
    table_free(&set->patterns);
    hs_free_scratch(set->scratch);
}
