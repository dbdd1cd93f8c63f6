#include "ctl/delta/graph.h"

#include "ctl/delta/url.h"

void graph_init(struct graph *graph, struct budget *budget)
{
    *graph = (struct graph){budget};
    graph_label(graph, TEXT(""));
    graph_label(graph, TEXT("fst"));
    graph_label(graph, TEXT("snd"));
}

static uint32_t add_node(struct graph *graph, struct graph_node node)
{
    PUSH(graph->budget, &graph->nodes, node);
    return (uint32_t)graph->nodes.count - 1;
}

uint32_t graph_vertex(struct graph *graph, struct text name)
{
    uint32_t id = interner_add(graph->budget, &graph->names, name);
    if (id == graph->vertex_of_name.count)
        PUSH(graph->budget, &graph->vertex_of_name, add_node(graph, (struct graph_node){.name = id}));
    return graph->vertex_of_name.items[id];
}

uint32_t graph_find(const struct graph *graph, struct text name)
{
    uint32_t id = interner_find(&graph->names, name);
    return id == NO_ID ? NO_ID : graph->vertex_of_name.items[id];
}

uint32_t graph_mention(struct graph *graph, struct text name)
{
    uint32_t vertex = graph_vertex(graph, name);
    graph->nodes.items[vertex].mentioned = true;
    return vertex;
}

uint32_t graph_label(struct graph *graph, struct text label)
{
    return interner_add(graph->budget, &graph->labels, label);
}

/* Traffic repeats its edges, and only the different ones should take memory. */
static void drop_repeats(struct graph *graph)
{
    size_t capacity = 16, kept = 0;
    while (capacity < graph->arrived.count * 3 / 2)
        capacity *= 2;
    uint32_t *slots = budget_zeroed(graph->budget, capacity * sizeof *slots);
    struct graph_edge *edges = graph->arrived.items;
    for (size_t i = 0; i < graph->arrived.count; i++) {
        size_t at = hash_bytes(&edges[i], sizeof *edges) & (capacity - 1);
        while (slots[at] && memcmp(&edges[slots[at] - 1], &edges[i], sizeof *edges) != 0)
            at = (at + 1) & (capacity - 1);
        if (!slots[at]) {
            edges[kept++] = edges[i];
            slots[at] = (uint32_t)kept;
        }
        budget_spend(graph->budget, 1);
    }
    budget_release(graph->budget, slots);
    graph->arrived.count = kept;
    GROW(graph->budget, &graph->arrived, kept);
}

void graph_add_edge(struct graph *graph, struct text from, struct text label, struct text to)
{
    struct graph_edge edge;
    edge.from = graph_mention(graph, from);
    edge.label = graph_label(graph, label);
    edge.to = graph_mention(graph, to);
    if (graph->nodes.items[edge.from].complete)
        return;
    if (graph->arrived.count == graph->arrived.capacity && !graph->source)
        drop_repeats(graph);
    PUSH(graph->budget, &graph->arrived, edge);
}

/* Takes time by the edges that have arrived, however large the graph is. */
void graph_settle(struct graph *graph)
{
    struct graph_node *nodes = graph->nodes.items;
    const struct graph_edge *edges = graph->arrived.items;
    size_t count = graph->arrived.count;
    uint64_t *room = budget_keep(graph->budget, count * sizeof *room);
    for (size_t i = 0; i < count; i++)
        nodes[edges[i].from].count++;
    for (size_t i = 0; i < count; i++) {
        struct graph_node *node = &nodes[edges[i].from];
        if (!node->members) {
            node->members = room;
            room += node->count;
            node->count = 0;
        }
        ((uint64_t *)node->members)[node->count++] = MEMBER(edges[i].label, edges[i].to);
    }
    for (size_t i = 0; i < count; i++) {
        struct graph_node *node = &nodes[edges[i].from];
        if (node->complete)
            continue;
        node->count = (uint32_t)words_sort(graph->budget, (uint64_t *)node->members, node->count);
        node->complete = true;
        graph->edge_count += node->count;
    }
    budget_release(graph->budget, graph->arrived.items);
    memset(&graph->arrived, 0, sizeof graph->arrived);
    for (; !graph->source && graph->complete_names < graph->vertex_of_name.count; graph->complete_names++)
        nodes[graph->vertex_of_name.items[graph->complete_names]].complete = true;
}

uint32_t graph_build(struct graph *graph, word_list *members)
{
    size_t count = words_sort(graph->budget, members->items, members->count);
    uint32_t id =
        interner_add(graph->budget, &graph->built, (struct text){(char *)members->items, count * sizeof(uint64_t)});
    budget_release(graph->budget, members->items);
    if (id == graph->node_of_built.count) {
        struct graph_node node = {(const uint64_t *)graph->built.texts.items[id].data, (uint32_t)count, NO_ID,
                                  .kind = NODE_BUILT, .complete = true};
        PUSH(graph->budget, &graph->node_of_built, add_node(graph, node));
    }
    return graph->node_of_built.items[id];
}

uint32_t graph_add_copy(struct graph *graph, uint32_t original)
{
    return add_node(
        graph, (struct graph_node){.name = graph->nodes.items[original].name, .kind = NODE_COPY, .complete = true});
}

static void add_to_frontier(struct graph *graph, id_list *frontier, uint32_t vertex)
{
    struct graph_node *node = &graph->nodes.items[vertex];
    if (!node->asked && !node->complete)
        PUSH(graph->budget, frontier, vertex);
    node->asked = true;
}

/* A source that goes beyond the frontier gives only the edges that one server has. Those vertices make the next
 * frontier, so that the other servers add theirs before anything is settled. */
void graph_expand(struct graph *graph, id_list *frontier, enum reach reach)
{
    id_list wanted = {0};
    for (size_t i = 0; i < frontier->count; i++)
        add_to_frontier(graph, &wanted, frontier->items[i]);
    frontier->count = 0;
    for (size_t done = 0, seen = 0; graph->source && done < wanted.count;) {
        id_list round = {wanted.items + done, wanted.count - done};
        done = wanted.count;
        graph->source->expand(graph->source, graph, &round, reach);
        for (; seen < graph->arrived.count; seen++)
            add_to_frontier(graph, &wanted, graph->arrived.items[seen].from);
        budget_check(graph->budget);
    }
    graph_settle(graph);
    for (size_t i = 0; i < wanted.count; i++)
        graph->nodes.items[wanted.items[i]].complete = true;
    budget_release(graph->budget, wanted.items);
}

void graph_expand_known(struct graph *graph, enum reach reach)
{
    id_list frontier = {0};
    for (; graph->complete_names < graph->vertex_of_name.count; graph->complete_names++)
        PUSH(graph->budget, &frontier, graph->vertex_of_name.items[graph->complete_names]);
    graph_expand(graph, &frontier, reach);
    budget_release(graph->budget, frontier.items);
}

static uint32_t site_of(struct graph *graph, uint32_t vertex)
{
    uint32_t name = graph->nodes.items[vertex].name;
    while (graph->site_of_name.count <= name)
        PUSH(graph->budget, &graph->site_of_name, NO_ID);
    if (graph->site_of_name.items[name] == NO_ID) {
        struct text host = url_host(graph_name(graph, vertex));
        char *lower = budget_resize(graph->budget, NULL, host.length);
        for (size_t i = 0; i < host.length; i++)
            lower[i] = ascii_lower(host.data[i]);
        graph->site_of_name.items[name] = interner_add(graph->budget, &graph->hosts, (struct text){lower, host.length});
        budget_release(graph->budget, lower);
    }
    return graph->site_of_name.items[name];
}

bool graph_local(struct graph *graph, uint32_t a, uint32_t b)
{
    return graph_is_vertex(graph, a) && graph_is_vertex(graph, b) && site_of(graph, a) == site_of(graph, b);
}
