/* A small file beside RocksDB's that says up to which of its sequence numbers writes have been acknowledged. Without
 * it, a last write that a power cut tore could not be told from damage to one that was synced.
 *
 * It is written after the store's sync, and itself synced only now and then, so it may lag but never leads. Its two
 * slots lie in different pages, and the one that was last synced is left alone. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct sync_mark {
    int file; /* -1 until it is opened */
    unsigned slot;
    bool is_dirty;
};

/* `folder` is the data folder. False when the store has no readable mark. */
bool sync_mark_read(int folder, uint64_t *sequence);

bool sync_mark_open(struct sync_mark *mark, int folder, uint64_t sequence, struct error *error);
/* If these fail, the mark only lags. */
void sync_mark_set(struct sync_mark *mark, uint64_t sequence);
void sync_mark_flush(struct sync_mark *mark);
void sync_mark_close(struct sync_mark *mark);
