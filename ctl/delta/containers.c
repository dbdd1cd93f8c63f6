#include "ctl/delta/containers.h"

#include "base/hash.h"

#define FEW_WORDS 48

struct id_map_slot {
    uint64_t key;
    uint32_t value;
    bool used;
};

static void sort_by_insertion(uint64_t *words, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t word = words[i];
        size_t at = i;
        for (; at && words[at - 1] > word; at--)
            words[at] = words[at - 1];
        words[at] = word;
    }
}

static void sort_by_bytes(struct budget *budget, uint64_t *words, size_t count)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= words[i] ^ words[0];
        sorted &= words[i - 1] <= words[i];
    }
    if (sorted)
        return;
    uint64_t *spare = budget_resize(budget, NULL, count * sizeof *words), *from = words, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift))
            continue;
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(from[i] >> shift) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(uint8_t)(from[i] >> shift)]++] = from[i];
        uint64_t *filled = to;
        to = from;
        from = filled;
        budget_spend(budget, count);
    }
    if (from != words)
        memcpy(words, from, count * sizeof *words);
    budget_release(budget, spare);
}

size_t words_sort(struct budget *budget, uint64_t *words, size_t count)
{
    if (count <= FEW_WORDS)
        sort_by_insertion(words, count);
    else
        sort_by_bytes(budget, words, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || words[i] != words[kept - 1])
            words[kept++] = words[i];
    budget_spend(budget, count);
    return kept;
}

static struct id_map_slot *find_slot(const struct id_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, i = hash_word(key) & mask;
    while (map->slots[i].used && map->slots[i].key != key)
        i = (i + 1) & mask;
    return &map->slots[i];
}

uint32_t id_map_get(const struct id_map *map, uint64_t key)
{
    const struct id_map_slot *slot = map->count ? find_slot(map, key) : NULL;
    return slot && slot->used ? slot->value : NO_ID;
}

uint32_t *id_map_at(struct budget *budget, struct id_map *map, uint64_t key)
{
    if (map->count >= map->capacity / 4 * 3) {
        struct id_map old = *map;
        map->capacity = GREATER(old.capacity * 2, 8);
        map->slots = budget_zeroed(budget, map->capacity * sizeof *map->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].used)
                *find_slot(map, old.slots[i].key) = old.slots[i];
        budget_release(budget, old.slots);
    }
    struct id_map_slot *slot = find_slot(map, key);
    if (!slot->used) {
        *slot = (struct id_map_slot){key, NO_ID, true};
        map->count++;
    }
    return &slot->value;
}

bool id_map_add(struct budget *budget, struct id_map *map, uint64_t key)
{
    size_t before = map->count;
    id_map_at(budget, map, key);
    return map->count > before;
}

void id_chains_add(struct budget *budget, struct id_chains *chains, uint32_t key, uint32_t id)
{
    uint32_t *head = id_map_at(budget, &chains->heads, key);
    if (*head != NO_ID && chains->links.items[*head].id == id)
        return;
    PUSH(budget, &chains->links, (struct id_link){id, *head});
    *head = (uint32_t)chains->links.count - 1;
}

uint32_t id_chains_take(struct budget *budget, struct id_chains *chains, uint32_t key)
{
    uint32_t first = id_map_get(&chains->heads, key);
    if (first != NO_ID)
        *id_map_at(budget, &chains->heads, key) = NO_ID;
    return first;
}

void id_chains_release(struct budget *budget, struct id_chains *chains)
{
    budget_release(budget, chains->heads.slots, chains->links.items);
}

static void grow_interner(struct budget *budget, struct interner *interner)
{
    size_t capacity = GREATER(interner->capacity * 2, 16), mask = capacity - 1;
    uint64_t *slots = budget_zeroed(budget, capacity * sizeof *slots);
    for (size_t i = 0; i < interner->capacity; i++) {
        if (!interner->slots[i])
            continue;
        size_t at = interner->slots[i] >> 32 & mask;
        while (slots[at])
            at = (at + 1) & mask;
        slots[at] = interner->slots[i];
    }
    budget_release(budget, interner->slots);
    interner->slots = slots;
    interner->capacity = capacity;
}

static uint64_t *slot_for(const struct interner *interner, struct text text, uint32_t hash)
{
    size_t mask = interner->capacity - 1, at = hash & mask;
    for (uint64_t slot; (slot = interner->slots[at]); at = (at + 1) & mask)
        if (slot >> 32 == hash && text_equal(interner->texts.items[(uint32_t)slot - 1], text))
            break;
    return &interner->slots[at];
}

uint32_t interner_find(const struct interner *interner, struct text text)
{
    return interner->capacity ? (uint32_t)*slot_for(interner, text, (uint32_t)hash_text(text)) - 1 : NO_ID;
}

uint32_t interner_add(struct budget *budget, struct interner *interner, struct text text)
{
    budget_spend(budget, 4 + text.length / 16);
    if (interner->texts.count >= interner->capacity / 4 * 3)
        grow_interner(budget, interner);
    uint32_t hash = (uint32_t)hash_text(text);
    uint64_t *slot = slot_for(interner, text, hash);
    if (*slot)
        return (uint32_t)*slot - 1;
    char *copy = budget_keep(budget, text.length);
    if (text.length)
        memcpy(copy, text.data, text.length);
    PUSH(budget, &interner->texts, (struct text){copy, text.length});
    *slot = word_of(hash, (uint32_t)interner->texts.count);
    return (uint32_t)interner->texts.count - 1;
}
