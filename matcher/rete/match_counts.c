#include "matcher/rete/match_counts.h"

#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

/* `unused` gets room for every counter, so that giving one back cannot fail. */
static bool add_chunk(struct match_counts *counts)
{
    if (!VECTOR_RESERVE(&counts->chunks, 1) ||
        !VECTOR_RESERVE(&counts->unused, (counts->chunks.count + 1) * MATCH_COUNT_STRIDE))
        return false;
    size_t size = (size_t)counts->cores * MATCH_COUNT_STRIDE * sizeof(uint64_t);
    _Atomic uint64_t *chunk = aligned_alloc(CACHE_LINE, size);
    if (!chunk)
        return false;
    counts->chunks.items[counts->chunks.count++] = memset(chunk, 0, size);
    for (size_t i = MATCH_COUNT_STRIDE; i--;)
        counts->unused.items[counts->unused.count++] = chunk + i;
    return true;
}

_Atomic uint64_t *match_counts_take(struct match_counts *counts)
{
    return counts->unused.count || add_chunk(counts) ? counts->unused.items[--counts->unused.count] : NULL;
}

void match_counts_give_back(struct match_counts *counts, _Atomic uint64_t *first)
{
    for (size_t core = 0; core < counts->cores; core++)
        atomic_store_explicit(&first[core * MATCH_COUNT_STRIDE], 0, memory_order_relaxed);
    counts->unused.items[counts->unused.count++] = first;
}

uint64_t match_counts_sum(const struct match_counts *counts, const _Atomic uint64_t *first)
{
    uint64_t sum = 0;
    for (size_t core = 0; core < counts->cores; core++)
        sum += atomic_load_explicit(&first[core * MATCH_COUNT_STRIDE], memory_order_relaxed);
    return sum;
}

void match_counts_free(struct match_counts *counts)
{
    for (size_t i = 0; i < counts->chunks.count; i++)
        free(counts->chunks.items[i]);
    free(counts->chunks.items);
    free(counts->unused.items);
}
