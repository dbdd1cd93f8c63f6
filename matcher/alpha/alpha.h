/* An alpha node: the tests that one variable makes of a single event, shared by every rule that makes the same ones. */
#pragma once

#include "matcher/expr/code.h"
#include "matcher/expr/work.h"

#include <stdatomic.h>

#define GENERATION_NEVER UINT32_MAX

enum outlet_kind {
    OUTLET_FILTER, /* a struct rule that finishes on the lane; all the rest are a struct node */
    OUTLET_SOURCE,
    OUTLET_FEEDER,
    OUTLET_PROBER,
    OUTLET_ARM,
    OUTLET_JOIN,
    OUTLET_LATEST,
    OUTLET_WALK,
    OUTLET_AGGREGATE,
    OUTLET_PENDING,
    OUTLET_TERMINAL,
    OUTLET_LATE,
    OUTLET_UNSEEN,
    OUTLET_CLOSING,
    OUTLET_COUNTER,
    OUTLET_SPAN,
    OUTLET_FAMILY,
};

/* A place in the list of what takes a node's output. The writer links and unlinks while readers walk the list, and an
 * outlet counts only for the generations from `since` up to, but not including, `until`. */
struct outlet {
    struct outlet *_Atomic next;
    struct outlet *_Atomic *link; /* what points here; NULL when in no list */
    uint32_t since;
    _Atomic uint32_t until;
    _Atomic uint32_t faults; /* evaluations that ran out of work or memory */
    uint8_t kind;
    _Atomic uint64_t misused_lists;
};

/* Acquire: an outlet is whole before it is linked. */
#define CHAIN_EACH(item, head)                                                                                         \
    for (struct outlet * (item) = atomic_load_explicit(head, memory_order_acquire); (item);                            \
         (item) = atomic_load_explicit(&(item)->next, memory_order_acquire))

static inline bool outlet_is_live(const struct outlet *outlet, uint32_t generation)
{
    return outlet->since <= generation && generation < atomic_load_explicit(&outlet->until, memory_order_relaxed);
}

static inline void outlet_link(struct outlet *outlet, struct outlet *_Atomic *head)
{
    struct outlet *first = atomic_load_explicit(head, memory_order_relaxed);
    atomic_store_explicit(&outlet->next, first, memory_order_relaxed);
    outlet->link = head;
    if (first)
        first->link = &outlet->next;
    atomic_store_explicit(head, outlet, memory_order_release);
}

/* A reader that stands on the outlet can still go on from it. */
static inline void outlet_unlink(struct outlet *outlet)
{
    if (!outlet->link)
        return;
    struct outlet *next = atomic_load_explicit(&outlet->next, memory_order_relaxed);
    atomic_store_explicit(outlet->link, next, memory_order_release);
    if (next)
        next->link = outlet->link;
    outlet->link = NULL;
}

static inline void outlet_count_fault(struct outlet *outlet)
{
    if (atomic_load_explicit(&outlet->faults, memory_order_relaxed) < INT32_MAX)
        atomic_fetch_add_explicit(&outlet->faults, 1, memory_order_relaxed);
}

static inline void outlet_count_lists(struct outlet *outlet, uint32_t misused)
{
    if (misused)
        atomic_fetch_add_explicit(&outlet->misused_lists, misused, memory_order_relaxed);
}

/* With no outlets it is dead for good, and waits for its index to be rebuilt. */
struct alpha {
    struct outlet *_Atomic outlets;
    struct event_type *type;
    uint32_t users;
    uint16_t fixed_work;
    bool on_lane;        /* it reads the time, or is never cheap, so the search leaves it to the lane */
    bool has_budget;     /* after its tests */
    struct expr tests[]; /* a list, over variable 0 */
};

static inline struct work_budget *alpha_budget(struct alpha *alpha)
{
    return alpha->has_budget ? (struct work_budget *)(alpha->tests + alpha->tests->words) : NULL;
}

static inline bool alpha_is_dead(const struct alpha *alpha)
{
    return !atomic_load_explicit(&alpha->outlets, memory_order_relaxed);
}
