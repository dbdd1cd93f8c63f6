/* Finds which of many keys a text contains. It never changes.
 *
 * A few bytes of each key, a gram, are hashed into a filter, and each place in the text is tried against that. Long
 * keys have several grams in a row, so that only one place in several is tried. Attributes are mostly under a hundred
 * bytes and their keys number thousands, many very short. On such, this is several times as fast as Hyperscan's literal
 * matcher, and is built in milliseconds rather than seconds.
 *
 * With AVX-512, up to a few hundred keys are first filtered 64 places at a time, as by Hyperscan's Teddy. */
#pragma once

#include "base/system/avx512.h"
#include "matcher/alpha/trie.h"

#include <endian.h>

/* So many bytes after a text must be readable. */
#define SUBSTRINGS_PADDING (SUBSTRINGS_AT_ONCE * sizeof(uint64_t))
#define SUBSTRINGS_AT_ONCE 4 /* places that are tried together, even past the end */
#define SUBSTRINGS_MAX_CLASSES 5
#define SUBSTRINGS_RUN 64
#define SHORT_GRAM_BYTES 4
#define TEDDY_BYTES 4

/* A gram sets two bits in one word of a filter, which the low bits of its place there choose. About as few places then
 * pass as with one bit in a filter four times the size, and the filters take more of the cache than anything else. */
#define FILTER_PLACE_BITS 10

/* Eight of the sets that the keys are dealt into. For each byte of a gram, by its low six bits: the sets that have it
 * there. */
struct teddy {
    uint8_t sets[TEDDY_BYTES][SUBSTRINGS_RUN];
} CACHE_ALIGNED;

struct gram {
    uint64_t word; /* the key's bytes around the gram, up to a word of them */
    const char *key;
    uint32_t length;
    uint32_t offset; /* of the gram in the key */
    uint32_t value;
    uint8_t lead;       /* the bytes of the word before the gram */
    uint8_t spare_bits; /* of the word, past the key's end */
} __attribute__((aligned(TRIE_PADDING)));

/* The keys of one range of lengths. */
struct gram_class {
    uint64_t factor; /* its low bits are 0 where a gram is shorter than a word, so the bytes after it drop out */
    const uint32_t *filter;
    const struct teddy *teddies; /* if there are any, only what passes them is tried against `filter` */
    const uint32_t *buckets;     /* where each one's grams begin, and then where they end */
    const struct gram *grams;
    uint8_t filter_shift, bucket_shift; /* of a hash, for its place in the filter and for its bucket */
    uint8_t gram_bytes, stride, teddy_count;
};

struct substrings {
    size_t shortest; /* of the keys */
    unsigned class_count;
    struct gram_class classes[SUBSTRINGS_MAX_CLASSES];
};

/* No key is empty. NULL when out of memory. */
const struct substrings *substrings_build(struct region *region, const struct keyed_value *keys, size_t count);

static ALWAYS_INLINE uint64_t gram_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

struct substring_finder {
    /* Told of each place at which a key is found. False to stop. */
    bool (*found)(void *context, uint32_t value, size_t start);
    void *context;
    /* What it will read for a value, which is fetched meanwhile: an array, and the size of its items. */
    const void *items;
    size_t item_size;
};

/* One that has passed a filter. */
struct substring_place {
    const struct gram *grams;
    const uint32_t *bucket;
    size_t at;
};

/* A place leads to a bucket, that to grams and those to keys. Each may miss the cache, so all take each step together.
 */
static ALWAYS_INLINE bool substrings_try(const struct substring_place *places, const struct substring_place *end,
                                         struct text text, int64_t *allowance, struct substring_finder finder)
{
    for (const struct substring_place *place = places; place < end; place++)
        __builtin_prefetch(place->grams + place->bucket[0]);
    for (const struct substring_place *place = places; place < end; place++) {
        __builtin_prefetch(place->grams[place->bucket[0]].key);
        __builtin_prefetch((const char *)finder.items + place->grams[place->bucket[0]].value * finder.item_size);
    }
    for (const struct substring_place *place = places; place < end; place++) {
        const struct gram *gram = place->grams + place->bucket[0], *last = place->grams + place->bucket[1];
        for (*allowance -= last - gram; gram < last; gram++) {
            size_t start = place->at - gram->offset;
            if (gram->offset > place->at || start + gram->length > text.length ||
                (gram_word(text.data + place->at - gram->lead) ^ gram->word) << gram->spare_bits)
                continue;
            *allowance -= gram->length / 32;
            if ((gram->length <= sizeof gram->word || padded_equal(text.data + start, gram->key, gram->length)) &&
                !finder.found(finder.context, gram->value, start))
                return false;
        }
        if (UNLIKELY(*allowance < 0))
            return false;
    }
    return true;
}

static ALWAYS_INLINE uint64_t filter_has(const uint32_t *filter, uint64_t place)
{
    uint32_t word = filter[place >> FILTER_PLACE_BITS];
    return word >> place % 32 & word >> place / 32 % 32 & 1;
}

/* The filters. Each takes a text that has room for a gram at `at`, and gives a bit for each of the next SUBSTRINGS_RUN
 * places, a stride apart, which is set if a gram may be there. Which pass cannot be predicted, so nothing branches on
 * that. */
typedef uint64_t substring_filter_fn(const struct gram_class *class, struct text text, size_t at);

static ALWAYS_INLINE uint64_t substrings_filter(const struct gram_class *class, struct text text, size_t at)
{
    const uint64_t factor = class->factor;
    const size_t stride = class->stride, shift = class->filter_shift;
    size_t end = LESSER(at + SUBSTRINGS_RUN * stride, text.length - class->gram_bytes + 1);
    uint64_t passed = 0;
    for (unsigned done = 0; at < end; done += SUBSTRINGS_AT_ONCE, at += SUBSTRINGS_AT_ONCE * stride) {
        uint64_t bits = 0;
#pragma GCC unroll 4
        for (unsigned i = SUBSTRINGS_AT_ONCE; i > 0; i--)
            bits = bits * 2 + filter_has(class->filter, gram_word(text.data + at + (i - 1) * stride) * factor >> shift);
        passed |= bits << done;
    }
    return passed;
}

#if defined(__x86_64__)

AVX512_TARGET static ALWAYS_INLINE uint64_t teddy_filter(const struct gram_class *class, struct text text, size_t at)
{
    uint64_t inside = _bzhi_u64(UINT64_MAX, (unsigned)LESSER(text.length - class->gram_bytes + 1 - at, SUBSTRINGS_RUN));
    __m512i bytes[TEDDY_BYTES], any = _mm512_setzero_si512();
#pragma GCC unroll 4
    for (unsigned i = 0; i < TEDDY_BYTES; i++)
        bytes[i] = _mm512_maskz_loadu_epi8(inside, text.data + at + i);
    const struct teddy *teddy = class->teddies;
    do {
        __m512i sets = _mm512_set1_epi8(-1);
#pragma GCC unroll 4
        for (unsigned i = 0; i < TEDDY_BYTES; i++)
            sets &= _mm512_permutexvar_epi8(bytes[i], _mm512_load_si512(teddy->sets[i]));
        any |= sets;
    } while (++teddy < class->teddies + class->teddy_count);
    uint64_t passed = 0;
    for (uint64_t left = _mm512_mask_test_epi8_mask(inside, any, any); left; left &= left - 1) {
        unsigned place = (unsigned)__builtin_ctzll(left);
        passed |= filter_has(class->filter, gram_word(text.data + at + place) * class->factor >> class->filter_shift)
                  << place;
    }
    return passed;
}

/* For grams of up to four bytes, whose hashes are in their high halves, and so fit 16 to a vector. */
AVX512_TARGET static ALWAYS_INLINE uint64_t short_gram_filter(const struct gram_class *class, struct text text,
                                                              size_t at)
{
    const __m512i lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    const __m512i bytes = _mm512_add_epi32(_mm512_mullo_epi32(lanes, _mm512_set1_epi32(0x01010101 * class->stride)),
                                           _mm512_set1_epi32(0x03020100));
    const __m512i factor = _mm512_set1_epi32((int)(class->factor >> 32));
    const __m512i shift = _mm512_set1_epi32(class->filter_shift - 32);
    uint64_t passed = 0;
    for (unsigned done = 0; done < SUBSTRINGS_RUN && at + class->gram_bytes <= text.length;
         done += 16, at += (size_t)16 * class->stride) {
        __m512i grams = _mm512_permutexvar_epi8(bytes, avx512_load(text.data + at, text_end(text), 0));
        __m512i places = _mm512_srlv_epi32(_mm512_mullo_epi32(grams, factor), shift);
        __m512i words =
            _mm512_i32gather_epi32(_mm512_srli_epi32(places, FILTER_PLACE_BITS), class->filter, sizeof *class->filter);
        __m512i both = _mm512_rorv_epi32(words, places) & _mm512_rorv_epi32(words, _mm512_srli_epi32(places, 5));
        passed |= (uint64_t)_mm512_test_epi32_mask(both, _mm512_set1_epi32(1)) << done;
    }
    return passed;
}

AVX512_TARGET static inline uint64_t substrings_filter_wide(const struct gram_class *class, struct text text, size_t at)
{
    if (class->teddies)
        return teddy_filter(class, text, at);
    return class->gram_bytes <= SHORT_GRAM_BYTES ? short_gram_filter(class, text, at)
                                                 : substrings_filter(class, text, at);
}

#else
#define substrings_filter_wide substrings_filter
#endif

/* Each key that is compared takes about one from the allowance. False if that ran out, or the finder said to stop. */
static ALWAYS_INLINE bool substrings_find(const struct substrings *substrings, struct text text, int64_t *allowance,
                                          substring_filter_fn *filter, struct substring_finder finder)
{
    struct substring_place places[2 * SUBSTRINGS_RUN], *end = places;
    for (unsigned i = 0; i < substrings->class_count; i++) {
        const struct gram_class *class = &substrings->classes[i];
        for (size_t stride = class->stride, at = stride - 1; at + class->gram_bytes <= text.length;
             at += SUBSTRINGS_RUN * stride) {
            for (uint64_t passed = filter(class, text, at); passed; passed &= passed - 1) {
                size_t place = at + stride * (size_t)__builtin_ctzll(passed);
                if (UNLIKELY(place >= text.length)) /* a filter may go on past the end */
                    break;
                const uint32_t *bucket =
                    &class->buckets[gram_word(text.data + place) * class->factor >> class->bucket_shift];
                __builtin_prefetch(bucket);
                *end++ = (struct substring_place){class->grams, bucket, place};
            }
            if (LIKELY(end <= places + SUBSTRINGS_RUN))
                continue;
            if (!substrings_try(places, end, text, allowance, finder))
                return false;
            end = places;
        }
    }
    return substrings_try(places, end, text, allowance, finder);
}
