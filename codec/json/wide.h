/* JSON's escapes with AVX-512, which adds or removes all the backslashes of a block at once; private to codec/. Paths
 * and scripts have many, and a branch for each is mispredicted. These take only ASCII, and the escapes \" \\ \n \r
 * and \t. For any other string they return NULL, perhaps after writing some of it. They may write AVX512_BYTES past the
 * result. */
#pragma once

#include "base/system/avx512.h"
#include "base/text.h"

#if defined(__x86_64__)

#define EVEN_BITS 0x5555555555555555U
#define ODD_BITS (EVEN_BITS << 1)

AVX512_TARGET static ALWAYS_INLINE uint64_t wide_equal(__m512i bytes, char c)
{
    return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(c));
}

/* Writes the text with its quotes if it is one block at most and needs no escape. */
AVX512_TARGET static ALWAYS_INLINE bool wide_put_plain(char *to, struct text text)
{
    /* By a byte's low four bits, the one with those that is neither a control nor past ASCII, and is yet not plain. */
    const __m512i others =
        _mm512_broadcast_i32x4(_mm_setr_epi8(0, 0, '"', 0, 0, 0, 0, 0, 0, 0, 0, 0, '\\', 0, 0, 0x7f));
    if (UNLIKELY(text.length > AVX512_BYTES))
        return false;
    uint64_t inside = _bzhi_u64(UINT64_MAX, (unsigned)text.length);
    __m512i bytes = _mm512_maskz_loadu_epi8(inside, text.data);
    __mmask64 plain = _mm512_mask_cmpneq_epi8_mask(_mm512_cmpgt_epi8_mask(bytes, _mm512_set1_epi8(' ' - 1)), bytes,
                                                   _mm512_shuffle_epi8(others, bytes));
    *to = '"';
    _mm512_storeu_si512(to + 1, bytes);
    to[text.length + 1] = '"';
    return plain == inside;
}

/* Writes the text with its quotes, and returns the end. */
AVX512_TARGET static inline char *wide_escape(char *to, struct text text)
{
    static const char escapes[sizeof(__m128i)] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    const __m256i letters = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)escapes));
    if (LIKELY(wide_put_plain(to, text)))
        return to + text.length + 2;
    *to++ = '"';
    for (size_t done = 0; done < text.length; done += sizeof(__m256i)) {
        uint32_t inside = _bzhi_u32(UINT32_MAX, (unsigned)LESSER(text.length - done, sizeof(__m256i)));
        __m256i bytes = _mm256_mask_loadu_epi8(_mm256_set1_epi8(' '), inside, text.data + done);
        __mmask32 escaped = _mm256_cmplt_epu8_mask(bytes, _mm256_set1_epi8(sizeof(__m128i)));
        bytes = _mm256_mask_shuffle_epi8(bytes, escaped, letters, bytes);
        if (UNLIKELY(
                _mm256_cmpgt_epu8_mask(_mm256_sub_epi8(bytes, _mm256_set1_epi8(' ')), _mm256_set1_epi8('~' - ' '))))
            return NULL;
        escaped |= _mm256_cmpeq_epi8_mask(bytes, _mm256_set1_epi8('"')) |
                   _mm256_cmpeq_epi8_mask(bytes, _mm256_set1_epi8('\\'));
        /* Every byte gets a backslash, and those that are not needed are taken out. */
        __m512i pairs = _mm512_slli_epi16(_mm512_cvtepu8_epi16(bytes), 8) | _mm512_set1_epi16('\\');
        uint64_t kept = _pdep_u64(escaped, EVEN_BITS) | _pdep_u64(inside, ODD_BITS);
        _mm512_storeu_si512(to, _mm512_maskz_compress_epi8(kept, pairs));
        to += __builtin_popcountll(kept);
    }
    *to = '"';
    return to + 1;
}

/* Reads from after an opening quote, and returns what follows the closing one. Advances `*out`. */
AVX512_TARGET static inline const char *wide_unescape(const char *at, const char *end, char **out)
{
    for (char *to = *out;;) {
        /* Past the end it has zeros, which no string may hold. */
        __m512i bytes = avx512_load(at, end, 0);
        uint64_t backslashes = wide_equal(bytes, '\\'), quotes = wide_equal(bytes, '"');
        /* The first of each run of backslashes, the third, and so on: the borrow tells where a run began. */
        uint64_t escapes = (((backslashes << 1 | ODD_BITS) - backslashes) ^ ODD_BITS) & backslashes;
        uint64_t closing = quotes & ~(escapes << 1), inside = ~closing & (closing - 1);
        if (UNLIKELY(_mm512_cmplt_epi8_mask(bytes, _mm512_set1_epi8(' ')) & inside))
            return NULL;
        uint64_t others = escapes << 1 & inside & ~(backslashes | quotes);
        if (others) {
            uint64_t n = wide_equal(bytes, 'n') & others, r = wide_equal(bytes, 'r') & others,
                     t = wide_equal(bytes, 't') & others;
            if (others != (n | r | t))
                return NULL;
            bytes = _mm512_mask_set1_epi8(_mm512_mask_set1_epi8(bytes, n, '\n'), r, '\r');
            bytes = _mm512_mask_set1_epi8(bytes, t, '\t');
        }
        _mm512_storeu_si512(to, _mm512_maskz_compress_epi8(inside & ~escapes, bytes));
        to += __builtin_popcountll(inside & ~escapes);
        if (closing) {
            *out = to;
            return at + __builtin_ctzll(closing) + 1;
        }
        at += AVX512_BYTES - (escapes >> (AVX512_BYTES - 1)); /* an escape that is cut in two is read again */
    }
}

#else

static inline char *wide_escape(UNUSED char *to, UNUSED struct text text)
{
    return NULL;
}

static inline const char *wide_unescape(UNUSED const char *at, UNUSED const char *end, UNUSED char **out)
{
    return NULL;
}

#endif
