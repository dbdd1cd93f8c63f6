#include "matcher/aggregate/heap.h"

/* Makes one the other's first child. The winner's own `next` and `previous` are left to the caller. */
static struct heap_node *meld(struct heap_node *a, struct heap_node *b, enum order top)
{
    struct heap_node *winner = heap_compare(b, a) == top ? b : a, *loser = winner == a ? b : a;
    loser->previous = winner;
    loser->next = winner->child;
    if (loser->next)
        loser->next->previous = loser;
    winner->child = loser;
    return winner;
}

static void add_tree(struct heap_node **heap, struct heap_node *tree, enum order top)
{
    *heap = *heap ? meld(*heap, tree, top) : tree;
    (*heap)->next = (*heap)->previous = NULL;
}

static void cut(struct heap_node *node)
{
    *(node->previous->child == node ? &node->previous->child : &node->previous->next) = node->next;
    if (node->next)
        node->next->previous = node->previous;
}

/* In pairs from the first, and then into one from the last. */
static struct heap_node *meld_siblings(struct heap_node *rest, enum order top)
{
    struct heap_node *pairs = NULL;
    while (rest) {
        struct heap_node *first = rest, *second = first->next;
        rest = second ? second->next : NULL;
        struct heap_node *pair = second ? meld(first, second, top) : first;
        pair->next = pairs;
        pairs = pair;
    }
    struct heap_node *whole = pairs;
    for (struct heap_node *pair = pairs->next, *next; pair; pair = next) {
        next = pair->next;
        whole = meld(whole, pair, top);
    }
    return whole;
}

void heap_add(struct heap_node **heap, struct heap_node *node, enum order top)
{
    node->child = NULL;
    add_tree(heap, node, top);
}

void heap_add_below(struct heap_node *parent, struct heap_node *node, enum order top)
{
    node->child = NULL;
    meld(parent, node, top);
}

void heap_remove(struct heap_node **heap, struct heap_node *node, enum order top)
{
    if (node == *heap)
        *heap = NULL;
    else
        cut(node);
    if (node->child)
        add_tree(heap, meld_siblings(node->child, top), top);
}

void heap_promote(struct heap_node **heap, struct heap_node *node, enum order top)
{
    if (node == *heap)
        return;
    cut(node);
    add_tree(heap, node, top);
}
