/* What the ruleset's own files share. */
#pragma once

#include "matcher/network.h"
#include "matcher/writer.h"

/* Something that readers may still be using. */
struct garbage {
    enum {
        GARBAGE_VIEW,
        GARBAGE_CATALOG,
        GARBAGE_INDEX,
        GARBAGE_ALPHA,
        GARBAGE_TYPE,
        GARBAGE_PREFILTER,
        GARBAGE_FAMILY_TABLE,
        GARBAGE_TABLE_HISTORY,
        GARBAGE_TABLE_SLOT,
        GARBAGE_SCRATCH
    } kind;
    void *item;
};

struct ruleset {
    const struct view *_Atomic view;
    CACHE_ALIGNED struct ruleset_options options;
    struct rete network;
    struct table rules; /* by id */
    struct catalog *catalog;
    uint32_t generation;

    struct prefilter *prefilter;
    uint64_t additions;    /* counts the changes that may need literals that it lacks */
    bool prefilter_is_due; /* to be rebuilt */
    bool in_compaction;

    VECTOR(struct rule *) retired;
    VECTOR(struct garbage) garbage;
    size_t unreachable; /* the garbage that the published view no longer leads to */
};

struct rule *ruleset_find(const struct ruleset *ruleset, uint64_t id);

/* If memory runs out here the item leaks, which is safe. */
void ruleset_discard(struct ruleset *ruleset, struct garbage garbage);

/* A view of the types' indexes as they stand. It also gives the cores the scan scratch that the view needs. */
struct view *view_create(struct ruleset *ruleset, const struct catalog *catalog, uint32_t generation,
                         struct error *error);
void view_publish(struct ruleset *ruleset, struct view *view);
void view_free(struct view *view);

/* Both, for the present generation. On failure the old view stays. */
bool ruleset_publish(struct ruleset *ruleset, struct error *error);

/* Gives a type's fresh alphas an index, together with those of its smallest ones. */
bool ruleset_index_fresh(struct ruleset *ruleset, struct event_type *type, struct error *error);
