/* Sets of positions in a burst, as the bits of a word. Kinds of event come in no order, so a loop that branches on the
 * kind is mostly mispredicted. One that takes a set for each kind in turn is not. */
#pragma once

#include "base/macros.h"

#include <stdint.h>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#define BURST_SET_SIZE 64

typedef uint64_t burst_set;

static ALWAYS_INLINE burst_set burst_only(size_t position)
{
    return UINT64_C(1) << position;
}

/* The positions before this one, which may be BURST_SET_SIZE. */
static ALWAYS_INLINE burst_set burst_before(size_t position)
{
    return position < BURST_SET_SIZE ? burst_only(position) - 1 : UINT64_MAX;
}

/* BURST_SET_SIZE for the empty set. */
static ALWAYS_INLINE size_t burst_first(burst_set set)
{
    return set ? (unsigned)__builtin_ctzll(set) : BURST_SET_SIZE;
}

/* The positions that have this tag. */
static ALWAYS_INLINE burst_set burst_tagged(const uint8_t tags[static BURST_SET_SIZE], uint8_t tag)
{
    burst_set set = 0;
#if defined(__x86_64__)
#pragma GCC unroll 4
    for (size_t at = 0; at < BURST_SET_SIZE; at += sizeof(__m128i)) {
        __m128i same = _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)(tags + at)), _mm_set1_epi8((char)tag));
        set |= (burst_set)(unsigned)_mm_movemask_epi8(same) << at;
    }
#else
    for (size_t at = 0; at < BURST_SET_SIZE; at++)
        set |= (burst_set)(tags[at] == tag) << at;
#endif
    return set;
}

#define BURST_EACH(position, set)                                                                                      \
    for (size_t position##_left = (set), position;                                                                     \
         position##_left && ((position) = (unsigned)__builtin_ctzll(position##_left), true);                           \
         position##_left &= position##_left - 1)
