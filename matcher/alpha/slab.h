/* Memory for the small things that every match reads, and of which there may be millions: rules and alphas. In huge
 * pages they cost no walk of the page tables, and those that are made one after another lie side by side. Freed blocks
 * serve their own size again, and go back to the system only with the whole slab. A zeroed slab is empty. */
#pragma once

#include "matcher/region.h"

#define SLAB_UNIT 16
#define SLAB_LARGEST 512 /* larger blocks come from malloc */

struct slab {
    struct region region;
    void *free[SLAB_LARGEST / SLAB_UNIT + 1];
};

/* Zeroed. NULL when out of memory. */
void *slab_alloc(struct slab *slab, size_t size);
/* With the size that was asked for. `block` may be NULL. */
void slab_free(struct slab *slab, void *block, size_t size);
void slab_destroy(struct slab *slab);
