/* The events that a core's shards have emitted, until the pipeline takes them to the rules that read them. */
#pragma once

#include "base/events/chain.h"
#include "matcher/rete/lineage.h"
#include "matcher/rule.h"

/* The rules that emit one type, read the same types and reach equally far back. They have the same depth whatever other
 * rules there are, and share nodes only with each other. So a depth can change while all state stays where it is. */
struct chain_stage {
    struct chain_link *link;
    uint8_t depths[2]; /* a view says which is its own; the writer fills in the other. 0 once its rules have ended */
    /* The rest is the writer's. */
    XXH128_hash_t identity;
    size_t users, live;
};

/* What a rule has emitted on one shard. */
struct emitter_use {
    struct event_id step;
    uint64_t round;
    uint32_t events; /* in that step */
    size_t bytes;    /* in that round */
} CACHE_ALIGNED;

/* The `emit` of a rule. */
struct emitter {
    struct chain_stage *stage;
    const struct rule *rule;
    const struct expr *attributes; /* an EXPR_STRING for each item */
    bool is_only, has_ended;
    _Atomic uint64_t unfit; /* events that were dropped for not fitting their declaration */
    /* For the core that routes: the declaration and attributes of its last event that fitted, in the view of that
     * serial. */
    uint64_t fitted_in;
    const struct declaration *declaration;
    struct fitted_attribute {
        int32_t field;
        uint8_t kind;
    } * fitted;
    struct emitter_use uses[];
};

/* An emitted event; or, with no emitter, word that a stage may have failed to emit some. */
struct emission {
    struct emission *next;
    uint32_t segment;
    uint32_t generation;
    struct event_position trigger; /* of the event that completed the match; a deadline has the highest rank */
    const struct chain_stage *stage;
    struct emitter *emitter;
    struct lineage *lineage;
    struct member *members;
    uint32_t member_count;
    uint32_t width;
    struct event_position events[]; /* of the match's variables */
};

/* A round is the time between two calls of `emissions_clear`. One thread adds. */
struct emissions {
    struct arena arena;
    struct emission *first[CHAIN_MAX_DEPTH + 1], *last[CHAIN_MAX_DEPTH + 1]; /* by the depth of their rules */
    uint32_t depths;                                                         /* a bit for each that has any */
    uint32_t segment;                                                        /* given to those that are added */
    unsigned side;                                                           /* of a stage's `depths` */
    uint64_t round;
    struct emission *losses[64]; /* the latest for some stages, so that a rule at a limit repeats itself less */
    bool has_losses;
};

#define EMISSIONS_BYTES (4 * GIB) /* of address space */

static inline void emissions_clear(struct emissions *emissions)
{
    if (UNLIKELY(emissions->has_losses))
        memset(emissions->losses, 0, sizeof emissions->losses);
    arena_rewind(&emissions->arena, 0);
    emissions->has_losses = false;
    emissions->round++;
}

void emissions_add(struct emissions *emissions, struct emission *emission);
/* Takes out those of one depth, and puts `rest` after them. */
struct emission *emissions_take(struct emissions *emissions, unsigned depth, struct emission *rest);

/* Puts emissions of one depth in the order that the language gives them: by step, then by the names of their rules,
 * then as each rule made them. Nothing in that depends on the shards. */
struct emission *emissions_sort(struct emission *list);

static inline bool emissions_share_step(const struct emission *a, const struct emission *b)
{
    return a->trigger.time == b->trigger.time && event_id_equal(&a->trigger.step, &b->trigger.step);
}
