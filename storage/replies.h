/* Replies to agents that have yet to be delivered. */
#pragma once

#include "storage/store.h"

struct stored_reply {
    uint64_t id;
    uint64_t leads; /* the subscription whose matches must wait for it, or 0 */
    nanos posted;   /* wall time */
    struct text url, body;
    struct text caller; /* whose share it takes up; empty without --tokens */
};

void store_put_reply(struct store_batch *batch, const struct stored_reply *reply);
void store_delete_reply(struct store_batch *batch, uint64_t id);

/* In the order of their ids. */
typedef bool stored_reply_fn(void *context, const struct stored_reply *reply, struct error *error);
bool store_each_reply(struct store *store, stored_reply_fn *visit, void *context, struct error *error);
