#include "base/arena.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *memory_reserve(size_t size, bool huge)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (huge)
        madvise(memory, size, MADV_HUGEPAGE); /* small pages work too, only slower */
    return memory;
}

void memory_populate(void *memory, size_t size)
{
    size_t before = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - before, before + size, MADV_POPULATE_WRITE);
}

void memory_release(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

bool arena_init(struct arena *arena, size_t capacity, struct error *error)
{
    capacity = round_up(capacity, 8);
    *arena = (struct arena){.base = memory_reserve(capacity, false)};
    if (!arena->base)
        return error_set(error, "cannot reserve %zu MiB of address space: %s", capacity / MIB, strerror(errno));
    arena->capacity = capacity;
    return true;
}

void arena_destroy(struct arena *arena)
{
    memory_release(arena->base, arena->capacity);
    *arena = (struct arena){0};
}
