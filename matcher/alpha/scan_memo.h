/* What scans have found in the values of one burst. Most attributes of a log, such as a host, a channel or a program,
 * have few values in any short while, and each need then be scanned only once. */
#pragma once

#include "base/value.h"

#define SCAN_MEMO_BITS 10
#define SCAN_MEMO_MARKS 8192

struct scanned_slot;

struct scan_memo_entry {
    uint64_t round; /* of the search. The value is borrowed, and lasts only for that */
    const struct scanned_slot *slot;
    const struct value *value;
    uint32_t first, count; /* of its literals' marks */
};

/* Zeroed, it is empty. */
struct scan_memo {
    uint64_t round;
    uint32_t mark_count;
    struct scan_memo_entry entries[1 << SCAN_MEMO_BITS];
    uint32_t marks[SCAN_MEMO_MARKS];
};

static ALWAYS_INLINE bool scan_memo_takes(const struct value *value)
{
    return value->kind == VALUE_STRING || value->kind == VALUE_INT;
}

/* A few bytes stand for a string, since two that meet in one entry only cost a scan. */
static ALWAYS_INLINE uint64_t scan_memo_sample(const struct value *value)
{
    uint64_t head, middle, tail;
    if (value->kind != VALUE_STRING)
        return (uint64_t)value->integer;
    if (value->length < sizeof head)
        return hash_text(value_text(value));
    size_t last = value->length - sizeof tail;
    memcpy(&head, value->string, sizeof head);
    memcpy(&middle, value->string + last / 2, sizeof middle);
    memcpy(&tail, value->string + last, sizeof tail);
    uint64_t sum = head + middle * 3 + tail * 5 + last;
    return sum ^ sum >> 29;
}

/* Where the value is, if it is anywhere. */
static ALWAYS_INLINE struct scan_memo_entry *scan_memo_entry(struct scan_memo *memo, const struct scanned_slot *slot,
                                                             const struct value *value)
{
    return &memo->entries[(scan_memo_sample(value) + (uintptr_t)slot) * 0x9e3779b97f4a7c15U >> (64 - SCAN_MEMO_BITS)];
}

static ALWAYS_INLINE bool scan_memo_holds(const struct scan_memo_entry *entry, uint64_t round,
                                          const struct scanned_slot *slot, const struct value *value)
{
    return entry->round == round && entry->slot == slot && entry->value->kind == value->kind &&
           (value->kind == VALUE_STRING ? text_equal(value_text(entry->value), value_text(value))
                                        : entry->value->integer == value->integer);
}

/* Fills the entry, if there is room for the marks. */
static ALWAYS_INLINE void scan_memo_keep(struct scan_memo *memo, struct scan_memo_entry *entry, uint64_t round,
                                         const struct scanned_slot *slot, const struct value *value,
                                         const uint32_t *marks, uint32_t count)
{
    uint32_t first = memo->round == round ? memo->mark_count : 0;
    if (UNLIKELY(count > SCAN_MEMO_MARKS - first))
        return;
    *entry = (struct scan_memo_entry){round, slot, value, first, count};
    for (uint32_t i = 0; i < count; i++)
        memo->marks[first + i] = marks[i];
    memo->round = round;
    memo->mark_count = first + count;
}
