/* What evaluate.c (terms and formulas), scan.c (finding members) and fix.c share. */
#pragma once

#include "ctl/delta/decoration.h"
#include "ctl/delta/syntax.h"

/* An index finds a set's members by key: a vertex or a class, of the member itself or of one of its own members. */
enum {
    KEY_BY_CLASS = 1,
    KEY_OF_MEMBERS = 2,
    KEY_KINDS = 4,
};

struct member_index {
    struct id_chains positions;
    size_t covered;
};

/* The set that a `fix` is building. It changes only between rounds. A task is one member of a comprehension's first
 * generator. It notes which keys it looked for in this set, and runs again only when a member with such a key comes. */
struct growth {
    word_list members;
    size_t settled; /* the members from here on came in the last round */
    uint32_t whole; /* as a node, or NO_ID until one is needed */
    struct member_index indexes[KEY_KINDS];

    uint32_t task; /* the one that is running, or NO_ID */
    uint64_t task_began;
    struct id_chains watchers[KEY_KINDS];
    id_list watchers_of_all;
};

struct evaluator {
    struct graph *graph;
    struct budget *budget;
    struct classes classes;
    struct decorations decorations;
    uint32_t all; /* the set of vertices, or NO_ID */

    uint64_t clock; /* counts bindings */
    struct binding {
        uint32_t value;
        uint64_t since;
        struct growth *growth;
    } variables[QUERY_MAX_VARIABLES];

    /* For each form: its value holds until the deepest variable that it reads is bound again. */
    struct memo {
        uint32_t value;
        uint64_t at;
        struct ancestry *ancestry;
    } * memos;

    struct id_map index_numbers; /* by node and kind of key */
    VECTOR(struct member_index *) indexes;
};

static inline void evaluator_bind(struct evaluator *evaluator, uint8_t slot, uint32_t value)
{
    evaluator->variables[slot] = (struct binding){value, ++evaluator->clock};
}

/* A term gives a node, a label its id, and a formula 0 or 1. */
uint32_t evaluate(struct evaluator *evaluator, const struct form *form);
/* The same for a whole query, once the graph has its edges or its source. */
uint32_t evaluate_query(const struct syntax *syntax);

/* Binds the generator to one member, and adds the comprehension's item for each way through the steps after it. */
void evaluate_member(struct evaluator *evaluator, const struct form *comprehension, uint64_t member, word_list *items);
uint32_t evaluate_fix(struct evaluator *evaluator, const struct form *fix);

struct visitor {
    bool (*visit)(struct visitor *visitor, uint64_t member); /* false ends the scan */
};

/* Visits the members of a generator's set that its hint leaves, some perhaps twice. False when the visitor ended it.
 */
bool scan_generator(struct evaluator *evaluator, const struct form *generator, struct visitor *visitor);
/* Adds all the members of a term to a list. */
void scan_into(struct evaluator *evaluator, const struct form *term, word_list *members);

/* What gives a member its keys in an index of this kind: itself, or its own members. */
struct members keyed_members(struct evaluator *evaluator, unsigned kind, const uint64_t *member);
uint32_t keyed_member_key(struct evaluator *evaluator, unsigned kind, uint64_t keyed);

/* The running task depends on every member that may come. */
void growth_watch_all(struct evaluator *evaluator, struct growth *growth);
