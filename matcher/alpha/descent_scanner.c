/* One event's way through a scanner (scanner.h). */
#include "matcher/alpha/descent.h"

#include "base/cpu.h"
#include "matcher/alpha/scanner.h"
#include "matcher/expr/operations.h"
#include "matcher/expr/recase.h"

/* How many keys and literals a scan may compare with the text of one attribute: some, and more for each byte. */
#define ALLOWANCE 16384
#define ALLOWANCE_PER_BYTE 16
/* An alpha that takes more is left to the evaluator, and so to its budget. */
#define MOST_BRANCHES (EVAL_FREE_WORK * CODE_NODES_PER_WORK)
/* Between the strings of an event. No UTF-8 has it. */
#define SEPARATOR '\xff'
#define LOWER_PADDING AVX512_BYTES
#define SLOTS_AT_ONCE 64
#define ALPHAS_AT_ONCE 32

_Static_assert(LOWER_PADDING >= SUBSTRINGS_PADDING, "a string in lower case is searched");

/* Where a string is in its attribute. Each place has fewer tests that look at it than the one before. */
enum place {
    PLACE_ALONE,
    PLACE_IN_LIST,
    PLACE_IN_INNER_LIST,
    PLACE_IN_OBJECT,
};

struct pass {
    struct descent *descent;
    const struct scanner *scanner;
    const struct binding *binding;
    uint16_t *marks, now; /* a mark is set when it has this value */
    uint32_t *found;      /* the end of the list of the literals that are marked */
    int64_t allowance;
    bool has_given_up; /* on this attribute, since its allowance ran out */
    bool is_unsure;    /* some literals were marked unseen, so the marks only tell which alphas cannot pass */

    /* The string that is being scanned. */
    struct text text, lower;
    enum place place;
    uint32_t first_pattern;
};

static ALWAYS_INLINE void mark_literal(struct pass *pass, uint32_t mark)
{
    pass->marks[mark] = pass->now;
    __builtin_prefetch(pass->scanner->literals + mark);
    *pass->found++ = mark;
}

/* Of the literals that were found from `found` on. */
static void mark_groups(const struct pass *pass, const uint32_t *found)
{
    const struct scanned_literal *literals = pass->scanner->literals;
    const uint32_t *groups = pass->scanner->groups;
    uint16_t *marks = pass->marks, now = pass->now;
    for (const uint32_t *next = found; next < pass->found; next++) {
        __builtin_prefetch(groups + literals[*next].first_group);
        __builtin_prefetch(pass->scanner->triggers + literals[*next].first_trigger);
    }
    for (const uint32_t *end = pass->found; found < end; found++)
        for (uint32_t i = literals[*found].first_group, last = literals[*found + 1].first_group; i < last; i++)
            marks[groups[i]] = now;
}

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

static ALWAYS_INLINE void scan_slot_now(struct pass *pass, const struct scanned_slot *slot)
{
    (cpu_has_avx512() ? scan_slot_wide : scan_slot_plainly)(pass, slot);
}

/* A slot whose value may have been scanned in this burst. */
struct recall {
    const struct scanned_slot *slot;
    const struct value *value;
    struct scan_memo_entry *entry; /* NULL if the memo does not take it */
    const uint32_t *marks, *end;   /* NULL unless it has been */
};

static ALWAYS_INLINE void scan_and_keep(struct pass *pass, const struct recall *recall)
{
    struct search *search = pass->descent->search;
    const uint32_t *found = pass->found;
    scan_slot_now(pass, recall->slot);
    if (LIKELY(recall->entry && !pass->is_unsure && !pass->descent->overflowed))
        scan_memo_keep(&search->scanned, recall->entry, search->round, recall->slot, recall->value, found,
                       (uint32_t)(pass->found - found));
}

/* Marks the literals of some slots, a bit for each, in an order that does not depend on the rest of the burst. What
 * each step needs is fetched during the one before. */
static NO_INLINE void mark_slots(struct pass *pass, const struct scanned_slot *slots, uint64_t chosen)
{
    struct scan_memo *memo = &pass->descent->search->scanned;
    const uint64_t round = pass->descent->search->round;
    struct recall recalls[SLOTS_AT_ONCE], *end = recalls, *kept = recalls;
    for (const struct value *row = pass->binding->row; chosen; chosen &= chosen - 1, end++) {
        end->slot = &slots[__builtin_ctzll(chosen)];
        end->value = &row[end->slot->slot];
        end->entry = LIKELY(scan_memo_takes(end->value) && !end->slot->is_event)
                         ? scan_memo_entry(memo, end->slot, end->value)
                         : NULL;
        __builtin_prefetch(end->entry);
    }
    for (const struct recall *recall = recalls; recall < end; recall++) {
        const struct scan_memo_entry *entry = recall->entry;
        if (entry && scan_memo_holds(entry, round, recall->slot, recall->value)) {
            kept->marks = memo->marks + entry->first;
            kept->end = kept->marks + entry->count;
            kept += entry->count > 0;
            continue;
        }
        __builtin_prefetch(recall->slot->starts);
        __builtin_prefetch(recall->slot->ends);
        __builtin_prefetch(recall->slot->parts);
        *kept++ = (struct recall){recall->slot, recall->value, recall->entry};
    }
    for (const struct recall *recall = recalls; recall < kept; recall++) {
        if (!recall->marks)
            scan_and_keep(pass, recall);
        for (const uint32_t *mark = recall->marks; mark != recall->end; mark++)
            mark_literal(pass, *mark);
    }
}

/* An event has few of the attributes, so those are first noted as bits, the first one lowest. */
static ALWAYS_INLINE void scan_for_triggers(struct pass *pass)
{
    const struct scanner *scanner = pass->scanner;
    const struct value *row = pass->binding->row;
    uint32_t count = scanner->triggering_count;
    for (uint32_t first = 0; first < count; first += SLOTS_AT_ONCE) {
        uint64_t present = 0;
#pragma GCC unroll 4
        for (size_t i = LESSER(first + SLOTS_AT_ONCE, count); i > first; i--)
            present = present * 2 + (row[scanner->slot_numbers[i - 1]].kind != VALUE_UNKNOWN);
        mark_slots(pass, scanner->slots + first, present);
    }
    if (scanner->scans_event)
        scan_slot_now(pass, &scanner->slots[count]);
}

/* Whether the branch holds. Unknown when that is not cheap to tell, or there is something to report to the rule. */
static NO_INLINE enum truth run_slow_branch(struct pass *pass, uint32_t alpha, const struct branch *branch,
                                            uint64_t *work)
{
    const struct scanner *scanner = pass->scanner;
    if (branch->op == BRANCH_SCAN) {
        uint16_t *done = &pass->marks[scanner->first_slot_mark + branch->operand];
        const uint32_t *found = pass->found;
        if (*done != pass->now)
            mark_slots(pass, &scanner->slots[branch->operand], 1);
        mark_groups(pass, found);
        *done = pass->now;
        return pass->is_unsure ? TRUTH_UNKNOWN : TRUTH_TRUE;
    }
    const struct evaluation *evaluation = &scanner->evaluations[branch->operand];
    struct evaluator *evaluator = pass->descent->evaluator;
    if (alpha_is_dead(scanner->alphas[alpha]) ||
        (evaluation->reads_event && !descent_fill_whole(pass->descent, pass->binding)))
        return TRUTH_UNKNOWN;
    struct scope scope;
    scope.evaluator = evaluator;
    scope.rows[0] = pass->binding->row;
    size_t mark = evaluator->scratch.used;
    evaluator_begin_free(evaluator);
    bool holds = evaluator_charge(evaluator, *work + evaluation->work) &&
                 eval_test(&scope, evaluation->code) == (enum truth)evaluation->wanted;
    *work = evaluator->unpaid;
    arena_rewind(&evaluator->scratch, mark);
    bool has_trouble = evaluator_has_trouble(evaluator);
    evaluator_take_fault(evaluator);
    return has_trouble ? TRUTH_UNKNOWN : holds;
}

/* Whether the alpha passes; unknown when the evaluator must say. */
static ALWAYS_INLINE enum truth decide(struct pass *pass, uint32_t alpha)
{
    const struct branch *branches = pass->scanner->branches;
    const uint16_t *marks = pass->marks, now = pass->now;
    uint64_t work = 0;
    uint32_t at = pass->scanner->entries[alpha];
    for (unsigned left = UNLIKELY(pass->is_unsure) ? 0 : MOST_BRANCHES; left && at > BRANCH_PASSES; left--) {
        const struct branch *branch = &branches[at];
        enum truth holds;
        /* Most marks are not set. Guessing so lets the processor go on to the next branch before it has this one's. */
        if (LIKELY(branch->op == BRANCH_MARK)) {
            if (__builtin_expect_with_probability(marks[branch->operand] != now, 1, 0.999)) {
                at = branch->next[false];
                continue;
            }
            holds = TRUTH_TRUE;
        } else if (branch->op == BRANCH_KIND)
            holds = branch->kinds >> pass->binding->row[branch->operand].kind & 1;
        else if ((holds = run_slow_branch(pass, alpha, branch, &work)) == TRUTH_UNKNOWN)
            break;
        at = branch->next[holds];
    }
    return at > BRANCH_PASSES ? TRUTH_UNKNOWN : at == BRANCH_PASSES;
}

static ALWAYS_INLINE void visit_alpha(struct pass *pass, uint32_t alpha)
{
    enum truth passes = decide(pass, alpha);
    if (passes != TRUTH_FALSE)
        descent_add_candidate(pass->descent,
                              (index_ref)pass->scanner->alphas[alpha] |
                                  (passes == TRUTH_TRUE ? REF_PASSED_ALPHA : REF_ALPHA),
                              pass->binding);
}

static void visit_alphas(struct pass *pass, const uint32_t *alphas, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        visit_alpha(pass, alphas[i]);
}

/* A new value for the marks clears them all, until the values run out. */
static uint16_t clear_marks(struct search *search, uint32_t count)
{
    search->marks_used = GREATER(search->marks_used, count);
    if (UNLIKELY(!++search->mark_value)) {
        memset(search->marks, 0, search->marks_used * sizeof *search->marks);
        search->mark_value = 1;
    }
    return search->marks[0] = search->mark_value;
}

void descent_visit_scanner(struct descent *descent, const struct scanner *scanner, const struct binding *binding)
{
    struct search *search = descent->search;
    struct pass pass = {descent,      scanner, binding, search->marks, clear_marks(search, scanner->mark_count),
                        search->found};
    descent->has_scanned = true;
    scan_for_triggers(&pass);
    mark_groups(&pass, search->found);
    for (uint32_t alpha = 0; alpha < scanner->untriggered_count; alpha++)
        visit_alpha(&pass, alpha);
    const uint16_t *marks = search->marks, now = pass.now;
    uint16_t *visited = search->marks + scanner->first_alpha_mark;
    uint32_t waiting[ALPHAS_AT_ONCE], count = 0; /* for their branches to be fetched */
    for (const uint32_t *found = search->found; found < pass.found; found++) {
        const struct trigger *trigger = scanner->triggers + scanner->literals[*found].first_trigger,
                             *end = scanner->triggers + scanner->literals[*found + 1].first_trigger;
        for (; trigger < end; trigger++) {
            if (LIKELY(marks[trigger->guard] != now) || visited[trigger->alpha] == now)
                continue;
            visited[trigger->alpha] = now;
            /* Its later branches lie before its first. */
            const struct branch *entry = scanner->branches + scanner->entries[trigger->alpha];
            __builtin_prefetch(entry);
            __builtin_prefetch(entry - LESSER(CACHE_LINE / sizeof *entry, scanner->entries[trigger->alpha]));
            waiting[count++] = trigger->alpha;
            if (UNLIKELY(count == ALPHAS_AT_ONCE)) {
                visit_alphas(&pass, waiting, count);
                count = 0;
            }
        }
    }
    visit_alphas(&pass, waiting, count);
}
