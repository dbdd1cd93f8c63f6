/* Making an object on the heap, for the control side. */
#pragma once

#include "base/error.h"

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
