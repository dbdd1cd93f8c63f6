#include "matcher/alpha/descent.h"

#include "base/events/burst_set.h"
#include "matcher/alpha/scanner.h"
#include "matcher/alpha/table_fill.h"

#define TYPES_SAMPLE 8

static ALWAYS_INLINE void start_probe(struct tails *tails, const struct hash_node *node, uint64_t key,
                                      const struct binding *binding)
{
    const struct hash_cell *home = &node->cells[hash_node_home(node, key)];
    __builtin_prefetch(home);
    *tails->probes++ = (struct probe){node, home, binding, key};
}

static ALWAYS_INLINE index_ref look_up(const struct hash_node *node, uint64_t key)
{
    return node->cells[hash_node_find(node, key)].child;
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

void descent_add_candidate(struct descent *descent, index_ref alpha, const struct binding *binding)
{
    __builtin_prefetch(ref_pointer(alpha));
    if (has_room(descent, &descent->tails))
        *descent->tails.candidates++ = (struct step){alpha, binding};
}

bool descent_fill_whole(struct descent *descent, const struct binding *binding)
{
    const struct event *event = &descent->events[binding->event];
    if (binding->binder->whole_slot == NO_SLOT)
        return true;
    if (event->plan && !descent->search->complete(descent->search->context, event)) {
        descent->overflowed = true;
        return false;
    }
    binding->row[binding->binder->whole_slot] = value_object(event->members, event->member_count);
    return true;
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
        *hash = index_key_of_value(value);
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
            uint64_t cell = hash_node_find(node, hash);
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

static NO_INLINE void visit_rarely(struct descent *descent, index_ref ref, const struct binding *binding)
{
    if ((ref & REF_KIND_MASK) == REF_SCANNER) {
        const struct scanner *scanner = ref_pointer(ref);
        descent_visit_scanner(descent, scanner, binding);
        follow_if_room(descent, scanner->rest, binding);
    } else if ((ref & REF_KIND_MASK) == REF_SCAN) {
        visit_scan(descent, ref_pointer(ref), binding);
    } else {
        visit_hash(descent, ref_pointer(ref), binding);
    }
}

/* Whether the node is a hash on a slot that holds an integer, a string or nothing, which is then done. */
static ALWAYS_INLINE bool visit_equality(struct tails *tails, index_ref ref, const struct binding *binding)
{
    if ((ref & REF_KIND_MASK) != REF_EQUALITY)
        return false;
    const struct hash_node *node = (const struct hash_node *)(ref - REF_EQUALITY);
    const struct value *value = &binding->row[node->subject.slot];
    if (value->kind == VALUE_STRING)
        start_probe(tails, node, index_key_of_string(value_text(value)), binding);
    else if (value->kind == VALUE_INT)
        start_probe(tails, node, index_key_of_integer(value->integer), binding);
    else if (value->kind != VALUE_UNKNOWN)
        return false;
    if (node->rest)
        follow(tails, node->rest, binding);
    return true;
}

static NO_INLINE void visit_branches(struct descent *descent, const struct step *step, const struct step *end)
{
    for (; step < end; step++)
        if (!visit_equality(&descent->tails, step->ref, step->binding))
            visit_rarely(descent, step->ref, step->binding);
}

static NO_INLINE void finish_probes(struct descent *descent, const struct probe *probe, const struct probe *end)
{
    struct tails tails = descent->tails;
    for (; probe < end; probe++) {
        /* Which of its first two cells a key is in cannot be predicted. */
        const struct hash_cell *cell = probe->home + (probe->home->key != probe->key);
        index_ref child = LIKELY(cell->key == probe->key) ? cell->child : look_up(probe->node, probe->key);
        if (child)
            follow(&tails, child, probe->binding);
    }
    descent->tails = tails;
}

static void run_queues(struct descent *descent)
{
    const struct tails *tails = &descent->tails;
    const struct step *branch = descent->search->branches, *box = descent->search->boxes;
    const struct probe *probe = descent->search->probes;
    while ((branch < tails->branches || probe < tails->probes || box < tails->boxes) && has_room(descent, tails)) {
        size_t count = LESSER((size_t)(tails->branches - branch), DESCENT_RUN);
        if (count)
            visit_branches(descent, branch, branch + count);
        branch += count;
        if ((count = LESSER((size_t)(tails->probes - probe), DESCENT_RUN)))
            finish_probes(descent, probe, probe + count);
        probe += count;
        if ((count = LESSER((size_t)(tails->boxes - box), DESCENT_RUN)))
            descent_visit_boxes(descent, box, count);
        box += count;
    }
}

/* Makes a row from the event's members for each of its routes. Returns the next binding. */
static NO_INLINE struct binding *bind_members(struct descent *descent, const struct view *view,
                                              const struct event *event, uint32_t position, struct binding *binding)
{
    struct search *search = descent->search;
    struct routes routes = view_routes(view, event);
    for (const struct route *route = routes.routes; routes.count--; route++, binding++) {
        *binding = (struct binding){route->binder, route->roots, descent->rows, position};
        descent->rows += route->binder->width;
        if (!binder_fill(route->binder, &route->declared, event, binding->row))
            descent->overflowed |= !binder_fill_by_name(route->binder, event, binding->row, &search->lists);
    }
    descent->is_full = (size_t)(descent->rows - search->rows) > ROW_BYTES / 2 / sizeof *descent->rows ||
                       search->lists.used > BURST_LIST_BYTES;
    return binding;
}

static ALWAYS_INLINE void enter_index(struct tails *tails, const struct binding *binding)
{
    for (const index_ref *root = binding->roots; *root; root++)
        if (!visit_equality(tails, *root, binding))
            follow(tails, *root, binding);
}

static NO_INLINE void enter_indexes(struct descent *descent, const struct binding *binding, const struct binding *end)
{
    struct tails tails = descent->tails;
    for (; binding < end; binding++)
        enter_index(&tails, binding);
    descent->tails = tails;
}

/* The indexes of different types start with different kinds of node. */
static NO_INLINE void enter_indexes_by_type(struct descent *descent, const struct binding *bindings, size_t count)
{
    uint8_t tags[BURST_SET_SIZE] = {0};
    for (size_t i = 0; i < count; i++)
        tags[i] = (uint8_t)((uintptr_t)bindings[i].roots / sizeof(index_ref));
    struct tails tails = descent->tails;
    for (burst_set left = burst_before(count), set; left; left &= ~set) {
        set = left & burst_tagged(tags, tags[burst_first(left)]);
        BURST_EACH (i, set)
            enter_index(&tails, &bindings[i]);
    }
    descent->tails = tails;
}

/* A few stand for all, since it decides only the speed. */
static bool seem_of_one_type(const struct binding *bindings, size_t count)
{
    for (size_t i = 1; i < LESSER(count, TYPES_SAMPLE); i++)
        if (bindings[i].roots != bindings->roots)
            return false;
    return true;
}

size_t descend(struct descent *descent, const struct view *view, size_t count)
{
    const struct event *events = descent->events;
    struct search *search = descent->search;
    struct binding *binding = search->bindings;
    descent->rows = search->rows;
    for (size_t i = 0; i < count; i++) {
        if (LIKELY(events[i].plan)) {
            const struct route *route = plan_route(events[i].plan);
            *binding++ = (struct binding){route->binder, route->roots, events[i].row, (uint32_t)i};
            continue;
        }
        binding = bind_members(descent, view, &events[i], (uint32_t)i, binding);
        count = descent->is_full ? i + 1 : count;
    }
    descent->binding_count = (size_t)(binding - search->bindings);
    if (UNLIKELY(view->reads_tables))
        table_slots_fill(search->bindings, binding, search->tables_at ? search->tables_at : view->generation,
                         descent->evaluator, &search->lists);
    if (descent->binding_count > BURST_SET_SIZE || seem_of_one_type(search->bindings, descent->binding_count))
        enter_indexes(descent, search->bindings, binding);
    else
        enter_indexes_by_type(descent, search->bindings, descent->binding_count);
    run_queues(descent);
    return count;
}
