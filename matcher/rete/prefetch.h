/* Hints to fetch nodes and records. They never fault, and change nothing. */
#pragma once

#include "matcher/rete/state.h"

static ALWAYS_INLINE void fetch_lines(const void *start, ptrdiff_t from, ptrdiff_t to)
{
#pragma GCC unroll 4
    for (ptrdiff_t line = from; line < to; line++)
        __builtin_prefetch((const void *)((uintptr_t)start + (uintptr_t)(line * CACHE_LINE)));
}

/* Of a node, which may be NULL: what every event reads, and its comparisons. */
static ALWAYS_INLINE void fetch_tests(const struct node *node)
{
    __builtin_prefetch(node);
    fetch_lines((const void *)((uintptr_t)node + sizeof *node), 0, 2);
}

/* A bucket mostly lies between its event and its token. */
#define BUCKET_LINES -1, 3

/* Most joins end in a TERMINAL that is seldom reached. Its lines then miss the cache together, and not in turn. */
static ALWAYS_INLINE void fetch_below(const struct shard *shard, const struct node *join)
{
    const struct node *first = first_below(join);
    fetch_lines((const void *)((uintptr_t)first - shard->state_offset), 0, 2);
    fetch_lines(first, 0, sizeof *first / CACHE_LINE);
}

/* What a probe reads once it has a token of this guest. */
static ALWAYS_INLINE void fetch_join(const struct shard *shard, const struct node *guest)
{
    const struct node *join = atomic_load_explicit(&guest->first_join, memory_order_relaxed);
    if (guest->outlet.kind == OUTLET_PENDING)
        join = guest;
    else
        prefetch_first_below(guest);
    fetch_tests(join);
    __builtin_prefetch((const void *)((uintptr_t)join - shard->state_offset), 1);
}
