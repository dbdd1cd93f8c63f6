/* The failures of base/failure.h, as the registry and its users meet them. */
#pragma once

#include "base/failure.h"
#include "storage/store.h"

_Static_assert(FAILURE_INTERNAL == (int)STORE_FAILED && FAILURE_DISK_FULL == (int)STORE_DISK_FULL &&
                   FAILURE_BAD_TOKEN == (int)STORE_BAD_TOKEN && FAILURE_TOKEN_EXPIRED == (int)STORE_EXPIRED,
               "the store's errors pass through as they are");

static inline bool failure_no_table(struct text name, struct error *error)
{
    return error_set_code(
        error, FAILURE_NOT_FOUND,
        "no table named '%.*s' is declared; declare it in a rule file, as in: table %.*s (key string)", BRIEFLY(name),
        BRIEFLY(name));
}
