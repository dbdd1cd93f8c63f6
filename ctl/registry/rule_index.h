/* An index of the live rules, by name and by id. Sources stay in the store and programs in the dataplane, so a rule
 * costs about a hundred bytes here. Nothing here locks. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "rdl/program.h"

/* The type that the stand-in for a disabled rule reads. Its variable is named after the rule's kind. */
#define STAND_IN_TYPE "trawl:disabled"

/* What is remembered of a program. */
struct rule_digest {
    uint64_t hash;
    uint64_t type_bits; /* `rule_type_bits` of the type that it emits and of each variable's type and of each table that
                           it reads, together */
    nanos reach;        /* how long an event can go on affecting its results: its window and `suppress` together */
    enum rule_kind kind;
    bool has_state, has_deadlines, only_emits;
    bool is_disabled; /* the program is a stand-in (disabling.h), and `kind` is that of the rule itself */
};

struct rule {
    uint64_t id;
    struct rule_digest digest;
    uint32_t version;
    uint16_t name_length, owner_length;
    uint16_t home; /* as in `struct rule_install`. A rule that has one counts as having state */
    bool seeded;
    char text[];
};

static inline struct text rule_name(const struct rule *rule)
{
    return (struct text){rule->text, rule->name_length};
}

/* Empty unless an agent added the rule. */
static inline struct text rule_owner(const struct rule *rule)
{
    return (struct text){rule->text + rule->name_length, rule->owner_length};
}

struct rule_digest rule_digest_of(const struct program *program);
/* A Bloom filter's bits: a rule that lacks any of them does not use the type. */
uint64_t rule_type_bits(struct text type);

struct rule_labels {
    uint64_t id;                /* the rule's */
    const struct value *object; /* each member is a scalar or a list of them */
    struct expr bytes[];
};

struct rule_link {
    uint64_t id; /* the rule's */
    struct chain_link *link;
};

/* A zeroed rule index is empty. */
struct rule_index {
    struct table by_name, by_id;
    struct table labels; /* struct rule_labels by id, only of the rules that have any */
    struct table links;  /* struct rule_link by id, of the rules that emit */
};

/* Takes the rule, unless it fails for lack of memory. */
bool rule_index_add(struct rule_index *index, struct rule *rule);
/* Makes a rule and adds it. NULL when out of memory. */
struct rule *rule_index_create(struct rule_index *index, uint64_t id, struct text name, struct text owner);
/* Gives the rule back to the caller. */
void rule_index_remove(struct rule_index *index, struct rule *rule);
void rule_index_free(struct rule_index *index);
/* Empties a rule index that only borrows its rules. */
void rule_index_forget(struct rule_index *index);
/* False when out of memory. */
bool rule_index_add_copy(struct rule_index *index, const struct rule *rule);

/* Keeps a copy of the program's labels, in place of the rule's earlier ones. False when out of memory. */
bool rule_index_set_labels(struct rule_index *index, const struct rule *rule, const struct program *program);
/* Likewise for its place among the rules that feed one another. */
bool rule_index_set_link(struct rule_index *index, const struct rule *rule, const struct program *program);
/* NULL unless the rule emits. */
const struct chain_link *rule_index_link(const struct rule_index *index, const struct rule *rule);
/* An object, or NULL when the rule has none. */
const struct value *rule_index_labels(const struct rule_index *index, const struct rule *rule);

struct rule *rule_index_find(const struct rule_index *index, struct text name, struct text owner);
struct rule *rule_index_find_id(const struct rule_index *index, uint64_t id);
/* As `rule_index_find`, but says that there is none. */
struct rule *rule_index_require(const struct rule_index *index, struct text name, struct text owner,
                                struct error *error);

/* For qsort and bsearch, over ids or structs that start with one. */
int rule_id_compare(const void *a, const void *b);
