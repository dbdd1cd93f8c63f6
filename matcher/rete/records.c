#include "matcher/rete/records.h"

#include "base/arena.h"

#include <sys/mman.h>

#define FIRST_CHAINS 512
#define CHAINS_AT_ONCE 64
/* A small table costs little memory. Past this it moves, once, to huge pages, since its reads are all at random. */
#define SMALL_PAGED_CHAINS 16384
#define HUGE_PAGE_BYTES (2 * MIB)

static size_t reserved_bytes(const struct records *records)
{
    return SMALL_PAGED_CHAINS * sizeof *records->chains + HUGE_PAGE_BYTES +
           round_up(records->capacity * sizeof *records->chains, HUGE_PAGE_BYTES);
}

static struct record **huge_paged_chains(const struct records *records)
{
    char *after = (char *)((struct record **)records->memory + SMALL_PAGED_CHAINS);
    return (struct record **)(after + (round_up((uintptr_t)after, HUGE_PAGE_BYTES) - (uintptr_t)after));
}

bool records_init(struct records *records, size_t most, struct error *error)
{
    *records = (struct records){.capacity = most * CHAINS_PER_RECORD + FIRST_CHAINS, .round = FIRST_CHAINS};
    records->chains = records->memory = memory_reserve(reserved_bytes(records), false);
    if (!records->memory)
        return error_no_memory(error);
    madvise(huge_paged_chains(records), round_up(records->capacity * sizeof *records->chains, HUGE_PAGE_BYTES),
            MADV_HUGEPAGE);
    return true;
}

void records_destroy(struct records *records)
{
    memory_release(records->memory, reserved_bytes(records));
    *records = (struct records){0};
}

/* Most chains are empty, and splitting one of those only moves the mark. */
void records_grow(struct records *records)
{
    size_t wanted = LESSER(records->count * CHAINS_PER_RECORD + CHAINS_AT_ONCE, records->capacity);
    if (UNLIKELY(wanted > SMALL_PAGED_CHAINS && records->chains == records->memory))
        records->chains =
            memcpy(huge_paged_chains(records), records->chains, SMALL_PAGED_CHAINS * sizeof *records->chains);
    for (size_t ahead = 0; ahead < CHAINS_AT_ONCE; ahead++)
        __builtin_prefetch(records->chains[(records->split + ahead) & (records->round - 1)], 1);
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
