/* The Internet checksum, and reading the words of a frame. Inline, for the receive loop. */
#pragma once

#include "base/macros.h"

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static ALWAYS_INLINE uint16_t raw16(const uint8_t *at)
{
    uint16_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static ALWAYS_INLINE uint32_t raw32(const uint8_t *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static ALWAYS_INLINE uint64_t raw64(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static ALWAYS_INLINE uint16_t read16(const uint8_t *at)
{
    return be16toh(raw16(at));
}

static ALWAYS_INLINE uint32_t read32(const uint8_t *at)
{
    return be32toh(raw32(at));
}

#define CHECKSUM_BLOCK 32

/* The Internet checksum is the same in either byte order and for any word size (RFC 1071), so sums are of raw words.
 *
 * It may read up to CHECKSUM_BLOCK - 1 bytes before `bytes`, which must be headers, and none after the end. Lengths
 * vary from packet to packet, so what is too much is masked rather than branched on. `length` is from 1 to 65535. */
static ALWAYS_INLINE uint64_t checksum_sum(const uint8_t *bytes, size_t length)
{
    typedef uint64_t words __attribute__((vector_size(CHECKSUM_BLOCK), aligned(1), may_alias));
    static const uint64_t masks[] CACHE_ALIGNED = {0, 0, 0, 0, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    const uint8_t *end = bytes + length;
    size_t excess = -length % CHECKSUM_BLOCK;
    bytes -= excess;
    words block = *(const words *)bytes & *(const words *)((const uint8_t *)masks + CHECKSUM_BLOCK - excess);
    words sums = (block & UINT32_MAX) + (block >> 32);
    while ((bytes += CHECKSUM_BLOCK) < end) {
        block = *(const words *)bytes;
        sums += (block & UINT32_MAX) + (block >> 32);
    }
    __auto_type pair = __builtin_shufflevector(sums, sums, 0, 1) + __builtin_shufflevector(sums, sums, 2, 3);
    pair += __builtin_shufflevector(pair, pair, 1, 0);
    return pair[0] << 8 * (length % 2); /* the blocks end with the bytes, so an odd length swaps each word */
}

/* Whether a sum that is not 0 folds to all ones, which is when 65535 divides it. */
static ALWAYS_INLINE bool checksum_holds(uint64_t sum)
{
    return sum % UINT16_MAX == 0;
}

/* Adding a word to itself rotated by half leaves the end-around sum of its halves in the top half. */
static ALWAYS_INLINE uint16_t checksum_fold(uint64_t sum)
{
    uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);
    return (uint16_t)((half + (half << 16 | half >> 16)) >> 16);
}
