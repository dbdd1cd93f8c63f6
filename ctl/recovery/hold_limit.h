/* Bounds the matches that wait in memory while the disk is full. One thread owns it.
 *
 * Past HOLD_DROP_BYTES, matches are dropped, except those of deadlines and of rules that have made few. Nothing would
 * make a deadline's match again, since the stored clock moves past it. Past HOLD_PAUSE_BYTES no more are read, so that
 * the dataplane stops taking input. */
#pragma once

#include "storage/store.h"

#define HOLD_DROP_BYTES (64 * MIB)
#define HOLD_PAUSE_BYTES (128 * MIB)

/* It must not wait, and says true when it cannot tell. */
typedef bool has_deadlines_fn(void *context, uint64_t rule, uint32_t version);

struct hold_limit {
    has_deadlines_fn *has_deadlines;
    void *context;
    size_t held;       /* by the store */
    size_t taken[256]; /* by a hash of the rule, since the store last held nothing */
};

void hold_limit_update(struct hold_limit *limit, size_t held);
bool hold_limit_admits(struct hold_limit *limit, const struct stored_notification *match);
