/* A radix tree that finds all the keys with which a text starts, or else ends, in one walk. It never changes. */
#pragma once

#include "matcher/region.h"

#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define TRIE_NO_VALUE UINT32_MAX
#define TRIE_PADDING 32         /* so many bytes after a text must be readable */
#define TRIE_CHOICES_AT_ONCE 16 /* a node's choices are padded to a multiple of this */

struct keyed_value {
    struct text text;
    uint32_t value;
};

struct trie {
    const char *label; /* the bytes that all its keys have next, in the order of the text */
    uint16_t label_length;
    uint16_t child_count;
    uint32_t value;               /* of the key that ends with the label */
    const unsigned char *choices; /* the byte after the label that leads to each child, and is not in its label */
    const struct trie *children;
    char room[TRIE_PADDING]; /* for the label and the choices, if they fit */
} CACHE_ALIGNED;

#define TRIE_MAX_KEY_BYTES 256

/* The keys are different, and in the order of `trie_compare`. NULL when out of memory. */
const struct trie *trie_build(struct region *region, const struct keyed_value *keys, size_t count, bool from_end);
int trie_compare(struct text a, struct text b, bool from_end);

/* Takes `length` bytes off one end of a text that has them. */
static ALWAYS_INLINE struct text trie_take(struct text *text, size_t length, bool from_end)
{
    text->length -= length;
    if (from_end)
        return (struct text){text->data + text->length, length};
    text->data += length;
    return (struct text){text->data - length, length};
}

/* Both have TRIE_PADDING readable bytes after their length. Lengths vary too much for a branch on them to pay. */
static ALWAYS_INLINE bool padded_equal(const char *a, const char *b, size_t length)
{
#ifdef __SSE2__
    for (size_t at = 0;; at += TRIE_PADDING) {
        const __m128i *x = (const __m128i *)(a + at), *y = (const __m128i *)(b + at);
        uint64_t equal = (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(x), _mm_loadu_si128(y))) |
                         (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(x + 1), _mm_loadu_si128(y + 1)))
                             << 16;
        size_t same = (size_t)__builtin_ctzll(~equal);
        if (LIKELY(at + same >= length))
            return true;
        if (same < TRIE_PADDING)
            return false;
    }
#else
    return !memcmp(a, b, length);
#endif
}

/* Whether `rest`, which is padded, goes on with the node's label, which is then taken off it. */
static ALWAYS_INLINE bool trie_enter(const struct trie *node, struct text *rest, bool from_end)
{
    return !node->label_length ||
           (rest->length >= node->label_length &&
            padded_equal(trie_take(rest, node->label_length, from_end).data, node->label, node->label_length));
}

/* The child that `rest` leads to, or NULL. */
static ALWAYS_INLINE const struct trie *trie_choose(const struct trie *node, struct text *rest, bool from_end)
{
    if (!rest->length)
        return NULL;
    char byte = *trie_take(rest, 1, from_end).data;
#ifdef __SSE2__
    for (unsigned first = 0; first < node->child_count; first += TRIE_CHOICES_AT_ONCE) {
        __m128i equal = _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)(node->choices + first)), _mm_set1_epi8(byte));
        unsigned bits = (unsigned)_mm_movemask_epi8(equal), child = first + (unsigned)__builtin_ctz(bits | 1U << 31);
        if (bits)
            return child < node->child_count ? &node->children[child] : NULL;
    }
    return NULL;
#else
    const unsigned char *choice = memchr(node->choices, byte, node->child_count);
    return choice ? &node->children[choice - node->choices] : NULL;
#endif
}
