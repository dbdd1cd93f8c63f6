/* The stored forms of the event log's bursts, blocks and entries. */
#include "storage/event_blocks.h"
#include "storage/internal.h"

enum burst_flag {
    BURST_AFTER_GAP = 1,
    BURST_OWN_TIMES = 2,
    BURST_PRUNED = 4,
    BURST_REPLICATED = 8,
};

void burst_put(struct buffer *block, const struct stored_burst *burst, nanos *previous)
{
    const struct logged_burst *head = &burst->head;
    bool own_times = head->earliest != head->arrived || head->latest != head->arrived;
    bytes_put_varint(block, (head->after_gap ? BURST_AFTER_GAP : 0) | (own_times ? BURST_OWN_TIMES : 0) |
                                (burst->deleted ? BURST_PRUNED : 0) | (head->replicated ? BURST_REPLICATED : 0));
    bytes_put_varint(block, head->count);
    bytes_put_varint(block, head->first.lane);
    bytes_put_varint(block, head->first.number);
    bytes_put_varint(block, head->generation);
    bytes_put_varint(block, (uint64_t)head->arrived - (uint64_t)*previous);
    if (own_times) {
        bytes_put_varint(block, (uint64_t)head->earliest);
        bytes_put_varint(block, (uint64_t)head->latest - (uint64_t)head->earliest);
    }
    if (burst->deleted)
        bytes_put_varint(block, burst->deleted);
    if (head->replicated)
        bytes_put_varint(block, head->replicated);
    bytes_put_text(block, burst->packed);
    *previous = head->arrived;
}

struct stored_burst burst_get(struct byte_reader *block, nanos *previous)
{
    uint64_t flags = bytes_get_varint(block);
    struct stored_burst burst = {.head.after_gap = flags & BURST_AFTER_GAP};
    struct logged_burst *head = &burst.head;
    head->count = bytes_get_varint(block);
    head->first.lane = (uint8_t)bytes_get_varint(block);
    head->first.number = bytes_get_varint(block);
    head->generation = (uint32_t)bytes_get_varint(block);
    *previous = (nanos)((uint64_t)*previous + bytes_get_varint(block));
    head->arrived = head->earliest = head->latest = *previous;
    if (flags & BURST_OWN_TIMES) {
        head->earliest = (nanos)bytes_get_varint(block);
        head->latest = (nanos)((uint64_t)head->earliest + bytes_get_varint(block));
    }
    burst.deleted = flags & BURST_PRUNED ? bytes_get_varint(block) : 0;
    head->replicated = flags & BURST_REPLICATED ? bytes_get_varint(block) : 0;
    burst.packed = bytes_get_text(block);
    block->failed |= !head->count || head->count > BURST_MAX_DATAGRAMS;
    return burst;
}

void entry_put(struct store_batch *batch, const struct block_entry *entry)
{
    const uint64_t numbers[] = {entry->first,
                                entry->bytes,
                                (uint64_t)entry->committed,
                                (uint64_t)entry->earliest,
                                (uint64_t)entry->latest,
                                (uint64_t)entry->latest_so_far,
                                entry->epoch,
                                entry->node,
                                entry->after_gap};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        bytes_put_varint(&batch->scratch, numbers[i]);
    store_put_scratch(batch, key_of(KEY_BLOCK_ENTRY, entry->end));
}

struct block_entry entry_get(struct byte_reader *fields, uint64_t end)
{
    struct block_entry entry;
    entry.end = end;
    entry.first = bytes_get_varint(fields);
    entry.bytes = bytes_get_varint(fields);
    entry.committed = (nanos)bytes_get_varint(fields);
    entry.earliest = (nanos)bytes_get_varint(fields);
    entry.latest = (nanos)bytes_get_varint(fields);
    entry.latest_so_far = (nanos)bytes_get_varint(fields);
    entry.epoch = (uint32_t)bytes_get_varint(fields);
    entry.node = (uint8_t)bytes_get_varint(fields);
    entry.after_gap = bytes_get_varint(fields);
    return entry;
}

struct entry_list {
    struct block_entry *entries;
    size_t count;
};

static bool take_entry(void *context, uint64_t end, struct byte_reader *fields, struct error *error)
{
    struct entry_list *list = context;
    struct block_entry *entry = &list->entries[list->count++];
    *entry = entry_get(fields, end);
    bool follows = list->count == 1 || entry[-1].end == entry->first;
    return (!fields->failed && entry->first < end && follows) ||
           store_damaged("the index of its events is unreadable", error);
}

bool entries_get(struct store *store, uint64_t position, struct block_entry *entries, size_t *count,
                 struct error *error)
{
    struct entry_list list = {entries};
    if (!store_walk(store, key_of(KEY_BLOCK_ENTRY, position + 1), *count, take_entry, &list, error))
        return false;
    *count = list.count;
    return (list.count && entries[0].first <= position) || store_damaged("a block of events is missing", error);
}

void block_put(struct store_batch *batch, const struct block_entry *entry, const char *bytes)
{
    struct key key = key_of(KEY_BLOCK, entry->end);
    rocksdb_writebatch_put_cf(batch->writes, batch->store->event_family, key.bytes, sizeof key, bytes, entry->bytes);
    entry_put(batch, entry);
}

bool block_get(struct store *store, const struct block_entry *entry, struct text *block, struct error *error)
{
    struct key key = key_of(KEY_BLOCK, entry->end);
    char *failure = NULL;
    *block = (struct text){0};
    block->data =
        rocksdb_get_cf(store->db, store->reading, store->event_family, key.bytes, sizeof key, &block->length, &failure);
    return store_check(failure, "read stored events", error) &&
           (block->data || store_damaged("a block of events is missing", error));
}
