/* A shard's one hash table, in which every join, group and suppress time is found by its owner and key. It is chained
 * through the records themselves, and grows by a few chains at a time (linear hashing), so it never pauses to rehash.
 */
#pragma once

#include "base/error.h"
#include "base/hash.h"

#define CHAINS_PER_RECORD 4

struct record {
    struct record *next;
    const void *owner;
    uint64_t key;
};

struct records {
    struct record **chains;
    size_t capacity; /* reserved, in chains */
    size_t round;    /* a power of two: the chains below `split` have been split since there were this many */
    size_t split;
    size_t count;
    void *memory;
};

bool records_init(struct records *records, size_t most, struct error *error);
void records_destroy(struct records *records);

static inline struct record **records_chain(const struct records *records, const void *owner, uint64_t key)
{
    /* Most keys are hashes already, so one folded product mixes enough. */
    unsigned __int128 product = (unsigned __int128)(key + (uintptr_t)owner) * 0x9e3779b97f4a7c15U;
    uint64_t chain = ((uint64_t)(product >> 64) ^ (uint64_t)product) & (records->round * 2 - 1);
    return &records->chains[chain < records->round + records->split ? chain : chain - records->round];
}

/* The first record at or after `record` in its chain that has this owner and key. */
static inline struct record *records_seek(struct record *record, const void *owner, uint64_t key)
{
    while (record && (record->key != key || record->owner != owner))
        record = record->next;
    return record;
}

static inline struct record *records_find(const struct records *records, const void *owner, uint64_t key)
{
    return records_seek(*records_chain(records, owner, key), owner, key);
}

void records_grow(struct records *records);

/* `chain` is that of the owner and key. */
static inline void records_add_to(struct records *records, struct record **chain, struct record *record,
                                  const void *owner, uint64_t key)
{
    *record = (struct record){*chain, owner, key};
    *chain = record;
    if (UNLIKELY(++records->count * CHAINS_PER_RECORD > records->round + records->split))
        records_grow(records);
}

static inline void records_add(struct records *records, struct record *record, const void *owner, uint64_t key)
{
    records_add_to(records, records_chain(records, owner, key), record, owner, key);
}

static inline void records_remove(struct records *records, struct record *record)
{
    struct record **link = records_chain(records, record->owner, record->key);
    while (*link != record)
        link = &(*link)->next;
    *link = record->next;
    records->count--;
}

/* Values spelt so that equal keys have equal bytes. */
struct key {
    uint64_t hash;
    struct text bytes;
};

/* A record that keeps its key's bytes, for where two keys must never be taken for one. */
struct keyed_record {
    struct record record;
    uint32_t length;
    uint32_t offset; /* of the bytes, from this struct */
};

static inline struct key keyed_key(const struct keyed_record *keyed)
{
    return (struct key){keyed->record.key, {(const char *)keyed + keyed->offset, keyed->length}};
}

static inline struct keyed_record *keyed_seek(struct record *record, const void *owner, struct key key)
{
    record = records_seek(record, owner, key.hash);
    while (record && !text_equal(keyed_key((struct keyed_record *)record).bytes, key.bytes))
        record = records_seek(record->next, owner, key.hash);
    return (struct keyed_record *)record;
}

static inline struct keyed_record *keyed_find(const struct records *records, const void *owner, struct key key)
{
    return keyed_seek(*records_chain(records, owner, key.hash), owner, key);
}

/* Another with the same owner and key. */
static inline struct keyed_record *keyed_find_next(const struct keyed_record *keyed)
{
    return keyed_seek(keyed->record.next, keyed->record.owner, keyed_key(keyed));
}

/* `room` is after `keyed` in the same block, and takes the key's bytes. */
void keyed_add(struct records *records, struct keyed_record *keyed, char *room, const void *owner, struct key key);
