/* What is remembered of a reliable publisher. The dataplane's table and the store keep it in the same slot, so the
 * store forgets a publisher when the table does. */
#pragma once

#include "base/timestamp.h"

#define PUBLISHER_SLOTS 65536

struct publisher_mark {
    uint64_t id;
    uint64_t sequence; /* of its latest message */
    uint64_t rejected; /* events, in all its messages so far */
    nanos heard;
    uint32_t slot;
};
