/* The scan of one attribute, or of the whole event, for its literals and patterns. */
#include "matcher/alpha/scanner_pass.h"

#include "base/cpu.h"
#include "matcher/expr/operations.h"
#include "matcher/expr/recase.h"

/* How many keys and literals a scan may compare with the text of one attribute: some, and more for each byte. */
#define ALLOWANCE 16384
#define ALLOWANCE_PER_BYTE 16
/* Between the strings of an event. No UTF-8 has it. */
#define SEPARATOR '\xff'
#define LOWER_PADDING AVX512_BYTES

_Static_assert(LOWER_PADDING >= SUBSTRINGS_PADDING, "a string in lower case is searched");

/* For one whose key was found: at `start`, unless it is a suffix. */
static ALWAYS_INLINE bool is_there(struct pass *pass, const struct scanned_literal *literal, size_t start)
{
    if (UNLIKELY(pass->place > PLACE_IN_LIST) && literal->kind != LITERAL_SEARCHED &&
        (pass->place == PLACE_IN_OBJECT || literal->kind == LITERAL_CONTAINED))
        return false;
    if (literal->length != pass->text.length &&
        (literal->kind == LITERAL_EQUAL ||
         (UNLIKELY(pass->place != PLACE_ALONE) && literal->kind == LITERAL_CONTAINED)))
        return false;
    if (LIKELY(literal->is_key))
        return true;
    pass->allowance -= literal->length / 32;
    struct text text = text_after(literal->is_cased ? pass->text : pass->lower, start);
    struct text wanted = {literal->text, literal->length};
    return literal->kind == LITERAL_SUFFIX ? text_ends_with(text, wanted) : text_starts_with(text, wanted);
}

static ALWAYS_INLINE bool find_key(void *context, uint32_t first, size_t start)
{
    struct pass *pass = context;
    const struct scanned_literal *literals = pass->scanner->literals;
    uint32_t mark = first, end = first + literals[first].same_key;
    pass->allowance -= end - first;
    do {
        if (pass->marks[mark] != pass->now && is_there(pass, &literals[mark], start))
            mark_literal(pass, mark);
    } while (++mark < end);
    return true;
}

static ALWAYS_INLINE struct substring_finder key_finder(struct pass *pass)
{
    return (struct substring_finder){find_key, pass, pass->scanner->literals, sizeof *pass->scanner->literals};
}

/* Returns the next node, or NULL at the end. */
static ALWAYS_INLINE const struct trie *step_trie(struct pass *pass, const struct trie *node, struct text *rest,
                                                  bool from_end)
{
    if (!node || !trie_enter(node, rest, from_end))
        return NULL;
    const struct trie *next = trie_choose(node, rest, from_end);
    __builtin_prefetch(next);
    if (node->value != TRIE_NO_VALUE)
        find_key(pass, node->value, 0);
    return next;
}

/* A step of each in turn, so that their next nodes are fetched at the same time. */
static ALWAYS_INLINE void walk_tries(struct pass *pass, const struct trie *starts, const struct trie *ends)
{
    for (struct text after = pass->lower, before = pass->lower; starts || ends;) {
        starts = step_trie(pass, starts, &after, false);
        ends = step_trie(pass, ends, &before, true);
    }
}

static NO_INLINE void mark_all(struct pass *pass, uint32_t first, uint32_t count)
{
    pass->allowance -= count;
    for (uint32_t mark = first; mark < first + count; mark++)
        if (pass->marks[mark] != pass->now)
            mark_literal(pass, mark);
}

static int on_pattern(unsigned id, UNUSED unsigned long long from, UNUSED unsigned long long to, UNUSED unsigned flags,
                      void *context)
{
    struct pass *pass = context;
    mark_all(pass, pass->first_pattern + id, 1);
    return 0;
}

static bool stop_at_hint(UNUSED void *context, UNUSED uint32_t value, UNUSED size_t start)
{
    return false;
}

static ALWAYS_INLINE bool may_match(const struct pass *pass, const struct scanned_patterns *patterns,
                                    substring_filter_fn *filter)
{
    return patterns->count && pass->place != PLACE_IN_OBJECT &&
           (!patterns->hints || !substrings_find(patterns->hints, pass->lower, &(int64_t){ALLOWANCE}, filter,
                                                 (struct substring_finder){stop_at_hint, NULL, patterns}));
}

/* Without a database, any of them may match. */
static NO_INLINE void scan_patterns(struct pass *pass, const struct scanned_patterns *patterns, struct text text)
{
    pass->first_pattern = patterns->first_mark;
    if (!patterns->database ||
        hs_scan(patterns->database, text.data, (unsigned)text.length, 0,
                evaluator_scan_scratch(pass->descent->evaluator), on_pattern, pass) != HS_SUCCESS)
        mark_all(pass, patterns->first_mark, patterns->count);
}

/* These write a text in lower case, and may write LOWER_PADDING bytes more. */
typedef void lower_fn(char *to, struct text text);

static ALWAYS_INLINE void lower_plainly(char *to, struct text text)
{
    memset(to + text.length, SEPARATOR, SUBSTRINGS_PADDING);
    recase_into(to, text, false);
}

#if defined(__x86_64__)
AVX512_TARGET static inline void lower_wide(char *to, struct text text)
{
    size_t done = 0;
    do {
        __m512i bytes = avx512_load(text.data + done, text_end(text), SEPARATOR);
        __mmask64 upper = _mm512_cmplt_epu8_mask(_mm512_sub_epi8(bytes, _mm512_set1_epi8('A')), _mm512_set1_epi8(26));
        _mm512_storeu_si512(to + done, _mm512_mask_add_epi8(bytes, upper, bytes, _mm512_set1_epi8('a' - 'A')));
    } while ((done += AVX512_BYTES) < text.length);
}
#else
#define lower_wide lower_plainly
#endif

AVX512_TARGET __attribute__((flatten)) static NO_INLINE void scan_parts_wide(struct pass *pass,
                                                                             const struct substrings *parts)
{
    substrings_find(parts, pass->lower, &pass->allowance, substrings_filter_wide, key_finder(pass));
}

AVX2_TARGET static void scan_parts_with_avx2(struct pass *pass, const struct substrings *parts)
{
    substrings_find(parts, pass->lower, &pass->allowance, substrings_filter, key_finder(pass));
}

static NO_INLINE void scan_parts_plainly(struct pass *pass, const struct substrings *parts)
{
    substrings_find(parts, pass->lower, &pass->allowance, substrings_filter, key_finder(pass));
}

static ALWAYS_INLINE void scan_parts(struct pass *pass, const struct substrings *parts)
{
    (cpu_has_avx512() ? scan_parts_wide : cpu_has_avx2() ? scan_parts_with_avx2 : scan_parts_plainly)(pass, parts);
}

/* Its lower case is in the scratch memory meanwhile. When that runs out the burst is cut short, and in the end the
 * event is counted as too costly. */
static ALWAYS_INLINE void scan_string(struct pass *pass, const struct scanned_slot *slot, struct text text,
                                      lower_fn *lower, substring_filter_fn *filter)
{
    struct arena *scratch = &pass->descent->evaluator->scratch;
    size_t mark = scratch->used;
    char *room = arena_alloc(scratch, text.length + LOWER_PADDING);
    if (UNLIKELY(!room)) {
        pass->descent->overflowed = true;
        return;
    }
    pass->lower = (struct text){room, text.length};
    pass->text = (struct text){text.length ? text.data : room, text.length};
    lower(room, pass->text);
    pass->allowance += (int64_t)(text.length + 1) * ALLOWANCE_PER_BYTE;
    walk_tries(pass, slot->starts, slot->ends);
    if (slot->parts && text.length >= slot->parts->shortest)
        scan_parts(pass, slot->parts);
    if (may_match(pass, &slot->patterns, filter))
        scan_patterns(pass, &slot->patterns, pass->text);
    if (may_match(pass, &slot->lower_patterns, filter))
        scan_patterns(pass, &slot->lower_patterns, pass->lower);
    pass->has_given_up |= pass->allowance < 0;
    arena_rewind(scratch, mark);
}

static NO_INLINE void scan_value(struct pass *pass, const struct scanned_slot *slot, const struct value *value,
                                 enum place place)
{
    int64_t whole = value->integer;
    pass->place = place;
    if (UNLIKELY(pass->has_given_up))
        return;
    if (slot->arithmetic_mark && place == PLACE_ALONE && (value_is_number(value) || value->kind == VALUE_LIST))
        mark_all(pass, slot->arithmetic_mark, 1);
    if (value->kind == VALUE_STRING) {
        scan_string(pass, slot, value_text(value), lower_plainly, substrings_filter);
    } else if (value->kind == VALUE_INT || (value->kind == VALUE_DOUBLE && double_to_int(value->real, &whole))) {
        const int64_t padded[1 + TRIE_PADDING / sizeof whole] = {whole};
        pass->text.data = pass->lower.data = (const char *)padded;
        pass->text.length = pass->lower.length = sizeof whole;
        pass->allowance++;
        walk_tries(pass, slot->numbers, NULL);
        pass->text = pass->lower = (struct text){0};
    } else if (value->kind == VALUE_LIST) {
        for (uint32_t i = 0; i < value->length; i++)
            scan_value(pass, slot, &value->items[i], place < PLACE_IN_INNER_LIST ? place + 1 : place);
    } else if (value->kind == VALUE_OBJECT) {
        for (uint32_t i = 0; i < value->length; i++)
            scan_value(pass, slot, &value->members[i].value, PLACE_IN_OBJECT);
    }
}

/* Adds the strings at any depth, in lower case. */
static void join_inner_strings(struct buffer *joined, const struct value *value);

static ALWAYS_INLINE void join_strings(struct buffer *joined, const struct value *value, lower_fn *lower)
{
    char *room = value->kind == VALUE_STRING ? buffer_reserve(joined, value->length + 1 + LOWER_PADDING) : NULL;
    if (room) {
        lower(room, value_text(value));
        room[value->length] = SEPARATOR;
        joined->length += value->length + 1;
    }
    if (UNLIKELY(value->kind >= VALUE_LIST))
        join_inner_strings(joined, value);
}

static NO_INLINE void join_inner_strings(struct buffer *joined, const struct value *value)
{
    for (uint32_t i = 0; i < value->length; i++)
        join_strings(joined, value->kind == VALUE_LIST ? &value->items[i] : &value->members[i].value, lower_plainly);
}

static bool is_shorter(const struct value *value, size_t length)
{
    return value->kind == VALUE_STRING && value->length < length;
}

/* One search does for all its strings. Nothing else takes scratch memory meanwhile. */
static ALWAYS_INLINE void scan_event(struct pass *pass, const struct scanned_slot *slot, lower_fn *lower)
{
    const struct value *event = &pass->binding->row[slot->slot];
    if (!descent_fill_whole(pass->descent, pass->binding) || event->kind != VALUE_OBJECT)
        return; /* the slot may have gone to an attribute since its rules did */
    const struct arena *scratch = &pass->descent->evaluator->scratch;
    struct buffer joined = buffer_fixed(scratch->base + scratch->used, scratch->capacity - scratch->used);
    size_t shortest = slot->parts->shortest;
    for (const struct member *member = event->members, *end = member + event->length; member < end; member++)
        if (!attribute_is_transport(member) && !is_shorter(&member->value, shortest))
            join_strings(&joined, &member->value, lower);
    pass->descent->overflowed |= joined.failed;
    if (joined.failed)
        return;
    pass->place = PLACE_IN_OBJECT;
    pass->text = pass->lower = buffer_text(&joined);
    pass->allowance += (int64_t)joined.length * ALLOWANCE_PER_BYTE;
    scan_parts(pass, slot->parts);
    pass->has_given_up = pass->allowance < 0;
}

static ALWAYS_INLINE void scan_slot(struct pass *pass, const struct scanned_slot *slot, lower_fn *lower,
                                    substring_filter_fn *filter)
{
    const struct value *value = &pass->binding->row[slot->slot];
    pass->allowance = ALLOWANCE;
    pass->place = PLACE_ALONE;
    if (UNLIKELY(slot->is_event))
        scan_event(pass, slot, lower);
    else if (LIKELY(value->kind == VALUE_STRING))
        scan_string(pass, slot, value_text(value), lower, filter);
    else
        scan_value(pass, slot, value, PLACE_ALONE);
    if (UNLIKELY(pass->has_given_up)) {
        mark_all(pass, slot->first_mark, slot->mark_count);
        pass->is_unsure = true;
        pass->has_given_up = false;
    }
}

AVX512_TARGET __attribute__((flatten)) static void scan_slot_wide(struct pass *pass, const struct scanned_slot *slot)
{
    scan_slot(pass, slot, lower_wide, substrings_filter_wide);
}

static NO_INLINE void scan_slot_plainly(struct pass *pass, const struct scanned_slot *slot)
{
    scan_slot(pass, slot, lower_plainly, substrings_filter);
}

void scanner_scan_slot(struct pass *pass, const struct scanned_slot *slot)
{
    (cpu_has_avx512() ? scan_slot_wide : scan_slot_plainly)(pass, slot);
}
