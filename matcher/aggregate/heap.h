/* A pairing heap whose nodes are part of what it orders, so it never allocates. Adding and promoting are O(1), and
 * removing is amortised O(log n). A heap is a pointer to its top, and NULL when empty.
 *
 * `top` is ORDER_LESS for a heap with the least at its top, or ORDER_GREATER, and is the same in every call. */
#pragma once

#include "base/value.h"

struct heap_node {
    struct value value; /* a number */
    int64_t order;      /* decides between equal values */
    struct heap_node *child, *next;
    struct heap_node *previous; /* the parent, for a first child; NULL at the top */
};

static inline enum order order_of_numbers(const struct value *a, const struct value *b)
{
    if (a->kind == VALUE_INT && b->kind == VALUE_INT)
        return order_of_ints(a->integer, b->integer);
    return value_compare(a, b);
}

static inline enum order heap_compare(const struct heap_node *a, const struct heap_node *b)
{
    enum order order = order_of_numbers(&a->value, &b->value);
    return order == ORDER_EQUAL ? order_of_ints(a->order, b->order) : order;
}

void heap_add(struct heap_node **heap, struct heap_node *node, enum order top);
/* For a node that belongs below `parent`. Nodes that come in order then form a chain, and each leaves in O(1). */
void heap_add_below(struct heap_node *parent, struct heap_node *node, enum order top);
void heap_remove(struct heap_node **heap, struct heap_node *node, enum order top);
/* After a change that can only have brought the node nearer to the top. */
void heap_promote(struct heap_node **heap, struct heap_node *node, enum order top);

static inline struct heap_node *heap_pop(struct heap_node **heap, enum order top)
{
    struct heap_node *node = *heap;
    heap_remove(heap, node, top);
    return node;
}
