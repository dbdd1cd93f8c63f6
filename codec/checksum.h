/* The Internet checksum, and reading the words of a frame. Inline, for the receive loop. */
#pragma once

#include "base/macros.h"

#include <endian.h>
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

/* The Internet checksum is the same in either byte order and for any word size (RFC 1071), so sums are of raw words. */
static ALWAYS_INLINE uint64_t checksum_add(uint64_t sum, uint64_t word)
{
    sum += word;
    return sum + (sum < word);
}

/* At least 8 bytes, from here or from a header before, end at `bytes + length`. Lengths vary from packet to packet, so
 * the tail is shifted out of the last 8 rather than branched on. */
static ALWAYS_INLINE uint64_t checksum_add_bytes(uint64_t sum, const uint8_t *bytes, size_t length)
{
    sum = checksum_add(sum, htole64(le64toh(raw64(bytes + length - 8)) >> 8 >> (56 - 8 * (length % 8))));
    for (const uint8_t *end = bytes + (length & ~(size_t)7); bytes < end; bytes += 8)
        sum = checksum_add(sum, raw64(bytes));
    return sum;
}

/* Adding a word to itself rotated by half leaves the end-around sum of its halves in the top half. */
static ALWAYS_INLINE uint16_t checksum_fold(uint64_t sum)
{
    uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);
    return (uint16_t)((half + (half << 16 | half >> 16)) >> 16);
}
