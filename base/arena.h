/* A bump allocator over address space that is reserved once and becomes memory only as it is touched. It never calls
 * malloc, so polling cores may use it. One thread owns an arena. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct arena {
    char *base;
    size_t used, capacity;
};

/* Zeroed, lazily backed address space, in huge pages where `huge` is set and the kernel has them. NULL on failure. */
void *memory_reserve(size_t size, bool huge);
void memory_release(void *memory, size_t size);
/* Takes the page faults of mapped memory now, rather than at its first use. It changes no byte. */
void memory_populate(void *memory, size_t size);

bool arena_init(struct arena *arena, size_t capacity, struct error *error);
void arena_destroy(struct arena *arena);

/* Aligned to 8 bytes and not zeroed. NULL when the arena is full. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    if (UNLIKELY(size > arena->capacity - arena->used))
        return NULL;
    void *memory = arena->base + arena->used;
    arena->used += round_up(size, 8);
    return memory;
}

/* Frees everything allocated since `arena->used` was `mark`. */
static inline void arena_rewind(struct arena *arena, size_t mark)
{
    arena->used = mark;
}
