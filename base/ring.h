/* A lock-free queue of variable-size records, from one producer thread to one consumer thread. It holds no pointers,
 * so the two may be different processes. Both sides work in batches: records become visible at `ring_publish`, and
 * their room is given back at `ring_release`. Records are aligned to 8 bytes and never wrap. */
#pragma once

#include "base/macros.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct ring {
    uint64_t capacity;
    CACHE_ALIGNED _Atomic uint64_t published;
    CACHE_ALIGNED uint64_t written, seen_released; /* the producer's own */
    CACHE_ALIGNED _Atomic uint64_t released;
    CACHE_ALIGNED uint64_t consumed, seen_published; /* the consumer's own */
    CACHE_ALIGNED char bytes[];
};

/* `capacity` is a power of two. */
static inline size_t ring_footprint(size_t capacity)
{
    return sizeof(struct ring) + capacity;
}

/* `memory` is aligned to a cache line and has `ring_footprint(capacity)` bytes. */
struct ring *ring_init(void *memory, size_t capacity);

/* A larger record may never find room. */
static inline size_t ring_max_record(const struct ring *ring)
{
    return ring->capacity / 2 - 8;
}

/* Producer: room for a record of up to `size` bytes, or NULL for now. `ring_commit` then gives its real size. */
void *ring_reserve(struct ring *ring, size_t size);
void ring_commit(struct ring *ring, size_t size);
void ring_publish(struct ring *ring);
/* Producer: whether `size` bytes are free. */
bool ring_has_room(struct ring *ring, size_t size);

/* Consumer: the oldest record not yet consumed, or NULL. It stays valid until the `ring_release` after its
 * `ring_consume`. */
void *ring_peek(struct ring *ring, size_t *size);
void ring_consume(struct ring *ring);
void ring_release(struct ring *ring);

/* Consumer: how many bytes, from the record that it has just peeked at on, are known to be published. */
static inline size_t ring_unconsumed(const struct ring *ring)
{
    return ring->seen_published - ring->consumed;
}

/* Consumer: its place, and going back to one that has not been released, to read the same records again. */
static inline uint64_t ring_tell(const struct ring *ring)
{
    return ring->consumed;
}

static inline void ring_rewind(struct ring *ring, uint64_t place)
{
    ring->consumed = place;
}

/* Any thread: the bytes published and not yet released. */
size_t ring_depth(const struct ring *ring);
