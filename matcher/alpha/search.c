#include "matcher/alpha/search.h"

#include "base/cpu.h"
#include "base/events/burst_set.h"
#include "matcher/alpha/descent.h"
#include "matcher/alpha/scanner.h"
#include "matcher/rule.h"

/* A burst that has queued this much is cut short, to stay in the cache. */
#define BURST_LIMIT ((size_t)1 << 16)
#define FEW_CANDIDATES 24
#define OUTPUT_BYTES (10 * CACHE_LINE) /* of a rule with a few labels */
/* Of a search that grows. It doubles to QUEUE_CAPACITY. */
#define FIRST_CAPACITY (2 * BURST_LIMIT)

/* The memory that depends on the capacity. */
struct search_queues {
    size_t capacity;
    struct step *branches;
    struct probe *probes;
    struct hit *hits;
    struct arena lists;
};

#define QUEUES_OF(s) ((struct search_queues){(s)->capacity, (s)->branches, (s)->probes, (s)->hits, (s)->lists})

static void release_queues(struct search_queues *queues)
{
    memory_release(queues->branches, 3 * queues->capacity * sizeof(struct step));
    memory_release(queues->probes, queues->capacity * sizeof *queues->probes);
    memory_release(queues->hits, queues->capacity * sizeof *queues->hits);
    arena_destroy(&queues->lists);
}

/* In place of the present ones, which stay if it fails. */
static bool reserve_queues(struct search *search, size_t capacity)
{
    struct search_queues queues = {capacity, memory_reserve(3 * capacity * sizeof(struct step), false),
                                   memory_reserve(capacity * sizeof *queues.probes, false),
                                   memory_reserve(capacity * sizeof *queues.hits, false)};
    if (!queues.branches || !queues.probes || !queues.hits ||
        !arena_init(&queues.lists, LIST_BYTES / QUEUE_CAPACITY * capacity, IGNORE_ERROR)) {
        release_queues(&queues);
        return false;
    }
    release_queues(&QUEUES_OF(search));
    search->capacity = capacity;
    search->branches = queues.branches;
    /* Not a multiple of a page apart, or their starts would compete for the same sets of the cache. */
    search->boxes = search->branches + capacity - SEARCH_MAX_EVENTS;
    search->candidates = search->boxes + capacity - SEARCH_MAX_EVENTS;
    search->probes = queues.probes;
    search->hits = queues.hits;
    search->lists = queues.lists;
    return true;
}

static struct search *create(size_t capacity, struct error *error)
{
    struct search *search = calloc(1, sizeof *search);
    if (search) {
        search->rows = memory_reserve(ROW_BYTES, false);
        search->followed = memory_reserve(sizeof *search->followed << FOLLOWED_BITS, false);
        search->marks = memory_reserve(SCANNER_MAX_MARKS * sizeof *search->marks, false);
        search->found = memory_reserve(SCANNER_MAX_MARKS * sizeof *search->found, false);
    }
    if (search && search->rows && search->followed && search->marks && search->found &&
        reserve_queues(search, capacity))
        return search;
    search_destroy(search);
    return error_set_null(error, "out of memory");
}

struct search *search_create(struct error *error)
{
    return create(QUEUE_CAPACITY, error);
}

struct search *search_create_growing(struct error *error)
{
    return create(FIRST_CAPACITY, error);
}

void search_destroy(struct search *search)
{
    if (!search)
        return;
    memory_release(search->rows, ROW_BYTES);
    memory_release(search->followed, sizeof *search->followed << FOLLOWED_BITS);
    memory_release(search->marks, SCANNER_MAX_MARKS * sizeof *search->marks);
    memory_release(search->found, SCANNER_MAX_MARKS * sizeof *search->found);
    release_queues(&QUEUES_OF(search));
    free(search);
}

static bool precedes(const struct step *a, const struct step *b)
{
    return a->binding < b->binding || (a->binding == b->binding && a->ref < b->ref);
}

static void sort_few(struct step *steps, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct step moving = steps[i];
        size_t at = i;
        for (; at > 0 && precedes(&moving, &steps[at - 1]); at--)
            steps[at] = steps[at - 1];
        steps[at] = moving;
    }
}

static void sift_down(struct step *steps, size_t parent, size_t count)
{
    struct step moving = steps[parent];
    for (size_t child; (child = parent * 2 + 1) < count; parent = child) {
        child += child + 1 < count && steps[child + 1].ref > steps[child].ref;
        if (steps[child].ref <= moving.ref)
            break;
        steps[parent] = steps[child];
    }
    steps[parent] = moving;
}

/* Heapsort, since qsort may allocate. */
static void sort_by_alpha(struct step *steps, size_t count)
{
    for (size_t parent = count / 2; parent-- > 0;)
        sift_down(steps, parent, count);
    while (count-- > 1) {
        struct step greatest = steps[0];
        steps[0] = steps[count];
        steps[count] = greatest;
        sift_down(steps, 0, count);
    }
}

/* False unless each of as many bindings has one, as is usual where rules have state. */
static bool place_one_each(const struct step *steps, size_t count, const struct binding *bindings, struct step *sorted)
{
    burst_set placed = 0;
    for (const struct step *step = steps; step < steps + count; step++) {
        sorted[step->binding - bindings] = *step;
        placed |= burst_only((size_t)(step->binding - bindings));
    }
    return placed == burst_before(count);
}

/* The candidates in the order of their bindings, with any repeats side by side. */
static const struct step *order_candidates(const struct descent *descent, size_t count)
{
    struct step *candidates = descent->search->candidates, *sorted = descent->search->boxes;
    size_t ordered = 1;
    while (ordered < count && candidates[ordered - 1].binding < candidates[ordered].binding)
        ordered++;
    if (ordered >= count)
        return candidates;
    if (count <= FEW_CANDIDATES) {
        sort_few(candidates, count);
        return candidates;
    }
    const struct binding *bindings = descent->search->bindings;
    if (count == descent->binding_count && count <= BURST_SET_SIZE &&
        place_one_each(candidates, count, bindings, sorted))
        return sorted;
    uint32_t ends[SEARCH_MAX_EVENTS * ROUTES_MAX + 1];
    memset(ends, 0, (descent->binding_count + 1) * sizeof *ends);
    index_ref all_bits = 0;
    for (size_t i = 0; i < count; i++) {
        ends[candidates[i].binding - bindings + 1]++;
        all_bits |= candidates[i].ref;
    }
    for (size_t i = 1; i < descent->binding_count; i++)
        ends[i] += ends[i - 1];
    for (size_t i = 0; i < count; i++)
        sorted[ends[candidates[i].binding - bindings]++] = candidates[i];
    bool may_repeat = descent->may_repeat || all_bits & REF_REPEATED_ALPHA;
    for (size_t i = 0, start = 0; may_repeat && i < descent->binding_count; start = ends[i++])
        sort_by_alpha(sorted + start, ends[i] - start);
    return sorted;
}

static void test_candidates(const struct descent *descent, const struct step *candidates)
{
    struct search *search = descent->search;
    struct evaluator *evaluator = descent->evaluator;
    struct scope scope;
    scope.evaluator = evaluator;
    struct hit *hit = search->hits;
    bool may_repeat = descent->may_repeat;
    for (const struct step *step = candidates, *end = step + search->candidate_count; step < end; step++) {
        struct alpha *alpha = ref_pointer(step->ref);
        const char *outlet = (const char *)atomic_load_explicit(&alpha->outlets, memory_order_relaxed);
        if (!outlet || (step > candidates && step->binding == step[-1].binding && alpha == ref_pointer(step[-1].ref)))
            continue;
        __builtin_prefetch(outlet);
        __builtin_prefetch(outlet + CACHE_LINE);
        if (((step->ref & REF_KIND_MASK) == REF_PROVEN_ALPHA && !may_repeat && !alpha->on_lane) ||
            (step->ref & REF_KIND_MASK) == REF_PASSED_ALPHA) {
            *hit++ = (struct hit){alpha, step->binding};
            continue;
        }
        scope.rows[0] = step->binding->row;
        evaluator_begin_free(evaluator);
        bool passed = alpha->on_lane || alpha->tests->words == 1 || eval_all(&scope, alpha->tests);
        bool untested = alpha->on_lane;
        if (UNLIKELY(evaluator_has_trouble(evaluator))) {
            evaluator_take_fault(evaluator);
            untested = true;
        }
        if (passed || untested)
            *hit++ = (struct hit){alpha, step->binding, untested};
    }
    search->hit_count = (size_t)(hit - search->hits);
}

static bool lacks_whole(const struct binding *binding)
{
    return binding->binder->whole_slot != NO_SLOT && binding->row[binding->binder->whole_slot].kind != VALUE_OBJECT;
}

static NO_INLINE void fill_wholes_for_tests(struct descent *descent)
{
    for (const struct step *step = descent->search->candidates; step < descent->tails.candidates; step++) {
        const struct alpha *alpha = ref_pointer(step->ref);
        if (lacks_whole(step->binding) && (step->ref & REF_KIND_MASK) != REF_PASSED_ALPHA &&
            code_reads_event(alpha->tests))
            descent_fill_whole(descent, step->binding);
    }
}

static bool outlet_needs_whole(const struct outlet *outlet, const struct binder *binder)
{
    if (outlet->kind != OUTLET_FILTER)
        return binder_holds(binder, binder->whole_slot);
    const struct output *output = ((const struct rule *)outlet)->output;
    return code_reads_event(output->items) || code_reads_event(output->group_by);
}

static NO_INLINE void fill_wholes_for_rules(struct descent *descent)
{
    const struct search *search = descent->search;
    for (const struct hit *hit = search->hits; hit < search->hits + search->hit_count; hit++) {
        CHAIN_EACH (outlet, &hit->alpha->outlets) {
            if (!lacks_whole(hit->binding) || descent->overflowed)
                break;
            if (outlet_needs_whole(outlet, hit->binding->binder))
                descent_fill_whole(descent, hit->binding);
        }
    }
}

/* Detection rules have labels, and so each has an output of its own, which is seldom in the cache. */
static NO_INLINE void prefetch_outputs(const struct search *search)
{
    for (const struct hit *hit = search->hits; hit < search->hits + search->hit_count; hit++) {
        const struct outlet *outlet = atomic_load_explicit(&hit->alpha->outlets, memory_order_acquire);
        if (outlet && outlet->kind == OUTLET_FILTER)
            prefetch_range(((const struct rule *)outlet)->output, OUTPUT_BYTES);
    }
}

size_t search_run(struct search *search, const struct view *view, struct evaluator *evaluator,
                  const struct event *events, size_t count)
{
    size_t asked = count;
    search->hit_count = 0;
    for (count = LESSER(count, SEARCH_MAX_EVENTS); count; count = count > 1 ? (count + 7) / 8 : 0) {
        struct descent descent = {search,
                                  evaluator,
                                  {search->branches, search->probes, search->boxes, search->candidates},
                                  count == 1 ? search->capacity - QUEUE_SLACK : BURST_LIMIT,
                                  events};
        arena_rewind(&search->lists, 0);
        count = descend(&descent, view, count);
        arena_rewind(&evaluator->scratch, 0);
        search->round++;
        if (UNLIKELY(view->reads_whole) && !descent.overflowed)
            fill_wholes_for_tests(&descent);
        if (descent.overflowed)
            continue;
        search->candidate_count = (size_t)(descent.tails.candidates - search->candidates);
        test_candidates(&descent, order_candidates(&descent, search->candidate_count));
        if (UNLIKELY(view->reads_whole))
            fill_wholes_for_rules(&descent);
        if (UNLIKELY(descent.has_scanned))
            prefetch_outputs(search);
        if (LIKELY(!descent.overflowed))
            return count;
        search->hit_count = 0;
    }
    bool has_grown = asked && search->capacity < QUEUE_CAPACITY && reserve_queues(search, 2 * search->capacity);
    return has_grown ? search_run(search, view, evaluator, events, 1) : 0;
}
