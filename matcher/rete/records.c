#include "matcher/rete/records.h"

#include "base/arena.h"

#include <sys/mman.h>

#define FIRST_CHAINS 512
#define CHAINS_AT_ONCE 64
#define SMALL_PAGED_START (256 * KIB)

bool records_init(struct records *records, size_t most, struct error *error)
{
    *records = (struct records){.capacity = most * CHAINS_PER_RECORD + FIRST_CHAINS, .round = FIRST_CHAINS};
    size_t bytes = records->capacity * sizeof *records->chains;
    records->chains = memory_reserve(bytes, false);
    if (records->chains && bytes > SMALL_PAGED_START)
        madvise((char *)records->chains + SMALL_PAGED_START, bytes - SMALL_PAGED_START, MADV_HUGEPAGE);
    return records->chains || error_no_memory(error);
}

void records_destroy(struct records *records)
{
    memory_release(records->chains, records->capacity * sizeof *records->chains);
    *records = (struct records){0};
}

/* Most chains are empty, and splitting one of those only moves the mark. */
void records_grow(struct records *records)
{
    size_t wanted = LESSER(records->count * CHAINS_PER_RECORD + CHAINS_AT_ONCE, records->capacity);
    while (records->round + records->split < wanted) {
        struct record **chain = &records->chains[records->split++], *record = *chain;
        if (UNLIKELY(records->split == records->round)) {
            records->round *= 2;
            records->split = 0;
        }
        if (LIKELY(!record))
            continue;
        *chain = NULL;
        for (struct record *next; record; record = next) {
            next = record->next;
            chain = records_chain(records, record->owner, record->key);
            record->next = *chain;
            *chain = record;
        }
    }
}

void keyed_add(struct records *records, struct keyed_record *keyed, char *room, const void *owner, struct key key)
{
    keyed->length = (uint32_t)key.bytes.length;
    keyed->offset = (uint32_t)(room - (char *)keyed);
    if (key.bytes.length)
        memcpy(room, key.bytes.data, key.bytes.length);
    records_add(records, &keyed->record, owner, key.hash);
}
