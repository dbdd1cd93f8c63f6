#include "matcher/expr/extract.h"

#include <stdlib.h>

#define STACK_BYTES MIB
#define QUICK_LENGTH 512
#define QUICK_STEPS 8192 /* shared out among the places in the text */
#define QUICK_BYTES_PER_WORK 32
#define STEPS_PER_WORK 4
#define BYTES_PER_STEP 8 /* of text that one item runs over */
#define MEMOS 16
#define MEMO_LENGTH (4 * KIB)

struct outcome {
    size_t start, end; /* `start` is PCRE2_UNSET when nothing was found */
    uint64_t work;
    bool finished;
};

/* The last counted run of a pattern, since many rules may ask the same of one event. */
struct memo {
    uint64_t pattern;
    struct outcome outcome;
    uint64_t most_work;
    size_t length;
    char text[MEMO_LENGTH];
};

struct extractor {
    pcre2_match_data *match;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    uint64_t steps, most_steps;
    size_t position;
    struct memo memos[MEMOS];
};

static int count_step(pcre2_callout_block *callout, void *context)
{
    struct extractor *extractor = context;
    size_t from = extractor->position, to = extractor->position = callout->current_position;
    extractor->steps += 1 + (to > from ? to - from : from - to) / BYTES_PER_STEP;
    return extractor->steps > extractor->most_steps ? PCRE2_ERROR_MATCHLIMIT : 0;
}

struct extractor *extractor_create(void)
{
    struct extractor *extractor = calloc(1, sizeof *extractor);
    if (!extractor)
        return NULL;
    extractor->match = pcre2_match_data_create(2, NULL);
    extractor->context = pcre2_match_context_create(NULL);
    extractor->stack = pcre2_jit_stack_create(32 * KIB, STACK_BYTES, NULL); /* NULL without a JIT */
    if (!extractor->match || !extractor->context) {
        extractor_destroy(extractor);
        return NULL;
    }
    pcre2_set_heap_limit(extractor->context, STACK_BYTES / KIB);
    pcre2_set_callout(extractor->context, count_step, extractor);
    pcre2_jit_stack_assign(extractor->context, NULL, extractor->stack);
    return extractor;
}

void extractor_destroy(struct extractor *extractor)
{
    if (!extractor)
        return;
    pcre2_match_data_free(extractor->match);
    pcre2_match_context_free(extractor->context);
    pcre2_jit_stack_free(extractor->stack);
    free(extractor);
}

static struct outcome run(struct extractor *extractor, const struct pattern *pattern,
                          const struct compiled_extract *compiled, struct text text, uint32_t match_limit)
{
    extractor->steps = extractor->position = 0;
    pcre2_set_match_limit(extractor->context, match_limit);
    int result =
        (compiled->has_jit ? pcre2_jit_match : pcre2_match)(compiled->code, (PCRE2_SPTR)text.data, text.length, 0,
                                                            PCRE2_NO_UTF_CHECK, extractor->match, extractor->context);
    struct outcome outcome = {.start = PCRE2_UNSET,
                              .work = 1 + text.length / QUICK_BYTES_PER_WORK + extractor->steps / STEPS_PER_WORK,
                              .finished = result >= 0 || result == PCRE2_ERROR_NOMATCH};
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(extractor->match) + (pattern->has_group ? 2 : 0);
    if (result >= 0 && !(pattern->has_group && result == 1) && span[0] <= span[1])
        outcome.start = span[0], outcome.end = span[1];
    return outcome;
}

/* For a pattern too long to take callouts. It is charged for the least limit that lets it finish. */
static struct outcome run_by_limits(struct extractor *extractor, const struct pattern *pattern, struct text text)
{
    for (uint64_t limit = QUICK_STEPS;; limit *= 4) {
        limit = LESSER(limit, extractor->most_steps);
        struct outcome outcome = run(extractor, pattern, &pattern->quick, text, (uint32_t)limit);
        outcome.work += limit / STEPS_PER_WORK;
        if (outcome.finished || limit == extractor->most_steps)
            return outcome;
    }
}

static struct outcome find(struct extractor *extractor, const struct pattern *pattern, struct text text,
                           uint64_t most_work)
{
    struct memo *memo = &extractor->memos[pattern->serial % MEMOS];
    if (memo->pattern == pattern->serial && memo->most_work == most_work &&
        text_equal((struct text){memo->text, memo->length}, text))
        return memo->outcome;
    extractor->most_steps = most_work * STEPS_PER_WORK;
    if (text.length <= QUICK_LENGTH) {
        struct outcome quick = run(extractor, pattern, &pattern->quick, text, QUICK_STEPS / (text.length + 1));
        if (quick.finished)
            return quick;
    }
    struct outcome counted = pattern->counted.code ? run(extractor, pattern, &pattern->counted, text, UINT32_MAX)
                                                   : run_by_limits(extractor, pattern, text);
    if (text.length <= MEMO_LENGTH) {
        memo->pattern = pattern->serial;
        memo->outcome = counted;
        memo->most_work = most_work;
        memo->length = text.length;
        memcpy(memo->text, text.data, text.length);
    }
    return counted;
}

struct extraction extractor_run(struct extractor *extractor, const struct pattern *pattern, struct text text,
                                uint64_t most_work)
{
    text.data = text.length ? text.data : "";
    struct outcome outcome = find(extractor, pattern, text, most_work);
    struct extraction extraction = {value_unknown(), outcome.work, outcome.finished};
    if (outcome.start != PCRE2_UNSET)
        extraction.value = value_string((struct text){text.data + outcome.start, outcome.end - outcome.start});
    return extraction;
}
