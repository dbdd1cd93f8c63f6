#include "ctl/delta/closure.h"

uint32_t closure_of(struct graph *graph, uint32_t start, enum reach reach)
{
    struct budget *budget = graph->budget;
    word_list found = {0};
    id_list queue = {0}, frontier = {0};
    if (!++graph->walks)
        budget_fail(budget, DELTA_OVER_LIMIT, "the query takes more than the limit of 2^32 closures");
    graph->nodes.items[start].mark = graph->walks;
    PUSH(budget, &queue, start);
    for (size_t next = 0; next < queue.count || frontier.count; next++) {
        if (next == queue.count) {
            for (size_t i = 0; i < frontier.count; i++)
                PUSH(budget, &queue, frontier.items[i]);
            graph_expand(graph, &frontier, reach);
        }
        uint32_t node = queue.items[next];
        if (!graph->nodes.items[node].complete) {
            PUSH(budget, &frontier, node);
            continue;
        }
        struct members members = graph_members(graph, node);
        bool confined = reach == REACH_SITE && graph_is_vertex(graph, node);
        for (size_t i = 0; i < members.count; i++) {
            uint32_t target = MEMBER_NODE(members.items[i]);
            if (confined && !graph_local(graph, node, target))
                continue;
            PUSH(budget, &found, members.items[i]);
            if (graph->nodes.items[target].mark != graph->walks)
                PUSH(budget, &queue, target);
            graph->nodes.items[target].mark = graph->walks;
        }
        budget_spend(budget, 1 + members.count);
    }
    budget_release(budget, queue.items, frontier.items);
    return graph_build(graph, &found);
}

uint32_t closure_all(struct graph *graph)
{
    if (graph->source)
        graph->source->expand(graph->source, graph, &(id_list){0}, REACH_NAMES);
    word_list vertices = {0};
    for (uint32_t node = 0; node < graph->nodes.count; node++)
        if (graph->nodes.items[node].mentioned)
            PUSH(graph->budget, &vertices, MEMBER(LABEL_EMPTY, node));
    return graph_build(graph, &vertices);
}

/* Explores all that is new below `start`, then carries each yes back along the edges that it saw. */
static void explore(struct ancestry *ancestry, struct classes *classes, uint32_t start)
{
    struct graph *graph = classes->graph;
    struct budget *budget = graph->budget;
    struct id_chains parents = {0};
    id_list queue = {0}, reaching = {0};
    *id_map_at(budget, &ancestry->explored, start) = false;
    PUSH(budget, &queue, start);
    for (size_t next = 0; next < queue.count; next++) {
        uint32_t node = queue.items[next];
        struct members members = graph_members(graph, node);
        for (size_t i = 0; i < members.count; i++) {
            uint32_t child = MEMBER_NODE(members.items[i]);
            bool is_target = (ancestry->by_class ? class_of(classes, child) : child) == ancestry->target;
            uint32_t *answer = id_map_at(budget, &ancestry->explored, child);
            if (*answer == NO_ID) {
                *answer = false;
                PUSH(budget, &queue, child);
            }
            if (is_target || *answer)
                PUSH(budget, &reaching, node);
            else
                id_chains_add(budget, &parents, child, node);
        }
        budget_spend(budget, 1 + 4 * members.count);
    }
    while (reaching.count) {
        uint32_t node = reaching.items[--reaching.count];
        *id_map_at(budget, &ancestry->explored, node) = true;
        for (uint32_t at = id_chains_take(budget, &parents, node); at != NO_ID; at = parents.links.items[at].next)
            PUSH(budget, &reaching, parents.links.items[at].id);
        budget_spend(budget, 4);
    }
    id_chains_release(budget, &parents);
    budget_release(budget, queue.items, reaching.items);
}

bool ancestry_reaches(struct ancestry *ancestry, struct classes *classes, uint32_t start)
{
    if (id_map_get(&ancestry->explored, start) == NO_ID)
        explore(ancestry, classes, start);
    return id_map_get(&ancestry->explored, start);
}
