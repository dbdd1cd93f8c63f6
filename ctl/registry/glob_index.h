/* Finds, among many globs, those that fit a name. Each is filed under the piece of its plain text that the fewest
 * others have, and only those whose piece is in the name are tried. A zeroed index is empty. */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "base/vector.h"

#include <stdint.h>

struct indexed_glob {
    const char *glob;
    void *owner;
    struct indexed_glob *next; /* under the same piece */
};

struct piece_shape {
    uint8_t length, anchor;
};

struct glob_index {
    VECTOR(struct indexed_glob) globs;
    struct table pieces;
    VECTOR(struct piece_shape) shapes; /* of the pieces that have globs */
    uint64_t searches;
    uint64_t tried; /* globs, in all searches */
};

/* Borrows a list of globs (glob.h). Both are false when out of memory. Nothing is added after the build. */
bool glob_index_add(struct glob_index *index, struct text globs, void *owner);
bool glob_index_build(struct glob_index *index);
void glob_index_free(struct glob_index *index);

/* Calls `found` for each glob that fits. */
void glob_index_search(struct glob_index *index, struct text name, void (*found)(void *context, void *owner),
                       void *context);
