/* One burst's way down the alpha index, for the files of the search. Work waits in a queue for each kind of node, so
 * that each loop does one thing, and what it will need is fetched while the others take their turn. */
#pragma once

#include "matcher/alpha/hits.h"

/* Address space only: a burst normally touches a few kilobytes. */
#define QUEUE_CAPACITY ((size_t)1 << 24)
/* Each queue's turn takes up to this many steps. The limit is checked between rounds, so it needs some slack. */
#define DESCENT_RUN 64
#define QUEUE_SLACK ((size_t)2 * DESCENT_RUN * BOX_FANOUT)

/* For what paths find in lists. A burst ends once its lists have taken BURST_LIST_BYTES. */
#define LIST_BYTES (4 * GIB)
#define BURST_LIST_BYTES (4 * MIB)
/* Children whose numbers differ by a multiple of this share a place in `followed`, and may be followed twice. */
#define FOLLOWED_BITS 20

struct step {
    index_ref ref;
    const struct binding *binding;
};

/* A hash node whose cell is being fetched. */
struct probe {
    const struct hash_node *node;
    const struct hash_cell *home;
    const struct binding *binding;
    uint64_t key;
};

/* The ends of the queues. */
struct tails {
    struct step *branches; /* hash and scan nodes, and scanners */
    struct probe *probes;
    struct step *boxes;
    struct step *candidates;
};

struct descent {
    struct search *search;
    struct evaluator *evaluator;
    struct tails tails;
    size_t limit; /* for the queues together */
    const struct event *events;
    size_t binding_count;
    struct value *rows; /* the next that is free */
    bool is_full;       /* no more events may be bound */
    bool may_repeat;    /* some event has gone several ways from one node, so that no way proves anything */
    bool has_scanned;   /* some event has been through a scanner */
    bool overflowed;
};

/* Queues a node or an alpha, and starts to fetch it. Hot loops keep the tails in a local, and so in registers. */
static ALWAYS_INLINE void follow(struct tails *tails, index_ref ref, const struct binding *binding)
{
    unsigned kind = ref & REF_KIND_MASK;
    if (kind == REF_BOXES) {
        const char *node = (const char *)ref_boxes(ref);
        size_t reach = (ref >> REF_REACH_SHIFT) * 2;
        __builtin_prefetch(node);
        __builtin_prefetch(node + CACHE_LINE);
        if (reach >= 2 * CACHE_LINE) {
            __builtin_prefetch(node + 2 * CACHE_LINE);
            __builtin_prefetch(node + reach);
        }
        *tails->boxes++ = (struct step){ref, binding};
    } else if (kind <= REF_PROVEN_ALPHA) {
        /* A filter is most often made, and so lies, just before its alpha. */
#pragma GCC unroll 4
        for (int line = -2; line < 2; line++)
            __builtin_prefetch((const char *)ref_pointer(ref) + (ptrdiff_t)line * CACHE_LINE);
        *tails->candidates++ = (struct step){ref, binding};
    } else {
        __builtin_prefetch(ref_pointer(ref));
        *tails->branches++ = (struct step){ref, binding};
    }
}

/* Binds as many of its events as there is room for, takes them down their indexes, and returns how many that was. The
 * candidates then run from `search->candidates` to `tails.candidates`, unless it `overflowed`. */
size_t descend(struct descent *descent, const struct view *view, size_t count);

/* Puts the whole event in the binding's row, if a rule has a slot for it. False, and `overflowed`, if it cannot. */
bool descent_fill_whole(struct descent *descent, const struct binding *binding);

struct scanner;
void descent_visit_scanner(struct descent *descent, const struct scanner *scanner, const struct binding *binding);
void descent_add_candidate(struct descent *descent, index_ref alpha, const struct binding *binding);

/* Tests up to DESCENT_RUN nodes of boxes, and follows the children that may hold their events. */
void descent_visit_boxes(struct descent *descent, const struct step *steps, size_t count);

/* False when the value is not cheap, or misuses a list. The caller then takes every branch, so that each rule is tested
 * at its own cost and has its own count. The value lasts until the next is computed. */
bool descent_compute(struct descent *descent, const struct expr *code, const struct binding *binding,
                     struct value *value);

/* A bit for each box that may hold the event, whatever the node's subjects and their values are. */
unsigned descent_boxes_holding(struct descent *descent, index_ref ref, const struct binding *binding);

/* Room for the widest rows of one event, and then as much again. */
#define ROW_BYTES ((size_t)2 * ROUTES_MAX * (TYPE_MAX_USED_ATTRIBUTES + ROW_SLACK) * sizeof(struct value))
