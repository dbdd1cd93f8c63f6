/* One event's way through a scanner (scanner.h). */
#include "matcher/alpha/scanner_pass.h"

#include "matcher/expr/operations.h"

/* An alpha that takes more is left to the evaluator, and so to its budget. */
#define MOST_BRANCHES (EVAL_FREE_WORK * CODE_NODES_PER_WORK)
#define SLOTS_AT_ONCE 64
#define ALPHAS_AT_ONCE 32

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
    scanner_scan_slot(pass, recall->slot);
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
        scanner_scan_slot(pass, &scanner->slots[count]);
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
