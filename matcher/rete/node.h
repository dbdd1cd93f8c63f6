/* The Rete network, which all shards read. Each shard keeps its own state for a node.
 *
 * A SOURCE passes on single events and a JOIN longer tuples; either may feed FEEDERs, PROBERs and a rule's end.
 * A join has one direction if it is a sequence and two if not. In each, a FEEDER stores the tuples of one side by key,
 * a PROBER looks up those of the other, and an ARM takes the pairs to the JOIN. One of the two hosts the store and is
 * shared with other joins; the other is its guest and has the arms. Making the more widely shared side the host keeps
 * an event from looping over rules: a thousand rules on one kind of Fill make one probe for each Fill.
 *
 * A PENDING is a guest feeder whose tuples fire the rule unless a probe cancels them. Current values have no beta
 * memories, which replacement would keep undoing: a LATEST holds events, and a chain of WALKs looks them up.
 *
 * Where a join has inequalities or ends in `suppress`, the node that stores has an index for each large bucket, and the
 * ARM, PENDING or WALK that reads it has the bounds to search it by. A LATE only counts what is too late for a window.
 *
 * A FAMILY stands above joins that differ only in their constants, and runs those that may match; see matcher/join/.
 *
 * An AGGREGATE keeps windows that slide, and a CLOSING those that close; matcher/aggregate/ runs both.
 *
 * A COUNTER holds the events of a counted variable, and a SPAN counts them for one rule; matcher/sequence/ runs both.
 * A PENDING with no host only waits for the end of such a span.
 *
 * A LATEST has an UNSEEN for each version of its rules, whose `held` and `bytes` count the entries from before that.
 */
#pragma once

#include "matcher/change.h"
#include "matcher/expr/comparison.h"
#include "matcher/lookup_plan.h"
#include "matcher/partitions.h"
#include "matcher/rete/wheel.h"
#include "matcher/rule.h"
#include "matcher/rule_stats.h"

/* The start of everything that a node keeps in a list, from oldest to newest. */
struct entry {
    struct entry *older, *newer;
    nanos due; /* it is looked at again once the clock is past this */
    uint64_t partition : 8;
    uint64_t saved_early : 1; /* a snapshot has it already, although its cursor has yet to come here */
    uint64_t is_lodged : 1;   /* of a token: it lies in the block of its event */
    uint64_t serial : 54;     /* rises along the list */
};

/* What a node's `incomplete_until` and `lost_at` were when a snapshot began, if they have changed since. */
struct kept_silence {
    nanos incomplete_until, lost_at;
    uint32_t snapshot;
};

/* The disk's limit is the last, and only trawld counts it. */
#define NODE_LIMIT_COUNT RULE_LIMIT_DISK
_Static_assert(NODE_LIMIT_COUNT + 1 == RULE_LIMIT_COUNT, "a node counts every other limit");

/* What each event needs is in the first cache line. */
struct node_state {
    struct entry *oldest, *newest;
    _Atomic uint64_t held, bytes;
    struct work_budget budget;
    nanos lost_at; /* when it last went without an event that may have been meant for it; 0 for never */
    struct timer timer;
    nanos incomplete_until; /* what it missed at a limit could make a false match until then; 0 for never */
    union {
        struct {                     /* TERMINAL */
            uint32_t event, matches; /* the last event that it saw, and its matches for that */
            _Atomic uint64_t suppressed, withheld;
        };
        struct {                         /* CLOSING */
            struct heap_node *deadlines; /* its groups, */
            _Atomic uint64_t waiting;    /* and how many they are */
            _Atomic uint64_t late;       /* this one is of every kind but TERMINAL */
        };
        _Atomic nanos warm_up_delay; /* COUNTER: what outages had added to it when a match was last withheld */
        atomic_bool is_counting;     /* UNSEEN: until it is, its LATEST has not changed, and so all of that is unseen */
    };
    _Atomic uint64_t skipped, limited[NODE_LIMIT_COUNT];
    struct kept_silence kept;
} CACHE_ALIGNED;

/* Over all shards. */
struct node_counts {
    uint64_t skipped, late, misused_lists, limited[NODE_LIMIT_COUNT];
};

struct node_use {
    struct node *node;
    struct node_counts *before; /* when the rule began to share the node; NULL if all were 0 */
    bool counts_skips;          /* and late events */
};

/* The nodes that take, and that hold or join, the events of one of a rule's variables. */
struct variable_nodes {
    struct node *source, *state;
};

/* Lists, as in `struct lookup_plan`. A node that stores has the held side's part of the group. */
struct lookup_code {
    const struct expr *dimensions, *group, *known, *bounds;
};

#define NO_KEY_SLOT UINT16_MAX

/* What each event reads is in the first two cache lines. There may be millions, so a node is one block that has only
 * what its kind needs: the shards' states come before it, and its comparisons, code and other parts after it. */
struct node {
    struct outlet outlet;
    struct outlet *_Atomic outlets;
    struct node *_Atomic first_join; /* of a guest, only to prefetch: it may be NULL, or have been freed */
    uint32_t version;                /* it sees no event from an earlier generation */
    uint8_t width;                   /* of the tuples that it takes or, for a JOIN, makes; a TERMINAL's variables */
    uint8_t comparison_count;        /* that stand for all its `tests`, and lie between it and its code; or 0 */
    uint16_t key_slot;               /* where `keys` is one attribute of a single event; otherwise NO_KEY_SLOT */
    const struct expr *keys;         /* a source's pick the partition */
    struct node *host;               /* of a guest; for a WALK, the LATEST of its variable */
    union {
        struct node *target;   /* the JOIN of an ARM, the next WALK or SPAN, or the TERMINAL */
        struct node *consumer; /* of a FEEDER or COUNTER: the TERMINAL whose `consume` takes events out of it */
    };
    nanos within;          /* for a TERMINAL, `suppress` */
    uint8_t variable;      /* that a WALK or SPAN binds; with an index, the place whose event decides what is oldest */
    bool probes_from_left; /* ARM */
    bool has_cutoffs;      /* FEEDER */
    bool has_index, takes_oldest;
    bool needs_budget;
    bool repeats; /* its code runs for pairs of events, and not once for each */
    uint8_t dimension_count;
    uint16_t fixed_work;       /* of its code */
    uint32_t users;            /* the writer's */
    const struct expr *others; /* the key that a LATEST replaces by; an aggregate's arguments */

    union {
        struct {
            struct alpha *alpha;
            uint8_t lone_partition; /* unless it `spreads` */
            bool spreads;           /* its keys pick the partition */
            bool has_plain_keys;    /* some, and all of them attributes */
            struct outlet *_Atomic late_counters;
            struct outlet of_type;      /* among its type's sources */
            struct work_budget *budget; /* if it `needs_budget` */
        } source;
        struct aggregation *aggregation;
        struct {
            struct rule *rule;
            uint8_t variables[RULE_MAX_VARIABLES]; /* of each place in the tuple */
            bool checks_order, seeded, closes_windows;
            bool queues;      /* it counts or consumes, so its tuples are decided in order */
            uint8_t consumed; /* a bit for each place in a match */
            uint16_t use_count;
            struct node *spans;
            struct emitter *emitter; /* NULL unless the rule emits */
            struct node_use *uses;   /* every node of the rule */
            struct variable_nodes *of_variables;
        } terminal;
        struct {
            struct node *cutoffs; /* SPANs whose upper bounds, once passed, rule out a tuple for good */
        } feeder;
        struct { /* for probes from the right, and from the left */
            bool feeder_hosts[2];
            bool has_family[2]; /* its ARM may be below one */
        } join;
        struct {
            struct outlet listed; /* among all the network's */
            /* What lanes have said, or NANOS_MIN; and what imported state has said, or NANOS_MAX. */
            _Atomic nanos began, imported;
            struct aggregation *aggregation; /* what slides, or NULL; the arguments are its `dimensions` */
            _Atomic uint32_t began_after;    /* the last snapshot that had been marked when a lane first said so */
            bool holds_twice; /* it leads a sequence that waits for a deadline, a second `within` later */
        } counter;
        struct {
            uint32_t least, most;
            uint8_t plain_before; /* variables */
            uint8_t first_result; /* among the rule's aggregates; its own are its `others` */
            bool is_consumed;
            uint64_t slides; /* a bit for each of its own that its COUNTER keeps running */
        } span;
        struct {
            struct family_table *_Atomic table;
            struct node *next_changed;
            bool has_changed;
        } family;
        struct { /* of an ARM, or a WALK that starts */
            struct node *family;
            double constants[LOOKUP_MAX_CONSTANTS];
        } member;
    };

    const struct expr *tests; /* a TERMINAL's are `having` */
    const struct lookup_code *lookup;
    const struct chain_stage *stage; /* NULL unless its rules emit */
    /* Of each place in the tuple; NULL if it takes none. A SOURCE or a JOIN has them for the nodes below it too. */
    struct event_type *const *types;

    /* The rest is the writer's. */
    XXH128_hash_t identity;  /* equal for nodes that can be shared */
    uint64_t content;        /* equal, in any process, for nodes that hold the same state */
    XXH128_hash_t shape;     /* likewise, but whatever their rule, version and `within` */
    uint32_t snapshot_place; /* in the last snapshot that had it */
    bool shared;
    struct node *next_dead;
};

static inline bool node_has_states(const struct node *node)
{
    return node->outlet.kind != OUTLET_SOURCE && node->outlet.kind != OUTLET_ARM;
}

static inline struct node_state *node_state(const struct node *node, unsigned shard)
{
    return (struct node_state *)node - 1 - shard;
}

static inline struct node *node_of(struct outlet *outlet)
{
    return (struct node *)outlet;
}

/* Of the store that a node feeds or probes. Hosts and guests come in no order, so this takes no branch. */
static inline const struct node *store_host(const struct node *node)
{
    uintptr_t host = (uintptr_t)node->host;
    return (const struct node *)(host | ((uintptr_t)node & (0 - (uintptr_t)!host)));
}

/* The first node that takes its output, or NULL. */
static inline struct node *first_below(const struct node *node)
{
    return node_of(atomic_load_explicit(&node->outlets, memory_order_acquire));
}

static ALWAYS_INLINE void prefetch_first_below(const struct node *source)
{
    const char *first = (const char *)atomic_load_explicit(&source->outlets, memory_order_relaxed);
    __builtin_prefetch(first);
    __builtin_prefetch(first + CACHE_LINE);
}

static inline const struct comparison *node_comparisons(const struct node *node)
{
    return (const struct comparison *)(node + 1);
}

/* The state whose `held` and `bytes` say how much of a LATEST the rules of this UNSEEN cannot see. */
static inline const struct node_state *unseen_part(const struct node *unseen, unsigned shard)
{
    return node_state(node_state(unseen, shard)->is_counting ? unseen : unseen->host, shard);
}

/* For how long a COUNTER needs an event, outages apart. */
static inline nanos counter_hold(const struct node *node)
{
    return nanos_add(node->within, node->counter.holds_twice ? node->within : 0);
}

/* It has been given every event since then. NANOS_MAX until the clock has a time for it. */
static inline nanos counter_began(const struct node *node)
{
    nanos began = node->counter.began, imported = node->counter.imported;
    return imported != NANOS_MAX || began == NANOS_MIN ? imported : began;
}

/* An import leaves the time of a COUNTER's last loss in `incomplete_until`. 0 for never. */
static inline nanos counter_lost_at(nanos lost_at, nanos imported)
{
    return !lost_at || !imported ? lost_at | imported : GREATER(lost_at, imported);
}

/* Whether it keeps a window for each `groupBy` value, and so has an `aggregation`. */
static inline bool node_has_windows(const struct node *node)
{
    return node->outlet.kind == OUTLET_AGGREGATE || node->outlet.kind == OUTLET_CLOSING;
}
