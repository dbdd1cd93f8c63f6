/* The rules that have hit a limit, for as long as that matters. */
#pragma once

#include "storage/store.h"

#define STORED_FLAG_LIMITS 5

struct stored_flag {
    uint64_t rule;
    nanos wall, clock;                 /* of the last hit: wall time, and the matcher's */
    uint64_t hits[STORED_FLAG_LIMITS]; /* of state, work, matches, evaluation and disk */
};

void store_put_flag(struct store_batch *batch, const struct stored_flag *flag);
void store_delete_flag(struct store_batch *batch, uint64_t rule);

typedef bool stored_flag_fn(void *context, const struct stored_flag *flag, struct error *error);
bool store_each_flag(struct store *store, stored_flag_fn *visit, void *context, struct error *error);
