#include "matcher/alpha/descent.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

/* The hot loops keep the tails in a local, so that they stay in registers. The rare ones use the descent's. */

static ALWAYS_INLINE void follow(struct tails *tails, index_ref ref, const struct binding *binding)
{
    unsigned kind = ref & REF_KIND_MASK;
    if (kind == REF_BOXES) {
        const char *node = (const char *)ref_boxes(ref);
        __builtin_prefetch(node);
        __builtin_prefetch(node + CACHE_LINE);
        __builtin_prefetch(node + 2 * CACHE_LINE);
        __builtin_prefetch(node + 3 * CACHE_LINE);
        *tails->boxes++ = (struct step){ref, binding};
    } else if (kind <= REF_REPEATED_ALPHA) {
        __builtin_prefetch(ref_pointer(ref));
        __builtin_prefetch((const char *)ref_pointer(ref) + CACHE_LINE);
        *tails->candidates++ = (struct step){ref, binding};
    } else {
        __builtin_prefetch(ref_pointer(ref));
        *tails->branches++ = (struct step){ref, binding};
    }
}

static ALWAYS_INLINE void start_probe(struct tails *tails, const struct hash_node *node, uint64_t hash,
                                      const struct binding *binding)
{
    __builtin_prefetch(&node->cells[hash & node->mask]);
    *tails->probes++ = (struct probe){node, binding, hash};
}

static ALWAYS_INLINE index_ref look_up(const struct hash_node *node, uint64_t hash)
{
    uint64_t i = hash & node->mask;
    while (node->cells[i].hash != hash && node->cells[i].child)
        i = (i + 1) & node->mask;
    return node->cells[i].child;
}

static ALWAYS_INLINE bool has_room(struct descent *descent, const struct tails *tails)
{
    const struct search *search = descent->search;
    size_t queued = (size_t)(tails->branches - search->branches) + (size_t)(tails->probes - search->probes) +
                    (size_t)(tails->boxes - search->boxes) + (size_t)(tails->candidates - search->candidates);
    descent->overflowed |= queued > descent->limit;
    return !descent->overflowed;
}

static void follow_if_room(struct descent *descent, index_ref ref, const struct binding *binding)
{
    if (ref && has_room(descent, &descent->tails))
        follow(&descent->tails, ref, binding);
}

/* False when it is not cheap. The caller then takes every branch, so that each rule is tested at its own cost. */
static NO_INLINE bool compute(struct evaluator *evaluator, const struct expr *code, const struct value *row,
                              struct value *value)
{
    struct scope scope;
    scope.evaluator = evaluator;
    scope.rows[0] = row;
    arena_rewind(&evaluator->scratch, 0);
    evaluator_begin_free(evaluator);
    *value = eval_operation(&scope, code);
    return !evaluator_take_fault(evaluator);
}

static bool read_subject(struct descent *descent, struct subject subject, const struct binding *binding,
                         struct value *value)
{
    if (subject.code)
        return compute(descent->evaluator, subject.code, binding->row, value);
    *value = binding->row[subject.slot];
    return true;
}

static void probe_text(struct tails *tails, const struct hash_node *node, struct text text,
                       const struct binding *binding)
{
    struct network address;
    if (node->kind == ATOM_PREFIX || node->kind == ATOM_SUFFIX) {
        if (text.length >= node->length)
            start_probe(tails, node, hash_of_affix(text, node->kind, node->length), binding);
    } else if (address_parse(text, &address) && (address.size == 4) == (node->kind == ATOM_NETWORK4)) {
        start_probe(tails, node, hash_of_network(address, node->length), binding);
    }
}

static void visit_hash(struct descent *descent, const struct hash_node *node, const struct binding *binding)
{
    struct value value;
    if (node->kind == HASH_PRESENT_SLOTS) {
        for (uint32_t slot = 0; slot < binding->binder->width; slot++)
            if (binding->row[slot].kind != VALUE_UNKNOWN)
                follow_if_room(descent, look_up(node, hash_word(slot)), binding);
    } else if (!read_subject(descent, node->subject, binding, &value)) {
        descent->may_repeat = true;
        for (uint64_t i = 0; i <= node->mask; i++)
            follow_if_room(descent, node->cells[i].child, binding);
    } else if (node->kind == ATOM_EQUAL) {
        start_probe(&descent->tails, node, value_hash(&value), binding);
    } else if (node->kind == ATOM_MEMBER) {
        descent->may_repeat = true;
        for (uint32_t i = 0; value.kind == VALUE_LIST && i < value.length; i++)
            follow_if_room(descent, look_up(node, value_hash(&value.items[i])), binding);
    } else if (value.kind == VALUE_STRING) {
        probe_text(&descent->tails, node, value_text(&value), binding);
    }
    follow_if_room(descent, node->rest, binding);
}

struct scan {
    struct descent *descent;
    const struct scan_node *node;
    const struct binding *binding;
};

static int follow_match(unsigned id, UNUSED unsigned long long from, UNUSED unsigned long long to,
                        UNUSED unsigned flags, void *context)
{
    struct scan *scan = context;
    follow_if_room(scan->descent, scan->node->children[id], scan->binding);
    return 0;
}

static bool scan_string(struct scan *scan, const struct value *value)
{
    return value->kind != VALUE_STRING ||
           hs_scan(scan->node->database, value->length ? value->string : "", value->length, 0,
                   evaluator_scan_scratch(scan->descent->evaluator), follow_match, scan) == HS_SUCCESS;
}

static void visit_scan(struct descent *descent, const struct scan_node *node, const struct binding *binding)
{
    struct scan scan = {descent, node, binding};
    struct value value;
    bool sound = read_subject(descent, node->subject, binding, &value) && scan_string(&scan, &value);
    for (uint32_t i = 0; sound && value.kind == VALUE_LIST && i < value.length; i++)
        sound = scan_string(&scan, &value.items[i]);
    descent->may_repeat |= !sound || value.kind == VALUE_LIST;
    for (uint32_t i = 0; !sound && i < node->child_count; i++)
        follow_if_room(descent, node->children[i], binding);
    follow_if_room(descent, node->rest, binding);
}

static NO_INLINE void visit_rare_branch(struct descent *descent, index_ref ref, const struct binding *binding)
{
    if ((ref & REF_KIND_MASK) == REF_SCAN)
        visit_scan(descent, ref_pointer(ref), binding);
    else
        visit_hash(descent, ref_pointer(ref), binding);
}

/* Whether the node is a hash on the value of a slot, which is then done. */
static ALWAYS_INLINE bool visit_equality(struct tails *tails, index_ref ref, const struct binding *binding)
{
    if ((ref & REF_KIND_MASK) != REF_EQUALITY)
        return false;
    const struct hash_node *node = ref_pointer(ref);
    start_probe(tails, node, value_hash(&binding->row[node->subject.slot]), binding);
    if (node->rest)
        follow(tails, node->rest, binding);
    return true;
}

typedef int16_t box_lanes __attribute__((vector_size(sizeof(int16_t) * BOX_FANOUT)));

/* A bit for each lane that is not zero. */
static ALWAYS_INLINE unsigned lane_bits(const box_lanes *lanes)
{
#if defined(__x86_64__)
    __m128i low = (__m128i)__builtin_shufflevector(*lanes, *lanes, 0, 1, 2, 3, 4, 5, 6, 7);
    __m128i high = (__m128i)__builtin_shufflevector(*lanes, *lanes, 8, 9, 10, 11, 12, 13, 14, 15);
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi16(low, high));
#else
    unsigned bits = 0;
    for (unsigned i = 0; i < BOX_FANOUT; i++)
        bits |= (unsigned)((*lanes)[i] & 1) << i;
    return bits;
#endif
}

/* For a dimension that is computed, or is not a number. False when any box may hold it. */
static NO_INLINE bool scale_rare_value(struct evaluator *evaluator, index_ref ref, unsigned dimension,
                                       const struct value *row, int16_t *scaled)
{
    struct box_node *node = ref_boxes(ref);
    const struct box_axis *axis = &node->axes[dimension];
    struct value value;
    if (axis->slot != BOX_COMPUTED)
        value = row[axis->slot];
    else if (!compute(evaluator, box_codes(node, ref_dimensions(ref))[dimension], row, &value))
        return false;
    double key;
    *scaled = range_key(&value, &key) ? box_scale(axis, key) : BOX_NO_VALUE;
    return true;
}

static NO_INLINE unsigned boxes_holding_rare(struct evaluator *evaluator, index_ref ref, const struct value *row)
{
    const struct box_node *node = ref_boxes(ref);
    unsigned inside = node->axes[0].lanes;
    for (unsigned i = 0; i < ref_dimensions(ref); i++) {
        int16_t scaled;
        if (!scale_rare_value(evaluator, ref, i, row, &scaled))
            continue;
        const box_lanes *bounds = (const box_lanes *)&node->bounds[i];
        box_lanes outside = (bounds[0] > scaled) | (scaled > bounds[1]);
        inside &= ~lane_bits(&outside);
    }
    return inside;
}

/* False when the dimension is not a slot that holds a number. */
static ALWAYS_INLINE bool test_dimension(const struct box_node *node, unsigned dimension, const struct value *row,
                                         box_lanes *outside)
{
    const struct box_axis *axis = &node->axes[dimension];
    if (UNLIKELY(axis->slot == BOX_COMPUTED))
        return false;
    const struct value *value = &row[axis->slot];
    if (UNLIKELY(value->kind != VALUE_INT && value->kind != VALUE_DOUBLE))
        return false;
    int16_t scaled = box_scale(axis, value_as_double(value));
    const box_lanes *bounds = (const box_lanes *)&node->bounds[dimension];
    *outside |= (bounds[0] > scaled) | (scaled > bounds[1]);
    return true;
}

/* A bit for each box that holds the event. */
static ALWAYS_INLINE unsigned boxes_holding(struct evaluator *evaluator, index_ref ref, const struct value *row)
{
    const struct box_node *node = ref_boxes(ref);
    unsigned dimensions = ref_dimensions(ref);
    box_lanes outside = {0};
#pragma GCC unroll 4
    for (unsigned i = 0; i < BOX_MAX_DIMENSIONS; i++) {
        if (i == dimensions)
            break;
        if (!test_dimension(node, i, row, &outside))
            return boxes_holding_rare(evaluator, ref, row);
    }
    return node->axes[0].lanes & ~lane_bits(&outside);
}

/* Tests a run of nodes first and follows their children after, so that no test waits on a branch that another's result
 * decides. */
static ALWAYS_INLINE void visit_boxes(struct descent *descent, struct tails *tails, const struct step *steps,
                                      size_t count)
{
    uint16_t found[DESCENT_RUN];
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++) {
        found[i] = (uint16_t)boxes_holding(descent->evaluator, steps[i].ref, steps[i].binding->row);
        any |= (uint64_t)(found[i] != 0) << i;
    }
    for (; any; any &= any - 1) {
        const struct step *step = &steps[__builtin_ctzll(any)];
        const index_ref *children = box_children(ref_boxes(step->ref), ref_dimensions(step->ref));
        unsigned inside = found[step - steps];
        do
            follow(tails, children[__builtin_ctz(inside)], step->binding);
        while ((inside &= inside - 1));
    }
}

static ALWAYS_INLINE void run_queues(struct descent *descent, struct tails *tails)
{
    const struct step *branch = descent->search->branches, *box = descent->search->boxes;
    const struct probe *probe = descent->search->probes;
    while ((branch < tails->branches || probe < tails->probes || box < tails->boxes) && has_room(descent, tails)) {
        for (const struct step *end = LESSER(tails->branches, branch + DESCENT_RUN); branch < end; branch++) {
            if (visit_equality(tails, branch->ref, branch->binding))
                continue;
            descent->tails = *tails;
            visit_rare_branch(descent, branch->ref, branch->binding);
            *tails = descent->tails;
        }
        for (const struct probe *end = LESSER(tails->probes, probe + DESCENT_RUN); probe < end; probe++) {
            index_ref child = look_up(probe->node, probe->hash);
            if (child)
                follow(tails, child, probe->binding);
        }
        size_t count = LESSER((size_t)(tails->boxes - box), DESCENT_RUN);
        visit_boxes(descent, tails, box, count);
        box += count;
    }
}

static ALWAYS_INLINE size_t bind_and_descend(struct descent *descent, const struct view *view,
                                             const struct event *events, size_t count)
{
    struct tails tails = descent->tails;
    struct binding *binding = descent->search->bindings;
    const char *full = (const char *)binding + BINDING_BYTES / 2;
    uint32_t event = 0, number = 0;
    for (; event < count && (const char *)binding <= full; event++) {
        struct routes routes = view_routes(view, &events[event]);
        for (const struct route *route = routes.routes; routes.count--; route++) {
            const struct binder *binder = route->binder;
            *binding = (struct binding){binder, event, number++};
            binder_fill(binder, &route->declared, &events[event], binding->row);
            for (const index_ref *root = route->roots; *root; root++)
                if (!visit_equality(&tails, *root, binding))
                    follow(&tails, *root, binding);
            binding = (struct binding *)(binding->row + binder->width);
        }
    }
    run_queues(descent, &tails);
    descent->tails = tails;
    descent->binding_count = number;
    return event;
}

#if defined(__x86_64__)
__attribute__((target("avx2,bmi,bmi2"))) static size_t descend_avx2(struct descent *descent, const struct view *view,
                                                                    const struct event *events, size_t count)
{
    return bind_and_descend(descent, view, events, count);
}
#endif

size_t descend(struct descent *descent, const struct view *view, const struct event *events, size_t count)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return descend_avx2(descent, view, events, count);
#endif
    return bind_and_descend(descent, view, events, count);
}
