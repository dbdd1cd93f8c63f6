/* The tables in which a scanner looks for its literals. They hold keys: a literal in lower case, or for a trie the
 * first or last bytes of a long one. */
#include "matcher/alpha/scanner_build.h"

enum key_table {
    KEYS_OF_STARTS,
    KEYS_OF_ENDS,
    KEYS_OF_NUMBERS,
    KEYS_OF_PARTS,
    KEYS_OF_ARITHMETIC,
    KEYS_OF_PATTERNS,
    KEYS_OF_LOWER_PATTERNS,
};

static enum key_table table_of(const struct scan_literal *literal)
{
    static const uint8_t tables[] = {
        [LITERAL_EQUAL] = KEYS_OF_STARTS,
        [LITERAL_PREFIX] = KEYS_OF_STARTS,
        [LITERAL_SUFFIX] = KEYS_OF_ENDS,
        [LITERAL_CONTAINED] = KEYS_OF_PARTS,
        [LITERAL_SEARCHED] = KEYS_OF_PARTS,
        [LITERAL_NUMBER] = KEYS_OF_NUMBERS,
        [LITERAL_ARITHMETIC] = KEYS_OF_ARITHMETIC,
        [LITERAL_PATTERN] = KEYS_OF_PATTERNS,
        [LITERAL_LOWER_PATTERN] = KEYS_OF_LOWER_PATTERNS,
    };
    return tables[literal->kind];
}

static int compare_tables(const struct scan_literal *a, const struct scan_literal *b)
{
    int order = (int)scan_of(a) - (int)scan_of(b);
    return order ? order : (int)table_of(a) - (int)table_of(b);
}

static int compare_keys(const struct scan_literal *a, const struct scan_literal *b)
{
    int order = compare_tables(a, b);
    order = order ? order : trie_compare(a->key, b->key, a->kind == LITERAL_SUFFIX);
    return order || !literal_is_pattern(a) ? order : a->is_cased - b->is_cased;
}

static int by_key(const void *a, const void *b)
{
    return compare_keys(*(struct scan_literal *const *)a, *(struct scan_literal *const *)b);
}

/* How many of the literals are as the first is. */
static size_t count_alike(struct scan_literal *const *literals, size_t count,
                          int (*compare)(const struct scan_literal *, const struct scan_literal *))
{
    size_t alike = 1;
    while (alike < count && !compare(literals[0], literals[alike]))
        alike++;
    return alike;
}

void scanner_order_literals(struct scan_literal **literals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct text key = literals[i]->key;
        if (table_of(literals[i]) <= KEYS_OF_ENDS)
            literals[i]->key =
                trie_take(&key, LESSER(key.length, TRIE_MAX_KEY_BYTES), literals[i]->kind == LITERAL_SUFFIX);
    }
    if (count)
        qsort(literals, count, sizeof *literals, by_key);
}

static const struct substrings *build_hints(struct builder *builder, struct scan_literal *const *literals, size_t count)
{
    struct keyed_value *hints = malloc(count * sizeof *hints);
    size_t known = 0;
    for (; hints && known < count && literals[known]->hint.length; known++)
        hints[known] = (struct keyed_value){literals[known]->hint};
    const struct substrings *built = known == count ? substrings_build(&builder->index->region, hints, count) : NULL;
    free(hints);
    return built;
}

static struct scanned_patterns build_patterns(struct builder *builder, struct scan_literal *const *literals,
                                              size_t count)
{
    struct scanned_patterns patterns = {NULL, build_hints(builder, literals, count), literals[0]->mark,
                                        (uint32_t)count};
    builder->index->rough |= !builder->thorough;
    const char **texts = builder->thorough ? calloc(count, sizeof *texts) : NULL;
    unsigned *flags = texts ? calloc(count, sizeof *flags) : NULL;
    for (size_t i = 0; flags && i < count; i++) {
        texts[i] = literals[i]->text.data;
        flags[i] = pattern_hyperscan_flags(!literals[i]->is_cased);
    }
    if (flags)
        patterns.database = builder_compile(builder, &(struct database_source){texts, NULL, flags, (unsigned)count});
    free(texts);
    free(flags);
    return patterns;
}

static void build_table(struct builder *builder, struct scanner *scanner, struct scan_literal *const *literals,
                        size_t count, struct scanned_slot *slot)
{
    enum key_table table = table_of(*literals);
    if (table == KEYS_OF_ARITHMETIC) {
        slot->arithmetic_mark = literals[0]->mark;
        return;
    }
    if (table >= KEYS_OF_PATTERNS) {
        *(table == KEYS_OF_PATTERNS ? &slot->patterns : &slot->lower_patterns) =
            build_patterns(builder, literals, count);
        return;
    }
    struct region *region = &builder->index->region;
    struct keyed_value *keys = malloc(count * sizeof *keys);
    builder->failed |= !keys;
    if (!keys)
        return;
    size_t key_count = 0;
    for (size_t i = 0, alike; i < count; i += alike) {
        alike = count_alike(literals + i, count - i, compare_keys);
        keys[key_count++] = (struct keyed_value){literals[i]->key, literals[i]->mark};
        scanner->literals[literals[i]->mark].same_key = (uint32_t)alike;
    }
    const struct trie **tries[] = {&slot->starts, &slot->ends, &slot->numbers};
    if (table == KEYS_OF_PARTS)
        slot->parts = substrings_build(region, keys, key_count);
    else
        *tries[table] = trie_build(region, keys, key_count, table == KEYS_OF_ENDS);
    free(keys);
}

void scanner_build_slot(struct builder *builder, struct scanner *scanner, struct scan_literal *const *literals,
                        size_t count, struct scanned_slot *slot)
{
    *slot = (struct scanned_slot){literals[0]->slot, literals[0]->of_event, literals[0]->mark, (uint32_t)count};
    for (size_t i = 0, alike; i < count; i += alike) {
        alike = count_alike(literals + i, count - i, compare_tables);
        build_table(builder, scanner, literals + i, alike, slot);
    }
}
