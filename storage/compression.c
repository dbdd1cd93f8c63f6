#include "storage/compression.h"

#include <lz4.h>

#define TRIAL_BYTES KIB
/* 20 MB a second, which takes LZ4 about a fiftieth of a CPU. */
#define BUDGET_PER_BYTE 50
#define BUDGET_AHEAD (100 * MILLISECOND)

/* Two threads may both spend the same time, which does no harm. */
static bool spend(struct compression_budget *budget, size_t bytes, nanos now)
{
    nanos from = GREATER(budget->spent_until, now);
    if (from - now > BUDGET_AHEAD)
        return false;
    budget->spent_until = from + (nanos)bytes * BUDGET_PER_BYTE;
    return true;
}

/* A short piece has few earlier bytes to refer to, so the whole does better than this. */
static bool shrinks_well(struct text block)
{
    char out[TRIAL_BYTES * 2 / 5];
    return block.length >= 4 * TRIAL_BYTES &&
           LZ4_compress_default(block.data + block.length / 2, out, TRIAL_BYTES, sizeof out);
}

bool block_compress(struct compression_budget *budget, struct text block, nanos now, struct buffer *out)
{
    size_t most = block.length / 8 * 7;
    if (!most || block.length > LZ4_MAX_INPUT_SIZE || !(shrinks_well(block) || spend(budget, block.length, now)))
        return false;
    char *room = buffer_reserve(out, most);
    int length = room ? LZ4_compress_default(block.data, room, (int)block.length, (int)most) : 0;
    out->length += (size_t)length;
    return length > 0;
}

bool block_expand(struct text compressed, char *out, size_t length)
{
    return length <= LZ4_MAX_INPUT_SIZE && compressed.length <= length &&
           LZ4_decompress_safe(compressed.data, out, (int)compressed.length, (int)length) == (int)length;
}
