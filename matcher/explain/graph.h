/* A rule's part of the Rete network, as nodes to draw. */
#pragma once

#include "matcher/explain/explain.h"

/* The word for each, and what it is called and shaped like in Graphviz. */
#define GRAPH_NODE_KINDS(X)                                                                                            \
    X(TEST, test, alpha, box)                                                                                          \
    X(MEMORY, memory, memory, cylinder)                                                                                \
    X(JOIN, join, step, ellipse)                                                                                       \
    X(ABSENCE, absence, step, ellipse)                                                                                 \
    X(AGGREGATE, aggregate, step, ellipse)                                                                             \
    X(RULE, rule, rule, doubleoctagon)

enum graph_node_kind {
#define X(upper, word, name, shape) GRAPH_##upper,
    GRAPH_NODE_KINDS(X)
#undef X
};

/* Names a node within its rule. */
struct graph_place {
    enum graph_node_kind kind;
    unsigned number; /* below RULE_MAX_VARIABLES */
};

struct graph_node {
    struct graph_place place;
    struct text label; /* printable lines */
    struct text type;  /* of the events that it takes, for a node with no inputs */
    uint64_t identity; /* the same in each rule that shares the node; 0 when it is the rule's own */
    uint32_t sharers;  /* other rules */
    struct graph_place inputs[4];
    unsigned input_count;
};

typedef void graph_node_fn(void *context, const struct graph_node *node);

/* Gives each node after its inputs. False when out of memory. */
bool explain_rule_graph(const struct explain_request *request, graph_node_fn *visit, void *context);
