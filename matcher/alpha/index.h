/* The alpha index: a tree that takes an event to the few alphas that it may pass, and never misses one that it does.
 *
 * Equalities, prefixes, suffixes and networks are hashed; substrings and patterns go to Hyperscan together; ranges of
 * any dimension go in a tree of boxes, sixteen to a node, tested at once. An index never changes. A type has a few of
 * them, of falling size, so that adding a rule builds only a small one. */
#pragma once

#include "base/address.h"
#include "matcher/alpha/alpha.h"
#include "matcher/alpha/terms.h"
#include "matcher/region.h"

/* A pointer with an `enum ref_kind` in its low bits, and for boxes their dimensions above those; 0 for nothing. */
typedef uintptr_t index_ref;

enum ref_kind {
    REF_ALPHA,
    REF_REPEATED_ALPHA, /* has several terms, so one event may reach it twice */
    REF_EQUALITY,       /* the commonest hash node: on the whole value of a slot */
    REF_HASH,
    REF_SCAN,
    REF_BOXES,
};

#define REF_KIND_MASK ((index_ref)7)
#define REF_DIMENSIONS_SHIFT 3

static inline void *ref_pointer(index_ref ref)
{
    return (void *)(ref & ~REF_KIND_MASK);
}

/* What a node looks at: a slot, or else code. */
struct subject {
    const struct expr *code;
    uint16_t slot;
};

/* Not an atom: the keys are the slots that the event has values for. */
#define HASH_PRESENT_SLOTS UINT8_MAX

struct hash_cell {
    uint64_t hash;
    index_ref child;
};

struct hash_node {
    index_ref rest; /* the terms that say nothing about this subject */
    struct subject subject;
    uint32_t mask;
    uint16_t length; /* of the prefix or suffix in bytes, or of the network in bits */
    uint8_t kind;    /* an `enum atom_kind` */
    struct hash_cell cells[];
};

static inline uint64_t hash_of_affix(struct text text, enum atom_kind kind, size_t length)
{
    return hash_bytes(kind == ATOM_SUFFIX ? text.data + text.length - length : text.data, length);
}

static inline uint64_t hash_of_network(struct network network, unsigned bits)
{
    network_truncate(&network, bits);
    return hash_bytes(network.bytes, network.size);
}

struct scan_node {
    index_ref rest;
    struct subject subject;
    hs_database_t *database;
    struct scan_node *next_in_index;
    uint32_t child_count;
    index_ref children[]; /* by Hyperscan's id */
};

#define BOX_FANOUT 16
#define BOX_MAX_DIMENSIONS 4
#define BOX_COMPUTED UINT16_MAX
#define BOX_NO_VALUE INT16_MIN /* passes only the boxes that do not test the dimension */

/* Each node scales its own stretch of a dimension to 16 bits. */
struct box_axis {
    double origin;
    float scale;
    uint16_t slot;  /* or BOX_COMPUTED */
    uint16_t lanes; /* a bit for each child in the first axis, and for some of them in the next two */
};

/* The axes whose `lanes` are the children that have a range with this `enum list_fit`. */
#define BOX_LANES_EACH_BOUND FIT_EACH_BOUND
#define BOX_LANES_ANY_LIST FIT_ANY_LIST

struct box_bounds {
    int16_t low[BOX_FANOUT], high[BOX_FANOUT];
};

/* After the bounds come the children, then the code of each dimension if any is computed. */
struct box_node {
    struct box_axis axes[BOX_MAX_DIMENSIONS];
    struct box_bounds bounds[];
} CACHE_ALIGNED;

static inline unsigned ref_dimensions(index_ref ref)
{
    return ref >> REF_DIMENSIONS_SHIFT & 7;
}

static inline struct box_node *ref_boxes(index_ref ref)
{
    return (struct box_node *)(ref & ~(index_ref)(CACHE_LINE - 1));
}

static inline index_ref *box_children(struct box_node *node, unsigned dimensions)
{
    return (index_ref *)&node->bounds[dimensions];
}

static inline const struct expr **box_codes(struct box_node *node, unsigned dimensions)
{
    return (const struct expr **)(box_children(node, dimensions) + __builtin_popcount(node->axes[0].lanes));
}

/* Never decreases as `key` grows, so a key inside a range stays inside it. */
static inline int16_t box_scale(const struct box_axis *axis, double key)
{
    double scaled = (key - axis->origin) * axis->scale;
    scaled = scaled < INT16_MAX ? scaled : INT16_MAX;
    return (int16_t)(scaled > -INT16_MAX ? scaled : -INT16_MAX);
}

struct index {
    index_ref root;
    struct alpha **alphas;
    size_t alpha_count;
    struct scan_node *scans;
    bool rough; /* built in haste, with patterns left out */
    struct region region, subjects;
};

/* Borrows the alphas. Only a `thorough` build compiles patterns together, which can take seconds. Safe on any thread.
 * NULL when out of memory. */
struct index *index_build(struct alpha *const *alphas, size_t count, bool thorough);
void index_free(struct index *index);
