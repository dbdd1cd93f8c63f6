/* Draws a rule's network for Graphviz. */
#include "matcher/explain/graph.h"

static const struct {
    const char *name, *shape;
} looks[] = {
#define X(upper, word, name, shape) {#name, #shape},
    GRAPH_NODE_KINDS(X)
#undef X
};

static void draw_node(void *context, const struct graph_node *node)
{
    struct buffer *out = context;
    const char *name = looks[node->place.kind].name;
    buffer_printf(out, "  %s%u [shape=%s, label=\"", name, node->place.number, looks[node->place.kind].shape);
    for (size_t i = 0; i < node->label.length; i++) {
        char c = node->label.data[i];
        if (c == '\n' || c == '&')
            buffer_add_string(out, c == '\n' ? "\\n" : "&amp;");
        else
            buffer_printf(out, "%s%c", c == '"' || c == '\\' ? "\\" : "", c);
    }
    if (node->sharers)
        buffer_printf(out, "\\nshared with %u other rule%s", node->sharers, node->sharers == 1 ? "" : "s");
    buffer_add_string(out, "\"];\n");
    for (const struct graph_place *input = node->inputs; input < node->inputs + node->input_count; input++)
        buffer_printf(out, "  %s%u -> %s%u;\n", looks[input->kind].name, input->number, name, node->place.number);
}

void explain_rule_dot(struct buffer *out, const struct explain_request *request)
{
    buffer_add_string(out, "digraph rete {\n");
    if (!explain_rule_graph(request, draw_node, out))
        out->failed = true;
    buffer_add_string(out, "}\n");
}
