/* The inside of the event log, for the store's own files. Bursts are packed into blocks, in a column family of their
 * own. Each block has a small entry in the default family, so that searching and retention never read a block. */
#pragma once

#include "storage/internal.h"

struct stored_burst {
    struct logged_burst head;
    uint64_t deleted; /* a bit for each datagram that retention by type has emptied */
    struct text packed;
};

/* `*previous` is the arrival of the block's last burst, or 0. */
void burst_put(struct buffer *block, const struct stored_burst *burst, nanos *previous);
struct stored_burst burst_get(struct byte_reader *block, nanos *previous);

struct block_entry entry_get(struct byte_reader *fields, uint64_t end);
/* Copies up to `*count` entries, from that of the block which holds `position`, and sets how many there were. */
bool entries_get(struct store *store, uint64_t position, struct block_entry *entries, size_t *count,
                 struct error *error);
void block_put(struct store_batch *batch, const struct block_entry *entry, const char *bytes);
/* The caller frees `block->data`. */
bool block_get(struct store *store, const struct block_entry *entry, struct text *block, struct error *error);

struct event_state events_state(struct store *store);
bool events_load_state(struct store *store, struct error *error);

/* ---- For the writer's thread ---- */

/* Gives the batch's bursts the positions after `state`, which it advances, and adds all that to the batch's writes. */
bool events_append(struct store_batch *batch, struct event_state *state, nanos now);
/* Moves `state->first` past the blocks that retention lets go, and adds the deletion of their entries to the batch. */
bool events_expire(struct store_batch *batch, struct event_state *state, nanos now, struct error *error);
void events_put_state(struct store_batch *batch, const struct event_state *state);
