/* Finds the members that a generator should try. Sums and unions of a growing set are walked in place, since building
 * them afresh in every round would make a `fix` quadratic. */
#include "ctl/delta/evaluator.h"

#define FEW_MEMBERS 8

struct probe {
    unsigned kind;
    const uint64_t *keys;
    size_t count;
};

struct members keyed_members(struct evaluator *evaluator, unsigned kind, const uint64_t *member)
{
    struct members members =
        kind & KEY_OF_MEMBERS ? graph_members(evaluator->graph, MEMBER_NODE(*member)) : (struct members){member, 1};
    budget_spend(evaluator->budget, 1 + 4 * members.count);
    return members;
}

uint32_t keyed_member_key(struct evaluator *evaluator, unsigned kind, uint64_t keyed)
{
    return kind & KEY_BY_CLASS ? class_of(&evaluator->classes, MEMBER_NODE(keyed)) : MEMBER_NODE(keyed);
}

static bool visit_all(struct evaluator *evaluator, struct members members, struct visitor *visitor)
{
    for (size_t i = 0; i < members.count; i++) {
        budget_spend(evaluator->budget, 1);
        if (!visitor->visit(visitor, members.items[i]))
            return false;
    }
    return true;
}

static bool visit_indexed(struct evaluator *evaluator, struct members members, struct member_index *index,
                          const struct probe *probe, struct visitor *visitor)
{
    for (; index->covered < members.count; index->covered++) {
        struct members keyed = keyed_members(evaluator, probe->kind, &members.items[index->covered]);
        for (size_t i = 0; i < keyed.count; i++)
            id_chains_add(evaluator->budget, &index->positions,
                          keyed_member_key(evaluator, probe->kind, keyed.items[i]), (uint32_t)index->covered);
    }
    const struct id_chains *chains = &index->positions;
    for (size_t i = 0; i < probe->count; i++) {
        budget_spend(evaluator->budget, 1);
        for (uint32_t at = id_map_get(&chains->heads, probe->keys[i]); at != NO_ID; at = chains->links.items[at].next)
            if (!visit_all(evaluator, (struct members){&members.items[chains->links.items[at].id], 1}, visitor))
                return false;
    }
    return true;
}

/* A set is in order of nodes, and needs no index to find them. */
static bool visit_bisected(struct evaluator *evaluator, struct members members, const struct probe *probe,
                           struct visitor *visitor)
{
    for (size_t i = 0; i < probe->count; i++) {
        size_t low = 0;
        for (size_t high = members.count; low < high;) {
            size_t middle = (low + high) / 2;
            if (MEMBER_NODE(members.items[middle]) < probe->keys[i])
                low = middle + 1;
            else
                high = middle;
        }
        budget_spend(evaluator->budget, 4);
        for (; low < members.count && MEMBER_NODE(members.items[low]) == probe->keys[i]; low++)
            if (!visit_all(evaluator, (struct members){&members.items[low], 1}, visitor))
                return false;
    }
    return true;
}

/* A set earns an index when it is searched a second time. */
static struct member_index *index_of(struct evaluator *evaluator, uint32_t node, unsigned kind)
{
    if (id_map_add(evaluator->budget, &evaluator->index_numbers, word_of(node, kind)))
        return NULL;
    uint32_t *number = id_map_at(evaluator->budget, &evaluator->index_numbers, word_of(node, kind));
    if (*number == NO_ID) {
        *number = (uint32_t)evaluator->indexes.count;
        PUSH(evaluator->budget, &evaluator->indexes, budget_zeroed(evaluator->budget, sizeof(struct member_index)));
    }
    return evaluator->indexes.items[*number];
}

static bool scan_node(struct evaluator *evaluator, uint32_t node, const struct probe *probe, struct visitor *visitor)
{
    struct members members = graph_members(evaluator->graph, node);
    if (!probe || members.count <= FEW_MEMBERS + probe->count)
        return visit_all(evaluator, members, visitor);
    if (!probe->kind)
        return visit_bisected(evaluator, members, probe, visitor);
    struct member_index *index = index_of(evaluator, node, probe->kind);
    return index ? visit_indexed(evaluator, members, index, probe, visitor) : visit_all(evaluator, members, visitor);
}

/* A scan that its visitor ended would end there however the set grew, so it watches nothing. */
static bool scan_growth(struct evaluator *evaluator, struct growth *growth, const struct probe *probe,
                        struct visitor *visitor)
{
    struct members members = {growth->members.items, growth->members.count};
    if (probe ? !visit_indexed(evaluator, members, &growth->indexes[probe->kind], probe, visitor)
              : !visit_all(evaluator, members, visitor))
        return false;
    if (!probe)
        growth_watch_all(evaluator, growth);
    for (size_t i = 0; probe && growth->task != NO_ID && i < probe->count; i++)
        id_chains_add(evaluator->budget, &growth->watchers[probe->kind], (uint32_t)probe->keys[i], growth->task);
    return true;
}

struct opener {
    struct visitor visitor;
    struct evaluator *evaluator;
    const struct probe *probe;
    struct visitor *inner;
};

static bool open_member(struct visitor *visitor, uint64_t member)
{
    struct opener *opener = CONTAINER_OF(visitor, struct opener, visitor);
    return scan_node(opener->evaluator, MEMBER_NODE(member), opener->probe, opener->inner);
}

static bool scan(struct evaluator *evaluator, const struct form *set, const struct probe *probe,
                 struct visitor *visitor)
{
    if (set->growing && set->kind == FORM_VARIABLE)
        return scan_growth(evaluator, evaluator->variables[set->slot].growth, probe, visitor);
    if (set->growing && set->kind == FORM_PLUS) {
        for (const struct form *part = set->left; part; part = part->next)
            if (!scan(evaluator, part, probe, visitor))
                return false;
        return true;
    }
    if (set->growing && set->kind == FORM_UNION) {
        bool lifts = probe && !(probe->kind & KEY_OF_MEMBERS);
        return scan(evaluator, set->left,
                    lifts ? &(struct probe){probe->kind | KEY_OF_MEMBERS, probe->keys, probe->count} : NULL,
                    &(struct opener){{open_member}, evaluator, probe, visitor}.visitor);
    }
    return scan_node(evaluator, evaluate(evaluator, set), probe, visitor);
}

struct collector {
    struct visitor visitor;
    struct budget *budget;
    word_list *words;
};

static bool collect_member(struct visitor *visitor, uint64_t member)
{
    struct collector *collector = CONTAINER_OF(visitor, struct collector, visitor);
    PUSH(collector->budget, collector->words, member);
    return true;
}

void scan_into(struct evaluator *evaluator, const struct form *term, word_list *members)
{
    scan(evaluator, term, NULL, &(struct collector){{collect_member}, evaluator->budget, members}.visitor);
}

bool scan_generator(struct evaluator *evaluator, const struct form *generator, struct visitor *visitor)
{
    const struct index_hint *hint = &generator->hint;
    const struct form *set = generator->left;
    size_t size = !hint->term    ? 0
                  : set->growing ? SIZE_MAX
                                 : graph_members(evaluator->graph, evaluate(evaluator, set)).count;
    if (size <= FEW_MEMBERS)
        return scan(evaluator, set, NULL, visitor);
    unsigned kind = hint->by_name ? 0 : KEY_BY_CLASS;
    uint32_t sought = evaluate(evaluator, hint->term);
    if (hint->kind != HINT_WITHIN) {
        uint64_t key = hint->by_name ? sought : class_of(&evaluator->classes, sought);
        return scan(evaluator, set, &(struct probe){kind | (hint->kind == HINT_HOLDS ? KEY_OF_MEMBERS : 0), &key, 1},
                    visitor);
    }
    struct members within = graph_members(evaluator->graph, sought);
    if (within.count >= size)
        return scan(evaluator, set, NULL, visitor);
    word_list keys = {0};
    budget_spend(evaluator->budget, 1 + 4 * within.count);
    for (size_t i = 0; i < within.count; i++)
        PUSH(evaluator->budget, &keys, keyed_member_key(evaluator, kind, within.items[i]));
    struct probe probe = {kind, keys.items, keys.items ? words_sort(evaluator->budget, keys.items, keys.count) : 0};
    bool finished = scan(evaluator, set, &probe, visitor);
    budget_release(evaluator->budget, keys.items);
    return finished;
}
