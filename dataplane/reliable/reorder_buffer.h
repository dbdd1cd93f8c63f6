/* One lane's copies of the reliable messages that came before their turn. It is bounded, and never calls malloc. A
 * message that finds no room is simply not kept, and its publisher sends it again. */
#pragma once

#include "codec/reliable.h"
#include "dataplane/reliable/publishers.h"
#include "matcher/rete/pool.h"

#define REORDER_BUFFER_PUBLISHERS 256

struct reorder_buffer {
    struct pool pool;
    struct publisher *publishers[REORDER_BUFFER_PUBLISHERS]; /* those that have a window */
    unsigned count;
};

bool reorder_buffer_init(struct reorder_buffer *buffer, struct error *error);
void reorder_buffer_destroy(struct reorder_buffer *buffer);

/* Copies a whole datagram, whose sequence number is within the window after `received`, and is not yet kept. */
bool reorder_buffer_keep(struct reorder_buffer *buffer, struct publisher *publisher, uint64_t sequence,
                         const struct datagram *datagram);
bool reorder_buffer_has(const struct publisher *publisher, uint64_t sequence);

/* Takes out a datagram that it has. The copy lasts until it is given back. Taking a publisher's last one moves another
 * publisher into its place in `publishers`. */
struct datagram reorder_buffer_take(struct reorder_buffer *buffer, struct publisher *publisher, uint64_t sequence);
/* Does nothing with bytes that are not from here. */
void reorder_buffer_give_back(struct reorder_buffer *buffer, const char *bytes);

/* Drops all that a publisher has here. */
void reorder_buffer_clear(struct reorder_buffer *buffer, struct publisher *publisher);

/* The `held` of a status. */
struct text reorder_buffer_bitmap(const struct publisher *publisher, char bitmap[static RELIABLE_MAX_WINDOW / 8]);
