#include "matcher/alpha/substrings.h"

#include <stdlib.h>

#define FACTOR 0x9e3779b97f4a7c15U
#define FILTER_BITS_PER_GRAM 16
#define LEAST_FILTER_BITS 8192
#define CHOSEN_AMONG 128 /* a key's grams are from this many bytes at its start or its end */

_Static_assert(SUBSTRINGS_PADDING >= TRIE_PADDING, "keys are compared as labels are");

#define TEDDY_SETS 8
#define MOST_TEDDIES 12     /* more would be slower than hashing each place */
#define MOST_LONG_TEDDIES 2 /* or one place in several */
#define FEW_SHORT_KEYS 32
#define LONG_KEY 12
#define FEW_LONG_KEYS 256 /* are not worth a pass of their own, beside one for shorter keys */

/* Of the keys of a class: from `least` on, and less than `beyond`. */
struct lengths {
    size_t least, beyond;
};

static unsigned shift_for(size_t least)
{
    return least <= 2 ? 63 : (unsigned)__builtin_clzll(least - 1);
}

static uint64_t word_in_key(struct text key, size_t offset)
{
    char word[sizeof(uint64_t)] = {0};
    if (key.length - offset >= sizeof word)
        return gram_word(key.data + offset);
    memcpy(word, key.data + offset, key.length - offset);
    return gram_word(word);
}

static uint64_t hash_in_key(const struct gram_class *class, struct text key, size_t offset)
{
    return word_in_key(key, offset) * class->factor;
}

/* How many keys have each gram. A gram that many have is likely to be common in texts too. */
struct gram_counts {
    uint32_t *of;
    unsigned shift;
};

static size_t next_offset(struct text key, size_t offset)
{
    return offset == CHOSEN_AMONG && key.length > 3 * (size_t)CHOSEN_AMONG ? key.length - CHOSEN_AMONG : offset + 1;
}

/* Where the rarest run of grams begins. */
static size_t choose_offset(const struct gram_class *class, const struct gram_counts *counts, struct text key)
{
    size_t best = 0;
    uint64_t least = UINT64_MAX;
    for (size_t offset = 0; offset + class->stride + class->gram_bytes - 1 <= key.length;
         offset = next_offset(key, offset)) {
        uint64_t sum = 0;
        for (size_t i = 0; i < class->stride; i++)
            sum += counts->of[hash_in_key(class, key, offset + i) >> counts->shift];
        if (sum < least)
            best = offset, least = sum;
    }
    return best;
}

static bool is_in_class(struct text key, struct lengths lengths)
{
    return key.length >= lengths.least && key.length < lengths.beyond;
}

/* `chosen` has a first gram for each key. */
static void place_grams(struct region *region, struct gram_class *class, const struct gram *chosen, size_t count)
{
    size_t total = count * class->stride;
    /* A short gram's hash has only 32 bits. */
    unsigned word_shift =
        GREATER(shift_for(GREATER(total * FILTER_BITS_PER_GRAM, LEAST_FILTER_BITS) / 32), 32 + FILTER_PLACE_BITS);
    class->filter_shift = (uint8_t)(word_shift - FILTER_PLACE_BITS);
    class->bucket_shift = (uint8_t)shift_for(2 * total);
    size_t bucket_count = (size_t)1 << (64 - class->bucket_shift);
    uint32_t *filter = REGION_NEW(region, uint32_t, (size_t)1 << (64 - word_shift));
    uint32_t *buckets = REGION_NEW(region, uint32_t, bucket_count + 1);
    struct gram *grams = REGION_NEW(region, struct gram, total + 1);
    if (region->failed)
        return;
    for (size_t i = 0; i < total; i++) {
        const struct gram *first = &chosen[i / class->stride];
        uint64_t hash = hash_in_key(class, (struct text){first->key, first->length}, first->offset + i % class->stride);
        uint64_t place = hash >> class->filter_shift;
        filter[place >> FILTER_PLACE_BITS] |= 1U << place % 32 | 1U << place / 32 % 32;
        buckets[hash >> class->bucket_shift]++;
    }
    for (size_t i = 1; i <= bucket_count; i++)
        buckets[i] += buckets[i - 1];
    for (size_t i = 0; i < total; i++) {
        struct gram gram = chosen[i / class->stride];
        gram.offset += i % class->stride;
        uint64_t hash = hash_in_key(class, (struct text){gram.key, gram.length}, gram.offset);
        size_t bytes = LESSER(gram.length, sizeof gram.word), start = LESSER(gram.offset, gram.length - bytes);
        gram.word = word_in_key((struct text){gram.key, gram.length}, start);
        gram.lead = (uint8_t)(gram.offset - start);
        gram.spare_bits = (uint8_t)(8 * (sizeof gram.word - bytes));
        grams[--buckets[hash >> class->bucket_shift]] = gram;
    }
    class->filter = filter;
    class->buckets = buckets;
    class->grams = grams;
}

/* 0 if they would not pay. A set lets every mix of its keys' bytes pass, so it has no more keys than a gram has bytes,
 * but for single bytes. */
static size_t count_teddies(size_t keys, size_t shortest)
{
    size_t each = shortest == 1 ? keys : TEDDY_SETS * LESSER(shortest, TEDDY_BYTES), count = (keys + each - 1) / each;
    return cpu_has_avx512() && count <= (shortest < LONG_KEY ? MOST_TEDDIES : MOST_LONG_TEDDIES) ? count : 0;
}

static void add_to_set(struct teddy *teddy, uint8_t set, struct text gram)
{
    for (size_t at = 0; at < gram.length; at++)
        teddy->sets[at][(uint8_t)gram.data[at] % SUBSTRINGS_RUN] |= set;
    for (size_t at = gram.length; at < TEDDY_BYTES; at++)
        for (size_t byte = 0; byte < SUBSTRINGS_RUN; byte++)
            teddy->sets[at][byte] |= set;
}

/* A set takes any byte past the end of one of its keys, so those that end alike are dealt together. */
static void build_teddies(struct region *region, struct gram_class *class, const struct gram *chosen, size_t count)
{
    struct teddy *teddies = REGION_NEW(region, struct teddy, class->teddy_count);
    for (size_t bytes = 1, dealt = 0; teddies && bytes <= TEDDY_BYTES; bytes++) {
        for (const struct gram *gram = chosen; gram < chosen + count; gram++) {
            if (LESSER(gram->length - gram->offset, TEDDY_BYTES) != bytes)
                continue;
            size_t set = dealt++ * TEDDY_SETS * class->teddy_count / count;
            add_to_set(&teddies[set / TEDDY_SETS], (uint8_t)(1U << set % TEDDY_SETS),
                       (struct text){gram->key + gram->offset, bytes});
        }
    }
    class->teddies = teddies;
}

static const char *copy_key(struct region *region, struct text key)
{
    char *copy = region_alloc(region, round_up(key.length, TRIE_PADDING), TRIE_PADDING);
    region->failed |= !copy;
    return copy ? memcpy(copy, key.data, key.length) : NULL;
}

static void add_class(struct region *region, struct substrings *substrings, struct lengths lengths,
                      const struct keyed_value *keys, const struct keyed_value *end)
{
    size_t shortest = SIZE_MAX, count = 0, bytes = 0;
    for (const struct keyed_value *key = keys; key < end; key++) {
        if (!is_in_class(key->text, lengths))
            continue;
        shortest = LESSER(shortest, key->text.length);
        bytes += LESSER(key->text.length, 3 * (size_t)CHOSEN_AMONG);
        count++;
    }
    if (!count)
        return;
    substrings->shortest = substrings->class_count ? substrings->shortest : shortest;
    struct gram_class *class = &substrings->classes[substrings->class_count++];
    class->teddy_count = (uint8_t)count_teddies(count, shortest);
    bool is_few = class->teddy_count;
    class->gram_bytes = (uint8_t)LESSER(shortest, shortest < LONG_KEY ? SHORT_GRAM_BYTES : sizeof(uint64_t));
    /* No more than a gram, as the padding and the filters' vectors allow. */
    class->stride = is_few ? 1 : (uint8_t)LESSER(shortest - class->gram_bytes + 1, class->gram_bytes);
    class->factor = FACTOR << 8 * (sizeof(uint64_t) - class->gram_bytes);

    struct gram_counts counts = {.shift = shift_for(4 * bytes)};
    counts.of = calloc((size_t)1 << (64 - counts.shift), sizeof *counts.of);
    struct gram *chosen = aligned_alloc(_Alignof(struct gram), count * sizeof *chosen), *next = chosen;
    region->failed |= !counts.of || !chosen;
    for (const struct keyed_value *key = keys; !region->failed && key < end; key++)
        for (size_t at = 0; is_in_class(key->text, lengths) && at + class->gram_bytes <= key->text.length;
             at = next_offset(key->text, at))
            counts.of[hash_in_key(class, key->text, at) >> counts.shift]++;
    for (const struct keyed_value *key = keys; !region->failed && key < end; key++)
        if (is_in_class(key->text, lengths))
            *next++ = (struct gram){
                0, copy_key(region, key->text), (uint32_t)key->text.length,
                is_few && key->text.length <= TEDDY_BYTES ? 0 : (uint32_t)choose_offset(class, &counts, key->text),
                key->value};
    if (!region->failed)
        place_grams(region, class, chosen, count);
    if (!region->failed && is_few)
        build_teddies(region, class, chosen, count);
    free(counts.of);
    free(chosen);
}

const struct substrings *substrings_build(struct region *region, const struct keyed_value *keys, size_t count)
{
    struct substrings *substrings = REGION_NEW(region, struct substrings, 1);
    size_t long_count = 0, short_count = 0;
    for (size_t i = 0; i < count; i++) {
        long_count += keys[i].text.length >= LONG_KEY;
        short_count += keys[i].text.length == 2 || keys[i].text.length == 3;
    }
    /* Among many keys of three bytes, most pairs of bytes are some key's gram. */
    const size_t bounds[SUBSTRINGS_MAX_CLASSES + 1] = {
        1, 2, short_count > FEW_SHORT_KEYS ? 3 : 4, 4, long_count > FEW_LONG_KEYS ? LONG_KEY : SIZE_MAX, SIZE_MAX};
    for (unsigned i = 0; substrings && i < SUBSTRINGS_MAX_CLASSES; i++)
        add_class(region, substrings, (struct lengths){bounds[i], bounds[i + 1]}, keys, keys + count);
    return region->failed ? NULL : substrings;
}
