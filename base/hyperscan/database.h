/* Compiles Hyperscan databases, which takes about a millisecond for each pattern. A program may supply a cache, from
 * which a database comes back in microseconds. Nothing here does I/O of its own, and any thread may compile. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <hs.h>

/* Expressions for block mode. Each one's id is its place. */
struct database_source {
    const char *const *texts;
    const size_t *lengths; /* of literals; NULL for patterns, which end in NUL */
    const unsigned *flags;
    unsigned count;
};

/* The error is Hyperscan's own message. Free the result with `hs_free_database`. */
hs_database_t *database_compile(const struct database_source *source, struct error *error);
hs_database_t *database_compile_pattern(const char *pattern, unsigned flags, struct error *error);

/* A key has all that its database depends on: the source, Hyperscan's version, and the processor's features. The cache
 * may forget anything, but must never give other bytes than those that were kept under the key. */
struct database_cache {
    bool (*find)(struct database_cache *cache, struct text key, struct buffer *value);
    void (*keep)(struct database_cache *cache, struct text key, struct text value);
};

/* For the whole process, before any other thread compiles. NULL, as at first, is no cache. */
void database_use_cache(struct database_cache *cache);
