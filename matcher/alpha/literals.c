#include "matcher/alpha/literals.h"

#include "base/hash.h"

#include <stdlib.h>

#define ENDING_BYTES 8
#define FEW 16

/* How many literals have each ending. Endings that collide add up, which only makes the choice more careful. */
struct ending_counts {
    uint32_t *counts;
    size_t mask;
};

static uint32_t *count_of(const struct ending_counts *endings, struct text literal, size_t end)
{
    uint64_t ending;
    memcpy(&ending, literal.data + end - ENDING_BYTES, sizeof ending);
    return &endings->counts[hash_word(ending | 0x2020202020202020U) & endings->mask]; /* in either case */
}

static size_t rarest_end(const struct ending_counts *endings, struct text literal)
{
    size_t best = literal.length;
    for (size_t end = best; end >= ENDING_BYTES && *count_of(endings, literal, best) > FEW; end--)
        if (*count_of(endings, literal, end) < *count_of(endings, literal, best))
            best = end;
    return best;
}

bool literals_vary_endings(struct text *literals, size_t count)
{
    size_t bytes = 0, capacity = 64;
    for (size_t i = 0; i < count; i++)
        bytes += literals[i].length;
    while (capacity < bytes)
        capacity *= 2;
    struct ending_counts endings = {calloc(capacity, sizeof *endings.counts), capacity - 1};
    if (!endings.counts)
        return false;
    for (size_t i = 0; i < count; i++)
        for (size_t end = ENDING_BYTES; end <= literals[i].length; end++)
            ++*count_of(&endings, literals[i], end);
    for (size_t i = 0; i < count; i++)
        literals[i].length = rarest_end(&endings, literals[i]);

    /* Those that still end alike become just their ending, which is one literal. */
    memset(endings.counts, 0, capacity * sizeof *endings.counts);
    for (size_t i = 0; i < count; i++)
        if (literals[i].length >= ENDING_BYTES)
            ++*count_of(&endings, literals[i], literals[i].length);
    for (size_t i = 0; i < count; i++)
        if (literals[i].length > ENDING_BYTES && *count_of(&endings, literals[i], literals[i].length) > FEW)
            literals[i] = (struct text){literals[i].data + literals[i].length - ENDING_BYTES, ENDING_BYTES};
    free(endings.counts);
    return true;
}
