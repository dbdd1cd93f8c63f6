/* Making an object on the heap, for the control side. */
#pragma once

#include "base/error.h"
#include "base/log.h"

#include <stdlib.h>

/* A new `type` with this initialiser, for `free`. When out of memory it is NULL, and the error says so. */
#define NEW(type, error, ...)                                                                                          \
    ({                                                                                                                 \
        typeof(type) *new_object = aligned_alloc(_Alignof(type), sizeof(type));                                        \
        if (new_object)                                                                                                \
            *new_object = (type){__VA_ARGS__};                                                                         \
        else                                                                                                           \
            error_no_memory(error);                                                                                    \
        new_object;                                                                                                    \
    })

/* For trawld, where going on without the memory would lose something. `kept` says what is safe. */
static inline void require_memory(bool had_enough, const char *kept)
{
    if (had_enough)
        return;
    log_line("out of memory; %s, so start trawld again", kept);
    _Exit(EXIT_FAILURE);
}
