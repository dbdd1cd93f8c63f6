#include "ctl/registry/type_filter.h"

#include "base/hash.h"

static bool is_same(const void *item, const void *key)
{
    return item == key;
}

static bool has(const struct table *set, uint64_t bits)
{
    return table_find(set, hash_word(bits), is_same, (void *)(uintptr_t)bits);
}

static bool add(struct table *set, uint64_t bits)
{
    return has(set, bits) || table_add(set, hash_word(bits), (void *)(uintptr_t)bits);
}

void type_filter_add(struct type_filter *filter, struct text name)
{
    uint64_t bits = rule_type_bits(name);
    filter->all_bits |= bits;
    filter->failed |= !add(&filter->whole, bits);
    for (uint64_t rest = bits & (bits - 1); rest; rest &= rest - 1)
        filter->failed |= !add(&filter->partial, bits & ~rest);
}

/* Whether some of the higher bits in `rest` complete a name that starts with `chosen`. */
static bool completes(const struct type_filter *filter, uint64_t chosen, uint64_t rest)
{
    for (; rest; rest &= rest - 1) {
        uint64_t bits = chosen | (rest & -rest);
        if (has(&filter->whole, bits) || (has(&filter->partial, bits) && completes(filter, bits, rest & (rest - 1))))
            return true;
    }
    return false;
}

bool type_filter_passes(const struct type_filter *filter, const struct rule *rule)
{
    return completes(filter, 0, rule->digest.type_bits & filter->all_bits);
}

void type_filter_free(struct type_filter *filter)
{
    table_free(&filter->whole);
    table_free(&filter->partial);
}
