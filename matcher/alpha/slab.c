#include "matcher/alpha/slab.h"

#include <stdlib.h>

/* AddressSanitizer can watch only what malloc gives. */
#ifdef __SANITIZE_ADDRESS__
#define LARGEST_KEPT 0
#else
#define LARGEST_KEPT SLAB_LARGEST
#endif

void *slab_alloc(struct slab *slab, size_t size)
{
    if (size > LARGEST_KEPT)
        return calloc(1, size);
    size = round_up(size, SLAB_UNIT);
    void **block = slab->free[size / SLAB_UNIT];
    if (!block)
        return region_alloc(&slab->region, size, SLAB_UNIT);
    slab->free[size / SLAB_UNIT] = *block;
    return memset(block, 0, size);
}

void slab_free(struct slab *slab, void *block, size_t size)
{
    if (!block || size > LARGEST_KEPT) {
        free(block);
        return;
    }
    void **first = &slab->free[round_up(size, SLAB_UNIT) / SLAB_UNIT];
    *(void **)block = *first;
    *first = block;
}

void slab_destroy(struct slab *slab)
{
    region_free(&slab->region);
}
