#include "ctl/delta/classes.h"

#include "ctl/delta/refine.h"

typedef VECTOR(struct graph_edge) edge_list;

static void cover_all_nodes(struct classes *classes)
{
    while (classes->of_node.count < classes->graph->nodes.count)
        PUSH(classes->graph->budget, &classes->of_node, NO_ID);
}

/* The node's members have their classes. */
static uint32_t add_signature(struct classes *classes, uint32_t node, word_list *scratch)
{
    struct budget *budget = classes->graph->budget;
    struct members members = graph_members(classes->graph, node);
    scratch->count = 0;
    for (size_t i = 0; i < members.count; i++)
        PUSH(budget, scratch,
             MEMBER(MEMBER_LABEL(members.items[i]), classes->of_node.items[MEMBER_NODE(members.items[i])]));
    size_t count = words_sort(budget, scratch->items, scratch->count);
    return interner_add(budget, &classes->signatures, (struct text){(char *)scratch->items, count * sizeof(uint64_t)});
}

/* The states are the classes so far, then the fresh nodes, whose states stand in `of_node`. */
static edge_list list_edges(struct classes *classes, const id_list *fresh)
{
    struct budget *budget = classes->graph->budget;
    size_t old = classes->signatures.texts.count;
    edge_list edges = {0};
    for (uint32_t state = 0; state < old + fresh->count; state++) {
        struct members members;
        if (state < old) {
            struct text signature = classes->signatures.texts.items[state];
            members = (struct members){(const uint64_t *)signature.data, signature.length / sizeof(uint64_t)};
        } else {
            members = graph_members(classes->graph, fresh->items[state - old]);
        }
        for (size_t i = 0; i < members.count; i++) {
            uint32_t to = MEMBER_NODE(members.items[i]);
            PUSH(budget, &edges,
                 (struct graph_edge){state, MEMBER_LABEL(members.items[i]),
                                     state < old ? to : classes->of_node.items[to]});
        }
        budget_spend(budget, 1 + members.count);
    }
    return edges;
}

static void refine_fresh_nodes(struct classes *classes)
{
    struct graph *graph = classes->graph;
    struct budget *budget = graph->budget;
    while (graph->complete_names < graph->vertex_of_name.count)
        graph_expand_known(graph, REACH_ALL);
    cover_all_nodes(classes);
    uint32_t old = (uint32_t)classes->signatures.texts.count, *of_node = classes->of_node.items;
    id_list fresh = {0};
    for (; classes->refined < graph->nodes.count; classes->refined++) {
        if (graph->nodes.items[classes->refined].kind == NODE_BUILT)
            continue;
        of_node[classes->refined] = old + (uint32_t)fresh.count;
        PUSH(budget, &fresh, (uint32_t)classes->refined);
    }
    size_t state_count = old + fresh.count;
    edge_list edges = list_edges(classes, &fresh);
    uint32_t *blocks = refine_partition(budget, state_count, edges.items, edges.count);
    budget_release(budget, edges.items);

    /* Old classes differ from each other, so no block has two. */
    uint32_t *of_block = budget_resize(budget, NULL, state_count * sizeof *of_block), next = old;
    memset(of_block, 0xff, state_count * sizeof *of_block);
    for (uint32_t state = 0; state < old; state++)
        of_block[blocks[state]] = state;
    for (size_t i = 0; i < fresh.count; i++) {
        uint32_t *class = &of_block[blocks[old + i]];
        if (*class == NO_ID)
            *class = next++;
        of_node[fresh.items[i]] = *class;
    }
    /* New classes have new signatures, so in this order the interner numbers them alike. */
    word_list scratch = {0};
    for (size_t i = 0; i < fresh.count; i++)
        if (of_node[fresh.items[i]] == classes->signatures.texts.count)
            add_signature(classes, fresh.items[i], &scratch);
    budget_release(budget, scratch.items, of_block, blocks, fresh.items);
}

/* Built sets may nest deeper than the C stack would allow. */
uint32_t classes_find(struct classes *classes, uint32_t node)
{
    struct graph *graph = classes->graph;
    id_list stack = {0};
    word_list scratch = {0};
    cover_all_nodes(classes);
    PUSH(graph->budget, &stack, node);
    while (stack.count) {
        size_t depth = stack.count;
        uint32_t top = stack.items[depth - 1];
        if (classes->of_node.items[top] == NO_ID && graph->nodes.items[top].kind != NODE_BUILT)
            refine_fresh_nodes(classes);
        if (classes->of_node.items[top] != NO_ID) {
            stack.count--;
            continue;
        }
        struct members members = graph_members(graph, top);
        for (size_t i = 0; i < members.count; i++)
            if (classes->of_node.items[MEMBER_NODE(members.items[i])] == NO_ID)
                PUSH(graph->budget, &stack, MEMBER_NODE(members.items[i]));
        if (stack.count == depth)
            classes->of_node.items[top] = add_signature(classes, top, &scratch);
    }
    budget_release(graph->budget, stack.items, scratch.items);
    return classes->of_node.items[node];
}
