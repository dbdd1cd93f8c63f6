/* The failures of base/failure.h, as the registry and its users meet them. */
#pragma once

#include "base/failure.h"
#include "storage/store.h"

_Static_assert(FAILURE_INTERNAL == (int)STORE_FAILED && FAILURE_DISK_FULL == (int)STORE_DISK_FULL &&
                   FAILURE_BAD_TOKEN == (int)STORE_BAD_TOKEN && FAILURE_TOKEN_EXPIRED == (int)STORE_EXPIRED,
               "the store's errors pass through as they are");
