#include "matcher/alpha/descent.h"
#include "matcher/alpha/table_fill.h"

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

/* The cell of the key, or else a free one. */
static ALWAYS_INLINE uint64_t find_cell(const struct hash_node *node, uint64_t hash)
{
    uint64_t i = hash & node->mask;
    while (node->cells[i].hash != hash && node->cells[i].child)
        i = (i + 1) & node->mask;
    return i;
}

static ALWAYS_INLINE index_ref look_up(const struct hash_node *node, uint64_t hash)
{
    return node->cells[find_cell(node, hash)].child;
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

static bool read_subject(struct descent *descent, struct subject subject, const struct binding *binding,
                         struct value *value)
{
    if (subject.code) {
        bool may_be_kept = subject.code->op == EXPR_LOOKUP && subject.code->detail == LOOKUP_HAS_SLOT;
        return (may_be_kept && lookup_read_slot(subject.code, binding->row, value)) ||
               descent_compute(descent, subject.code, binding, value);
    }
    *value = binding->row[subject.slot];
    return true;
}

/* Starts a visit in which several members of a list may lead to one child, or to one alpha. */
static void begin_members(struct descent *descent)
{
    descent->may_repeat = true;
    descent->search->visit++;
}

/* Otherwise the repeats would multiply at each level. */
static void follow_once(struct descent *descent, uint64_t number, index_ref child, const struct binding *binding)
{
    uint64_t *last = &descent->search->followed[number & ((1U << FOLLOWED_BITS) - 1)];
    uint64_t now = descent->search->visit << (32 - FOLLOWED_BITS) | number >> FOLLOWED_BITS;
    if (!child || *last == now)
        return;
    *last = now;
    follow_if_room(descent, child, binding);
}

/* False when the value can have no key in the node. */
static bool key_in_node(const struct hash_node *node, const struct value *value, uint64_t *hash)
{
    struct network address;
    if (node->kind == ATOM_EQUAL || node->kind == ATOM_MEMBER) {
        *hash = value_hash(value);
        return true;
    }
    if (value->kind != VALUE_STRING)
        return false;
    if (node->kind == ATOM_PREFIX || node->kind == ATOM_SUFFIX) {
        if (value->length < node->length)
            return false;
        *hash = hash_of_affix(value_text(value), node->kind, node->length);
        return true;
    }
    if (!address_parse(value_text(value), &address) || (address.size == 4) != (node->kind == ATOM_NETWORK4))
        return false;
    *hash = hash_of_network(address, node->length);
    return true;
}

static void probe_members(struct descent *descent, const struct hash_node *node, const struct value *list,
                          const struct binding *binding)
{
    for (const struct value *member = list->items; member < list->items + list->length; member++) {
        uint64_t hash;
        if (member->kind == VALUE_LIST) {
            probe_members(descent, node, member, binding);
        } else if (key_in_node(node, member, &hash)) {
            uint64_t cell = find_cell(node, hash);
            follow_once(descent, cell, node->cells[cell].child, binding);
        }
    }
}

static void visit_hash(struct descent *descent, const struct hash_node *node, const struct binding *binding)
{
    struct value value;
    uint64_t hash;
    if (node->kind == HASH_PRESENT_SLOTS) {
        for (uint32_t slot = 0; slot < binding->binder->width; slot++)
            if (binding->row[slot].kind != VALUE_UNKNOWN)
                follow_if_room(descent, look_up(node, hash_word(slot)), binding);
    } else if (!read_subject(descent, node->subject, binding, &value)) {
        descent->may_repeat = true;
        for (uint64_t i = 0; i <= node->mask; i++)
            follow_if_room(descent, node->cells[i].child, binding);
    } else if (value.kind == VALUE_LIST) {
        begin_members(descent);
        probe_members(descent, node, &value, binding);
    } else if (node->kind != ATOM_MEMBER && key_in_node(node, &value, &hash)) {
        start_probe(&descent->tails, node, hash, binding);
    }
    follow_if_room(descent, node->rest, binding);
}

struct scan {
    struct descent *descent;
    const struct scan_node *node;
    const struct binding *binding;
    bool has_members;
};

static int follow_match(unsigned id, UNUSED unsigned long long from, UNUSED unsigned long long to,
                        UNUSED unsigned flags, void *context)
{
    struct scan *scan = context;
    if (scan->has_members)
        follow_once(scan->descent, id, scan->node->children[id], scan->binding);
    else
        follow_if_room(scan->descent, scan->node->children[id], scan->binding);
    return 0;
}

/* At any depth, as `search` looks. */
static bool scan_strings(struct scan *scan, const struct value *value)
{
    if (value->kind == VALUE_STRING)
        return hs_scan(scan->node->database, value->length ? value->string : "", value->length, 0,
                       evaluator_scan_scratch(scan->descent->evaluator), follow_match, scan) == HS_SUCCESS;
    for (uint32_t i = 0; value->kind >= VALUE_LIST && i < value->length; i++)
        if (!scan_strings(scan, value->kind == VALUE_LIST ? &value->items[i] : &value->members[i].value))
            return false;
    return true;
}

static void visit_scan(struct descent *descent, const struct scan_node *node, const struct binding *binding)
{
    struct value value;
    bool sound = read_subject(descent, node->subject, binding, &value);
    struct scan scan = {descent, node, binding, value.kind >= VALUE_LIST};
    if (scan.has_members)
        begin_members(descent);
    sound = sound && scan_strings(&scan, &value);
    descent->may_repeat |= !sound;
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

/* Whether the node is a hash on a slot that holds no list, which is then done. */
static ALWAYS_INLINE bool visit_equality(struct tails *tails, index_ref ref, const struct binding *binding)
{
    if ((ref & REF_KIND_MASK) != REF_EQUALITY)
        return false;
    const struct hash_node *node = ref_pointer(ref);
    const struct value *value = &binding->row[node->subject.slot];
    uint64_t hash;
    if (value->kind == VALUE_STRING)
        hash = hash_text(value_text(value));
    else if (LIKELY(value->kind != VALUE_LIST))
        hash = value_hash(value);
    else
        return false;
    start_probe(tails, node, hash, binding);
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
static ALWAYS_INLINE unsigned boxes_holding(struct descent *descent, index_ref ref, const struct binding *binding)
{
    const struct box_node *node = ref_boxes(ref);
    unsigned dimensions = ref_dimensions(ref);
    box_lanes outside = {0};
#pragma GCC unroll 4
    for (unsigned i = 0; i < BOX_MAX_DIMENSIONS; i++) {
        if (i == dimensions)
            break;
        if (!test_dimension(node, i, binding->row, &outside))
            return descent_boxes_holding(descent, ref, binding);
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
        found[i] = (uint16_t)boxes_holding(descent, steps[i].ref, steps[i].binding);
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

static NO_INLINE void bind_by_name(struct descent *descent, struct binding *binding, const struct event *event)
{
    struct arena *lists = &descent->search->lists;
    descent->overflowed |= !binder_fill_by_name(binding->binder, event, binding->row, lists);
    if (lists->used > BURST_LIST_BYTES)
        descent->full = (const char *)binding;
}

static ALWAYS_INLINE void enter_indexes(struct tails *tails, const struct route *route, const struct binding *binding)
{
    for (const index_ref *root = route->roots; *root; root++)
        if (!visit_equality(tails, *root, binding))
            follow(tails, *root, binding);
}

/* With `reads_tables`, no event enters the indexes until all are bound and looked up. */
static ALWAYS_INLINE size_t bind_and_descend(struct descent *descent, const struct view *view,
                                             const struct event *events, size_t count, bool reads_tables)
{
    struct tails tails = descent->tails;
    struct binding *binding = descent->search->bindings;
    descent->full = (const char *)binding + BINDING_BYTES / 2;
    uint32_t event = 0, number = 0;
    for (; event < count && (const char *)binding <= descent->full; event++) {
        struct routes routes = view_routes(view, &events[event]);
        for (const struct route *route = routes.routes; routes.count--; route++) {
            const struct binder *binder = route->binder;
            *binding = (struct binding){binder, event, number++};
            if (!binder_fill(binder, &route->declared, &events[event], binding->row))
                bind_by_name(descent, binding, &events[event]);
            if (!reads_tables)
                enter_indexes(&tails, route, binding);
            binding = (struct binding *)(binding->row + binder->width);
        }
    }
    if (reads_tables) {
        struct search *search = descent->search;
        table_slots_fill(search->bindings, binding, search->tables_at ? search->tables_at : view->generation,
                         descent->evaluator, &search->lists);
        binding = search->bindings;
        for (uint32_t i = 0; i < event; i++)
            for (struct routes routes = view_routes(view, &events[i]); routes.count--; binding = binding_next(binding))
                enter_indexes(&tails, routes.routes++, binding);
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
    return bind_and_descend(descent, view, events, count, false);
}
#endif

static NO_INLINE size_t descend_with_tables(struct descent *descent, const struct view *view,
                                            const struct event *events, size_t count)
{
    return bind_and_descend(descent, view, events, count, true);
}

size_t descend(struct descent *descent, const struct view *view, const struct event *events, size_t count)
{
    if (UNLIKELY(view->reads_tables))
        return descend_with_tables(descent, view, events, count);
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return descend_avx2(descent, view, events, count);
#endif
    return bind_and_descend(descent, view, events, count, false);
}
