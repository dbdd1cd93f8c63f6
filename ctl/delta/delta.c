#include "ctl/delta/delta.h"

#include "base/alloc.h"
#include "ctl/delta/evaluator.h"
#include "ctl/delta/query.h"
#include "rdl/diagnostics.h"

#define MAX_UNKNOWN_NAMES 10

static bool start_graph(struct delta *delta, struct error *error)
{
    return BUDGET_RUN(&delta->budget, graph_init(&delta->graph, &delta->budget), error);
}

struct delta *delta_create(const struct delta_limits *limits, struct error *error)
{
    struct delta *delta = NEW(struct delta, error, 0);
    if (!delta)
        return NULL;
    budget_init(&delta->budget, limits);
    delta->budget.limits.memory = LESSER(limits->memory, DELTA_MAX_MEMORY);
    if (start_graph(delta, error))
        return delta;
    delta_free(delta);
    return NULL;
}

void delta_free(struct delta *delta)
{
    if (delta)
        budget_destroy(&delta->budget);
    free(delta);
}

static void compile(struct syntax *syntax)
{
    syntax_parse(syntax);
    syntax_resolve(syntax);
}

bool delta_compile(struct delta *delta, struct text query, struct rdl_diagnostic *diagnostic, struct error *error)
{
    delta->syntax = (struct syntax){&delta->graph, query.data ? query : TEXT("")};
    if (BUDGET_RUN(&delta->budget, compile(&delta->syntax), error))
        return true;
    if (error->code != DELTA_BAD_QUERY)
        return false;
    struct diagnostics diagnostics = {0};
    diagnostics_add(&diagnostics, delta->syntax.error_offset, "%s", error->message);
    diagnostics_locate(&diagnostics, delta->syntax.source, NULL);
    *diagnostic = diagnostics.items[0];
    return false;
}

static void warn_of_unknown_names(struct delta *delta)
{
    const id_list *named = &delta->syntax.vertices;
    struct id_map told = {0};
    for (size_t i = 0; i < named->count && told.count < MAX_UNKNOWN_NAMES; i++) {
        uint32_t vertex = named->items[i];
        if (!delta->graph.nodes.items[vertex].mentioned && id_map_add(&delta->budget, &told, vertex))
            query_warn(delta, "no edge has the vertex \"%.*s\", so it is the empty set",
                       QUOTED(graph_name(&delta->graph, vertex)));
    }
}

bool delta_settle(struct delta *delta, struct error *error)
{
    return BUDGET_RUN(&delta->budget, graph_settle(&delta->graph), error);
}

static void run_query(struct delta *delta)
{
    graph_settle(&delta->graph);
    graph_expand_known(&delta->graph, REACH_STEP);
    delta->result = evaluate_query(&delta->syntax);
    delta->result_size = delta->syntax.is_formula ? delta->result : graph_members(&delta->graph, delta->result).count;
    edges_warn(delta);
    warn_of_unknown_names(delta);
}

bool delta_evaluate(struct delta *delta, struct error *error)
{
    return BUDGET_RUN(&delta->budget, run_query(delta), error);
}

struct text delta_warnings(const struct delta *delta)
{
    return (struct text){delta->warnings.items, delta->warnings.count};
}

struct delta_facts delta_facts(const struct delta *delta)
{
    const struct graph *graph = &delta->graph;
    return (struct delta_facts){graph->vertex_of_name.count, graph->edge_count, delta->result_size, delta->budget.steps,
                                delta->budget.peak};
}
