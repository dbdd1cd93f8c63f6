/* Code that is compiled twice: for any processor, and for one with AVX2. The body is an ALWAYS_INLINE function, a
 * wrapper marked AVX2_TARGET calls it, and `cpu_has_avx2` picks between the two at run time. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)

#define AVX2_TARGET __attribute__((target("avx2,bmi,bmi2")))

static inline bool cpu_has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

/* AMD's processors before Zen 3 take hundreds of cycles over it. */
static inline bool cpu_has_quick_pext(void)
{
    return cpu_has_avx2() && !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h");
}

/* The bits of `word` that `mask` has, side by side. The intrinsic cannot be named in a body that is compiled twice. */
static ALWAYS_INLINE uint64_t cpu_pext(uint64_t word, uint64_t mask)
{
    uint64_t bits;
    __asm__("pext %2, %1, %0" : "=r"(bits) : "r"(word), "r"(mask));
    return bits;
}

#else

#define AVX2_TARGET
#define cpu_has_avx2() false
#define cpu_has_quick_pext() false
#define cpu_pext(word, mask) 0

#endif

/* ---- Hints for memory that another core has had. They never fault. ---- */

/* Takes the line from the other cores' caches now, so that a store need not wait for that. */
static ALWAYS_INLINE void prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw (%0)" : : "r"(address)); /* the builtin asks only to read, without -mprfchw */
#else
    __builtin_prefetch(address, 1);
#endif
}

static ALWAYS_INLINE void prefetch_range(const void *start, size_t size)
{
    for (size_t at = 0; at < size + (uintptr_t)start % CACHE_LINE; at += CACHE_LINE)
        __builtin_prefetch((const char *)start + at);
}

static ALWAYS_INLINE void prefetch_range_to_write(const void *start, size_t size)
{
    for (size_t at = 0; at < size + (uintptr_t)start % CACHE_LINE; at += CACHE_LINE)
        prefetch_to_write((const char *)start + at);
}
