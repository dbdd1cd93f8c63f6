/* The numbers that a stream has had since its sender last started counting; private to codec/. Numbers wrap, so they
 * are kept as positions, which count from the first that was seen. */
#pragma once

#include "base/macros.h"
#include "codec/layout/sequence_counts.h"

#define GAP_POOL_SIZE (4 * SEQUENCE_MAX_STREAMS)

struct gap {
    int64_t from, to;
    uint32_t older; /* a place in the pool, or 0 */
};

/* Zeroed, it is unused. */
struct gap_pool {
    uint32_t first_free, used;
    struct gap gaps[GAP_POOL_SIZE + 1];
};

struct sequence_run {
    uint64_t next_number;
    int64_t next;  /* the position of that number */
    int64_t floor; /* what came below this has been forgotten */
    uint32_t newest_gap, gap_count;
};

/* All that comes before `number` is a gap, though it is not counted as one. */
void run_open(struct sequence_run *run, struct gap_pool *pool, uint64_t number);
void run_close(struct sequence_run *run, struct gap_pool *pool);

/* Notes a gap from `next` up to `position`. */
void run_skip(struct sequence_run *run, struct gap_pool *pool, int64_t position, struct sequence_counts *counts);

/* For `count` positions from `first`, all below `next`: closes any gaps among them, and clears the bit in `repeats` of
 * each position that was in one. Returns how many were. */
uint32_t run_fill(struct sequence_run *run, struct gap_pool *pool, int64_t first, uint32_t count, uint8_t *repeats,
                  struct sequence_counts *counts);

/* The highest of `count` positions from `first` that is below `next` and in no gap; less than `first` if none is. */
int64_t run_last_seen(const struct sequence_run *run, const struct gap_pool *pool, int64_t first, uint32_t count);

/* For a saved run: adds a gap below all others, at `link`, and returns the link for the next. The pool must have room.
 */
uint32_t *run_add_oldest_gap(struct sequence_run *run, struct gap_pool *pool, uint32_t *link, int64_t from, int64_t to);
